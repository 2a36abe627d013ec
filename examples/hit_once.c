/* Lists the functions of a module that run, as each is first called. Its probe then goes:
 *     perch run -t ./hit_once.so,module=nginx -p 1234 -d 10m */
#include <perch/tool.h>

#include <stdio.h>

static const char *name;
static size_t functions;
static size_t hits;

PERCH_HANDLER static void tell(struct perch_state *state)
{
    perch_addr pc = perch_pc(state);
    perch_emit(state, 0, &pc, sizeof pc);
}

static void print(const struct perch_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++, hits++) {
        perch_addr pc = batch->records[i].size >= sizeof pc ? batch->records[i].words[0] : 0;
        const struct perch_function *function =
            perch_function_at(perch_module_at(batch->process, pc), pc);
        puts(function ? perch_escape(function->name) : "?");
    }
}

static void add_probe(const struct perch_function *function, void *module)
{
    PERCH_PROBE(.place = PERCH_AT_ADDRESS, .kind = PERCH_HIT_ONCE, .handler = tell,
                .module = perch_module_path(module),
                .number = function->start - perch_module_bias(module));
}

static void on_event(const struct perch_event *event)
{
    /* Probes hold in every process, so the first load is enough. */
    if (event->kind == PERCH_EVENT_MODULE_LOAD && !functions &&
        perch_module_matches(event->module, name))
        functions = perch_module_functions(event->module, "*", add_probe, event->module);
    if (event->kind == PERCH_EVENT_END)
        printf("%zu of %zu functions ran\n", hits, functions);
}

void perch_tool_start(void)
{
    name = perch_option("module");
    if (!name)
        perch_fail("give module=NAME", "there is no module to cover");
    perch_on_event(on_event);
    perch_on_records(print);
}

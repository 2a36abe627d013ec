/* The tool behind `perch probe`: it compiles a script, and does what that asks of the controller.
 *
 * Options: script=TEXT, name=NAME for messages, strlen=BYTES, quiet, and 1=TEXT and so
 * on for the parameters. */
#include "format.h"
#include "run.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define THREAD_NAME_PERIOD (SECOND / 5)

enum {
    MOST_PARAMETERS = 256,
    SMALLEST_STRING_SIZE = 16,
};

static struct run *current;

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

/* A precision counts the target's bytes, so it is used up here. */
static void cut_and_escape(const struct run *run, struct conversion *conversion,
                           const uint64_t *words, FILE *out)
{
    char text[LARGEST_STRING_SIZE] = "";
    memcpy(text, words, run->script.string_size - 1);
    text[format_cut(conversion, text)] = '\0';
    fputs(perch_escape(text), out);
    conversion->precision = -1;
}

static void print_converted(struct run *run, const struct conversion *conversion,
                            const struct node *argument, const uint64_t *words)
{
    if (argument->kind == NODE_TEXT) {
        format_text(conversion, argument->text, stdout);
    } else if (conversion->letter == 'c') {
        char text[2] = {(char)*words};
        format_text(conversion, is_constant(argument) ? text : perch_escape(text), stdout);
    } else if (conversion->letter != 's') {
        format_number(conversion, *words, stdout);
    } else {
        char *text;
        size_t size;
        FILE *out = open_memstream(&text, &size);
        if (!out)
            abort();
        struct conversion padding = *conversion;
        if (argument->type.kind == TYPE_STRING)
            cut_and_escape(run, &padding, words, out);
        else
            value_print(run, argument->type, words, 8, out);
        fclose(out);
        format_text(&padding, text, stdout);
        free(text);
    }
}

static void print_formatted(struct run *run, const struct node *call, const uint64_t *words)
{
    const struct node *argument = call->first;
    const char *rest = argument->text;
    struct conversion conversion;
    for (const char *next = rest; format_next(&next, &conversion); rest = next) {
        fwrite(rest, 1, (size_t)(conversion.start - rest), stdout);
        if (conversion.letter == '%') {
            putchar('%');
            continue;
        }
        argument = argument->next;
        print_converted(run, &conversion, argument,
                        is_constant(argument) ? &argument->number : words);
        words += is_constant(argument) ? 0 : argument->type.words;
    }
    fputs(rest, stdout);
}

static void print_value(struct run *run, const struct node *node, const uint64_t *words)
{
    if (node->kind == NODE_TEXT)
        fputs(node->text, stdout);
    else
        value_print(run, node->type, is_constant(node) ? &node->number : words, 8, stdout);
    putchar('\n');
}

static void print_time(const char *format)
{
    char text[1024];
    struct tm local;
    localtime_r(&(time_t){time(NULL)}, &local);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    fwrite(text, 1, strftime(text, sizeof text, format, &local), stdout);
#pragma GCC diagnostic pop
}

static size_t words_for(const struct node *call)
{
    size_t words = 0;
    if (call->builtin == BUILTIN_PRINTF || call->builtin == BUILTIN_PRINT)
        for (const struct node *argument = call->first; argument; argument = argument->next)
            words += is_constant(argument) ? 0 : argument->type.words;
    return words;
}

static void act_on_map(struct run *run, const struct node *call)
{
    const struct node *top = call->first->next;
    maps_take_counters(run);
    if (call->builtin == BUILTIN_PRINT_MAP)
        map_print(run, call->first->map, call->sweep, top ? top->number : 0,
                  top && top->next ? top->next->number : 1);
    else
        map_sweep(run, call->first->map, call->sweep);
}

static void stop(struct run *run)
{
    perch_stop();
    run->has_exited = true;
}

static void act(struct run *run, const struct node *call, const uint64_t *words)
{
    if (call->builtin == BUILTIN_PRINTF)
        print_formatted(run, call, words);
    else if (call->builtin == BUILTIN_PRINT)
        print_value(run, call->first, words);
    else if (call->builtin == BUILTIN_TIME)
        print_time(call->first ? call->first->text : "%H:%M:%S\n");
    else if (call->builtin == BUILTIN_EXIT)
        stop(run);
    else
        act_on_map(run, call);
}

static void on_records(const struct perch_batch *batch)
{
    const struct script *script = &current->script;
    for (const struct perch_record *record = batch->records; record < batch->records + batch->count;
         record++)
        if (record->kind < script->action_count &&
            record->size == words_for(script->actions[record->kind]) * sizeof(uint64_t))
            act(current, script->actions[record->kind], record->words);
}

static void run_site(const struct site *site)
{
    struct run *run = site->run;
    uint64_t frame[FRAME_WITH_MARGIN];
    maps_take_counters(run);
    const struct instruction *next;
    for (uint32_t start = site->start;
         (next = machine_run(&run->program, run->memory, frame, start));
         start = (uint32_t)(next - run->program.code) + 1) {
        if (next->opcode == OP_ACT)
            act(run, run->script.actions[next->k], &frame[next->b]);
        else if (next->opcode == OP_SWITCH)
            sites_switch(run, next->k, next->variant);
        else if (next->opcode == OP_NOW)
            frame[next->a] = now() + next->k;
        else
            frame[next->a] = next->opcode == OP_PROCESS ? 0 : (uint64_t)getpid();
    }
}

static void on_interval(void *context)
{
    const struct site *site = context;
    if (!site->run->has_exited)
        run_site(site);
}

static void run_all(struct run *run, enum point_kind kind)
{
    for (size_t i = 0; i < run->site_count; i++)
        if (run->sites[i].point->kind == kind)
            run_site(&run->sites[i]);
}

static void fail_with_complaint(struct script *script)
{
    const struct complaint *complaint = &script->complaint;
    script_show(script, complaint->span, stderr);
    perch_fail(complaint->remedy, "%s: %s", script_position(script, complaint->span),
               complaint->cause);
}

static void free_run(struct run *run)
{
    names_free(run);
    script_free(&run->script);
    free(run);
    current = NULL;
}

static void finish(struct run *run)
{
    run->has_exited = true;
    run_all(run, POINT_END);
    maps_take_counters(run);
    maps_print_all(run);
    if (run->processes)
        sites_tell_unmatched(run);
    free_run(run);
}

static void add_module(void *module)
{
    sites_add_module(current, module);
}

static void on_event(const struct perch_event *event)
{
    if (event->kind == PERCH_EVENT_ATTACH)
        names_add_process(current, event->process);
    else if (event->kind == PERCH_EVENT_THREAD_START)
        names_add_thread(current, event->tid);
    else if (event->kind == PERCH_EVENT_END)
        finish(current);
    else if (event->kind == PERCH_EVENT_MODULE_LOAD &&
             !script_try(&current->script, add_module, event->module))
        fail_with_complaint(&current->script);
}

static void read_parameters(struct script *script)
{
    const char **parameters = script_allocate(script, MOST_PARAMETERS * sizeof *parameters);
    size_t count = 0;
    while (count < MOST_PARAMETERS &&
           (parameters[count] = perch_option(script_format(script, "%zu", count + 1))))
        count++;
    script->parameters = parameters;
    script->parameter_count = count;
}

static bool read_options(struct script *script)
{
    const char *name = perch_option("name");
    const char *source = perch_option("script");
    const char *size = perch_option("strlen");
    read_parameters(script);
    if (!source) {
        perch_fail("use `perch probe`", "the tool probe is given no script");
        return false;
    }
    script->name = name ? name : "script";
    script->source = source + (strncmp(source, "\ufeff", 3) == 0 ? 3 : 0);
    char *end = "";
    script->string_size = size ? strtoull(size, &end, 10) : USUAL_STRING_SIZE;
    if (*end || script->string_size < SMALLEST_STRING_SIZE ||
        script->string_size > LARGEST_STRING_SIZE || script->string_size % sizeof(uint64_t)) {
        perch_fail("give a multiple of 8 from 16 to 1024", "bad value '%s' for --strlen", size);
        return false;
    }
    return true;
}

static void share_memory(struct run *run)
{
    run->memory.last_line = maps_lay_out(run, sizeof(struct shared) / LINE_SIZE);
    run->shared = perch_shared_new(run->memory.last_line * LINE_SIZE + MEMORY_MARGIN);
    run->memory.base = (uint8_t *)run->shared;
    memcpy(run->shared->program.maps, run->program.maps, sizeof run->program.maps);
    for (uint64_t i = 0; i < SHARDS; i++)
        run->shared->random[i].state = run->began + (i << 56);
}

static void compile(void *context)
{
    struct run *run = context;
    script_parse(&run->script);
    script_check(&run->script);
    share_memory(run);
    sites_create(run);
}

static void subscribe(struct run *run)
{
    perch_on_event(on_event);
    perch_on_records(on_records);
    for (struct site *site = run->sites; site < run->sites + run->site_count; site++)
        if (site->point->kind == POINT_INTERVAL)
            perch_every(site->point->number, on_interval, site);
    if (run->script.thread_names)
        perch_every(THREAD_NAME_PERIOD, names_refresh_threads, run);
}

static bool prepare(struct run *run)
{
    if (!read_options(&run->script))
        return false;
    if (script_try(&run->script, compile, run))
        return true;
    fail_with_complaint(&run->script);
    return false;
}

void perch_tool_start(void)
{
    struct run *run = current = calloc(1, sizeof *run);
    if (!run)
        abort();
    run->began = now();
    bool is_quiet = perch_option("quiet");
    if (!prepare(run)) {
        free_run(run);
        return;
    }
    subscribe(run);
    if (!is_quiet)
        printf("Attaching %zu probe%s...\n", run->place_count, run->place_count == 1 ? "" : "s");
    names_add_thread(run, getpid());
    run_all(run, POINT_BEGIN);
    fflush(stdout);
}

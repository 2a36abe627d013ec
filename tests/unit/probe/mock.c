#include "mock.h"

#include <fnmatch.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    GUARD_SIZE = 64 * 1024,
    MOST_TIMERS = 1024,
};

struct mock mock;

static struct {
    const char *script;
    const char *const *options;
    void (*on_event)(const struct perch_event *);
    void (*on_records)(const struct perch_batch *);
    size_t timer_count;
    struct {
        void (*callback)(void *);
        void *context;
    } timers[MOST_TIMERS];
    size_t counter_count;
    uint64_t counters[MOCK_PROBES];
    void *mapping;
    size_t mapping_size;
    FILE *real_output, *real_warnings;
    size_t sizes[2];
} inner;

/* Callbacks never run in two threads at once. */
static pthread_mutex_t controller = PTHREAD_MUTEX_INITIALIZER;

static const struct perch_function functions[] = {{0x1000, 0x1010, "f", "f"},
                                                  {0x2000, 0x2010, "g", "g"}};

bool mock_start(const char *script, const char *const *options)
{
    free(mock.failure);
    free(mock.output);
    free(mock.warnings);
    memset(&mock, 0, sizeof mock);
    memset(&inner, 0, sizeof inner);
    inner.script = script;
    inner.options = options;
    inner.real_output = stdout;
    inner.real_warnings = stderr;
    stdout = open_memstream(&mock.output, &inner.sizes[0]);
    stderr = open_memstream(&mock.warnings, &inner.sizes[1]);
    perch_tool_start();
    return !mock.failure;
}

void mock_end(void)
{
    if (inner.on_event)
        inner.on_event(&(struct perch_event){.kind = PERCH_EVENT_END});
    fclose(stdout);
    fclose(stderr);
    stdout = inner.real_output;
    stderr = inner.real_warnings;
    if (inner.mapping)
        munmap(inner.mapping, inner.mapping_size);
}

static bool holds(const struct perch_probe_options *options, const struct perch_state *state)
{
    uint64_t a = perch_get(state, options->reg);
    uint64_t b = options->constant;
    const bool outcomes[] = {
        [0] = true,
        [PERCH_EQUAL] = a == b,
        [PERCH_UNEQUAL] = a != b,
        [PERCH_BELOW] = (a < b),
        [PERCH_ABOVE] = (a > b),
        [PERCH_LESS] = ((int64_t)a < (int64_t)b),
        [PERCH_GREATER] = ((int64_t)a > (int64_t)b),
    };
    return outcomes[options->comparison];
}

void mock_hit(enum perch_place place, const char *name, struct mock_thread thread)
{
    struct perch_state state = {
        .operands[1] = functions[0].start, .shared = mock.shared, .pid = 1, .tid = thread.tid};
    for (size_t i = 0; i < sizeof state.roles; i++)
        state.roles[i] = (uint8_t)i;
    for (unsigned i = 0; i < 8; i++)
        perch_set(&state, PERCH_ARGUMENT + i, thread.arguments[i]);
    perch_set(&state, PERCH_RESULT, thread.result);
    for (struct mock_probe *probe = mock.probes; probe < mock.probes + mock.probe_count; probe++) {
        const struct perch_probe_options *options = &probe->options;
        if (!probe->is_on || options->place != place || !holds(options, &state) ||
            (name && fnmatch(options->name, name, 0) != 0))
            continue;
        if (options->kind == PERCH_HIT_ONCE)
            probe->is_on = false;
        if (options->counter)
            __atomic_fetch_add(&inner.counters[options->counter - 1], 1, __ATOMIC_RELAXED);
        state.operands[0] = options->data;
        if (options->handler)
            options->handler(&state);
    }
}

void mock_tick(void)
{
    pthread_mutex_lock(&controller);
    for (size_t i = 0; i < inner.timer_count; i++)
        inner.timers[i].callback(inner.timers[i].context);
    pthread_mutex_unlock(&controller);
}

void mock_record(struct perch_record record)
{
    pthread_mutex_lock(&controller);
    inner.on_records(&(struct perch_batch){.count = 1, .records = &record});
    pthread_mutex_unlock(&controller);
}

const char *perch_option(const char *name)
{
    size_t length = strlen(name);
    for (const char *const *option = inner.options; option && *option; option++)
        if (strncmp(*option, name, length) == 0 && (*option)[length] == '=')
            return *option + length + 1;
    if (strcmp(name, "quiet") == 0)
        return "";
    return strcmp(name, "script") == 0 ? inner.script : NULL;
}

void perch_fail(const char *remedy, const char *cause_format, ...)
{
    va_list arguments;
    va_start(arguments, cause_format);
    if (!remedy || !*remedy || mock.failure ||
        vasprintf(&mock.failure, cause_format, arguments) < 0)
        abort();
    va_end(arguments);
}

void *perch_shared_new(size_t size)
{
    size_t room = (size + GUARD_SIZE - 1) / GUARD_SIZE * GUARD_SIZE;
    inner.mapping_size = room + GUARD_SIZE;
    inner.mapping = mmap(NULL, inner.mapping_size, PROT_NONE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mprotect(inner.mapping, room, PROT_READ | PROT_WRITE))
        abort();
    mock.shared_size = size;
    return mock.shared = (uint8_t *)inner.mapping + room - size;
}

perch_probe_id perch_probe_new(const struct perch_probe_options *options)
{
    if ((options->is_off && options->kind == PERCH_INLINE) ||
        !options->counter == !options->handler)
        abort();
    mock.probes[mock.probe_count] = (struct mock_probe){*options, !options->is_off};
    return ++mock.probe_count;
}

size_t perch_read(struct perch_state *state, void *out, perch_addr address, size_t size)
{
    (void)state;
    uint64_t offset = address - (uintptr_t)mock.readable;
    if (offset >= sizeof mock.readable)
        return 0;
    size_t left = sizeof mock.readable - offset;
    memcpy(out, mock.readable + offset, size < left ? size : left);
    return size < left ? size : left;
}

size_t perch_module_functions(struct perch_module *module, const char *pattern,
                              void (*visit)(const struct perch_function *, void *), void *context)
{
    (void)module;
    size_t count = 0;
    for (size_t i = 0; i < 2; i++) {
        if (fnmatch(pattern, functions[i].name, 0) != 0)
            continue;
        count++;
        if (visit)
            visit(&functions[i], context);
    }
    return count;
}

size_t perch_module_markers(struct perch_module *module,
                            void (*visit)(const struct perch_marker *, void *), void *context)
{
    (void)module;
    struct perch_marker_argument argument = {
        .base = PERCH_ARGUMENT + 1, .index = -1, .size = 1, .is_signed = true};
    visit(&(struct perch_marker){"shop", "sold", 0x1008, 0, 1, &argument}, context);
    return 1;
}

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* clang-format off */
void perch_stop(void) { mock.is_stopped = true; }
const char *perch_escape(const char *text) { return text; }
void perch_on_event(void (*callback)(const struct perch_event *)) { inner.on_event = callback; }
void perch_on_records(void (*callback)(const struct perch_batch *)) { inner.on_records = callback; }
perch_counter_id perch_counter(const char *name) { return ++inner.counter_count; }
uint64_t perch_counter_total(perch_counter_id counter) { return inner.counters[counter - 1]; }
void perch_probe_insert(perch_probe_id probe) { perch_switch(NULL, probe, true); }
void perch_probe_remove(perch_probe_id probe) { perch_switch(NULL, probe, false); }
size_t perch_probe_places(perch_probe_id probe) { return 1; }

void perch_every(uint64_t nanoseconds, void (*callback)(void *), void *context)
{
    inner.timers[inner.timer_count].callback = callback;
    inner.timers[inner.timer_count++].context = context;
}

int perch_process_id(const struct perch_process *process) { return 1; }
uint32_t perch_process_number(const struct perch_process *process) { return 1; }
struct perch_module *perch_module_at(const struct perch_process *process, perch_addr address) { return NULL; }
struct perch_module *perch_module_open(const char *path) { return strcmp(path, "/shop") != 0 ? NULL : (void *)&mock; }
const char *perch_module_path(const struct perch_module *module) { return "/shop"; }
uint64_t perch_module_bias(const struct perch_module *module) { return 0; }
bool perch_module_matches(const struct perch_module *module, const char *name) { return true; }
const struct perch_function *perch_function_at(struct perch_module *module, perch_addr address) { return NULL; }

size_t perch_module_line(struct perch_module *module, const char *file, uint32_t line,
                         void (*visit)(perch_addr, void *), void *context)
{
    return strcmp(file, "shop.c") == 0 && line == 7;
}

uint64_t perch_argument(struct perch_state *state, unsigned index) { return perch_get(state, PERCH_ARGUMENT + index % 8); }
perch_addr perch_pc(const struct perch_state *state) { return functions[0].start; }
uint64_t perch_now(const struct perch_state *state) { return 1; }
void perch_tally(struct perch_state *state, perch_counter_id counter, uint64_t amount) { __atomic_fetch_add(&inner.counters[(counter - 1) % MOCK_PROBES], amount, __ATOMIC_RELAXED); }
size_t perch_callers(struct perch_state *state, perch_addr *out, size_t most) { if (most) *out = 0x2004; return most != 0; }
void perch_emit(struct perch_state *state, uint16_t kind, const void *data, size_t size) { mock_record((struct perch_record){kind, (uint32_t)size, data}); }
void perch_switch(struct perch_state *state, perch_probe_id probe, bool is_on) { mock.probes[(probe - 1) % MOCK_PROBES].is_on = is_on; }
/* clang-format on */

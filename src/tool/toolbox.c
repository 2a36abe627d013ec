/* The toolbox's life, and the callbacks that tools register. */
#include "base/clock.h"
#include "base/texts.h"
#include "tool/internal.h"
#include "tool/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#define SHARED_ALIGNMENT KIB(64)
#define MOST_SHARED MIB(4096)

struct toolbox toolbox;

void toolbox_fail(struct error *error)
{
    toolbox.wants_end = true;
    if (toolbox.error)
        error_free(error);
    else
        toolbox.error = error;
}

static PRINTF_LIKE(2, 0) void fail_current(const char *remedy, const char *format, va_list values)
{
    char cause[768];
    (void)vsnprintf(cause, sizeof cause, format, values);
    struct error *error = fail("tool %s: %s", toolbox.current->request->name, cause);
    toolbox_fail(remedy ? advise(error, "%s", remedy) : error);
}

void perch_fail(const char *remedy, const char *cause_format, ...)
{
    va_list values;
    va_start(values, cause_format);
    fail_current(remedy, cause_format, values);
    va_end(values);
}

void tool_refuse(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    fail_current("mend the tool; the headers in perch/ give the rules", format, values);
    va_end(values);
}

bool tool_is_starting(const char *function)
{
    return tool_require(toolbox.is_starting, "%s is only for perch_tool_start", function);
}

bool tool_copy_options(void *out, size_t size, const void *given)
{
    uint64_t given_size = given ? *(const uint64_t *)given : 0;
    memset(out, 0, size);
    if (!tool_require(given_size >= sizeof given_size && given_size <= KIB(4),
                      "its options do not start with their size"))
        return false;
    for (size_t i = size; i < given_size; i++)
        if (((const uint8_t *)given)[i]) {
            perch_fail("upgrade perch", "it uses options of a later release");
            return false;
        }
    memcpy(out, given, MIN(size, given_size));
    return true;
}

static void *grow_shared(uint64_t size)
{
    uint64_t offset = toolbox.shared_size;
    toolbox.shared_size += align_up(size, SHARED_ALIGNMENT);
    void *memory = ftruncate(toolbox.shared_file, (off_t)toolbox.shared_size)
                       ? MAP_FAILED
                       : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, toolbox.shared_file,
                              (off_t)offset);
    if (memory != MAP_FAILED)
        return memory;
    toolbox_fail(advise(fail_errno("cannot make memory for tools"), "check `ulimit -v` and `-f`"));
    return NULL;
}

/* A tool will use what it is given, and the run ends anyway. */
void *perch_shared_new(size_t size)
{
    struct loaded_tool *tool = toolbox.current;
    void *memory = NULL;
    if (tool_is_starting(__func__) &&
        tool_require(!tool->shared_size && size && size <= MOST_SHARED,
                     "perch_shared_new is for one block of up to 4 GiB")) {
        tool->shared_offset = toolbox.shared_size;
        tool->shared_size = size;
        memory = grow_shared(size);
    }
    return memory ? memory : mem_zeroed(MIN(size, MOST_SHARED) + 1, 1);
}

void perch_process_data_new(size_t size)
{
    struct loaded_tool *tool = toolbox.current;
    if (!tool_is_starting(__func__) ||
        !tool_require(!tool->process_data_size && size && size <= MOST_SHARED,
                      "perch_process_data_new is for one block of up to 4 GiB"))
        return;
    tool->process_data_offset = toolbox.process_data_size;
    tool->process_data_size = size;
    toolbox.process_data_size += align_up(size, SHARED_ALIGNMENT);
}

perch_thread_data_id perch_thread_data_new(size_t size)
{
    size_t offset = toolbox.thread_data_used;
    if (!tool_is_starting(__func__) ||
        !tool_require(size <= THREAD_DATA_SIZE - offset, "threads have 256 KiB for all tools"))
        return SLOT_THREAD_DATA;
    toolbox.thread_data_used += align_up(size, 64);
    return SLOT_THREAD_DATA + offset;
}

struct error *toolbox_open(const tool_requests *requests, uint64_t patience)
{
    toolbox = (struct toolbox){
        .shared_file = memfd_create(DATA_FILE_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING),
        .images_end = TOOLS_IMAGES,
        .is_starting = true,
        .first_ticks = ticks_begin().first,
        .next_sweep = NEVER,
    };
    tool_output_open(patience);
    vec_push(&toolbox.probes, (struct probe){0});
    toolbox.switchboard = grow_shared(sizeof *toolbox.switchboard);
    for (size_t i = 0; i < requests->count && !toolbox.error; i++)
        TRY(tool_load(&requests->items[i]));
    toolbox.is_starting = false;
    if (!toolbox.error &&
        fcntl(toolbox.shared_file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
        return fail_errno("cannot seal the tools' memory");
    return TAKE(toolbox.error);
}

struct error *toolbox_close(void)
{
    tool_output_lift_bound();
    toolbox_announce((struct perch_event){.kind = PERCH_EVENT_END});
    counters_print();
    tool_output_close();
    return TAKE(toolbox.error);
}

struct toolbox_memory toolbox_memory(void)
{
    return (struct toolbox_memory){toolbox.images_end - TOOLS_IMAGES, toolbox.shared_size,
                                   toolbox.shared_file, toolbox.process_data_size,
                                   shadows_place_size()};
}

bool toolbox_needs_cache(void)
{
    return toolbox.needs_cache;
}

struct toolbox_needs toolbox_needs(void)
{
    toolbox.needs.shadows = toolbox.shadow_count;
    return toolbox.needs;
}

void toolbox_begin(bool has_steps, _Atomic uint64_t *heartbeat)
{
    toolbox.has_steps = has_steps;
    toolbox.heartbeat = heartbeat;
}

void toolbox_beat(void)
{
    if (toolbox.heartbeat)
        ++*toolbox.heartbeat;
}

uint64_t toolbox_take_leave(uint64_t now)
{
    if (!toolbox.leaving_since) {
        toolbox.leaving_since = now;
        toolbox_announce((struct perch_event){.kind = PERCH_EVENT_LEAVING});
    }
    return toolbox.lingers_until;
}

void perch_linger(uint64_t nanoseconds)
{
    if (tool_require(toolbox.leaving_since, "perch_linger is for when perch is leaving"))
        toolbox.lingers_until =
            MIN(clock_now() + MIN(nanoseconds, SECOND), toolbox.leaving_since + SECOND);
}

int toolbox_exit_status(void)
{
    return toolbox.exit_status;
}

void perch_set_exit_status(int status)
{
    if (tool_require(status > 0 && status <= UINT8_MAX, "an exit status is from 1 to 255"))
        toolbox.exit_status = status;
}

bool toolbox_wants_end(void)
{
    return toolbox.wants_end;
}

bool toolbox_has_failed(void)
{
    return toolbox.error;
}

const char *toolbox_name_of(unsigned tool)
{
    return tool < toolbox.tool_count ? toolbox.tools[tool].request->name : "perch";
}

void perch_stop(void)
{
    toolbox.wants_end = true;
}

void toolbox_announce(struct perch_event event)
{
    each_tool (tool)
        if (tool->on_event && (event.kind <= PERCH_EVENT_END || tool->needs_everything))
            tool->on_event(&event);
}

/* Output is flushed here, so that a pipe's reader gets it soon. */
uint64_t toolbox_advance(uint64_t now)
{
    uint64_t deadline = probes_advance(now);
    vec_each (timer, &toolbox.timers) {
        if (timer->due && now >= timer->due && !toolbox.wants_end) {
            toolbox.current = timer->tool;
            timer->callback(timer->context);
        }
        if (now >= timer->due)
            timer->due = MAX(timer->due ? timer->due + timer->period : now + timer->period, now);
        deadline = MIN(deadline, timer->due);
    }
    tool_output_flush();
    return deadline;
}

void perch_every(uint64_t nanoseconds, void (*callback)(void *), void *context)
{
    if (tool_is_starting(__func__) &&
        tool_require(callback && nanoseconds && nanoseconds < NEVER / 2,
                     "perch_every needs a period and a callback"))
        vec_push(&toolbox.timers,
                 (struct timer){toolbox.current, nanoseconds, 0, callback, context});
}

void perch_on_event(void (*callback)(const struct perch_event *))
{
    if (tool_is_starting(__func__))
        toolbox.current->on_event = callback;
}

void perch_on_records(void (*callback)(const struct perch_batch *))
{
    if (tool_is_starting(__func__))
        toolbox.current->on_records = callback;
}

void perch_on_block(void (*callback)(struct perch_block *))
{
    toolbox.needs_cache = true;
    if (tool_is_starting(__func__))
        toolbox.current->on_block = callback;
}

void perch_on_insn(void (*callback)(struct perch_insn *))
{
    toolbox.needs_cache = true;
    if (tool_is_starting(__func__))
        toolbox.current->on_insn = callback;
}

void perch_on_syscall(perch_handler *before, perch_handler *after)
{
    struct loaded_tool *tool = toolbox.current;
    if (!tool_is_starting(__func__))
        return;
    toolbox.needs_cache = tool->sees_syscalls = true;
    tool->before_syscall = tool_name_handler(before);
    tool->after_syscall = tool_name_handler(after);
}

void perch_need_everything(void)
{
    if (!tool_is_starting(__func__))
        return;
    toolbox.needs_cache = toolbox.current->needs_everything = true;
    toolbox.needs.everything = toolbox.current->request->name;
}

void perch_on_hidden_return(perch_handler *handler)
{
    perch_need_everything();
    if (!toolbox.is_starting || !tool_require(handler, "%s needs a handler", __func__))
        return;
    toolbox.needs.hidden_calls = true;
    toolbox.current->on_hidden_return = tool_name_handler(handler);
}

void perch_trace_branches(const struct perch_trace_options *options)
{
    struct perch_trace_options *trace = &toolbox.trace;
    if (!tool_is_starting(__func__) || !tool_require(!trace->size, "a run has only one trace") ||
        !tool_copy_options(trace, sizeof *trace, options) ||
        !tool_require(trace->function || !trace->slower_than, "slower_than needs a function"))
        return;
    trace->path = trace->path ? text_copy(trace->path) : NULL;
    trace->function = trace->function ? text_copy(trace->function) : NULL;
}

void toolbox_send_references(struct reference_sink sink)
{
    toolbox.references = sink;
}

void perch_trace_references(int tid, const struct perch_reference *references, size_t count)
{
    if (toolbox.references.write)
        toolbox.references.write(toolbox.references.context, tid, references, count);
    else
        perch_fail("use it with `perch record`", "it adds to a trace, and none is being written");
}

const struct perch_trace_options *toolbox_trace(void)
{
    return toolbox.trace.size ? &toolbox.trace : NULL;
}

const char *perch_escape(const char *text)
{
    static char *latest[8];
    static size_t next;
    char **place = &latest[next++ % COUNT_OF(latest)];
    free(*place);
    return *place = text_printable(text ? text : "");
}

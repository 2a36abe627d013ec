/* Tells what it sees, as its options ask. */
#include <perch/tool.h>

#include <inttypes.h>
#include <stdio.h>

static void print_event(const struct perch_event *event)
{
    static const char *const names[] = {
        [PERCH_EVENT_ATTACH] = "attach",      [PERCH_EVENT_DETACH] = "detach",
        [PERCH_EVENT_WINDOW_OPEN] = "open",   [PERCH_EVENT_WINDOW_CLOSE] = "close",
        [PERCH_EVENT_THREAD_START] = "start", [PERCH_EVENT_THREAD_END] = "finish",
        [PERCH_EVENT_FORK] = "fork",          [PERCH_EVENT_EXEC] = "exec",
        [PERCH_EVENT_MODULE_LOAD] = "load",   [PERCH_EVENT_MODULE_UNLOAD] = "unload",
        [PERCH_EVENT_SIGNAL] = "signal",      [PERCH_EVENT_END] = "end",
    };
    printf("event %s %d %d %" PRIu64 " %s\n", names[event->kind],
           event->process ? perch_process_id(event->process) : 0, event->tid, event->number,
           event->module ? perch_module_path(event->module) : "-");
    fflush(stdout);
}

PERCH_HANDLER static void tally(struct perch_state *state)
{
    perch_tally(state, perch_data(state), 1);
}

PERCH_HANDLER static void keep_argument(struct perch_state *state)
{
    perch_call_data(state)[0] = perch_argument(state, 0);
}

PERCH_HANDLER static void check_result(struct perch_state *state)
{
    bool is_successor = perch_get(state, PERCH_RESULT) == perch_call_data(state)[0] + 1;
    perch_tally(state, perch_data(state), is_successor);
}

PERCH_HANDLER static void count_call(struct perch_state *state)
{
    perch_tally(state, *(perch_counter_id *)perch_shared(state), 1);
}

static void stop_at_third(void *context)
{
    static int ticks;
    printf("%s %d\n", (const char *)context, ++ticks);
    if (ticks == 3)
        perch_stop();
}

void perch_tool_start(void)
{
    const char *name;
    if ((name = perch_option("echo")))
        printf("echo '%s'\n", name);
    if (perch_option("events"))
        perch_on_event(print_event);
    if ((name = perch_option("count"))) {
        PERCH_PROBE(.name = name, .kind = PERCH_INLINE, .counter = perch_counter("entries"));
        PERCH_PROBE(.name = name, .kind = PERCH_HIT_ONCE, .counter = perch_counter("once"));
        PERCH_PROBE(.name = name, .reg = PERCH_ARGUMENT, .comparison = PERCH_BELOW, .constant = 10,
                    .counter = perch_counter("small"));
        PERCH_PROBE(.name = name, .place = PERCH_AT_RETURN, .handler = tally,
                    .data = perch_counter("returns"));
    }
    if ((name = perch_option("wrap")))
        perch_wrap(name, keep_argument, check_result, perch_counter("successors"));
    if (perch_option("syscalls")) {
        *(perch_counter_id *)perch_shared_new(sizeof(perch_counter_id)) = perch_counter("syscalls");
        perch_on_syscall(count_call, NULL);
    }
    if (perch_option("branches"))
        PERCH_PROBE(.place = PERCH_AT_CLASS, .counter = perch_counter("branches"),
                    .number = PERCH_CONDITIONAL | PERCH_JUMP | PERCH_CALL | PERCH_RETURN);
    if (perch_option("ticks"))
        perch_every(10000000, stop_at_third, "tick");
}

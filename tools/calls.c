/* A line for each call and return of some functions, indented by the thread's depth among them. */
#include "common.h"

enum {
    ENTRY,
    RETURN,
    MOST_ARGUMENTS = 12,
    DEEPEST_INDENT = 64,
};

struct frame {
    perch_addr function;
    perch_addr stack;
    perch_addr caller;
    uint64_t time;
};

/* The record. It ends after the arguments that are wanted, or after the result. */
struct passage {
    struct frame frame;
    uint64_t values[MOST_ARGUMENTS];
};

/* The calls under way, outermost first. */
struct thread {
    struct frame *frames;
    size_t depth;
    size_t room;
};

static struct table threads;
static const char *pattern;
static perch_probe_id entries;
static bool has_times;

PERCH_HANDLER static void send(struct perch_state *state, uint16_t kind, struct passage *passage,
                               size_t values)
{
    passage->frame.function = perch_operand(state, 1);
    passage->frame.stack = perch_get(state, PERCH_STACK_POINTER);
    passage->frame.caller = perch_return_address(state);
    passage->frame.time = perch_now(state);
    perch_emit(state, kind, passage, offsetof(struct passage, values) + values * sizeof(uint64_t));
}

PERCH_HANDLER static void at_entry(struct perch_state *state)
{
    struct passage passage;
    unsigned count = 0;
    for (; count < perch_data(state) && count < MOST_ARGUMENTS; count++)
        passage.values[count] = perch_argument(state, count);
    send(state, ENTRY, &passage, count);
}

PERCH_HANDLER static void at_return(struct perch_state *state)
{
    struct passage passage;
    passage.values[0] = perch_get(state, PERCH_RESULT);
    send(state, RETURN, &passage, 1);
}

static bool is_left(const struct frame *frame, const struct frame *entry)
{
    bool is_tail_call = frame->caller == entry->caller && frame->function != entry->function;
    return frame->stack < entry->stack || (frame->stack == entry->stack && !is_tail_call);
}

/* Frames that longjmp or an exception has left never return. */
static void push(struct thread *thread, const struct frame *entry)
{
    while (thread->depth && is_left(&thread->frames[thread->depth - 1], entry))
        thread->depth--;
    if (thread->depth == thread->room) {
        thread->room = 2 * thread->room + DEEPEST_INDENT;
        thread->frames = reallocarray(thread->frames, thread->room, sizeof *thread->frames);
    }
    if (!thread->frames)
        abort();
    thread->frames[thread->depth++] = *entry;
}

/* NULL if the entry was not seen. */
static const struct frame *pop(struct thread *thread, const struct frame *exit)
{
    for (size_t depth = thread->depth; depth--;) {
        const struct frame *frame = &thread->frames[depth];
        if (frame->function == exit->function && frame->stack >= exit->stack) {
            thread->depth = depth;
            return frame;
        }
    }
    return NULL;
}

static void print_head(const struct perch_batch *batch, size_t depth, char mark,
                       perch_addr function)
{
    int indent = depth < DEEPEST_INDENT ? (int)depth : DEEPEST_INDENT;
    printf("%" PRId64 " %*s%c ", batch->tid, 2 * indent, "", mark);
    print_place(batch->process, function);
}

static void print_value(const char *before, uint64_t value)
{
    const int64_t small = 1000000;
    if ((int64_t)value > -small && (int64_t)value < small)
        printf("%s%" PRId64, before, (int64_t)value);
    else
        printf("%s%#" PRIx64, before, value);
}

static void print_entry(const struct perch_batch *batch, struct thread *thread,
                        const struct passage *entry, size_t arguments)
{
    push(thread, &entry->frame);
    print_head(batch, thread->depth - 1, '>', entry->frame.function);
    putchar('(');
    for (size_t i = 0; i < arguments; i++)
        print_value(i ? ", " : "", entry->values[i]);
    puts(")");
}

static void print_return(const struct perch_batch *batch, struct thread *thread,
                         const struct passage *exit)
{
    const struct frame *frame = pop(thread, &exit->frame);
    print_head(batch, thread->depth, '<', exit->frame.function);
    print_value(" = ", exit->values[0]);
    if (has_times && frame)
        printf(" in %.3f us", (double)(exit->frame.time - frame->time) / 1e3);
    putchar('\n');
}

static void print_batch(const struct perch_batch *batch)
{
    const size_t head = offsetof(struct passage, values);
    struct thread *thread = table_get(&threads, &batch->tid, sizeof batch->tid, sizeof *thread);
    for (size_t i = 0; i < batch->count; i++) {
        const struct perch_record *record = &batch->records[i];
        struct passage passage = {0};
        if (record->size < head || record->size > sizeof passage)
            continue;
        memcpy(&passage, record->words, record->size);
        if (record->kind == ENTRY)
            print_entry(batch, thread, &passage, (record->size - head) / sizeof(uint64_t));
        else
            print_return(batch, thread, &passage);
    }
}

static void forget(struct thread *thread)
{
    if (!thread)
        return;
    free(thread->frames);
    *thread = (struct thread){0};
}

static void on_event(const struct perch_event *event)
{
    int64_t tid = event->tid;
    if (event->kind == PERCH_EVENT_THREAD_END)
        forget(table_find(&threads, &tid, sizeof tid));
    /* Returns between windows are not seen. */
    for (size_t i = 0; event->kind == PERCH_EVENT_WINDOW_OPEN && i < threads.count; i++)
        forget(threads.items[i]);
    if (event->kind == PERCH_EVENT_END && !perch_probe_places(entries))
        perch_fail("check the names, and that the program has symbols",
                   "there is no function '%s' to trace", pattern);
}

void perch_tool_start(void)
{
    const char *module = option_text("module");
    uint64_t arguments = option_number("arguments", 3, MOST_ARGUMENTS);
    const char *name = option_text("name");
    pattern = name ? name : "*";
    has_times = option_flag("times");
    entries = PERCH_PROBE(.place = PERCH_AT_ENTRY, .kind = PERCH_INLINE, .module = module,
                          .name = pattern, .handler = at_entry, .data = arguments);
    PERCH_PROBE(.place = PERCH_AT_RETURN, .kind = PERCH_INLINE, .module = module, .name = pattern,
                .handler = at_return);
    perch_on_records(print_batch);
    perch_on_event(on_event);
}

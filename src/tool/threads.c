/* What threads leave in their slots for tools: counts and records. */
#include "tool/internal.h"

#include <linux/futex.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <xxhash.h>

struct tool_thread {
    struct perch_process *process;
    pid_t tid;
    struct slot *slot;
    addr_t records; /* in the target */
    uint32_t tail;
};

struct named_counter {
    char *name;       /* or NULL */
    uint64_t retired; /* by threads that have ended */
};

static VEC(struct tool_thread *) threads;
static VEC(struct named_counter) counters; /* from number 1 on */
static struct map named_counters;          /* by the hash of the name */

static const uint64_t *counts_of(const struct tool_thread *thread)
{
    return (const uint64_t *)((const char *)thread->slot + SLOT_COUNTERS);
}

perch_counter_id perch_counter(const char *name)
{
    uint64_t hash = name ? XXH3_64bits(name, strlen(name)) : 0;
    perch_counter_id known = name ? map_get(&named_counters, hash) : 0;
    if (known)
        return known;
    if (!tool_require(counters.count + 1 < COUNTERS, "there are too many counters"))
        return counters.count;
    vec_push(&counters, (struct named_counter){.name = name ? text_copy(name) : NULL});
    if (name)
        map_set(&named_counters, hash, counters.count);
    return counters.count;
}

bool counter_is_known(perch_counter_id counter)
{
    return tool_require(counter - 1 < counters.count, "there is no counter %lu", counter);
}

uint64_t perch_counter_total(perch_counter_id counter)
{
    if (!counter_is_known(counter))
        return 0;
    uint64_t total = counters.items[counter - 1].retired;
    vec_each (thread, &threads)
        total += ((const volatile uint64_t *)counts_of(*thread))[counter];
    return total;
}

void counters_print(void)
{
    for (size_t i = 0; i < counters.count; i++)
        if (counters.items[i].name)
            printf("%s: %lu\n", perch_escape(counters.items[i].name), perch_counter_total(i + 1));
}

void *perch_data_of_thread(int tid, perch_thread_data_id data)
{
    vec_each (thread, &threads)
        if ((*thread)->tid == tid && data - SLOT_THREAD_DATA < toolbox.thread_data_used)
            return (char *)(*thread)->slot + data;
    return NULL;
}

static void announce(enum perch_event_kind kind, const struct tool_thread *thread)
{
    toolbox_announce((struct perch_event){kind, thread->tid, .process = thread->process});
}

struct tool_thread *tool_thread_begin(struct perch_process *process, pid_t tid, struct slot *slot,
                                      addr_t address)
{
    struct tool_thread *thread = NEW(struct tool_thread);
    *thread = (struct tool_thread){process, tid, slot, address + SLOT_RECORDS, 0};
    slot->pid = (uint32_t)process->pid;
    slot->process_number = process->number;
    for (unsigned i = 0; i < COUNT_OF(slot->roles); i++)
        slot->roles[i] = register_named(PERCH_STACK_POINTER + i);
    slot->record_at = thread->records;
    vec_push(&threads, thread);
    announce(PERCH_EVENT_THREAD_START, thread);
    return thread;
}

void tool_thread_end(struct tool_thread *thread)
{
    tool_thread_drain(thread);
    for (size_t i = 0; i < counters.count; i++)
        counters.items[i].retired += counts_of(thread)[i + 1];
    for (size_t i = threads.count; i--;)
        if (threads.items[i] == thread)
            vec_remove(&threads, i);
    announce(PERCH_EVENT_THREAD_END, thread);
    free(thread);
}

static VEC(struct perch_record) batches[MAX_TOOLS];

/* Returns whether the records are sound. */
static bool sort_records(const uint64_t *words, size_t count)
{
    for (size_t at = 0; at < count;) {
        struct record_header header;
        memcpy(&header, &words[at++], sizeof header);
        size_t length = align_up(header.size, sizeof *words) / sizeof *words;
        if (header.tool == RECORDS_WRAP)
            return true;
        if (header.tool >= toolbox.tool_count || length > count - at ||
            header.size > PERCH_LONGEST_RECORD)
            return false;
        vec_push(&batches[header.tool],
                 (struct perch_record){header.kind, header.size, words + at});
        at += length;
    }
    return true;
}

/* They are copied first, so that the thread can go on and cannot change what tools are reading.
 * A tool may read the words that it expects of a record, whatever size the target has given. */
static void pass_on(struct tool_thread *thread, uint32_t end, uint32_t next_tail)
{
    static uint64_t copy[(RECORDS_SIZE + PERCH_LONGEST_RECORD) / sizeof(uint64_t)];
    size_t size = end - thread->tail;
    memcpy(copy, (const char *)thread->slot + SLOT_RECORDS + thread->tail, size);
    thread->slot->record_tail = thread->tail = next_tail;
    syscall(SYS_futex, &thread->slot->record_tail, FUTEX_WAKE, 1);
    if (!sort_records(copy, size / sizeof *copy))
        toolbox_fail(advise(fail("thread %d has overwritten its records", thread->tid),
                            "look for a stray store, in the target or in a handler"));
    each_tool (tool) {
        struct perch_batch batch = {thread->process, thread->tid, batches[tool->index].count,
                                    batches[tool->index].items};
        if (batch.count && tool->on_records)
            tool->on_records(&batch);
        batches[tool->index].count = 0;
    }
}

void tool_thread_drain(struct tool_thread *thread)
{
    uint64_t head = align_down(thread->slot->record_at - thread->records, sizeof(uint64_t));
    if (head > RECORDS_SIZE)
        return;
    if (head < thread->tail)
        pass_on(thread, RECORDS_SIZE, 0);
    if (head > thread->tail)
        pass_on(thread, (uint32_t)head, (uint32_t)head);
}

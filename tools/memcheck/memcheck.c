/* Memory errors and leaks: the options, and the events. */
#include "memcheck.h"
#include "syscalls.h"

#define MILLISECOND UINT64_C(1000000)
#define MEGABYTE (UINT64_C(1) << 20)
#define USUAL_QUARANTINE (16 * MEGABYTE)
#define QUARANTINE_OF_SERVER (4 * MEGABYTE)
#define USUAL_ROOM_FOR_MARKS (32 * MEGABYTE)

enum {
    /* In ticks. Until all threads are in the cache, and out of the allocator, blocks could change
     * unseen. */
    SETTLING = 10
};

#define TICK (10 * MILLISECOND)

struct memcheck memcheck;

struct subject {
    struct perch_process *process;
    enum perch_age age_at_first;
    bool is_set_up;
    unsigned ticks;
};

static struct table subjects;
static uint64_t exit_status;
static bool is_leaving;

static struct subject *subject_of(const struct perch_process *process)
{
    return table_get(&subjects, &process, sizeof process, sizeof(struct subject));
}

static void meet(struct perch_process *process, enum perch_age age)
{
    bool is_known = false;
    for (size_t i = 0; i < subjects.count && age == PERCH_UNDER_WAY; i++)
        is_known |= perch_process_id(((struct subject *)subjects.items[i])->process) ==
                    perch_process_id(process);
    if (is_known)
        report_note(process, "perch has had to start over, as at mlockall; blocks from before "
                             "that are no longer checked");
    *subject_of(process) = (struct subject){process, .age_at_first = age};
}

static void set_up(struct subject *subject)
{
    struct checked_process *data = perch_data_of_process(subject->process);
    if (subject->is_set_up || !data)
        return;
    subject->is_set_up = true;
    data->is_tracking = subject->age_at_first != PERCH_UNDER_WAY;
    data->is_from_start = subject->age_at_first == PERCH_FRESH_FROM_EXEC;
    data->room_for_marks = data->is_from_start ? USUAL_ROOM_FOR_MARKS : USUAL_ROOM_FOR_MARKS / 4;
    data->quarantine.limit = memcheck.quarantine
                                 ?: data->is_from_start ? USUAL_QUARANTINE
                                                        : QUARANTINE_OF_SERVER;
}

/* A quarantine is emptied by the program's next call of free, which is worth a short wait. */
static void tick(void *context)
{
    bool holds_blocks = false;
    (void)context;
    for (size_t i = 0; i < subjects.count; i++) {
        struct subject *subject = subjects.items[i];
        struct checked_process *data =
            subject->is_set_up ? perch_data_of_process(subject->process) : NULL;
        if (!data)
            continue;
        data->is_tracking |= ++subject->ticks > SETTLING;
        if (is_leaving)
            data->quarantine.limit = 0;
        holds_blocks |= data->quarantine.head != data->quarantine.tail;
    }
    if (is_leaving && !holds_blocks)
        perch_linger(0);
}

static void forget_registers(int tid)
{
    struct checked_thread *thread = perch_data_of_thread(tid, memcheck.thread);
    if (thread)
        thread->dirty = 0;
}

/* The kernel has written it. An alternate stack may be a block, with forbidden bytes beyond. */
static void define_frame(const struct perch_event *event)
{
    uint8_t *marks = allocate(event->number);
    if (perch_shadow_read(event->process, memcheck.marks, event->address, event->number, marks)) {
        const uint8_t *end = memchr(marks, MARK_FORBIDDEN, event->number) ?: marks + event->number;
        size_t size = (size_t)(end - marks);
        perch_shadow_write(event->process, memcheck.marks, event->address, size,
                           memset(marks, MARK_DEFINED, size));
    }
    free(marks);
}

static void note_gap(const struct perch_process *process)
{
    struct checked_process *data = perch_data_of_process(process);
    if (data && !atomic_exchange(&data->has_had_gap, true))
        report_note(process, "some code has run unseen, as that of a JIT does; from then on, "
                             "only double frees and accesses to unmapped memory are reported");
}

static void on_event(const struct perch_event *event)
{
    switch (event->kind) {
    case PERCH_EVENT_ATTACH:
        return meet(event->process, (enum perch_age)event->number);
    case PERCH_EVENT_THREAD_START:
        return set_up(subject_of(event->process));
    case PERCH_EVENT_MODULE_LOAD:
        return hooks_add_module(event->module);
    case PERCH_EVENT_SIGNAL_HANDLER:
        define_frame(event);
        return forget_registers(event->tid);
    case PERCH_EVENT_SIGNAL_RETURN:
        return forget_registers(event->tid);
    case PERCH_EVENT_GAP:
        return note_gap(event->process);
    case PERCH_EVENT_BAD_ACCESS:
        return report_bad_access(event);
    case PERCH_EVENT_LEAVING:
        is_leaving = true;
        perch_linger(250 * MILLISECOND);
        return tick(NULL);
    case PERCH_EVENT_THREAD_HELD:
        return leaks_note_thread(event);
    case PERCH_EVENT_LAST_LOOK:
        return leaks_find(event->process, event->number);
    case PERCH_EVENT_DETACH:
        return report_counts(event->process);
    case PERCH_EVENT_END:
        if (subjects.count && report_end() && exit_status)
            perch_set_exit_status((int)exit_status);
        return;
    default:
        return;
    }
}

static void on_records(const struct perch_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        report_complaint(batch->process, (int)batch->tid,
                         (const struct complaint *)batch->records[i].words);
}

static void number_system_calls(void)
{
    for (size_t number = 0; number < SYSCALL_NUMBERS; number++) {
        const char *name = perch_syscall_name(number);
        for (size_t place = 0; name && system_calls[place].name; place++)
            if (!strcmp(system_calls[place].name, name))
                memcheck.ground->syscalls[number] = (uint8_t)(place + 1);
    }
}

void perch_tool_start(void)
{
    memcheck = (struct memcheck){
        .tracks_definedness = !option_flag("no-uninitialised"),
        .checks_leaks = !option_flag("no-leaks"),
        .minds_possible_leaks = !option_flag("no-possible-leaks"),
        .as_json = option_flag("json"),
        .makes_suppressions = option_flag("gen-suppressions"),
        .quarantine = option_number("quarantine", 0, 4096) * MEGABYTE,
    };
    exit_status = option_number("error-exitcode", 0, UINT8_MAX);
    for (size_t i = 0; perch_option_at("suppressions", i); i++)
        suppressions_read(perch_option_at("suppressions", i));

    struct common_ground *ground = memcheck.ground = perch_shared_new(sizeof *ground);
    ground->marks = memcheck.marks = perch_shadow_new(1, 1);
    ground->index = memcheck.index = index_new();
    ground->thread = memcheck.thread = perch_thread_data_new(sizeof(struct checked_thread));
    ground->fresh = memcheck.tracks_definedness ? MARK_UNDEFINED : MARK_DEFINED;
    number_system_calls();
    perch_process_data_new(sizeof(struct checked_process));

    perch_on_hidden_return(leave_allocator);
    perch_on_syscall(before_syscall, after_syscall);
    perch_on_block(instrument);
    perch_on_records(on_records);
    perch_on_event(on_event);
    perch_every(TICK, tick, NULL);
}

/* The inline code, the threads' tags, and the options. */
#include "sharing.h"

#define REST UINT64_C(20000000) /* nanoseconds */

enum {
    COPY_WITHOUT_RIGHT = 1
};

static struct common_ground ground;
static struct report_options options;

struct subject {
    const struct perch_process *process;
    size_t threads_by_tag[TAGS];
};

static struct table subjects;
static struct table tags; /* by thread */

/* What a thread reaches from its stack pointer or thread pointer is seldom another's. */
static bool is_followed(const struct perch_access *access)
{
    return access->address &&
           (access->anchor == PERCH_FROM_POINTER || access->anchor == PERCH_FROM_NOTHING);
}

static const struct perch_value *lacks_right(const struct perch_access *access)
{
    const struct perch_value *own = perch_load(
        perch_thread_address(ground.thread,
                             access->writes ? offsetof(struct sharing_thread, to_write) : 0),
        8);
    const struct perch_value *rights =
        perch_load(perch_shadow_address(ground.rights, access->address), 8);
    return perch_compute(perch_compute(rights, PERCH_AND, own), PERCH_EQUAL, perch_constant(0));
}

static void instrument(struct perch_block *block)
{
    for (size_t i = 0; i < perch_block_length(block); i++) {
        struct perch_insn *insn = perch_block_insn(block, i);
        bool is_diverted = !i && perch_block_copy(block);
        const struct perch_access *access;
        for (size_t j = 0; (access = perch_insn_access(insn, j)); j++) {
            const struct perch_value *operands[] = {
                access->address, perch_constant(access_code(access->size, access->writes))};
            if (!is_followed(access))
                continue;
            perch_when(insn,
                       is_diverted && !perch_insn_access(insn, 1) ? NULL : lacks_right(access));
            if (is_diverted || perch_insn_is(insn, PERCH_INSEPARABLE))
                perch_call(insn, take_line, COUNT_OF(operands), operands);
            else
                perch_divert(insn, COPY_WITHOUT_RIGHT);
        }
    }
}

static struct subject *subject_of(const struct perch_process *process)
{
    struct subject *subject = table_get(&subjects, &process, sizeof process, sizeof *subject);
    subject->process = process;
    return subject;
}

/* Tags go round, so that a new thread does not at once inherit the lines of one that has ended. */
static void give_tag(const struct perch_event *event)
{
    static unsigned next;
    size_t *users = subject_of(event->process)->threads_by_tag;
    unsigned tag = next % TAGS;
    for (unsigned step = 1; step < TAGS; step++)
        tag = users[(next + step) % TAGS] < users[tag] ? (next + step) % TAGS : tag;
    next = tag + 1;
    users[tag]++;
    *(unsigned *)table_get(&tags, &event->tid, sizeof event->tid, sizeof tag) = tag;
    *(struct sharing_thread *)perch_data_of_thread(event->tid, ground.thread) =
        (struct sharing_thread){UINT64_C(1) << tag, UINT64_C(1) << (32 + tag)};
}

static void wake_lines(void *context)
{
    (void)context;
    for (size_t i = 0; i < subjects.count; i++) {
        const struct perch_process *process = ((const struct subject *)subjects.items[i])->process;
        struct sharing_process *data = perch_data_of_process(process);
        for (size_t j = 0; data && j < COUNT_OF(data->resting); j++) {
            uint64_t set = data->resting[j] ? atomic_exchange(&data->resting[j], 0) : 0;
            for (; set; set &= set - 1) {
                struct watched_line *line = &data->lines[64 * j + (size_t)__builtin_ctzll(set)];
                line->is_resting = false;
                perch_shadow_write(process, ground.rights, line->address & -(perch_addr)LINE_SIZE,
                                   LINE_SIZE, &(uint64_t){0});
            }
        }
    }
}

static void on_event(const struct perch_event *event)
{
    const struct sharing_process *data =
        event->kind == PERCH_EVENT_DETACH ? perch_data_of_process(event->process) : NULL;
    if (data && data->line_count >= MOST_LINES)
        report_overflow();
    if (event->kind == PERCH_EVENT_THREAD_START)
        give_tag(event);
    else if (event->kind == PERCH_EVENT_THREAD_END)
        subject_of(event->process)
            ->threads_by_tag[*(unsigned *)table_find(&tags, &event->tid, sizeof event->tid)]--;
    else if (event->kind == PERCH_EVENT_END && subjects.count)
        report_print(options);
}

void perch_tool_start(void)
{
    options = (struct report_options){option_number("top", 10, MOST_LINES),
                                      option_number("least", 100, UINT32_MAX), option_flag("json")};
    ground.rights = perch_shadow_new(sizeof(uint64_t), LINE_SIZE);
    ground.history = perch_shadow_new(sizeof(uint64_t), LINE_SIZE);
    ground.index = index_new();
    ground.thread = perch_thread_data_new(sizeof(struct sharing_thread));
    *(struct common_ground *)perch_shared_new(sizeof ground) = ground;
    perch_process_data_new(sizeof(struct sharing_process));
    allocations_follow();
    perch_on_block(instrument);
    perch_on_records(report_records);
    perch_on_event(on_event);
    perch_every(REST, wake_lines, NULL);
}

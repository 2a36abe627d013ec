#include "adapt/sampling.h"

#include "adapt/components.h"
#include "adapt/walk.h"
#include "arch/arch.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/uio.h>

/* What the kernel spends in the target's time: on a timer's interrupt with its copy of the stack,
 * and on a thread's event at each context switch, even while that is disabled. */
#define TOLL_OF_SAMPLE (10 * MICROSECOND)
#define TOLL_OF_SWITCH (3 * MICROSECOND / 2)
#define TOLL_OF_UNSAMPLED_SWITCH (MICROSECOND / 2)
#define PRICE_OF_EVENT (100 * MICROSECOND) /* to open it again */

/* For maps that have proved out of date, for those that may be, and for any. */
#define STALE_MAPS_LIFE SECOND
#define DOUBTFUL_MAPS_LIFE (5 * SECOND)
#define MAPS_LIFE (30 * SECOND)

enum {
    STACK_BYTES = 16 << 10,
    RING_SIZE = 128 << 10,
    MOST_EVENTS = 256,
    EVENT_LIFE = 40,   /* in idle ticks */
    WORKER_LIFE = 120, /* likewise */
    PROMOTION = 4, /* busy ticks that make a worker, but for those that are there from the start */
    FIRST_TICKS = 3,
    STIRRED_SHARE = 4, /* one look at a thread that has run stands for this part of a tick */
    LONGEST_LEAD = 8,
    WRAPPER_DEPTH = 3,     /* libc may make a call through helpers */
    FAULTS_A_SAMPLE = 100, /* with fewer, samples in the kernel and in no call are interrupts */
};

struct sampling {
    struct census *census;
    struct sites *sites;
    struct journal *journal;
    struct map frames; /* by caller and function */
    struct map votes;  /* by function and activity */
    struct map times;  /* of this tick, by frame, activity and component */
    uint64_t ticks;
    bool is_on;
    bool is_user_only;
    uint64_t polled_at;
    uint64_t interrupts; /* in this tick */
    uint64_t strays;     /* of those, in the kernel and in no known call */
    uint64_t lost;
    unsigned short seed[3];
    int anchor; /* a first event waits for the kernel for milliseconds, so there always is one */
    union event_record record;
};

/* Until the tick's count of faults is known. */
#define COMPONENT_STRAY (COMPONENTS + 1)

struct sampling *sampling_new(struct census *census, struct sites *sites)
{
    struct sampling *sampling = NEW(struct sampling);
    sampling->census = census;
    sampling->sites = sites;
    sampling->journal = sites->journal;
    sampling->anchor = event_open(&(struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
                                                            .config = PERF_COUNT_SW_DUMMY,
                                                            .disabled = true,
                                                            .exclude_kernel = true},
                                  0);
    return sampling;
}

void sampling_drop(struct sampling **sampling)
{
    if (!*sampling)
        return;
    fd_drop(&(*sampling)->anchor);
    map_free(&(*sampling)->frames);
    map_free(&(*sampling)->votes);
    map_free(&(*sampling)->times);
    free(TAKE(*sampling));
}

static void refresh_maps(struct member *member, uint64_t life)
{
    uint64_t now = clock_now();
    if (member->mapped_at && now - member->mapped_at < life)
        return;
    member->mapped_at = now;
    if (!process_memory_is_alive(&member->process))
        error_free(process_open_memory(&member->process));
    error_free(maps_read(&member->process, &member->maps));
}

/* Boyer and Moore's vote for a majority, which forgets. Linux's ids have 22 bits. */
union vote {
    uint64_t bits;
    struct {
        uint64_t pid : 24;
        uint64_t tid : 24;
        uint64_t lead : 16;
    };
};

static void cast_vote(struct sampling *sampling, struct suspect suspect, struct whereabouts thread)
{
    const uint64_t ids = (1 << 24) - 1;
    union vote vote = {map_get(&sampling->votes, suspect_key(suspect))};
    if (!vote.lead)
        vote = (union vote){.pid = (uint64_t)thread.pid & ids, .tid = (uint64_t)thread.tid & ids};
    if (vote.tid != thread.tid)
        vote.lead--;
    else if (vote.lead < LONGEST_LEAD)
        vote.lead++;
    map_set(&sampling->votes, suspect_key(suspect), vote.bits);
}

static uint32_t frame_for(struct sampling *sampling, const struct walked *walked)
{
    struct journal *journal = sampling->journal;
    uint32_t frame = 0;
    for (size_t i = walked->count; i--;) {
        struct journal_frame wanted = {frame, walked->sites[i]->function};
        uint64_t key = (uint64_t)wanted.caller << 32 | wanted.function;
        frame = (uint32_t)map_get(&sampling->frames, key);
        if (!frame && journal->frames.count == JOURNAL_MOST_FRAMES) {
            journal_add_note(journal, "there are too many different stacks, so new ones are lost; "
                                      "start again, with a smaller --depth");
            return 0;
        }
        if (!frame)
            map_set(&sampling->frames, key, frame = journal_add_frame(journal, wanted));
    }
    return frame;
}

static uint32_t unwind_member(struct sampling *sampling, struct member *member,
                              struct snapshot snapshot, struct walked *walked)
{
    snapshot.process = &member->process;
    snapshot.maps = &member->maps;
    refresh_maps(member, MAPS_LIFE);
    if (!maps_find(&member->maps, snapshot.pc))
        refresh_maps(member, STALE_MAPS_LIFE);
    walk(sampling->sites, &snapshot, sampling->journal->settings.depth, walked);
    if (walked->has_strayed)
        refresh_maps(member, walked->count ? DOUBTFUL_MAPS_LIFE : STALE_MAPS_LIFE);
    return frame_for(sampling, walked);
}

static void count(struct sampling *sampling, struct whereabouts thread,
                  struct journal_sample sample)
{
    uint64_t key = (uint64_t)sample.frame << 16 | (uint64_t)sample.activity << 8 | sample.component;
    if (!sample.time)
        return;
    map_set(&sampling->times, key, map_get(&sampling->times, key) + sample.time);
    if (sample.activity != ACTIVITY_IDLE)
        each_frame (frame, sampling->journal, sample.frame)
            cast_vote(sampling, (struct suspect){frame->function, 0, (uint8_t)sample.activity},
                      thread);
}

static enum component component_in_kernel(const struct member *member, const struct walked *walked,
                                          uint64_t argument)
{
    for (size_t i = 0; i < MIN(walked->count, (size_t)WRAPPER_DEPTH); i++) {
        enum component component = walked->sites[i]->component;
        if (component == COMPONENT_BY_DESCRIPTOR)
            return component_of_descriptor(&member->process, argument);
        if (component)
            return component;
    }
    return COMPONENT_STRAY;
}

/* The record has the ABI, the registers, the size of the stack, its words, and how much is used. */
static void take_running(struct sampling *sampling, struct member *member, pid_t tid, uint64_t time)
{
    const uint64_t *word = &sampling->record.words[1];
    if (*word++ != PERF_SAMPLE_REGS_ABI_64)
        return;
    uint64_t argument = *word++;
    struct snapshot snapshot = {.fp = *word++, .has_registers = true};
    if (arch->perf_registers.link != NO_REGISTER)
        snapshot.link = *word++;
    snapshot.sp = *word++;
    snapshot.pc = *word++;
    size_t size = *word++;
    snapshot.words = word;
    snapshot.count = size ? word[size / sizeof *word] / sizeof *word : 0;

    struct walked walked;
    struct journal_sample sample = {unwind_member(sampling, member, snapshot, &walked),
                                    ACTIVITY_RUNNING, .time = time};
    if ((sampling->record.header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL)
        sample.component = component_in_kernel(member, &walked, argument);
    sampling->strays += sample.component == COMPONENT_STRAY;
    sampling->interrupts++;
    count(sampling, (struct whereabouts){member->process.pid, tid}, sample);
}

/* As maps_read_stack, but with one copy and not two. Returns the number of words. */
static size_t copy_stack(const struct member *member, pid_t tid, addr_t sp, addr_t *words)
{
    const struct mapping *stack = maps_find(&member->maps, sp);
    size_t size = stack && !stack->inode ? MIN(stack->range.end - sp, (size_t)STACK_BYTES) : 0;
    ssize_t copied = process_vm_readv(tid, &(struct iovec){words, size}, 1,
                                      &(struct iovec){map_pointer(sp), size}, 1, 0);
    return (size_t)MAX(copied, 0) / sizeof *words;
}

/* Outside a call, a thread may also have been stopped. */
static bool is_in_fault(const struct member *member, const struct strand *strand)
{
    struct thread_status status;
    return process_thread_status(&member->process, strand->tid, &status) && status.state == 'D';
}

/* The file says "running", or has the call's number and arguments or else -1, the SP and the PC. */
static struct journal_sample look_at(struct sampling *sampling, struct member *member,
                                     struct strand *strand, uint64_t time)
{
    char text[CENSUS_TEXT];
    uint64_t numbers[1 + SYSCALL_ARGUMENTS + 2];
    size_t found = 0;
    if (strand->call < 0)
        strand->call = process_open_file(&member->process, strand->tid, "syscall", O_RDONLY);
    census_read(strand->call, text);
    for (char *next = text; found < COUNT_OF(numbers) && *next && strchr(" -0123456789", *next);)
        numbers[found++] = strtoull(next, &next, 0);
    if (found < 3 || !numbers[found - 1] ||
        (numbers[0] == NO_SYSCALL && !is_in_fault(member, strand)))
        return (struct journal_sample){0};

    addr_t *words = sampling->record.words;
    struct snapshot snapshot = {.sp = numbers[found - 2], .pc = numbers[found - 1], .words = words};
    refresh_maps(member, maps_find(&member->maps, snapshot.sp) ? MAPS_LIFE : STALE_MAPS_LIFE);
    snapshot.count = copy_stack(member, strand->tid, snapshot.sp, words);
    struct walked walked;
    struct journal_sample sample = {unwind_member(sampling, member, snapshot, &walked),
                                    ACTIVITY_BLOCKED, COMPONENT_MEMORY, time};
    if (numbers[0] != NO_SYSCALL)
        sample.component = component_of_number(numbers[0]);
    if (sample.component == COMPONENT_BY_DESCRIPTOR)
        sample.component = component_of_descriptor(&member->process, numbers[1]);
    return sample;
}

/* Threads that have nothing to do come and go, and move from one wait to another. So a wait is idle
 * unless it is for a device, or is a worker's and not the one that it had before it became one. */
static void count_wait(struct sampling *sampling, const struct member *member,
                       struct strand *strand, struct journal_sample wait)
{
    bool is_for_device = wait.component == COMPONENT_DISK || wait.component == COMPONENT_MEMORY;
    if (wait.time && !is_for_device && !strand->is_worker)
        strand->home = wait.frame;
    if (!is_for_device && wait.frame == strand->home)
        wait.activity = ACTIVITY_IDLE;
    count(sampling, (struct whereabouts){member->process.pid, strand->tid}, wait);
}

static int open_clock(const struct sampling *sampling, const struct strand *strand)
{
    const struct perf_registers *r = &arch->perf_registers;
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = strand->period,
        .sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_regs_user = UINT64_C(1) << r->argument | UINT64_C(1) << r->frame_pointer |
                            (r->link == NO_REGISTER ? 0 : UINT64_C(1) << r->link) |
                            UINT64_C(1) << r->sp | UINT64_C(1) << r->pc,
        .sample_stack_user = STACK_BYTES,
        .exclude_kernel = sampling->is_user_only,
        .exclude_hv = true,
        .watermark = true, /* nobody waits for the ring, so wake as rarely as can be */
        .wakeup_watermark = RING_SIZE,
    };
    return event_open(&attributes, strand->tid);
}

/* With a whole first period, a thread that runs for less than that would never be seen. */
static void start_clock(struct sampling *sampling, struct strand *strand)
{
    double interval = (double)sampling->journal->settings.interval;
    strand->period = (uint64_t)(interval * (0.1 + 0.9 * erand48(sampling->seed)));
    strand->switches_paid = strand->totals[GAUGE_SWITCHES];
    strand->event = open_clock(sampling, strand);
    if (strand->event < 0 && errno == EACCES && !sampling->is_user_only) {
        sampling->is_user_only = true;
        strand->event = open_clock(sampling, strand);
    }
    if (strand->event < 0 && errno != ESRCH) {
        AUTO(mem_drop)
        char *note = text_format("running threads cannot be sampled: %m; run perch as root, or set "
                                 "`sysctl kernel.perf_event_paranoid=2`");
        journal_add_note(sampling->journal, note);
    }
    if (strand->event >= 0 && !event_ring_map(&strand->ring, strand->event, RING_SIZE)) {
        strand_close_event(strand);
        journal_add_note(sampling->journal, "some running threads are not sampled, for lack of "
                                            "locked memory; raise `ulimit -l`");
    }
    if (strand->event >= 0 && sampling->is_user_only)
        journal_add_note(sampling->journal, "CPU time in the kernel is not sampled; run perch as "
                                            "root to see it");
}

static bool has_run_lately(const struct strand *strand)
{
    return !strand->idle_ticks;
}

static void start_clocks(struct sampling *sampling, bool (*is_wanted)(const struct strand *))
{
    size_t events = 0;
    vec_each (member, &sampling->census->members)
        vec_each (strand, &member->strands)
            events += strand->event >= 0;
    vec_each (member, &sampling->census->members) {
        vec_each (strand, &member->strands) {
            if (strand->event >= 0 || !is_wanted(strand))
                continue;
            if (events++ < MOST_EVENTS)
                start_clock(sampling, strand);
            else
                journal_add_note(sampling->journal, "only 256 running threads are sampled at once");
        }
    }
}

void sampling_widen(struct sampling *sampling)
{
    census_find_strands(sampling->census);
    start_clocks(sampling, strand_is_stirring);
}

void sampling_begin(struct sampling *sampling, bool is_wanted)
{
    unsigned promotion = sampling->ticks++ < FIRST_TICKS ? 1 : PROMOTION;
    vec_each (member, &sampling->census->members) {
        vec_each (strand, &member->strands) {
            if (strand->idle_ticks > EVENT_LIFE || (!is_wanted && strand->is_restless))
                strand_close_event(strand);
            if (strand->event >= 0 && is_wanted != sampling->is_on)
                ioctl(strand->event, is_wanted ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
            strand->is_worker = strand->busy_ticks >= promotion ||
                                (strand->is_worker && strand->idle_ticks < WORKER_LIFE);
            strand->is_polled = strand->is_worker && !strand->idle_ticks;
        }
    }
    if (is_wanted)
        start_clocks(sampling, has_run_lately);
    sampling->is_on = is_wanted;
    sampling->polled_at = clock_now();
}

static void read_clock(struct sampling *sampling, struct member *member, struct strand *strand)
{
    uint64_t interval = sampling->journal->settings.interval;
    size_t samples = 0;
    while (event_ring_next(&strand->ring, &sampling->record))
        take_running(sampling, member, strand->tid, samples++ ? strand->period : interval);
    if (samples && strand->period != interval &&
        !ioctl(strand->event, PERF_EVENT_IOC_PERIOD, &interval))
        strand->period = interval;
    sampling->lost += strand->ring.lost;
    strand->ring.lost = 0;
}

void sampling_poll(struct sampling *sampling)
{
    uint64_t now = clock_now();
    uint64_t time = MIN(now - sampling->polled_at, 4 * sampling->journal->settings.interval);
    sampling->polled_at = now;
    vec_each (member, &sampling->census->members)
        vec_each (strand, &member->strands)
            if (strand->is_polled)
                count_wait(sampling, member, strand, look_at(sampling, member, strand, time));
    vec_each (member, &sampling->census->members)
        vec_each (strand, &member->strands)
            read_clock(sampling, member, strand);
}

/* These get one look for the whole tick. */
static void count_unpolled(struct sampling *sampling, uint64_t length)
{
    vec_each (member, &sampling->census->members) {
        vec_each (strand, &member->strands) {
            if (strand->is_polled)
                continue;
            if (!strand->resting.time)
                strand->resting = look_at(sampling, member, strand, length);
            if (strand->resting.time)
                strand->resting.time = strand->idle_ticks ? length : length / STIRRED_SHARE;
            count_wait(sampling, member, strand, strand->resting);
        }
    }
}

static uint64_t toll_of_switches(const struct sampling *sampling)
{
    const uint64_t usual_pause = 3; /* in ticks */
    uint64_t switches = 0;
    vec_each (member, &sampling->census->members) {
        vec_each (strand, &member->strands) {
            uint64_t own = strand->totals[GAUGE_SWITCHES] - strand->switches_paid;
            strand->switches_paid += own;
            strand->is_restless = usual_pause * own * TOLL_OF_UNSAMPLED_SWITCH > PRICE_OF_EVENT;
            switches += strand->event >= 0 ? own : 0;
        }
    }
    return switches * (sampling->is_on ? TOLL_OF_SWITCH : TOLL_OF_UNSAMPLED_SWITCH);
}

uint64_t sampling_end(struct sampling *sampling, struct journal_tick *tick)
{
    uint64_t toll = toll_of_switches(sampling) + sampling->interrupts * TOLL_OF_SAMPLE;
    if (!sampling->is_on)
        return toll;
    count_unpolled(sampling, tick->length);
    if (sampling->lost > sampling->interrupts / 4)
        journal_add_note(sampling->journal,
                         "perch fell behind and lost samples, so some series are "
                         "too low; raise --interval");
    bool are_faults = tick->gauges[GAUGE_FAULTS] >= FAULTS_A_SAMPLE * sampling->strays;
    map_each (entry, &sampling->times) {
        struct journal_sample sample = {(uint32_t)(entry->key >> 16), (uint8_t)(entry->key >> 8),
                                        (uint8_t)entry->key,
                                        MIN(entry->value / MICROSECOND, UINT32_MAX) * MICROSECOND};
        if (sample.component == COMPONENT_STRAY)
            sample.component = are_faults ? COMPONENT_MEMORY : COMPONENT_NONE;
        if (tick->samples.count < JOURNAL_MOST_SAMPLES)
            vec_push(&tick->samples, sample);
    }
    map_clear(&sampling->times);
    sites_trim(sampling->sites);
    sampling->interrupts = sampling->strays = sampling->lost = 0;
    return toll;
}

struct whereabouts sampling_whereabouts(const struct sampling *sampling, struct suspect suspect)
{
    union vote vote = {map_get(&sampling->votes, suspect_key(suspect))};
    return (struct whereabouts){(pid_t)vote.pid, (pid_t)vote.tid};
}

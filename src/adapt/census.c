#include "adapt/census.h"

#include "base/file.h"
#include "target/stat.h"

#include <fcntl.h>
#include <unistd.h>

/* Between searches for children: on average at least, and at most. */
#define SEARCH_PERIOD (2 * TICK_LENGTH)
#define LONGEST_SEARCH_PERIOD (8 * TICK_LENGTH)

enum {
    MOST_MEMBERS = 1024,
    MOST_STRANDS = 4096, /* of one process */
    DORMANT_PERIOD = 16, /* ticks */
    SLEEPER_PERIOD = 8,  /* likewise */
};

bool census_read(int fd, char text[CENSUS_TEXT])
{
    ssize_t size = pread(fd, text, CENSUS_TEXT - 1, 0);
    text[MAX(size, 0)] = 0;
    return size > 0;
}

static uint64_t cpu_of(const struct member *member)
{
    struct timespec cpu = {0};
    clock_gettime(member->clock, &cpu);
    return (uint64_t)cpu.tv_sec * SECOND + (uint64_t)cpu.tv_nsec;
}

/* Returns the gain. */
static uint64_t advance(uint64_t *total, uint64_t now)
{
    uint64_t gain = now - MIN(*total, now);
    *total = MAX(*total, now);
    return gain;
}

void strand_close_event(struct strand *strand)
{
    event_ring_unmap(&strand->ring);
    fd_drop(&strand->event);
}

bool strand_is_stirring(const struct strand *strand)
{
    char text[CENSUS_TEXT];
    return !strand->idle_ticks || (census_read(strand->schedule, text) &&
                                   strtoull(text, NULL, 10) > strand->totals[GAUGE_CPU]);
}

static void strand_close(struct strand *strand)
{
    strand_close_event(strand);
    fd_drop(&strand->schedule);
    fd_drop(&strand->call);
}

static void member_close(struct member *member)
{
    vec_each (strand, &member->strands)
        strand_close(strand);
    vec_free(&member->strands);
    maps_free(&member->maps);
    fd_drop(&member->status);
    fd_drop(&member->transfers);
    process_close(&member->process);
}

static bool update_strand(struct strand *strand, uint64_t gauges[GAUGES])
{
    char text[CENSUS_TEXT];
    char *next = text;
    if (!census_read(strand->schedule, text))
        return false;
    strand->cpu = advance(&strand->totals[GAUGE_CPU], strtoull(next, &next, 10));
    gauges[GAUGE_QUEUE] += advance(&strand->totals[GAUGE_QUEUE], strtoull(next, &next, 10));
    uint64_t switches = advance(&strand->totals[GAUGE_SWITCHES], strtoull(next, &next, 10));
    gauges[GAUGE_SWITCHES] += switches;
    strand->idle_ticks = strand->cpu || switches ? 0 : strand->idle_ticks + 1;
    strand->busy_ticks =
        switches > 1 || strand->cpu > TICK_LENGTH / 100 ? strand->busy_ticks + 1 : 0;
    if (!strand->idle_ticks)
        strand->resting.time = 0;
    return true;
}

/* What a thread has done before it is found belongs to no tick. */
static void find_new_strands(struct census *census, struct member *member)
{
    AUTO(tid_list_free) tid_list tids = {0};
    AUTO(map_free) struct map known = {0};
    process_list_threads(&member->process, &tids);
    vec_each (strand, &member->strands)
        map_set(&known, (uint64_t)strand->tid, true);
    vec_each (tid, &tids) {
        if (map_get(&known, (uint64_t)*tid))
            continue;
        struct strand strand = {.tid = *tid, .schedule = -1, .call = -1, .event = -1};
        if (member->strands.count < MOST_STRANDS)
            strand.schedule = process_open_file(&member->process, *tid, "schedstat", O_RDONLY);
        if (update_strand(&strand, (uint64_t[GAUGES]){0})) {
            strand.busy_ticks = 0;
            vec_push(&member->strands, strand);
            continue;
        }
        census->is_partial |= process_has_thread(&member->process, *tid);
        strand_close(&strand);
    }
}

static bool is_dormant(const struct strand *strand)
{
    return !strand->is_worker && strand->idle_ticks > DORMANT_PERIOD / 2 &&
           (strand->idle_ticks + (unsigned)strand->tid) % DORMANT_PERIOD;
}

static void mark_dormant(struct member *member)
{
    vec_each (strand, &member->strands) {
        strand->is_dormant = is_dormant(strand);
        strand->idle_ticks += strand->is_dormant;
    }
}

/* Returns the CPU time of those that it has read. */
static uint64_t update_strands(struct member *member, bool of_dormant, uint64_t gauges[GAUGES])
{
    uint64_t cpu = 0;
    for (size_t i = member->strands.count; i--;) {
        struct strand *strand = &member->strands.items[i];
        if (strand->is_dormant != of_dormant)
            continue;
        if (update_strand(strand, gauges)) {
            cpu += strand->cpu;
        } else {
            strand_close(strand);
            vec_remove(&member->strands, i);
        }
    }
    return cpu;
}

/* Its counters cannot have moved. It may have ended, which a later tick will show. */
static bool sleeps_on(struct member *member, uint64_t cpu)
{
    bool is_asleep = member->strands.count && ++member->ticks % SLEEPER_PERIOD &&
                     cpu == member->totals[GAUGE_CPU];
    for (size_t i = 0; is_asleep && i < member->strands.count; i++) {
        struct strand *strand = &member->strands.items[i];
        strand->cpu = strand->busy_ticks = 0;
        strand->idle_ticks++;
    }
    return is_asleep;
}

/* Dormant threads are read rarely, unless the others do not account for the process's CPU time.
 * Returns false once the process has ended. */
static bool update_member(struct census *census, struct member *member, uint64_t gauges[GAUGES])
{
    char text[CENSUS_TEXT];
    uint64_t cpu = cpu_of(member);
    if (sleeps_on(member, cpu))
        return true;
    if (!census_read(member->status, text))
        return false;
    uint64_t threads = stat_number(text, STAT_THREADS);
    if (threads <= 1 && strstr(strrchr(text, ')') ?: text, ") Z"))
        return false;

    uint64_t now[GAUGES] = {[GAUGE_FAULTS] = stat_number(text, STAT_MINOR_FAULTS) +
                                             stat_number(text, STAT_MAJOR_FAULTS)};
    now[GAUGE_CPU] = cpu;
    census_read(member->transfers, text);
    now[GAUGE_TRANSFERS] =
        text_number_after(text, "syscr:", 10) + text_number_after(text, "syscw:", 10);
    now[GAUGE_BYTES] =
        text_number_after(text, "rchar:", 10) + text_number_after(text, "wchar:", 10);
    now[GAUGE_DISK] =
        text_number_after(text, "read_bytes:", 10) + text_number_after(text, "write_bytes:", 10);
    uint64_t used = now[GAUGE_CPU] - MIN(member->totals[GAUGE_CPU], now[GAUGE_CPU]);
    for (size_t i = 0; i < GAUGES; i++)
        gauges[i] += advance(&member->totals[i], now[i]);

    threads = MIN(threads, (uint64_t)MOST_STRANDS);
    mark_dormant(member);
    if (used > update_strands(member, false, gauges) + TICK_LENGTH / 20 ||
        threads != member->strands.count)
        update_strands(member, true, gauges);
    if (threads != member->strands.count)
        find_new_strands(census, member);
    return true;
}

struct census census_begin(bool follows_children)
{
    return (struct census){.follows_children = follows_children,
                           .loadavg = open("/proc/loadavg", O_RDONLY | O_CLOEXEC)};
}

void census_add(struct census *census, struct process process)
{
    struct member member = {
        .process = process,
        .status = openat(process.directory, "stat", O_RDONLY | O_CLOEXEC),
        .transfers = openat(process.directory, "io", O_RDONLY | O_CLOEXEC),
    };
    family_add(&census->family, process.pid);
    census->is_partial |= census->members.count == MOST_MEMBERS;
    if (census->members.count < MOST_MEMBERS && !clock_getcpuclockid(process.pid, &member.clock) &&
        update_member(census, &member, (uint64_t[GAUGES]){0}))
        vec_push(&census->members, member);
    else
        member_close(&member);
}

static bool is_search_due(struct census *census)
{
    char text[CENSUS_TEXT];
    uint64_t now = clock_now();
    census_read(census->loadavg, text);
    uint64_t latest_pid = strtoull(strrchr(text, ' ') ?: text, NULL, 10);
    bool may_have_news = latest_pid != census->latest_pid;
    if (census->members.count && now - census->searched_at < LONGEST_SEARCH_PERIOD &&
        (!may_have_news || census->search_debt > now + LONGEST_SEARCH_PERIOD))
        return false;
    census->latest_pid = latest_pid;
    census->searched_at = now;
    census->search_debt = MAX(census->search_debt, now) + SEARCH_PERIOD;
    return true;
}

bool census_find_children(struct census *census)
{
    AUTO(tid_list_free) tid_list pids = {0};
    if (!census->follows_children || !is_search_due(census))
        return false;
    family_find_new(&census->family, &pids);
    vec_each (pid, &pids) {
        struct process process = NO_PROCESS;
        if (succeeded(process_open(*pid, &process)) && succeeded(process_open_memory(&process))) {
            census_add(census, process);
            continue;
        }
        census->is_partial |= process.directory >= 0 && process_live_thread(&process);
        process_close(&process);
    }
    return pids.count;
}

void census_update(struct census *census, uint64_t gauges[GAUGES])
{
    for (size_t i = census->members.count; i--;) {
        if (update_member(census, &census->members.items[i], gauges))
            continue;
        member_close(&census->members.items[i]);
        vec_remove(&census->members, i);
    }
    census_find_children(census);
}

void census_find_strands(struct census *census)
{
    vec_each (member, &census->members)
        find_new_strands(census, member);
}

const struct member *census_find(const struct census *census, pid_t pid)
{
    vec_each (member, &census->members)
        if (member->process.pid == pid)
            return member;
    return NULL;
}

uint64_t census_glance(const struct census *census)
{
    uint64_t used = 0;
    vec_each (member, &census->members)
        used += advance(&(uint64_t){member->totals[GAUGE_CPU]}, cpu_of(member));
    return used;
}

void census_free(struct census *census)
{
    vec_each (member, &census->members)
        member_close(member);
    vec_free(&census->members);
    family_free(&census->family);
    fd_drop(&census->loadavg);
}

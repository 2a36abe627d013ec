/* The state of an attachment. One thread owns all of it, and reacts to three things: ptrace stops
 * (stops.c), calls from threads in the cache, and the clock (attachment.c).
 *
 * While a window is open every thread is seized, and either in the cache or watched: it stops at
 * each system call. So no change to the code goes unseen, and a native thread has a way back in. */
#pragma once

#include "base/clock.h"
#include "base/map.h"
#include "control/attachment.h"
#include "control/path.h"
#include "control/schedule.h"
#include "translate/recover.h"

enum phase {
    PHASE_LAUNCHING, /* the command has not called exec yet */
    PHASE_IDLE,      /* between windows; a thread is let go at its next stop */
    PHASE_GATHERING, /* threads are being watched, and the cache is being made or checked */
    PHASE_OPEN,
    PHASE_DEPARTING,
    PHASE_DONE,
};

/* A watched thread is native, and stops at the entry and exit of each system call.
 *
 *   from               when                                        to
 *   FREE               a window gathers it                         SEIZED
 *   CACHED             it is recalled in a system call             PARKED
 *   CACHED, PARKED     it stops, for any reason                    RUNNING, and then as below
 *   native, stopped    at the entry of a call                      IN_CALL
 *                      by job control                              JOB_STOPPED
 *                      in a transfer that was cut short            PARKED
 *                      outside a window                            FREE
 *                      with a call to make or to restart           CALLING
 *                      in an open window, with no obstacle         CACHED
 *                      otherwise                                   RUNNING
 *
 * A stop is reported until the thread is resumed. So code that waits for a thread, or uses it,
 * leaves it stopped, and stops.c serves that stop like any other. */
enum thread_state {
    THREAD_FREE,        /* not seized */
    THREAD_SEIZED,      /* native, and not watched */
    THREAD_RUNNING,     /* watched */
    THREAD_CALLING,     /* watched, and about to make a system call or to start one over */
    THREAD_IN_CALL,     /* watched */
    THREAD_JOB_STOPPED, /* watched */
    THREAD_CACHED,
    THREAD_PARKED, /* in the cache, in a system call, recalled, and its path is collected */
};

/* Why a thread that has just left the cache must not enter again before it has run. */
enum errand {
    ERRAND_NONE,
    ERRAND_SYSCALL,
    ERRAND_RSEQ,
};

struct gap {
    const char *reason; /* NULL for none */
    addr_t address;
    uint64_t start;
};

struct thread {
    pid_t tid;
    enum thread_state state;
    struct slot_handle slot;
    struct path path;
    struct gap gap;
    enum trace_edge next_edge; /* why its path will begin anew */
    uint32_t mirror_generation;
    uint32_t seen_in_scan;
    uint32_t refusals; /* to be seized, in a row */

    bool is_interrupted;    /* and has not stopped since */
    bool is_disturbed;      /* an interrupt may cut its present system call short */
    bool signal_is_ours;    /* the fault that it stopped with came from inserted code */
    bool policy_is_checked; /* since it was seized, or since a filter was installed */
    enum errand errand;
    struct syscall call;   /* while it is parked or in a call */
    uint64_t restarted_at; /* when perch first made that call start over, or 0 */

    uint64_t resumed_at;
    uint64_t retry_at; /* when to try again to get it into the cache, or 0 */
    uint64_t retry_delay;
};

/* What lives as long as one address space. */
struct space {
    struct cache *cache; /* NULL if there is no space */
    struct modules modules;
    struct translator *translator;
    struct thread **by_slot;
};

struct attachment {
    struct process *process;
    const struct settings *settings;
    struct recorder *recorder;
    struct error *error; /* the first */
    const char *reason;

    enum phase phase;
    struct space space;
    struct map threads; /* by tid */
    tid_list tids;      /* from the last scan */
    uint32_t scan;
    size_t threads_inside;
    bool wants_scan;
    bool wants_volunteer; /* the next thread that can makes perch's system calls */
    bool has_backlog;     /* the writer had no room for some ring */

    struct schedule schedule;
    struct trace_window window; /* its start_time is 0 between windows */
    uint64_t attached_at;
    uint64_t started_at; /* when the first window opened, or 0 */
    uint64_t departing_since;
    uint64_t last_awaited_at;   /* when a transfer last kept perch from leaving */
    unsigned end_requests_seen; /* by then; one more means not to wait for a transfer */
    uint64_t next_chores;
    uint64_t next_flush;
    uint64_t next_retry;
    uint64_t quiet_at; /* no thread was waiting for the controller then */
    uint64_t max_pause;
};

/* The loop must not add or remove threads, nor break. */
#define each_thread(each, attachment)         \
    map_each (entry_, &(attachment)->threads) \
        for (struct thread *each = map_pointer(entry_->value); each; (each) = NULL)

static inline bool thread_is_inside(const struct thread *thread)
{
    return thread->state == THREAD_CACHED || thread->state == THREAD_PARKED;
}

/* attachment.c */
void attachment_fail(struct attachment *a, struct error *error);
PRINTF_LIKE(2, 3) void attachment_notice(struct attachment *a, const char *format, ...);
void attachment_note_pause(struct attachment *a, struct thread *thread);

/* space.c */
MUST_USE struct error *space_create(struct attachment *a, pid_t volunteer);
MUST_USE struct error *space_remove(struct attachment *a, pid_t volunteer);
void space_drop(struct attachment *a);
void space_refresh(struct attachment *a);
void space_after_syscall(struct attachment *a, const struct syscall *call);
void space_purge_if_needed(struct attachment *a);
void space_evacuate(struct attachment *a);
bool space_give_way(struct attachment *a, pid_t volunteer);

/* thread.c */
struct thread *thread_find(struct attachment *a, pid_t tid);
struct thread *thread_make(struct attachment *a, pid_t tid);
void thread_remove(struct attachment *a, struct thread *thread);
void threads_remove_all(struct attachment *a);
bool thread_seize(struct attachment *a, struct thread *thread);
void thread_interrupt(struct thread *thread);
void thread_recall(struct thread *thread);
bool thread_enter(struct attachment *a, struct thread *thread, const struct regs *regs);
void thread_finish_transfer(struct attachment *a, struct thread *thread, const struct regs *regs);
void thread_take_out(struct attachment *a, struct thread *thread, struct stop stop);
void thread_begin_gap(struct attachment *a, struct thread *thread, const char *reason, addr_t pc);
void thread_end_gap(struct attachment *a, struct thread *thread);
void thread_note_name(struct attachment *a, struct thread *thread);

/* stops.c */
bool stops_serve(struct attachment *a); /* returns whether there were any */

/* window.c */
void window_gather(struct attachment *a);
void window_open(struct attachment *a);
void window_close(struct attachment *a);
bool window_finish(struct attachment *a);
void window_scan_threads(struct attachment *a);
void window_retry_threads(struct attachment *a);

/* volunteer.c */
void volunteer_find(struct attachment *a, bool patient);
bool volunteer_use(struct attachment *a, struct thread *thread);

/* departure.c */
void departure_begin(struct attachment *a, const char *reason);
void departure_advance(struct attachment *a);
bool departure_can_unmap(const struct attachment *a);

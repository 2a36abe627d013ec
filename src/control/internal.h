/* The state of a recording and its attachments. One thread owns all of it, and reacts to three
 * things: ptrace stops (stops.c), calls from threads in the cache (calls.c), and the clock
 * (recording.c).
 *
 * While a window is open every thread is seized, and either in the cache or watched: it stops at
 * each system call. So no change to the code goes unseen, and a native thread has a way back in. */
#pragma once

#include "base/clock.h"
#include "base/intervals.h"
#include "base/map.h"
#include "control/flow.h"
#include "control/path.h"
#include "control/recording.h"
#include "control/schedule.h"
#include "control/standstill.h"
#include "target/family.h"
#include "target/jit_files.h"
#include "target/likeness.h"
#include "target/sampler.h"
#include "tool/toolbox.h"
#include "translate/footholds.h"
#include "translate/gates.h"
#include "translate/generated.h"
#include "translate/hot_list.h"
#include "translate/recover.h"

#define CHORES_EVERY (20 * MILLISECOND)
#define POLL_EVERY MILLISECOND
#define MOST_PATCHES 512

enum phase {
    PHASE_BEFORE_EXEC, /* watched until then: a command, or a child in its parent's memory */
    PHASE_IDLE,        /* between windows; a thread is let go at its next stop */
    PHASE_DUE,         /* likewise, while what needs no thread watched is done for the next */
    PHASE_GATHERING,   /* threads are being watched, and the cache is being made or checked */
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

/* Where a thread stood among statements, when it had this stack pointer. */
struct bookmark {
    struct foothold at;
    addr_t sp;
    const struct gate *gate; /* NULL in a region */
};

/* A hidden call that a signal has interrupted, at this stack pointer. */
struct interrupted_call {
    addr_t sp;
    addr_t entry_sp;
    struct hidden_call call;
};

struct thread {
    pid_t tid;
    enum thread_state state;
    struct slot_handle slot;
    struct path path;
    struct gap gap;
    enum trace_edge next_edge; /* why its path will begin anew */
    uint32_t epoch;            /* the translator's, when its mirror was last cleared */
    uint32_t seen_in_scan;
    uint32_t refusals; /* to be seized, in a row */

    bool is_interrupted;    /* and has not stopped since */
    bool is_disturbed;      /* an interrupt may cut its present system call short */
    bool call_has_returned; /* by itself, before its present stop */
    bool needs_cache_gone;  /* so that none must be mapped until its call has returned */
    bool has_chunks;        /* and is in the queue to have them read */
    bool signal_is_ours;    /* the fault that it stopped with came from inserted code */
    bool policy_is_checked; /* since it was seized, or since a filter was installed */
    bool owes_counts;       /* as soon as it does not run */
    enum errand errand;
    struct syscall call;   /* while it is parked or in a call */
    uint64_t restarted_at; /* when perch first made that call start over, or 0 */

    uint64_t resumed_at;
    uint64_t wants_room_since; /* or 0 */
    uint64_t spared_until;     /* it must not be seized before */
    uint64_t retry_at;         /* when to try again to get it into the cache, or 0 */
    uint64_t retry_delay;

    struct tool_thread *tooled; /* while it has a slot, if there are tools */
    struct bookmark bookmarks[8];
    size_t bookmark_count;
    struct interrupted_call hidden[4];
    size_t hidden_count;
    addr_t signalled_at;     /* its stack pointer, until its next stop; or 0 */
    unsigned bookmark_age;   /* in stops since the latest */
    uint32_t handlers_begun; /* as in its slot, since the time below */
    uint64_t handling_since;
    int true_signal; /* of its present stop, which the kernel reports as another; or 0 */
    bool has_news;
    bool has_abandoned_handler;
    bool is_probed;          /* it counts as CACHED, but runs natively outside gates */
    bool has_thread_pointer; /* it has been read */
    bool lacks_self_pointer;
    addr_t thread_pointer;
    struct thread_entry *entry;
};

/* The names of generated code. */
struct naming {
    struct jit_files files;
    struct intervals present;
    VEC(struct code_name *) all;
};

/* Code and its translations. Address spaces that are alike share one. */
struct codebase {
    VEC(struct attachment *) members;
    struct likeness likeness;
    struct modules modules;
    struct cache *cache; /* NULL until a volunteer has mapped it, and so is the translator */
    struct translator *translator;
    struct barrier *barrier; /* or NULL; it is that of the first member's memory */
    struct flow flow;
    uint64_t flow_revision; /* of the modules, when that was last emptied */
    struct naming naming;
    VEC(struct remembered *) memories;
    struct recorder *recorder;
    uint32_t subject_id; /* of the process that the trace has the code under */
    bool is_cold;
};

struct warmup {
    enum warmup_stage {
        WARMUP_NONE,
        WARMUP_RECALLING,
        WARMUP_SAMPLING,
        WARMUP_TRANSLATING,
    } stage;
    uint64_t since;
    size_t next_mapping;
    size_t entries; /* in the lists on disk */
    struct sampler *sampler;
};

/* What lives as long as one address space. */
struct space {
    struct subject subject;
    struct codebase *base;
    struct maps maps;
    struct maps_reader new_maps;
    bool are_maps_current;
    bool is_in_the_way; /* so the cache is to be made anew */
    bool is_estranged;  /* likewise, and no thread may enter this one */
    bool is_refused;    /* a cache could not be made */
    bool has_had_last_look;
    bool awaits_counts;        /* from some thread */
    size_t next_to_anticipate; /* among the mappings */
    struct warmup warmup;
    uint64_t counts_due_at;
    uint64_t busy_until; /* another miss is likely before then */
    uint64_t cpus_known_until;

    struct cache *cache; /* the codebase's; NULL until it is mapped here, and so are the rest */
    struct slots *slots;
    struct listener *listener;
    struct thread **by_slot;

    DIR *descriptors; /* while they are searched for one of its own memory */
    bool knows_descriptors;

    enum version paced_version; /* that its threads have been told to run */
    uint64_t plan_round;

    struct gates *gates; /* if it may be patched */
    bool is_patching;
    bool are_patches_due;
    bool distrusts_self_pointers;
    uint64_t filters_seen;      /* changes with the main thread's seccomp policy */
    uint64_t patches_asked_for; /* how many changes had been made when a thread was last stopped */
};

struct attachment {
    struct recording *recording;
    const struct settings *settings;
    struct recorder *recorder;
    struct process *process;
    size_t place_in_roster;
    struct budget budget;
    bool is_named;         /* by the user, so that its failure is the recording's */
    bool gains_privileges; /* by an exec, after which it cannot be traced */
    bool has_had_cache;
    bool has_own_code;   /* it has generated some that those who are like it lack */
    bool has_own_memory; /* as far as is known */
    bool is_newborn;     /* by fork or exec, and its window must open before it runs */

    enum perch_age age; /* until the tools have heard of it */

    pid_t newest_child;
    struct perch_process *tooled; /* its present address space, if there are tools */

    enum phase phase;
    struct space space;
    struct space retired_space; /* freeing takes milliseconds, which a volunteer must not wait */
    struct map threads;         /* by tid */
    tid_list unvisited;         /* by the present scan */
    tid_list to_collect;        /* from their rings */
    uint32_t scan;
    size_t threads_inside;
    size_t threads_parked;
    bool wants_scan;
    bool wants_volunteer;      /* the next thread that can makes perch's system calls */
    bool takes_busy_volunteer; /* else only one that is blocked anyway */
    uint32_t volunteers_asked;
    unsigned volunteers_declined; /* for where they stood */
    pid_t volunteer;              /* while it is at work */
    bool has_backlog;             /* the writer had no room for some ring */

    /* 0 outside a window, and until it opens if it is to have its whole length. */
    uint64_t closes_at;
    uint64_t dumps_core_by; /* a fatal signal is on its way until then */
    uint64_t departing_since;
    unsigned end_requests_seen; /* by then; one more means not to wait for a transfer */
    size_t fewest_inside;       /* since then */
    uint64_t hopeful_at;        /* when that last fell, or a transfer kept perch from leaving */
    uint64_t next_chores;
    uint64_t next_retry;
    uint64_t next_look; /* for a volunteer, or at how leaving goes */
};

struct lookout {
    pid_t expected[8]; /* to stop soon; 0 for none */
    size_t next_expected;
    bool wants_search;
    uint64_t next_search;
    uint64_t all_served_at; /* no stop from before then is left */
    size_t found_in_a_row;
    size_t stops_served; /* in this round */
};

struct recording {
    const struct settings *settings;
    struct recorder *recorder;
    struct roster *roster;
    struct error *error;      /* the first */
    const char *reason;       /* why it is ending, or NULL */
    const char *winding_down; /* likewise, while tools have it stay a little */

    VEC(struct attachment *) attachments;
    struct lookout lookout;
    size_t next_to_check; /* for its memory */
    struct family family;
    bool wants_children;
    bool is_turn_taken; /* at gathering or departing, in this round */

    struct schedule schedule;
    struct trace_window window; /* its start_time is 0 between windows */
    uint64_t closes_at;         /* likewise; a process that joins in mid-window has until then */
    uint64_t began_at;
    uint64_t started_at; /* when the first window opened, or 0 */
    uint64_t next_chores;
    uint64_t next_flush;
    uint64_t patched_at; /* no change to patches was due then */
    uint64_t quiet_at;   /* no thread was waiting for the controller then */
};

/* The loop must not add or remove attachments, nor break. */
#define each_attachment(each, recording)        \
    vec_each (item_, &(recording)->attachments) \
        for (struct attachment *each = *item_; each; (each) = NULL)

/* The loop must not add or remove threads, nor break. */
#define each_thread(each, attachment)         \
    map_each (entry_, &(attachment)->threads) \
        for (struct thread *each = map_pointer(entry_->value); each; (each) = NULL)

static inline bool thread_is_inside(const struct thread *thread)
{
    return thread->state == THREAD_CACHED || thread->state == THREAD_PARKED;
}

static inline bool has_cached_threads(const struct attachment *a)
{
    return a->threads_inside > a->threads_parked;
}

/* The functions that advance something return when they next have something to do. Those that take
 * a step return whether there was one to take. */

/* recording.c */
void recording_end(struct recording *r, const char *reason);

/* attachment.c */
struct attachment *attachment_new(struct recording *r, struct process process);
void attachment_free(struct attachment *a);
bool attachment_is_over(const struct attachment *a);
uint64_t attachment_advance(struct attachment *a, uint64_t now);
void attachment_fail(struct attachment *a, struct error *error);
bool attachment_check_memory(struct attachment *a); /* returns whether it has enough */
void attachment_note_pause(struct attachment *a, struct thread *thread);

/* children.c */
struct attachment *children_attachment_of(const struct recording *r, pid_t pid);
struct attachment *children_adopt(struct recording *r, pid_t pid); /* NULL to let it go */
void children_find(struct recording *r);
bool children_find_if_due(struct recording *r); /* returns whether there were any */

/* calls.c */
void calls_serve(struct attachment *a);
void calls_serve_all(struct attachment *a);
bool calls_collect(struct attachment *a); /* a step */

/* gather.c */
uint64_t gather_advance(struct attachment *a, uint64_t now);
void gather_at_once(struct attachment *a);
void gather_at_exec(struct attachment *a);
bool gather_threads(struct attachment *a); /* a step */
void gather_retry(struct attachment *a);

/* space.c */
MUST_USE struct error *space_create(struct attachment *a, pid_t volunteer);
MUST_USE struct error *space_remove(struct attachment *a, pid_t volunteer);
void space_retire(struct attachment *a); /* to be freed by space_drop */
void space_drop(struct attachment *a);
void space_free(struct attachment *a);
void space_start_over(struct attachment *a);         /* drops it in the middle of an attachment */
void space_notice_exec(struct attachment *a);        /* by a thread that was not seized */
bool space_work(struct attachment *a, uint64_t now); /* a step of what nobody is waiting for */
bool space_has_lost_cache(struct attachment *a);
bool space_is_too_large(const struct attachment *a);
bool space_is_locked(const struct attachment *a);
bool space_give_way(struct attachment *a, pid_t volunteer);

/* sharing.c */
struct codebase *codebase_new(struct attachment *a);
bool codebase_leave(struct codebase *base, const struct attachment *a); /* true for the last */
void codebase_free(struct codebase *base);
struct codebase *codebase_through(struct attachment *a); /* has it read from this process */
bool codebase_is_busy_elsewhere(const struct attachment *a, enum phase from);
void sharing_before_syscall(struct attachment *a, const struct syscall *call);
void sharing_review(struct attachment *a); /* after its mappings have been read */
bool sharing_is_likely(const struct attachment *a);
struct codebase *sharing_find(const struct attachment *a, const struct runtime_geometry *own);

/* eviction.c */
void eviction_advance(struct codebase *base);

/* jit.c */
void jit_begin(struct attachment *a, struct injection *injection); /* with a cache of its own */
void jit_do_chores(struct attachment *a, uint64_t now);
bool jit_work(struct attachment *a); /* a step */
void jit_serve_writers(struct attachment *a);
void jit_serve_notice(struct attachment *a, struct thread *thread);
void jit_serve_store(struct attachment *a, struct thread *thread);
void jit_note_gap(struct attachment *a);
void jit_note_stack(struct attachment *a, addr_t sp);
void jit_after_call(struct attachment *a, const struct regs *regs);

/* After a call that has succeeded. If that was an mprotect of generated code, the next ones there
 * are made in the cache. Returns whether the mappings are up to date with it. */
bool jit_follow_toggle(struct attachment *a, const struct syscall *call);
void jit_close_window(struct attachment *a);

/* pacing.c */
void pacing_advance(struct recording *r);
enum version pacing_version(void);

/* naming.c */
void naming_catch_up(struct attachment *a);
void naming_add_region(struct codebase *base, const ir_list *list);
void naming_finish(struct attachment *a);
void naming_free(struct naming *naming);

/* memory.c */
size_t memory_recall(struct codebase *base, struct module *module); /* returns how much */
void memory_note(struct codebase *base, struct expectation hot);
void memory_save(struct codebase *base);

/* warmup.c */
bool warmup_begin(struct attachment *a); /* returns whether there is to be one */
uint64_t warmup_advance(struct attachment *a, uint64_t now);
void warmup_end(struct warmup *warmup);
bool warmup_is_under_way(const struct codebase *base);

/* counts.c */
void counts_collect(struct attachment *a, struct thread *thread);
void counts_collect_all(struct attachment *a);
bool counts_advance(struct attachment *a, uint64_t now); /* a step */
bool counts_are_collected(const struct attachment *a);

/* coherence.c */
MUST_USE struct error *space_read_maps(struct attachment *a);
bool space_anticipate(struct attachment *a); /* a step */
void space_follow_dials(struct attachment *a);
void space_doubt(struct attachment *a);
bool space_check(struct attachment *a); /* a step */
void space_after_syscall(struct attachment *a, const struct syscall *call, bool has_succeeded);
void space_purge_if_needed(struct attachment *a); /* or halts */
void space_halt_if_needed(struct attachment *a);
void space_empty_regions(struct attachment *a);
void space_evacuate(struct attachment *a, bool cut_transfers);

/* thread.c */
struct thread *thread_find(struct attachment *a, pid_t tid);
struct thread *thread_make(struct attachment *a, pid_t tid);
void thread_remove(struct attachment *a, struct thread *thread);
void threads_remove_all(struct attachment *a);
size_t threads_seized(const struct attachment *a);
bool thread_seize(struct attachment *a, struct thread *thread);
void thread_interrupt(struct thread *thread);
void thread_recall(struct attachment *a, struct thread *thread);
bool thread_enter(struct attachment *a, struct thread *thread, const struct regs *regs);
void thread_finish_transfer(struct attachment *a, struct thread *thread, const struct regs *regs);
struct stop thread_take_out(struct attachment *a, struct thread *thread, struct stop stop);
void thread_begin_gap(struct attachment *a, struct thread *thread, const char *reason, addr_t pc);
void thread_end_gap(struct attachment *a, struct thread *thread);
void thread_introduce(struct attachment *a, struct thread *thread);
void thread_note_name(struct attachment *a, struct thread *thread);

/* tooling.c */
void tooling_announce(const struct attachment *a, struct perch_event event);
void tooling_announce_window(const struct attachment *a, enum perch_event_kind kind);
void tooling_review(struct attachment *a); /* after its mappings have been read */
void tooling_catch_up(struct attachment *a);
void tooling_start(struct attachment *a); /* with a new cache */
void tooling_end(struct attachment *a);
void tooling_meet_thread(struct attachment *a, struct thread *thread);
void tooling_part_with_thread(struct thread *thread);
void tooling_after_clone(struct attachment *a, const struct thread *thread);
/* For the first stop of a new process. Returns whether that has been served meanwhile. */
bool tooling_meet_child(struct recording *r, pid_t child);
uint64_t tooling_advance(struct recording *r, uint64_t now);

/* witness.c: what tools that need everything are told. */
void witness_signal(struct attachment *a, struct thread *thread, const struct regs *regs);
void witness_stop(struct attachment *a, struct thread *thread, const struct regs *regs);
void witness_entry(struct thread *thread, const struct regs *regs);
void witness_last_look(struct attachment *a, bool is_ending);

/* handling.c */
size_t handling_find_callers(struct attachment *a, const struct regs *regs, addr_t *out,
                             size_t most);
bool handling_serve(struct attachment *a, struct thread *thread); /* true if it has answered */
void handling_watch(struct attachment *a, uint64_t now);
struct stop handling_finish(struct attachment *a, struct thread *thread, struct stop stop);

/* bookmarks.c */
void bookmark_note(struct attachment *a, struct thread *thread, const struct standstill *at,
                   const struct regs *native);
bool bookmark_take(struct thread *thread, const struct regs *regs, struct bookmark *out);

/* patching.c */
uint64_t patching_advance(struct attachment *a, uint64_t now);
bool patching_attend(struct attachment *a, struct thread *thread); /* as volunteer_use */
void patching_withdraw(struct attachment *a);
void patching_do_chores(struct attachment *a);
void patching_give_up(struct attachment *a, const char *cause);
bool patching_serve_parent(struct attachment *a, pid_t child); /* true if also the child */
void patching_release_sleepers(struct attachment *a);
bool patching_enter(struct attachment *a, struct thread *thread, const struct regs *native);
void patching_leave(struct thread *thread);
bool patching_must_watch(struct thread *thread);
bool patching_must_spare(const struct attachment *a, const struct thread *thread);
/* For a stopped thread with no slot: it may be passing by a gate. */
void patching_strip(struct attachment *a, struct thread *thread, struct stop stop);
void patching_excuse_fault(struct attachment *a, struct thread *thread,
                           const struct standstill *at);

/* stops.c */
void stop_serve(struct recording *r, struct stop stop);

/* lookout.c */
uint64_t lookout_serve(struct recording *r);
bool lookout_serve_any(struct recording *r);      /* returns whether there was a stop */
void lookout_serve_routine(struct attachment *a); /* while a volunteer is at work */
void lookout_expect(struct recording *r, pid_t tid);
void lookout_forget(struct recording *r, pid_t tid);

/* window.c */
uint64_t window_end_from(const struct settings *settings, uint64_t start);
void window_open(struct attachment *a);
void window_close(struct attachment *a);
uint64_t windows_advance(struct recording *r, uint64_t now);
void windows_finish(struct recording *r);

/* volunteer.c */
void volunteer_find(struct attachment *a, bool patient);
void volunteer_give_up(struct attachment *a, struct error *error); /* on unmapping the cache */
bool volunteer_use(struct attachment *a, struct thread *thread, bool is_idle);
bool volunteer_press(struct attachment *a, struct thread *thread);

/* departure.c */
void departure_begin(struct attachment *a);
uint64_t departure_advance(struct attachment *a);
bool departure_can_unmap(const struct attachment *a);

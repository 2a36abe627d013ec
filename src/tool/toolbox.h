/* The tools of a run, as the engine sees them. The public functions take no context, so there is
 * one toolbox in a controller. Only one thread uses it at a time. */
#pragma once

#include "arch/gate.h"
#include "cache/cache.h"
#include "tool/request.h"
#include "translate/translator.h"

#include <perch/plan.h>
#include <perch/tool.h>

/* Loads and starts them. `patience` is how long the reader of their output may hold perch up. */
MUST_USE struct error *toolbox_open(const tool_requests *requests, uint64_t patience);

/* Tells them of the end, prints the named counters, and returns the first error of any. */
MUST_USE struct error *toolbox_close(void);

/* NULL unless one wants a trace of branches. */
const struct perch_trace_options *toolbox_trace(void);

/* Has bursts begin at the entry of these functions, and end at their return. */
void toolbox_trigger_bursts(const char *function);
size_t toolbox_trigger_places(void);

/* Whether there is anything that must be woven into all code. */
bool toolbox_needs_cache(void);

struct toolbox_needs {
    const char *everything; /* the name of a tool that does, or NULL */
    bool hidden_calls;
    bool shadows;
    const char *plans; /* likewise a name */
};

struct toolbox_needs toolbox_needs(void);

/* Once the rest of the run is settled. `heartbeat` is to grow while the controller is at work. */
void toolbox_begin(bool has_steps, _Atomic uint64_t *heartbeat);

/* Announces that, the first time. Returns until when tools want perch to stay. */
uint64_t toolbox_take_leave(uint64_t now);

/* 0 unless a tool has set one. */
int toolbox_exit_status(void);

/* Runs timers, and takes note of probes that handlers have switched. Returns when to do so again.
 */
uint64_t toolbox_advance(uint64_t now);
void toolbox_follow_switches(void);

/* Every process has the probes that are on, so a handler need not wait when it switches one. */
void toolbox_confirm_probes(void);

bool toolbox_wants_end(void);
bool toolbox_has_failed(void);
const char *toolbox_name_of(unsigned tool); /* whatever the number */
void toolbox_fail(struct error *error);
void toolbox_announce(struct perch_event event);

/* Where perch_trace_references leads. */
struct reference_sink {
    void (*write)(void *context, pid_t tid, const struct perch_reference *references, size_t count);
    void *context;
};

void toolbox_send_references(struct reference_sink sink);

/* plan.c */
struct toolbox_pacing {
    enum perch_pace pace;
    uint64_t round; /* grows when all is to be planned anew */
    VEC(addr_t) dropped;
    VEC(struct expectation) ahead;
    bool is_ready; /* the controller's to set */
};

struct toolbox_pacing *toolbox_pacing(void);
bool toolbox_plan(struct perch_process *process, const struct planning *planning, ir_list *out);

/* What a cache needs for tools. */
struct toolbox_memory {
    uint64_t images_size;
    uint64_t shared_size;
    int shared_file;
    uint64_t process_data_size;
    uint64_t shadow_place_size;
};

struct toolbox_memory toolbox_memory(void);

/* process.c */

/* `read_code` gives the program's own bytes, also where they are patched. */
struct code_source {
    bool (*read)(void *context, addr_t address, void *out, size_t size);
    void *context;
};

struct perch_process *tool_process_begin(const struct process *process, struct code_source code,
                                         enum perch_age age);
void tool_process_end(struct perch_process *process);

/* Lowers the semaphores in a child that has just been forked. */
void tool_process_disinherit(const struct perch_process *process, const struct process *child);

/* Finds the modules that have come and gone. */
void tool_process_review(struct perch_process *process, const struct maps *maps);

/* Fills in a new cache's piece for tools. The slots must stay until the process's end. */
void tool_process_furnish(struct perch_process *process, const struct slots *slots);

/* jit_module.c: a compiler has given this name to code, or with NULL that is gone. */
void tool_process_name_code(struct perch_process *process, struct range range, const char *name);

/* What handlers ask for. */
void tool_process_learn_way_out(struct perch_process *process, addr_t address);
/* Returns how far the mapping at that address goes on, or 0. */
uint64_t tool_process_provide_shadows(struct perch_process *process, addr_t of_interest);

/* sites.c */

/* A place where some probe is on. */
struct live_site {
    addr_t pc;
    uint64_t signature; /* of the statements that it has */
    addr_t next_way_in; /* no branch leads between it and this */
    bool is_certain;    /* an instruction is known to start there */
    bool is_anywhere;   /* and not where a function begins or ends */
};

typedef VEC(struct live_site) live_site_list;
typedef VEC(addr_t) address_list;

/* What is to be woven otherwise than before. */
struct site_changes {
    address_list places;
    bool is_everywhere;
};

bool sites_are_behind(const struct perch_process *process);
void sites_catch_up(struct perch_process *process, struct site_changes *out);

/* Returns NULL, or why the list is not all. */
const char *sites_list(const struct perch_process *process, live_site_list *out);

/* weave.c: the statements last until the next call of either. */

void weave_region(struct perch_process *process, struct range module, enum version version,
                  unsigned copy, const ir_list *in, ir_list *out);
void weave_gate(struct perch_process *process, const struct insn *insn, ir_list *out);

/* insn.c: the first access of the instruction at the PC, with no address. False if it has none. */
bool tool_find_access(const struct perch_process *process, addr_t pc, struct perch_access *out);

/* threads.c */

struct tool_thread;

/* The slot must stay mapped until the end, which also takes its last records and counts. */
struct tool_thread *tool_thread_begin(struct perch_process *process, pid_t tid, struct slot *slot,
                                      addr_t address);
void tool_thread_end(struct tool_thread *thread);

/* Passes its records on. */
void tool_thread_drain(struct tool_thread *thread);

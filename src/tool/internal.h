/* What the files of the toolbox give each other. */
#pragma once

#include "arch/ticks.h"
#include "arch/view.h"
#include "base/map.h"
#include "base/pool.h"
#include "image/frames.h"
#include "tool/image.h"
#include "tool/module.h"
#include "tool/toolbox.h"

struct loaded_tool {
    unsigned index;
    const struct tool_request *request;
    bool *is_option_asked;
    struct tool_image *image;
    uint32_t image_offset; /* in the tools' piece */
    uint64_t shared_offset;
    uint64_t shared_size;
    uint64_t process_data_offset;
    uint64_t process_data_size;
    bool needs_everything;

    void (*on_event)(const struct perch_event *);
    void (*on_records)(const struct perch_batch *);
    void (*on_block)(struct perch_block *);
    void (*on_insn)(struct perch_insn *);
    void (*on_plan)(struct perch_plan *, perch_addr);
    bool sees_syscalls;
    uint64_t before_syscall; /* the names of handlers */
    uint64_t after_syscall;
    uint64_t on_hidden_return;
};

struct probe {
    struct perch_probe_options options; /* with its own copies of the texts */
    struct response response;
    bool is_wanted;     /* in the code. Its switch may be off a little before */
    uint64_t off_since; /* when the controller first saw that, or 0 */
    bool starts_bursts; /* in place of a response */
    bool names_ifunc;
    size_t places;
};

struct timer {
    struct loaded_tool *tool;
    uint64_t period;
    uint64_t due;
    void (*callback)(void *);
    void *context;
};

struct toolbox {
    struct loaded_tool tools[MAX_TOOLS];
    size_t tool_count;
    struct loaded_tool *current; /* whose code runs */
    bool is_starting;
    bool wants_end;
    bool needs_cache;
    struct toolbox_needs needs;
    bool has_steps; /* or counts of edges, with which no tool can divert */
    int exit_status;
    uint64_t leaving_since;
    uint64_t lingers_until;
    _Atomic uint64_t *heartbeat;
    struct error *error;
    struct toolbox_pacing pacing;
    struct reference_sink references;
    struct perch_trace_options trace; /* its size is 0 if none is wanted */
    VEC(struct timer) timers;
    struct ticks_reading first_ticks;

    int shared_file;
    uint64_t shared_size;
    struct switchboard *switchboard;
    uint32_t images_end;
    size_t thread_data_used;
    uint64_t process_data_size;
    uint64_t shadows[MAX_SHADOWS];
    size_t shadow_count;

    VEC(struct probe) probes; /* by their numbers; the first is none */
    uint64_t probe_generation;
    uint64_t confirmed_generation;
    uint64_t switches_seen;
    uint64_t next_sweep;    /* for probes that have been off for a while */
    perch_probe_id trigger; /* the one that starts bursts, or 0 */

    VEC(struct perch_process *) processes;
};

extern struct toolbox toolbox;

/* Makes each tool in turn the current one. */
#define each_tool(tool)                            \
    for (struct loaded_tool *tool = toolbox.tools; \
         tool < toolbox.tools + toolbox.tool_count && (toolbox.current = tool); (tool)++)

/* Fails the run for the current tool, unless the condition holds. Returns that. */
#define tool_require(condition, ...) ((condition) || (tool_refuse(__VA_ARGS__), false))
PRINTF_LIKE(1, 2) void tool_refuse(const char *format, ...);
bool tool_is_starting(const char *function);

/* Shows that a long callback is at work. */
void toolbox_beat(void);

/* Copies a structure that starts with its size. False if it has members of a later release. */
bool tool_copy_options(void *out, size_t size, const void *given);

/* Checks it, and returns its name for the runtime. That has no offset for NULL, or after an error.
 */
uint64_t tool_name_handler(perch_handler *handler);

/* loader.c */
MUST_USE struct error *tool_load(const struct tool_request *request);

/* process.c */
struct mapped_module {
    struct perch_module *module;
    struct image_layout layout;
    int file;
    struct image_frames *frames; /* read when first needed */
    struct map red_zones;        /* plus one, by function */
    size_t probes_seen;
    address_list semaphores; /* that have been raised */
};

struct perch_process {
    pid_t pid;
    uint32_t number;
    char *command;
    const struct process *live; /* NULL after the end */
    struct code_source code;
    VEC(struct mapped_module *) modules;
    struct perch_module *jit; /* once some generated code has a name */
    uint8_t *piece;           /* the tools', of its cache; or NULL, and then so are these three */
    const struct runtime_geometry *geometry;
    struct runtime_config *config;
    uint8_t *data;
    bool has_ways_out;
    struct map places_by_unit; /* in the shadows */
    struct map units_by_place; /* plus one */

    struct map sites;
    VEC(uint32_t) everywhere; /* probes on classes, and on returns that can be any function's */
    uint64_t everywhere_signature;
    size_t probes_seen;
    uint64_t probe_generation;
    bool has_new_modules;
};

/* NULL if none that is loaded has code there. */
struct mapped_module *mapped_module_at(const struct perch_process *process, addr_t pc);
struct range mapped_function_at(const struct mapped_module *module, addr_t pc);
struct image_frames *mapped_frames(struct mapped_module *module); /* may be NULL */

/* shadow.c */
uint64_t shadows_place_size(void);
void shadows_furnish(struct perch_process *process);
bool mapping_is_programs(const struct perch_process *process, const struct mapping *mapping);

/* 0 if nothing is mapped near the address. */
addr_t shadow_of(const struct perch_process *process, uint64_t shadow, addr_t address);

/* sites.c */
enum hook_role {
    HOOK_RESPONSE,
    HOOK_TAIL_CALL,   /* a jump by which the function may leave */
    HOOK_TAIL_RETURN, /* a return that may then end its call */
    HOOK_LOADER,      /* for gates; it has no probe */
};

struct hook {
    enum hook_role role;
    uint32_t probe;
    struct range function;
};

/* What is known of the code at a site, as in struct live_site. */
struct surroundings {
    bool is_certain;
    addr_t next_way_in;
};

struct site {
    VEC(struct hook) hooks;
    uint64_t signature;
    addr_t next_way_in;
    bool is_doubtful;
};

void site_add(struct perch_process *process, addr_t pc, struct hook hook,
              struct surroundings known);
void sites_add_everywhere(struct perch_process *process, uint32_t probe);
void sites_drop_within(struct perch_process *process, struct range range);

static inline bool hook_is_live(const struct hook *hook)
{
    return !hook->probe || toolbox.probes.items[hook->probe].is_wanted;
}

/* places.c: adds the sites that a probe has in a module. */
void places_find(struct perch_process *process, struct mapped_module *module, uint32_t probe);
void places_find_loader(struct perch_process *process, struct mapped_module *module);
void semaphore_add(const struct process *process, addr_t address, int amount);

/* jit_module.c: likewise for the generated code that has a name so far. */
void jit_places_find(struct perch_process *process, uint32_t probe);
void jit_places_notice_return(struct perch_process *process, addr_t pc); /* as it is translated */

/* probes.c */
uint64_t probes_advance(uint64_t now);

/* threads.c */
void counters_print(void);
bool counter_is_known(perch_counter_id counter);

/* values.c: memory for values and statements, which is for good outside `values_begin_region`
 * and `values_end_region`, and else lasts until the next region. */
void *values_alloc(size_t size);
void values_begin_region(void);
void values_end_region(void);
const struct perch_value *value_leaf(enum value_kind kind, uint64_t number);

static inline const struct perch_value *value_of_slot(size_t offset)
{
    return perch_load(value_leaf(VALUE_IN_SLOT, offset), sizeof(uint64_t));
}

static inline const struct perch_value *value_with(const struct perch_value *left,
                                                   enum perch_operator operation, uint64_t right)
{
    return perch_compute(left, operation, perch_constant(right));
}

/* insn.c, operations.c */

/* Where an instruction's statements come from, in their order. A statement's number is made of
 * that, so that it stays the same when probes come and go, and a bookmark still holds. */
enum source {
    SOURCE_AFTER_SYSCALL,
    SOURCE_CLASSES,
    SOURCE_ENTRIES,
    SOURCE_RETURNS,
    SOURCE_TAIL_CALLS,
    SOURCE_TAIL_RETURN,
    SOURCE_TOOLS,
    SOURCE_BEFORE_SYSCALL,
    SOURCE_TRIGGER,
};

struct statement_link {
    struct statement statement;
    uint32_t number; /* the one below is free for a check */
    struct statement_link *next;
};

struct perch_insn {
    const struct insn *insn;
    struct perch_process *process;
    bool has_view;
    struct insn_view view;
    struct perch_access accesses[COUNT_OF((struct insn_view){0}.operands)];
    char *text;
    uint64_t flows_serial;
    bool flags_unused;

    const struct perch_value *condition;
    uint32_t next_number;
    struct statement_link *first;
    struct statement_link *last;
    bool is_substituted;
    const struct statement *substitute;
};

struct perch_block {
    VEC(struct perch_insn) insns;
    unsigned copy;

    /* In a plan. */
    struct perch_plan *plan;
    struct insn *own; /* what `insns` point to */
    uint32_t weight;
    uint32_t number; /* its place */
    bool is_copy;
    struct perch_block *at_end; /* or NULL, like the next */
    struct perch_block *at_target;
    addr_t foreseen; /* the target of an indirect branch, or 0 */
};

const struct insn_view *insn_view_of(struct perch_insn *insn);

/* Starts the statements of a source, and of a probe or 0, with no condition. */
void insn_turn_to(struct perch_insn *insn, enum source source, uint32_t probe);
void insn_add(struct perch_insn *insn, struct statement statement);
void insn_add_call(struct perch_insn *insn, uint64_t handler, uint64_t first, uint64_t second);

/* weave.c: lists an instruction's statements, and a substitute for it. False if it has none, and is
 * to be listed itself. */
bool weave_planned(const struct perch_insn *insn, size_t *records, ir_list *out);

/* responses.c: adds what the probes at the instruction do. */
void responses_add(struct perch_insn *insn, bool is_gate);
void responses_add_end_of_hiding(struct perch_insn *insn);
void responses_add_trigger(struct perch_insn *insn, enum version version);

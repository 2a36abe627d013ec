/* What a trace says. docs/trace-format.md has the encoding.
 * Times are nanoseconds of CLOCK_MONOTONIC. Ids count from 1 in each trace, and a record
 * comes before those that use its id. Text is whatever bytes the target or its files held. */
#pragma once

#include "base/branch.h"

/* These numbers are stored. */
enum trace_mode {
    TRACE_MODE_PATHS = 0, /* segments: every branch, in order */
    TRACE_MODE_EDGES = 1, /* counts: how often each branch went where */
};

/* How the recording was asked for. */
struct trace_recording {
    const char *recorder; /* "perch 0.1.0" */
    const char *cpu;      /* "x86_64" */
    uint64_t time;
    uint64_t wall_time; /* the same moment, in nanoseconds since 1970 */
    uint64_t window;    /* 0 for a full trace */
    uint64_t every;
    uint64_t burst; /* 0 without bursts */
    uint64_t skip;
    uint32_t mode;   /* enum trace_mode */
    uint64_t budget; /* parts per million; 0 for fixed windows or a full trace */
    bool has_stamps;
};

/* One address space: a process gets a new id when it calls exec. */
struct trace_process {
    uint32_t id;
    uint32_t pid;
    uint64_t time;
    const char *command; /* the arguments, joined by spaces */
    /* 0, or an earlier process whose modules, code, symbols and lines are this one's too: those
     * written so far and those to come, with the same generations. */
    uint32_t code_of;
};

/* Written before a thread's first segment or gap, and again if its name changes. */
struct trace_thread {
    uint32_t id;
    uint32_t process;
    uint32_t tid;
    const char *name;
};

/* An executable mapping from which code was translated. */
struct trace_module {
    uint32_t id;
    uint32_t process;
    struct range range;
    uint64_t file_offset;  /* of range.start */
    uint64_t bias;         /* run-time address minus ELF address; range.start if not ELF */
    uint64_t first_load;   /* the ELF address of the first loadable segment */
    const char *path;      /* as the target sees it; "[vdso]" and "[anon]" have no file */
    struct bytes build_id; /* may be empty */
    const char *cpu;       /* NULL or empty for the recording's */
    uint64_t fingerprint;  /* tells apart files that have no build id; or 0 */
};

/* Straight-line code. Its last instruction is the branch, unless the kind is BRANCH_NONE. */
struct trace_block {
    addr_t start;
    uint32_t size;
    uint8_t branch_size;
    enum branch_kind kind;
    addr_t target;        /* of a direct branch */
    const uint8_t *bytes; /* `size` of them */
};

/* Blocks of one function that may run from now on. Blocks may overlap and repeat.
 * A process's generation grows whenever its code changes. A segment of generation G
 * means, by an address, the block that starts there with the highest generation <= G. */
struct trace_code {
    uint32_t module;
    uint32_t generation;
    addr_t function; /* its start by the unwind table, for code with no symbol; or 0 */
    const struct trace_block *blocks;
    size_t block_count;
};

/* Code that belongs to a function, but of which the trace may have no blocks. */
struct trace_function {
    uint32_t module;
    struct range range;
    addr_t start;
};

/* Of generated code, in blocks of this generation or a later one, until another takes its place. */
struct trace_name {
    uint32_t process;
    struct range range;
    uint32_t generation;
    const char *text;
};

/* A symbol, in run-time addresses. */
struct trace_symbol {
    uint32_t module;
    struct range range;
    const char *name; /* mangled */
};

/* Code that came from one source line, in run-time addresses. */
struct trace_line {
    uint32_t module;
    struct range range;
    const char *file;
    uint32_t line;
};

/* Why a segment begins or ends where it does. These numbers are stored. */
enum trace_edge {
    TRACE_EDGE_CONTINUED = 0, /* nothing ran between this segment and its neighbour */
    TRACE_EDGE_WINDOW = 1,
    TRACE_EDGE_BURST = 2,
    TRACE_EDGE_SIGNAL = 3, /* the kernel moved the thread into or out of a handler */
    TRACE_EDGE_THREAD = 4, /* the thread or its program began or ended */
    TRACE_EDGE_GAP = 5,
    TRACE_EDGE_LOST = 6,
    TRACE_EDGES
};

/* May come first among a segment's callers: the innermost function may have no frame of its own,
 * and then its caller is missing from the list. */
enum {
    TRACE_CALLER_MAY_LACK = 1
};

/* An unbroken stretch of one thread's path. It replays on its own, given the code.
 * Replay starts at `start`, always the start of a block unless it equals `end`, and stops
 * when no step is left and `end` is the current address or lies in the current block. */
struct trace_segment {
    uint32_t thread;
    uint32_t window; /* counts from 1; the window's record comes when it has ended */
    uint32_t generation;
    uint64_t time; /* of its last stamp, or else when the recorder collected it */
    addr_t start;  /* the first instruction that ran */
    addr_t end;    /* the first that did not */
    enum trace_edge start_edge;
    enum trace_edge end_edge;

    /* Either may be empty. Each is a series of values near the one before, or at first near 0. */
    struct bytes callers; /* the return addresses at `start`, innermost first; then 0, if whole */
    struct bytes stamps;  /* the time of each call and return */
};

/* How often a branch went one way. */
struct trace_count {
    addr_t from; /* the branch instruction */
    addr_t to;
    uint64_t count;
    enum branch_kind kind;
    bool is_taken; /* false only for a conditional that fell through */
};

/* Branches of every kind that one thread ran since its previous counts. */
struct trace_counts {
    uint32_t thread;
    uint32_t generation;
    uint64_t time;
    const struct trace_count *counts; /* ascending by `from` */
    size_t count;
};

struct trace_window {
    uint32_t number;
    uint64_t start_time;
    uint64_t end_time;
    uint64_t max_pause; /* the longest that a thread was held, opening and closing included */
    uint64_t burst;     /* as in struct trace_recording */
    uint64_t skip;
};

/* A thread ran natively inside a window. */
struct trace_gap {
    uint32_t thread;
    uint64_t start_time;
    uint64_t end_time;
    addr_t address;     /* where it left the cache, or 0 */
    const char *reason; /* a lower_snake_case word; docs/trace-format.md lists them */
};

/* Steps that a thread took in the cache were dropped. */
struct trace_loss {
    uint32_t thread;
    uint64_t time;
    const char *reason; /* likewise */
};

/* What the recording has cost since it began: (recorder_cpu + in_target) / target_cpu. */
struct trace_cost {
    uint64_t time;
    uint64_t target_cpu; /* nanoseconds of CPU time that the targets used */
    uint64_t recorder_cpu;
    uint64_t in_target; /* an estimate of the nanoseconds that windows added in the targets */

    /* The dials from now on, as in struct trace_recording. */
    uint64_t budget;
    uint64_t window;
    uint64_t every;
    uint64_t burst;
    uint64_t skip;
};

enum {
    TRACE_SCALE_UNIT = 1000 * 1000
};

/* What a trace that sums up others has of theirs. */
struct trace_sum {
    uint64_t recordings;
    uint64_t scale; /* on average, in that unit: see profile/scale.h */
    uint64_t lost;
};

/* Part of a call tree, in such a trace. Calls are numbered from 1 as they come, and 0 is the root.
 */
struct trace_call {
    uint32_t parent;
    addr_t site; /* the last byte of the branch that makes it, or 0 */
    addr_t function;
    uint64_t count;
};

/* Code that ran straight through within such a call. */
struct trace_work {
    uint32_t call;
    struct range code;
    uint64_t count;
};

/* How long threads were held. The count is 0 in a trace that does not say. */
struct trace_pauses {
    uint64_t count;
    uint64_t median;
    uint64_t p99;
};

/* The last record of a whole trace. */
struct trace_ending {
    uint64_t time;
    uint64_t max_pause;    /* over the whole attachment */
    uint64_t recorder_cpu; /* nanoseconds of CPU time that perch itself used */
    const char *reason;    /* "duration", "interrupted", "target_exited" or "error" */
    struct trace_pauses pauses;
};

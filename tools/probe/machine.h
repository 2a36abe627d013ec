/* The bytecode, and its interpreter, which runs in handlers and in the controller.
 *
 * Instructions work on a frame of words. Integers take one, and strings, stacks and keys several in
 * a row. Jumps only go forward. The target can write the program that handlers run, so the
 * interpreter masks whatever it takes from there. The controller runs a copy of its own. */
#pragma once

#include "table.h"

enum {
    MOST_INSTRUCTIONS = 32768,
    MOST_MAPS = 64,
    MOST_LINES = 1 << 26, /* of the shared memory: twice what so many maps need */
    MOST_CLAUSES = 512,
    MOST_SITES = 4096,
    FRAME_WORDS = 2048,
    FRAME_WITH_MARGIN = FRAME_WORDS + MOST_WORDS + 1,
    ZERO = 0, /* the word of the frame that always is */
    SHARDS = 16,
    HIST_BUCKETS = 65,
};

/* a, b and c are words of the frame, unless this says otherwise. */
enum opcode {
    OP_END,
    OP_END_UNLESS,  /* b */
    OP_SKIP_UNLESS, /* b; k instructions */
    OP_SET,         /* a = c + k */
    OP_COMPUTE,     /* a = b `variant` (c + k) */
    OP_COPY,        /* k words from b to a */
    OP_ZERO,        /* k words at a */
    OP_DIFFERS,     /* a = whether the strings b and c do, within k bytes */
    OP_CONTAINS,    /* a = whether the string b contains c; both have k bytes */
    OP_RANDOM,      /* a */

    /* On the map with the number a, and the key at b. */
    OP_LOAD,      /* to c */
    OP_UPDATE,    /* by `variant` with c + k; b = the old value */
    OP_STORE,     /* the words at c */
    OP_AGGREGATE, /* c + k; the key is followed by a spare word */
    OP_DELETE,

    OP_END_IF_EXITED,
    OP_EXIT,
    OP_PASS_GATE, /* ends unless the clause k is enabled; disables it if `variant` */

    /* The interpreter leaves these to its caller if there is no thread. */
    OP_SWITCH,  /* the clause k, on if `variant` */
    OP_ACT,     /* the action k, with c words at b */
    OP_NOW,     /* a = the time + k */
    OP_PID,     /* a */
    OP_TID,     /* a */
    OP_PROCESS, /* a = its number */

    /* These are only for handlers. */
    OP_REGISTER, /* a = the register k */
    OP_ARGUMENT, /* a = the argument k */
    OP_PC,       /* a */
    OP_FUNCTION, /* a = its start */
    OP_READ,     /* a = k bytes at the address b */
    OP_STRING,   /* k bytes at a = at most c characters at the address b */
    OP_CALLERS,  /* k words at a */
};

struct instruction {
    uint8_t opcode;
    uint8_t variant;
    uint16_t a, b, c;
    uint64_t k;
};

enum aggregation {
    PLAIN,
    COUNT,
    SUM,
    EXTREME,
    AVG, /* this and the next have two buckets: the count and the total */
    STATS,
    HIST,
    LHIST,
};

/* An aggregation has one more word in its table's keys, the part: a bucket times `shards`, plus
 * the thread's shard. That keeps threads out of each other's cache lines. */
struct map_layout {
    struct table table;
    uint8_t aggregation;
    uint8_t operation; /* that joins two parts */
    uint8_t is_signed;
    uint8_t shards; /* 1 or SHARDS */
    uint16_t buckets;
    /* Of a count or a sum with no key that no probe reads, or 0. The controller moves what it has
     * counted into the table. */
    perch_counter_id counter;
    int64_t min, max, step; /* of an LHIST */
};

struct program {
    struct map_layout maps[MOST_MAPS];
    uint32_t site_count;
    struct {
        perch_probe_id probe;
        uint64_t clause;
    } sites[MOST_SITES];
    struct instruction code[MOST_INSTRUCTIONS];
};

/* The start of the shared memory. The tables follow. */
struct shared {
    struct program program;
    uint8_t has_exited;
    uint8_t is_enabled[MOST_CLAUSES];
    struct {
        _Alignas(LINE_SIZE) uint64_t state;
    } random[SHARDS];
};

enum {
    NO_REGISTER = 127
};

/* What a probe gives its handler, and the target cannot change. */
union probe_data {
    uint64_t word;
    struct {
        uint64_t last_line : 26;
        uint64_t start : 15; /* of its code */
        /* For machine_aggregate. If the value has no register, it is the k at `start`. */
        uint64_t map : 6;
        uint64_t key_register : 7;
        uint64_t value_register : 7;
    };
};

/* The handler that interprets. */
PERCH_HANDLER void machine_respond(struct perch_state *state);

/* A shortcut for the commonest responses: a count, a sum or a histogram with at most one key. */
PERCH_HANDLER void machine_aggregate(struct perch_state *state);

/* Runs from `start` with no thread. Returns NULL at the end, or an instruction for the caller to
 * carry out. The frame has FRAME_WITH_MARGIN words. */
const struct instruction *machine_run(const struct program *program, struct memory memory,
                                      uint64_t *frame, uint32_t start);

/* Where a back end puts code. Before each instruction the emitter notes `state`, so a back end
 * that keeps `state` true gets the recovery table for nothing. */
#pragma once

#include "arch/point.h"
#include "runtime/abi.h"

#include <string.h>

/* Append-only code with its recovery points. The caller makes sure that there is room. */
struct section {
    uint8_t *memory;    /* the controller's view of an arena */
    addr_t address;     /* the target's */
    uint32_t offset;    /* where the next byte goes */
    uint32_t limit;     /* a back end may take room for constants off it */
    uint32_t published; /* the offset up to which other CPUs may run the code */
    struct point *points;
    uint32_t point_count;
    uint32_t point_limit;
};

/* The code that all regions of one arena share. */
struct routines {
    struct runtime_routines runtime;
    addr_t exit[VERSIONS][EXIT_REASONS];
    addr_t lookup[VERSIONS][ARRIVALS];
    addr_t miss[VERSIONS][ARRIVALS]; /* what an empty table entry holds */
    addr_t mismatch[VERSIONS];       /* for a return that the mirror does not know */
    addr_t screen[VERSIONS];         /* with a struct store's address in the helper */
    addr_t handler_in_gate;
    addr_t returning; /* in code that writes steps */
};

/* A lookup table has an entry for each value of a native address's low 16 bits, and is aligned to
 * its size. An entry is the first in a chain of landings. */
enum {
    TABLE_ENTRIES = 1 << 16,
    TABLE_SIZE = TABLE_ENTRIES * sizeof(addr_t)
};

/* What all code in one cache is built for. */
struct environment {
    addr_t tables[VERSIONS][ARRIVALS];
    addr_t runtime;
    addr_t shared;        /* the tools' memory */
    addr_t shadow_tables; /* 0 without shadows */
    const uint64_t *own_shadow_tables;
    enum tool tool;
    bool bursts;
    bool stamps; /* code that writes steps also stamps calls and returns */
    bool has_tools;
    bool has_self_pointers; /* new gates may take each thread pointer from the word it points to */
    bool is_triggered;      /* bursts begin and end with a function, and not by count */
    bool is_paced;          /* the recording version is planned, and the other is observed */
    bool screens;           /* stores, in new regions */
    bool hides_calls;       /* which run as if between bursts, and count nothing */
};

/* Whether threads change version only when a tool says so. */
static inline bool versions_are_chosen(const struct environment *environment)
{
    return environment->hides_calls || environment->is_paced;
}

struct emitter {
    struct section *section;
    struct section *cold;
    const struct environment *environment;
    const struct routines *routines;
    enum version version;
    bool is_gate;
    struct layout standard; /* between regions of this version */
    struct layout layout;   /* of the region being emitted */

    struct point state;
    uint8_t base;     /* the register that points to the slot now */
    regset_t present; /* registers that hold their native value or have it stashed, parked or not */

    /* The scratch register has what to add to this register, for its place in this shadow. */
    uint64_t shadow_at_hand; /* or 0 */
    uint8_t shadow_base;
};

/* No operation, stub or landing takes more than this. */
enum {
    MAX_OP_BYTES = 256,
    MAX_OP_POINTS = 32
};

/* Where a direct branch goes. */
struct aim {
    enum {
        AIM_KNOWN, /* to the address, for good */
        AIM_NEAR,  /* a little way ahead in its region; it is a site for `land` */
        AIM_FAR,   /* likewise, any way */
        AIM_LINK,  /* it is a site for `link`, which may change while threads run */
    } kind;
    addr_t address;
};

static inline struct aim aim_at(addr_t address)
{
    return (struct aim){AIM_KNOWN, address};
}

static inline bool section_has_room(const struct section *section, size_t ops)
{
    return section->limit - section->offset >= ops * MAX_OP_BYTES &&
           section->point_limit - section->point_count >= ops * MAX_OP_POINTS;
}

static inline bool emit_writes_steps(const struct emitter *e)
{
    return writes_steps(e->environment->tool, e->version);
}

static inline bool emit_has_cursor(const struct emitter *e)
{
    return e->standard.cursor != CURSOR_IN_SLOT;
}

static inline addr_t emit_address(const struct emitter *e)
{
    return e->section->address + e->section->offset;
}

static inline uint8_t *emit_memory(const struct emitter *e, addr_t address)
{
    return e->section->memory + (address - e->section->address);
}

/* The thread is at a native instruction boundary, with its registers as in the layout. */
void emit_assume(struct emitter *e, struct layout layout, addr_t pc);

/* Adds one instruction. */
void emit_instruction(struct emitter *e, const uint8_t *bytes, size_t size);

/* A copy of the emitter that writes to the cold section, for a path that leaves this one. */
static inline struct emitter emit_aside(const struct emitter *e)
{
    struct emitter aside = *e;
    aside.section = e->cold;
    return aside;
}

static inline void emit_at_pc(struct emitter *e, addr_t pc)
{
    e->state.pc = pc;
    e->state.pc_place = PLACE_FIXED;
}

/* The native PC is in the scratch register, the link register or the slot. */
static inline void emit_at_place(struct emitter *e, enum place place)
{
    e->state.pc = 0;
    e->state.pc_place = (uint8_t)place;
}

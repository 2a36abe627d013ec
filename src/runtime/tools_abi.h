/* What the controller shares with the runtime only when there are tools. */
#pragma once

#include "runtime/abi.h"
#include "runtime/way_out.h"

#include <perch/probe.h>

enum {
    MAX_TOOLS = 16,
    MAX_PROBES = 1 << 16,
    MAX_GATES = 1 << 14,
    MAX_GATE_POINTS = 1 << 18,
    MAX_GATE_PAGES = 2048,
};

/* The tools' piece of the code file. After the images come the pages that gates are mapped from. */
enum {
    TOOLS_THREADS = 0, /* struct thread_entry, by which a native thread finds its slot */
    THREAD_ENTRIES = 1 << 16,
    TOOLS_WAYS_OUT = 1 << 20,
    TOOLS_RESPONSES = 2 << 20,
    TOOLS_GATES = 5 << 20,
    TOOLS_GATE_POINTS = 6 << 20,
    TOOLS_SHADOW_TABLES = 12 << 20, /* aligned to their size, from here on */
    TOOLS_IMAGES = 15 << 20,
};

/* The controller clears the address before it changes the rest. The search goes up from the home.
 */
struct way_entry {
    _Atomic addr_t address;
    struct way_out way;
};

enum {
    WAY_ENTRIES = 1 << 15,
    WAY_SEARCH = 8,
};

static inline size_t way_entry_index(addr_t address, size_t step)
{
    return ((address ^ address >> 15) + step) % WAY_ENTRIES;
}

/* The address space is divided into units of 4 GiB, and a shadow has a place for each that is in
 * use. Its table, which bits 32 to 47 of an address index, says what to add to shadow_offset. */
enum {
    SHADOW_UNIT_BITS = 32,
    SHADOW_TABLE_SIZE = SHADOW_UNITS * sizeof(uint64_t),
};

/* An id has the shadow's number and two logarithms, as perch_shadow reads them. */
static inline uint64_t shadow_id(uint64_t number, uint64_t granule_bits, uint64_t byte_bits)
{
    return 1 << 24 | byte_bits << 16 | granule_bits << 8 | number;
}

static inline unsigned shadow_number(uint64_t id)
{
    return id % MAX_SHADOWS;
}

static inline unsigned shadow_granule_bits(uint64_t id)
{
    return id >> 8 & 7;
}

static inline unsigned shadow_byte_bits(uint64_t id)
{
    return id >> 16 & 7;
}

/* Also the size of a range's shadow. */
static inline uint64_t shadow_offset(uint64_t id, addr_t address)
{
    return address >> shadow_granule_bits(id) << shadow_byte_bits(id);
}

static inline size_t shadow_unit(addr_t address)
{
    return (address >> SHADOW_UNIT_BITS) % SHADOW_UNITS;
}

/* How much of the range is in its first unit. */
static inline uint64_t shadow_piece(addr_t address, uint64_t size)
{
    return MIN(size, MIB(4096) - address % MIB(4096));
}

/* An operation may count an address from a base register that is this far from it. */
#define SHADOW_MARGIN KIB(64)

static inline addr_t shadow_tables_of(const struct runtime_geometry *geometry)
{
    return align_up(geometry->tools + TOOLS_SHADOW_TABLES, SHADOW_TABLE_SIZE);
}

/* The search goes up from the home of a thread pointer, until there is no slot. */
struct thread_entry {
    _Atomic addr_t thread_pointer;
    _Atomic addr_t slot;
};

static inline size_t thread_entry_home(addr_t thread_pointer)
{
    return thread_pointer / KIB(4) % THREAD_ENTRIES;
}

/* The journal of patches. Entries are only added, each before its patch is first written. */
struct gate_record {
    addr_t site;
    addr_t pad; /* a jump to the gate, where the patch cannot lead there itself; or 0 */
    struct range code;
    uint32_t first_point;
    uint32_t point_count;
    uint8_t original[8];
    uint8_t patched[8]; /* the whole jump */
    uint8_t size;       /* of that */
    uint8_t changed;    /* how many of its first bytes are not the program's own */
};

/* A probe's, by its number. */
struct response {
    uint64_t handler;
    uint64_t data;
    uint64_t constant;
    uint32_t counter;
    uint8_t kind;
    uint8_t reg;
    uint8_t comparison;
};

/* A handler is named by its tool and its offset in the tools' piece, or is one of these. */
enum own_handler {
    OWN_RESPOND = 1,    /* (probe, function) */
    OWN_TAIL_CALL,      /* (probe, function): it is to respond when the callee returns */
    OWN_TAIL_RETURN,    /* (the function that returns) */
    OWN_BEFORE_SYSCALL, /* (a tool's handler, the next instruction) */
    OWN_AFTER_SYSCALL,  /* (a tool's handler) */
    OWN_MAKE_ROOM,      /* for records */
    OWN_TELL_NEWS,      /* the loader is at work */
    OWN_BEGIN_BURST,
    OWN_END_BURST,
    OWN_END_HIDING, /* (whether the function could start over) */
    OWN_HANDLERS
};

/* The runtime follows mappings as if it were one more tool. */
#define SHADOWS_TOOL MAX_TOOLS

static inline uint64_t handler_name(unsigned tool, uint32_t offset)
{
    return (uint64_t)tool << 32 | offset;
}

/* The start of the memory that all processes share. The tools' own follows. */
struct switchboard {
    _Atomic uint64_t changes; /* grows after a handler has changed a state */
    _Alignas(64) _Atomic uint8_t is_on[MAX_PROBES];
    /* The controller clears this and then reads is_on; a handler sets is_on and then reads this. */
    _Atomic uint8_t is_placed[MAX_PROBES];
};

/* Tools use the part of a counting slot that has the pairs. The stack grows toward the frames. */
enum {
    SLOT_CALLERS = SLOT_PAIRS,
    MOST_CALLERS = 1024,
    SLOT_THREAD_DATA = SLOT_PAIRS + 0x10000,
    THREAD_DATA_SIZE = 0x40000,
    SLOT_RECORDS = SLOT_THREAD_DATA + THREAD_DATA_SIZE,
    RECORDS_SIZE = 0x60000,
    FRAMES = 1 << 15,
    FRAME_SIZE = 64,
    SLOT_TAIL_CALLS = SLOT_RECORDS + RECORDS_SIZE,
    SLOT_FRAMES = SLOT_TAIL_CALLS + FRAMES * FRAME_SIZE,
    SLOT_HANDLER_STACK_TOP = SLOT_COUNTERS,
};

_Static_assert(SLOT_HANDLER_STACK_TOP - (SLOT_FRAMES + FRAMES * FRAME_SIZE) > KIB(256), "a stack");

/* What is kept about a call, by its stack pointer. There is room for 512 KiB of stack. */
struct call_frame {
    addr_t key;
    uint64_t words[FRAME_SIZE / sizeof(uint64_t) - 1];
};

enum {
    FRAME_SHIFT = 4,
    FRAME_STACK_SHIFT = 20,
    FRAME_STACK_STRIDE = 97,
};

/* A record is this and whole words. The thread commits it by moving slot.record_at past it, and
 * checks for room once in a while: up to record_limit, there is RECORD_MARGIN more. */
struct record_header {
    uint32_t size;
    uint16_t kind;
    uint16_t tool; /* RECORDS_WRAP if the next is at the start */
};

enum {
    RECORD_MARGIN = 0x4000,
    RECORDS_UNCHECKED = 64,
    RECORDS_WRAP = 0xffff,
};

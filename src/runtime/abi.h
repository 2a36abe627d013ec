/* The memory that the controller shares with the code that runs in the target.
 *
 * There are two files. The target cannot write the code file, which starts with a
 * runtime_config. It can write all of the data file, a runtime_board and then one slot for
 * each thread, so the controller checks whatever it reads from there.
 *
 * The controller may stop a thread at any instruction and take it out of the cache. So the
 * runtime commits each change with a single store, and holds no lock. */
#pragma once

#include "base/branch.h"
#include "runtime/syscalls.h"

#include <stdatomic.h>

/* Changes with any layout in this file, and with the recovery tables'. */
#define RUNTIME_MAGIC UINT64_C(0x0800006863726570)

/* What threads do in the cache, besides running the program. */
enum tool {
    TOOL_TRACE,
    TOOL_EDGES, /* they count branches, and keep no order */
    TOOL_NONE,
};

/* The instrumentation versions of a piece of code. */
enum version {
    VERSION_RECORDING, /* with the tool */
    VERSION_CHECKING,  /* between bursts: it only counts down */
    VERSIONS
};

/* Such code holds the ring's cursor in a register. The checking version has its countdown there. */
static inline bool writes_steps(enum tool tool, enum version version)
{
    return tool == TOOL_TRACE && version == VERSION_RECORDING;
}

/* How control reaches an address. A call also fills in the mirror. */
enum arrival {
    ARRIVAL_JUMP,
    ARRIVAL_CALL,
    ARRIVALS
};

/* Why a thread entered the runtime. Its native state is then whole, in its slot. */
enum exit_reason {
    EXIT_JUMP_MISS,
    EXIT_CALL_MISS, /* the call has been made */
    EXIT_RING_FULL,
    EXIT_RING_FULL_AT_RETURN,
    EXIT_COUNTED_AT_ENTRY,
    EXIT_COUNTED_AT_BRANCH,
    EXIT_NEW_PAIR, /* an indirect branch found no counter for its target */
    EXIT_UNFORESEEN_RETURN,
    EXIT_SYSCALL,
    EXIT_SYSCALL_DONE,
    EXIT_TRANSFER,    /* put there by the controller, to finish a call that a stop cut short */
    EXIT_INSTRUCTION, /* one that only runs natively */
    EXIT_STALE,       /* the code here is not what was translated */
    EXIT_NOTICE,      /* at a perch_code_changed */
    EXIT_STORE,       /* its mark is set */
    EXIT_HANDLER,
    EXIT_REASONS
};

/* What a thread is waiting for the controller to do. */
enum request {
    REQUEST_NONE,
    REQUEST_TRANSLATION,
    REQUEST_LEAVE,
    REQUEST_NOTICE, /* the first two arguments are a range of code that has changed */
    REQUEST_STORE,  /* the claim has translated code in it */

    /* For handlers. */
    REQUEST_CALLERS, /* the answer is how many the slot has */
    REQUEST_WAY_OUT, /* from the address in `answer` */
    REQUEST_SHADOW,  /* for new mappings; it is the size of the one at `answer` */
};

/* How far a thread is with calling a handler. */
enum handling {
    HANDLING_NONE,
    HANDLING_DUE,
    HANDLING_UNDER_WAY,
    HANDLING_DONE, /* and it is on its way back; also all along with EXIT_STORE */
};

/* A countdown that does not come to an end. */
#define ENDLESS_CHECKS (UINT64_C(1) << 62)

/* Wide tags that the runtime puts among the steps. Each is followed by a native address. */
enum mark {
    MARK_FULL = STEP_WIDE + 1, /* ends a chunk; the path goes on in the next */
    MARK_LOST,                 /* ends a chunk; what follows is dropped */
    MARK_FOUND,                /* recording resumes after a loss */
    MARK_BURST_END,
    MARK_BURST_START,

    /* These four come together: a branch, its target, the place of their counter, and what that
     * stood at when it became theirs. */
    MARK_PAIR_SITE,
    MARK_PAIR_TARGET,
    MARK_PAIR_PLACE,
    MARK_PAIR_COUNT,

    MARK_STAMP, /* put by translated code, with the CPU's ticks in place of an address */

    MARK_CALL_TIME, /* follows the end of a burst that a function began, with its nanoseconds */
};

/* A slot's layout.
 *
 * The mirrors lie in front of it, one for each version. For each call made in the cache it holds
 * the native return address, and its twin, the cache address that stands for it.
 *
 * The ring is a row of chunks, which are zero until written, so that STEP_TAKEN needs no store.
 * A chunk is full once the cursor has the CHUNK_FULL bit; the rest of it takes the steps up to the
 * next check. The chunk after the ring takes the steps that are being dropped. Then come
 * the marks of screen_abi.h.
 *
 * Under TOOL_EDGES there is more: a table of pairs, and the counters of direct branches. Tools have
 * the same room: see tools_abi.h. */
enum {
    MIRROR_SIZE = 0x10000,
    MIRROR_STRIDE = 5 * MIRROR_SIZE, /* the room for one version's */
    MIRRORS_SIZE = VERSIONS * MIRROR_STRIDE,
    SLOT_MIRRORS = -MIRRORS_SIZE,
    SLOT_VECTORS = 0x1000,
    SLOT_VECTORS_SIZE = 0x2400,
    SLOT_STACK_TOP = 0x10000,
    SLOT_RING = SLOT_STACK_TOP,
    CHUNK_SIZE = 0x10000,
    CHUNK_FULL = 0x8000,
    RING_CHUNKS = 32,
    SLOT_VOID = SLOT_RING + RING_CHUNKS * CHUNK_SIZE,
    SLOT_MARKS = SLOT_VOID + CHUNK_SIZE,
    MARKS = 0x10000,
    SLOT_END = SLOT_MARKS + MARKS,
    SLOT_SIZE = MIRRORS_SIZE + SLOT_END,

    PAIR_SITES = 1 << 17,
    PAIR_ROW = 1 << 15,
    PAIR_WAYS = 2,
    PAIRS = PAIR_WAYS * (PAIR_SITES + PAIR_ROW),
    COUNTERS = 1 << 19,
    SLOT_PAIRS = SLOT_END,
    SLOT_COUNTERS = SLOT_PAIRS + PAIRS * 2 * sizeof(uint64_t),
    COUNTING_SLOT_END = SLOT_COUNTERS + COUNTERS * sizeof(uint64_t),
    COUNTING_SLOT_SIZE = MIRRORS_SIZE + COUNTING_SLOT_END,
};

/* Offsets from a slot. */
struct mirror_place {
    ptrdiff_t native;
    ptrdiff_t twin;
};

/* Counts how often an indirect branch goes to one target. The count never goes back, so that it
 * can change hands with one store. */
struct pair {
    uint64_t tag; /* pair_tag of the target, or 0 */
    uint64_t count;
};

/* Each indirect branch in the cache has a number, and a row of pairs in each way, which the target
 * indexes. Rows overlap, but no two start at one place. So a place and a target tell the branch,
 * and the tag need not. Pairs that meet in one way seldom meet in the other. */
static inline uint32_t pair_row(uint32_t number, unsigned way)
{
    return way ? PAIRS - PAIR_ROW - number : number;
}

/* The target whose tag is 0, and which is never counted: an odd address in the kernel. */
enum {
    UNCOUNTED_TARGET = -0xdf1
};

static inline uint64_t pair_tag(addr_t target)
{
    return (addr_t)UNCOUNTED_TARGET - target;
}

/* How many chunks a ring may hold. */
static inline uint32_t ring_limit(bool is_frugal)
{
    return is_frugal ? RING_CHUNKS / 8 : RING_CHUNKS;
}

enum {
    MAX_REGISTERS = 32,
    MAX_SLOTS = 1 << 15,
    MAX_ARENAS = 6,
    MAX_SEGMENTS = 64 + MAX_ARENAS,
    MAX_CODE_RANGES = 1024,
    DESCRIPTOR_BITS = 1024,
    BOARD_SIZE = 0x10000,
    MAX_SHADOWS = 4,
    SHADOW_UNITS = 1 << 16,
};

struct slot {
    /* Written by the thread, and by the controller while the thread is stopped. Handlers see the
     * first nine as a struct perch_state. */
    uint64_t regs[MAX_REGISTERS]; /* the native value of each register that is parked */
    uint8_t roles[32];
    uint64_t operands[4];
    addr_t tools_shared;
    uint32_t pid;
    uint32_t tid; /* 0 unless the thread may be in the cache */
    uint32_t process_number;
    addr_t shadow_tables;
    addr_t process_data;
    _Alignas(64) uint64_t flags; /* packed, in the back end's own form */
    addr_t pc;
    addr_t cursor;         /* where the next step goes, while no register has it */
    addr_t return_address; /* of a half-made indirect call */
    addr_t resume;
    uint64_t held; /* slot_held, for that */
    addr_t target; /* of the branch that has a new pair */
    addr_t retry;  /* where that is counted; or a struct store */
    uint32_t site; /* its number */
    uint32_t dice;
    addr_t syscall_pc; /* of the system call that it made last */
    uint64_t syscall_number;
    uint64_t first_argument;
    uint64_t countdown; /* checks until the next change of version */
    uint32_t version;
    uint32_t reason;
    uint32_t has_parked_vectors; /* those that a system call destroys, at SLOT_VECTORS */

    /* The same, for tools. */
    uint64_t packed_flags; /* while an operation changes them */
    uint64_t handler;
    addr_t back;        /* where the thread goes on after that */
    addr_t redirection; /* unless the handler has named this native address */
    uint32_t handling;
    uint32_t handlers_begun;
    uint8_t handler_tool;
    uint8_t is_at_syscall;
    uint8_t returns; /* so the redirection is also a return */
    /* These two are read together, which a store to a byte beside them would stall. */
    _Alignas(
        8) uint8_t has_news; /* so it waits until the controller has looked at modules and probes */
    uint8_t must_halt;
    _Atomic addr_t record_at;
    addr_t record_limit;
    addr_t burst_sp; /* also of a hidden call */
    uint64_t burst_start;
    struct hidden_call {
        addr_t function;
        uint8_t tool;
        uint8_t wants_return;
    } hidden;
    addr_t on_fault; /* a function of the slot, or 0 */
    void *copy_escape[5];
    void *handler_escape[5];
    uint64_t own_mask; /* of signals, to be put back if holds_signals is set */
    uint32_t holds_signals;

    /* Written by the controller before the thread enters. */
    uint8_t is_probed; /* it runs natively, but for gates */
    addr_t self;
    addr_t config;
    addr_t stack_top;
    uint32_t index;
    uint32_t tool;

    /* The thread sets in_syscall and then reads recall; the controller sets recall and then
     * reads in_syscall. So a recalled thread that is in no system call will start none. */
    _Alignas(64) _Atomic uint32_t in_syscall;
    _Atomic uint32_t recall;

    /* The thread sets request and waits on it. The controller sets answer, then clears request. */
    _Atomic uint32_t request;
    addr_t answer;

    /* Chunks from tail up to head are whole and the controller's to read and zero. Only the thread
     * advances head, only the controller tail, and head - tail <= RING_CHUNKS. */
    _Alignas(64) _Atomic uint32_t head;
    _Atomic uint32_t wants_room;
    /* Where each of the latest chunks lies. The thread takes the lowest free place, so that a ring
     * which is read promptly stays small. No chunk has the place of the one before it. */
    uint8_t places[2 * RING_CHUNKS];
    _Alignas(64) _Atomic uint32_t tail;
    _Atomic uint32_t record_tail; /* an offset; likewise the controller's */

    /* Checks to be skipped after the countdown. In slices, a thread soon sees that perch died. */
    _Alignas(64) uint64_t checks_deferred;

    /* What the thread may be about to write, past the screen. */
    _Atomic addr_t claim_start;
    _Atomic addr_t claim_end;
    _Atomic uint32_t is_leaving; /* since perch is dead */
};

/* Whoever sees that a claim has ended also sees what was written under it. */
static inline void slot_claim(struct slot *slot, struct range range)
{
    atomic_store_explicit(&slot->claim_start, range.start, memory_order_release);
    atomic_store_explicit(&slot->claim_end, range.end, memory_order_release);
}

/* What a thread that goes on in a region has in the cursor's register. */
static inline uint64_t slot_held(const struct slot *slot)
{
    return slot->version == VERSION_CHECKING ? slot->countdown : slot->cursor;
}

/* How threads get the controller's attention: set the slot's bit, then ring the bell. */
struct runtime_board {
    _Atomic uint32_t bell;
    _Atomic uint32_t asleep; /* the controller waits on the bell */
    _Alignas(64) _Atomic uint64_t calling[MAX_SLOTS / 64];
    uint64_t handover[32]; /* the controller's, while it shares the code file */
};

/* Entry points into the code that all regions share. */
struct runtime_routines {
    addr_t lookup[VERSIONS]; /* goes to the native address in the scratch register */
    addr_t syscall;          /* makes the thread's own system call */
    addr_t transfer; /* a function: makes a transfer_piece, and adds to the thread's result */

    /* Only where calls push their return address. */
    addr_t leave;       /* returns to native code with no help */
    addr_t finish_call; /* stores the slot's return address where a call would have */
};

/* A segment has code that is expected to run, and stubs that are not. */
enum section_kind {
    SECTION_HOT,
    SECTION_COLD,
    SECTIONS
};

/* Where everything is in the target. */
struct runtime_geometry {
    addr_t data;
    addr_t code;
    addr_t arenas[MAX_ARENAS];
    uint32_t arena_count;
    uint32_t segment_count;
    uint32_t segment_size;
    uint32_t slot_count;
    uint32_t slot_size;
    uint32_t is_frugal; /* rings hold few chunks, whose memory is given back once they are read */

    /* All 0 without tools. */
    addr_t tools;
    addr_t shared;
    uint64_t tools_size;
    uint64_t shared_size;
    uint64_t process_data_size; /* between the board and the slots */
    addr_t shadows;
    uint64_t shadows_size;
    uint64_t shadow_places; /* for units, in each */
    uint64_t may_patch;     /* so a child inherits the code file, which its patches lead to */
};

/* Time is `time` at `ticks`, and a tick takes `tick_time` / 2^32 nanoseconds. */
struct runtime_clock {
    uint64_t ticks;
    uint64_t time;
    uint64_t tick_time;
};

struct runtime_config {
    uint64_t magic;
    _Atomic uint32_t owner; /* the controller's robust futex */
    uint32_t wait_for_room; /* else steps are dropped while the ring is full */
    _Atomic uint32_t spins; /* how often to look for a translation before sleeping for it */
    uint32_t cpu_features;  /* in the back end's own terms */
    uint64_t interval[VERSIONS];
    addr_t board;
    struct runtime_routines routines;

    /* For whoever cleans up after a controller that died. */
    struct runtime_geometry geometry;
    uint32_t slots_used; /* those from here on have never been taken */
    _Atomic uint32_t point_counts[MAX_SEGMENTS][SECTIONS];

    _Atomic uint32_t gate_count;

    uint8_t syscall_kinds[SYSCALL_NUMBERS];

    /* For handlers. */
    struct runtime_clock clock;
    uint64_t slower_than;
    struct tool_config {
        uint64_t shared_offset;
        uint64_t process_data_offset;
        uint64_t on_hidden_return;
    } tools[UINT8_MAX + 1];
    uint64_t shadows[MAX_SHADOWS];                /* their ids, or 0 */
    _Atomic uint8_t has_shadow[SHADOW_UNITS / 8]; /* a set of the units at low addresses */

    _Atomic uint32_t wants_notices;
    _Atomic uint32_t may_screen; /* now or later */
    _Atomic uint32_t screens;    /* all regions do */
    addr_t sheets;
    /* A JIT keeps making parts of this writable and executable in turn. The controller hears of
     * that after the call, which takes one stop and not three. */
    struct range toggled;
    /* The descriptors that may write to the process's own memory, modulo their number. */
    _Atomic uint8_t memory_descriptors[DESCRIPTOR_BITS / 8];

    /* Covers every executable mapping. Ranges are only added; the last may come to cover all. */
    _Atomic uint32_t code_range_count;
    struct range code_ranges[MAX_CODE_RANGES];
};

/* For the runtime, to which alone a target's address is a pointer. */
static inline const struct runtime_config *slot_config(const struct slot *slot)
{
    return (const struct runtime_config *)slot->config; // NOLINT(performance-no-int-to-ptr)
}

static inline bool runtime_toggles(const struct runtime_config *config, const struct syscall *call)
{
    return call->kind == SYSCALL_MPROTECT && range_has(config->toggled, call->args[0]) &&
           call->args[1] <= config->toggled.end - call->args[0];
}

/* Whether the controller must see the call, since it may add or change code. */
static inline bool runtime_sees_code_change(const struct runtime_config *config,
                                            const struct syscall *call)
{
    uint64_t fd = call->args[0] % DESCRIPTOR_BITS;
    if (!syscall_is_mapping(call))
        return syscall_writes_to_file(call) && config->memory_descriptors[fd / 8] >> fd % 8 & 1;
    uint32_t count = atomic_load_explicit(&config->code_range_count, memory_order_acquire);
    for (uint32_t i = 0; i < count && i < MAX_CODE_RANGES; i++)
        if (syscall_touches(call, config->code_ranges[i]))
            return true;
    return syscall_adds_code(call);
}

/* The runtime's one entry point. Returns the cache address at which the thread goes on. */
addr_t runtime_serve(struct slot *slot);

/* The part of memcheck that runs in the target, and what it shares with the controller.
 *
 * Each byte of the program's has a *mark*, which is 0 if it can be used and is initialised. So the
 * inline code only looks for anything else, in memory or in a register, and leaves that to the
 * interpreter, which follows each undefined bit. */
#pragma once

#include "../heap/heap.h"

/* Bits 0 to 5 say that those of the byte are undefined, and bit 6 that both of the others are. */
enum mark {
    MARK_DEFINED = 0,
    MARK_UNDEFINED = 0x7f,
    MARK_FORBIDDEN = 0xff,
};

#define EACH_BYTE(byte) ((byte) * (UINT64_MAX / UINT8_MAX))
#define FORBIDDEN_BITS EACH_BYTE(0x80)

/* The marks of the word in which glibc has a thread's id, and padding. */
#define MARKS_OF_THREAD_ID (EACH_BYTE(0x2a) << 32)

enum {
    RED_ZONE = 32,     /* behind each block */
    LEADING_ZONE = 16, /* in front of it, where that is known to be the allocator's */
    QUARANTINE_PLACES = 1 << 18,
    MOST_COMPLAINTS = 1 << 12,
    KEPT_MARKS = 1 << 15, /* of a block, across realloc */
    SPARES = 6,
    SYSCALL_NUMBERS = 1024,
    RECIPES_SIZE = 1 << 26,
};

/* What the interpreter needs of an instruction. */
struct recipe {
    struct recipe_access {
        uint32_t size;
        bool reads;
        bool writes;
        bool is_exact;   /* some step names it */
        bool is_trusted; /* to be allowed, and to read what is defined */
    } accesses[PERCH_OPERANDS - 1];
    uint8_t access_count;
    uint8_t step_count;
    uint8_t red_zone;
    bool is_in_loader; /* which reads beyond strings, in functions with no names */
    bool is_in_libc;
    bool repeats;
    uint8_t unused[2];
    struct perch_flow steps[];
};

/* For all processes. */
struct common_ground {
    perch_shadow_id marks;
    perch_shadow_id index;
    perch_thread_data_id thread;
    uint8_t fresh;                     /* the mark of new memory */
    uint8_t syscalls[SYSCALL_NUMBERS]; /* their places in the table, plus one */
    _Alignas(8) uint8_t recipes[RECIPES_SIZE];
};

/* Blocks that the program has freed, and the allocator does not yet have back. Races may take them
 * out of order, but never twice. */
struct quarantine {
    _Atomic uint64_t limit; /* in bytes */
    _Atomic int64_t bytes;
    _Atomic uint64_t head;
    _Atomic uint64_t tail;
    struct {
        _Atomic perch_addr start;
        uint32_t stack;
    } places[QUARANTINE_PLACES];
};

struct checked_process {
    _Atomic bool is_tracking; /* new blocks */
    bool is_from_start;
    _Atomic bool has_had_gap;          /* so any block may have changed */
    _Atomic bool has_had_guest;        /* a child of vfork, which may have made some unseen */
    _Atomic int64_t room_for_marks;    /* of large blocks */
    _Atomic perch_addr allocator;      /* the code of the first that was called */
    _Atomic perch_addr spares[SPARES]; /* blocks for realloc to move into, by size */
    perch_addr heap_end;
    struct quarantine quarantine;
    struct tally {
        _Atomic uint64_t key;
        _Atomic uint64_t count;
    } tallies[MOST_COMPLAINTS];
    struct depot depot;
};

/* What operator new or delete has seen, for the malloc or free that it is about to call. */
struct operator_note {
    uint64_t argument;
    perch_addr sp; /* or 0 */
    perch_addr function;
    uint32_t stack;
    enum family family;
};

struct checked_thread {
    /* A bit for each register that is partly undefined, and from 32 on for each vector. The flags
     * have that of the stack pointer. Only those have valid bits below. */
    uint64_t dirty;
    uint64_t registers[32];
    uint8_t vectors[32][PERCH_LARGEST_DATUM];

    perch_addr released_end; /* of its latest madvise */
    struct operator_note making;
    struct operator_note deleting;
    bool is_in_allocator;
    struct allocation {
        uint64_t hook;
        union block block; /* that it is to make */
        perch_addr first_argument;
        perch_addr old; /* of realloc */
        union block old_block;
        _Atomic perch_addr *spare; /* the place for which it gets one first, or NULL */
        unsigned size_argument;
        bool is_absurd; /* in size */
        bool has_moved; /* the old block's data, to a spare */
        uint8_t old_marks[KEPT_MARKS];
    } call;
};

HANDLER_INLINE struct common_ground *ground_of(const struct perch_state *state)
{
    return perch_shared(state);
}

HANDLER_INLINE struct checked_process *process_of(const struct perch_state *state)
{
    return perch_process_data(state);
}

HANDLER_INLINE bool knows_all_blocks(const struct checked_process *process)
{
    return process->is_from_start && !process->has_had_gap && !process->has_had_guest;
}

HANDLER_INLINE struct checked_thread *thread_of(struct perch_state *state)
{
    return perch_thread_data(state, ground_of(state)->thread);
}

HANDLER_INLINE uint8_t *marks_at(const struct perch_state *state, perch_addr address)
{
    return perch_shadow(state, ground_of(state)->marks, address);
}

HANDLER_INLINE uint64_t undefined_in(struct perch_state *state, unsigned reg)
{
    const struct checked_thread *thread = thread_of(state);
    unsigned number = perch_register_number(state, reg);
    return thread->dirty >> number & 1 ? thread->registers[number] : 0;
}

/* After a hidden call, only registers that it must preserve can still be undefined. */
HANDLER_INLINE void define_results(struct perch_state *state)
{
    struct checked_thread *thread = thread_of(state);
    if (!thread->dirty)
        return;
    uint32_t changed = 1U << perch_register_number(state, PERCH_RESULT) |
                       1U << perch_register_number(state, PERCH_STACK_POINTER);
    for (unsigned i = 0; i < 6; i++)
        changed |= 1U << perch_register_number(state, PERCH_ARGUMENT + i);
    thread->dirty &= (uint32_t)~changed;
}

typedef uint64_t __attribute__((may_alias, aligned(1))) loose_word;

/* marks.c. Ranges are cut to a size that a handler can manage. These write only what changes, since
 * marks take no room until then. */

/* The offset of the first mark with any of these bits, or else the size. */
PERCH_HANDLER uint64_t marks_find(const struct perch_state *state, perch_addr start, uint64_t size,
                                  uint8_t bits);
PERCH_HANDLER void marks_set(const struct perch_state *state, perch_addr start, uint64_t size,
                             enum mark mark);

/* These two leave forbidden bytes as they are, and what is copied from one is defined. */
PERCH_HANDLER void marks_store(const struct perch_state *state, perch_addr start, uint64_t size,
                               uint8_t mark);
PERCH_HANDLER void marks_copy(const struct perch_state *state, perch_addr to, perch_addr from,
                              uint64_t size);

/* complain.c */
enum fault {
    FAULT_READ,
    FAULT_WRITE,
    FAULT_CONDITION,
    FAULT_VALUE,
    FAULT_PARAMETER_UNDEFINED,
    FAULT_PARAMETER_FORBIDDEN,
    FAULT_FREE,
    FAULT_MISMATCH,
    FAULT_OVERLAP,
    FAULT_NEGATIVE_SIZE,

    /* The controller finds these. */
    FAULT_LEAK_DEFINITE,
    FAULT_LEAK_INDIRECT,
    FAULT_LEAK_POSSIBLE,
    FAULTS
};

/* The record of a fault, which is sent the first time that it has this stack. */
struct complaint {
    uint32_t fault;
    uint32_t size; /* or for a system call its place in the table, times 8, plus the parameter */
    perch_addr address; /* or 0 */
    uint32_t stack;     /* 0 for the present one */
    uint32_t tally;
    struct found_block near;
    uint32_t freed_by;
};

PERCH_HANDLER void complain(struct perch_state *state, struct complaint complaint);

#define NEARBY (UINT64_C(1) << 20)

/* The block that the address is in or near, if one starts within the distance. */
PERCH_HANDLER struct found_block block_near(const struct perch_state *state, perch_addr address,
                                            uint64_t distance);

/* Complains of the first forbidden byte, if there is one. */
PERCH_HANDLER void check_range(struct perch_state *state, enum fault fault, perch_addr start,
                               uint64_t size, uint32_t width);

/* quarantine.c */
PERCH_HANDLER void quarantine_add(struct perch_state *state, perch_addr start, uint64_t size,
                                  uint32_t stack);
PERCH_HANDLER bool quarantine_is_over(const struct quarantine *quarantine);

/* The oldest block, which is still in the index; or 0. */
PERCH_HANDLER perch_addr quarantine_take(struct perch_state *state);
PERCH_HANDLER uint32_t quarantine_stack_of(const struct quarantine *quarantine, perch_addr start);

/* The handlers. This one has the offset of a recipe, and the addresses of its accesses. */
PERCH_HANDLER void interpret(struct perch_state *state);

/* These have a hook, and the range of its module's code. */
PERCH_HANDLER void enter_allocator(struct perch_state *state);
PERCH_HANDLER void leave_allocator(struct perch_state *state);
PERCH_HANDLER void enter_string_function(struct perch_state *state);

PERCH_HANDLER void before_syscall(struct perch_state *state);
PERCH_HANDLER void after_syscall(struct perch_state *state);

/* A hook is one of these and some of the traits. */
enum hook_kind {
    HOOK_MALLOC,
    HOOK_CALLOC,
    HOOK_REALLOC,
    HOOK_MEMALIGN,
    HOOK_POSIX_MEMALIGN,
    HOOK_VALLOC,
    HOOK_PVALLOC,
    HOOK_FREE,
    HOOK_USABLE_SIZE,
    HOOK_OTHER_RELEASE, /* of its first argument, in a way that memcheck does not follow */
    HOOK_HOUSEKEEPING,
    HOOK_NEW,
    HOOK_DELETE,

    FIRST_STRING_HOOK,
    HOOK_MOVE = FIRST_STRING_HOOK,
    HOOK_SET,
    HOOK_COMPARE,
    HOOK_FIND,
    HOOK_FIND_LAST,
    HOOK_LENGTH,
    HOOK_COPY,
    HOOK_APPEND,
    HOOK_SPAN,
    HOOK_SEARCH,

    HOOK_KINDS = 0xff,
};

enum hook_trait {
    TRAIT_COUNTED = 1 << 8, /* its last argument limits it */
    TRAIT_STRING = 1 << 9,  /* so does a zero */
    TRAIT_WIDE = 1 << 10,
    TRAIT_OPPOSITE = 1 << 11, /* it ignores case, spans what is not in the set, or is for arrays */
    TRAIT_LIBC = 1 << 12,     /* an allocator with no other ways to get a block */
    TRAIT_GLIBC = 1 << 13,
    TRAIT_UNPADDED = 1 << 14, /* it can be told the sizes of blocks that are freed */
    TRAIT_OPERATOR = 1 << 15, /* new or delete, which stands in for malloc or free */
};

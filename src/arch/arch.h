/* All that shared code knows about a CPU. Each folder beside this file fills in one table. */
#pragma once

#include "arch/emitter.h"

#include <sys/types.h>

/* A stopped thread's registers. */
struct regs {
    uint64_t gpr[MAX_REGISTERS];
    addr_t pc;
    uint64_t flags;
    addr_t slot;      /* what the cache's code reaches the slot through; natively 0 */
    uint64_t syscall; /* the call that the thread stopped in or after, or NO_SYSCALL */
    uint64_t raw[40]; /* as the kernel gave them, for the rest */
};

#define NO_SYSCALL UINT64_MAX

enum {
    MAX_INSN_SIZE = 15,
    INJECTION_STUB_SIZE = 128
};

struct arch {
    const char *name;
    uint16_t elf_machine;
    uint32_t audit_arch;
    uint32_t rseq_signature; /* the usual one */

    /* Registers. */
    uint8_t register_count;
    uint8_t sp;
    uint8_t scratch;
    struct layout standard_layout; /* of code that has a cursor */
    uint8_t spare;                 /* its cursor, which other code has for a second scratch */
    uint8_t stashed;               /* what that may hold */
    regset_t cursor_choices;

    /* How far a linked branch or a PC-relative operand reaches, in either direction. */
    uint64_t reach;

    /* Decodes the instruction at the start of the bytes, which must outlive it. */
    void (*decode)(struct bytes code, addr_t pc, struct insn *out);

    /* Emits what regions share. It comes first in an arena. */
    void (*emit_routines)(struct emitter *e, struct routines *out);

    /* Emits an operation. For IR_BRANCH, IR_JUMP and IR_CALL, the result is a site. */
    addr_t (*emit_op)(struct emitter *e, const struct ir_op *op, struct aim aim);

    /* About how many bytes that takes, and up to how many away a site can be AIM_NEAR. */
    uint32_t (*usual_size)(const struct emitter *e, const struct ir_op *op);
    uint32_t near;

    /* Points a site in code that nothing runs yet. False if it is too far. */
    bool (*land)(uint8_t *site_memory, addr_t site, struct aim aim);

    /* Moves registers until they are as in the layout. */
    void (*emit_settle)(struct emitter *e, struct layout layout);

    /* Goes to a cache address at any distance. */
    void (*emit_goto)(struct emitter *e, addr_t destination);

    /* Stands in for a native address that has no translation yet. */
    void (*emit_stub)(struct emitter *e, enum arrival arrival, addr_t pc);

    /* A member of a lookup chain: falls through if it is the right one, else goes to `next`.
     * Returns where it starts. */
    addr_t (*emit_landing)(struct emitter *e, enum arrival arrival, addr_t pc, addr_t next);

    /* Sets the state to that just after a direct jump or call to the address. */
    void (*assume_arrival)(struct emitter *e, enum arrival arrival, struct layout layout,
                           addr_t pc);

    /* Pads the code so that an entry point or a loop starts well. */
    void (*emit_alignment)(struct emitter *e);

    /* Points a site at a destination, with one store that running threads may see. */
    void (*link)(uint8_t *site_memory, addr_t site, addr_t destination);

    /* Threads. The first two take and give the kernel's NT_PRSTATUS set in regs->raw. */
    size_t raw_size;
    void (*unpack_regs)(struct regs *regs);
    void (*pack_regs)(struct regs *regs);

    /* Why the stopped thread cannot run in the cache, as a gap's reason; or NULL. */
    const char *(*thread_obstacle)(pid_t tid, const struct regs *regs);

    /* System calls. */
    const uint8_t *syscall_kinds;
    uint8_t syscall_number;
    uint8_t syscall_result;
    uint8_t syscall_args[SYSCALL_ARGUMENTS];
    uint8_t syscall_size;
    uint8_t syscall_sized_nop[4];

    /* Given the PC of a system call instruction that has run, sets what it would have natively. */
    void (*finish_syscall)(struct regs *regs);

    /* Writes code that starts with a system call and then goes on from `resume` by itself. */
    void (*write_injection_stub)(uint8_t stub[INJECTION_STUB_SIZE], const struct regs *resume);

    /* The call by which a thread that leaves the cache alone resets regs->slot. */
    struct syscall leaving_syscall;
};

/* The CPU that perch was built for. */
extern const struct arch *const arch;

static inline struct layout standard_layout_of(enum tool tool, enum version version)
{
    struct layout layout = arch->standard_layout;
    if (version == VERSION_RECORDING && tool != TOOL_TRACE)
        layout.cursor = CURSOR_IN_SLOT;
    return layout;
}

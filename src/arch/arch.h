/* All that shared code knows about the CPU that perch runs on. Each folder beside this file fills
 * in one table, and defines the functions of backend.h. */
#pragma once

#include "arch/emitter.h"
#include "arch/isa.h"

#include <perch/code.h>
#include <sys/types.h>

/* How the kernel stands to a call that regs_will_restart. It decides between starting it over and
 * failing it with EINTR when it sees whether a signal handler runs. Some kernels rewind the thread
 * before they report an interrupt or a signal; target/restart.h deals with that. */
enum restart {
    RESTART_SHOWN,  /* the registers say what it will do, and writing them changes that */
    RESTART_HIDDEN, /* the call may not even have begun. A new PC makes the kernel forget */
    RESTART_OWED,   /* the kernel knows nothing of it, and so would not fail it */
};

/* A stopped thread's registers. In a system call, on any CPU, the PC is after the instruction. */
struct regs {
    uint64_t gpr[MAX_REGISTERS];
    addr_t pc;
    uint64_t flags;
    addr_t slot;      /* a register that only the cache's code uses, if there is one; natively 0 */
    uint64_t syscall; /* the call that the thread stopped in or after, or NO_SYSCALL */
    uint64_t first_argument; /* of that, whose register may have the result by now */
    enum restart restart;
    uint64_t raw[40]; /* as the kernel gave them, for the rest */
};

#define NO_SYSCALL UINT64_MAX

/* Results that only a tracer sees. */
enum {
    ERESTARTSYS = 512,
    ERESTARTNOINTR = 513,
    ERESTARTNOHAND = 514,
    ERESTART_RESTARTBLOCK = 516,
};

/* What a tracer is about to do with a thread. */
enum tracer_step {
    TRACING_BEGINS,
    TRACING_SEES_CALLS,
    TRACING_LOOKS_AWAY, /* or ends */
};

/* Registers that any system call destroys. */
struct vectors;

/* A stub is code and then a string. */
enum {
    INJECTION_STUB_SIZE = 128,
    STUB_STRING_SIZE = 16,
    STUB_CODE_SIZE = INJECTION_STUB_SIZE - STUB_STRING_SIZE,
    FAR_STUB_DATA_SIZE = 1024,
};

struct arch {
    const struct isa *isa;
    uint32_t audit_arch;
    uint32_t rseq_signature; /* the usual one */
    addr_t highest_address;  /* of the mappings that a process has unless it asks for more */

    /* Registers. */
    uint8_t register_count;
    uint8_t sp;
    uint8_t link; /* NO_REGISTER if calls push their return address */
    uint8_t frame_pointer;
    const uint8_t *dwarf_registers; /* by their numbers in unwind tables */
    struct perf_registers {
        uint8_t argument, frame_pointer, link, sp, pc; /* ascending; the link may be NO_REGISTER */
    } perf_registers;                                  /* their numbers in perf events */
    uint8_t scratch;
    uint8_t helper;                /* for lookups, and as a second scratch */
    struct layout standard_layout; /* of code that has a cursor */
    uint8_t spare;                 /* its cursor, which other code has for one more scratch */
    uint8_t stashed;               /* what that may hold */
    regset_t cursor_choices;       /* also for the base */
    regset_t used_unseen;          /* insn.uses may leave these out, unless a layout parks them */
    regset_t used_by_tools;        /* borrowed at each conditional branch that is not taken */

    /* For tools. */
    uint8_t arguments[6];
    uint8_t temporaries[9];  /* the best first; enough remain beside a base and a cursor */
    uint8_t flags_register;  /* through which the flags are packed */
    uint32_t flag_operators; /* the set of those that change them */
    uint8_t red_zone;        /* below the stack pointer, where a function may keep data */
    bool (*emit_quickly)(struct emitter *e, const struct ir_op *op); /* some statements; or NULL */
    uint64_t (*unpack_flags)(uint64_t flags, uint64_t packed);

    /* For gates. */
    bool (*can_patch)(void); /* may be NULL */
    uint64_t gate_reach;
    uint8_t gate_frame; /* below the stack pointer, with the registers in order at its bottom */
    uint8_t gate_base;  /* points to the slot, which a thread looks up by its thread pointer */
    addr_t (*thread_pointer)(pid_t tid);
    bool likes_self_pointers; /* reading the register is slow, and by custom it points to itself */

    /* In either direction. */
    uint64_t reach;        /* of a PC-relative operand */
    uint64_t branch_reach; /* of a link */
    uint32_t near;         /* of a site that is AIM_NEAR */
    uint8_t most_arenas;
    uint32_t largest_callee; /* that is worth copying into its callers, in bytes */

    struct mirror_place (*mirror_place)(enum version version, addr_t callers_sp,
                                        addr_t return_address);

    /* For runtime_config.cpu_features; may be NULL. */
    uint32_t (*features)(void);

    /* The counter that stamps come from. It is taken to run evenly, and alike on all CPUs. */
    uint64_t (*read_ticks)(void);

    /* Threads. */
    bool (*read_regs)(pid_t tid, struct regs *out);
    bool (*write_regs)(pid_t tid, const struct regs *regs);
    void (*follow)(pid_t tid, enum tracer_step tracing); /* may be NULL */

    /* regs->raw, which is the kernel's NT_PRSTATUS set, to the rest and back. */
    size_t raw_size;
    void (*unpack_regs)(struct regs *regs);
    void (*pack_regs)(struct regs *regs);
    size_t raw_in_frame; /* where a signal frame has that set; only for a kernel that rewinds */

    /* NULL if the CPU has no such registers, or for the first if the thread has none in use.
     * The caller frees them. */
    struct vectors *(*save_vectors)(pid_t tid);
    void (*restore_vectors)(pid_t tid, const struct vectors *vectors);
    void (*unpark_vectors)(pid_t tid, uint32_t how, const uint8_t parked[SLOT_VECTORS_SIZE]);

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

    /* Writes code that starts with a system call and then goes on from `resume` by itself. It must
     * lie within `stub_reach` of that. */
    void (*write_injection_stub)(uint8_t stub[INJECTION_STUB_SIZE], addr_t address,
                                 const struct regs *resume);
    uint64_t stub_reach;

    /* The same from any distance, with data just below it. A sleep that it resumes ends early. */
    void (*write_far_stub)(uint8_t data[FAR_STUB_DATA_SIZE], uint8_t stub[INJECTION_STUB_SIZE],
                           addr_t address, pid_t tid, const struct regs *resume);

    /* The calls by which a thread leaves the cache alone. */
    struct syscall leaving_syscalls[2];
    size_t leaving_syscall_count;
};

/* The CPU that perch was built for. */
extern const struct arch *const arch;

/* The register with that number or enum perch_role, or NO_REGISTER. */
uint8_t register_named(unsigned name);

static inline unsigned dwarf_number_of(unsigned reg)
{
    unsigned number = 0;
    while (arch->dwarf_registers[number] != reg)
        number++;
    return number;
}

static inline struct layout standard_layout_of(enum tool tool, enum version version)
{
    struct layout layout = arch->standard_layout;
    if (version == VERSION_RECORDING && tool != TOOL_TRACE)
        layout.cursor = CURSOR_IN_SLOT;
    return layout;
}

/* How a gate enters the runtime. */
static inline struct layout standard_layout_of_gates(void)
{
    struct layout layout = standard_layout_of(TOOL_NONE, VERSION_RECORDING);
    layout.base = arch->gate_base;
    return layout;
}

/* Whether the thread is in a system call that is meant to start again. */
static inline bool regs_will_restart(const struct regs *regs)
{
    int64_t error = (int64_t)-regs->gpr[arch->syscall_result];
    return regs->syscall != NO_SYSCALL &&
           (error == ERESTARTSYS || error == ERESTARTNOINTR || error == ERESTARTNOHAND ||
            error == ERESTART_RESTARTBLOCK);
}

/* The state from which user code would go on, with a restart carried out. */
static inline struct regs regs_after_restart(const struct regs *regs)
{
    struct regs after = *regs;
    after.syscall = NO_SYSCALL;
    if (regs_will_restart(regs)) {
        bool has_block = regs->gpr[arch->syscall_result] == (uint64_t)-ERESTART_RESTARTBLOCK;
        after.gpr[arch->syscall_args[0]] = regs->first_argument;
        after.gpr[arch->syscall_number] = has_block ? SYS_restart_syscall : regs->syscall;
        after.pc -= arch->syscall_size;
    }
    return after;
}

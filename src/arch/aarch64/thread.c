/* A thread's registers. */
#include "arch/aarch64/aarch64.h"
#include "arch/regset.h"

#include <asm/ptrace.h>
#include <sys/auxv.h>

#define RAW(field) (offsetof(struct user_pt_regs, field) / sizeof(uint64_t))

#define CONDITION_FLAGS (PSR_N_BIT | PSR_Z_BIT | PSR_C_BIT | PSR_V_BIT)

/* Newer than some of the headers that perch builds with. */
enum {
    NOTE_STREAMING_SVE = 0x40b,
    NOTE_MATRIX = 0x40c,
    NOTE_GUARDED_STACK = 0x410,
};

void a64_unpack_regs(struct regs *regs)
{
    memcpy(regs->gpr, regs->raw, A64_REGISTERS * sizeof *regs->gpr);
    regs->pc = regs->raw[RAW(pc)];
    regs->flags = regs->raw[RAW(pstate)] & CONDITION_FLAGS;
    regs->slot = 0;
    regs->syscall = NO_SYSCALL;
    regs->first_argument = regs->gpr[X0];
    regs->restart = RESTART_SHOWN;
}

/* A thread that has just made one of perch's indirect branches would otherwise need a bti at its
 * new PC. */
void a64_pack_regs(struct regs *regs)
{
    uint64_t others = regs->raw[RAW(pstate)] & ~(uint64_t)(CONDITION_FLAGS | PSR_BTYPE_MASK);
    memcpy(regs->raw, regs->gpr, A64_REGISTERS * sizeof *regs->gpr);
    regs->raw[RAW(pc)] = regs->pc;
    regs->raw[RAW(pstate)] = others | (regs->flags & CONDITION_FLAGS);
}

uint32_t a64_features(void)
{
    unsigned long features = getauxval(AT_HWCAP);
    return (features & HWCAP_SVE ? FEATURE_SVE : 0) | (features & HWCAP_DIT ? FEATURE_DIT : 0) |
           (features & HWCAP_SSBS ? FEATURE_SSBS : 0) |
           (getauxval(AT_HWCAP2) & HWCAP2_MTE ? FEATURE_MTE : 0);
}

static bool has_matrices(void)
{
    return getauxval(AT_HWCAP2) & HWCAP2_SME;
}

/* The header of a set of scalable registers. Its size is 0 unless they are in use. */
static struct user_sve_header scalable_header(pid_t tid, long type)
{
    struct user_sve_header header = {0};
    regset_read(tid, type, &header, sizeof header);
    bool is_used =
        type == NOTE_MATRIX ? header.size > sizeof header : header.flags & SVE_PT_REGS_SVE;
    header.size = is_used ? header.size : 0;
    return header;
}

const char *a64_thread_obstacle(pid_t tid, const struct regs *regs)
{
    (void)regs;
    uint64_t guarded_stack[3] = {0};
    if (has_matrices() &&
        (scalable_header(tid, NOTE_STREAMING_SVE).size || scalable_header(tid, NOTE_MATRIX).size))
        return "cpu_mode";
    regset_read(tid, NOTE_GUARDED_STACK, guarded_stack, sizeof guarded_stack);
    return guarded_stack[0] & 1 ? "shadow_stack" : NULL;
}

/* A system call keeps only the low 128 bits of each vector, and ends streaming mode. */
struct vectors {
    long type;
    size_t size;
    uint8_t set[];
};

static struct vectors *vectors_new(long type, size_t size)
{
    struct vectors *vectors = mem_zeroed(1, sizeof *vectors + size);
    vectors->type = type;
    vectors->size = size;
    return vectors;
}

struct vectors *a64_save_vectors(pid_t tid)
{
    bool is_streaming = has_matrices() && scalable_header(tid, NOTE_STREAMING_SVE).size;
    long type = is_streaming ? NOTE_STREAMING_SVE : NT_ARM_SVE;
    size_t size = scalable_header(tid, type).size;
    struct vectors *vectors = size ? vectors_new(type, size) : NULL;
    if (vectors)
        regset_read(tid, type, vectors->set, size);
    return vectors;
}

void a64_restore_vectors(pid_t tid, const struct vectors *vectors)
{
    regset_write(tid, vectors->type, vectors->set, vectors->size);
}

/* The runtime parks the vectors and predicates as the kernel lists them. */
void a64_unpark_vectors(pid_t tid, uint32_t how, const uint8_t parked[SLOT_VECTORS_SIZE])
{
    struct user_sve_header header = scalable_header(tid, NT_ARM_SVE);
    struct user_fpsimd_state floats;
    size_t quadwords = header.vl / 16;
    size_t size =
        SVE_PT_SVE_FFR_OFFSET(quadwords) + SVE_PT_SVE_FFR_SIZE(quadwords) - SVE_PT_SVE_OFFSET;
    if (!quadwords || size > SLOT_VECTORS_SIZE ||
        !regset_read(tid, NT_FPREGSET, &floats, sizeof floats))
        return;
    header.flags |= SVE_PT_REGS_SVE;
    AUTO(mem_drop)
    struct vectors *vectors = vectors_new(NT_ARM_SVE, SVE_PT_SIZE(quadwords, header.flags));
    if (how == VECTORS_PARKED_BUT_FFR) {
        regset_read(tid, NT_ARM_SVE, vectors->set, vectors->size);
        size -= SVE_PT_SVE_FFR_SIZE(quadwords);
    }
    memcpy(vectors->set, &header, sizeof header);
    memcpy(vectors->set + SVE_PT_SVE_OFFSET, parked, size);
    memcpy(vectors->set + SVE_PT_SVE_FPSR_OFFSET(quadwords), &floats.fpsr, sizeof floats.fpsr);
    memcpy(vectors->set + SVE_PT_SVE_FPCR_OFFSET(quadwords), &floats.fpcr, sizeof floats.fpcr);
    a64_restore_vectors(tid, vectors);
}

void a64_finish_syscall(struct regs *regs)
{
    regs->pc += INSN_SIZE;
}

/* Classifies x86-64 instructions. Conditions are evaluated from the registers, since the next
 * address cannot tell taken from not taken when a branch leads to the instruction after it. */
#include "cpu.h"

#include <Zydis/Zydis.h>
#include <err.h>
#include <errno.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/user.h>

/* The low four bits of a jcc opcode: three choose a test, and the lowest negates it. */
static bool flags_satisfy(uint64_t flags, unsigned code)
{
    bool carry = flags & ZYDIS_CPUFLAG_CF;
    bool zero = flags & ZYDIS_CPUFLAG_ZF;
    bool sign = flags & ZYDIS_CPUFLAG_SF;
    bool overflow = flags & ZYDIS_CPUFLAG_OF;
    bool parity = flags & ZYDIS_CPUFLAG_PF;
    bool less = sign != overflow;
    bool tests[] = {overflow, carry, zero, carry || zero, sign, parity, less, less || zero};
    return tests[code >> 1] != (code & 1);
}

static bool is_taken(const ZydisDecodedInstruction *decoded, const struct user_regs_struct *regs)
{
    uint64_t count = decoded->address_width == 32 ? (uint32_t)regs->rcx : regs->rcx;
    bool zero = regs->eflags & ZYDIS_CPUFLAG_ZF;
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_JRCXZ:
    case ZYDIS_MNEMONIC_JECXZ:
        return count == 0;
    case ZYDIS_MNEMONIC_LOOP:
        return count != 1;
    case ZYDIS_MNEMONIC_LOOPE:
        return count != 1 && zero;
    case ZYDIS_MNEMONIC_LOOPNE:
        return count != 1 && !zero;
    default:
        return flags_satisfy(regs->eflags, decoded->opcode & 0xfU);
    }
}

static struct instruction classify(const ZydisDecodedInstruction *decoded,
                                   const struct user_regs_struct *regs)
{
    uint64_t here = regs->rip;
    uint64_t after = here + decoded->length;
    bool direct = decoded->raw.imm[0].is_relative;
    uint64_t target = direct ? after + (uint64_t)decoded->raw.imm[0].value.s : 0;

    switch (decoded->meta.category) {
    case ZYDIS_CATEGORY_COND_BR:
        if (is_taken(decoded, regs))
            return branch(here, "taken", target, target);
        return branch(here, "not-taken", target, after);
    case ZYDIS_CATEGORY_UNCOND_BR:
        return branch(here, direct ? "jump" : "ijump", target, target);
    case ZYDIS_CATEGORY_CALL:
        return branch(here, direct ? "call" : "icall", target, target);
    case ZYDIS_CATEGORY_RET:
        return (struct instruction){.address = here, .branch = "return"};
    case ZYDIS_CATEGORY_SYSCALL:
        return (struct instruction){.address = here};
    case ZYDIS_CATEGORY_STRINGOP:
        return (struct instruction){.address = here, .next = after, .repeats = true};
    default:
        return (struct instruction){.address = here, .next = after};
    }
}

/* Reads aligned words, so that the end of a mapping cuts none in two. */
static bool decode(pid_t tid, uint64_t address, ZydisDecodedInstruction *out)
{
    long words[3];
    size_t skipped = address % sizeof(long);
    size_t size = 0;
    for (; size < sizeof words; size += sizeof(long)) {
        errno = 0;
        words[size / sizeof(long)] = ptrace(PTRACE_PEEKTEXT, tid, address - skipped + size, NULL);
        if (errno != 0)
            break;
    }
    if (size == 0)
        return false;

    ZydisDecoder decoder;
    if (ZYAN_FAILED(ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64)))
        errx(1, "cannot start Zydis");
    return ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, (char *)words + skipped,
                                                      size - skipped, out));
}

bool cpu_next_instruction(pid_t tid, struct instruction *out)
{
    struct user_regs_struct regs;
    if (ptrace(PTRACE_GETREGS, tid, NULL, &regs) != 0)
        return false;

    ZydisDecodedInstruction decoded;
    if (decode(tid, regs.rip, &decoded))
        *out = classify(&decoded, &regs);
    else /* It must fault. If it runs after all, the step will not match. */
        *out = (struct instruction){.address = regs.rip, .next = regs.rip};
    return true;
}

bool cpu_is_programs_trap(const siginfo_t *stop)
{
    return stop->si_code == SI_KERNEL || stop->si_code <= SI_USER;
}

void cpu_finish_step(pid_t tid, const struct instruction *ran)
{
    (void)tid;
    (void)ran;
}

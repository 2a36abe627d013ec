/* Classifies AArch64 instructions. Conditions are evaluated from the registers, since the next
 * address cannot tell taken from not taken when a branch leads to the instruction after it. */
#include "cpu.h"

#include "exclusive.h"

#include <elf.h>
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

/* Three bits choose a test, and the lowest negates any but the last. */
static bool flags_satisfy(uint64_t pstate, unsigned code)
{
    bool negative = pstate >> 31 & 1;
    bool zero = pstate >> 30 & 1;
    bool carry = pstate >> 29 & 1;
    bool overflow = pstate >> 28 & 1;
    bool tests[] = {zero,
                    carry,
                    negative,
                    overflow,
                    carry && !zero,
                    negative == overflow,
                    negative == overflow && !zero};
    return code >= 14 || tests[code >> 1] != (code & 1);
}

static uint64_t target_of(uint64_t here, uint32_t word, unsigned low, unsigned count)
{
    int32_t distance = (int32_t)(word << (32 - low - count)) >> (32 - count);
    return here + (uint64_t)(4 * (int64_t)distance);
}

static struct instruction conditional(uint64_t here, uint64_t target, bool is_taken)
{
    return branch(here, is_taken ? "taken" : "not-taken", target, is_taken ? target : here + 4);
}

static struct instruction classify(uint32_t word, const struct user_regs_struct *regs)
{
    static const char *const indirect[] = {"ijump", "icall", "return", NULL};
    uint64_t here = regs->pc;
    uint64_t tested = (word & 31) == 31 ? 0 : regs->regs[word & 31];
    bool is_negated = word >> 24 & 1;
    if ((word >> 26 & 31) == 5) {
        uint64_t target = target_of(here, word, 0, 26);
        return branch(here, word >> 31 ? "call" : "jump", target, target);
    }
    if (word >> 24 == 0x54)
        return conditional(here, target_of(here, word, 5, 19),
                           flags_satisfy(regs->pstate, word & 15));
    if ((word >> 25 & 63) == 0x1a)
        return conditional(here, target_of(here, word, 5, 19),
                           !(word >> 31 ? tested : (uint32_t)tested) != is_negated);
    if ((word >> 25 & 63) == 0x1b)
        return conditional(here, target_of(here, word, 5, 14),
                           (tested >> (word >> 31 << 5 | (word >> 19 & 31)) & 1) == is_negated);
    if (word >> 25 == 0x6b)
        return branch(here, indirect[word >> 21 & 3], 0, 0);
    return (struct instruction){.address = here, .next = word >> 24 == 0xd4 ? 0 : here + 4};
}

static uint32_t word_at(pid_t tid, uint64_t address)
{
    errno = 0;
    uint64_t words = (uint64_t)ptrace(PTRACE_PEEKTEXT, tid, address & ~UINT64_C(7), NULL);
    return errno ? 0 : (uint32_t)(words >> address % 8 * 8);
}

bool cpu_next_instruction(pid_t tid, struct instruction *out)
{
    struct user_regs_struct regs;
    if (ptrace(PTRACE_GETREGSET, tid, (long)NT_PRSTATUS, &(struct iovec){&regs, sizeof regs}) != 0)
        return false;
    uint32_t word = word_at(tid, regs.pc);
    *out = classify(word, &regs);
    out->word = word;
    out->retries = out->target && is_store_exclusive(word_at(tid, regs.pc - 4));
    return true;
}

/* The trap after a system call claims to be from kill, but from no process. */
bool cpu_is_programs_trap(const siginfo_t *stop)
{
    return stop->si_code == TRAP_BRKPT || (stop->si_code <= SI_USER && stop->si_pid);
}

void cpu_finish_step(pid_t tid, const struct instruction *ran)
{
    exclusive_finish_step(tid, ran->word);
}

#include "cpu.h"

#include "arch/x86_64/registers.h"
#include "require.h"

#include <Zydis/Zydis.h>

const uint64_t cpu_status_flags = ZYDIS_CPUFLAG_CF | ZYDIS_CPUFLAG_PF | ZYDIS_CPUFLAG_AF |
                                  ZYDIS_CPUFLAG_ZF | ZYDIS_CPUFLAG_SF | ZYDIS_CPUFLAG_OF;
const uint64_t cpu_trap_flag = ZYDIS_CPUFLAG_TF;
const uint64_t cpu_red_zone = 128;

const bool cpu_may_trap_in_place = false;
const bool cpu_shapes_have_registers = true;
const bool cpu_lacks_event[EVENTS] = {[EVENT_OTHER_BASE] = true, [EVENT_SEQUENCE] = true};

bool cpu_runs_subject(void)
{
    return __builtin_cpu_supports("avx");
}

bool cpu_is_padding(struct bytes code)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction insn;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    for (size_t at = 0; at < code.size; at += insn.length) {
        ZyanStatus status =
            ZydisDecoderDecodeInstruction(&decoder, NULL, code.data + at, code.size - at, &insn);
        if (!ZYAN_SUCCESS(status) || insn.mnemonic != ZYDIS_MNEMONIC_NOP)
            return false;
    }
    return true;
}

static bool was_pushf(const struct process *process, const struct regs *before,
                      const struct regs *after)
{
    enum {
        PUSHF = 0x9c
    };
    uint8_t opcode;
    return after->gpr[RSP] == before->gpr[RSP] - 8 &&
           process_read(process, before->pc, &opcode, sizeof opcode) && opcode == PUSHF;
}

/* Both syscall and pushf copy the trap flag. Clearing it in the copy, before anything can pass it
 * on, keeps every comparison exact. */
void cpu_hide_step(const struct process *process, const struct regs *before, struct regs *after)
{
    if (after->syscall != NO_SYSCALL) {
        after->gpr[R11] &= ~cpu_trap_flag;
        REQUIRE(tracee_set_regs(process->pid, after), "cannot clear the trap flag in r11");
    } else if (was_pushf(process, before, after)) {
        uint64_t word;
        REQUIRE(process_read(process, after->gpr[RSP], &word, sizeof word), "no pushed flags");
        word &= ~cpu_trap_flag;
        REQUIRE(process_write(process, after->gpr[RSP], &word, sizeof word), "no pushed flags");
    }
}

bool cpu_accesses_memory(struct bytes code)
{
    (void)code;
    return true;
}

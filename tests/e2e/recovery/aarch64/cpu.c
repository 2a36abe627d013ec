#include "cpu.h"

#include "../../oracle/aarch64/exclusive.h"
#include "arch/aarch64/encode.h"
#include "require.h"

const uint64_t cpu_status_flags = UINT64_C(0xf) << 28;
const uint64_t cpu_trap_flag = 0;
const uint64_t cpu_red_zone = 128; /* the ABI has none, but perch writes nothing there either */

const bool cpu_may_trap_in_place = true;

/* A far operand borrows only the helper, so no point shows it. */
const bool cpu_lacks_event[EVENTS] = {
    [EVENT_DEAD_FLAGS] = true, [EVENT_ARENA_CROSSING] = true, [EVENT_FAR_OPERAND] = true};

/* Four registers and a base that moves give hundreds of combinations, most of them in code that is
 * translated for a thread that never comes. */
const bool cpu_shapes_have_registers = false;

bool cpu_runs_subject(void)
{
    return true;
}

bool cpu_is_padding(struct bytes code)
{
    for (size_t at = 0; at < code.size; at += INSN_SIZE)
        if (word_at(code.data + at) != NOP)
            return false;
    return true;
}

void cpu_hide_step(const struct process *process, const struct regs *before, struct regs *after)
{
    uint32_t word;
    REQUIRE(process_read(process, before->pc, &word, sizeof word), "no code");
    exclusive_finish_step(process->pid, word);
    if (is_store_exclusive(word))
        REQUIRE(tracee_get_regs(process->pid, after), "no registers");
}

bool cpu_accesses_memory(struct bytes code)
{
    return IS(word_at(code.data), 0x0a000000, 0x08000000);
}

#include "profile/instructions.h"

struct bytes location_code(struct location location)
{
    const struct trace_block *block = location_block(location);
    if (!block)
        return (struct bytes){0};
    size_t offset = location.address - block->start;
    return (struct bytes){block->bytes + offset, block->size - offset};
}

size_t instruction_size(struct location location)
{
    struct bytes code = location_code(location);
    const struct isa *isa = isa_named(location.binary->cpu);
    struct insn insn = {0};
    if (isa && code.size)
        isa->decode(code, location.address, &insn);
    return insn.size ? insn.size : code.size;
}

uint64_t instructions_between(struct location start, addr_t end)
{
    uint64_t count = 0;
    each_instruction (at, start, end)
        count++;
    return count;
}

struct location branch_ending_at(struct location last_byte)
{
    const struct trace_block *block = location_block(last_byte);
    if (block && block->branch_size && block->start + block->size == last_byte.address + 1)
        last_byte.address -= block->branch_size - 1U;
    return last_byte;
}

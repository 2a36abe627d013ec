/* Counts the blocks that run: perch run -t ./count_blocks.so -- ls */
#include <perch/tool.h>

static void count(struct perch_block *block)
{
    perch_count(perch_block_insn(block, 0), perch_counter("blocks"), 1);
}

void perch_tool_start(void)
{
    perch_on_block(count);
}

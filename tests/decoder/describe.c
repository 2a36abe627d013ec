/* Reads AArch64 words from standard input, and prints what perch's decoder makes of each:
 * its role, its kind of branch, its target's distance from the PC or the PC's page, and the set of
 * registers that it uses. */
#include "arch/isa.h"

#include <inttypes.h>
#include <stdio.h>

int main(void)
{
    const addr_t page = UINT64_C(0x5555000000);
    const addr_t pc = page + 0x124;
    for (uint8_t word[4]; fread(word, sizeof word, 1, stdin) == 1;) {
        struct insn insn;
        isa_aarch64.decode((struct bytes){word, sizeof word}, pc, &insn);
        printf("%d %d ", insn.role == INSN_NATIVE, insn.branch);
        if (insn.target)
            printf("%" PRId64, (int64_t)(insn.target - (insn.is_page ? page : pc)));
        else
            putchar('-');
        printf(" %" PRIu32 "\n", insn.uses);
    }
    return ferror(stdin) || fflush(stdout);
}

/* No bit changes in the vector registers, those of SVE included, or in the rounding mode. Any
 * system call that perch made in the middle would cut the scalable ones short. */
#include "hazard.h"

#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/prctl.h>

enum {
    LONGEST_VECTOR = 256,
    ROUND_TO_ZERO = 3 << 22,
};

void branch_with_fixed_vectors(const uint8_t *pattern, uint8_t *after, uint64_t fpcr);
void branch_with_scalable_vectors(const uint8_t *pattern, uint8_t *after, uint64_t fpcr);

static _Alignas(16) uint8_t pattern[34 * LONGEST_VECTOR], after[sizeof pattern];
static size_t scalable_length;

static void check_state(void)
{
    branch_with_fixed_vectors(pattern, after, ROUND_TO_ZERO);
    CHECK(memcmp(pattern, after, (size_t)32 * 16) == 0);
    if (!scalable_length)
        return;
    branch_with_scalable_vectors(pattern, after, ROUND_TO_ZERO);
    CHECK(memcmp(pattern, after, 34 * scalable_length) == 0);
}

int main(void)
{
    for (size_t i = 0; i < sizeof pattern; i++)
        pattern[i] = (uint8_t)random();
    if (getauxval(AT_HWCAP) & HWCAP_SVE) {
        scalable_length = (size_t)prctl(PR_SVE_SET_VL, LONGEST_VECTOR) & PR_SVE_VL_LEN_MASK;
        hazard_must_trace("branch_with_scalable_vectors");
    }
    hazard_must_trace("branch_with_fixed_vectors");
    hazard_repeat(check_state);
    return hazard_passed();
}

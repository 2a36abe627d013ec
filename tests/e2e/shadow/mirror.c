/* Sets the shadow of what the function `touch` writes, and answers for `is_marked`. Its options are
 * bytes and granule. */
#include <perch/tool.h>

#include <stdlib.h>
#include <string.h>

static perch_shadow_id shadow;
static size_t bytes;
static size_t granule;

static void on_insn(struct perch_insn *insn)
{
    perch_addr pc = perch_insn_address(insn);
    const struct perch_function *function =
        perch_function_at(perch_module_at(perch_insn_process(insn), pc), pc);
    const struct perch_access *access = perch_insn_access(insn, 0);
    if (function && !strcmp(function->symbol, "touch") && access && access->writes)
        perch_fill(insn, perch_shadow_address(shadow, access->address), bytes, 1);
}

/* It looks from within the target, and the program prints what it finds. */
PERCH_HANDLER static void answer(struct perch_state *state)
{
    const perch_shadow_id *id = perch_shared(state);
    perch_return(state, *(uint8_t *)perch_shadow(state, *id, perch_get(state, PERCH_ARGUMENT)));
}

void perch_tool_start(void)
{
    bytes = strtoul(perch_option("bytes"), NULL, 10);
    granule = strtoul(perch_option("granule"), NULL, 10);
    *(perch_shadow_id *)perch_shared_new(sizeof shadow) = shadow = perch_shadow_new(bytes, granule);
    perch_on_insn(on_insn);
    perch_wrap("is_marked", answer, NULL, 0);
}

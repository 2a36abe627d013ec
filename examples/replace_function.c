/* Has rand() return 1, 2, 3 and so on, across all threads:
 *     perch run -t ./replace_function.so -- ./game */
#include <perch/tool.h>

PERCH_HANDLER static void next_number(struct perch_state *state)
{
    uint32_t *last = perch_shared(state);
    perch_return(state, __atomic_add_fetch(last, 1, __ATOMIC_RELAXED) & INT32_MAX);
}

void perch_tool_start(void)
{
    perch_shared_new(sizeof(uint32_t));
    perch_override("rand", next_number, 0);
}

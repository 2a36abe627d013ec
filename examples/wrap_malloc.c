/* Adds up what is asked of malloc: perch run -t ./wrap_malloc.so -- ls */
#include <perch/tool.h>

PERCH_HANDLER static void before(struct perch_state *state)
{
    perch_tally(state, perch_data(state), perch_argument(state, 0));
}

void perch_tool_start(void)
{
    perch_wrap("malloc", before, NULL, perch_counter("bytes"));
}

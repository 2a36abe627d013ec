/* Counts the calls of one function, but only while another is under way. A response at the entry of
 * the outer one inserts the probe, for all threads, and one at its return removes it:
 *     perch run -t ./switch_probes.so,count=malloc,during=reload_config -p 1234 */
#include <perch/tool.h>

PERCH_HANDLER static void insert(struct perch_state *state)
{
    perch_switch(state, perch_data(state), true);
}

PERCH_HANDLER static void withdraw(struct perch_state *state)
{
    perch_switch(state, perch_data(state), false);
}

void perch_tool_start(void)
{
    const char *inner = perch_option("count");
    const char *outer = perch_option("during");
    if (!inner || !outer) {
        perch_fail("give count=FUNCTION,during=FUNCTION", "two functions are needed");
        return;
    }
    perch_probe_id probe = PERCH_PROBE(.name = inner, .counter = perch_counter(inner), .is_off = 1);
    perch_wrap(outer, insert, withdraw, probe);
}

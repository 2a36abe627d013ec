/* A trace of every branch, as `perch record` writes it. */
#include "common.h"

void perch_tool_start(void)
{
    struct perch_trace_options options = {
        .size = sizeof options,
        .path = option_text("output"),
        .has_times = option_flag("times"),
        .function = option_text("in"),
        .slower_than = option_duration("slower-than"),
    };
    if (options.slower_than && !options.function)
        perch_fail("add in=FUNCTION", "slower-than needs a function whose calls it can time");
    else
        perch_trace_branches(&options);
}

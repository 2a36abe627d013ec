/* What a handler can import. The runtime's image ends with the distance to each from its entry. */
#pragma once

#define EACH_SERVICE(X)      \
    X(perch_pc)              \
    X(perch_jump)            \
    X(perch_argument)        \
    X(perch_return_address)  \
    X(perch_return)          \
    X(perch_call_data)       \
    X(perch_now)             \
    X(perch_read)            \
    X(perch_callers)         \
    X(perch_backtrace)       \
    X(perch_expect_faults)   \
    X(perch_hide_call)       \
    X(perch_can_call_again)  \
    X(perch_call_again)      \
    X(perch_condition_holds) \
    X(perch_shadow_clear)    \
    X(perch_tally)           \
    X(perch_emit)            \
    X(perch_thread_data)     \
    X(perch_switch)

#define EACH_IMPORT(X) EACH_SERVICE(X) X(memmove) X(memcpy) X(memset) X(memcmp)

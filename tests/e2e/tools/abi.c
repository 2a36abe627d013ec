/* What built tools and programs rely on. A structure may grow, and nothing else here may change. */
#include <perch/perch.h>
#include <perch/tool.h>

#define PIN(type, size, last, offset) \
    _Static_assert(sizeof(struct type) == (size) && offsetof(struct type, last) == (offset), #type)
#define IS(name, number) _Static_assert((name) == (number), #name)

PIN(perch_access, 32, anchor, 14);
PIN(perch_access, 32, is_ordered, 24);
PIN(perch_batch, 32, records, 24);
PIN(perch_datum, 4, size, 3);
PIN(perch_event, 64, backtrace, 56);
PIN(perch_flow, 24, constant, 16);
PIN(perch_function, 32, name, 24);
PIN(perch_inlined, 32, line, 24);
PIN(perch_marker, 48, arguments, 40);
PIN(perch_marker_argument, 24, is_in_memory, 19);
PIN(perch_probe_options, 96, is_off, 88);
PIN(perch_record, 16, words, 8);
PIN(perch_state, 360, process_data, 352);
PIN(perch_trace_options, 40, slower_than, 32);

PIN(perch_attach_options, 128, skip, 120);
PIN(perch_branch, 64, to_address, 56);
PIN(perch_dials, 48, skip, 40);
PIN(perch_edge, 48, kind, 40);
PIN(perch_facts, 72, is_complete, 68);
PIN(perch_location, 16, address, 8);
PIN(perch_progress, 56, cost, 48);
PIN(perch_traced_module, 16, build_id, 8);
PIN(perch_traced_thread, 24, command, 16);

IS(PERCH_INSEPARABLE, 512);
IS(PERCH_FROM_THREAD, 3);
IS(PERCH_IN_TEMPORARY, 6);
IS(PERCH_FLOW_REPEAT, 24);
IS(PERCH_GREATER, 15);
IS(PERCH_STACK_POINTER, 64);
IS(PERCH_ARGUMENT, 72);
IS(PERCH_SYSCALL_ARGUMENT, 80);
IS(PERCH_AT_CLASS, 4);
IS(PERCH_INLINE, 2);
IS(PERCH_EVENT_LAST_LOOK, 19);
IS(PERCH_BRANCH_RETURN, 6);
IS(PERCH_PERCENT, 10000);

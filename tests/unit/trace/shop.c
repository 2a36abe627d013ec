#include "shop.h"

enum {
    SHOP_MODULE = 1,
    LIBC_MODULE = 2,
};

static const uint8_t filler[16];

static void describe_code(struct trace_writer *writer)
{
    static const struct trace_block plt[] = {
        {SHOP(0x1000), 12, 6, BRANCH_INDIRECT_JUMP, 0, filler},
        {SHOP(0x1010), 6, 6, BRANCH_INDIRECT_JUMP, 0, filler},
        {SHOP(0x1016), 10, 5, BRANCH_JUMP, SHOP(0x1000), filler},
    };
    static const struct trace_block loop[] = {
        {SHOP(0x1100), 16, 5, BRANCH_CALL, SHOP(0x1200), filler},
        {SHOP(0x1110), 16, 2, BRANCH_CONDITIONAL, SHOP(0x1130), filler},
        {SHOP(0x1120), 16, 5, BRANCH_CALL, SHOP(0x1010), filler},
        {SHOP(0x1124), 12, 5, BRANCH_CALL, SHOP(0x1010), filler},
        {SHOP(0x1130), 16, 2, BRANCH_CONDITIONAL, SHOP(0x1100), filler},
        {SHOP(0x1140), 16, 1, BRANCH_RETURN, 0, filler},
    };
    static const struct trace_block sell = {SHOP(0x1200), 16, 1, BRANCH_RETURN, 0, filler};
    static const struct trace_block linker = {LIBC(0x500), 16, 2, BRANCH_INDIRECT_JUMP, 0, filler};
    static const struct trace_block print = {LIBC(0x600), 16, 1, BRANCH_RETURN, 0, filler};
    static const struct trace_code functions[] = {
        {SHOP_MODULE, 0, SHOP(0x1000), plt, COUNT_OF(plt)},
        {SHOP_MODULE, 0, SHOP(0x1100), loop, COUNT_OF(loop)},
        {SHOP_MODULE, 0, 0, &sell, 1},
        {LIBC_MODULE, 0, LIBC(0x4f0), &linker, 1},
        {LIBC_MODULE, 0, LIBC(0x600), &print, 1},
    };
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        trace_write_code(writer, &functions[i]);
}

struct trace_writer *shop_start(const struct scratch *scratch, struct bytes build_id)
{
    return shop_describe(start_trace(scratch), build_id);
}

struct trace_writer *shop_describe(struct trace_writer *writer, struct bytes build_id)
{
    const struct trace_module modules[] = {
        {SHOP_MODULE,
         1,
         {SHOP(0x1000), SHOP(0x2000)},
         0x1000,
         SHOP(0),
         0,
         "/opt/shop",
         build_id,
         "",
         0},
        {LIBC_MODULE, 1, {LIBC(0), LIBC(0x1000)}, 0, LIBC(0), 0, "/lib/libc.so.6", {0}, "", 0},
    };
    for (size_t i = 0; i < COUNT_OF(modules); i++)
        trace_write_module(writer, &modules[i]);
    describe_code(writer);
    return writer;
}

static struct wire_out parse_steps(const char *text)
{
    struct wire_out steps = {0};
    while (*text) {
        char letter = *text++;
        if (letter == 't' || letter == 'n') {
            vec_push(&steps, letter == 't' ? STEP_TAKEN : STEP_NOT_TAKEN);
        } else if (letter != ' ') {
            char *rest;
            addr_t address = strtoull(text, &rest, 16);
            put_target(&steps, letter == 's' ? SHOP(address) : LIBC(address));
            text = rest;
        }
    }
    return steps;
}

void shop_segment(struct trace_writer *writer, enum trace_edge start_edge, addr_t start,
                  const char *steps, addr_t end, enum trace_edge end_edge)
{
    AUTO(wire_drop) struct wire_out bytes = parse_steps(steps);
    assert_int_equal(trace_write_steps(writer, wire_written(&bytes)), bytes.count);
    trace_write_segment(writer, &(struct trace_segment){
                                    1, 1, 0, 2000000, start, end, start_edge, end_edge, {0}, {0}});
}

static void write_names(struct trace_writer *writer)
{
    static const struct trace_symbol symbols[] = {
        {SHOP_MODULE, {SHOP(0x1010), SHOP(0x1020)}, "puts@plt"},
        {SHOP_MODULE, {SHOP(0x1100), SHOP(0x1150)}, "main"},
        {SHOP_MODULE, {SHOP(0x1200), SHOP(0x1210)}, "_ZN4shop4sellEi"},
    };
    static const struct trace_line lines[] = {
        {SHOP_MODULE, {SHOP(0x1100), SHOP(0x1110)}, "/src/shop.cc", 10},
        {SHOP_MODULE, {SHOP(0x1110), SHOP(0x1120)}, "/src/shop.cc", 11},
    };
    for (size_t i = 0; i < COUNT_OF(symbols); i++)
        trace_write_symbol(writer, &symbols[i]);
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        trace_write_line(writer, &lines[i]);
}

void shop_record(const struct scratch *scratch, struct bytes build_id)
{
    struct trace_writer *writer = shop_start(scratch, build_id);
    /* The first call to puts binds it, and the second is cut in two in the middle of a block. */
    shop_segment(writer, TRACE_EDGE_WINDOW, SHOP(0x1100),
                 "s1110 n t s1016 t l500 l600 s1130 t s1110 n", SHOP(0x1124), TRACE_EDGE_CONTINUED);
    trace_writer_flush(writer);
    shop_segment(writer, TRACE_EDGE_CONTINUED, SHOP(0x1124), "t l600 s1130 t s1110 t n",
                 SHOP(0x1144), TRACE_EDGE_GAP);
    trace_write_gap(writer,
                    &(struct trace_gap){1, 3000000, 3004000, SHOP(0x1144), "writable_code"});
    trace_write_gap(writer, &(struct trace_gap){1, 3100000, 3101000, 0, "writable_code"});
    trace_write_loss(writer, &(struct trace_loss){1, 3200000, "ring_full"});
    trace_write_window(writer, &(struct trace_window){1, 1500000, 3500000, 50000, 0, 0});
    trace_writer_flush(writer);
    write_names(writer);
    trace_write_thread(writer, &(struct trace_thread){1, 1, 101, "till\x1b[2J\xff"});
    finish_trace(writer);
}

void shop_record_edges(const struct scratch *scratch)
{
    static const struct trace_count counts[] = {
        {SHOP(0x1006), LIBC(0x500), 1, BRANCH_INDIRECT_JUMP, true},
        {SHOP(0x1010), SHOP(0x1016), 1, BRANCH_INDIRECT_JUMP, true},
        {SHOP(0x1010), LIBC(0x600), 1, BRANCH_INDIRECT_JUMP, true},
        {SHOP(0x101b), SHOP(0x1000), 1, BRANCH_JUMP, true},
        {SHOP(0x110b), SHOP(0x1200), 2, BRANCH_CALL, true},
        {SHOP(0x111e), SHOP(0x1120), 2, BRANCH_CONDITIONAL, false},
        {SHOP(0x111e), SHOP(0x1130), 1, BRANCH_CONDITIONAL, true},
        {SHOP(0x112b), SHOP(0x1010), 2, BRANCH_CALL, true},
        {SHOP(0x113e), SHOP(0x1100), 2, BRANCH_CONDITIONAL, true},
        {SHOP(0x113e), SHOP(0x1140), 1, BRANCH_CONDITIONAL, false},
        {SHOP(0x120f), SHOP(0x1110), 3, BRANCH_RETURN, true},
        {LIBC(0x50e), LIBC(0x600), 1, BRANCH_INDIRECT_JUMP, true},
        {LIBC(0x60f), SHOP(0x1130), 2, BRANCH_RETURN, true},
    };
    static const struct trace_count more = {SHOP(0x110b), SHOP(0x1200), 1, BRANCH_CALL, true};
    struct trace_writer *writer = start_trace_as(
        scratch, (struct trace_recording){.mode = TRACE_MODE_EDGES, .budget = 10000});
    trace_write_process(
        writer, &(struct trace_process){.id = 2, .pid = 200, .command = "worker", .code_of = 1});
    trace_write_thread(writer, &(struct trace_thread){2, 2, 201, "worker"});
    shop_describe(writer, SHOP_BUILD_ID);
    trace_write_counts(writer, &(struct trace_counts){2, 0, 2000000, counts, COUNT_OF(counts)});
    trace_write_window(writer, &(struct trace_window){1, 1500000, 3500000, 50000, 0, 0});
    trace_write_cost(writer, &(struct trace_cost){.time = 4000000,
                                                  .target_cpu = 1000000,
                                                  .recorder_cpu = 900000,
                                                  .budget = 10000});
    trace_writer_flush(writer);
    trace_write_counts(writer, &(struct trace_counts){2, 0, 5000000, &more, 1});
    trace_write_cost(writer, &(struct trace_cost){8000000, 200000000, 2000000, 1000000, 20000,
                                                  3000000, 60000000, 5, 95});
    write_names(writer);
    finish_trace(writer);
}

void shop_record_stamped(const struct scratch *scratch)
{
    static const uint64_t callers[] = {SHOP(0x1110), LIBC(0x520), 0};
    static const uint64_t times[] = {2000100, 2000200, 2000500, 2000600, 2001000};
    struct wire_series series[2] = {0};
    for (size_t i = 0; i < COUNT_OF(callers); i++)
        wire_series_add(&series[0], callers[i]);
    for (size_t i = 0; i < COUNT_OF(times); i++)
        wire_series_add(&series[1], times[i]);

    struct trace_writer *writer = shop_describe(
        start_trace_as(scratch, (struct trace_recording){.has_stamps = true}), SHOP_BUILD_ID);
    AUTO(wire_drop) struct wire_out steps = parse_steps("s1110 t t s1110 n t l600 s1130 n");
    trace_write_function(
        writer, &(struct trace_function){LIBC_MODULE, {LIBC(0x51f), LIBC(0x520)}, LIBC(0x4f0)});
    assert_int_equal(trace_write_steps(writer, wire_written(&steps)), steps.count);
    trace_write_segment(writer, &(struct trace_segment){
                                    1, 1, 0, 2002000, SHOP(0x1200), SHOP(0x1144), TRACE_EDGE_WINDOW,
                                    TRACE_EDGE_WINDOW, wire_written(&series[0].out),
                                    wire_written(&series[1].out)});
    trace_write_window(writer, &(struct trace_window){1, 1500000, 3500000, 50000, 0, 0});
    write_names(writer);
    finish_trace(writer);
    for (size_t i = 0; i < COUNT_OF(series); i++)
        vec_free(&series[i].out);
}

void shop_record_sum(const struct scratch *scratch)
{
    AUTO(scratch_drop) struct scratch part = scratch_new();
    shop_record_stamped(&part);
    AUTO(outcome_drop)
    struct outcome merge = RUN_TO(scratch->fd, merge, part.path, part.path, "-o-");
    assert_int_equal(merge.status, 0);
}

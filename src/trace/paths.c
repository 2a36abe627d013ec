#include "trace/paths.h"

static addr_t get_address(struct paths *paths)
{
    return paths->addresses[wire_get_at_most(&paths->segments, (uint32_t)paths->address_count - 1)];
}

bool paths_next(struct paths *paths, struct trace_segment *segment, struct tokens *tokens)
{
    struct wire_in *in = &paths->segments;
    if (!in->rest.size)
        return false;
    segment->thread = wire_get_u32(in);
    segment->window = wire_get_u32(in);
    segment->generation = wire_get_u32(in);
    segment->time = paths->last_time = wire_get_near(in, paths->last_time);
    segment->start = get_address(paths);
    segment->end = get_address(paths);
    segment->start_edge = wire_get_at_most(in, TRACE_EDGES - 1);
    segment->end_edge = wire_get_at_most(in, TRACE_EDGES - 1);

    struct bytes bytes = wire_get_raw(&paths->tokens, wire_get_at_most(in, PATHS_MAX_TOKEN_BYTES));
    wire_require(in, bytes.size > 0);
    segment->callers = paths->version < 3 ? (struct bytes){0} : wire_get_bytes(in);
    segment->stamps = paths->version < 3 ? (struct bytes){0} : wire_get_bytes(in);
    if (in->bad)
        return false;
    *tokens = (struct tokens){paths, bytes.data, bytes.data + bytes.size - 1, segment->end};
    return true;
}

void paths_rewind(struct paths *paths)
{
    paths->segments = (struct wire_in){.rest = paths->all_segments};
    paths->tokens = (struct wire_in){.rest = paths->all_tokens};
    paths->last_time = 0;
}

static bool segments_fit(struct paths *paths)
{
    struct trace_segment segment;
    struct tokens tokens;
    while (paths_next(paths, &segment, &tokens))
        continue;
    return !paths->segments.bad && !paths->tokens.rest.size;
}

bool paths_begin(struct paths *paths, struct bytes body, uint32_t version)
{
    struct wire_in in = {.rest = body};
    paths->version = version;
    paths->address_count = 1 + wire_get_at_most(&in, PATHS_MAX_ADDRESSES - 1);
    paths->addresses[0] = 0;
    for (size_t i = 1; i < paths->address_count && !in.bad; i++)
        paths->addresses[i] = wire_get_near(&in, paths->addresses[i - 1]);
    paths->all_segments = wire_get_bytes(&in);
    paths->all_tokens = in.rest;

    paths_rewind(paths);
    if (in.bad || !segments_fit(paths))
        return false;
    paths_rewind(paths);
    return true;
}

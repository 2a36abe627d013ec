#include "story.h"

#include "trace/scan.h"

enum event {
    EVENT_BEGIN = STEP_NOT_TAKEN + 1,
    EVENT_END,
    EVENT_TARGET,
};

static void add_edge(struct story *story, enum event event, addr_t pc, enum trace_edge edge)
{
    wire_put_number(&story->events, event);
    wire_put_number(&story->events, pc);
    wire_put_number(&story->events, edge);
}

void story_begin(struct story *story, addr_t pc, enum trace_edge edge)
{
    add_edge(story, EVENT_BEGIN, pc, edge);
}

void story_end(struct story *story, addr_t pc, enum trace_edge edge)
{
    add_edge(story, EVENT_END, pc, edge);
}

void story_outcome(struct story *story, enum step_tag outcome)
{
    wire_put_number(&story->events, outcome);
}

void story_target(struct story *story, addr_t target)
{
    wire_put_number(&story->events, EVENT_TARGET);
    wire_put_number(&story->events, target);
}

static void read_begin(void *story, const struct catalog_thread *thread, addr_t pc,
                       enum trace_edge edge)
{
    (void)thread;
    story_begin(story, pc, edge);
}

static void read_end(void *story, const struct catalog_thread *thread, addr_t pc,
                     enum trace_edge edge)
{
    (void)thread;
    story_end(story, pc, edge);
}

static enum replay_fault read_steps(void *story, const struct catalog_thread *thread,
                                    struct replay *replay, struct tokens tokens)
{
    (void)thread, (void)replay;
    for (struct token token = {0}; !token.last;) {
        token = tokens_next(&tokens);
        if (!token.outcomes)
            return REPLAY_BAD_TOKEN;
        for (unsigned rest = token.outcomes; rest != TOKEN_EMPTY; rest >>= 1)
            story_outcome(story, rest & 1);
        if (!token.last && token.outcomes < TOKEN_FULL)
            story_target(story, token.address);
    }
    return REPLAY_OK;
}

static uint64_t count_losses(const struct trace *trace, const char *name)
{
    vec_each (reason, &trace->catalog.losses.all)
        if (!strcmp(reason->name, name))
            return reason->count;
    return 0;
}

struct story story_read(const struct scratch *file)
{
    AUTO(trace_drop) struct trace *trace = open_trace(file);
    struct story story = {.overflows = count_losses(trace, "ring_full"),
                          .corruptions = count_losses(trace, "corrupted")};
    struct scan_visitor visitor = {
        .context = &story, .begin = read_begin, .end = read_end, .segment = read_steps};
    struct scan_totals totals = trace_scan(trace, &visitor);
    assert_true(trace_is_complete(trace, &totals));
    assert_int_equal(totals.bad_segments, 0);
    assert_int_equal(totals.broken_joins, 0);
    return story;
}

void story_drop(struct story *story)
{
    vec_free(&story->events);
}

void assert_same_story(const struct story *a, const struct story *b)
{
    assert_int_equal(a->overflows, b->overflows);
    assert_int_equal(a->corruptions, b->corruptions);
    assert_int_equal(a->events.count, b->events.count);
    assert_true(!memcmp(a->events.items, b->events.items, a->events.count));
}

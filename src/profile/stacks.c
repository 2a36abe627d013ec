#include "profile/stacks.h"

#include "profile/tally.h"

enum {
    DEEPEST = 1 << 20, /* a program can call for ever and never return */
    DEEPEST_SEARCH = 1 << 10,
    LONGEST_TAIL = 8,
    MOST_CALLERS = 1 << 12,
};

/* Where a block or an address is. */
struct whereabouts {
    struct location function;
    bool is_stub;
};

struct stack {
    VEC(struct frame) frames;
    uint64_t time; /* of the latest stamp */
    bool is_new;   /* a stretch has begun, and its first segment is to come */
};

/* Two functions that are parts of one, such as its hot and its cold part. */
struct kinship {
    struct pair {
        struct location one;
        struct location other;
    } key;
    bool holds;
};

struct follower {
    const struct catalog *catalog;
    const struct stacks_visitor *visitor;
    struct stack *stacks; /* by the thread's index */
    TALLY(struct kinship) kinships;
    struct map caches; /* by space: the whereabouts of each of its blocks */

    /* Of the segment at hand. */
    const struct catalog_thread *thread;
    struct stack *stack;
    struct whereabouts *cache;
    struct wire_in stamps;
    uint64_t last_stamp;
    struct location run_start;
    bool is_counted;
};

static struct whereabouts nowhere(const struct follower *f)
{
    return (struct whereabouts){{&f->catalog->unknown, 0}, false};
}

static struct whereabouts find(const struct follower *f, struct location location)
{
    if (location.binary == &f->catalog->unknown)
        return nowhere(f);
    struct function function = function_at(location);
    return (struct whereabouts){function.start, function_is_plt_stub(function)};
}

static struct location locate(const struct follower *f, const struct linked_block *block,
                              addr_t address)
{
    return catalog_locate(f->catalog, f->thread->process->space, block, address);
}

static struct whereabouts find_destination(struct follower *f, const struct replayed_branch *branch)
{
    if (!branch->next)
        return find(f, locate(f, NULL, branch->to));
    struct whereabouts *known =
        &f->cache[branch->next - f->thread->process->space->blocks.all.items];
    if (!known->function.binary)
        *known = find(f, module_locate(branch->next->module, branch->to));
    return *known;
}

static void push(struct follower *f, struct whereabouts where, struct frame frame)
{
    struct stack *stack = f->stack;
    frame.function = where.function;
    frame.is_stub = where.is_stub;
    frame.is_wanted = (stack->frames.count && vec_last(&stack->frames)->is_wanted) ||
                      location_is_in_wanted_function(where.function);
    vec_push(&stack->frames, frame);
    struct frame *top = vec_last(&stack->frames);
    if (f->visitor->enter)
        f->visitor->enter(f->visitor->context, top, stack->frames.count > 1 ? top - 1 : NULL,
                          f->is_counted);
}

static void pop_to(struct follower *f, size_t depth, bool were_left)
{
    struct stack *stack = f->stack;
    for (; stack->frames.count > depth; stack->frames.count--)
        if (f->visitor->leave)
            f->visitor->leave(f->visitor->context, f->thread, vec_last(&stack->frames), stack->time,
                              were_left);
}

static void start_from_nowhere(struct follower *f, struct whereabouts where)
{
    pop_to(f, 0, false);
    push(f, nowhere(f), (struct frame){.since = f->stack->time});
    push(f, where, (struct frame){.since = f->stack->time});
}

/* Only parts of one function have a direct jump into the middle of one another, or a conditional
 * one. */
static void find_kinships(struct follower *f, const struct catalog_space *space)
{
    vec_each (block, &space->blocks.all) {
        if (block->kind != BRANCH_JUMP && block->kind != BRANCH_CONDITIONAL)
            continue;
        struct location target = module_locate(block->module, block->target);
        struct location from = function_at(block_locate_branch(block)).start;
        struct location to = function_at(target).start;
        if (location_equal(from, to) || (block->kind == BRANCH_JUMP && location_equal(to, target)))
            continue;
        tally_get(&f->kinships, (&(struct pair){from, to}))->holds = true;
        tally_get(&f->kinships, (&(struct pair){to, from}))->holds = true;
    }
}

/* These three return the depth up to and including the frame, or 0. */
static size_t depth_of_function(const struct stack *stack, struct location function, size_t floor)
{
    for (size_t depth = stack->frames.count; depth > floor; depth--)
        if (location_equal(stack->frames.items[depth - 1].function, function))
            return depth;
    return 0;
}

static size_t search_floor(const struct stack *stack)
{
    return stack->frames.count - MIN(stack->frames.count, DEEPEST_SEARCH);
}

static size_t depth_of_kin(struct follower *f, struct location function)
{
    const struct stack *stack = f->stack;
    for (size_t depth = stack->frames.count, floor = search_floor(stack); depth > floor; depth--) {
        struct pair pair = {stack->frames.items[depth - 1].function, function};
        if (location_equal(pair.one, function) || tally_get(&f->kinships, &pair)->holds)
            return depth;
    }
    return 0;
}

static size_t depth_returning_to(const struct stack *stack, addr_t address)
{
    for (size_t depth = stack->frames.count, floor = search_floor(stack); depth > floor; depth--)
        if (stack->frames.items[depth - 1].returns_to == address)
            return depth;
    return 0;
}

/* The depth below the innermost frame that is no tail. */
static size_t depth_below_call(const struct stack *stack)
{
    size_t depth = stack->frames.count - 1;
    while (depth && stack->frames.items[depth].is_tail)
        depth--;
    return depth;
}

static void jump(struct follower *f, struct whereabouts where, struct location site,
                 bool may_unwind)
{
    struct stack *stack = f->stack;
    if (location_equal(vec_last(&stack->frames)->function, where.function))
        return;
    size_t landing = may_unwind ? depth_of_kin(f, where.function) : 0;
    if (landing)
        pop_to(f, landing, true);
    struct frame top = *vec_last(&stack->frames);
    size_t below = depth_below_call(stack);
    size_t depth = depth_of_function(stack, where.function, below);
    if (depth) {
        pop_to(f, depth, true);
    } else if (top.is_stub || stack->frames.count - below > LONGEST_TAIL) {
        pop_to(f, stack->frames.count - 1, true);
        push(f, where, top);
    } else {
        push(f, where, (struct frame){.site = site, .is_tail = true, .was_entered = true});
    }
}

static void return_to(struct follower *f, struct whereabouts where, struct location site,
                      addr_t address, bool is_entry)
{
    struct stack *stack = f->stack;
    size_t depth = address ? depth_returning_to(stack, address) : 0;
    struct frame left = stack->frames.items[depth_below_call(stack)];
    pop_to(f, depth ? depth - 1 : depth_below_call(stack), true);
    if (!depth && left.may_hide_caller) {
        left.may_hide_caller = false;
        push(f, where, left);
        return;
    }
    if (stack->frames.count && (depth || is_entry || depth_of_kin(f, where.function)))
        jump(f, where, site, !depth && !is_entry);
    else
        start_from_nowhere(f, where);
}

static void take_stamp(struct follower *f)
{
    if (!f->stamps.rest.size)
        return;
    struct stack *stack = f->stack;
    f->last_stamp = wire_get_near(&f->stamps, f->last_stamp);
    stack->time = MAX(stack->time, f->last_stamp);
    for (size_t i = stack->frames.count; i-- && !stack->frames.items[i].since;)
        stack->frames.items[i].since = stack->time;
}

static void end_run(struct follower *f, struct location end)
{
    if (f->visitor->run && f->is_counted && end.binary == f->run_start.binary &&
        end.address > f->run_start.address)
        f->visitor->run(f->visitor->context, vec_last(&f->stack->frames), f->run_start,
                        end.address);
}

static void follow_branch(void *context, const struct replayed_branch *branch)
{
    struct follower *f = context;
    const struct linked_block *block = branch->block;
    if (!branch->taken)
        return;
    end_run(f, module_locate(block->module, block->end));
    f->run_start = locate(f, branch->next, branch->to);

    struct whereabouts where = find_destination(f, branch);
    struct location site = module_locate(block->module, block->end - 1);
    bool is_entry = where.function.address == f->run_start.address;
    if (block->kind == BRANCH_RETURN) {
        take_stamp(f);
        return_to(f, where, site, branch->to, is_entry);
    } else if (block->kind != BRANCH_CALL && block->kind != BRANCH_INDIRECT_CALL) {
        jump(f, where, site, block->kind == BRANCH_INDIRECT_JUMP && !is_entry);
    } else if (f->stack->frames.count >= DEEPEST) {
        take_stamp(f);
        start_from_nowhere(f, where);
    } else {
        take_stamp(f);
        push(f, where,
             (struct frame){.site = site,
                            .returns_to = block->end,
                            .since = f->stack->time,
                            .was_entered = true});
    }
}

/* Whether the frame at the depth returns there. If so the depth moves past it and its tails. */
static bool keep_frame(const struct stack *stack, size_t *depth, addr_t returns_to)
{
    if (*depth >= stack->frames.count || stack->frames.items[*depth].returns_to != returns_to)
        return false;
    do
        ++*depth;
    while (*depth < stack->frames.count && stack->frames.items[*depth].is_tail);
    return true;
}

/* Frames are left over only from before a signal, and those that are still there go on. */
static void take_callers(struct follower *f, const struct trace_segment *segment)
{
    addr_t pcs[MOST_CALLERS] = {segment->start + 1};
    size_t count = 1;
    bool may_lack = false;
    addr_t last = 0;
    for (struct wire_in in = {.rest = segment->callers}; in.rest.size && count < MOST_CALLERS;) {
        last = wire_get_near(&in, last);
        may_lack |= last == TRACE_CALLER_MAY_LACK;
        if (last != TRACE_CALLER_MAY_LACK)
            pcs[count++] = last;
    }
    bool is_whole = count > 1 && !pcs[count - 1];
    count -= is_whole;
    is_whole |= count == 1 && segment->start_edge == TRACE_EDGE_THREAD;

    struct stack *stack = f->stack;
    size_t kept = 0;
    size_t left = count;
    while (is_whole && left && keep_frame(stack, &kept, left < count ? pcs[left] : 0))
        left--;
    pop_to(f, kept, false);
    if (!kept)
        stack->time = 0;
    if (!is_whole)
        push(f, nowhere(f), (struct frame){0});
    for (; left; left--) {
        struct frame frame = {.since = stack->time};
        if (left < count)
            frame = (struct frame){.site = locate(f, NULL, pcs[left] - 1),
                                   .returns_to = pcs[left],
                                   .since = stack->time};
        frame.may_hide_caller = may_lack && left == 1;
        push(f, find(f, left > 1 ? locate(f, NULL, pcs[left - 1] - 1) : f->run_start), frame);
    }
}

static void turn_to(struct follower *f, const struct catalog_thread *thread)
{
    f->thread = thread;
    f->stack = &f->stacks[thread->index];
}

static struct whereabouts *cache_for(struct follower *f, const struct catalog_space *space)
{
    struct whereabouts *cache = map_get_pointer(&f->caches, (uintptr_t)space);
    if (!cache) {
        cache = mem_zeroed(space->blocks.all.count + 1, sizeof *cache);
        map_set_pointer(&f->caches, (uintptr_t)space, cache);
        find_kinships(f, space);
    }
    return cache;
}

static enum replay_fault follow_segment(void *context, const struct catalog_thread *thread,
                                        struct replay *replay, struct tokens tokens)
{
    struct follower *f = context;
    const struct trace_segment *segment = replay->segment;
    struct replay following = *replay;
    enum replay_fault fault = replay_tokens(replay, tokens);
    if (fault)
        return fault;

    turn_to(f, thread);
    f->cache = cache_for(f, thread->process->space);
    f->stamps = (struct wire_in){.rest = segment->stamps};
    f->last_stamp = 0;
    f->is_counted = range_has(f->catalog->wanted_time, segment->time);
    const struct linked_block *first =
        blocks_find(replay->blocks, segment->start, segment->generation);
    f->run_start = locate(f, first, segment->start);
    if (f->stack->is_new)
        take_callers(f, segment);
    f->stack->is_new = false;

    following.visit = follow_branch;
    following.context = f;
    replay_tokens(&following, tokens);
    end_run(f, locate(f, NULL, segment->end));
    return REPLAY_OK;
}

static void begin_stretch(void *context, const struct catalog_thread *thread, addr_t address,
                          enum trace_edge edge)
{
    (void)address;
    struct follower *f = context;
    turn_to(f, thread);
    f->stack->is_new = true;
    if (edge != TRACE_EDGE_SIGNAL)
        pop_to(f, 0, false);
}

void stacks_follow(struct trace *trace, const struct stacks_visitor *visitor)
{
    const struct catalog *catalog = &trace->catalog;
    AUTO(mem_drop) struct stack *stacks = mem_zeroed(catalog->threads.count, sizeof *stacks);
    struct follower f = {.catalog = catalog, .visitor = visitor, .stacks = stacks};
    trace_scan(trace, &(struct scan_visitor){.context = &f,
                                             .begin = begin_stretch,
                                             .segment = follow_segment,
                                             .sees_all_times = true,
                                             .stop = visitor->stop});
    vec_each (thread, &catalog->threads) {
        turn_to(&f, *thread);
        pop_to(&f, 0, false);
        vec_free(&f.stack->frames);
    }
    map_each (entry, &f.caches)
        free(map_pointer(entry->value));
    map_free(&f.caches);
    tally_free(&f.kinships);
}

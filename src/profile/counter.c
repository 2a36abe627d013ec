#include "profile/counter.h"

enum run_origin {
    RUN_UNKNOWN, /* no branch has been taken in this stretch yet */
    RUN_AFTER_BRANCH,
    RUN_AFTER_RETURN,
};

/* The run that a thread is in the middle of. */
struct open_run {
    addr_t start;
    uint64_t origin; /* enum run_origin */
};

/* All that decides what a token adds to the profile. */
struct place {
    struct place_key {
        const struct catalog_process *process;
        uint64_t generation;
        addr_t address;
        struct open_run run;
    } key;
};

enum {
    PLACE_SHIFT = 9,
    LAST_TOKEN = 1 << 8,
    FIRST_STRIDE_BITS = 8,
};

struct stride {
    uint64_t key;   /* the place, LAST_TOKEN and the token's outcomes; 0 marks a free slot */
    addr_t address; /* the token's */
    uint64_t count;
    uint32_t next_place;
    uint32_t branches;
};

struct counter {
    const struct catalog *catalog;
    struct profile *profile;
    struct open_run *runs; /* by the thread's index */
    TALLY(struct place) places;

    /* A hash table that is at most half full. */
    struct stride *strides;
    unsigned stride_bits;
    size_t stride_count;
    size_t max_strides;
};

/* One replay of a stride. */
struct walk {
    struct counter *counter;
    struct place_key place;
    uint64_t credit; /* how often to count each branch */
    uint32_t branches;
};

static void credit_edge(const struct walk *walk, const struct replayed_branch *branch)
{
    const struct linked_block *block = branch->block;
    struct edge_key key = {
        .from = module_locate(block->module, block_branch_address(block)),
        .to = catalog_locate(walk->counter->catalog, walk->place.process,
                             (uint32_t)walk->place.generation, branch->to),
        .transfer = transfer_of(branch),
    };
    tally_get(&walk->counter->profile->edges, &key)->count += walk->credit;
}

static void credit_run(const struct walk *walk, const struct linked_block *last)
{
    const struct catalog_module *module = last->module;
    struct open_run run = walk->place.run;
    struct location start = catalog_locate(walk->counter->catalog, walk->place.process,
                                           (uint32_t)walk->place.generation, run.start);
    if (start.binary != module->binary)
        return;
    struct run_key key = {
        .binary = module->binary,
        .start = start.address,
        .last = module_locate(module, block_branch_address(last)).address,
        .after_return = run.origin == RUN_AFTER_RETURN,
    };
    tally_get(&walk->counter->profile->runs, &key)->count += walk->credit;
}

static void walk_branch(void *context, const struct replayed_branch *branch)
{
    struct walk *walk = context;
    walk->branches++;
    if (walk->credit)
        credit_edge(walk, branch);
    if (!branch->taken)
        return;
    if (walk->credit && walk->place.run.origin != RUN_UNKNOWN)
        credit_run(walk, branch->block);
    bool is_return = branch->block->kind == BRANCH_RETURN;
    walk->place.run =
        (struct open_run){branch->to, is_return ? RUN_AFTER_RETURN : RUN_AFTER_BRANCH};
}

/* Moves the walk's place past the token. */
static enum replay_fault walk_token(struct walk *walk, struct token token)
{
    struct replay replay = {
        .blocks = &walk->place.process->blocks,
        .generation = (uint32_t)walk->place.generation,
        .address = walk->place.address,
        .visit = walk_branch,
        .context = walk,
    };
    enum replay_fault fault = replay_token(&replay, token);
    walk->place.address = replay.address;
    return fault;
}

static uint32_t place_number(struct counter *counter, const struct place_key *key)
{
    const struct place *place = tally_get(&counter->places, key);
    return (uint32_t)(place - counter->places.items);
}

static uint64_t stride_key(uint32_t place, struct token token)
{
    return (uint64_t)place << PLACE_SHIFT | (token.last ? LAST_TOKEN : 0) | token.outcomes;
}

/* The stride's slot, or the free one where it belongs. */
static inline struct stride *probe(const struct counter *counter, uint64_t key, addr_t address)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    const uint64_t other_odd = 0xc2b2ae3d27d4eb4f;
    size_t mask = ((size_t)1 << counter->stride_bits) - 1;
    size_t at = (key * golden_ratio + address * other_odd) >> (64 - counter->stride_bits);
    for (;; at = (at + 1) & mask) {
        struct stride *stride = &counter->strides[at];
        if (__builtin_expect(stride->key == key && stride->address == address, true) ||
            !stride->key)
            return stride;
    }
}

static void allocate_strides(struct counter *counter, unsigned bits)
{
    counter->stride_bits = bits;
    counter->strides = mem_zeroed((size_t)1 << bits, sizeof *counter->strides);
}

static void grow_strides(struct counter *counter)
{
    AUTO(mem_drop) struct stride *old = counter->strides;
    size_t old_capacity = (size_t)1 << counter->stride_bits;
    allocate_strides(counter, counter->stride_bits + 1);
    for (size_t i = 0; i < old_capacity; i++)
        if (old[i].key)
            *probe(counter, old[i].key, old[i].address) = old[i];
}

/* Returns NULL if the token does not replay from there. */
__attribute__((noinline)) static struct stride *learn_stride(struct counter *counter,
                                                             uint32_t place, struct token token)
{
    struct walk walk = {.counter = counter, .place = counter->places.items[place].key};
    if (walk_token(&walk, token) != REPLAY_OK)
        return NULL;
    if (++counter->stride_count > (size_t)1 << (counter->stride_bits - 1))
        grow_strides(counter);
    uint64_t key = stride_key(place, token);
    struct stride *stride = probe(counter, key, token.address);
    *stride = (struct stride){
        .key = key,
        .address = token.address,
        .next_place = place_number(counter, &walk.place),
        .branches = walk.branches,
    };
    return stride;
}

/* Credits all strides to the profile, and forgets them and their places. */
static void settle(struct counter *counter)
{
    for (size_t i = 0; i < (size_t)1 << counter->stride_bits; i++) {
        struct stride stride = counter->strides[i];
        counter->strides[i] = (struct stride){0};
        if (!stride.count)
            continue;
        struct walk walk = {
            .counter = counter,
            .place = counter->places.items[stride.key >> PLACE_SHIFT].key,
            .credit = stride.count,
        };
        walk_token(&walk,
                   (struct token){(uint8_t)stride.key, stride.key & LAST_TOKEN, stride.address});
    }
    counter->stride_count = 0;
    tally_free(&counter->places);
}

struct progress {
    bool finished; /* or else a token did not replay */
    uint32_t place;
    uint64_t branches;
};

/* Adds `change` to the count of each stride of a segment. */
static struct progress count_strides(struct counter *counter, uint32_t place, struct tokens tokens,
                                     int64_t change)
{
    uint64_t branches = 0;
    for (;;) {
        struct token token = tokens_next(&tokens);
        struct stride *stride = probe(counter, stride_key(place, token), token.address);
        if (!stride->key && !(stride = learn_stride(counter, place, token)))
            return (struct progress){.finished = false};
        stride->count += (uint64_t)change;
        branches += stride->branches;
        place = stride->next_place;
        if (token.last)
            return (struct progress){true, place, branches};
    }
}

static enum replay_fault count_segment(void *context, const struct catalog_thread *thread,
                                       struct replay *replay, struct tokens tokens)
{
    struct counter *counter = context;
    if (MAX(counter->stride_count, counter->places.count) > counter->max_strides)
        settle(counter);

    struct open_run *run = &counter->runs[thread->index];
    struct place_key key = {thread->process, replay->generation, replay->address, *run};
    uint32_t start = place_number(counter, &key);
    struct progress progress = count_strides(counter, start, tokens, +1);
    if (!progress.finished) {
        count_strides(counter, start, tokens, -1);
        return replay_tokens(replay, tokens); /* only to name the fault */
    }
    *run = counter->places.items[progress.place].key.run;
    counter->profile->by_thread[thread->index] += progress.branches;
    return REPLAY_OK;
}

static void begin_stretch(void *context, const struct catalog_thread *thread, addr_t address,
                          enum trace_edge edge)
{
    (void)address;
    (void)edge;
    struct counter *counter = context;
    counter->runs[thread->index] = (struct open_run){.origin = RUN_UNKNOWN};
}

void counter_run(struct trace *trace, struct profile *profile, size_t max_strides)
{
    struct counter counter = {
        .catalog = &trace->catalog,
        .profile = profile,
        .runs = mem_zeroed(trace->catalog.threads.count, sizeof(struct open_run)),
        .max_strides = max_strides,
    };
    allocate_strides(&counter, FIRST_STRIDE_BITS);
    struct scan_visitor visitor = {
        .context = &counter, .begin = begin_stretch, .segment = count_segment};
    profile->totals = trace_scan(trace, &visitor);
    settle(&counter);
    free(counter.strides);
    free(counter.runs);
}

#include "profile/strides.h"

/* All that decides what a token adds to the profile. */
struct place {
    struct place_key {
        const struct blocks *blocks;
        uint64_t generation;
        addr_t address;
        struct open_run run;
    } key;
    const struct linked_block *block; /* as in struct replay */
};

enum {
    PLACE_SHIFT = 9,
    LAST_TOKEN = 1 << 8,
    FIRST_SLOT_BITS = 8,
};

_Static_assert(STRIDES_MAX + PATHS_MAX_TOKEN_BYTES + 1 < 1 << (32 - PLACE_SHIFT),
               "a key has room for the number of any place");

struct stride {
    addr_t address; /* the token's */
    uint32_t key;   /* the place, LAST_TOKEN and the token's outcomes; 0 marks a free slot */
    uint32_t number;
    uint32_t next_place;
    uint32_t branches;
};

struct strides {
    struct ledger *ledger;
    size_t max;
    TALLY(struct place) places;

    /* A hash table that is at most half full. */
    struct stride *slots;
    unsigned slot_bits;

    /* By number, which is the order of learning and keeps neighbours in the code together. */
    VEC(uint32_t) positions; /* in `slots` */
    uint64_t *counts[PARTS]; /* NULL for a part that is not in use */
};

/* One replay of a stride. */
struct walk {
    struct ledger *ledger;
    struct place place;
    uint32_t branches;
    struct parts credit; /* how often to count each branch */
    uint64_t total_credit;
};

void open_run_end(struct open_run run, const struct linked_block *last, uint64_t count,
                  struct ledger *ledger)
{
    struct location end = block_locate_branch(last);
    if (run.start.binary == end.binary)
        ledger_add_run(
            ledger, &(struct run_key){end.binary, run.start.address, end.address, run.after_return},
            count);
}

static void walk_branch(void *context, const struct replayed_branch *branch)
{
    struct walk *walk = context;
    const struct linked_block *block = branch->block;
    walk->branches += location_is_wanted(block_locate_branch(block));
    if (walk->total_credit)
        parts_add(&ledger_edge_of(walk->ledger, branch)->parts, &walk->credit);
    if (!branch->taken)
        return;
    if (walk->total_credit)
        open_run_end(walk->place.key.run, block, walk->total_credit, walk->ledger);
    walk->place.key.run = (struct open_run){
        catalog_locate(walk->ledger->catalog, block->module->space, branch->next, branch->to),
        block->kind == BRANCH_RETURN};
}

/* Moves the walk's place past the token. */
static enum replay_fault walk_token(struct walk *walk, struct token token)
{
    struct replay replay = {
        .blocks = walk->place.key.blocks,
        .generation = (uint32_t)walk->place.key.generation,
        .address = walk->place.key.address,
        .block = walk->place.block,
        .visit = walk_branch,
        .context = walk,
    };
    enum replay_fault fault = replay_token(&replay, token);
    walk->place.key.address = replay.address;
    walk->place.block = replay.block;
    return fault;
}

static uint32_t place_number(struct strides *strides, const struct place *place)
{
    struct place *kept = tally_get(&strides->places, &place->key);
    kept->block = place->block;
    return (uint32_t)(kept - strides->places.items);
}

static uint32_t stride_key(uint32_t place, struct token token)
{
    return place << PLACE_SHIFT | (token.last ? LAST_TOKEN : 0) | token.outcomes;
}

static size_t slot_count(const struct strides *strides)
{
    return (size_t)1 << strides->slot_bits;
}

/* The stride's slot, or the free one where it belongs. */
static inline struct stride *probe(const struct strides *strides, uint32_t key, addr_t address)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    const uint64_t other_odd = 0xc2b2ae3d27d4eb4f;
    size_t at = (key * golden_ratio + address * other_odd) >> (64 - strides->slot_bits);
    for (;; at = (at + 1) & (slot_count(strides) - 1)) {
        struct stride *stride = &strides->slots[at];
        if (__builtin_expect(stride->key == key && stride->address == address, true) ||
            !stride->key)
            return stride;
    }
}

static struct stride *insert(struct strides *strides, struct stride stride)
{
    struct stride *slot = probe(strides, stride.key, stride.address);
    *slot = stride;
    strides->positions.items[stride.number] = (uint32_t)(slot - strides->slots);
    return slot;
}

static void grow_slots(struct strides *strides)
{
    AUTO(mem_drop) struct stride *old = strides->slots;
    size_t old_count = slot_count(strides);
    strides->slot_bits++;
    strides->slots = mem_zeroed(slot_count(strides), sizeof *strides->slots);
    for (size_t i = 0; i < old_count; i++)
        if (old[i].key)
            insert(strides, old[i]);
}

/* Returns NULL if the token does not replay from there. */
__attribute__((noinline)) static struct stride *learn(struct strides *strides, uint32_t place,
                                                      struct token token)
{
    struct walk walk = {.ledger = strides->ledger, .place = strides->places.items[place]};
    if (walk_token(&walk, token) != REPLAY_OK)
        return NULL;
    if (2 * strides->positions.count >= slot_count(strides))
        grow_slots(strides);
    vec_push(&strides->positions, 0);
    return insert(strides, (struct stride){
                               .address = token.address,
                               .key = stride_key(place, token),
                               .number = (uint32_t)strides->positions.count - 1,
                               .next_place = place_number(strides, &walk.place),
                               .branches = walk.branches,
                           });
}

static void credit(struct strides *strides, const struct stride *stride)
{
    struct walk walk = {.ledger = strides->ledger,
                        .place = strides->places.items[stride->key >> PLACE_SHIFT]};
    for (size_t part = 0; part < PARTS; part++) {
        if (strides->counts[part]) {
            walk.credit.counts[part] = strides->counts[part][stride->number];
            strides->counts[part][stride->number] = 0;
        }
    }
    walk.total_credit = parts_total(&walk.credit);
    walk_token(&walk,
               (struct token){(uint8_t)stride->key, stride->key & LAST_TOKEN, stride->address});
}

/* Credits all strides to the ledger, and forgets them and their places. */
static void settle(struct strides *strides)
{
    const size_t lookahead = 8;
    const uint32_t *positions = strides->positions.items;
    for (size_t i = 0; i < strides->positions.count; i++) {
        if (i + lookahead < strides->positions.count)
            __builtin_prefetch(&strides->slots[positions[i + lookahead]]);
        credit(strides, &strides->slots[positions[i]]);
        strides->slots[positions[i]].key = 0;
    }
    strides->positions.count = 0;
    tally_clear(&strides->places);
}

struct strides *strides_new(struct ledger *ledger, size_t max)
{
    struct strides *strides = NEW(struct strides);
    *strides = (struct strides){.ledger = ledger, .max = max, .slot_bits = FIRST_SLOT_BITS};
    strides->slots = mem_zeroed(slot_count(strides), sizeof *strides->slots);
    return strides;
}

void strides_finish(struct strides *strides)
{
    settle(strides);
    for (size_t part = 0; part < PARTS; part++)
        free(strides->counts[part]);
    tally_free(&strides->places);
    vec_free(&strides->positions);
    free(strides->slots);
    free(strides);
}

/* Adds `change` to the count of each stride of a segment, up to one that does not replay. */
static struct strides_outcome add_to_each(struct strides *strides, uint32_t place,
                                          struct tokens tokens, uint64_t *counts, int64_t change)
{
    uint64_t branches = 0;
    for (;;) {
        struct token token = tokens_next(&tokens);
        const struct stride *stride = probe(strides, stride_key(place, token), token.address);
        if (!stride->key && !(stride = learn(strides, place, token)))
            return (struct strides_outcome){.replays = false};
        counts[stride->number] += (uint64_t)change;
        branches += stride->branches;
        place = stride->next_place;
        if (token.last)
            return (struct strides_outcome){true, branches, strides->places.items[place].key.run};
    }
}

struct strides_outcome strides_count(struct strides *strides, const struct replay *start,
                                     struct tokens tokens, size_t part)
{
    if (MAX(strides->positions.count, strides->places.count) > strides->max)
        settle(strides);
    if (!strides->counts[part])
        strides->counts[part] = mem_zeroed(strides->max + PATHS_MAX_TOKEN_BYTES, sizeof(uint64_t));

    struct place first = {.key = {.blocks = start->blocks,
                                  .generation = start->generation,
                                  .address = start->address}};
    uint32_t place = place_number(strides, &first);
    struct strides_outcome outcome = add_to_each(strides, place, tokens, strides->counts[part], +1);
    if (!outcome.replays)
        add_to_each(strides, place, tokens, strides->counts[part], -1);
    return outcome;
}

/* Prefetches the rest of a stream once its first references have been seen.
 *
 * A long stream is taken in stretches. Each has a *head*: two addresses that one instruction loads
 * from in a row. That instruction looks its last two up in a table, and on a match a handler
 * prefetches the stretch. */
#include "optimize.h"

enum {
    STRETCH = 16,
    LEAD = 8, /* references between a head and its stretch, but at a stream's start */
    HEAD_BITS = 19,
    MOST_ADDRESSES = MOST_REFERENCES,
    MOST_SITES = 64,
    SALT = 61,
};

#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

struct head {
    uint64_t key;
    uint32_t first;
    uint32_t count;
};

struct tables {
    struct head heads[1 << HEAD_BITS];
    perch_addr addresses[MOST_ADDRESSES];
};

static struct tables *tables;
static perch_thread_data_id last_addresses; /* by the sites' numbers */
static struct map sites;                    /* those numbers plus one, by PC */
static unsigned head_bits;
static uint32_t addresses_used;
static perch_addr landmarks[4];

void prefetch_start(void)
{
    tables = perch_shared_new(sizeof *tables);
    last_addresses = perch_thread_data_new(MOST_SITES * sizeof(perch_addr));
}

PERCH_HANDLER static void fetch_stretch(struct perch_state *state)
{
    const struct tables *own = perch_shared(state);
    struct head head = own->heads[perch_operand(state, 0) % (1 << HEAD_BITS)];
    for (uint32_t i = 0; i < head.count && i < STRETCH + LEAD; i++)
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        __builtin_prefetch((const void *)own->addresses[(head.first + i) % MOST_ADDRESSES]);
}

static const struct perch_value *with(const struct perch_value *left, enum perch_operator operation,
                                      uint64_t right)
{
    return perch_compute(left, operation, perch_constant(right));
}

void prefetch_add(struct perch_insn *insn)
{
    uint64_t site = map_get(&sites, perch_insn_address(insn));
    const struct perch_value *address = site ? load_address(insn) : NULL;
    if (!address)
        return;
    const struct perch_value *last = perch_thread_address(last_addresses, (site - 1) * sizeof site);
    const struct perch_value *key = perch_compute(
        with(perch_load(last, sizeof site), PERCH_MULTIPLY, SALT), PERCH_ADD, address);
    const struct perch_value *place =
        with(with(address, PERCH_MULTIPLY, GOLDEN_RATIO), PERCH_SHIFT_RIGHT, 64 - head_bits);
    const struct perch_value *head =
        perch_compute(with(place, PERCH_SHIFT_LEFT, 4), PERCH_ADD, perch_shared_address(0));
    perch_when(insn, perch_compute(perch_load(head, sizeof site), PERCH_EQUAL, key));
    perch_call(insn, fetch_stretch, 1, &place);
    perch_when(insn, NULL);
    perch_store(insn, last, sizeof site, address);
    deeds[PASS_PREFETCH]++;
}

/* Its key needs the load before, so a site must miss nearly always. */
static bool is_worth_matching(const struct load_site *site)
{
    return site->foreseen > 1000 && 2 * site->foreseen > site->runs;
}

/* False if this reference can be no head. */
static bool add_head(const struct stream *stream, size_t at, uint32_t first, uint32_t count)
{
    const struct perch_reference *own = &stream->references[at];
    size_t before = at - 1;
    while (before && at - before < STRETCH && stream->references[before].pc != own->pc)
        before--;
    struct head *head = &tables->heads[own->address * GOLDEN_RATIO >> (64 - head_bits)];
    if (!map_get(&sites, own->pc) || stream->references[before].pc != own->pc || head->key)
        return false;
    *head = (struct head){stream->references[before].address * SALT + own->address, first, count};
    return true;
}

static void add_stream(const struct stream *stream)
{
    uint32_t start = addresses_used;
    if (stream->length > MOST_ADDRESSES - start)
        return;
    for (size_t i = 0; i < stream->length; i++)
        tables->addresses[addresses_used++] = stream->references[i].address;
    for (size_t at = 1, covered = 0; at < stream->length && covered < stream->length; at++) {
        size_t first = MAX(covered, at + 1);
        size_t end = MIN(at + 1 + LEAD + STRETCH, stream->length);
        if (first <= at + 1 + LEAD && first < end &&
            add_head(stream, at, start + (uint32_t)first, (uint32_t)(end - first)))
            covered = end;
    }
}

static void choose_sites(const stream_list *streams)
{
    vec_each (stream, streams)
        for (size_t i = 0; i < stream->length; i++)
            misses_site_at(stream->references[i].pc)->foreseen += stream->count;
    vec_each (site, &misses.sites)
        if (is_worth_matching(site) && sites.count < MOST_SITES)
            map_set(&sites, site->pc, sites.count + 1);
}

/* The fewer heads there are, the more of their table stays in a cache. */
size_t prefetch_choose(void)
{
    AUTO(stream_list_free) stream_list streams = streams_find(&misses.streams);
    size_t length = 0;
    if (addresses_used)
        memset(tables->heads, 0, sizeof *tables->heads << head_bits);
    map_clear(&sites);
    memset(landmarks, 0, sizeof landmarks);
    addresses_used = 0;
    choose_sites(&streams);
    if (!sites.count)
        return 0;
    vec_each (stream, &streams)
        length += stream->length;
    for (head_bits = 8; head_bits < HEAD_BITS && (size_t)STRETCH << head_bits < 2 * length;)
        head_bits++;
    vec_each (stream, &streams)
        add_stream(stream);
    for (size_t i = 0; i < COUNT_OF(landmarks); i++)
        landmarks[i] =
            streams.items->references[i * streams.items->length / COUNT_OF(landmarks)].address;
    return streams.count;
}

size_t prefetch_landmarks(perch_addr *out, size_t most)
{
    size_t count = landmarks[0] ? MIN(most, COUNT_OF(landmarks)) : 0;
    memcpy(out, landmarks, count * sizeof *out);
    return count;
}

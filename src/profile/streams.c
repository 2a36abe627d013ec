#include "profile/streams.h"

/* A stray is far rarer than the references on both sides, and would break their stream. */
static void pass_on(struct streams *streams, uint32_t next)
{
    const uint32_t *counts = streams->counts.items;
    uint32_t latest = streams->latest;
    streams->latest = next;
    if (!latest || (streams->before && next &&
                    20 * counts[latest - 1] < MIN(counts[streams->before - 1], counts[next - 1])))
        return;
    grammar_add(&streams->grammar, latest - 1);
    streams->before = latest;
}

bool streams_add(struct streams *streams, struct perch_reference reference)
{
    if (streams->count == MOST_REFERENCES)
        return false;
    uint64_t key = reference.address + reference.pc * UINT64_C(0x9e3779b97f4a7c15);
    uint64_t number = map_get(&streams->symbols, key);
    if (!number || streams->references.items[number - 1].pc != reference.pc) {
        vec_push(&streams->references, reference);
        vec_push(&streams->counts, 0);
        map_set(&streams->symbols, key, number = streams->references.count);
    }
    streams->counts.items[number - 1]++;
    pass_on(streams, (uint32_t)number);
    return ++streams->count < MOST_REFERENCES;
}

void streams_free(struct streams *streams)
{
    grammar_free(&streams->grammar);
    vec_free(&streams->references);
    map_free(&streams->symbols);
    vec_free(&streams->counts);
    *streams = (struct streams){0};
}

struct search {
    const struct streams *streams;
    stream_list found;
};

static void keep(void *context, const symbol_list *symbols, uint64_t count)
{
    struct search *search = context;
    struct perch_reference *references = mem_zeroed(symbols->count, sizeof *references);
    for (size_t i = 0; i < symbols->count; i++)
        references[i] = search->streams->references.items[symbols->items[i]];
    vec_push(&search->found, (struct stream){references, symbols->count, count});
}

static int compare_heat(const void *left, const void *right)
{
    const struct stream *a = left;
    const struct stream *b = right;
    return ORDER(b->length * b->count, a->length * a->count)
               ?: ORDER(a->references->address, b->references->address);
}

stream_list streams_find(struct streams *streams)
{
    pass_on(streams, 0);
    struct search search = {.streams = streams};
    grammar_find_repeats(&streams->grammar, SHORTEST_STREAM, keep, &search);
    vec_sort(&search.found, compare_heat);
    return search.found;
}

void stream_list_free(stream_list *list)
{
    vec_each (stream, list)
        free(stream->references);
    vec_free(list);
}

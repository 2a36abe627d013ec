#include "trace/spans.h"

#include <string.h>
#include <xxhash.h>

bool spans_add(struct spans *spans, struct range range, const char *text, uint64_t number)
{
    if (range.start >= range.end)
        return false;
    struct span span = {.range = range, .text = text, .number = number};
    uint64_t hash = XXH3_64bits(&span, sizeof span);
    uint64_t position = map_get(&spans->positions, hash);
    if (position && memcmp(&spans->items[position - 1], &span, sizeof span) == 0)
        return false;
    vec_push(spans, span);
    map_set(&spans->positions, hash, spans->count);
    return true;
}

void spans_free(struct spans *spans)
{
    vec_free(spans);
    map_free(&spans->positions);
}

/* By start, the inner ones last. The rest only makes the order independent of qsort. */
static int compare_spans(const void *left, const void *right)
{
    const struct span *a = left;
    const struct span *b = right;
    if (a->range.start != b->range.start)
        return ORDER(a->range.start, b->range.start);
    if (a->range.end != b->range.end)
        return ORDER(b->range.end, a->range.end);
    if (a->number != b->number)
        return ORDER(a->number, b->number);
    return a->text == b->text ? 0 : strcmp(a->text, b->text);
}

void spans_index(struct spans *spans)
{
    map_free(&spans->positions);
    vec_sort(spans, compare_spans);
    addr_t reach = 0;
    vec_each (span, spans) {
        reach = MAX(reach, span->range.end);
        span->reach = reach;
    }
}

const struct span *spans_find(const struct spans *spans, addr_t address)
{
    size_t low = 0;
    size_t high = spans->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (spans->items[middle].range.start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    for (size_t i = low; i > 0 && address < spans->items[i - 1].reach; i--)
        if (address < spans->items[i - 1].range.end)
            return &spans->items[i - 1];
    return NULL;
}

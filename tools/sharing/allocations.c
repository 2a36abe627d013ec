/* Keeps an index of the heap, so that a line can be named by where its block was allocated. */
#include "sharing.h"

/* A probe's data says which argument has the size, and what else is special. */
enum {
    SIZE_ARGUMENT = 3,
    HAS_COUNT = 4, /* in the first */
    FREES_FIRST = 8,
    RESULT_IN_FIRST = 16,
};

enum {
    WORD_BLOCK,
    WORD_FIRST,
};

PERCH_HANDLER static void forget(struct perch_state *state)
{
    perch_shadow_id index = ground_of(state)->index;
    perch_addr start = perch_get(state, PERCH_ARGUMENT);
    if (index_get(state, index, start).bits)
        index_set(state, index, start, (union block){0});
}

PERCH_HANDLER static void before(struct perch_state *state)
{
    struct sharing_process *process = perch_process_data(state);
    uint64_t traits = perch_data(state);
    uint64_t first = perch_get(state, PERCH_ARGUMENT);
    uint64_t size = perch_get(state, PERCH_ARGUMENT + (unsigned)(traits & SIZE_ARGUMENT)) *
                    (traits & HAS_COUNT ? first : 1);
    uint64_t *words = perch_call_data(state);
    words[WORD_BLOCK] = block_new(size, depot_note(state, &process->depot), FAMILY_MALLOC).bits;
    words[WORD_FIRST] = first;
    if (traits & FREES_FIRST)
        forget(state);
}

/* A window may have opened in the middle of the call. */
PERCH_HANDLER static void after(struct perch_state *state)
{
    uint64_t *words = perch_call_data(state);
    perch_addr start = perch_get(state, PERCH_RESULT);
    if (perch_data(state) & RESULT_IN_FIRST &&
        ((uint32_t)start || !perch_read(state, &start, words[WORD_FIRST], sizeof start)))
        start = 0;
    if (start && start % BLOCK_ALIGNMENT == 0 && words[WORD_BLOCK])
        index_set(state, ground_of(state)->index, start, (union block){words[WORD_BLOCK]});
    words[WORD_BLOCK] = 0;
}

void allocations_follow(void)
{
    perch_wrap("malloc", before, after, 0);
    perch_wrap("calloc", before, after, 1 | HAS_COUNT);
    perch_wrap("realloc", before, after, 1 | FREES_FIRST);
    perch_wrap("memalign", before, after, 1);
    perch_wrap("aligned_alloc", before, after, 1);
    perch_wrap("posix_memalign", before, after, 2 | RESULT_IN_FIRST);
    perch_wrap("free", forget, NULL, 0);
}

#include "trace/packer.h"

#include "trace/book.h"
#include "trace/writer.h"

enum {
    /* Larger chunks spread the cost of their addresses, and of paths seen for the first time. */
    CHUNK_GOAL = 4 << 20,
    /* Its targets, its start and its end. */
    SEGMENT_MAX_ADDRESSES = TRACE_MAX_STEP_BYTES / STEP_WIDE_SIZE + 2,
    /* The most that is read to make one token. */
    TOKEN_MAX_STEP_BYTES = TOKEN_MAX_OUTCOMES + STEP_WIDE_SIZE,
    /* Steps come from the cache of the CPU that the target runs on. */
    PREFETCH_DISTANCE = 512,
};

_Static_assert(STEP_TAKEN == 0 && STEP_NOT_TAKEN == 1 && STEP_WIDE == 0x80,
               "an outcome is the low bit of its step, and the high bit marks the other steps");

/* The segment under way. */
struct draft {
    size_t step_bytes;
    size_t targets;
    size_t token_bytes;
    unsigned outcomes; /* those not yet in a token */
    unsigned outcome_count;
};

struct packer {
    struct draft draft;
    uint64_t total_steps;
    uint64_t last_time;
    struct wire_out segments;
    size_t token_bytes;     /* of ended segments; the draft's follow them */
    struct wire_out tokens; /* only its room is used */
    struct book book;
};

struct packer *packer_new(void)
{
    struct packer *packer = NEW(struct packer);
    book_clear(&packer->book);
    vec_reserve(&packer->tokens, CHUNK_GOAL + PATHS_MAX_TOKEN_BYTES);
    return packer;
}

void packer_free(struct packer *packer)
{
    vec_free(&packer->segments);
    vec_free(&packer->tokens);
    free(packer);
}

static uint8_t *token_cursor(struct packer *packer)
{
    return packer->tokens.items + packer->token_bytes + packer->draft.token_bytes;
}

#define LOW_BITS UINT64_C(0x0101010101010101)

/* The low bits of a word's bytes, as one byte. */
static inline uint8_t gather_low_bits(uint64_t word)
{
    return (uint8_t)(((word & LOW_BITS) * UINT64_C(0x0102040810204080)) >> 56);
}

/* Packs whole tokens while one is sure to fit the input, and returns where it stopped.
 * No outcome may be pending. */
static const uint8_t *pack_tokens(struct packer *packer, const uint8_t *in, const uint8_t *end)
{
    const uint64_t wide_bits = (LOW_BITS >> 8) * STEP_WIDE; /* of the first seven steps */
    if (end - in < TOKEN_MAX_STEP_BYTES)
        return in;

    const uint8_t *const last = end - TOKEN_MAX_STEP_BYTES;
    uint8_t *const first = token_cursor(packer);
    uint8_t *out = first;
    size_t targets = 0;
    while (in <= last) {
        __builtin_prefetch(in + PREFETCH_DISTANCE);
        uint64_t word = wire_load64(in);
        uint64_t wide = word & wide_bits;
        if (!wide) {
            *out++ = gather_low_bits(word) | TOKEN_FULL;
            in += TOKEN_MAX_OUTCOMES;
            continue;
        }
        size_t count = (unsigned)__builtin_ctzll(wide) / 8;
        if (in[count] != STEP_TARGET)
            break;
        /* The tag's high bit, moved down, marks where the outcomes end. */
        out[0] = gather_low_bits((word | wide >> 7) & (wide ^ (wide - 1)));
        wire_store16(out + 1, book_number_of(&packer->book, wire_load64(in + count + 1)));
        in += count + STEP_WIDE_SIZE;
        out += TOKEN_TARGET_SIZE;
        targets++;
    }
    packer->draft.token_bytes += (size_t)(out - first);
    packer->draft.targets += targets;
    return in;
}

static void put_pending_outcomes(struct packer *packer)
{
    struct draft *draft = &packer->draft;
    *token_cursor(packer) = (uint8_t)(1U << draft->outcome_count | draft->outcomes);
    draft->token_bytes++;
    draft->outcomes = draft->outcome_count = 0;
}

/* Returns the size of the step, or 0 if it is not one to take. */
static size_t pack_step(struct packer *packer, const uint8_t *in, const uint8_t *end)
{
    struct draft *draft = &packer->draft;
    unsigned tag = *in;
    if (!(tag & STEP_WIDE)) {
        draft->outcomes |= (tag & 1) << draft->outcome_count++;
        if (draft->outcome_count == TOKEN_MAX_OUTCOMES)
            put_pending_outcomes(packer);
        return 1;
    }
    if (tag != STEP_TARGET || end - in < STEP_WIDE_SIZE)
        return 0;
    put_pending_outcomes(packer);
    wire_store16(token_cursor(packer), book_number_of(&packer->book, wire_load64(in + 1)));
    draft->token_bytes += sizeof(uint16_t);
    draft->targets++;
    return STEP_WIDE_SIZE;
}

size_t packer_add_steps(struct packer *packer, struct bytes steps)
{
    size_t size = MIN(steps.size, TRACE_MAX_STEP_BYTES - packer->draft.step_bytes);
    if (!size)
        return 0;
    const uint8_t *in = steps.data;
    const uint8_t *end = in + size;
    for (size_t taken = 1; taken; in += taken) {
        if (!packer->draft.outcome_count)
            in = pack_tokens(packer, in, end);
        taken = in < end ? pack_step(packer, in, end) : 0;
    }
    size = (size_t)(in - steps.data);
    packer->draft.step_bytes += size;
    return size;
}

void packer_end_segment(struct packer *packer, const struct trace_segment *segment)
{
    put_pending_outcomes(packer);

    struct wire_out *out = &packer->segments;
    wire_put_number(out, segment->thread);
    wire_put_number(out, segment->window);
    wire_put_number(out, segment->generation);
    wire_put_near(out, segment->time, packer->last_time);
    wire_put_number(out, book_number_of(&packer->book, segment->start));
    wire_put_number(out, book_number_of(&packer->book, segment->end));
    wire_put_number(out, segment->start_edge);
    wire_put_number(out, segment->end_edge);
    wire_put_number(out, packer->draft.token_bytes);
    wire_put_bytes(out, segment->callers);
    wire_put_bytes(out, segment->stamps);

    packer->last_time = segment->time;
    packer->token_bytes += packer->draft.token_bytes;
    packer->total_steps += packer->draft.step_bytes - packer->draft.targets * sizeof(addr_t);
    packer->draft = (struct draft){0};
}

void packer_discard_steps(struct packer *packer)
{
    packer->draft = (struct draft){0};
}

uint64_t packer_total_steps(const struct packer *packer)
{
    return packer->total_steps;
}

bool packer_is_mid_segment(const struct packer *packer)
{
    return packer->draft.step_bytes > 0;
}

bool packer_is_full(const struct packer *packer)
{
    return packer->token_bytes + packer->segments.count >= CHUNK_GOAL ||
           packer->book.count + SEGMENT_MAX_ADDRESSES > PATHS_MAX_ADDRESSES;
}

static void give_tokens(struct packer *packer, struct chunk_body *body, struct wire_out *spare)
{
    const size_t quick_to_copy = KIB(256);
    packer->tokens.count = packer->token_bytes;
    if (packer->token_bytes <= quick_to_copy) {
        wire_put_raw(&body->head, wire_written(&packer->tokens));
        return;
    }
    body->tail = packer->tokens;
    packer->tokens = (struct wire_out){spare->items, 0, spare->capacity};
    *spare = (struct wire_out){0};
    vec_reserve(&packer->tokens, CHUNK_GOAL + PATHS_MAX_TOKEN_BYTES);
}

struct chunk_body packer_take(struct packer *packer, struct wire_out *spare)
{
    struct chunk_body body = {0};
    struct book *book = &packer->book;
    if (packer->segments.count) {
        wire_put_number(&body.head, book->count - 1);
        for (size_t i = 1; i < book->count; i++)
            wire_put_near(&body.head, book->addresses[i], book->addresses[i - 1]);
        wire_put_bytes(&body.head, wire_written(&packer->segments));
        give_tokens(packer, &body, spare);
    }
    book_clear(book);
    packer->segments.count = 0;
    packer->token_bytes = 0;
    packer->last_time = 0;
    return body;
}

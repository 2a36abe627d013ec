#include "table.h"

#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_SEQ_CST)
#define PEEK(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define SWAP(place, from, to) __sync_bool_compare_and_swap(&(place), from, to)

enum {
    CELLS_PER_BUCKET = 16, /* so that chains have room to grow as keys come and go */
    LONGEST_CHAIN = 512,
    MOST_SEARCHES = 256,
    MOST_SWAPS = 1 << 20,
};

/* A cell's state is one of these, plus a multiple of GENERATION. */
enum {
    FREE,
    CLAIMED,  /* one thread writes the words, or they are a value */
    PROPOSED, /* that thread looks for other cells with the key */
    ABSENT,   /* from here on the cell has its key */
    ZEROED,
    PRESENT,
    GENERATION = 8,
};

union contents {
    struct {
        uint64_t state;
        uint64_t value; /* 0 unless the state is PRESENT or ZEROED */
    };
    unsigned __int128 both;
};

struct cell {
    union contents contents;
    uint32_t next;
    uint32_t line; /* its own */
    uint64_t words[];
};

/* The heads of the chains follow in the next line. */
struct header {
    uint64_t used;
    uint64_t dropped;
};

/* A branch, unlike a conditional move, does not hold up the load that follows. */
HANDLER_INLINE void *byte_at(struct memory memory, uint64_t offset)
{
    uint64_t last = memory.last_line * LINE_SIZE;
    if (__builtin_expect(offset > last, 0))
        __asm__ volatile("" : "=r"(offset) : "0"(last));
    return memory.base + offset;
}

HANDLER_INLINE void *line_at(struct memory memory, uint32_t line)
{
    return byte_at(memory, (uint64_t)line * LINE_SIZE);
}

HANDLER_INLINE uint64_t status_of(uint64_t state)
{
    return state % GENERATION;
}

HANDLER_INLINE uint64_t with_status(uint64_t state, uint64_t status)
{
    return state - status_of(state) + status;
}

HANDLER_INLINE bool swap_contents(struct cell *cell, union contents from, uint64_t status,
                                  uint64_t value)
{
    union contents to = {{with_status(from.state, status), value}};
    return SWAP(cell->contents.both, from.both, to.both);
}

/* False if the cell has lost the key that it had in that state. */
HANDLER_INLINE bool read_contents(struct cell *cell, uint64_t state, union contents *out)
{
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    out->value = LOAD(cell->contents.value);
    out->state = LOAD(cell->contents.state);
    return (out->state ^ state) < GENERATION && status_of(out->state) >= ABSENT;
}

HANDLER_INLINE uint32_t *head_for(struct memory memory, const struct table *table,
                                  const uint64_t *key)
{
    uint64_t hash = 0;
    for (size_t i = table->key_words & MOST_WORDS; i--;)
        hash = (hash ^ hash >> 29) * 0xd6e8feb86659fd93 + key[i] * 0x9e3779b97f4a7c15;
    uint64_t bucket = hash >> table->hash_shift % 64;
    return byte_at(memory, (table->header + UINT64_C(1)) * LINE_SIZE + bucket * sizeof(uint32_t));
}

HANDLER_INLINE bool has_key(const struct cell *cell, const struct table *table, const uint64_t *key)
{
    for (size_t i = 0, count = table->key_words & MOST_WORDS; i < count; i++)
        if (PEEK(cell->words[i]) != key[i])
            return false;
    return true;
}

HANDLER_INLINE void copy_words(uint64_t *to, const uint64_t *from, size_t count)
{
    for (size_t i = 0; i < (count & MOST_WORDS); i++)
        __atomic_store_n(&to[i], PEEK(from[i]), __ATOMIC_RELAXED);
}

#define each_cell(cell, memory, head)                           \
    for (uint32_t line_ = LOAD(*(head)), left_ = LONGEST_CHAIN; \
         line_ && left_ && ((cell) = line_at(memory, line_)); line_ = PEEK((cell)->next), left_--)

HANDLER_INLINE struct cell *find(struct memory memory, const struct table *table,
                                 const uint32_t *head, const uint64_t *key, uint64_t *state)
{
    struct cell *cell;
    each_cell(cell, memory, head)
    {
        *state = LOAD(cell->contents.state);
        if (__builtin_expect(status_of(*state) >= ABSENT && has_key(cell, table, key), 1))
            return cell;
    }
    return NULL;
}

static PERCH_HANDLER struct cell *add_cell(struct memory memory, const struct table *table,
                                           uint32_t *head)
{
    struct header *header = line_at(memory, table->header);
    if (PEEK(header->used) >= table->capacity)
        return NULL;
    uint64_t index = __atomic_fetch_add(&header->used, 1, __ATOMIC_RELAXED);
    if (index >= table->capacity)
        return NULL;
    uint32_t line = table->cells + (uint32_t)index * table->cell_lines;
    struct cell *cell = line_at(memory, line);
    cell->contents.state = CLAIMED;
    cell->line = line;
    for (int i = 0; i < MOST_SWAPS; i++) {
        uint32_t first = cell->next = LOAD(*head);
        if (SWAP(*head, first, line))
            return cell;
    }
    return NULL;
}

/* NULL if there is no room. */
static PERCH_HANDLER struct cell *claim(struct memory memory, const struct table *table,
                                        uint32_t *head)
{
    struct cell *cell;
    size_t length = 0;
    each_cell(cell, memory, head)
    {
        uint64_t state = LOAD(cell->contents.state);
        if ((status_of(state) == FREE || status_of(state) == ABSENT) &&
            SWAP(cell->contents.state, state, with_status(state, CLAIMED) + GENERATION))
            return cell;
        length++;
    }
    /* The other half is for threads that are adding cells at this moment. */
    return length < LONGEST_CHAIN / 2 ? add_cell(memory, table, head) : NULL;
}

/* Of two threads that propose a key at once, at least one sees the other, and cancels it. */
static PERCH_HANDLER bool is_unrivalled(struct memory memory, const struct table *table,
                                        const uint32_t *head, const struct cell *own,
                                        const uint64_t *key)
{
    struct cell *cell;
    each_cell(cell, memory, head)
    {
        uint64_t state = LOAD(cell->contents.state);
        if (cell == own || status_of(state) < PROPOSED || !has_key(cell, table, key))
            continue;
        if (status_of(state) != PROPOSED ||
            !SWAP(cell->contents.state, state, with_status(state, FREE)))
            return false;
    }
    return true;
}

static PERCH_HANDLER bool insert(struct memory memory, const struct table *table,
                                 const uint32_t *head, struct cell *claimed, const uint64_t *key,
                                 uint64_t value)
{
    copy_words(claimed->words, key, table->key_words);
    union contents proposed = {{with_status(PEEK(claimed->contents.state), PROPOSED), 0}};
    __atomic_store_n(&claimed->contents.state, proposed.state, __ATOMIC_SEQ_CST);
    if (is_unrivalled(memory, table, head, claimed, key))
        return swap_contents(claimed, proposed, PRESENT, value);
    swap_contents(claimed, proposed, FREE, 0);
    return false;
}

HANDLER_INLINE uint64_t first_value(enum operation operation, uint64_t operand)
{
    return operation >= DO_MIN ? operand : compute(operation, 0, operand);
}

HANDLER_INLINE bool change(struct cell *cell, uint64_t state, enum operation operation,
                           uint64_t operand, uint64_t *old)
{
    union contents seen;
    for (int i = 0; i < MOST_SWAPS && read_contents(cell, state, &seen); i++) {
        bool is_first = operation >= DO_MIN && status_of(seen.state) != PRESENT;
        uint64_t value = is_first ? operand : compute(operation, seen.value, operand);
        if (swap_contents(cell, seen, PRESENT, value)) {
            *old = seen.value;
            return true;
        }
    }
    return false;
}

static PERCH_HANDLER void count_drop(struct memory memory, const struct table *table)
{
    struct header *header = line_at(memory, table->header);
    __atomic_fetch_add(&header->dropped, 1, __ATOMIC_RELAXED);
}

/* Leaves `old` alone if the update is dropped. */
static PERCH_HANDLER void update(struct memory memory, const struct table *table,
                                 const uint64_t *key, enum operation operation, uint64_t operand,
                                 uint64_t *old)
{
    uint32_t *head = head_for(memory, table, key);
    bool has_room = true;
    for (int i = 0; i < MOST_SEARCHES; i++) {
        uint64_t state;
        struct cell *cell = find(memory, table, head, key, &state);
        if (cell) {
            if (change(cell, state, operation, operand, old))
                return;
            continue;
        }
        if (!has_room)
            break;
        cell = claim(memory, table, head);
        has_room = cell != NULL;
        if (cell && insert(memory, table, head, cell, key, first_value(operation, operand))) {
            *old = 0;
            return;
        }
    }
    count_drop(memory, table);
}

PERCH_HANDLER uint64_t table_update(struct memory memory, const struct table *table,
                                    const uint64_t *key, enum operation operation, uint64_t operand)
{
    uint64_t old = 0;
    update(memory, table, key, operation, operand, &old);
    return old;
}

/* The usual case, and all that need be fast. */
HANDLER_INLINE bool add_in_place(struct memory memory, const struct table *table,
                                 const uint64_t *key, uint64_t amount)
{
    uint64_t state;
    struct cell *cell = find(memory, table, head_for(memory, table, key), key, &state);
    if (!cell || status_of(state) != PRESENT)
        return false;
    if (table->only_grows) {
        __atomic_fetch_add(&cell->contents.value, amount, __ATOMIC_RELAXED);
        return true;
    }
    union contents seen = {{state, PEEK(cell->contents.value)}};
    return swap_contents(cell, seen, PRESENT, seen.value + amount);
}

PERCH_HANDLER void table_add(struct memory memory, const struct table *table, const uint64_t *key,
                             uint64_t amount)
{
    if (!add_in_place(memory, table, key, amount))
        table_update(memory, table, key, DO_ADD, amount);
}

static PERCH_HANDLER __attribute__((noinline)) void add_slowly(struct memory memory,
                                                               const struct table *table,
                                                               uint64_t first, uint64_t second,
                                                               uint64_t amount)
{
    uint64_t key[MOST_WORDS];
    key[0] = first;
    key[1] = second;
    table_update(memory, table, key, DO_ADD, amount);
}

/* With a constant for the size of the key, the compiler leaves no loop over it. */
HANDLER_INLINE bool add_with_size(struct memory memory, struct table table, uint16_t key_words,
                                  const uint64_t *key, uint64_t amount)
{
    table.key_words = key_words;
    return add_in_place(memory, &table, key, amount);
}

PERCH_HANDLER void table_add_short(struct memory memory, const struct table *table, uint64_t first,
                                   uint64_t second, uint64_t amount)
{
    const uint64_t key[] = {first, second};
    if (table->key_words == 1 ? !add_with_size(memory, *table, 1, key, amount)
                              : !add_with_size(memory, *table, 2, key, amount))
        add_slowly(memory, table, first, second, amount);
}

/* A reference to a value's cell is its line, with the low half of its state above that. */
HANDLER_INLINE bool is_current(uint64_t reference, uint64_t state)
{
    return reference >> 32 == (uint32_t)state;
}

static PERCH_HANDLER void release(struct memory memory, uint64_t reference)
{
    struct cell *cell = line_at(memory, (uint32_t)reference);
    uint64_t state = LOAD(cell->contents.state);
    if (reference && is_current(reference, state))
        SWAP(cell->contents.state, state, with_status(state, FREE));
}

PERCH_HANDLER void table_store(struct memory memory, const struct table *table, const uint64_t *key,
                               const uint64_t *value)
{
    struct cell *cell = claim(memory, table, head_for(memory, table, key));
    if (!cell) {
        count_drop(memory, table);
        return;
    }
    copy_words(cell->words, value, table->value_words);
    uint64_t reference = PEEK(cell->contents.state) << 32 | cell->line;
    uint64_t unused = reference;
    update(memory, table, key, DO_ASSIGN, reference, &unused);
    release(memory, unused);
}

/* table_add may have added to a cell just as it was zeroed. */
HANDLER_INLINE bool has_value(union contents contents)
{
    return status_of(contents.state) == PRESENT || contents.value;
}

/* False if the value has been replaced meanwhile. */
HANDLER_INLINE bool read_value(struct memory memory, const struct table *table, uint64_t word,
                               uint64_t *out)
{
    size_t count = table->value_words & MOST_WORDS;
    if (count == 1) {
        *out = word;
        return true;
    }
    if (!word) {
        __builtin_memset(out, 0, count * sizeof *out);
        return true;
    }
    struct cell *cell = line_at(memory, (uint32_t)word);
    copy_words(out, cell->words, count);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return is_current(word, LOAD(cell->contents.state));
}

PERCH_HANDLER bool table_load(struct memory memory, const struct table *table, const uint64_t *key,
                              uint64_t *value)
{
    const uint32_t *head = head_for(memory, table, key);
    for (int i = 0; i < MOST_SEARCHES; i++) {
        uint64_t state;
        union contents seen;
        struct cell *cell = find(memory, table, head, key, &state);
        if (!cell)
            break;
        if (read_contents(cell, state, &seen) && read_value(memory, table, seen.value, value))
            return has_value(seen);
    }
    read_value(memory, table, 0, value);
    return false;
}

HANDLER_INLINE bool empty(struct memory memory, const struct table *table, struct cell *cell,
                          union contents seen, uint64_t status)
{
    if (!swap_contents(cell, seen, status, 0))
        return false;
    if (table->value_words > 1)
        release(memory, seen.value);
    return true;
}

PERCH_HANDLER void table_remove(struct memory memory, const struct table *table,
                                const uint64_t *key)
{
    uint64_t state;
    union contents seen;
    struct cell *cell = find(memory, table, head_for(memory, table, key), key, &state);
    for (int i = 0; cell && i < MOST_SWAPS && read_contents(cell, state, &seen); i++)
        if (status_of(seen.state) == ABSENT || empty(memory, table, cell, seen, ABSENT))
            return;
}

enum presence table_sweep(struct memory memory, const struct table *table, uint32_t index,
                          enum sweep sweep, uint64_t *key, uint64_t *value)
{
    struct cell *cell = line_at(memory, table->cells + index * table->cell_lines);
    uint64_t state = LOAD(cell->contents.state);
    copy_words(key, cell->words, table->key_words);
    union contents seen;
    /* A cell that is too busy stays as it is, for the next sweep. */
    for (int i = 0; i < MOST_SEARCHES && status_of(state) > ABSENT; i++) {
        if (!read_contents(cell, state, &seen) || status_of(seen.state) == ABSENT)
            break;
        if (read_value(memory, table, seen.value, value) &&
            (sweep == SWEEP_KEEP ||
             empty(memory, table, cell, seen, sweep == SWEEP_ZERO ? ZEROED : ABSENT)))
            return has_value(seen) ? IS_PRESENT : IS_ZEROED;
    }
    return IS_MISSING;
}

uint32_t table_cells_used(struct memory memory, const struct table *table)
{
    struct header *header = line_at(memory, table->header);
    uint64_t used = LOAD(header->used);
    return used < table->capacity ? (uint32_t)used : table->capacity;
}

uint64_t table_dropped(struct memory memory, const struct table *table)
{
    struct header *header = line_at(memory, table->header);
    return LOAD(header->dropped);
}

static uint32_t lines_for(size_t size)
{
    return (uint32_t)((size + LINE_SIZE - 1) / LINE_SIZE);
}

void table_lay_out(struct table *table, uint64_t most_keys, uint32_t *line)
{
    size_t words = table->key_words > table->value_words ? table->key_words : table->value_words;
    table->cell_lines = (uint16_t)lines_for(sizeof(struct cell) + words * sizeof(uint64_t));
    table->capacity = TABLE_SIZE / LINE_SIZE / (uint32_t)table->cell_lines;
    if (most_keys < (table->capacity - LONGEST_CHAIN) / CELLS_PER_BUCKET)
        table->capacity = (uint32_t)most_keys * CELLS_PER_BUCKET + LONGEST_CHAIN;
    table->hash_shift = (uint8_t)(__builtin_clzll(table->capacity / CELLS_PER_BUCKET) + 1);
    table->header = *line;
    table->cells = table->header + 1U + lines_for(sizeof(uint32_t) << (64 - table->hash_shift));
    *line = table->cells + table->capacity * table->cell_lines;
}

#include "machine.h"

#define WORD(index) (frame[(index) % FRAME_WORDS])

enum {
    MOST_BYTES = MOST_WORDS * sizeof(uint64_t),
};

HANDLER_INLINE size_t at_most(uint64_t value, size_t most)
{
    return value < most ? value : most;
}

static PERCH_HANDLER bool differs(const char *a, const char *b, uint64_t limit)
{
    for (size_t i = 0; i < at_most(limit, MOST_BYTES) && (a[i] || b[i]); i++)
        if (a[i] != b[i])
            return true;
    return false;
}

static PERCH_HANDLER bool contains(const char *text, const char *part, uint64_t limit)
{
    size_t size = at_most(limit, MOST_BYTES);
    for (size_t start = 0; start < size; start++) {
        size_t i = 0;
        while (start + i < size && part[i] && text[start + i] == part[i])
            i++;
        if (!part[i] || !text[start])
            return !part[i];
    }
    return false;
}

/* What follows the string is zero, so that equal strings are equal keys. */
static PERCH_HANDLER void read_string(struct perch_state *state, char *out, uint64_t room,
                                      perch_addr address, uint64_t most)
{
    size_t size = at_most(room - 1, MOST_BYTES) + 1;
    size_t got = most ? perch_read(state, out, address, at_most(most, size - 1)) : 0;
    for (size_t i = 0; i < size; i++) {
        if (i < got && out[i])
            continue;
        __builtin_memset(out + i, 0, size - i);
        break;
    }
}

static PERCH_HANDLER uint64_t read_number(struct perch_state *state, perch_addr address,
                                          uint64_t size)
{
    uint64_t value = 0;
    return perch_read(state, &value, address, at_most(size, sizeof value)) == size ? value : 0;
}

static PERCH_HANDLER void read_callers(struct perch_state *state, uint64_t *out, size_t count)
{
    size_t found = at_most(perch_callers(state, out, count), count);
    __builtin_memset(out + found, 0, (count - found) * sizeof *out);
}

HANDLER_INLINE uint64_t shard_of(const struct perch_state *state)
{
    return state ? (uint64_t)perch_tid(state) % SHARDS : 0;
}

static PERCH_HANDLER uint64_t next_random(struct shared *shared, const struct perch_state *state)
{
    uint64_t *counter = &shared->random[shard_of(state)].state;
    uint64_t bits = __atomic_add_fetch(counter, 0x9e3779b97f4a7c15, __ATOMIC_RELAXED);
    for (int round = 0; round < 2; round++)
        bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93;
    return bits >> 32;
}

HANDLER_INLINE uint64_t bucket_of(const struct map_layout *map, uint64_t value)
{
    if (map->aggregation == HIST)
        return (int64_t)value <= 0 ? !value : (uint64_t)(HIST_BUCKETS - __builtin_clzll(value));
    if ((int64_t)value < map->min)
        return 0;
    uint64_t within = (int64_t)value > map->max ? (uint64_t)map->max : value;
    return 1 + compute(DO_DIVIDE, within - (uint64_t)map->min, (uint64_t)map->step);
}

HANDLER_INLINE uint64_t *part_in(const struct map_layout *map, uint64_t *key)
{
    return &key[(map->table.key_words - 1) & MOST_WORDS];
}

HANDLER_INLINE void aggregate(struct memory memory, const struct map_layout *map, uint64_t *key,
                              uint64_t shard, uint64_t value)
{
    uint64_t *part = part_in(map, key);
    *part = shard & (map->shards - 1U);
    if (__builtin_expect(map->aggregation > SUM, 0)) {
        if (map->aggregation == EXTREME) {
            table_update(memory, &map->table, key, map->operation, value);
            return;
        }
        if (map->aggregation >= HIST) {
            *part += bucket_of(map, value) * map->shards;
            value = 1;
        } else {
            table_add(memory, &map->table, key, 1);
            *part += map->shards;
        }
    }
    table_add(memory, &map->table, key, value);
}

static PERCH_HANDLER uint64_t join_shards(struct memory memory, const struct map_layout *map,
                                          uint64_t *key, uint64_t bucket)
{
    uint64_t joined = 0;
    bool is_first = true;
    uint64_t value[MOST_WORDS + 1];
    for (uint64_t shard = 0; shard < map->shards; shard++) {
        *part_in(map, key) = bucket * map->shards + shard;
        if (!table_load(memory, &map->table, key, value))
            continue;
        joined = is_first ? value[0] : compute(map->operation, joined, value[0]);
        is_first = false;
    }
    return joined;
}

HANDLER_INLINE void load(struct memory memory, const struct map_layout *map, uint64_t *key,
                         uint64_t *out)
{
    if (map->aggregation == PLAIN) {
        table_load(memory, &map->table, key, out);
        return;
    }
    *out = join_shards(memory, map, key, 0);
    if (map->aggregation == AVG)
        *out = compute(DO_DIVIDE + map->is_signed, join_shards(memory, map, key, 1), *out);
}

HANDLER_INLINE void delete_key(struct memory memory, const struct map_layout *map, uint64_t *key)
{
    if (map->aggregation == PLAIN) {
        table_remove(memory, &map->table, key);
        return;
    }
    for (uint64_t part = 0; part < (uint64_t)map->buckets * map->shards; part++) {
        *part_in(map, key) = part;
        table_remove(memory, &map->table, key);
    }
}

static PERCH_HANDLER bool pass_gate(struct shared *shared, const struct instruction *gate)
{
    uint8_t *is_enabled = &shared->is_enabled[gate->k % MOST_CLAUSES];
    return __atomic_load_n(is_enabled, __ATOMIC_RELAXED) &&
           (!gate->variant || __atomic_exchange_n(is_enabled, 0, __ATOMIC_SEQ_CST));
}

static PERCH_HANDLER void switch_clause(struct shared *shared, struct perch_state *state,
                                        uint64_t clause, bool is_on)
{
    const struct program *program = &shared->program;
    __atomic_store_n(&shared->is_enabled[clause % MOST_CLAUSES], is_on, __ATOMIC_SEQ_CST);
    size_t count = at_most(__atomic_load_n(&program->site_count, __ATOMIC_SEQ_CST), MOST_SITES);
    for (size_t i = 0; i < count; i++)
        if (program->sites[i].clause == clause)
            perch_switch(state, program->sites[i].probe, is_on);
}

/* The switch of `interpret` goes on here for what is slow anyway. */
static PERCH_HANDLER __attribute__((noinline)) void step_slowly(struct shared *shared,
                                                                struct perch_state *state,
                                                                uint64_t *frame,
                                                                const struct instruction *next)
{
    uint64_t *a = &WORD(next->a);
    uint64_t *b = &WORD(next->b);
    uint64_t *c = &WORD(next->c);
    uint64_t k = next->k;
    /* clang-format off */
    switch (next->opcode) {
    case OP_COPY:     __builtin_memmove(a, b, (k & MOST_WORDS) * sizeof *a); break;
    case OP_ZERO:     __builtin_memset(a, 0, (k & MOST_WORDS) * sizeof *a); break;
    case OP_DIFFERS:  *a = differs((char *)b, (char *)c, k); break;
    case OP_CONTAINS: *a = contains((char *)b, (char *)c, k); break;
    case OP_RANDOM:   *a = next_random(shared, state); break;
    case OP_EXIT:     __atomic_store_n(&shared->has_exited, 1, __ATOMIC_RELAXED); break;
    case OP_SWITCH:   switch_clause(shared, state, k, next->variant); break;
    case OP_ACT:      perch_emit(state, (uint16_t)k, b, (next->c & MOST_WORDS) * sizeof *b); break;
    case OP_PID:      *a = (uint64_t)perch_pid(state); break;
    case OP_PROCESS:  *a = perch_process_number_of(state); break;
    case OP_ARGUMENT: *a = perch_argument(state, (uint8_t)k); break;
    case OP_PC:       *a = perch_pc(state); break;
    case OP_FUNCTION: *a = perch_operand(state, 1); break;
    case OP_READ:     *a = read_number(state, *b, k); break;
    case OP_STRING:   read_string(state, (char *)a, k, *b, *c); break;
    case OP_CALLERS:  read_callers(state, a, k & MOST_WORDS); break;
    default:          break;
    }
    /* clang-format on */
}

HANDLER_INLINE const struct instruction *interpret(const struct program *program,
                                                   struct memory memory, struct perch_state *state,
                                                   uint64_t *frame, uint64_t start)
{
#define MAP (&program->maps[next->a % MOST_MAPS])
#define OPERAND (WORD(next->c) + next->k)
    struct shared *shared = (struct shared *)memory.base;
    frame[ZERO] = 0;
    for (uint64_t index = start; index < MOST_INSTRUCTIONS; index++) {
        const struct instruction *next = &program->code[index];
        if (next->opcode == OP_END)
            break;
        if (!state && next->opcode >= OP_SWITCH)
            return next;
        switch (next->opcode) {
        case OP_END_UNLESS:
            if (!WORD(next->b))
                return NULL;
            break;
        case OP_SKIP_UNLESS:
            if (!WORD(next->b))
                index += (uint32_t)next->k;
            break;
        case OP_SET:
            WORD(next->a) = OPERAND;
            break;
        case OP_COMPUTE:
            WORD(next->a) = compute(next->variant, WORD(next->b), OPERAND);
            break;
        case OP_LOAD:
            load(memory, MAP, &WORD(next->b), &WORD(next->c));
            break;
        case OP_UPDATE:
            WORD(next->b) =
                table_update(memory, &MAP->table, &WORD(next->b), next->variant, OPERAND);
            break;
        case OP_STORE:
            table_store(memory, &MAP->table, &WORD(next->b), &WORD(next->c));
            break;
        case OP_AGGREGATE:
            aggregate(memory, MAP, &WORD(next->b), shard_of(state), OPERAND);
            break;
        case OP_DELETE:
            delete_key(memory, MAP, &WORD(next->b));
            break;
        case OP_END_IF_EXITED:
            if (__atomic_load_n(&shared->has_exited, __ATOMIC_RELAXED))
                return NULL;
            break;
        case OP_PASS_GATE:
            if (!pass_gate(shared, next))
                return NULL;
            break;
        case OP_NOW:
            WORD(next->a) = perch_now(state) + next->k;
            break;
        case OP_TID:
            WORD(next->a) = (uint64_t)perch_tid(state);
            break;
        case OP_REGISTER:
            WORD(next->a) = perch_get(state, (uint8_t)next->k);
            break;
        default:
            step_slowly(shared, state, frame, next);
        }
    }
    return NULL;
#undef MAP
#undef OPERAND
}

PERCH_HANDLER __attribute__((nonnull)) void machine_respond(struct perch_state *state)
{
    uint64_t frame[FRAME_WITH_MARGIN];
    union probe_data data = {perch_data(state)};
    struct shared *shared = perch_shared(state);
    struct memory memory = {(uint8_t *)shared, data.last_line};
    interpret(&shared->program, memory, state, frame, data.start);
}

PERCH_HANDLER __attribute__((nonnull)) void machine_aggregate(struct perch_state *state)
{
    union probe_data data = {perch_data(state)};
    bool has_key = data.key_register != NO_REGISTER;
    uint64_t key = has_key ? perch_get(state, data.key_register) : 0;
    struct shared *shared = perch_shared(state);
    const struct map_layout *map = &shared->program.maps[data.map];
    uint64_t value = data.value_register == NO_REGISTER ? shared->program.code[data.start].k
                                                        : perch_get(state, data.value_register);
    /* Only a counter that has grown tells the controller that the entry exists. */
    if (!has_key && map->counter && (int64_t)value > 0) {
        perch_tally(state, map->counter, value);
        return;
    }
    uint64_t part = shard_of(state) & (map->shards - 1U);
    if (__builtin_expect(map->aggregation >= HIST, 0)) {
        part += bucket_of(map, value) * map->shards;
        value = 1;
    }
    struct memory memory = {(uint8_t *)shared, data.last_line};
    table_add_short(memory, &map->table, has_key ? key : part, part, value);
}

const struct instruction *machine_run(const struct program *program, struct memory memory,
                                      uint64_t *frame, uint32_t start)
{
    return interpret(program, memory, NULL, frame, start);
}

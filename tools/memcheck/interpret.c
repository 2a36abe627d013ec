/* Does to the marks what an instruction is about to do to the data. */
#include "bits.h"

#define LARGEST_FRAME (UINT64_C(64) << 20)

enum {
    WORDS = PERCH_LARGEST_DATUM / sizeof(uint64_t)
};

/* The undefined bits of some bytes, and the value of the first eight. */
struct datum {
    size_t size;
    uint64_t value;
    bool has_value;
    union {
        uint64_t words[WORDS + 1];
        uint8_t bytes[PERCH_LARGEST_DATUM + sizeof(uint64_t)];
    };
};

struct machine {
    struct perch_state *state;
    struct checked_thread *thread;
    const struct recipe *recipe;
    unsigned sp;
    bool has_parts;                      /* some temporary is being put together from them */
    bool is_excused[PERCH_OPERANDS - 1]; /* an access is trusted or has had its complaint */
    struct datum temporaries[PERCH_TEMPORARIES];
    struct datum results[PERCH_MOST_FLOWS];
};

HANDLER_INLINE perch_addr address_of(const struct machine *m, struct perch_datum place)
{
    return perch_operand(m->state, 1U + place.number) + place.offset;
}

/* Its bit in the thread's set. */
HANDLER_INLINE unsigned bit_of(const struct machine *m, struct perch_datum place)
{
    if (place.holder == PERCH_IN_FLAGS)
        return m->sp;
    return place.number % 32U + (place.holder == PERCH_IN_VECTOR ? 32U : 0U);
}

HANDLER_INLINE bool is_stack_pointer(const struct machine *m, struct perch_datum place)
{
    return place.holder == PERCH_IN_REGISTER && place.number == m->sp;
}

/* As it binds a function, the loader puts the vectors back in a way that has no steps. */
HANDLER_INLINE bool is_left_alone(const struct machine *m, struct perch_datum place)
{
    return is_stack_pointer(m, place) ||
           (place.holder == PERCH_IN_VECTOR && m->recipe->is_in_loader);
}

HANDLER_INLINE uint8_t *bits_of(const struct machine *m, unsigned bit)
{
    return bit < 32 ? (uint8_t *)&m->thread->registers[bit] : m->thread->vectors[bit - 32];
}

HANDLER_INLINE bool is_dirty(const struct machine *m, unsigned bit)
{
    return m->thread->dirty >> bit & 1;
}

/* Fills the rest of the last word with zeros. It may read that much more. */
HANDLER_INLINE void take_words(struct datum *to, const uint8_t *from)
{
    for (size_t at = 0; at < to->size; at += sizeof(uint64_t))
        to->words[at / sizeof(uint64_t)] =
            *(const loose_word *)(from + at) & mask_of(to->size - at);
}

HANDLER_INLINE void fill(struct datum *datum, uint64_t bits)
{
    for (size_t at = 0; at < datum->size; at += sizeof(uint64_t))
        datum->words[at / sizeof(uint64_t)] = bits & mask_of(datum->size - at);
}

HANDLER_INLINE bool is_defined(const struct datum *datum)
{
    uint64_t any = 0;
    for (size_t at = 0; at < datum->size; at += sizeof(uint64_t))
        any |= datum->words[at / sizeof(uint64_t)];
    return !any;
}

HANDLER_INLINE bool is_wholly_undefined(const struct datum *datum)
{
    uint64_t defined = 0;
    for (size_t at = 0; at < datum->size; at += sizeof(uint64_t))
        defined |= ~datum->words[at / sizeof(uint64_t)] & mask_of(datum->size - at);
    return !defined;
}

PERCH_HANDLER static uint64_t value_at(perch_addr address, size_t size)
{
    uint64_t value = 0;
    for (size_t i = size; i--;)
        value = value << 8 | *(const volatile uint8_t *)memory_at(address + i);
    return value;
}

PERCH_HANDLER static void read_memory(const struct machine *m, struct perch_datum place,
                                      bool wants_value, struct datum *out)
{
    perch_addr address = address_of(m, place);
    out->has_value = wants_value && place.size <= sizeof out->value;
    if (out->has_value)
        out->value = value_at(address, place.size);
    if (m->is_excused[place.number % COUNT_OF(m->is_excused)])
        return;
    take_words(out, marks_at(m->state, address));
    for (size_t i = 0; i * sizeof(uint64_t) < out->size; i++)
        out->words[i] |= (out->words[i] & EACH_BYTE(0x40)) << 1;
}

PERCH_HANDLER static void read_datum(const struct machine *m, const struct perch_flow *step,
                                     size_t which, struct datum *out)
{
    struct perch_datum place = step->from[which];
    const struct datum *temporary = &m->temporaries[place.number % PERCH_TEMPORARIES];
    unsigned bit = bit_of(m, place);
    out->size = place.size;
    out->value = place.holder == PERCH_IN_CONSTANT ? step->constant : 0;
    out->has_value = place.holder <= PERCH_IN_REGISTER;
    out->words[0] = 0;
    fill(out, 0);
    switch (place.holder) {
    case PERCH_IN_REGISTER:
        out->value =
            perch_get(m->state, place.number) >> 8 * place.offset % 64 & mask_of(place.size);
        __attribute__((fallthrough));
    case PERCH_IN_VECTOR:
        if (is_dirty(m, bit) && !is_left_alone(m, place))
            take_words(out, bits_of(m, bit) + place.offset);
        break;
    case PERCH_IN_FLAGS:
        out->words[0] = is_dirty(m, bit) ? *bits_of(m, bit) & place.number : 0;
        break;
    case PERCH_IN_MEMORY:
        read_memory(m, place,
                    step->deed != PERCH_FLOW_COPY || step->to.holder == PERCH_IN_TEMPORARY, out);
        break;
    case PERCH_IN_TEMPORARY:
        out->value = temporary->value >> 8 * place.offset % 64 & mask_of(place.size);
        out->has_value = temporary->has_value;
        take_words(out, temporary->bytes + place.offset);
        break;
    default:
        break;
    }
}

/* Makes it as long as its destination. */
PERCH_HANDLER static void resize(struct datum *datum, size_t size)
{
    for (size_t i = (datum->size + 7) / sizeof(uint64_t); i * sizeof(uint64_t) < size; i++)
        datum->words[i] = 0;
    datum->size = size;
    datum->value &= mask_of(size);
    if (size % sizeof(uint64_t))
        datum->words[size / sizeof(uint64_t)] &= mask_of(size % sizeof(uint64_t));
}

HANDLER_INLINE void put_bytes(uint8_t *to, const struct datum *from)
{
    size_t at = 0;
    for (; from->size - at >= sizeof(uint64_t); at += sizeof(uint64_t))
        *(volatile loose_word *)(to + at) = from->words[at / sizeof(uint64_t)];
    for (; at < from->size; at++)
        *(volatile uint8_t *)(to + at) = from->bytes[at];
}

PERCH_HANDLER static void write_memory(const struct machine *m, struct perch_datum place,
                                       struct datum *datum)
{
    uint8_t *marks = marks_at(m->state, address_of(m, place));
    for (size_t i = 0; i * sizeof(uint64_t) < datum->size; i++) {
        uint64_t bits = datum->words[i];
        uint64_t forbidden =
            (*(const loose_word *)(marks + i * sizeof bits) >> 7 & EACH_BYTE(1)) * UINT8_MAX;
        datum->words[i] =
            (bits & EACH_BYTE(0x3f)) | (bits & bits >> 1 & EACH_BYTE(0x40)) | forbidden;
    }
    put_bytes(marks, datum);
}

PERCH_HANDLER static void write_register(const struct machine *m, struct perch_datum place,
                                         const struct datum *datum)
{
    unsigned bit = bit_of(m, place);
    size_t whole = place.holder == PERCH_IN_VECTOR ? PERCH_LARGEST_DATUM : sizeof(uint64_t);
    uint8_t *bits = bits_of(m, bit);
    uint64_t any = 0;
    if (is_left_alone(m, place) || (!is_dirty(m, bit) && is_defined(datum)) ||
        place.offset + datum->size > whole)
        return;
    for (size_t at = 0; at < whole && !is_dirty(m, bit); at += sizeof any)
        *(volatile loose_word *)(bits + at) = 0;
    put_bytes(bits + place.offset, datum);
    for (size_t at = 0; at < whole; at += sizeof any)
        any |= *(const loose_word *)(bits + at);
    m->thread->dirty = (m->thread->dirty & ~(UINT64_C(1) << bit)) | (uint64_t)(any != 0) << bit;
}

/* Only a whole one keeps its value. */
PERCH_HANDLER static void write_temporary(struct machine *m, struct perch_datum place,
                                          const struct datum *datum)
{
    struct datum *temporary = &m->temporaries[place.number % PERCH_TEMPORARIES];
    put_bytes(temporary->bytes + place.offset, datum);
    temporary->value = datum->value;
    temporary->has_value = datum->has_value && !place.offset && !m->has_parts;
    m->has_parts |= place.offset != 0;
}

HANDLER_INLINE struct bits lane_of(const struct datum *datum, size_t at, bool serves_all)
{
    at = serves_all ? 0 : at;
    return (struct bits){datum->value, *(const loose_word *)(datum->bytes + at),
                         datum->has_value && !at};
}

PERCH_HANDLER static void compute_lanes(const struct perch_flow *step, struct datum *first,
                                        const struct datum *second)
{
    bool serves_all = second->size < first->size;
    for (size_t at = 0; at < first->size; at += step->lane) {
        struct bits result = bits_compute(step->deed, step->lane, lane_of(first, at, false),
                                          lane_of(second, at, serves_all));
        loose_word *place = (loose_word *)(first->bytes + at);
        *place = (*place & ~mask_of(step->lane)) | result.undefined;
        first->value = result.value;
        first->has_value = result.has_value && first->size == step->lane;
    }
}

/* A constant has nothing to say. */
PERCH_HANDLER static bool is_blurred(const struct perch_flow *step, const struct datum *first,
                                     const struct datum *second)
{
    bool has_first = step->from[0].holder > PERCH_IN_CONSTANT;
    bool has_second = step->from[1].holder > PERCH_IN_CONSTANT;
    return (has_first || has_second) && (!has_first || is_wholly_undefined(first)) &&
           (!has_second || is_wholly_undefined(second));
}

HANDLER_INLINE void set_whole(struct datum *datum, size_t size, bool is_undefined)
{
    datum->size = size;
    datum->has_value = false;
    fill(datum, is_undefined ? UINT64_MAX : 0);
}

/* The bits in which both agree do not depend on the choice. */
PERCH_HANDLER static void choose_blindly(const struct perch_flow *step, struct datum *first,
                                         const struct datum *second)
{
    bool are_known = first->has_value && second->has_value && step->lane <= sizeof first->value;
    uint64_t doubtful = first->words[0] | second->words[0] | (first->value ^ second->value);
    set_whole(first, step->lane, true);
    first->words[0] &= are_known ? doubtful : UINT64_MAX;
}

/* The result takes the place of the first. */
PERCH_HANDLER static void compute(const struct machine *m, const struct perch_flow *step,
                                  struct datum *first, const struct datum *second)
{
    switch (step->deed) {
    case PERCH_FLOW_COPY:
        return;
    case PERCH_FLOW_EXTEND:
        first->value = with_sign(first->value, first->size);
        first->words[0] = with_sign(first->words[0], first->size);
        first->size = sizeof(uint64_t);
        return;
    case PERCH_FLOW_BLUR:
        return set_whole(first, step->to.size, is_blurred(step, first, second));
    case PERCH_FLOW_SELECT:
        if (is_dirty(m, m->sp) && *bits_of(m, m->sp) & step->tested)
            choose_blindly(step, first, second);
        else if (!perch_condition_holds(m->state, step->condition))
            *first = *second;
        return;
    case PERCH_FLOW_COMPARE ... PERCH_FLOW_TEST_SUM:
        first->words[0] =
            bits_flags(step->deed, step->lane, lane_of(first, 0, true), lane_of(second, 0, true));
        first->size = 1;
        first->has_value = false;
        return;
    default:
        if (step->lane)
            compute_lanes(step, first, second);
        else
            set_whole(first, step->to.size, !is_defined(first) || !is_defined(second));
    }
}

/* What has had its complaint counts as defined, or each later use would have one too. */
PERCH_HANDLER static void check_use(const struct machine *m, const struct perch_flow *step,
                                    const struct datum *datum)
{
    struct perch_datum place = step->from[0];
    bool decides = step->deed != PERCH_FLOW_ADDRESS;
    bool is_nonzero =
        step->deed == PERCH_FLOW_DECIDE && datum->has_value && datum->value & ~datum->words[0];
    if (!datum->words[0] || is_nonzero)
        return;
    if (!m->recipe->is_in_loader)
        complain(m->state, (struct complaint){decides ? FAULT_CONDITION : FAULT_VALUE,
                                              .size = decides ? 0 : sizeof(perch_addr)});
    if (place.holder == PERCH_IN_REGISTER || place.holder == PERCH_IN_FLAGS)
        m->thread->dirty &= ~(UINT64_C(1) << bit_of(m, place));
}

/* Compilers may read a whole aligned word of which only a part is there. */
PERCH_HANDLER static bool is_harmless(const struct machine *m, perch_addr address, uint32_t size)
{
    const uint8_t *marks = marks_at(m->state, address);
    return size >= sizeof(uint32_t) && address % size == 0 &&
           (marks[0] != MARK_FORBIDDEN || marks[size - 1] != MARK_FORBIDDEN);
}

/* When a thread ends, libc walks the allocator's lists outside any call that is hidden. */
PERCH_HANDLER static void check_access(struct machine *m, size_t number)
{
    const struct recipe_access *access = &m->recipe->accesses[number];
    perch_addr address = perch_operand(m->state, 1 + (unsigned)number);
    if (access->writes && !access->is_exact)
        marks_store(m->state, address, access->size, MARK_DEFINED);
    if (!access->is_exact || access->is_trusted ||
        marks_find(m->state, address, access->size, (uint8_t)FORBIDDEN_BITS) == access->size ||
        (!access->writes && is_harmless(m, address, access->size)))
        return;
    m->is_excused[number] = true;
    if (!m->recipe->is_in_libc || block_near(m->state, address, NEARBY).start)
        complain(m->state, (struct complaint){access->reads ? FAULT_READ : FAULT_WRITE,
                                              access->size, .address = address});
}

PERCH_HANDLER static void repeat(struct machine *m, const struct perch_flow *step, uint64_t count)
{
    const struct perch_flow *each = step + 1;
    uint32_t width = each->to.size;
    uint64_t size = count * width;
    uint64_t back = perch_condition_holds(m->state, step->condition) ? size - width : 0;
    perch_addr to = address_of(m, each->to) - back;
    bool is_trusted = m->recipe->is_in_loader;
    if (each->from[0].holder == PERCH_IN_MEMORY && !is_trusted) {
        perch_addr from = address_of(m, each->from[0]) - back;
        check_range(m->state, FAULT_READ, from, size, width);
        marks_copy(m->state, to, from, size);
    } else {
        marks_store(m->state, to, size, MARK_DEFINED);
    }
    if (!is_trusted)
        check_range(m->state, FAULT_WRITE, to, size, width);
}

PERCH_HANDLER static void grow_stack(const struct machine *m, const struct perch_flow *step,
                                     const struct datum *new_sp)
{
    uint64_t size = perch_get(m->state, m->sp) - new_sp->value;
    bool adds = step->deed == PERCH_FLOW_ADD || step->deed == PERCH_FLOW_SUBTRACT;
    if (adds && is_stack_pointer(m, step->from[0]) && new_sp->has_value && size <= LARGEST_FRAME &&
        !m->recipe->is_in_loader)
        marks_store(m->state, new_sp->value - m->recipe->red_zone, size,
                    ground_of(m->state)->fresh);
}

/* Returns whether the rest are to be done too. */
PERCH_HANDLER static bool run_step(struct machine *m, const struct perch_flow *step,
                                   struct datum *result)
{
    struct datum second;
    read_datum(m, step, 0, result);
    if (step->deed >= PERCH_FLOW_DECIDE) {
        check_use(m, step, result);
        if (step->deed == PERCH_FLOW_REPEAT)
            repeat(m, step, result->value);
        return step->deed != PERCH_FLOW_REPEAT;
    }
    if (step->deed != PERCH_FLOW_COPY) {
        read_datum(m, step, 1, &second);
        compute(m, step, result, &second);
    }
    resize(result, step->to.size);
    if (step->to.holder == PERCH_IN_TEMPORARY)
        write_temporary(m, step->to, result);
    else if (is_stack_pointer(m, step->to))
        grow_stack(m, step, result);
    return true;
}

PERCH_HANDLER void interpret(struct perch_state *state)
{
    struct machine m; /* too large to clear */
    const struct recipe *recipe = m.recipe =
        (const struct recipe *)(ground_of(state)->recipes + perch_operand(state, 0));
    m.state = state;
    m.thread = thread_of(state);
    m.sp = perch_register_number(state, PERCH_STACK_POINTER);
    m.has_parts = false;
    perch_expect_faults(state);
    for (size_t i = 0; i < COUNT_OF(m.is_excused); i++)
        m.is_excused[i] = recipe->accesses[i].is_trusted;

    size_t done = 0;
    while (done < recipe->step_count && recipe->steps[done].deed == PERCH_FLOW_ADDRESS &&
           recipe->steps[done].from[0].holder == PERCH_IN_REGISTER)
        run_step(&m, &recipe->steps[done++], m.results);
    for (size_t i = 0; i < recipe->access_count && !recipe->repeats; i++)
        check_access(&m, i);
    while (done < recipe->step_count && run_step(&m, &recipe->steps[done], &m.results[done]))
        done++;
    for (size_t i = 0; i < done; i++) {
        struct perch_datum place = recipe->steps[i].to;
        if (place.holder == PERCH_IN_MEMORY)
            write_memory(&m, place, &m.results[i]);
        else if (place.holder != PERCH_NOWHERE && place.holder != PERCH_IN_TEMPORARY)
            write_register(&m, place, &m.results[i]);
    }
}

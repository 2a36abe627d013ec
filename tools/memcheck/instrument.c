/* The inline code, in three copies of each block. All of it takes the registers that an instruction
 * touches to be defined, and the memory that it reads. It checks that, and else diverts. */
#include "memcheck.h"

enum copy {
    COPY_USUAL,    /* checks all its registers at once, and expects to overwrite defined memory */
    COPY_PATIENT,  /* checks each when it is needed, and makes memory defined */
    COPY_THOROUGH, /* interprets one instruction */
};

enum {
    LARGEST_FILL = 256,
    PUSHES = 56, /* that may move a function's red zone down */
};

/* What an instruction needs. */
struct needs {
    uint64_t registers;     /* as in checked_thread.dirty */
    uint64_t growth;        /* of the stack */
    bool needs_interpreter; /* always, and then it leaves no register undefined */
    const struct perch_access *accesses[PERCH_OPERANDS - 1];
    struct recipe recipe;
};

static unsigned stack_pointer(void)
{
    return perch_register_with(PERCH_STACK_POINTER);
}

static bool is_stack_pointer(struct perch_datum datum)
{
    return datum.holder == PERCH_IN_REGISTER && datum.number == stack_pointer();
}

static void note_datum(struct needs *needs, struct perch_datum datum)
{
    if (datum.holder == PERCH_IN_REGISTER && !is_stack_pointer(datum))
        needs->registers |= UINT64_C(1) << datum.number;
    else if (datum.holder == PERCH_IN_VECTOR)
        needs->registers |= UINT64_C(1) << (32 + datum.number);
    else if (datum.holder == PERCH_IN_FLAGS)
        needs->registers |= UINT64_C(1) << stack_pointer();
    else if (datum.holder == PERCH_IN_MEMORY)
        needs->recipe.accesses[datum.number].is_exact = true;
}

static void note_growth(struct needs *needs, const struct perch_flow *step)
{
    bool subtracts = step->deed == PERCH_FLOW_SUBTRACT;
    int64_t growth = (int64_t)(subtracts ? step->constant : -step->constant);
    if (!memcheck.tracks_definedness || !is_stack_pointer(step->to) ||
        !is_stack_pointer(step->from[0]) || (!subtracts && step->deed != PERCH_FLOW_ADD))
        return;
    if (step->from[1].holder != PERCH_IN_CONSTANT)
        needs->needs_interpreter |= subtracts;
    else if (growth > LARGEST_FILL)
        needs->needs_interpreter = true;
    else if (growth > 0)
        needs->growth = (uint64_t)growth;
}

static struct needs needs_of(struct perch_insn *insn, struct standing standing)
{
    struct needs needs = {
        .recipe = {.is_in_loader = standing.is_loader, .is_in_libc = standing.is_libc}};
    struct recipe *recipe = &needs.recipe;
    for (const struct perch_flow *step; (step = perch_insn_flow(insn, recipe->step_count));
         recipe->step_count++) {
        note_datum(&needs, step->to);
        note_datum(&needs, step->from[0]);
        note_datum(&needs, step->from[1]);
        note_datum(&needs, step->tested ? (struct perch_datum){.holder = PERCH_IN_FLAGS}
                                        : (struct perch_datum){0});
        if (!standing.is_loader)
            note_growth(&needs, step);
        recipe->repeats |= step->deed == PERCH_FLOW_REPEAT;
    }
    for (const struct perch_access *access;
         recipe->access_count < COUNT_OF(needs.accesses) &&
         (access = perch_insn_access(insn, recipe->access_count));) {
        struct recipe_access *own = &recipe->accesses[recipe->access_count];
        needs.accesses[recipe->access_count++] = access;
        bool is_trusted = standing.is_loader && access->anchor != PERCH_FROM_STACK;
        *own = (struct recipe_access){access->address ? access->size : 0, access->reads,
                                      access->writes, own->is_exact, is_trusted};
        needs.needs_interpreter |= own->writes && own->size && !own->is_exact;
    }
    needs.registers &= standing.is_loader ? UINT32_MAX : UINT64_MAX;
    needs.needs_interpreter |= recipe->repeats;
    if (needs.growth || needs.needs_interpreter)
        recipe->red_zone = (uint8_t)perch_insn_red_zone(insn);
    return needs;
}

/* Its offset. Many instructions have the same. */
static uint64_t publish_recipe(struct perch_insn *insn, const struct recipe *head)
{
    static struct table offsets;
    static size_t used;
    _Alignas(8) uint8_t bytes[sizeof *head + PERCH_MOST_FLOWS * sizeof(struct perch_flow)];
    size_t size = sizeof *head + head->step_count * sizeof(struct perch_flow);
    struct recipe *recipe = memcpy(bytes, head, sizeof *head);
    for (size_t i = 0; i < head->step_count; i++)
        recipe->steps[i] = *perch_insn_flow(insn, i);
    size_t *offset = table_find(&offsets, bytes, size);
    if (offset)
        return *offset;
    if (size > RECIPES_SIZE - used) {
        perch_fail("check fewer processes at once", "it has met too many kinds of instruction");
        return 0;
    }
    offset = table_get(&offsets, bytes, size, sizeof *offset);
    memcpy(memcheck.ground->recipes + used, bytes, size);
    *offset = used;
    used += size;
    return *offset;
}

static void call_interpreter(struct perch_insn *insn, const struct needs *needs)
{
    const struct perch_value *operands[PERCH_OPERANDS] = {
        perch_constant(publish_recipe(insn, &needs->recipe))};
    for (size_t i = 0; i < needs->recipe.access_count; i++)
        operands[1 + i] = needs->accesses[i]->address ?: perch_constant(0);
    perch_call(insn, interpret, 1U + needs->recipe.access_count, operands);
}

static const struct perch_value *with(const struct perch_value *left, enum perch_operator operation,
                                      uint64_t right)
{
    return perch_compute(left, operation, perch_constant(right));
}

static void divert_if(struct perch_insn *insn, const struct perch_value *condition, enum copy copy)
{
    perch_when(insn, condition);
    perch_divert(insn, copy);
    perch_when(insn, NULL);
}

static const struct perch_value *dirty_set(size_t offset)
{
    return perch_thread_address(memcheck.thread, offsetof(struct checked_thread, dirty) + offset);
}

static void expect_defined(struct perch_insn *insn, uint64_t registers, enum copy otherwise)
{
    bool is_in_one_half = !(uint32_t)registers || !(registers >> 32);
    size_t offset = is_in_one_half && registers >> 32 ? sizeof(uint32_t) : 0;
    if (registers && memcheck.tracks_definedness)
        divert_if(insn,
                  with(perch_load(dirty_set(offset), is_in_one_half ? 4 : 8), PERCH_AND,
                       registers >> 8 * offset),
                  otherwise);
}

static const struct perch_value *marks_of(const struct perch_value *address, uint64_t offset)
{
    return perch_shadow_address(memcheck.marks,
                                offset ? with(address, PERCH_ADD, offset) : address);
}

static void expect_clear(struct perch_insn *insn, const struct perch_access *access, uint64_t bits,
                         enum copy otherwise)
{
    for (size_t done = 0, part = sizeof bits; done < access->size; done += part) {
        while (part > access->size - done)
            part /= 2;
        const struct perch_value *marks = perch_load(marks_of(access->address, done), part);
        divert_if(insn,
                  bits == UINT64_MAX ? marks : with(marks, PERCH_AND, bits >> (64 - 8 * part)),
                  otherwise);
    }
}

/* Only the heap has forbidden bytes. Thread-local variables take long to reach, and are seldom
 * undefined. Returns whether its marks are then to be cleared. */
static bool check_access(struct perch_insn *insn, const struct perch_access *access, enum copy copy,
                         bool is_trusted)
{
    bool may_be_on_heap = access->anchor == PERCH_FROM_POINTER;
    if (access->reads && !is_trusted && access->anchor != PERCH_FROM_THREAD) {
        if (may_be_on_heap || memcheck.tracks_definedness)
            expect_clear(insn, access, UINT64_MAX, COPY_THOROUGH);
        return false;
    }
    if (!access->writes)
        return false;
    if (may_be_on_heap && copy == COPY_USUAL && memcheck.tracks_definedness) {
        expect_clear(insn, access, UINT64_MAX, COPY_PATIENT);
        return false;
    }
    if (may_be_on_heap)
        expect_clear(insn, access, FORBIDDEN_BITS, COPY_THOROUGH);
    return memcheck.tracks_definedness;
}

static void make_undefined_below_sp(struct perch_insn *insn, uint64_t depth, uint64_t size)
{
    perch_fill(insn, marks_of(perch_register(PERCH_STACK_POINTER), -depth), size, MARK_UNDEFINED);
}

/* Whatever may divert comes first, since the copy starts over with the instruction. */
static void add_inline(struct perch_insn *insn, const struct needs *needs, enum copy copy)
{
    const struct recipe *recipe = &needs->recipe;
    bool clears[COUNT_OF(needs->accesses)] = {0};
    for (size_t i = 0; i < recipe->access_count; i++)
        clears[i] = recipe->accesses[i].is_exact &&
                    check_access(insn, needs->accesses[i], copy, recipe->accesses[i].is_trusted);
    if (needs->growth)
        make_undefined_below_sp(insn, needs->growth + recipe->red_zone, needs->growth);
    for (size_t i = 0; i < recipe->access_count; i++)
        if (clears[i])
            perch_fill(insn, marks_of(needs->accesses[i]->address, 0), needs->accesses[i]->size,
                       MARK_DEFINED);
}

/* Nothing can divert there, so what it writes is taken to be defined. */
static void add_inseparable(struct perch_insn *insn, const struct needs *needs)
{
    if (needs->registers && memcheck.tracks_definedness)
        perch_store(insn, dirty_set(0), sizeof(uint64_t),
                    with(perch_load(dirty_set(0), sizeof(uint64_t)), PERCH_AND, ~needs->registers));
}

static void renew_red_zone(struct perch_insn *insn)
{
    size_t zone = memcheck.tracks_definedness ? perch_insn_red_zone(insn) : 0;
    if (zone)
        make_undefined_below_sp(insn, zone + PUSHES, zone + PUSHES);
}

/* Returns whether the instruction then runs hidden. */
static bool add_at_entry(struct perch_insn *insn, struct standing standing)
{
    const struct hook *hook = hook_at(perch_insn_process(insn), perch_insn_address(insn));
    enum hook_kind kind = hook ? hook->value & HOOK_KINDS : HOOK_KINDS;
    if (hook)
        hook_insert(hook, insn);
    if (hook && kind != HOOK_NEW && kind != HOOK_DELETE)
        return true;
    if (!standing.is_loader && perch_insn_starts_function(insn))
        renew_red_zone(insn);
    return false;
}

static void add_thorough(struct perch_block *block, struct standing standing)
{
    for (size_t i = 0; i < perch_block_length(block); i++) {
        struct perch_insn *insn = perch_block_insn(block, i);
        struct needs needs = needs_of(insn, standing);
        if (perch_insn_is(insn, PERCH_INSEPARABLE)) {
            add_inseparable(insn, &needs);
        } else if (i) {
            perch_divert(insn, COPY_PATIENT);
            return;
        } else {
            needs.recipe.red_zone = (uint8_t)perch_insn_red_zone(insn);
            call_interpreter(insn, &needs);
        }
    }
}

void instrument(struct perch_block *block)
{
    enum copy copy = perch_block_copy(block);
    size_t length = perch_block_length(block);
    struct perch_insn *first = perch_block_insn(block, 0);
    struct standing standing =
        standing_of(perch_module_at(perch_insn_process(first), perch_insn_address(first)));
    if (copy == COPY_THOROUGH)
        return add_thorough(block, standing);

    struct needs *all = allocate(length * sizeof *all);
    uint64_t registers = 0;
    uint64_t checked = 0;
    for (size_t i = 0; i < length; i++) {
        all[i] = needs_of(perch_block_insn(block, i), standing);
        registers |= all[i].registers;
    }
    for (size_t i = 0; i < length; i++) {
        struct perch_insn *insn = perch_block_insn(block, i);
        if (perch_insn_is(insn, PERCH_INSEPARABLE)) {
            add_inseparable(insn, &all[i]);
            continue;
        }
        if ((i || copy == COPY_USUAL) && add_at_entry(insn, standing))
            break;
        uint64_t wanted = copy == COPY_USUAL ? registers : all[i].registers;
        expect_defined(insn, wanted & ~checked, copy + 1);
        checked |= wanted;
        if (all[i].needs_interpreter)
            call_interpreter(insn, &all[i]);
        else
            add_inline(insn, &all[i], copy);
        if (!standing.is_loader && perch_insn_is(insn, PERCH_RETURN))
            renew_red_zone(insn);
    }
    free(all);
}

/* The values that operations work with. */
#include "tool/internal.h"

enum {
    LARGEST_OBJECT = sizeof(struct statement_link)
};

static struct pool lasting;
static struct pool passing;
static bool is_in_region;

void *values_alloc(size_t size)
{
    if (size > LARGEST_OBJECT)
        abort();
    return pool_alloc(is_in_region ? &passing : &lasting, LARGEST_OBJECT);
}

void values_begin_region(void)
{
    pool_free(&passing);
    is_in_region = true;
}

void values_end_region(void)
{
    is_in_region = false;
}

static const struct perch_value *keep(struct perch_value value)
{
    return memcpy(values_alloc(sizeof value), &value, sizeof value);
}

const struct perch_value *value_leaf(enum value_kind kind, uint64_t number)
{
    return keep((struct perch_value){.kind = kind, .parts = 1, .registers = 1, .number = number});
}

const struct perch_value *perch_constant(uint64_t constant)
{
    return value_leaf(VALUE_CONSTANT, constant);
}

const struct perch_value *perch_register(unsigned reg)
{
    uint8_t number = register_named(reg);
    return tool_require(number != NO_REGISTER, "there is no register %u", reg)
               ? value_leaf(VALUE_REGISTER, number)
               : perch_constant(0);
}

static bool is_small(unsigned parts)
{
    return tool_require(parts <= MOST_VALUE_PARTS, "a value has more than %d parts",
                        MOST_VALUE_PARTS);
}

const struct perch_value *perch_compute(const struct perch_value *left,
                                        enum perch_operator operation,
                                        const struct perch_value *right)
{
    bool is_shift = operation >= PERCH_SHIFT_LEFT && operation <= PERCH_SHIFT_SIGNED;
    if (!tool_require(left && right && operation >= PERCH_ADD && operation <= PERCH_GREATER,
                      "perch_compute needs two values and an operator") ||
        !tool_require(!is_shift || (right->kind == VALUE_CONSTANT && right->number < 64),
                      "a shift must be by a constant below 64") ||
        !is_small(left->parts + right->parts + 1U))
        return perch_constant(0);
    return keep((struct perch_value){
        .kind = VALUE_COMPUTED,
        .parts = (uint8_t)(left->parts + right->parts + 1),
        .registers = (uint8_t)(MAX(left->registers, right->registers) +
                               (left->registers == right->registers)),
        .has_shadow = left->has_shadow || right->has_shadow,
        .operators = left->operators | right->operators | 1U << operation,
        .number = operation,
        .left = left,
        .right = right,
    });
}

const struct perch_value *perch_load(const struct perch_value *address, size_t size)
{
    if (!tool_require(address && size <= 8 && __builtin_popcountll(size) == 1,
                      "perch_load needs an address, and a size of 1, 2, 4 or 8") ||
        !is_small(address->parts + 1U))
        return perch_constant(0);
    struct perch_value load = *address;
    load.kind = VALUE_LOAD;
    load.parts++;
    load.number = size;
    load.left = address;
    return keep(load);
}

const struct perch_value *perch_shared_address(size_t offset)
{
    const struct loaded_tool *tool = toolbox.current;
    return tool_require(offset < tool->shared_size, "an offset is beyond its shared memory")
               ? value_leaf(VALUE_IN_SHARED, tool->shared_offset + offset)
               : perch_constant(0);
}

const struct perch_value *perch_thread_address(perch_thread_data_id data, size_t offset)
{
    return tool_require(data + offset - SLOT_THREAD_DATA < toolbox.thread_data_used,
                        "an offset is beyond its thread data")
               ? value_leaf(VALUE_IN_SLOT, data + offset)
               : perch_constant(0);
}

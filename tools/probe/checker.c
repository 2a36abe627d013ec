#include "checker.h"

#include <inttypes.h>
#include <string.h>

static void check_node(struct checker *checker, struct node *node);

const char *describe(struct type type)
{
    static const char *const names[] = {
        [TYPE_NONE] = "nothing",         [TYPE_INTEGER] = "an integer",
        [TYPE_POINTER] = "a pointer",    [TYPE_STRING] = "a string",
        [TYPE_SYMBOL] = "a symbol",      [TYPE_STACK] = "a stack",
        [TYPE_PROBE] = "a probe's name",
    };
    return names[type.kind];
}

static void require_alike(struct checker *checker, const struct node *node, struct type wanted,
                          const char *role)
{
    struct type type = node->type;
    if (is_scalar(type) && is_scalar(wanted))
        return;
    if (type.kind != wanted.kind)
        COMPLAIN(checker, node, "keep to one type; str() makes a string of a pointer",
                 "this is %s, but %s is %s", describe(type), role, describe(wanted));
    if (type.words != wanted.words)
        COMPLAIN(checker, node, "give each ustack the same depth",
                 "this stack and %s differ in depth", role);
}

struct type check_value(struct checker *checker, struct node *node)
{
    check_node(checker, node);
    if (node->type.kind == TYPE_NONE)
        COMPLAIN(checker, node, "make it a statement of its own", "this has no value");
    return node->type;
}

struct type check_scalar(struct checker *checker, struct node *node)
{
    if (node->kind == NODE_TEXT)
        COMPLAIN(checker, node, "give a number", "the string \"%s\" is used as a number",
                 node->text);
    if (!is_scalar(check_value(checker, node)))
        COMPLAIN(checker, node,
                 "give a number; strings compare with == and !=", "this is %s, not a number",
                 describe(node->type));
    return node->type;
}

uint64_t check_constant(struct checker *checker, struct node *node, int64_t least, int64_t most)
{
    check_scalar(checker, node);
    if (node->kind != NODE_NUMBER)
        COMPLAIN(checker, node, "give a number or a parameter such as $1", "this is not constant");
    if ((int64_t)node->number < least || (int64_t)node->number > most)
        COMPLAIN(checker, node, "give one within that range",
                 "%" PRId64 " is not between %" PRId64 " and %" PRId64, (int64_t)node->number,
                 least, most);
    return node->number;
}

void check_keys(struct checker *checker, struct node *node)
{
    struct map *map = node->map;
    size_t count = 0;
    size_t words = 0;
    for (struct node *key = node->first; key; key = key->next, count++)
        words += check_value(checker, key).words;
    if (count > MOST_KEYS || words >= MOST_WORDS)
        COMPLAIN(checker, node, "use fewer keys, or shorter stacks and strings",
                 "a map has at most %d keys, of less than 4 KiB together", MOST_KEYS);
    if (map->has_key_types && count != map->key_count)
        COMPLAIN(checker, node, "give it the same keys everywhere",
                 "%s has %zu key%s here, and %zu elsewhere", map->name, count,
                 count == 1 ? "" : "s", map->key_count);
    struct type *type = map->keys;
    for (struct node *key = node->first; key; key = key->next, type++)
        if (map->has_key_types)
            require_alike(checker, key, *type, "this key elsewhere");
        else
            *type = key->type;
    map->key_count = count;
    map->has_key_types = true;
}

void note_lookup(struct checker *checker, struct map *map)
{
    for (const struct point *point = checker->clause->points; point; point = point->next)
        map->is_looked_up_in_target |= is_in_target(point);
}

static struct type check_map(struct checker *checker, struct node *node)
{
    struct map *map = node->map;
    if (map->type.kind == TYPE_NONE)
        COMPLAIN(checker, node, "check its name, or assign to it", "%s never gets a value",
                 map->name);
    if (map->layout.aggregation >= STATS)
        COMPLAIN(checker, node, "print() shows it", "%s holds no single value", map->name);
    check_keys(checker, node);
    note_lookup(checker, map);
    return map->type;
}

static struct variable *find_variable(const struct checker *checker, const char *name)
{
    struct variable *variable = checker->clause->variables;
    while (variable && strcmp(variable->name, name) != 0)
        variable = variable->next;
    return variable;
}

static struct type check_variable(struct checker *checker, struct node *node)
{
    node->variable = find_variable(checker, node->text);
    if (!node->variable)
        COMPLAIN(checker, node,
                 "assign to it first; a variable lasts for one hit, and a map longer",
                 "%s has no value yet", node->text);
    return node->variable->type;
}

static void declare(struct checker *checker, struct node *node, struct type type)
{
    struct clause *clause = checker->clause;
    if (clause->variable_words + type.words > FRAME_WORDS / 2)
        COMPLAIN(checker, node, "use fewer", "the variables of this clause take more than %zu KiB",
                 FRAME_WORDS / 2 * sizeof(uint64_t) / 1024);
    clause->variable_words += type.words;
    clause->has_conditional_variables |= checker->conditions > 0;
    struct variable *variable = script_allocate(checker->script, sizeof *variable);
    *variable = (struct variable){node->text, type, FRAME_WORDS - clause->variable_words,
                                  clause->variables};
    clause->variables = variable;
}

static void fold(struct node *node, uint64_t number)
{
    node->kind = NODE_NUMBER;
    node->number = number;
}

static struct type check_pointer_arithmetic(struct checker *checker, struct node *node)
{
    if (node->operation == DO_ADD && node->first->type.kind == TYPE_INTEGER) {
        struct node *pointer = node->second;
        node->second = node->first;
        node->first = pointer;
    }
    if ((node->operation != DO_ADD && node->operation != DO_SUBTRACT) ||
        node->second->type.kind == TYPE_POINTER)
        COMPLAIN(checker, node, "cast it with (uint64)",
                 "a pointer can only be compared, or moved by an integer");
    return node->first->type;
}

static struct type check_binary(struct checker *checker, struct node *node)
{
    enum operation operation = node->operation;
    struct type left, right;
    if (operation == DO_EQUAL || operation == DO_UNEQUAL) {
        left = check_value(checker, node->first);
        right = check_value(checker, node->second);
        require_alike(checker, node->second, left, "the other side");
        if (left.kind > TYPE_STRING)
            COMPLAIN(checker, node, "use it as a key, or print it", "%s cannot be compared",
                     describe(left));
    } else {
        left = check_scalar(checker, node->first);
        right = check_scalar(checker, node->second);
    }
    if (!is_comparison(operation) && (left.kind == TYPE_POINTER || right.kind == TYPE_POINTER))
        return check_pointer_arithmetic(checker, node);
    if (node->first->kind == NODE_NUMBER && node->second->kind == NODE_NUMBER)
        fold(node, compute(operation_of(node), node->first->number, node->second->number));
    bool is_shift = operation == DO_SHIFT_LEFT || operation == DO_SHIFT_RIGHT;
    return is_signed(left) && (is_signed(right) || is_shift) ? SIGNED : UNSIGNED;
}

static struct type check_choice(struct checker *checker, struct node *node)
{
    check_scalar(checker, node->first);
    check_node(checker, node->second);
    check_node(checker, node->third);
    require_alike(checker, node->third, node->second->type, "the other choice");
    return node->second->type;
}

static struct type check_cast(struct checker *checker, struct node *node)
{
    check_scalar(checker, node->first);
    if (node->first->kind == NODE_NUMBER && node->type.kind == TYPE_INTEGER) {
        uint64_t unused_bits = 64 - 8U * node->type.size;
        fold(node, compute(is_signed(node->type) ? DO_SHIFT_SIGNED : DO_SHIFT_RIGHT,
                           node->first->number << unused_bits, unused_bits));
    }
    return node->type;
}

static struct type check_dereference(struct checker *checker, struct node *node)
{
    struct type type = check_scalar(checker, node->first);
    for (const struct point *point = checker->clause->points; point; point = point->next)
        if (!is_in_target(point))
            COMPLAIN(checker, node, "read it in a probe, and keep it in a map",
                     "%s cannot read the target's memory", point->label);
    if (node->kind == NODE_INDEX) {
        if (type.kind != TYPE_POINTER)
            COMPLAIN(checker, node->first, "cast it, as in ((uint32 *)arg0)[2]",
                     "only a pointer or a map takes an index");
        check_scalar(checker, node->second);
    }
    if (type.kind != TYPE_POINTER)
        return UNSIGNED;
    if (--type.stars == 0)
        type.kind = TYPE_INTEGER;
    return type;
}

static void assign_aggregation(struct checker *checker, struct node *node,
                               const struct map_layout *layout)
{
    struct map *map = node->first->map;
    const struct map_layout *old = &map->layout;
    if (map->type.kind == TYPE_NONE) {
        map->type = layout->is_signed ? SIGNED : UNSIGNED;
        map->layout = *layout;
    }
    if (layout->aggregation != old->aggregation ||
        (layout->operation >= DO_MAX) != (old->operation >= DO_MAX) || layout->min != old->min ||
        layout->max != old->max || layout->step != old->step)
        COMPLAIN(checker, node->second, "use another map",
                 "%s holds something else in another place", map->name);
    check_keys(checker, node->first);
}

static void check_assignment(struct checker *checker, struct node *node)
{
    struct node *target = node->first;
    struct map_layout layout;
    bool is_plain = node->operation == DO_ASSIGN;
    if (is_plain && target->kind == NODE_MAP && check_aggregation(checker, node->second, &layout)) {
        assign_aggregation(checker, node, &layout);
        return;
    }
    struct type type = (is_plain ? check_value : check_scalar)(checker, node->second);
    if (target->kind == NODE_VARIABLE) {
        if (is_plain && !find_variable(checker, target->text))
            declare(checker, target, type);
        target->type = check_variable(checker, target);
    } else {
        struct map *map = target->map;
        if (map->layout.aggregation != PLAIN)
            COMPLAIN(checker, node, "use another map, or zero() or clear() this one",
                     "%s is given count(), sum() or the like in another place", map->name);
        if (map->type.kind == TYPE_NONE)
            map->type = type;
        check_keys(checker, target);
        target->type = map->type;
    }
    require_alike(checker, node->second, target->type, "its other value");
}

static struct type type_of(struct checker *checker, struct node *node)
{
    switch (node->kind) {
    case NODE_NUMBER:
        return node->type.kind == TYPE_NONE ? SIGNED : node->type;
    case NODE_TEXT:
        if (strlen(node->text) >= checker->script->string_size)
            COMPLAIN(checker, node, "allow more with --strlen",
                     "this string is longer than %zu bytes", checker->script->string_size - 1);
        return string_type(checker->script);
    case NODE_NAME:
    case NODE_CALL:
        return check_builtin(checker, node);
    case NODE_VARIABLE:
        return check_variable(checker, node);
    case NODE_MAP:
        return check_map(checker, node);
    case NODE_TUPLE:
        COMPLAIN(checker, node, "use a map for each part", "tuples are only supported as keys");
    case NODE_BINARY:
        return check_binary(checker, node);
    case NODE_AND:
    case NODE_OR:
        check_scalar(checker, node->first);
        check_scalar(checker, node->second);
        return UNSIGNED;
    case NODE_CHOICE:
        return check_choice(checker, node);
    case NODE_CAST:
        return check_cast(checker, node);
    case NODE_DEREFERENCE:
    case NODE_INDEX:
        return check_dereference(checker, node);
    case NODE_PREFIX:
    case NODE_POSTFIX:
        check_assignment(checker, node);
        return node->first->type;
    case NODE_ASSIGN:
        check_assignment(checker, node);
        break;
    case NODE_IF:
        check_scalar(checker, node->first);
        break;
    case NODE_UNROLL:
        check_constant(checker, node->first, 1, MOST_UNROLLED);
        break;
    case NODE_RETURN:
        break;
    }
    return (struct type){TYPE_NONE};
}

static void check_node(struct checker *checker, struct node *node)
{
    node->type = type_of(checker, node);
}

static void check_statement(void *context)
{
    struct checker *checker = context;
    if (checker->statement == checker->clause->predicate)
        check_scalar(checker, checker->statement);
    else
        check_node(checker, checker->statement);
}

static bool is_map_action(const struct node *node)
{
    return node->kind == NODE_CALL && node->builtin >= BUILTIN_PRINT_MAP &&
           node->builtin <= BUILTIN_ZERO;
}

static bool names_map(const struct node *list, const struct map *map)
{
    for (const struct node *node = list; node; node = node->next)
        if ((node->kind == NODE_MAP && node->map == map) || names_map(node->first, map) ||
            names_map(node->second, map) || names_map(node->third, map))
            return true;
    return false;
}

static bool leaves_alone(const struct node *node, const struct map *map)
{
    bool is_call = node->kind == NODE_CALL && node->builtin != BUILTIN_EXIT;
    return (is_call || node->kind == NODE_ASSIGN) && !names_map(node->first, map) &&
           !names_map(node->second, map);
}

/* Updates between print(@m) and clear(@m) would be lost, so the first does both at once. */
static void take_over_clearing(struct node *print)
{
    for (struct node *node = print->next; node; node = node->next) {
        if (!is_map_action(node) && !leaves_alone(node, print->first->map))
            return;
        if (!is_map_action(node) || node->first->map != print->first->map)
            continue;
        if (node->builtin != BUILTIN_PRINT_MAP) {
            print->sweep = node->sweep;
            node->is_taken_over = true;
        }
        return;
    }
}

static void check_list(struct checker *checker, struct node *list)
{
    for (struct node *node = list; node; node = node->next) {
        checker->statement = node;
        if (checker->is_last_pass)
            check_statement(checker);
        else
            script_try(checker->script, check_statement, checker);
        if (node->kind == NODE_IF || node->kind == NODE_UNROLL) {
            checker->conditions++;
            check_list(checker, node->second);
            check_list(checker, node->third);
            checker->conditions--;
        }
    }
    for (struct node *node = list; node && checker->is_last_pass; node = node->next)
        if (node->kind == NODE_CALL && node->builtin == BUILTIN_PRINT_MAP)
            take_over_clearing(node);
}

/* Returns how many maps have a type. */
static size_t make_pass(struct script *script, bool is_last)
{
    for (struct clause *clause = script->clauses; clause; clause = clause->next) {
        struct checker checker = {.script = script, .clause = clause, .is_last_pass = is_last};
        clause->variables = NULL;
        clause->variable_words = 0;
        clause->has_conditional_variables = false;
        check_list(&checker, clause->predicate);
        check_list(&checker, clause->body);
    }
    size_t known = 0;
    for (size_t i = 0; i < script->map_count; i++)
        known += script->maps[i].type.kind != TYPE_NONE;
    return known;
}

/* One that only depends on itself, as in @n = @n + 1, holds integers. */
static bool guess_a_type(struct script *script)
{
    for (struct map *map = script->maps; map < script->maps + script->map_count; map++)
        if (map->is_assigned && map->type.kind == TYPE_NONE) {
            map->type = SIGNED;
            return true;
        }
    return false;
}

void script_check(struct script *script)
{
    script->actions = script_allocate(script, script->call_count * sizeof *script->actions);
    for (size_t known = 0; known < script->map_count;) {
        size_t before = known;
        known = make_pass(script, false);
        if (known == before && !guess_a_type(script))
            break;
    }
    make_pass(script, true);
}

/* Turns a clause into bytecode. Temporary values lie at the start of the frame, like a stack. */
#include "run.h"

#include <string.h>

enum {
    MOST_WORK = 1 << 20 /* statements, so that nested empty loops end too */
};

struct generator {
    struct run *run;
    const struct site *site;
    const struct perch_marker *marker;
    const struct node *lifted; /* a condition that the probe itself tests */
    struct span span;          /* of the statement in hand */
    uint16_t top;
};

/* The sum of a word and a constant. */
struct operand {
    uint16_t word;
    uint64_t constant;
};

static void put(struct generator *g, const struct node *node, uint16_t to);

__attribute__((noreturn)) static void refuse_size(struct generator *g)
{
    script_complain(&g->run->script, g->span, "unroll less, or list fewer probes for each clause",
                    "the script needs more than %d instructions", MOST_INSTRUCTIONS);
}

static struct instruction *emit(struct generator *g, struct instruction instruction)
{
    struct run *run = g->run;
    if (run->instruction_count == MOST_INSTRUCTIONS)
        refuse_size(g);
    struct instruction *place = &run->program.code[run->instruction_count++];
    *place = instruction;
    return place;
}

#define EMIT(g, ...) emit(g, (struct instruction){.opcode = __VA_ARGS__})

/* Makes a skip lead to what comes next. */
static void land(struct generator *g, struct instruction *skip)
{
    skip->k = (uint64_t)(&g->run->program.code[g->run->instruction_count] - skip - 1);
}

static uint16_t reserve(struct generator *g, size_t words)
{
    if (g->top + words + g->site->clause->variable_words > FRAME_WORDS)
        script_complain(&g->run->script, g->span, "split it up",
                        "this statement needs more than %zu KiB for its values",
                        FRAME_WORDS * sizeof(uint64_t) / 1024);
    g->top += (uint16_t)words;
    return g->top - (uint16_t)words;
}

static void emit_compute(struct generator *g, uint16_t to, uint16_t left, enum operation operation,
                         struct operand right)
{
    EMIT(g, OP_COMPUTE, (uint8_t)operation, to, left, right.word, right.constant);
}

static struct operand constant(uint64_t number)
{
    return (struct operand){ZERO, number};
}

static void emit_copy(struct generator *g, uint16_t to, uint16_t from, size_t words)
{
    if (words == 1)
        EMIT(g, OP_SET, .a = to, .c = from);
    else
        EMIT(g, OP_COPY, .a = to, .b = from, .k = words);
}

/* Returns where the value is. */
static uint16_t evaluate(struct generator *g, const struct node *node)
{
    if (node->kind == NODE_VARIABLE)
        return node->variable->word;
    uint16_t word = reserve(g, node->type.words);
    put(g, node, word);
    return word;
}

static struct operand scaled_operand(struct generator *g, const struct node *node, uint64_t scale)
{
    if (node->kind == NODE_NUMBER)
        return constant(node->number * scale);
    uint16_t word = evaluate(g, node);
    if (scale == 1)
        return (struct operand){word, 0};
    uint16_t product = reserve(g, 1);
    emit_compute(g, product, word, DO_MULTIPLY, constant(scale));
    return (struct operand){product, 0};
}

/* Of a binary node or an assignment. */
static struct operand right_operand(struct generator *g, const struct node *node)
{
    bool moves = node->operation == DO_ADD || node->operation == DO_SUBTRACT;
    return scaled_operand(g, node->second, moves ? stride_of(node->first->type) : 1);
}

static void narrow(struct generator *g, uint16_t word, unsigned size, bool has_sign)
{
    if (size >= sizeof(uint64_t))
        return;
    uint64_t unused_bits = 64 - 8 * size;
    if (has_sign) {
        emit_compute(g, word, word, DO_SHIFT_LEFT, constant(unused_bits));
        emit_compute(g, word, word, DO_SHIFT_SIGNED, constant(unused_bits));
    } else {
        emit_compute(g, word, word, DO_AND, constant(UINT64_MAX >> unused_bits));
    }
}

static uint16_t put_keys(struct generator *g, const struct node *entry)
{
    size_t words = entry->map->layout.table.key_words;
    uint16_t start = reserve(g, words ? words : 1);
    uint16_t to = start;
    for (const struct node *key = entry->first; key; to += key->type.words, key = key->next)
        put(g, key, to);
    return start;
}

static void put_text(struct generator *g, const struct node *node, uint16_t to)
{
    EMIT(g, OP_ZERO, .a = to, .k = node->type.words);
    size_t size = strlen(node->text);
    for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, node->text + done, strnlen(node->text + done, sizeof word));
        EMIT(g, OP_SET, .a = to++, .k = word);
    }
}

static void put_binary(struct generator *g, const struct node *node, uint16_t to)
{
    uint16_t left = evaluate(g, node->first);
    if (node->first->type.kind != TYPE_STRING) {
        emit_compute(g, to, left, operation_of(node), right_operand(g, node));
        return;
    }
    uint16_t right = evaluate(g, node->second);
    EMIT(g, OP_DIFFERS, .a = to, .b = left, .c = right, .k = g->run->script.string_size);
    if (node->operation == DO_EQUAL)
        emit_compute(g, to, to, DO_XOR, constant(1));
}

static void put_logical(struct generator *g, const struct node *node, uint16_t to)
{
    put(g, node->first, to);
    uint16_t goes_on = to;
    if (node->kind == NODE_OR) {
        goes_on = reserve(g, 1);
        emit_compute(g, goes_on, to, DO_EQUAL, constant(0));
    }
    struct instruction *skip = EMIT(g, OP_SKIP_UNLESS, .b = goes_on);
    put(g, node->second, to);
    land(g, skip);
    emit_compute(g, to, to, DO_UNEQUAL, constant(0));
}

static void put_statements(struct generator *g, const struct node *list)
{
    for (const struct node *node = list; node; node = node->next) {
        uint16_t top = g->top;
        g->span = node->span;
        if (++g->run->work > MOST_WORK)
            refuse_size(g);
        evaluate(g, node);
        g->top = top;
    }
}

static void put_choice(struct generator *g, const struct node *node, uint16_t to)
{
    uint16_t condition = evaluate(g, node->first);
    struct instruction *skip = EMIT(g, OP_SKIP_UNLESS, .b = condition);
    for (int i = 0; i < 2; i++) {
        const struct node *branch = i ? node->third : node->second;
        if (node->kind == NODE_IF)
            put_statements(g, branch);
        else
            put(g, branch, to);
        struct instruction *over = !i && node->third ? EMIT(g, OP_SKIP_UNLESS, .b = ZERO) : NULL;
        if (skip)
            land(g, skip);
        skip = over;
    }
}

static void put_unrolled(struct generator *g, const struct node *node)
{
    g->run->work += node->first->number;
    for (uint64_t i = 0; i < node->first->number; i++)
        put_statements(g, node->second);
}

static void put_dereference(struct generator *g, const struct node *node, uint16_t to)
{
    put(g, node->first, to);
    if (node->kind == NODE_INDEX)
        emit_compute(g, to, to, DO_ADD,
                     scaled_operand(g, node->second, stride_of(node->first->type)));
    unsigned size = node->type.kind == TYPE_POINTER ? sizeof(uint64_t) : node->type.size;
    EMIT(g, OP_READ, .a = to, .b = to, .k = size);
    if (is_signed(node->type))
        narrow(g, to, size, true);
}

static void assign_to_map(struct generator *g, const struct node *node, uint16_t old)
{
    const struct map *map = node->first->map;
    if (map->layout.aggregation != PLAIN) {
        const struct node *argument = node->second->first;
        struct operand value = argument ? scaled_operand(g, argument, 1) : constant(1);
        uint16_t key = put_keys(g, node->first);
        EMIT(g, OP_AGGREGATE, .a = map->number, .b = key, .c = value.word, .k = value.constant);
    } else if (!is_scalar(map->type)) {
        uint16_t value = evaluate(g, node->second);
        uint16_t key = put_keys(g, node->first);
        EMIT(g, OP_STORE, .a = map->number, .b = key, .c = value);
    } else {
        struct operand value = right_operand(g, node);
        uint16_t key = put_keys(g, node->first);
        EMIT(g, OP_UPDATE, (uint8_t)operation_of(node), map->number, key, value.word,
             value.constant);
        if (node->kind != NODE_ASSIGN)
            emit_copy(g, old, key, 1);
    }
}

static void put_assignment(struct generator *g, const struct node *node, uint16_t to)
{
    const struct node *target = node->first;
    if (target->kind == NODE_MAP) {
        assign_to_map(g, node, to);
    } else if (node->operation == DO_ASSIGN) {
        emit_copy(g, target->variable->word, evaluate(g, node->second), target->type.words);
    } else {
        uint16_t word = target->variable->word;
        if (node->kind != NODE_ASSIGN)
            emit_copy(g, to, word, 1);
        emit_compute(g, word, word, operation_of(node), right_operand(g, node));
    }
    if (node->kind == NODE_PREFIX)
        emit_compute(g, to, to, node->operation, right_operand(g, node));
}

static void put_marker_argument(struct generator *g, const struct node *node, uint16_t to)
{
    const struct perch_marker *marker = g->marker;
    if (node->number >= marker->argument_count)
        script_complain(&g->run->script, node->span, "the first is arg0; `readelf -n` lists them",
                        "the marker %s:%s has %zu arguments", marker->provider, marker->name,
                        marker->argument_count);
    const struct perch_marker_argument *where = &marker->arguments[node->number];
    if (!where->size)
        script_complain(&g->run->script, node->span, "use another argument",
                        "perch cannot tell where this argument of %s:%s is", marker->provider,
                        marker->name);
    if (where->base >= 0)
        EMIT(g, OP_REGISTER, .a = to, .k = (uint64_t)where->base);
    if (where->base < 0 || where->offset)
        EMIT(g, OP_SET, .a = to, .c = where->base < 0 ? ZERO : to, .k = (uint64_t)where->offset);
    if (where->index >= 0) {
        uint16_t index = reserve(g, 1);
        EMIT(g, OP_REGISTER, .a = index, .k = (uint64_t)where->index);
        emit_compute(g, index, index, DO_MULTIPLY, constant(where->scale));
        emit_compute(g, to, to, DO_ADD, (struct operand){index, 0});
    }
    if (where->is_in_memory)
        EMIT(g, OP_READ, .a = to, .b = to, .k = where->size);
    narrow(g, to, where->size, where->is_signed);
}

/* Whether the node's value is simply that of a register. */
static bool is_register(const struct generator *g, const struct node *node, uint32_t *reg)
{
    while (node->kind == NODE_CAST && (node->type.kind == TYPE_POINTER || node->type.size == 8))
        node = node->first;
    if (node->kind != NODE_NAME && node->kind != NODE_CALL)
        return false;
    *reg = (uint32_t)node->number;
    if (node->builtin == BUILTIN_RETVAL)
        *reg = PERCH_RESULT;
    else if (node->builtin == BUILTIN_ARGUMENT && node->number < REGISTER_ARGUMENTS &&
             g->site->point->kind != POINT_MARKER)
        *reg += PERCH_ARGUMENT;
    else if (node->builtin != BUILTIN_REGISTER)
        return false;
    return true;
}

static void put_register(struct generator *g, const struct node *node, uint16_t to)
{
    uint32_t reg;
    if (is_register(g, node, &reg))
        EMIT(g, OP_REGISTER, .a = to, .k = reg);
    else if (g->marker)
        put_marker_argument(g, node, to);
    else
        EMIT(g, OP_ARGUMENT, .a = to, .k = node->number);
}

/* A thread that the controller has not met yet has its process's name. */
static void put_thread_name(struct generator *g, uint16_t to)
{
    uint16_t map = g->run->script.thread_names->number;
    uint16_t key = reserve(g, 1);
    EMIT(g, OP_TID, .a = key);
    EMIT(g, OP_LOAD, .a = map, .b = key, .c = to);
    emit_compute(g, key, to, DO_EQUAL, constant(0));
    struct instruction *skip = EMIT(g, OP_SKIP_UNLESS, .b = key);
    EMIT(g, OP_PID, .a = key);
    EMIT(g, OP_LOAD, .a = map, .b = key, .c = to);
    land(g, skip);
}

/* A symbol, a probe's name or a stack. */
static void put_place(struct generator *g, const struct node *node, uint16_t to)
{
    const struct point *point = g->site->point;
    uint16_t end = to + node->type.words;
    EMIT(g, OP_PROCESS, .a = to++);
    if (node->builtin == BUILTIN_USYM)
        put(g, node->first, to++);
    else if (!is_in_target(point))
        EMIT(g, OP_SET, .a = to++);
    else if (point->kind != POINT_RETURN)
        EMIT(g, OP_PC, .a = to++);
    else if (node->builtin != BUILTIN_USTACK)
        EMIT(g, OP_FUNCTION, .a = to++);

    if (node->builtin == BUILTIN_PROBE)
        EMIT(g, OP_SET, .a = to, .k = (uint64_t)(g->site - g->run->sites));
    else if (to < end)
        EMIT(g, OP_CALLERS, .a = to, .k = end - to);
}

static void put_string(struct generator *g, const struct node *node, uint16_t to)
{
    uint16_t address = evaluate(g, node->first);
    uint16_t most = reserve(g, 1);
    if (node->first->next)
        put(g, node->first->next, most);
    else
        EMIT(g, OP_SET, .a = most, .k = UINT64_MAX);
    EMIT(g, OP_STRING, .a = to, .b = address, .c = most, .k = g->run->script.string_size);
}

static void put_string_test(struct generator *g, const struct node *node, uint16_t to)
{
    uint16_t left = evaluate(g, node->first);
    uint16_t right = evaluate(g, node->first->next);
    EMIT(g, node->builtin == BUILTIN_STRNCMP ? OP_DIFFERS : OP_CONTAINS, .a = to, .b = left,
         .c = right, .k = compute(DO_MIN, node->number, g->run->script.string_size));
}

static void put_action(struct generator *g, const struct node *node)
{
    if (node->is_taken_over)
        return;
    uint16_t start = g->top;
    if (node->builtin == BUILTIN_PRINTF || node->builtin == BUILTIN_PRINT)
        for (const struct node *argument = node->first; argument; argument = argument->next)
            if (!is_constant(argument))
                put(g, argument, reserve(g, argument->type.words));
    if (node->builtin == BUILTIN_EXIT)
        EMIT(g, OP_EXIT);
    EMIT(g, OP_ACT, .b = start, .c = g->top - start, .k = node->number);
    if (node->builtin == BUILTIN_EXIT)
        EMIT(g, OP_END);
}

static void put_builtin(struct generator *g, const struct node *node, uint16_t to)
{
    switch (node->builtin) {
    case BUILTIN_ARGUMENT:
    case BUILTIN_REGISTER:
    case BUILTIN_RETVAL:
        put_register(g, node, to);
        break;
    case BUILTIN_PC:
        EMIT(g, OP_PC, .a = to);
        break;
    case BUILTIN_PID:
        EMIT(g, OP_PID, .a = to);
        break;
    case BUILTIN_TID:
        EMIT(g, OP_TID, .a = to);
        break;
    case BUILTIN_NSECS:
    case BUILTIN_ELAPSED:
        EMIT(g, OP_NOW, .a = to, .k = node->builtin == BUILTIN_ELAPSED ? -g->run->began : 0);
        break;
    case BUILTIN_RAND:
        EMIT(g, OP_RANDOM, .a = to);
        break;
    case BUILTIN_COMM:
        put_thread_name(g, to);
        break;
    case BUILTIN_FUNC:
    case BUILTIN_PROBE:
    case BUILTIN_USTACK:
    case BUILTIN_USYM:
        put_place(g, node, to);
        break;
    case BUILTIN_STR:
        put_string(g, node, to);
        break;
    case BUILTIN_STRNCMP:
    case BUILTIN_STRCONTAINS:
        put_string_test(g, node, to);
        break;
    case BUILTIN_DELETE:
        for (const struct node *entry = node->first; entry; entry = entry->next) {
            uint16_t key = put_keys(g, entry);
            EMIT(g, OP_DELETE, .a = entry->map->number, .b = key);
        }
        break;
    case BUILTIN_ENABLE:
    case BUILTIN_DISABLE:
        EMIT(g, OP_SWITCH, node->builtin == BUILTIN_ENABLE, .k = node->number);
        break;
    default:
        put_action(g, node);
    }
}

static void put_map(struct generator *g, const struct node *node, uint16_t to)
{
    uint16_t key = put_keys(g, node);
    EMIT(g, OP_LOAD, .a = node->map->number, .b = key, .c = to);
}

/* `to` is no variable, so it may hold something else meanwhile. */
static void put(struct generator *g, const struct node *node, uint16_t to)
{
    uint16_t top = g->top;
    /* clang-format off */
    switch (node->kind) {
    case NODE_NUMBER:      EMIT(g, OP_SET, .a = to, .k = node->number); break;
    case NODE_TEXT:        put_text(g, node, to); break;
    case NODE_NAME:
    case NODE_CALL:        put_builtin(g, node, to); break;
    case NODE_VARIABLE:    emit_copy(g, to, node->variable->word, node->type.words); break;
    case NODE_MAP:         put_map(g, node, to); break;
    case NODE_TUPLE:       break;
    case NODE_BINARY:      put_binary(g, node, to); break;
    case NODE_AND:
    case NODE_OR:          put_logical(g, node, to); break;
    case NODE_CHOICE:
    case NODE_IF:          put_choice(g, node, to); break;
    case NODE_CAST:        put(g, node->first, to); break;
    case NODE_DEREFERENCE:
    case NODE_INDEX:       put_dereference(g, node, to); break;
    case NODE_ASSIGN:
    case NODE_PREFIX:
    case NODE_POSTFIX:     put_assignment(g, node, to); break;
    case NODE_UNROLL:      put_unrolled(g, node); break;
    case NODE_RETURN:      EMIT(g, OP_END); break;
    }
    /* clang-format on */
    if (node->kind == NODE_CAST && node->type.kind == TYPE_INTEGER)
        narrow(g, to, node->type.size, node->type.is_signed);
    g->top = top;
}

/* Has the probe test `register OPERATION constant`, if it can. */
static bool lift_comparison(enum operation operation, uint64_t number,
                            struct perch_probe_options *options)
{
    static const struct {
        enum perch_operator comparison;
        int64_t shift;    /* of the constant, which makes a strict comparison of the other kind */
        uint64_t extreme; /* at which that would overflow */
    } forms[] = {
        [DO_EQUAL] = {PERCH_EQUAL, 0, 0},
        [DO_UNEQUAL] = {PERCH_UNEQUAL, 0, 0},
        [DO_BELOW] = {PERCH_BELOW, 0, 0},
        [DO_LESS] = {PERCH_LESS, 0, 0},
        [DO_BELOW_OR_EQUAL] = {PERCH_BELOW, 1, UINT64_MAX},
        [DO_LESS_OR_EQUAL] = {PERCH_LESS, 1, INT64_MAX},
        [DO_ABOVE] = {PERCH_ABOVE, 0, 0},
        [DO_GREATER] = {PERCH_GREATER, 0, 0},
        [DO_ABOVE_OR_EQUAL] = {PERCH_ABOVE, -1, 0},
        [DO_GREATER_OR_EQUAL] = {PERCH_GREATER, -1, (uint64_t)INT64_MIN},
    };
    if (!is_comparison(operation) || (forms[operation].shift && number == forms[operation].extreme))
        return false;
    options->comparison = forms[operation].comparison;
    options->constant = number + (uint64_t)forms[operation].shift;
    return true;
}

/* Returns the first part of the predicate, if the probe can test it. */
static const struct node *lift(const struct generator *g, const struct node *node,
                               struct perch_probe_options *options)
{
    while (node->kind == NODE_AND)
        node = node->first;
    uint32_t reg;
    bool is_lifted = is_register(g, node, &reg)
                         ? lift_comparison(DO_UNEQUAL, 0, options)
                         : node->kind == NODE_BINARY && is_register(g, node->first, &reg) &&
                               node->second->kind == NODE_NUMBER &&
                               lift_comparison(operation_of(node), node->second->number, options);
    if (!is_lifted)
        return NULL;
    options->reg = reg;
    return node;
}

static void put_predicate(struct generator *g, const struct node *node)
{
    if (node == g->lifted)
        return;
    if (node->kind == NODE_AND) {
        put_predicate(g, node->first);
        put_predicate(g, node->second);
        return;
    }
    uint16_t top = g->top;
    g->span = node->span;
    uint16_t condition = evaluate(g, node);
    EMIT(g, OP_END_UNLESS, .b = condition);
    g->top = top;
}

static void zero_variables(struct generator *g)
{
    for (const struct variable *each = g->site->clause->variables; each; each = each->next)
        EMIT(g, OP_ZERO, .a = each->word, .k = each->type.words);
}

/* The map, if a body is no more than one assignment to it. */
static struct map *only_map(const struct node *body)
{
    bool is_one = body && !body->next && body->kind == NODE_ASSIGN && body->first->kind == NODE_MAP;
    return is_one ? body->first->map : NULL;
}

static bool use_counter(const struct node *body, struct perch_probe_options *options)
{
    const struct map *map = only_map(body);
    if (map && map->layout.aggregation == COUNT)
        options->counter = map->layout.counter;
    return options->counter;
}

/* For machine_aggregate. */
static bool put_shortcut(struct generator *g, const struct node *body, union probe_data *data)
{
    const struct map *map = only_map(body);
    enum aggregation kind = map ? map->layout.aggregation : PLAIN;
    if (kind != COUNT && kind != SUM && kind != HIST && kind != LHIST)
        return false;
    const struct node *key = body->first->first;
    const struct node *value = body->second->first;
    uint32_t key_register = NO_REGISTER;
    uint32_t value_register = NO_REGISTER;
    if ((key && (key->next || !is_register(g, key, &key_register))) ||
        (value && value->kind != NODE_NUMBER && !is_register(g, value, &value_register)))
        return false;
    data->map = map->number & (MOST_MAPS - 1U);
    data->key_register = key_register & NO_REGISTER;
    data->value_register = value_register & NO_REGISTER;
    EMIT(g, OP_END, .k = value ? value->number : 1);
    return true;
}

static void put_clause(struct generator *g, bool may_exit, bool needs_gate)
{
    const struct clause *clause = g->site->clause;
    if (may_exit)
        EMIT(g, OP_END_IF_EXITED);
    if (needs_gate || (clause->name && !is_in_target(g->site->point)))
        EMIT(g, OP_PASS_GATE, .k = clause->number);
    if (clause->predicate)
        put_predicate(g, clause->predicate);
    if (needs_gate) {
        EMIT(g, OP_PASS_GATE, true, .k = clause->number);
        EMIT(g, OP_SWITCH, false, .k = clause->number);
    }
    if (clause->has_conditional_variables)
        zero_variables(g);
    put_statements(g, clause->body);
    EMIT(g, OP_END);
}

static bool has_one_probe(const struct clause *clause)
{
    enum point_kind kind = clause->points->kind;
    return !clause->points->next && is_in_target(clause->points) && kind != POINT_MARKER &&
           kind != POINT_OFFSET;
}

void generate(struct site *site, const struct perch_marker *marker,
              struct perch_probe_options *options)
{
    struct run *run = site->run;
    const struct clause *clause = site->clause;
    struct generator g = {run, site, marker, .span = site->point->span, .top = ZERO + 1};
    if (clause->predicate)
        g.lifted = lift(&g, clause->predicate, options);
    bool is_unconditional = g.lifted == clause->predicate;
    bool needs_gate = clause->is_once && !(is_unconditional && has_one_probe(clause));
    bool may_exit = is_in_target(site->point) && run->script.exits_in_target;
    options->kind = clause->is_once && !needs_gate    ? PERCH_HIT_ONCE
                    : clause->is_once || clause->name ? PERCH_HIT_MANY
                                                      : PERCH_INLINE;

    bool is_bare = is_in_target(site->point) && is_unconditional && !needs_gate && !may_exit;
    if (is_bare && use_counter(clause->body, options))
        return;
    site->start = run->instruction_count;
    union probe_data data = {0};
    data.last_line = run->memory.last_line % MOST_LINES;
    data.start = site->start % MOST_INSTRUCTIONS;
    options->handler =
        is_bare && put_shortcut(&g, clause->body, &data) ? machine_aggregate : machine_respond;
    if (options->handler == machine_respond)
        put_clause(&g, may_exit, needs_gate);
    memcpy(&run->shared->program.code[site->start], &run->program.code[site->start],
           (run->instruction_count - site->start) * sizeof(struct instruction));
    options->data = data.word;
}

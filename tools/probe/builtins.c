/* Checks the uses of what the language provides, such as arg0, str() and hist(). */
#include "checker.h"
#include "format.h"

#include <stdlib.h>
#include <string.h>

#define AT(kind) (1U << (kind))

enum {
    IN_CONTROLLER = AT(POINT_BEGIN) | AT(POINT_END) | AT(POINT_INTERVAL),
    IN_TARGET = AT(POINT_MARKER + 1) - 1 - IN_CONTROLLER,
    ANYWHERE = IN_CONTROLLER | IN_TARGET,
    MOST_ARGUMENTS = 32,
    NO_CALL = -1,
};

static const struct signature {
    const char *name;
    enum builtin builtin;
    unsigned places;
    int least, most; /* arguments */
    const char *usage;
} signatures[] = {
    {"retval", BUILTIN_RETVAL, AT(POINT_RETURN), NO_CALL, NO_CALL, "write retval"},
    {"pid", BUILTIN_PID, ANYWHERE, NO_CALL, 0, "write pid"},
    {"tid", BUILTIN_TID, ANYWHERE, NO_CALL, 0, "write tid"},
    {"nsecs", BUILTIN_NSECS, ANYWHERE, NO_CALL, 0, "write nsecs"},
    {"elapsed", BUILTIN_ELAPSED, ANYWHERE, NO_CALL, 0, "write elapsed"},
    {"rand", BUILTIN_RAND, ANYWHERE, NO_CALL, 0, "write rand"},
    {"comm", BUILTIN_COMM, ANYWHERE, NO_CALL, 0, "write comm"},
    {"func", BUILTIN_FUNC, IN_TARGET, NO_CALL, 0, "write func"},
    {"probe", BUILTIN_PROBE, ANYWHERE, NO_CALL, 0, "write probe"},
    {"ustack", BUILTIN_USTACK, IN_TARGET, NO_CALL, 1, "write ustack or ustack(DEPTH)"},
    {"usym", BUILTIN_USYM, IN_TARGET, 1, 1, "write usym(ADDRESS)"},
    {"reg", BUILTIN_REGISTER, IN_TARGET, 1, 1, "write reg(\"ip\"), reg(\"sp\") or reg(\"bp\")"},
    {"str", BUILTIN_STR, ANYWHERE, 1, 2, "write str(ADDRESS) or str(ADDRESS, LENGTH)"},
    {"strncmp", BUILTIN_STRNCMP, ANYWHERE, 3, 3, "write strncmp(STRING, STRING, LENGTH)"},
    {"strcontains", BUILTIN_STRCONTAINS, ANYWHERE, 2, 2, "write strcontains(STRING, PART)"},
    {"delete", BUILTIN_DELETE, ANYWHERE, 1, MOST_MAPS, "write delete(@map[KEY])"},
    {"enable", BUILTIN_ENABLE, ANYWHERE, 1, 1, "write enable(NAME), and NAME = before a clause"},
    {"disable", BUILTIN_DISABLE, ANYWHERE, 1, 1, "write disable(NAME), and NAME = before a clause"},
    {"printf", BUILTIN_PRINTF, ANYWHERE, 1, MOST_WORDS, "write printf(\"FORMAT\", VALUE...)"},
    {"print", BUILTIN_PRINT, ANYWHERE, 1, 3, "write print(VALUE) or print(@map, TOP, DIVISOR)"},
    {"clear", BUILTIN_CLEAR, ANYWHERE, 1, 1, "write clear(@map), with no key"},
    {"zero", BUILTIN_ZERO, ANYWHERE, 1, 1, "write zero(@map), with no key"},
    {"time", BUILTIN_TIME, ANYWHERE, 0, 1, "write time() or time(\"FORMAT\")"},
    {"exit", BUILTIN_EXIT, ANYWHERE, 0, 0, "write exit()"},
};

static const struct aggregator {
    const char *name;
    enum aggregation aggregation;
    enum operation operation;
    uint16_t buckets;
    int arguments;
    const char *usage;
} aggregators[] = {
    {"count", COUNT, DO_ADD, 1, 0, "write @map = count()"},
    {"sum", SUM, DO_ADD, 1, 1, "write @map = sum(VALUE)"},
    {"min", EXTREME, DO_MIN, 1, 1, "write @map = min(VALUE)"},
    {"max", EXTREME, DO_MAX, 1, 1, "write @map = max(VALUE)"},
    {"avg", AVG, DO_ADD, 2, 1, "write @map = avg(VALUE)"},
    {"stats", STATS, DO_ADD, 2, 1, "write @map = stats(VALUE)"},
    {"hist", HIST, DO_ADD, HIST_BUCKETS, 1, "write @map = hist(VALUE)"},
    {"lhist", LHIST, DO_ADD, 0, 4, "write @map = lhist(VALUE, MIN, MAX, STEP)"},
};

/* bpftrace has these. */
static const char *const unsupported[] = {
    "args",     "bswap",    "buf",      "cat",     "cgroup", "cgroupid", "cgroup_path",
    "cpid",     "cpu",      "ctx",      "curtask", "gid",    "has_key",  "join",
    "kaddr",    "kptr",     "kstack",   "ksym",    "len",    "macaddr",  "ntop",
    "numaid",   "offsetof", "override", "path",    "pton",   "signal",   "sizeof",
    "strerror", "strftime", "system",   "uaddr",   "uid",    "uptr",     "username",
};

static void check_count(struct checker *checker, const struct node *node, int least, int most,
                        const char *usage)
{
    int count = node->kind == NODE_NAME ? NO_CALL : 0;
    for (const struct node *argument = node->first; argument; argument = argument->next)
        count++;
    if (count == NO_CALL && least > NO_CALL)
        COMPLAIN(checker, node, usage, "%s is a function", node->text);
    if (count < least || count > most)
        COMPLAIN(checker, node, usage, "%s is given too %s arguments", node->text,
                 count < least ? "few" : "many");
}

static void check_place(struct checker *checker, const struct node *node, unsigned places)
{
    for (const struct point *point = checker->clause->points; point; point = point->next)
        if (!(places & AT(point->kind)))
            COMPLAIN(checker, node,
                     places == AT(POINT_RETURN) ? "use a uretprobe"
                                                : "keep it in a map from a uprobe, as in @m[tid]",
                     "%s is not available in %s", node->text, point->label);
}

static const struct aggregator *find_aggregator(const struct node *node)
{
    for (size_t i = 0; i < COUNT_OF(aggregators); i++)
        if (strcmp(node->text, aggregators[i].name) == 0)
            return &aggregators[i];
    return NULL;
}

static void check_linear_range(struct checker *checker, struct node *min, struct map_layout *out)
{
    struct node *step = min->next->next;
    out->min = (int64_t)check_constant(checker, min, INT64_MIN, INT64_MAX - 1);
    out->max = (int64_t)check_constant(checker, min->next, out->min + 1, INT64_MAX);
    out->step = (int64_t)check_constant(checker, step, 1, INT64_MAX);
    uint64_t steps = ((uint64_t)out->max - (uint64_t)out->min) / (uint64_t)out->step;
    if (!steps || steps > MOST_LINEAR_BUCKETS)
        COMPLAIN(checker, step, "change the step or the range",
                 "this step does not give 1 to %d buckets", MOST_LINEAR_BUCKETS);
    out->buckets = (uint16_t)(steps + 2);
}

bool check_aggregation(struct checker *checker, struct node *node, struct map_layout *out)
{
    const struct aggregator *found = node->kind == NODE_CALL ? find_aggregator(node) : NULL;
    if (!found)
        return false;
    check_count(checker, node, found->arguments, found->arguments, found->usage);
    node->builtin = BUILTIN_AGGREGATE;
    bool has_sign = node->first && is_signed(check_scalar(checker, node->first));
    *out = (struct map_layout){
        .aggregation = (uint8_t)found->aggregation,
        .operation = (uint8_t)with_sign(found->operation, has_sign),
        .is_signed = has_sign || found->aggregation == AVG || found->aggregation == STATS,
        .buckets = found->buckets,
    };
    if (found->aggregation == LHIST && node->first)
        check_linear_range(checker, node->first->next, out);
    return true;
}

static bool check_argument(struct checker *checker, struct node *node)
{
    bool is_on_stack = node->text[0] == 's';
    const char *name = node->text + is_on_stack;
    if (node->kind != NODE_NAME || strncmp(name, "arg", 3) != 0 || !name[3] ||
        name[3 + strspn(name + 3, "0123456789")])
        return false;
    uint64_t number = strtoull(name + 3, NULL, 10);
    if (number >= MOST_ARGUMENTS)
        COMPLAIN(checker, node, "the first is arg0", "there are only %d arguments", MOST_ARGUMENTS);
    node->builtin = BUILTIN_ARGUMENT;
    node->number = number + (is_on_stack ? REGISTER_ARGUMENTS : 0);
    check_place(checker, node,
                is_on_stack                    ? AT(POINT_ENTRY)
                : number >= REGISTER_ARGUMENTS ? AT(POINT_ENTRY) | AT(POINT_MARKER)
                                               : IN_TARGET & ~AT(POINT_RETURN));
    return true;
}

static const struct signature *find_signature(struct checker *checker, const struct node *node)
{
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        if (strcmp(node->text, signatures[i].name) == 0)
            return &signatures[i];
    const struct aggregator *aggregator = find_aggregator(node);
    if (aggregator)
        COMPLAIN(checker, node, aggregator->usage, "%s() can only be assigned to a map",
                 node->text);
    for (size_t i = 0; i < COUNT_OF(unsupported); i++)
        if (strcmp(node->text, unsupported[i]) == 0)
            COMPLAIN(checker, node, "`perch probe --help` lists what there is",
                     "%s is not supported", node->text);
    COMPLAIN(checker, node,
             "variables start with $ and maps with @; `perch probe --help` lists the rest",
             "there is no %s named %s", node->kind == NODE_CALL ? "function" : "value", node->text);
}

static const char *check_literal(struct checker *checker, struct node *node, const char *usage)
{
    if (node->kind != NODE_TEXT)
        COMPLAIN(checker, node, usage, "this is not a string in quotes");
    return node->text;
}

static void check_register(struct checker *checker, struct node *node, const char *usage)
{
    const char *name = check_literal(checker, node->first, usage);
    if (strcmp(name, "ip") == 0 || strcmp(name, "pc") == 0)
        node->builtin = BUILTIN_PC;
    else if (strcmp(name, "sp") == 0)
        node->number = PERCH_STACK_POINTER;
    else if (strcmp(name, "bp") == 0 || strcmp(name, "fp") == 0)
        node->number = PERCH_FRAME_POINTER;
    else
        COMPLAIN(checker, node->first, usage, "only registers that every CPU has can be named");
}

static struct type check_str(struct checker *checker, struct node *node)
{
    struct node *source = node->first;
    if (source->kind == NODE_TEXT || (source->kind == NODE_NUMBER && source->text)) {
        size_t most =
            source->next ? check_constant(checker, source->next, 0, INT32_MAX) : INT32_MAX;
        node->kind = NODE_TEXT;
        node->text = script_format(checker->script, "%.*s", (int)most, source->text);
        return check_value(checker, node);
    }
    check_place(checker, node, IN_TARGET);
    for (struct node *argument = source; argument; argument = argument->next)
        check_scalar(checker, argument);
    return string_type(checker->script);
}

static void check_strings(struct checker *checker, struct node *node)
{
    struct node *argument = node->first;
    for (int i = 0; i < 2; i++, argument = argument->next)
        if (check_value(checker, argument).kind != TYPE_STRING)
            COMPLAIN(checker, argument, "str() reads the string at an address",
                     "this is %s, not a string", describe(argument->type));
    node->number = argument ? check_constant(checker, argument, 0, INT64_MAX) : UINT64_MAX;
}

static void check_whole_map(struct checker *checker, struct node *node, const char *usage)
{
    if (node->kind != NODE_MAP || node->first)
        COMPLAIN(checker, node, usage, "this is not a whole map");
    if (!node->map->is_assigned)
        COMPLAIN(checker, node, "check its name, or assign to it", "%s never gets a value",
                 node->map->name);
}

static void check_delete(struct checker *checker, struct node *node, const char *usage)
{
    for (struct node *entry = node->first; entry; entry = entry->next) {
        if (entry->kind != NODE_MAP || !entry->map->is_assigned)
            COMPLAIN(checker, entry, usage, "this is no entry of a map that gets values");
        if (entry->map->type.kind != TYPE_NONE)
            check_keys(checker, entry);
        note_lookup(checker, entry->map);
        entry->map->is_shrunk = true;
    }
}

static void check_switch(struct checker *checker, struct node *node, const char *usage)
{
    const struct node *name = node->first;
    const struct clause *clause = name->kind == NODE_NAME ? checker->script->clauses : NULL;
    while (clause && (!clause->name || strcmp(clause->name, name->text) != 0))
        clause = clause->next;
    if (!clause)
        COMPLAIN(checker, name, usage, "no clause has this name");
    node->number = clause->number;
}

static void check_printf(struct checker *checker, struct node *node, const char *usage)
{
    const char *format = check_literal(checker, node->first, usage);
    struct node *argument = node->first->next;
    size_t words = 0;
    for (struct conversion conversion; format_next(&format, &conversion);) {
        if (!conversion.letter)
            COMPLAIN(checker, node->first,
                     "there are %d, %i, %u, %x, %X, %o, %c, %s, %p and %%, as in %-20s or %08lx",
                     "the format has an unknown conversion, %.*s", (int)(format - conversion.start),
                     conversion.start);
        if (conversion.letter == '%')
            continue;
        if (!argument)
            COMPLAIN(checker, node, usage, "the format has more conversions than there are values");
        struct type type = argument->kind == NODE_TEXT ? string_type(checker->script)
                                                       : check_value(checker, argument);
        if (is_scalar(type) == (conversion.letter == 's'))
            COMPLAIN(checker, argument,
                     "%s is for strings, as from str(), and %d or %lu for numbers",
                     "this is %s, which %%%c cannot print", describe(type), conversion.letter);
        words += is_constant(argument) ? 0 : type.words;
        argument = argument->next;
    }
    if (argument)
        COMPLAIN(checker, argument, usage, "the format has no conversion for this value");
    if (words > MOST_WORDS)
        COMPLAIN(checker, node, "use two calls", "these values take 4 KiB or more");
}

static void check_print(struct checker *checker, struct node *node, const char *usage)
{
    struct node *what = node->first;
    if (!what->next && (what->kind != NODE_MAP || what->first)) {
        if (what->kind != NODE_TEXT)
            check_value(checker, what);
        return;
    }
    node->builtin = BUILTIN_PRINT_MAP;
    check_whole_map(checker, what, usage);
    for (struct node *argument = what->next; argument; argument = argument->next)
        check_constant(checker, argument, 0, INT64_MAX);
}

static void check_action(struct checker *checker, struct node *node, const char *usage)
{
    struct script *script = checker->script;
    if (node->builtin == BUILTIN_PRINTF) {
        check_printf(checker, node, usage);
    } else if (node->builtin == BUILTIN_PRINT) {
        check_print(checker, node, usage);
    } else if (node->builtin == BUILTIN_EXIT) {
        for (const struct point *point = checker->clause->points; point; point = point->next)
            script->exits_in_target |= is_in_target(point);
    } else if (node->builtin != BUILTIN_TIME) {
        check_whole_map(checker, node->first, usage);
        node->sweep = node->builtin == BUILTIN_CLEAR ? SWEEP_REMOVE : SWEEP_ZERO;
        node->first->map->is_shrunk |= node->sweep == SWEEP_REMOVE;
    } else if (node->first) {
        check_literal(checker, node->first, usage);
    }
    if (checker->is_last_pass) {
        node->number = script->action_count++;
        script->actions[node->number] = node;
    }
}

static void keep_thread_names(struct script *script)
{
    if (script->thread_names)
        return;
    script->thread_names = &script->maps[MOST_MAPS - 1];
    *script->thread_names = (struct map){
        .name = "comm",
        .number = MOST_MAPS - 1,
        .is_shrunk = true,
        .type = string_type(script),
        .key_count = 1,
        .keys = {UNSIGNED},
    };
}

static struct type stack_type(struct checker *checker, struct node *depth)
{
    if (depth && depth->kind == NODE_NAME)
        COMPLAIN(checker, depth, "write ustack or ustack(DEPTH)", "a stack has only one format");
    uint64_t frames = depth ? check_constant(checker, depth, 1, DEEPEST_STACK) : DEEPEST_STACK;
    return (struct type){TYPE_STACK, .words = (uint16_t)(1 + frames)};
}

struct type check_builtin(struct checker *checker, struct node *node)
{
    if (check_argument(checker, node))
        return UNSIGNED;
    const struct signature *signature = find_signature(checker, node);
    check_count(checker, node, signature->least, signature->most, signature->usage);
    check_place(checker, node, signature->places);
    node->builtin = signature->builtin;
    switch (node->builtin) {
    case BUILTIN_REGISTER:
        check_register(checker, node, signature->usage);
        return UNSIGNED;
    case BUILTIN_COMM:
        keep_thread_names(checker->script);
        return string_type(checker->script);
    case BUILTIN_USYM:
    case BUILTIN_FUNC:
        if (node->first)
            check_scalar(checker, node->first);
        return (struct type){TYPE_SYMBOL, .words = 2};
    case BUILTIN_PROBE:
        return (struct type){TYPE_PROBE, .words = 3};
    case BUILTIN_USTACK:
        return stack_type(checker, node->first);
    case BUILTIN_STR:
        return check_str(checker, node);
    case BUILTIN_STRNCMP:
    case BUILTIN_STRCONTAINS:
        check_strings(checker, node);
        return UNSIGNED;
    case BUILTIN_DELETE:
        check_delete(checker, node, signature->usage);
        break;
    case BUILTIN_ENABLE:
    case BUILTIN_DISABLE:
        check_switch(checker, node, signature->usage);
        break;
    default:
        if (node->builtin < BUILTIN_PRINTF)
            return UNSIGNED;
        check_action(checker, node, signature->usage);
    }
    return (struct type){TYPE_NONE};
}

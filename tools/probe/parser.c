#include "lexer.h"

#include <string.h>

#define STRUCT_REMEDY "read a field by its offset, as in *(uint32 *)(arg0 + 8)"

struct parser {
    struct lexer lexer;
    struct script *script;
    unsigned depth;
    size_t point_count;
};

static const struct binary {
    const char *text;
    int precedence;
    enum node_kind kind;
    enum operation operation;
} binaries[] = {
    {"||", 1, NODE_OR, DO_OR},
    {"&&", 2, NODE_AND, DO_AND},
    {"|", 3, NODE_BINARY, DO_OR},
    {"^", 4, NODE_BINARY, DO_XOR},
    {"&", 5, NODE_BINARY, DO_AND},
    {"==", 6, NODE_BINARY, DO_EQUAL},
    {"!=", 6, NODE_BINARY, DO_UNEQUAL},
    {"<", 7, NODE_BINARY, DO_BELOW},
    {"<=", 7, NODE_BINARY, DO_BELOW_OR_EQUAL},
    {">", 7, NODE_BINARY, DO_ABOVE},
    {">=", 7, NODE_BINARY, DO_ABOVE_OR_EQUAL},
    {"<<", 8, NODE_BINARY, DO_SHIFT_LEFT},
    {">>", 8, NODE_BINARY, DO_SHIFT_RIGHT},
    {"+", 9, NODE_BINARY, DO_ADD},
    {"-", 9, NODE_BINARY, DO_SUBTRACT},
    {"*", 10, NODE_BINARY, DO_MULTIPLY},
    {"/", 10, NODE_BINARY, DO_DIVIDE},
    {"%", 10, NODE_BINARY, DO_REMAINDER},
};

static struct node *parse_expression(struct parser *parser);
static struct node *parse_unary(struct parser *parser);
static struct node *parse_block(struct parser *parser);

static void limit_nesting(struct parser *parser, unsigned depth)
{
    if (depth > DEEPEST_NESTING)
        script_complain(parser->script, parser->lexer.token.span, "split it up with variables",
                        "this is nested more than %d deep", DEEPEST_NESTING);
}

static unsigned height_of(const struct node *list)
{
    unsigned height = 0;
    for (; list; list = list->next)
        if (list->height > height)
            height = list->height;
    return height;
}

/* It reaches from `start` to the last token that was taken. */
static struct node *make(struct parser *parser, uint32_t start, struct node parts)
{
    struct node *node = script_allocate(parser->script, sizeof *node);
    *node = parts;
    node->span = (struct span){start, parser->lexer.previous_end};
    const struct node *children[] = {node->first, node->second, node->third};
    for (size_t i = 0; i < COUNT_OF(children); i++)
        if (height_of(children[i]) >= node->height)
            node->height = height_of(children[i]) + 1;
    limit_nesting(parser, node->height);
    return node;
}

#define MAKE(parser, start, ...) make(parser, start, (struct node){.kind = __VA_ARGS__})

static struct node *make_number(struct parser *parser, uint32_t start, uint64_t number)
{
    return MAKE(parser, start, NODE_NUMBER, .number = number);
}

static uint32_t here(const struct parser *parser)
{
    return parser->lexer.token.span.start;
}

/* Up to and with the closing bracket. */
static struct node *parse_list(struct parser *parser, const char *closing)
{
    struct node *list = NULL;
    struct node **link = &list;
    do {
        *link = parse_expression(parser);
        link = &(*link)->next;
    } while (lexer_accept(&parser->lexer, ","));
    lexer_expect(&parser->lexer, closing, "close the bracket, or put a comma between the values");
    return list;
}

static struct map *find_map(struct script *script, struct token name)
{
    for (size_t i = 0; i < script->map_count; i++)
        if (strcmp(script->maps[i].name, name.text) == 0)
            return &script->maps[i];
    /* The last is kept for the names of threads. */
    if (script->map_count == MOST_MAPS - 1)
        script_complain(script, name.span, "join some, with one more key",
                        "the script has more than %d maps", MOST_MAPS - 1);
    struct map *map = &script->maps[script->map_count];
    *map =
        (struct map){.name = name.text, .span = name.span, .number = (uint16_t)script->map_count};
    script->map_count++;
    return map;
}

static struct node *as_keys(struct node *list)
{
    return list && list->kind == NODE_TUPLE && !list->next ? list->first : list;
}

static struct node *parse_call(struct parser *parser, struct token name)
{
    struct node *list = lexer_accept(&parser->lexer, ")") ? NULL : parse_list(parser, ")");
    if (strcmp(name.text, "delete") == 0 && list && list->kind == NODE_MAP && !list->first) {
        list->first = as_keys(list->next);
        list->height += height_of(list->next) + 1;
        list->next = NULL;
    }
    parser->script->call_count++;
    return MAKE(parser, name.span.start, NODE_CALL, .text = name.text, .first = list);
}

static struct node *parse_primary(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    uint32_t start = here(parser);
    if (lexer_accept(lexer, "(")) {
        struct node *list = parse_list(parser, ")");
        return list->next ? MAKE(parser, start, NODE_TUPLE, .first = list) : list;
    }
    enum token_kind kind = lexer->token.kind;
    if (kind == TOKEN_END || kind == TOKEN_SYMBOL || kind == TOKEN_PREDICATE_END)
        lexer_miss(lexer, "a value", "give a number, a string, a variable, a map or a call");
    struct token token = lexer_take(lexer);
    switch (kind) {
    case TOKEN_NUMBER:
        return MAKE(parser, start, NODE_NUMBER, .number = token.number, .text = token.text);
    case TOKEN_TEXT:
        return MAKE(parser, start, NODE_TEXT, .text = token.text);
    case TOKEN_VARIABLE:
        return MAKE(parser, start, NODE_VARIABLE, .text = token.text);
    case TOKEN_MAP: {
        struct node *keys = lexer_accept(lexer, "[") ? as_keys(parse_list(parser, "]")) : NULL;
        return MAKE(parser, start, NODE_MAP, .map = find_map(parser->script, token), .first = keys);
    }
    default:
        return lexer_accept(lexer, "(") ? parse_call(parser, token)
                                        : MAKE(parser, start, NODE_NAME, .text = token.text);
    }
}

static struct node *make_assignment(struct parser *parser, uint32_t start, enum node_kind kind,
                                    struct node *target, enum operation operation,
                                    struct node *value)
{
    if (target->kind == NODE_MAP)
        target->map->is_assigned = true;
    else if (target->kind != NODE_VARIABLE)
        script_complain(parser->script, target->span, "use a $variable or a @map; == compares",
                        "this cannot be changed");
    return MAKE(parser, start, kind, .first = target, .operation = operation, .second = value);
}

static bool accept_step(struct lexer *lexer, enum operation *operation)
{
    *operation = lexer_is(lexer, "++") ? DO_ADD : DO_SUBTRACT;
    return lexer_accept(lexer, "++") || lexer_accept(lexer, "--");
}

static struct node *parse_postfix(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    uint32_t start = here(parser);
    struct node *node = parse_primary(parser);
    for (enum operation step;;) {
        if (lexer_accept(lexer, "[")) {
            struct node *index = parse_expression(parser);
            lexer_expect(lexer, "]", "close the bracket");
            node = MAKE(parser, start, NODE_INDEX, .first = node, .second = index);
        } else if (accept_step(lexer, &step)) {
            node = make_assignment(parser, start, NODE_POSTFIX, node, step,
                                   make_number(parser, start, 1));
        } else if (lexer_is(lexer, ".") || lexer_is(lexer, "->")) {
            script_complain(parser->script, lexer->token.span, STRUCT_REMEDY,
                            "fields of structures and tuples are not supported");
        } else {
            return node;
        }
    }
}

static void refuse_structure(struct parser *parser)
{
    const struct lexer *lexer = &parser->lexer;
    if (lexer_is(lexer, "struct") || lexer_is(lexer, "union") || lexer_is(lexer, "enum"))
        script_complain(parser->script, lexer->token.span, STRUCT_REMEDY,
                        "%s types are not supported", lexer->token.text);
}

static bool accept_type(struct parser *parser, struct type *type)
{
    static const struct {
        const char *name, *in_c;
        uint8_t size;
    } types[] = {
        {"int8", "int8_t", 1},     {"uint8", "uint8_t", 1},   {"int16", "int16_t", 2},
        {"uint16", "uint16_t", 2}, {"int32", "int32_t", 4},   {"uint32", "uint32_t", 4},
        {"int64", "int64_t", 8},   {"uint64", "uint64_t", 8}, {"int8", "char", 1},
        {"int16", "short", 2},     {"int32", "int", 4},       {"int64", "long", 8},
        {"uint64", "size_t", 8},   {"uint8", "void", 1},
    };
    struct lexer *lexer = &parser->lexer;
    refuse_structure(parser);
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (!lexer_accept(lexer, types[i].name) && !lexer_accept(lexer, types[i].in_c))
            continue;
        *type = (struct type){TYPE_INTEGER, 1, types[i].size, .is_signed = types[i].name[0] == 'i'};
        while (lexer_accept(lexer, "*")) {
            type->kind = TYPE_POINTER;
            limit_nesting(parser, ++type->stars);
        }
        return true;
    }
    return false;
}

static struct node *parse_cast_or_postfix(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct lexer before = *lexer;
    struct type type;
    if (!lexer_accept(lexer, "(") || !accept_type(parser, &type)) {
        *lexer = before;
        return parse_postfix(parser);
    }
    lexer_expect(lexer, ")", "write a cast as (uint32) or (uint32 *)");
    struct node *operand = parse_unary(parser);
    return MAKE(parser, before.token.span.start, NODE_CAST, .type = type, .first = operand);
}

static struct node *parse_prefixed(struct parser *parser)
{
    /* These are binary operators in disguise. */
    static const struct {
        const char *text;
        enum operation operation;
        uint64_t left;
    } prefixes[] = {
        {"-", DO_SUBTRACT, 0}, {"+", DO_ADD, 0}, {"~", DO_XOR, UINT64_MAX}, {"!", DO_EQUAL, 0}};
    struct lexer *lexer = &parser->lexer;
    uint32_t start = here(parser);
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (!lexer_accept(lexer, prefixes[i].text))
            continue;
        struct node *left = make_number(parser, start, prefixes[i].left);
        struct node *right = parse_unary(parser);
        return MAKE(parser, start, NODE_BINARY, .first = left, .operation = prefixes[i].operation,
                    .second = right);
    }
    if (lexer_accept(lexer, "*")) {
        struct node *address = parse_unary(parser);
        return MAKE(parser, start, NODE_DEREFERENCE, .first = address);
    }
    enum operation step;
    if (!accept_step(lexer, &step))
        return parse_cast_or_postfix(parser);
    struct node *target = parse_unary(parser);
    return make_assignment(parser, start, NODE_PREFIX, target, step, make_number(parser, start, 1));
}

static struct node *parse_unary(struct parser *parser)
{
    limit_nesting(parser, ++parser->depth);
    struct node *node = parse_prefixed(parser);
    parser->depth--;
    return node;
}

static const struct binary *next_binary(const struct parser *parser)
{
    for (size_t i = 0; i < COUNT_OF(binaries); i++)
        if (lexer_is(&parser->lexer, binaries[i].text))
            return &binaries[i];
    return NULL;
}

static struct node *parse_binary(struct parser *parser, int above)
{
    uint32_t start = here(parser);
    struct node *left = parse_unary(parser);
    for (const struct binary *found; (found = next_binary(parser)) && found->precedence > above;) {
        lexer_take(&parser->lexer);
        struct node *right = parse_binary(parser, found->precedence);
        left = MAKE(parser, start, found->kind, .first = left, .operation = found->operation,
                    .second = right);
    }
    return left;
}

static struct node *parse_expression(struct parser *parser)
{
    uint32_t start = here(parser);
    struct node *condition = parse_binary(parser, 0);
    if (!lexer_accept(&parser->lexer, "?"))
        return condition;
    limit_nesting(parser, ++parser->depth);
    struct node *yes = parse_expression(parser);
    lexer_expect(&parser->lexer, ":", "write CONDITION ? VALUE : VALUE");
    struct node *no = parse_expression(parser);
    parser->depth--;
    return MAKE(parser, start, NODE_CHOICE, .first = condition, .second = yes, .third = no);
}

static bool accept_assignment(struct lexer *lexer, enum operation *operation)
{
    *operation = DO_ASSIGN;
    for (size_t i = 0; i < COUNT_OF(binaries); i++) {
        char text[4];
        snprintf(text, sizeof text, "%s=", binaries[i].text);
        if (!is_comparison(binaries[i].operation) && lexer_accept(lexer, text)) {
            *operation = binaries[i].operation;
            return true;
        }
    }
    return lexer_accept(lexer, "=");
}

static struct node *parse_simple_statement(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    uint32_t start = here(parser);
    if (lexer_accept(lexer, "return"))
        return MAKE(parser, start, NODE_RETURN);
    if (lexer_is(lexer, "while") || lexer_is(lexer, "for") || lexer_is(lexer, "break") ||
        lexer_is(lexer, "continue"))
        script_complain(parser->script, lexer->token.span, "use unroll(N) { ... } with an if in it",
                        "'%s' is not supported", lexer->token.text);
    lexer_accept(lexer, "let");
    struct node *target = parse_expression(parser);
    enum operation operation;
    if (!accept_assignment(lexer, &operation))
        return target;
    return make_assignment(parser, start, NODE_ASSIGN, target, operation, parse_expression(parser));
}

static struct node *parse_if(struct parser *parser, uint32_t start)
{
    struct lexer *lexer = &parser->lexer;
    limit_nesting(parser, ++parser->depth);
    struct node *condition = parse_expression(parser);
    struct node *yes = parse_block(parser);
    struct node *no = NULL;
    if (lexer_accept(lexer, "else"))
        no = lexer_accept(lexer, "if") ? parse_if(parser, start) : parse_block(parser);
    parser->depth--;
    return MAKE(parser, start, NODE_IF, .first = condition, .second = yes, .third = no);
}

static struct node *parse_statement(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    uint32_t start = here(parser);
    if (lexer_accept(lexer, "if"))
        return parse_if(parser, start);
    if (lexer_accept(lexer, "unroll")) {
        limit_nesting(parser, ++parser->depth);
        struct node *count = parse_expression(parser);
        struct node *body = parse_block(parser);
        parser->depth--;
        return MAKE(parser, start, NODE_UNROLL, .first = count, .second = body);
    }
    struct node *statement = parse_simple_statement(parser);
    if (!lexer_is(lexer, "}") && lexer->token.kind != TOKEN_END)
        lexer_expect(lexer, ";", "end each statement with a semicolon");
    return statement;
}

static struct node *parse_block(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    lexer_expect(lexer, "{", "put the statements in braces");
    struct node *list = NULL;
    for (struct node **link = &list; !lexer_accept(lexer, "}");) {
        if (lexer->token.kind == TOKEN_END)
            lexer_miss(lexer, "'}'", "close each brace");
        if (lexer_accept(lexer, ";"))
            continue;
        *link = parse_statement(parser);
        link = &(*link)->next;
    }
    return list;
}

static void parse_name(struct parser *parser, struct clause *clause)
{
    struct lexer *lexer = &parser->lexer;
    struct token name = lexer->token;
    const char *after = parser->script->source + name.span.end;
    while (space_at(after))
        after += space_at(after);
    if (name.kind != TOKEN_WORD || *after != '=')
        return;
    if (lexer_is(lexer, "config"))
        script_complain(parser->script, name.span, "--strlen sets the size of strings",
                        "config blocks are not supported");
    for (const struct clause *other = parser->script->clauses; other; other = other->next)
        if (other->name && strcmp(other->name, name.text) == 0)
            script_complain(parser->script, name.span, "give each its own name",
                            "two clauses are named %s", name.text);
    clause->name = name.text;
    lexer_take(lexer);
    lexer_take(lexer);
}

static void parse_heading(struct parser *parser, struct clause *clause)
{
    struct lexer *lexer = &parser->lexer;
    refuse_structure(parser);
    parse_name(parser, clause);
    for (;;) {
        if (lexer_is(lexer, "disabled") && !clause->name)
            script_complain(parser->script, lexer->token.span,
                            "name it for enable(NAME), as in NAME = disabled uprobe:...",
                            "nothing could enable this clause");
        if (lexer_accept(lexer, "disabled"))
            clause->starts_disabled = true;
        else if (lexer_accept(lexer, "once"))
            clause->is_once = true;
        else
            break;
    }
    struct point **link = &clause->points;
    do {
        if (++parser->point_count > MOST_CLAUSES)
            script_complain(parser->script, lexer->token.span, "use wildcards",
                            "the script lists more than %d probes", MOST_CLAUSES);
        *link = parse_point(lexer);
        link = &(*link)->next;
    } while (lexer_accept(lexer, ","));
}

static struct clause *parse_clause(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct clause *clause = script_allocate(parser->script, sizeof *clause);
    parse_heading(parser, clause);
    if (lexer_accept(lexer, "/")) {
        clause->predicate = parse_expression(parser);
        if (lexer->token.kind != TOKEN_PREDICATE_END)
            lexer_miss(lexer, "'/ {'", "write PROBE /CONDITION/ { ... }; == compares");
        lexer_take(lexer);
    }
    clause->body = parse_block(parser);
    return clause;
}

void script_parse(struct script *script)
{
    if (strnlen(script->source, LONGEST_SCRIPT + 1) > LONGEST_SCRIPT)
        script_complain(script, (struct span){0}, "split it up", "the script is longer than %d KiB",
                        LONGEST_SCRIPT / 1024);
    struct parser parser = {.lexer.script = script, .script = script};
    lexer_seek(&parser.lexer, 0);
    struct clause **link = &script->clauses;
    uint16_t number = 0;
    do {
        *link = parse_clause(&parser);
        (*link)->number = number++;
        link = &(*link)->next;
    } while (parser.lexer.token.kind != TOKEN_END);
}

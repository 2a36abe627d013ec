/* What checker.c and builtins.c share. */
#pragma once

#include "script.h"

struct checker {
    struct script *script;
    struct clause *clause;
    struct node *statement; /* the one in hand */
    unsigned conditions;    /* around it */
    /* A map may be read further up than where it gets its type. So earlier passes learn what they
     * can, and skip each statement that they would complain of. */
    bool is_last_pass;
};

#define COMPLAIN(checker, node, ...) script_complain((checker)->script, (node)->span, __VA_ARGS__)

static const struct type UNSIGNED = {TYPE_INTEGER, .words = 1, .size = 8};
static const struct type SIGNED = {TYPE_INTEGER, .words = 1, .size = 8, .is_signed = true};

static inline struct type string_type(const struct script *script)
{
    return (struct type){TYPE_STRING, .words = (uint16_t)(script->string_size / sizeof(uint64_t))};
}

const char *describe(struct type type);

/* These give the node its type, and turn it into a number if it is constant. */
struct type check_value(struct checker *checker, struct node *node);
struct type check_scalar(struct checker *checker, struct node *node);
uint64_t check_constant(struct checker *checker, struct node *node, int64_t least, int64_t most);
void check_keys(struct checker *checker, struct node *node);
void note_lookup(struct checker *checker, struct map *map);

/* For a name or a call. */
struct type check_builtin(struct checker *checker, struct node *node);

/* If the node calls count, hist or the like, checks it, describes it and returns true. */
bool check_aggregation(struct checker *checker, struct node *node, struct map_layout *out);

/* A script as a tree. The parser builds it, and the checker gives it types. */
#pragma once

#include "machine.h"

#include <setjmp.h>
#include <stdio.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define SECOND UINT64_C(1000000000)

enum {
    LONGEST_SCRIPT = 64 * 1024,
    DEEPEST_NESTING = 200,
    MOST_KEYS = 16,
    MOST_UNROLLED = 100,
    MOST_LINEAR_BUCKETS = 1000,
    DEEPEST_STACK = 127,
    USUAL_STRING_SIZE = 64,
    LARGEST_STRING_SIZE = 1024,
    REGISTER_ARGUMENTS = 6,
};

/* Bytes of the source. */
struct span {
    uint32_t start;
    uint32_t end;
};

enum type_kind {
    TYPE_NONE,
    TYPE_INTEGER,
    TYPE_POINTER,
    TYPE_STRING,
    TYPE_SYMBOL, /* a process's number and an address */
    TYPE_STACK,  /* a process's number, and addresses up to a 0 */
    TYPE_PROBE,  /* a process's number, an address and the number of a site */
};

struct type {
    enum type_kind kind;
    uint16_t words;
    /* For a pointer, these two are of the integer that it leads to in the end. */
    uint8_t size;
    bool is_signed;
    uint8_t stars;
};

struct map {
    const char *name; /* with its @ */
    struct span span; /* of its first use */
    uint16_t number;
    bool is_assigned;
    bool is_shrunk;
    bool is_looked_up_in_target;

    struct type type; /* TYPE_NONE until it is known */
    bool has_key_types;
    size_t key_count;
    struct type keys[MOST_KEYS];
    struct map_layout layout;
    uint64_t counted; /* how much of the layout's counter is in the table */
};

struct variable {
    const char *name;
    struct type type;
    uint16_t word;
    struct variable *next;
};

enum builtin {
    BUILTIN_ARGUMENT, /* `number` */
    BUILTIN_REGISTER, /* `number` */
    BUILTIN_PC,
    BUILTIN_RETVAL,
    BUILTIN_PID,
    BUILTIN_TID,
    BUILTIN_NSECS,
    BUILTIN_ELAPSED,
    BUILTIN_RAND,
    BUILTIN_COMM,
    BUILTIN_FUNC,
    BUILTIN_PROBE,
    BUILTIN_USTACK,
    BUILTIN_USYM,
    BUILTIN_STR,
    BUILTIN_STRNCMP,
    BUILTIN_STRCONTAINS,
    BUILTIN_DELETE,
    BUILTIN_ENABLE,  /* the clause `number` */
    BUILTIN_DISABLE, /* likewise */
    BUILTIN_AGGREGATE,

    /* These are actions, which the controller carries out. `number` is the action's. */
    BUILTIN_PRINTF,
    BUILTIN_PRINT,
    BUILTIN_PRINT_MAP,
    BUILTIN_CLEAR,
    BUILTIN_ZERO,
    BUILTIN_TIME,
    BUILTIN_EXIT,
};

enum node_kind {
    NODE_NUMBER, /* has a text too if it is a parameter */
    NODE_TEXT,
    NODE_NAME, /* of a builtin or a clause */
    NODE_CALL, /* with the list `first` */
    NODE_VARIABLE,
    NODE_MAP,   /* with the list of keys `first` */
    NODE_TUPLE, /* likewise */
    NODE_BINARY,
    NODE_AND,
    NODE_OR,
    NODE_CHOICE,
    NODE_CAST,
    NODE_DEREFERENCE,
    NODE_INDEX,
    NODE_ASSIGN, /* `second` to `first`, by the operation */
    NODE_PREFIX, /* likewise, for ++ and -- */
    NODE_POSTFIX,
    NODE_IF,     /* `first`, then the list `second`, else the list `third` */
    NODE_UNROLL, /* the list `second`, `first` times */
    NODE_RETURN,
};

struct node {
    enum node_kind kind;
    struct span span;
    unsigned height;
    struct node *first, *second, *third;
    struct node *next; /* in its list */

    uint64_t number;
    const char *text;
    enum operation operation; /* in its unsigned form */
    struct map *map;

    /* The checker's, but for the type of a cast. */
    struct type type;
    struct variable *variable;
    enum builtin builtin;
    enum sweep sweep;   /* of BUILTIN_PRINT_MAP, which takes over a clear or zero that follows */
    bool is_taken_over; /* that one */
};

enum point_kind {
    POINT_BEGIN,
    POINT_END,
    POINT_INTERVAL, /* of `number` nanoseconds */
    POINT_ENTRY,    /* from here on they are in the target */
    POINT_RETURN,
    POINT_OFFSET,  /* `number` bytes into `name` */
    POINT_ADDRESS, /* `number` */
    POINT_LINE,    /* `number` of the file `name` */
    POINT_MARKER,
};

/* Where a clause runs, as the script has it. */
struct point {
    enum point_kind kind;
    struct span span;
    const char *label;  /* all of it, spelled out */
    const char *module; /* NULL for any */
    const char *provider;
    const char *name;
    uint64_t number;
    struct point *next;
};

struct clause {
    const char *name; /* or NULL */
    uint16_t number;
    bool is_once;
    bool starts_disabled;
    struct point *points;
    struct node *predicate;
    struct node *body;

    struct variable *variables; /* at the end of the frame */
    uint16_t variable_words;
    bool has_conditional_variables;
    struct clause *next;
};

struct complaint {
    struct span span;
    char cause[400];
    const char *remedy;
};

struct script {
    const char *name;
    const char *source;
    const char *const *parameters;
    size_t parameter_count;
    size_t string_size; /* with the final 0 */

    struct clause *clauses;
    size_t map_count;
    struct map maps[MOST_MAPS];
    struct map *thread_names; /* by tid; NULL unless `comm` is used */
    size_t action_count;
    const struct node **actions;
    size_t call_count;
    bool exits_in_target;

    struct allocation *allocations;
    jmp_buf *escape; /* where script_complain goes */
    struct complaint complaint;
};

/* Zeroed, and freed with the script. */
__attribute__((returns_nonnull)) void *script_allocate(struct script *script, size_t size);
__attribute__((format(printf, 2, 3))) char *script_format(struct script *script, const char *format,
                                                          ...);
void script_free(struct script *script);

__attribute__((noreturn, format(printf, 4, 5))) void script_complain(struct script *script,
                                                                     struct span span,
                                                                     const char *remedy,
                                                                     const char *format, ...);

/* Calls `work`, and returns false if it complains. */
bool script_try(struct script *script, void (*work)(void *), void *context);

/* "NAME:LINE:COLUMN" */
const char *script_position(struct script *script, struct span span);

/* The line, and under it a mark. */
void script_show(const struct script *script, struct span span, FILE *out);

/* These two complain. */
void script_parse(struct script *script);
void script_check(struct script *script);

static inline bool is_in_target(const struct point *point)
{
    return point->kind >= POINT_ENTRY;
}

static inline bool is_scalar(struct type type)
{
    return type.kind == TYPE_INTEGER || type.kind == TYPE_POINTER;
}

static inline bool is_signed(struct type type)
{
    return type.kind == TYPE_INTEGER && type.is_signed;
}

/* The controller prints these from the script, and records leave them out. */
static inline bool is_constant(const struct node *node)
{
    return node->kind == NODE_NUMBER || node->kind == NODE_TEXT;
}

/* How far adding 1 moves it. */
static inline uint64_t stride_of(struct type type)
{
    if (type.kind != TYPE_POINTER)
        return 1;
    return type.stars > 1 ? sizeof(uint64_t) : type.size;
}

/* Of a binary node or an assignment. */
static inline enum operation operation_of(const struct node *node)
{
    return with_sign(node->operation,
                     is_signed(node->first->type) && is_signed(node->second->type));
}

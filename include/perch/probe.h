/* Probes: a response to an event, which is a place and a condition.
 *
 * While tools use nothing but a few probes, perch patches jumps into the target's code, and the
 * rest runs natively. */
#ifndef PERCH_PROBE_H
#define PERCH_PROBE_H

#include <perch/code.h>

enum perch_place {
    PERCH_AT_ENTRY = 0,   /* of the functions that perch_module_functions finds for `name` */
    PERCH_AT_RETURN = 1,  /* likewise; also where they return by way of a tail call */
    PERCH_AT_ADDRESS = 2, /* `number`, which is one in the file if a module is named */
    PERCH_AT_LINE = 3,    /* `number` of the file `name` */
    PERCH_AT_CLASS = 4,   /* instructions in any of the classes `number` */
};

enum perch_probe_kind {
    PERCH_HIT_MANY = 0, /* until it is removed */
    PERCH_HIT_ONCE = 1, /* its first hit, in any thread, removes it */
    PERCH_INLINE = 2,   /* always on, which saves a check */
};

struct perch_probe_options {
    uint64_t size; /* of this structure */

    uint32_t place;
    uint32_t kind;
    const char *module; /* as for perch_module_matches */
    const char *name;
    uint64_t number;
    uint64_t semaphore; /* a marker's, in the file; raised while perch is attached */

    /* If there is a comparison, a register must compare so with the constant. */
    uint32_t reg;
    uint32_t comparison; /* enum perch_operator, or 0 */
    uint64_t constant;

    /* The response is either or both. */
    perch_counter_id counter;
    perch_handler *handler;
    uint64_t data;

    uint64_t is_off; /* until it is inserted */
};

/* It holds in every process and module, present and future. At most 65,535 can be made. */
PERCH_API perch_probe_id perch_probe_new(const struct perch_probe_options *options);

#define PERCH_PROBE(...) \
    perch_probe_new(     \
        &(struct perch_probe_options){.size = sizeof(struct perch_probe_options), __VA_ARGS__})

/* A removed probe responds no more. Code changes once the callback has returned. */
PERCH_API void perch_probe_insert(perch_probe_id probe);
PERCH_API void perch_probe_remove(perch_probe_id probe);

/* How many places it has had so far. */
PERCH_API size_t perch_probe_places(perch_probe_id probe);

/* Probes at the entry and the return of these functions. Either handler may be NULL. */
PERCH_API void perch_wrap(const char *name, perch_handler *before, perch_handler *after,
                          uint64_t data);

/* The handler runs in place of these functions, and ends in perch_return. If it does not, the
 * function runs after all. */
PERCH_API void perch_override(const char *name, perch_handler *handler, uint64_t data);

#endif

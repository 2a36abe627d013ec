/* The agent's folder. It touches only files with names of its own making:
 *
 *   SERVICE-TIME.trace.part    a recording that is under way, or was when an agent died
 *   SERVICE-TIME.trace         one that has ended
 *   spool/SERVICE-TIME.trace   a second link to that, until it has been sent
 *
 * The link is made before the recording gets its final name, so no death can lose one. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

struct shelf {
    const char *folder;
    char *spool;
    bool has_spool;
    int lock; /* children inherit it, so that the next agent waits for them */
};

MUST_USE struct error *shelf_open(const char *folder, bool has_spool, struct shelf *out);
void shelf_close(struct shelf *shelf);

/* The path for a new recording. The caller frees it. */
char *shelf_new_part(const struct shelf *shelf, const char *service);

/* A recording has ended. */
MUST_USE struct error *shelf_keep(const struct shelf *shelf, const char *part);

struct shelved {
    char *path;
    char *service;
    const char *time; /* within the path; sorts as text */
    uint64_t size;
    bool is_part;
};

/* The oldest first. */
struct shelf_list {
    struct shelved *items;
    size_t count;
    size_t capacity;
};

/* Of the folder or the spool. */
struct shelf_list shelf_list(const char *folder);
void shelf_list_free(struct shelf_list *list);

/* Removes the oldest recordings that have ended, unless they wait to be sent, until all take no
 * more than `most` bytes. Returns what they take. */
uint64_t shelf_prune(const struct shelf *shelf, uint64_t most);

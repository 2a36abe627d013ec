/* A snapshot of a process's mappings, in address order. */
#pragma once

#include "target/process.h"

struct mapping {
    struct range range;
    uint64_t offset;
    uint64_t device;
    uint64_t inode; /* 0 if there is no file */
    bool writable;
    bool executable;
    bool shared;
    const char *name; /* may be empty; lives as long as the snapshot */
};

struct maps {
    VEC(struct mapping) list;
    char *text;
};

/* Replaces what `maps` held. */
MUST_USE struct error *maps_read(const struct process *process, struct maps *maps);
void maps_free(struct maps *maps);

const struct mapping *maps_find(const struct maps *maps, addr_t address);

static inline bool mapping_same_file(const struct mapping *a, const struct mapping *b)
{
    return a->inode == b->inode && a->device == b->device;
}

/* Whether the mapping is one that a perch has made. */
bool mapping_is_ours(const struct mapping *mapping);

/* Whether its bytes can change with no system call to tell of it. */
bool maps_may_change_unseen(const struct maps *maps, const struct mapping *mapping);

/* Reads the layout of the ELF object that an executable mapping is part of. */
bool maps_read_layout(const struct process *process, const struct maps *maps,
                      const struct mapping *mapping, struct image_layout *out);

/* Opens the very file that is mapped, if that can be had; else -1. */
int maps_open_file(const struct process *process, const struct mapping *mapping);

#define CODE_FILE_NAME "perch-code"
#define DATA_FILE_NAME "perch-data"

/* A snapshot of a process's mappings, in address order. */
#pragma once

#include "target/process.h"

struct mapping {
    struct range range;
    uint64_t offset;
    uint64_t device;
    uint64_t inode; /* 0 if there is no file */
    bool readable;
    bool writable;
    bool executable;
    bool shared;
    const char *name; /* may be empty; lives as long as the snapshot */
};

/* Neighbours with no file, name or code are listed as one, which may count as writable or not. */
struct maps {
    VEC(struct mapping) list;
    VEC(char *) texts;
};

/* Replaces what `maps` held. */
MUST_USE struct error *maps_read(const struct process *process, struct maps *maps);
void maps_free(struct maps *maps);

/* Likewise, with no two listed as one. */
MUST_USE struct error *maps_read_each(const struct process *process, struct maps *maps);

/* The same a little at a time, for a process may have very many. All zero is at the start. */
struct maps_reader {
    struct maps maps;
    size_t first_new; /* in the list, after a step */
    int fd;
    bool is_open;
    bool is_done;
    bool wants_each;
};

MUST_USE struct error *maps_reader_step(const struct process *process, struct maps_reader *reader);
void maps_reader_reset(struct maps_reader *reader);

const struct mapping *maps_find(const struct maps *maps, addr_t address);

/* As after an mprotect. False unless the range is in one mapping with no file, and the rights are
 * plain ones. */
bool maps_protect(struct maps *maps, struct range range, uint64_t rights);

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

/* Whether its file is loaded elsewhere as a module. V8 maps its builtins again, near its own code.
 */
bool maps_is_part_of_module(const struct process *process, const struct maps *maps,
                            const struct mapping *mapping);

/* Reads words from the stack pointer up, and returns how many. It stays in that mapping: the next
 * may be a device's. */
size_t maps_read_stack(const struct process *process, const struct maps *maps, addr_t sp,
                       addr_t *words, size_t most);

/* Opens the very file that is mapped, if that can be had; else -1. */
int maps_open_file(const struct process *process, const struct mapping *mapping);

#define CODE_FILE_NAME "perch-code"
#define DATA_FILE_NAME "perch-data"

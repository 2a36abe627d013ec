/* The modules that tools see. What is read from a file is read once, when it is first needed, and
 * serves every module of that file. */
#pragma once

#include "base/intervals.h"
#include "base/map.h"

#include <perch/module.h>

struct perch_module {
    struct perch_process *process;
    char *path;
    uint64_t bias;
    struct range code; /* from the first executable segment to the end of the last */
    uint64_t device;
    uint64_t inode;
    bool is_unloaded;
    bool is_jit;            /* it stands for all generated code that has a name */
    struct intervals named; /* the functions of that */

    /* tool_module_new sets the rest. */
    struct module_file *file;
    struct map functions; /* those that have been given out */
    struct module_markers *markers;
};

/* Takes over `file`, which may be -1. `root` is the process's root directory or -1, and stays the
 * caller's. The module has its own copy of the path. */
struct perch_module *tool_module_new(struct perch_module facts, int file, int root,
                                     struct bytes build_id);

/* By its whole name or its short one. */
bool jit_function_fits(const char *pattern, const struct perch_function *function);

#define JIT_MODULE "jit"

/* Such a name stands for one of several functions, so no pattern finds it. */
bool module_has_ifunc(struct perch_module *module, const char *name);

bool module_variable_at(struct perch_module *module, addr_t address, struct perch_function *out);

/* Ends all modules, also those that tools have opened. */
void tool_modules_free(void);

/* For that. Accepts NULL. */
void module_markers_free(struct module_markers *markers);

/* The target's code, as the translator has seen it.
 *
 * A module is an executable mapping whose bytes change only through system calls. It keeps a copy
 * of each page that was read, which all translations are made from. A module is stale, with all
 * that was made from it, once the target's mapping or bytes differ from that copy.
 *
 * Any other code is *generated*, and is kept true page by page: see generated.h. If it is no ELF
 * file's, its module is *sparse*: it has whichever pages have run in a large, aligned range. */
#pragma once

#include "arch/ir.h"
#include "base/map.h"
#include "image/frames.h"
#include "translate/code_page.h"
#include "translate/rseq.h"

struct module {
    struct mapping mapping; /* its name is the module's own copy */
    bool is_elf;
    struct image_layout layout;
    rseq_sections rseq;
    uint8_t *copy;  /* as large as the mapping, and untouched where no page was read */
    bool *has_page; /* for each MODULE_PAGE_SIZE of the mapping */
    size_t next_to_verify;
    bool is_stale;
    bool is_generated; /* then it has the pages below in place of `has_page` */
    bool is_sparse;
    struct map pages; /* by their addresses */

    /* For whoever observes the translator. */
    uint32_t id;
    uint32_t generation;
    struct remembered *memory;
    struct image_frames *frames; /* or NULL; freed with the module */
};

enum {
    MODULE_PAGE_SIZE = 4096
};

struct modules {
    /* What is new is read from here. Of processes that have the same code, any one will do. */
    const struct process *process;
    const struct maps *maps;
    bool is_shared;             /* so only pages of files may be read */
    bool *is_patched;           /* set if this process turns out to have a copy of its own */
    bool distrusts_permissions; /* of generated code */

    uint32_t rseq_signature; /* an unusual one that some thread has registered, or 0 */
    VEC(struct module *) list;
    uint64_t revision; /* grows when a copy of generated code changes */
};

void modules_free(struct modules *modules);
void module_free(struct module *module);

/* Marks the modules that no longer match the mappings as stale. */
void modules_review(struct modules *modules);

/* NULL unless there already is a module at the address. */
struct module *modules_find(const struct modules *modules, addr_t pc);

/* The module at the address, which may be new. Else NULL, and `obstacle` is a gap's reason. */
struct module *modules_at(struct modules *modules, addr_t pc, const char **obstacle);

/* Likewise for code that no thread has come to: NULL if the loader may still be at work on it. */
struct module *modules_ready_at(struct modules *modules, addr_t pc);

/* That for the next file's code of at least some size, from this index in the mappings on. False
 * if there is none. */
bool modules_anticipate(struct modules *modules, uint64_t size, size_t *next, struct module **out);

/* Some thread has registered this signature. Call it before anything is translated. */
void modules_expect_rseq_signature(struct modules *modules, uint32_t signature);

/* Of a generated module. The second reads it if need be. Both may return NULL. */
struct code_page *module_find_page(const struct module *module, addr_t address);
struct code_page *module_page_at(const struct modules *modules, struct module *module,
                                 addr_t address);

/* A sparse module for an instruction that does not end in its own. */
struct module *modules_sparse_at(struct modules *modules, addr_t pc);

void module_decode(const struct modules *modules, struct module *module, addr_t pc,
                   struct insn *out);

/* As the instruction set's plt_slot. */
addr_t module_plt_slot(const struct modules *modules, struct module *module, addr_t pc);

/* The first branch from the address on. If there is none, an instruction that is no branch. */
struct insn module_next_branch(const struct modules *modules, struct module *module, addr_t pc);

/* The same in any module, but only in code that has been read. */
struct insn modules_next_branch(const struct modules *modules, addr_t pc);

/* Where a thread must go on that is moved to this address, if it is in an rseq section; or 0. */
addr_t modules_rseq_abort(const struct modules *modules, addr_t pc);

/* Has modules_verify compare the module's pages with the target's. */
void module_doubt(struct module *module);
void modules_doubt_all(struct modules *modules);

/* Compares up to so many doubted pages. Returns whether none is left. */
bool modules_verify(struct modules *modules, size_t pages);

/* Whether generated code there may do without checks while it is read-only. */
bool modules_trust_permission(const struct modules *modules, const struct mapping *mapping);

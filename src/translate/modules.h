/* The target's code, as the translator has seen it.
 *
 * A module is an executable mapping whose bytes change only through system calls. It keeps a copy
 * of each page that was read, which all translations are made from. A module is stale, with all
 * that was made from it, once the target's mapping or bytes differ from that copy. */
#pragma once

#include "arch/ir.h"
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

    /* For whoever observes the translator. */
    uint32_t id;
    uint32_t generation;
};

enum {
    MODULE_PAGE_SIZE = 4096
};

struct modules {
    const struct process *process;
    struct maps maps;
    uint32_t rseq_signature; /* that some thread has registered, or 0 */
    VEC(struct module *) list;
};

void modules_free(struct modules *modules);
void module_free(struct module *module);

/* Takes over new mappings, or reads them, and marks the modules that no longer match as stale. */
void modules_update(struct modules *modules, struct maps *maps);
MUST_USE struct error *modules_refresh(struct modules *modules);

/* The module at the address, which may be new. Else NULL, and `obstacle` is a gap's reason. */
struct module *modules_at(struct modules *modules, addr_t pc, const char **obstacle);

/* Makes the next large module from this index in the mappings on. False if there is none. */
bool modules_anticipate(struct modules *modules, size_t *next);

/* Some thread has registered this signature. Call it before anything is translated. */
void modules_expect_rseq_signature(struct modules *modules, uint32_t signature);

void module_decode(const struct modules *modules, struct module *module, addr_t pc,
                   struct insn *out);

/* Where a thread must go on that is moved to this address, if it is in an rseq section; or 0. */
addr_t modules_rseq_abort(const struct modules *modules, addr_t pc);

/* Has modules_verify compare the module's pages with the target's. */
void module_doubt(struct module *module);

/* Compares up to so many doubted pages. Returns whether none is left. */
bool modules_verify(struct modules *modules, size_t pages);

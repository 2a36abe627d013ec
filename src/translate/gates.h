/* The gates of one process, and the patches that lead to them.
 *
 * A patch replaces one instruction and leaves the next as it is, so no thread can be, or come, in
 * the middle of one. Gates never change and are never freed, so a thread can stay in an old one. */
#pragma once

#include "cache/cache.h"

struct gates;

struct gate {
    struct gate_record record;
    struct gate_code code;
    uint64_t key;
    bool reads_self_pointer;
};

struct gate_wish {
    addr_t pc;
    uint64_t signature; /* of its statements */
    addr_t next_way_in; /* no branch leads between the instruction and this */
};

typedef VEC(struct gate_wish) gate_wishes;

struct gate_source {
    const struct process *process;
    const struct maps *maps;
    void (*weave)(void *context, const struct insn *insn, ir_list *out);
    void *context;
};

struct gates *gates_new(struct cache *cache);
void gates_free(struct gates *gates);

/* Makes the gates for exactly these sites. Returns one that can have none, or 0. */
addr_t gates_plan(struct gates *gates, const struct gate_source *source, gate_wishes *wishes);

/* The plan may need new pages in the target. If that fails, it is given up. */
bool gates_need_pages(const struct gates *gates);
MUST_USE struct error *gates_map_pages(struct gates *gates, struct injection *injection);
void gates_give_up_plan(struct gates *gates);

/* Changes the target's code to the plan, or to what it was. No thread may be running user code. The
 * first returns a site that is not what it was, or 0. */
addr_t gates_apply(struct gates *gates, const struct process *process);
void gates_withdraw(struct gates *gates, const struct process *process);

/* Forgets the patches that have gone with their modules. Returns whether there were any. */
bool gates_drop_missing(struct gates *gates, const struct process *process);

MUST_USE struct error *gates_unmap_pages(struct gates *gates, struct injection *injection);

/* Reads the target's memory as it would be with no patch. `gates` may be NULL. */
bool gates_read_original(const struct gates *gates, const struct process *process, addr_t address,
                         void *out, size_t size);

/* NULL if the address is in none. */
const struct gate *gates_find(const struct gates *gates, addr_t address);

/* Undoes whichever patches of a journal a process has: after perch's death, or in a child. */
void gates_undo_journal(const struct process *process, const struct runtime_config *config);

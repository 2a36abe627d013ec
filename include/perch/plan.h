/* Plans: for a tool that makes code faster. It sees the program run now and then, and says how its
 * hot code is to be put together. perch checks every expectation as the code runs, so a plan that
 * is wrong costs time and no more.
 *
 * Such a tool must be alone in its run, with no probes, windows, bursts or trace. */
#ifndef PERCH_PLAN_H
#define PERCH_PLAN_H

#include <perch/code.h>

/* Which code all threads run. They change over a moment after the callback has returned. */
enum perch_pace {
    PERCH_PLANNED = 0,  /* from plans, and as with no tool where there is none; at first */
    PERCH_OBSERVED = 1, /* with the operations of perch_on_block and perch_on_insn */
    PERCH_NATIVE = 2,
};

PERCH_API void perch_set_pace(enum perch_pace pace);

/* Some blocks that are translated together, and the ways between them. It lasts, with its blocks,
 * until the callback returns. If that adds no block, the code is translated as usual. */
struct perch_plan;

/* For perch_tool_start. The callback is asked whenever planned code is needed for an address. */
PERCH_API void perch_on_plan(void (*callback)(struct perch_plan *, perch_addr start));

/* Drops all plans, and the code that stands for the blocks at these addresses. The callback is then
 * asked for those that are given to the second function, in that order, and their code lies
 * together. `classes` says what comes there: PERCH_CALL or PERCH_JUMP, perhaps with PERCH_INDIRECT.
 * The third says whether that has been done. */
PERCH_API void perch_plan_anew(const perch_addr *blocks, size_t count);
PERCH_API void perch_plan_ahead(perch_addr start, unsigned classes);
PERCH_API bool perch_plans_are_ready(void);

/* Whether other code already stands for the address. */
PERCH_API bool perch_plan_has_code_for(const struct perch_plan *plan, perch_addr address);

/* Adds the block there, which can be given operations. The first must be at the plan's start. A
 * block may be added many times, and a copy is reached only by the ways that the plan gives it.
 * `weight` is how often it runs, in any unit. NULL if the plan is full, or if the block is
 * generated code or has a system call, an exclusive sequence or the like. */
PERCH_API struct perch_block *perch_plan_add(struct perch_plan *plan, perch_addr address,
                                             uint32_t weight, bool is_copy);

/* Where the first block's branch leads to the address of the second, the thread goes on there. So
 * a call is inlined, unless that is its return address; and an indirect branch or a return expects
 * that target. Every other way leads to the code that stands for its address. False if the branch
 * cannot do that. */
PERCH_API bool perch_plan_follow(struct perch_block *from, struct perch_block *to);

/* An indirect jump or call expects this target, and goes there directly. */
PERCH_API bool perch_plan_expect(struct perch_block *from, perch_addr target);

/* The block comes next in memory. The first block is first, and those that are not placed are last.
 * A conditional branch is turned round if it would be taken to the next. */
PERCH_API void perch_plan_place(struct perch_plan *plan, struct perch_block *block);

/* These two are like perch_replace, in a plan or anywhere else. The first copies 4 or 8 bytes from
 * one general register to another, which it fills up with zeros. The second takes a better
 * instruction with the same effect, or none, if this CPU has one, and says if it has. */
PERCH_API void perch_replace_with_move(struct perch_insn *insn, unsigned to, unsigned from,
                                       size_t size);
PERCH_API bool perch_improve(struct perch_insn *insn);

#endif

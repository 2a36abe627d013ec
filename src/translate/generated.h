/* Keeps translations true to code that can change at any time.
 *
 * Such code checks itself, unless its page has a guard. A page gets one at once, or when it has
 * been quiet for a while, and is then translated again. Before a guarded page can change it is set
 * *ajar*: its regions are suspended. The next thread to come there has it compared and shut, which
 * drops only the regions whose own bytes have changed. What is written too often goes back to
 * checks.
 *
 * What would pull code from under a thread waits for a *halt*, in which no thread is in a region.
 * So does a new generation while branches are recorded. */
#pragma once

#include "target/barrier.h"
#include "translate/jit_mode.h"
#include "translate/translator.h"

typedef VEC(struct range) promise_list;

/* The barrier may be NULL. Otherwise it must outlive the translator. */
void generated_configure(struct translator *translator, enum jit_mode mode,
                         struct barrier *barrier);

/* Whether any has run, and whether any page has had a barrier or a promise. */
bool generated_exists(const struct translator *translator);
bool generated_has_guarded(const struct translator *translator);

/* After a system call, and the mappings have been read anew. NULL stands for anything at all. */
void generated_doubt(struct translator *translator, const struct syscall *call);

/* Takes note of the writers that wait at the barrier. A halt lets them go on. */
void generated_find_writers(struct translator *translator);

/* The program says that this has changed. */
void generated_hear(struct translator *translator, struct range range);

/* A thread waits at the screen. If no halt is needed then, it may go on. One would stop so many. */
void generated_take_store(struct translator *translator, struct range store, size_t threads);

/* The screen is for the process with these slots, while all its threads run from the cache. Ending
 * it needs a halt. */
void generated_serve_slots(struct translator *translator, const struct slots *slots);
void generated_allow_screen(struct translator *translator, bool is_allowed);
void generated_give_up_screen(struct translator *translator);

/* A check has faulted there, so that code is to run natively for a while. */
void generated_refuse(struct translator *translator, addr_t address);

/* The regions that are marked now, which it takes over. */
void generated_set_promises(struct translator *translator, promise_list promises);

/* At the next halt. After the second it is raised no more, and after the third the screen and
 * permissions are no guards either. */
void generated_lower_barrier(struct translator *translator);
void generated_give_up_barrier(struct translator *translator);
void generated_expect_forced_writes(struct translator *translator);

/* Gives each page once that has gone since code ran there. False if none is left. */
bool generated_take_unmapped(struct translator *translator, struct code_change *out);

/* Gives guards to the pages that are due for one. */
void generated_promote(struct translator *translator, uint64_t now);

bool generated_needs_halt(const struct translator *translator);
void generated_use_halt(struct translator *translator);

/* Has the range translated again, in a new generation. */
void generated_renew(struct translator *translator, struct range range);

/* NULL unless code has run there. */
const struct code_page *generated_page_at(const struct translator *translator, addr_t address);

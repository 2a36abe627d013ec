/* Room for injection stubs, in the padding after some module's code. */
#pragma once

#include "arch/arch.h"
#include "target/maps.h"

/* A stub ends in a string that starts like this, which tells it from other bytes. */
#define STUB_SIGNATURE "perch"

struct padding {
    addr_t room;       /* 0 if there is none */
    VEC(addr_t) stubs; /* that killed controllers have left */
};

/* Only looks. */
struct padding padding_survey(const struct process *process, const struct maps *maps);
void padding_free(struct padding *padding);

/* Whether a stub there could send a thread on to the address. */
bool padding_reaches(addr_t room, addr_t pc);

/* Room from which it could, or else room with FAR_STUB_DATA_SIZE more below it; or 0. It may not be
 * zero. The last resort is `far_room`, from a survey. */
addr_t padding_room_near(const struct process *process, addr_t pc, addr_t far_room);

MUST_USE struct error *padding_require_room(const struct process *process,
                                            const struct padding *padding);

/* Takes the system call out of each stub, where it could now do harm. The rest must stay while a
 * thread may stand in it, or return to it. No other perch may be using the process. */
void padding_disarm(const struct process *process, const struct padding *padding);

void padding_erase(const struct process *process, addr_t stub);

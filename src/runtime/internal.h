/* What the runtime's files give each other. */
#pragma once

#include "runtime/tools_abi.h"

#include <linux/futex.h>
#include <perch/tool.h>

#pragma GCC visibility push(hidden)

static inline void *memory_at(addr_t address)
{
    return (void *)address; // NOLINT(performance-no-int-to-ptr)
}

static inline void *in_slot(struct slot *slot, size_t offset)
{
    return (char *)slot + offset;
}

static inline bool is_orphaned(const struct slot *slot)
{
    return !(atomic_load_explicit(&slot_config(slot)->owner, memory_order_relaxed) &
             FUTEX_TID_MASK);
}

/* Goes on at the slot's PC. */
static inline addr_t carry_on(const struct slot *slot)
{
    return slot_config(slot)->routines.lookup[slot->version];
}

/* runtime.c */
void futex_wait(struct slot *slot, _Atomic uint32_t *word, uint32_t value);
void call_controller(struct slot *slot);
bool await_answer(struct slot *slot, enum request request); /* false if perch is dead */
addr_t ask(struct slot *slot, enum request request);
addr_t leave_alone(struct slot *slot);
void add_mark(struct slot *slot, enum mark mark, addr_t value);
void change_version(struct slot *slot);
void read_call(const struct slot *slot, uint64_t number, uint64_t first, struct syscall *out);

/* handlers.c */
addr_t handle(struct slot *slot);

/* screen.c */
addr_t screen_store(struct slot *slot);
bool screen_catches_call(struct slot *slot, const struct syscall *call, int64_t result);

/* With perch dead, a native thread's stores would pass the screen. So threads leave together. */
void screen_await_others(struct slot *slot);

/* services.c */
void records_make_room(struct slot *slot);

/* Returns false if the work has faulted. */
bool survive_faults(struct slot *slot, void (*work)(void *), void *context);

/* shadows.c: around the thread's system call. */
void shadows_before_syscall(struct slot *slot, const struct syscall *call);
void shadows_after_syscall(struct slot *slot, const struct syscall *call);

static inline struct switchboard *switchboard_of(const struct slot *slot)
{
    return memory_at(slot_config(slot)->geometry.shared);
}

/* A handler's state is its thread's slot. */
#define ASSERT_IN_PLACE(own, theirs) \
    _Static_assert(offsetof(struct slot, own) == offsetof(struct perch_state, theirs), #theirs)
ASSERT_IN_PLACE(regs, registers);
ASSERT_IN_PLACE(roles, roles);
ASSERT_IN_PLACE(operands, operands);
ASSERT_IN_PLACE(tools_shared, shared);
ASSERT_IN_PLACE(pid, pid);
ASSERT_IN_PLACE(tid, tid);
ASSERT_IN_PLACE(process_number, process_number);
ASSERT_IN_PLACE(shadow_tables, shadow_tables);
ASSERT_IN_PLACE(process_data, process_data);

static inline struct perch_state *state_of(struct slot *slot)
{
    return (struct perch_state *)slot;
}

static inline struct slot *slot_of(const struct perch_state *state)
{
    return (struct slot *)state;
}

#pragma GCC visibility pop

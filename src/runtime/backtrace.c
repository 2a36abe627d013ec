/* Unwinds in the target, by the ways out that the controller has worked out so far. */
#include "runtime/internal.h"

#include "runtime_cpu.h"

#define LARGEST_FRAME MIB(16)

static bool look_up(const struct slot *slot, addr_t address, struct way_out *out)
{
    const struct way_entry *entries = memory_at(slot_config(slot)->geometry.tools + TOOLS_WAYS_OUT);
    for (size_t step = 0; step < WAY_SEARCH; step++) {
        const struct way_entry *entry = &entries[way_entry_index(address, step)];
        if (atomic_load_explicit(&entry->address, memory_order_acquire) != address)
            continue;
        *out = entry->way;
        atomic_thread_fence(memory_order_acquire);
        return atomic_load_explicit(&entry->address, memory_order_relaxed) == address;
    }
    return false;
}

static bool find_way(struct slot *slot, addr_t address, struct way_out *out)
{
    if (look_up(slot, address, out))
        return true;
    slot->answer = address;
    return await_answer(slot, REQUEST_WAY_OUT) && look_up(slot, address, out);
}

struct backtrace {
    struct slot *slot;
    addr_t *frames;
    size_t most;
    volatile size_t count;
};

static addr_t saved_in(addr_t frame, int64_t offset)
{
    return *(const addr_t *)memory_at(frame + (addr_t)offset);
}

static void unwind(void *context)
{
    struct backtrace *trace = context;
    struct slot *slot = trace->slot;
    addr_t pc = slot->pc;
    addr_t sp = slot->regs[CPU_SP];
    addr_t fp = slot->regs[CPU_FP];
    for (size_t depth = 0; depth < trace->most && pc;) {
        struct way_out way;
        bool is_first = !depth;
        trace->frames[depth] = pc;
        trace->count = ++depth;
        if (depth == trace->most || !find_way(slot, pc - !is_first, &way) || way.is_guessed ||
            (way.base != ORIGIN_SP && way.base != ORIGIN_FP))
            return;
        addr_t frame = (way.base == ORIGIN_SP ? sp : fp) + (addr_t)way.base_offset;
        if (frame - sp > LARGEST_FRAME)
            return;
        sp = frame;
        fp = way.fp == ORIGIN_SAVED ? saved_in(frame, way.fp_offset) : fp;
        pc = way.pc == ORIGIN_LINK && is_first ? cpu_return_address(slot, 0) : 0;
        if (way.pc == ORIGIN_SAVED)
            pc = cpu_plain_address(saved_in(frame, way.pc_offset));
    }
}

size_t perch_backtrace(struct perch_state *state, perch_addr *out, size_t most)
{
    struct backtrace trace = {slot_of(state), out, most, 0};
    survive_faults(trace.slot, unwind, &trace);
    return trace.count;
}

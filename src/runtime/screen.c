/* The thread's side of the screen. */
#include "runtime/internal.h"
#include "runtime/screen_abi.h"
#include "runtime/written.h"

#include "runtime_cpu.h"

#define ANYWHERE ((struct range){0, UINT64_MAX})

static const struct sheets *sheets_of(const struct slot *slot)
{
    return memory_at(slot_config(slot)->sheets);
}

static uint64_t low_signed(uint64_t value, unsigned bits)
{
    return (uint64_t)((int64_t)(value << (64 - bits)) >> (64 - bits));
}

static addr_t address_of(const struct slot *slot, const struct store *store)
{
    uint64_t index = store->index < MAX_REGISTERS ? slot->regs[store->index] : 0;
    if (store->index_form != INDEX_WHOLE)
        index = store->index_form == INDEX_SIGNED_32 ? low_signed(index, 32) : (uint32_t)index;
    return (store->base < MAX_REGISTERS ? slot->regs[store->base] : 0) + (index << store->shift) +
           store->displacement;
}

static struct range range_of(const struct slot *slot, const struct store *store)
{
    addr_t start = address_of(slot, store);
    uint64_t count = slot->regs[store->count];
    switch (store->extent) {
    case EXTENT_FIXED:
        return (struct range){start, start + store->size};
    case EXTENT_REPEATED:
        start -= cpu_repeats_downward(slot) ? (count - 1) * store->size : 0;
        return count > UINT32_MAX ? ANYWHERE : (struct range){start, start + count * store->size};
    case EXTENT_BIT:
        start += (uint64_t)((int64_t)low_signed(count, 8U * store->size) >> 3);
        return (struct range){start, start + 1};
    default:
        return ANYWHERE;
    }
}

addr_t screen_store(struct slot *slot)
{
    const struct store *store = memory_at(slot->retry);
    struct range range = range_of(slot, store);
    slot_claim(slot, range);
    atomic_thread_fence(memory_order_seq_cst);
    bool hits = range_size(range) == UINT64_MAX || sheets_have_any(sheets_of(slot), range);
    return hits && !await_answer(slot, REQUEST_STORE) ? leave_alone(slot) : (uintptr_t)(store + 1);
}

/* The kernel has read that for the call. Should it be gone since, the fault stops the thread, and
 * the controller looks at the call. */
static bool read_own(void *slot, addr_t address, void *out, size_t size)
{
    (void)slot;
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)out)[i] = *(const volatile uint8_t *)memory_at(address + i);
    return true;
}

static bool has_code(void *slot, struct range range)
{
    return sheets_have_any(sheets_of(slot), range);
}

bool screen_catches_call(struct slot *slot, const struct syscall *call, int64_t result)
{
    if (slot_config(slot)->may_screen && syscall_may_write_anywhere(call, result))
        return true;
    if (!slot_config(slot)->screens)
        return false;
    atomic_thread_fence(memory_order_seq_cst);
    return written_by((struct written_search){read_own, has_code, slot}, call, result);
}

/* Its next store then enters the runtime. Returns whether it may be in a region. */
static bool call_out(struct slot *other)
{
    if (!other->tid || other->is_leaving || other->in_syscall || other->request)
        return false;
    volatile uint64_t *marks = in_slot(other, SLOT_MARKS);
    for (size_t i = 0; i < MARKS / sizeof *marks; i++)
        marks[i] = MARK_SET;
    return true;
}

void screen_await_others(struct slot *slot)
{
    enum {
        MOST_WAITS = 50
    };
    const struct runtime_config *config = slot_config(slot);
    addr_t first = (uintptr_t)slot - (addr_t)slot->index * config->geometry.slot_size;
    slot->is_leaving = true;
    for (int waits = 0; config->screens && waits < MOST_WAITS; waits++) {
        bool is_last = true;
        for (addr_t i = 0; i < config->slots_used; i++)
            is_last &= !call_out(memory_at(first + i * config->geometry.slot_size));
        if (is_last)
            return;
        futex_wait(slot, &slot->request, slot->request);
    }
}

/* Keeps the shadows in step with the thread's own calls that change mappings. */
#include "runtime/internal.h"

#include "runtime_cpu.h"

#include <errno.h>

#define LARGEST_PAGE KIB(64)

void *memset(void *memory, int byte, size_t size);

/* Reading takes no room, as writing would. */
static void clear_bytes(addr_t start, addr_t end)
{
    for (addr_t at = start; at < end;) {
        size_t size = at % sizeof(uint64_t) || end - at < sizeof(uint64_t) ? 1 : sizeof(uint64_t);
        if (size == 1 ? *(uint8_t *)memory_at(at) : *(uint64_t *)memory_at(at))
            memset(memory_at(at), 0, size);
        at += size;
    }
}

static void clear_piece(struct slot *slot, addr_t start, addr_t end)
{
    addr_t first = align_up(start, LARGEST_PAGE);
    addr_t last = align_down(end, LARGEST_PAGE);
    if (first >= last || cpu_syscall(slot, SYS_madvise, first, last - first, MADV_DONTNEED, 0))
        first = last = end;
    clear_bytes(start, first);
    clear_bytes(last, end);
}

void perch_shadow_clear(struct perch_state *state, perch_shadow_id shadow, perch_addr address,
                        size_t size)
{
    uint64_t granule = UINT64_C(1) << shadow_granule_bits(shadow);
    addr_t end = align_down(address + size, granule);
    for (addr_t at = align_up(address, granule); at < end; at += shadow_piece(at, end - at)) {
        addr_t start = (uintptr_t)perch_shadow(state, shadow, at);
        clear_piece(slot_of(state), start,
                    start + shadow_offset(shadow, shadow_piece(at, end - at)));
    }
}

/* A page's shadow is whole words. */
static void move(struct perch_state *state, uint64_t shadow, addr_t to, addr_t from, uint64_t size)
{
    for (uint64_t done = 0; done < size; done += KIB(4)) {
        uint64_t *destination = perch_shadow(state, shadow, to + done);
        const uint64_t *source = perch_shadow(state, shadow, from + done);
        for (size_t i = 0; i < shadow_offset(shadow, KIB(4)) / sizeof *source; i++)
            if (source[i])
                destination[i] = source[i];
    }
}

#define each_shadow(shadow, slot)                             \
    for (const uint64_t *shadow = slot_config(slot)->shadows; \
         shadow < slot_config(slot)->shadows + MAX_SHADOWS && *shadow; (shadow)++)

static void clear(struct slot *slot, addr_t address, uint64_t size)
{
    each_shadow(shadow, slot)
        perch_shadow_clear(state_of(slot), *shadow, address, align_up(size, KIB(4)));
}

static bool has_shadow(const struct slot *slot, addr_t address)
{
    size_t unit = shadow_unit(address);
    return address >> SHADOW_UNIT_BITS == unit &&
           slot_config(slot)->has_shadow[unit / 8] >> unit % 8 & 1;
}

static void provide(struct slot *slot, addr_t address, uint64_t size)
{
    addr_t end = address + size + SHADOW_MARGIN;
    addr_t at = address - MIN(address, SHADOW_MARGIN);
    while (at < end && has_shadow(slot, at))
        at += shadow_piece(at, end - at);
    if (at < end)
        await_answer(slot, REQUEST_SHADOW);
}

/* Afterwards, another thread could have the place already. */
void shadows_before_syscall(struct slot *slot, const struct syscall *call)
{
    bool is_sound = call->args[0] % KIB(4) == 0 && call->args[1] < MIB(1) * MIB(64);
    if (call->number == SYS_munmap && is_sound)
        clear(slot, call->args[0], call->args[1]);
}

static void after_remapping(struct slot *slot, const struct syscall *call, addr_t to)
{
    addr_t from = call->args[0];
    uint64_t old_size = align_up(call->args[1], KIB(4));
    uint64_t new_size = align_up(call->args[2], KIB(4));
    uint64_t kept = MIN(old_size, new_size);
    provide(slot, to, new_size);
    if (to == from) {
        clear(slot, from + kept, MAX(old_size, new_size) - kept);
        return;
    }
    clear(slot, to, new_size);
    each_shadow(shadow, slot) move(state_of(slot), *shadow, to, from, kept);
    clear(slot, from, old_size);
}

static void after_attaching(struct slot *slot, addr_t segment)
{
    slot->answer = segment;
    if (await_answer(slot, REQUEST_SHADOW))
        clear(slot, segment, slot->answer);
}

void shadows_after_syscall(struct slot *slot, const struct syscall *call)
{
    const uint64_t errors = 4096;
    addr_t result = slot->regs[CPU_SYSCALL_RESULT];
    if (result > -errors)
        return;
    if (call->kind == SYSCALL_MMAP && call->args[2] != PROT_NONE)
        provide(slot, result, call->args[1]);
    if (call->kind == SYSCALL_MMAP)
        clear(slot, result, call->args[1]);
    else if (call->kind == SYSCALL_MPROTECT && call->args[2] != PROT_NONE)
        provide(slot, call->args[0], call->args[1]);
    else if (call->kind == SYSCALL_MREMAP)
        after_remapping(slot, call, result);
    else if (call->number == SYS_brk)
        provide(slot, result, 0);
    else if (call->kind == SYSCALL_SHMAT)
        after_attaching(slot, result);
}

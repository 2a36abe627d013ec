/* What handlers can call: perch/handler.h, and what compilers call by themselves. */
#include "runtime/imports.h"
#include "runtime/internal.h"

#include "runtime_cpu.h"

#include <errno.h>

#define EXPORT(name) ".long " #name " - .\n"
__asm__(".pushsection .exports, \"a\"\n.balign 4\n" EACH_IMPORT(EXPORT) ".popsection");

void *memset(void *memory, int byte, size_t size);
void *memcpy(void *destination, const void *source, size_t size);
void *memmove(void *destination, const void *source, size_t size);
int memcmp(const void *left, const void *right, size_t size);

typedef uint64_t __attribute__((may_alias, aligned(1))) loose_word;

/* The stores are volatile, or the compiler would turn these loops into calls of themselves. */
void *memset(void *memory, int byte, size_t size)
{
    uint8_t *to = memory;
    for (; size >= sizeof(loose_word); size -= sizeof(loose_word), to += sizeof(loose_word))
        *(volatile loose_word *)to = (uint8_t)byte * UINT64_C(0x0101010101010101);
    while (size--)
        *(volatile uint8_t *)to++ = (uint8_t)byte;
    return memory;
}

void *memcpy(void *destination, const void *source, size_t size)
{
    uint8_t *to = destination;
    const uint8_t *from = source;
    size_t at = 0;
    for (; size - at >= sizeof(loose_word); at += sizeof(loose_word))
        *(volatile loose_word *)(to + at) = *(const loose_word *)(from + at);
    for (; at < size; at++)
        *(volatile uint8_t *)(to + at) = from[at];
    return destination;
}

void *memmove(void *destination, const void *source, size_t size)
{
    if ((uintptr_t)destination - (uintptr_t)source >= size)
        return memcpy(destination, source, size);
    while (size--)
        ((volatile uint8_t *)destination)[size] = ((const uint8_t *)source)[size];
    return destination;
}

int memcmp(const void *left, const void *right, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        int difference = ((const uint8_t *)left)[i] - ((const uint8_t *)right)[i];
        if (difference)
            return difference;
    }
    return 0;
}

perch_addr perch_pc(const struct perch_state *state)
{
    return slot_of(state)->pc;
}

void perch_jump(struct perch_state *state, perch_addr pc)
{
    slot_of(state)->redirection = pc;
    slot_of(state)->returns = false;
}

uint64_t perch_argument(struct perch_state *state, unsigned index)
{
    static const uint8_t in_registers[] = CPU_ARGUMENTS;
    const struct slot *slot = slot_of(state);
    if (index < COUNT_OF(in_registers))
        return slot->regs[in_registers[index]];
    uint64_t value = 0;
    addr_t first = slot->regs[CPU_SP] + CPU_PUSHED_BY_CALL;
    perch_read(state, &value, first + (index - COUNT_OF(in_registers)) * sizeof value,
               sizeof value);
    return value;
}

static _Noreturn void give_up_copying(struct slot *slot)
{
    __builtin_longjmp(slot->copy_escape, 1);
}

/* At a fault the controller sends the thread to slot.on_fault. The compiler must not see into the
 * work, or it would know that nothing jumps out of it. */
__attribute__((noinline)) bool survive_faults(struct slot *slot, void (*work)(void *),
                                              void *context)
{
    void (*volatile hidden_work)(void *) = work;
    volatile addr_t outer = slot->on_fault;
    if (__builtin_setjmp(slot->copy_escape)) {
        slot->on_fault = outer;
        return false;
    }
    slot->on_fault = (uintptr_t)give_up_copying;
    hidden_work(context);
    slot->on_fault = outer;
    return true;
}

struct copying {
    void *out;
    addr_t address;
    size_t size;
};

static void copy(void *context)
{
    const struct copying *copying = context;
    memcpy(copying->out, memory_at(copying->address), copying->size);
}

static bool try_copying(struct slot *slot, void *out, addr_t address, size_t size)
{
    return survive_faults(slot, copy, &(struct copying){out, address, size});
}

/* A program may have left its stack pointer anywhere. */
perch_addr perch_return_address(const struct perch_state *state)
{
    struct slot *slot = slot_of(state);
    addr_t pushed = 0;
    if (CPU_PUSHED_BY_CALL)
        try_copying(slot, &pushed, slot->regs[CPU_SP], sizeof pushed);
    return cpu_return_address(slot, pushed);
}

void perch_return(struct perch_state *state, uint64_t result)
{
    struct slot *slot = slot_of(state);
    slot->regs[CPU_SYSCALL_RESULT] = result;
    if (slot->is_at_syscall) {
        if (slot->handler == OWN_BEFORE_SYSCALL)
            slot->redirection = slot->operands[1];
    } else {
        slot->redirection = perch_return_address(state);
        slot->returns = true;
    }
}

bool perch_condition_holds(const struct perch_state *state, unsigned condition)
{
    return cpu_condition_holds(slot_of(state)->flags, condition);
}

uint64_t perch_now(const struct perch_state *state)
{
    const struct runtime_clock *clock = &slot_config(slot_of(state))->clock;
    return clock->time +
           (uint64_t)((unsigned __int128)(cpu_ticks() - clock->ticks) * clock->tick_time >> 32);
}

/* A fault would kill the target if perch were dead, and reset its handler if the thread blocked the
 * signal. So the kernel tries first, in a wait that ends at once: any seccomp filter allows that.
 * Only a page that is unmapped in between still faults, and the controller mends that. */
static bool is_readable(struct slot *slot, addr_t address)
{
    const uint32_t unlikely = 0x9e3779b9;
    struct timespec no_time = {0};
    return address >= KIB(4) &&
           cpu_syscall(slot, SYS_futex, align_down(address, sizeof unlikely), FUTEX_WAIT_PRIVATE,
                       unlikely, (uintptr_t)&no_time) != -EFAULT;
}

size_t perch_read(struct perch_state *state, void *out, perch_addr address, size_t size)
{
    struct slot *slot = slot_of(state);
    size_t done = 0;
    for (size_t part; done < size; done += part) {
        part = MIN(size - done, KIB(4) - (address + done) % KIB(4));
        if (!is_readable(slot, address + done) ||
            !try_copying(slot, (char *)out + done, address + done, part))
            break;
    }
    return done;
}

size_t perch_callers(struct perch_state *state, perch_addr *out, size_t most)
{
    struct slot *slot = slot_of(state);
    size_t count = await_answer(slot, REQUEST_CALLERS) ? MIN(slot->answer, most) : 0;
    memcpy(out, in_slot(slot, SLOT_CALLERS), count * sizeof *out);
    return count;
}

void perch_tally(struct perch_state *state, perch_counter_id counter, uint64_t amount)
{
    ((uint64_t *)in_slot(slot_of(state), SLOT_COUNTERS))[counter % COUNTERS] += amount;
}

/* The thread never catches up with the tail from behind, so the two meet only when all is read. */
void records_make_room(struct slot *slot)
{
    enum {
        STEP = RECORDS_SIZE / 6
    };
    addr_t start = (uintptr_t)slot + SLOT_RECORDS;
    while (!is_orphaned(slot)) {
        uint32_t tail = slot->record_tail;
        uint64_t at = slot->record_at - start;
        uint64_t end = tail > at ? tail : RECORDS_SIZE;
        if (end - at > RECORD_MARGIN) {
            slot->record_limit = start + MIN(at + STEP, end - RECORD_MARGIN);
            call_controller(slot);
            return;
        }
        if (tail <= at && tail > RECORD_MARGIN) {
            *(struct record_header *)memory_at(start + at) =
                (struct record_header){.tool = RECORDS_WRAP};
            slot->record_at = start;
            continue;
        }
        call_controller(slot);
        futex_wait(slot, &slot->record_tail, tail);
    }
    slot->record_at = start;
}

void perch_emit(struct perch_state *state, uint16_t kind, const void *data, size_t size)
{
    struct slot *slot = slot_of(state);
    if (slot->record_at > slot->record_limit)
        records_make_room(slot);
    struct record_header *header = memory_at(slot->record_at);
    *header = (struct record_header){(uint32_t)MIN(size, (size_t)PERCH_LONGEST_RECORD), kind,
                                     (uint16_t)slot->handler_tool};
    memcpy(header + 1, data, header->size);
    atomic_store_explicit(&slot->record_at,
                          (uintptr_t)(header + 1) + align_up(header->size, sizeof(uint64_t)),
                          memory_order_release);
    if (slot->record_at > slot->record_limit)
        records_make_room(slot);
}

void *perch_thread_data(struct perch_state *state, perch_thread_data_id data)
{
    return in_slot(slot_of(state), data);
}

void perch_switch(struct perch_state *state, perch_probe_id probe, bool is_on)
{
    struct slot *slot = slot_of(state);
    struct switchboard *board = switchboard_of(slot);
    if (atomic_exchange(&board->is_on[probe % MAX_PROBES], is_on) != is_on)
        board->changes++;
    slot->has_news |= is_on && !board->is_placed[probe % MAX_PROBES];
}

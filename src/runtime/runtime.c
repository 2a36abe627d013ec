/* The slow paths of a thread in the cache. This is freestanding code, copied into the target and
 * run on the slot's own stack. It has no data of its own, and while perch lives its only
 * system call is futex. */
#include "runtime/copy_key.h"
#include "runtime/internal.h"
#include "runtime/transfer.h"

#include "runtime_cpu.h"

#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>

enum {
    /* The controller's death wakes nobody here, so every wait ends after this long. */
    PATIENCE_NS = 2 * 1000 * 1000,
    CHECKS_IN_A_SLICE = 8192,
};

void futex_wait(struct slot *slot, _Atomic uint32_t *word, uint32_t value)
{
    struct timespec timeout = {.tv_nsec = PATIENCE_NS};
    cpu_syscall(slot, SYS_futex, (uintptr_t)word, FUTEX_WAIT, value, (uintptr_t)&timeout);
}

void call_controller(struct slot *slot)
{
    struct runtime_board *board = memory_at(slot_config(slot)->board);
    atomic_fetch_or(&board->calling[slot->index / 64], UINT64_C(1) << slot->index % 64);
    atomic_fetch_add(&board->bell, 1);
    if (atomic_load(&board->asleep))
        cpu_syscall(slot, SYS_futex, (uintptr_t)&board->bell, FUTEX_WAKE, 1, 0);
}

bool await_answer(struct slot *slot, enum request request)
{
    atomic_store(&slot->request, request);
    call_controller(slot);
    uint32_t spins =
        request == REQUEST_TRANSLATION || request == REQUEST_NOTICE ? slot_config(slot)->spins : 0;
    for (; spins && atomic_load(&slot->request) == request; spins--)
        cpu_relax();
    while (atomic_load(&slot->request) == request) {
        if (is_orphaned(slot))
            return false;
        futex_wait(slot, &slot->request, request);
    }
    return true;
}

/* The controller may have died while it held signals back from a handler. */
addr_t leave_alone(struct slot *slot)
{
    if (slot->holds_signals)
        cpu_syscall(slot, SYS_rt_sigprocmask, SIG_SETMASK, (uintptr_t)&slot->own_mask, 0,
                    sizeof slot->own_mask);
    slot->holds_signals = false;
    slot->pc = copy_pc(slot->pc);
    screen_await_others(slot);
    return cpu_leave(slot);
}

/* Returns where to go on. A request to leave has no answer: the controller moves the thread. */
addr_t ask(struct slot *slot, enum request request)
{
    return await_answer(slot, request) ? slot->answer : leave_alone(slot);
}

/* Most chunks fill at a return. A lookup would miss at every one that has not had that before. */
static addr_t finish_return(const struct slot *slot)
{
    struct mirror_place place = cpu_mirror_place(VERSION_RECORDING, slot->regs[CPU_SP], slot->pc);
    const addr_t *native = (const addr_t *)((const char *)slot + place.native);
    const addr_t *twin = (const addr_t *)((const char *)slot + place.twin);
    return *twin && *native == slot->pc ? *twin : carry_on(slot);
}

/* Returns the address after the mark. The mark counts once the cursor or the head passes it. */
static addr_t put_mark(addr_t at, enum mark mark, addr_t pc)
{
    struct __attribute__((packed)) wide_step {
        uint8_t tag;
        uint64_t value;
    } *step = memory_at(at);
    *step = (struct wide_step){(uint8_t)mark, pc};
    atomic_signal_fence(memory_order_release);
    return at + sizeof *step;
}

static uint32_t limit_of(const struct slot *slot)
{
    return ring_limit(slot_config(slot)->geometry.is_frugal);
}

static bool has_room(const struct slot *slot, uint32_t chunk)
{
    return chunk - atomic_load(&slot->tail) < limit_of(slot);
}

/* Without wait_for_room, waits about as long as the controller may have to wait for a CPU. */
static bool wait_for_room(struct slot *slot, uint32_t chunk)
{
    enum {
        BRIEF_WAITS = 4
    };
    for (int waits = 0; waits < BRIEF_WAITS && !has_room(slot, chunk) && !is_orphaned(slot);) {
        atomic_store(&slot->wants_room, true);
        call_controller(slot);
        futex_wait(slot, &slot->tail, chunk - limit_of(slot));
        waits += !slot_config(slot)->wait_for_room;
    }
    return has_room(slot, chunk);
}

static volatile uint8_t *place_of(struct slot *slot, uint32_t chunk)
{
    return &slot->places[chunk % sizeof slot->places];
}

/* Finds a place for the chunk, and returns its address. With no room, that is not to be used. */
static addr_t place_chunk(struct slot *slot, uint32_t chunk)
{
    uint32_t before = *place_of(slot, chunk - 1) % RING_CHUNKS;
    uint64_t taken = UINT64_C(1) << before;
    uint32_t unread = MIN(chunk - atomic_load(&slot->tail), (uint32_t)RING_CHUNKS - 1);
    for (; unread; unread--)
        taken |= UINT64_C(1) << *place_of(slot, chunk - unread) % RING_CHUNKS;
    uint8_t place = (uint8_t)__builtin_ctzll(~taken) % RING_CHUNKS;
    *place_of(slot, chunk) = place;
    return (uintptr_t)slot + SLOT_RING + (addr_t)place * CHUNK_SIZE;
}

static void next_chunk(struct slot *slot)
{
    addr_t void_chunk = (uintptr_t)slot + SLOT_VOID;
    uint32_t head = atomic_load_explicit(&slot->head, memory_order_relaxed);

    if (slot->cursor >= void_chunk) {
        if (!has_room(slot, head))
            slot->cursor = void_chunk;
        else if (slot->version == VERSION_RECORDING)
            slot->cursor = put_mark(place_chunk(slot, head), MARK_FOUND, slot->pc);
        else
            slot->cursor = place_chunk(slot, head);
        return;
    }

    bool room = wait_for_room(slot, head + 1);
    addr_t next = place_chunk(slot, head + 1);
    put_mark(slot->cursor, room ? MARK_FULL : MARK_LOST, slot->pc);
    atomic_store(&slot->head, head + 1);
    slot->cursor = room ? next : void_chunk;
    if (head + 1 - atomic_load(&slot->tail) >= limit_of(slot) / 16)
        call_controller(slot);
}

void add_mark(struct slot *slot, enum mark mark, addr_t value)
{
    slot->cursor = put_mark(slot->cursor, mark, value);
}

void change_version(struct slot *slot)
{
    bool starting = slot->version != VERSION_RECORDING;
    if (slot->cursor & CHUNK_FULL)
        next_chunk(slot);
    add_mark(slot, starting ? MARK_BURST_START : MARK_BURST_END, slot->pc);
    slot->version = starting ? VERSION_RECORDING : VERSION_CHECKING;
}

static void restart_countdown(struct slot *slot)
{
    uint64_t checks = slot->version == VERSION_RECORDING ? 0 : slot->checks_deferred;
    if (!checks) {
        change_version(slot);
        checks = slot_config(slot)->interval[slot->version];
    }
    uint64_t slice = slot->version == VERSION_RECORDING ? checks : MIN(checks, CHECKS_IN_A_SLICE);
    slot->checks_deferred = checks - slice;
    /* The thread passes the check in front of this branch once more. */
    slot->countdown = slice + (slot->reason == EXIT_COUNTED_AT_BRANCH);
}

static volatile struct pair *pair_at(struct slot *slot, uint32_t place)
{
    return (struct pair *)((char *)slot + SLOT_PAIRS) + place;
}

/* The first way is quicker. Two pairs that keep taking it from each other part by chance. */
static uint32_t place_pair(struct slot *slot)
{
    uint32_t column = slot->target % PAIR_ROW;
    slot->dice = slot->dice * 1664525 + 1013904223;
    bool gives_way = slot->dice >> 30 == 0 && pair_at(slot, pair_row(slot->site, 0) + column)->tag;
    return pair_row(slot->site, gives_way) + column;
}

/* Wherever the thread is stopped, the counter is that of the last pair in the ring, or nobody's. */
static addr_t take_over_pair(struct slot *slot)
{
    uint32_t place = place_pair(slot);
    volatile struct pair *pair = pair_at(slot, place);
    pair->tag = 0;
    addr_t cursor = put_mark(slot->cursor, MARK_PAIR_SITE, slot->pc);
    cursor = put_mark(cursor, MARK_PAIR_TARGET, slot->target);
    cursor = put_mark(cursor, MARK_PAIR_PLACE, place);
    slot->cursor = put_mark(cursor, MARK_PAIR_COUNT, pair->count);
    atomic_signal_fence(memory_order_release);
    pair->tag = pair_tag(slot->target);
    return slot->retry;
}

/* The other arguments are still in their registers after the call. */
void read_call(const struct slot *slot, uint64_t number, uint64_t first, struct syscall *out)
{
    static const uint8_t arguments[] = CPU_SYSCALL_ARGUMENTS;
    out->number = number;
    out->kind = syscall_kind_in(slot_config(slot)->syscall_kinds, out->number);
    out->args[0] = first;
    for (size_t i = 1; i < SYSCALL_ARGUMENTS; i++)
        out->args[i] = slot->regs[arguments[i]];
}

/* A signal takes a thread out of the cache. So if its call has failed or ended early, it may have
 * woken for a signal that another thread took, and that only a tracer's presence had queued. */
static bool may_have_woken_in_vain(const struct syscall *call, int64_t result)
{
    struct transfer_piece rest;
    if (result <= 0 || !syscall_may_return_short(call) || call->kind == SYSCALL_BATCH)
        return result == -EINTR;
    transfer_plan(call, (size_t)result, &rest);
    return rest.buffer.iov_len;
}

/* As /proc/self/mem is called. The kernel has just read the path. */
static bool may_have_opened_memory(const struct syscall *call, int64_t result)
{
    const char *path = result < 0 ? NULL : memory_at(syscall_opens_for_writing(call));
    uint32_t tail = '/';
    for (; path && *path; path++)
        tail = tail << 8 | (uint8_t)*path;
    return tail == ('/' << 24 | 'm' << 16 | 'e' << 8 | 'm');
}

static addr_t end_syscall(struct slot *slot)
{
    int64_t result = (int64_t)slot->regs[CPU_SYSCALL_RESULT];
    struct syscall call;
    read_call(slot, slot->syscall_number, slot->first_argument, &call);
    bool must_tell =
        may_have_woken_in_vain(&call, result) || may_have_opened_memory(&call, result) ||
        screen_catches_call(slot, &call, result) ||
        (call.kind == SYSCALL_MPROTECT && runtime_sees_code_change(slot_config(slot), &call));
    return must_tell ? ask(slot, REQUEST_LEAVE) : carry_on(slot);
}

/* The thread stands at the notice until that has been heard, so a stop cannot lose it. The
 * controller asks for notices, and only then reads the code. */
static addr_t give_notice(struct slot *slot)
{
    atomic_thread_fence(memory_order_seq_cst);
    if (slot_config(slot)->wants_notices && !await_answer(slot, REQUEST_NOTICE))
        return leave_alone(slot);
    slot->pc += CPU_NOTICE_SIZE;
    return carry_on(slot);
}

static addr_t start_syscall(struct slot *slot)
{
    const struct runtime_config *config = slot_config(slot);
    struct syscall call;
    slot->syscall_number = slot->regs[CPU_SYSCALL_NUMBER];
    slot->first_argument = slot->regs[(const uint8_t[])CPU_SYSCALL_ARGUMENTS[0]];
    read_call(slot, slot->syscall_number, slot->first_argument, &call);
    if (syscall_runs_natively(&call) ||
        (runtime_sees_code_change(config, &call) && !runtime_toggles(config, &call)))
        return ask(slot, REQUEST_LEAVE);

    slot->syscall_pc = slot->pc;
    atomic_store(&slot->in_syscall, true);
    if (!atomic_load(&slot->recall))
        return config->routines.syscall;
    atomic_store(&slot->in_syscall, false);
    return ask(slot, REQUEST_LEAVE);
}

/* The thread stands after the call, with what was done so far as its result. That grows as the
 * rest is done, so that a signal leaves the count that it would have left natively. */
static void finish_transfer(struct slot *slot)
{
    const struct runtime_config *config = slot_config(slot);
    int64_t (*transfer)(const struct transfer_piece *) = memory_at(config->routines.transfer);
    struct transfer_piece piece;
    struct syscall call;
    read_call(slot, slot->syscall_number, slot->first_argument, &call);
    for (;;) {
        transfer_plan(&call, slot->regs[CPU_SYSCALL_RESULT], &piece);
        int64_t done = piece.buffer.iov_len ? transfer(&piece) : 0;
        if (done <= 0)
            return;
        /* It may have woken in vain once more, which the controller can tell. */
        if (done < (int64_t)piece.buffer.iov_len) {
            slot->reason = EXIT_SYSCALL_DONE;
            return;
        }
    }
}

static addr_t serve(struct slot *slot)
{
    if (slot->reason == EXIT_TRANSFER)
        finish_transfer(slot);
    if (slot->reason == EXIT_SYSCALL_DONE || slot->reason == EXIT_TRANSFER)
        atomic_store(&slot->in_syscall, false);
    if (is_orphaned(slot))
        return leave_alone(slot);
    if (atomic_load(&slot->recall))
        return ask(slot, REQUEST_LEAVE);
    if (slot->reason == EXIT_STORE)
        return screen_store(slot);
    slot_claim(slot, (struct range){0});
    /* A chunk's path starts where a block does, and none starts at these two. */
    if (slot->cursor & CHUNK_FULL && slot->reason != EXIT_SYSCALL && slot->reason != EXIT_NOTICE)
        next_chunk(slot);

    switch ((enum exit_reason)slot->reason) {
    case EXIT_JUMP_MISS:
    case EXIT_CALL_MISS:
    case EXIT_STALE:
        return ask(slot, REQUEST_TRANSLATION);
    case EXIT_COUNTED_AT_ENTRY:
    case EXIT_COUNTED_AT_BRANCH:
        restart_countdown(slot);
        return carry_on(slot);
    case EXIT_NEW_PAIR:
        return take_over_pair(slot);
    case EXIT_RING_FULL_AT_RETURN:
        return finish_return(slot);
    case EXIT_RING_FULL:
    case EXIT_UNFORESEEN_RETURN:
        return carry_on(slot);
    case EXIT_SYSCALL_DONE:
        return end_syscall(slot);
    case EXIT_NOTICE:
        return give_notice(slot);
    case EXIT_SYSCALL:
        return start_syscall(slot);
    default:
        return ask(slot, REQUEST_LEAVE);
    }
}

__attribute__((noinline)) static addr_t serve_and_hold(struct slot *slot)
{
    addr_t resume = serve(slot);
    slot->held = slot_held(slot);
    return resume;
}

__attribute__((section(".text.entry"))) addr_t runtime_serve(struct slot *slot)
{
    return slot->reason == EXIT_HANDLER ? handle(slot) : serve_and_hold(slot);
}

/* Follows the program's own allocator, whose calls are hidden.
 *
 * All that it changes are arguments: a larger size, or another block to free. So wherever perch
 * leaves or dies, the call that is under way still does what the program needs. */
#include "checker.h"

/* Marks take room even where a block is not touched. So beyond an allowance, a large one has them
 * only at its ends. */
#define MARKED_END (UINT64_C(64) << 10)
#define LARGE_BLOCK (4 * MARKED_END)

enum {
    LARGEST_OPERATOR_FRAMES = 512,
    PAGE_SIZE = 4096,
};

struct call {
    struct perch_state *state;
    struct checked_process *process;
    struct checked_thread *thread;
    perch_shadow_id index;
    uint64_t hook;
};

HANDLER_INLINE struct call call_of(struct perch_state *state, uint64_t hook)
{
    return (struct call){state, process_of(state), thread_of(state), ground_of(state)->index, hook};
}

HANDLER_INLINE uint64_t argument(const struct call *c, unsigned number)
{
    return perch_get(c->state, PERCH_ARGUMENT + number);
}

HANDLER_INLINE void set_argument(const struct call *c, unsigned number, uint64_t value)
{
    perch_set(c->state, PERCH_ARGUMENT + number, value);
}

/* Whether whatever the allocator has not handed out is known to be its own. */
HANDLER_INLINE bool is_strict(const struct call *c)
{
    return knows_all_blocks(c->process) && c->hook & TRAIT_GLIBC;
}

HANDLER_INLINE uint64_t red_zone_of(const struct call *c)
{
    return c->hook & TRAIT_UNPADDED ? 0 : RED_ZONE;
}

HANDLER_INLINE uint32_t present_stack(const struct call *c)
{
    return depot_note(c->state, &c->process->depot);
}

PERCH_HANDLER static void mark_block(const struct call *c, perch_addr start, uint64_t size,
                                     bool is_sketched, enum mark mark)
{
    if (size <= LARGE_BLOCK || (mark && !is_sketched)) {
        marks_set(c->state, start, size, mark);
        return;
    }
    marks_set(c->state, start, MARKED_END, mark);
    perch_shadow_clear(c->state, ground_of(c->state)->marks, start + MARKED_END,
                       size - 2 * MARKED_END);
    marks_set(c->state, start + size - MARKED_END, MARKED_END, mark);
}

HANDLER_INLINE int64_t room_taken_by(union block block)
{
    return block.size > LARGE_BLOCK && !block.is_sketched ? (int64_t)block.size : 0;
}

/* Blocks that could share a granule of the index are left alone. */
PERCH_HANDLER static void track(const struct call *c, perch_addr start, union block block,
                                enum mark mark)
{
    if (start % BLOCK_ALIGNMENT || block.size + red_zone_of(c) < INDEX_GRANULE)
        return;
    block.is_sketched = block.size > LARGE_BLOCK && block.size > c->process->room_for_marks;
    if (room_taken_by(block))
        c->process->room_for_marks -= room_taken_by(block);
    mark_block(c, start, block.size, block.is_sketched, mark);
    marks_set(c->state, start + block.size, block.has_no_zone ? 0 : red_zone_of(c), MARK_FORBIDDEN);
    if (is_strict(c))
        marks_set(c->state, start - LEADING_ZONE, LEADING_ZONE, MARK_FORBIDDEN);
    index_set(c->state, c->index, start, block);
}

/* Before the allocator has it back. Then it may give it to one that memcheck does not see. */
PERCH_HANDLER static void forget(const struct call *c, perch_addr start)
{
    union block block = index_get(c->state, c->index, start);
    if (!block.bits)
        return;
    index_set(c->state, c->index, start, (union block){0});
    if (room_taken_by(block))
        c->process->room_for_marks += room_taken_by(block);
    if (!is_strict(c))
        mark_block(c, start, block.size + (block.has_no_zone ? 0 : red_zone_of(c)), false,
                   MARK_DEFINED);
    else if (block.state == BLOCK_LIVE)
        mark_block(c, start, block.size, true, MARK_FORBIDDEN);
}

PERCH_HANDLER static void hide(const struct call *c)
{
    c->thread->call.hook = c->hook;
    c->thread->is_in_allocator = true;
    perch_hide_call(c->state, true);
}

PERCH_HANDLER static void check_arguments(const struct call *c, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        if (undefined_in(c->state, PERCH_ARGUMENT + i))
            complain(c->state, (struct complaint){.fault = FAULT_CONDITION});
}

/* One operator may call another, and then the first counts. Nothing says when one is over. */
PERCH_HANDLER static bool is_of_this_call(const struct call *c, const struct operator_note *note,
                                          uint64_t value)
{
    return note->sp - perch_get(c->state, PERCH_STACK_POINTER) < LARGEST_OPERATOR_FRAMES &&
           value >= note->argument && (note == &c->thread->making || value == note->argument);
}

PERCH_HANDLER static void note_operator(const struct call *c, struct operator_note *note)
{
    bool is_array = c->hook & TRAIT_OPPOSITE;
    if (is_of_this_call(c, note, argument(c, 0)) && argument(c, 0) == note->argument &&
        (!is_array || note->family == FAMILY_NEW_ARRAY) && note->function != perch_pc(c->state))
        return;
    *note = (struct operator_note){argument(c, 0), perch_get(c->state, PERCH_STACK_POINTER),
                                   perch_pc(c->state), present_stack(c),
                                   is_array ? FAMILY_NEW_ARRAY : FAMILY_NEW};
}

PERCH_HANDLER static struct operator_note take_note(const struct call *c,
                                                    struct operator_note *note, uint64_t value)
{
    struct operator_note taken = *note;
    if (!is_of_this_call(c, note, value))
        taken = (struct operator_note){.stack = present_stack(c)};
    note->sp = 0;
    return taken;
}

HANDLER_INLINE uint64_t size_of_spare(size_t number)
{
    return (uint64_t)PAGE_SIZE << 2 * number;
}

/* SPARES if none is large enough. */
HANDLER_INLINE size_t spare_for(uint64_t size)
{
    size_t number = 0;
    while (number < SPARES && size_of_spare(number) < size)
        number++;
    return number;
}

/* The size is in that argument. One that is absurd is left to fail. */
PERCH_HANDLER static void begin_allocation(const struct call *c, unsigned number, uint64_t size)
{
    struct operator_note note = take_note(c, &c->thread->making, size);
    if ((int64_t)size < 0)
        complain(c->state, (struct complaint){FAULT_NEGATIVE_SIZE, .stack = note.stack});
    if (size > LARGEST_BLOCK)
        return;
    c->thread->call.block = block_new(size, note.stack, note.family);
    set_argument(c, number, size + red_zone_of(c));
}

/* A spare comes from a first call that asks for more than the program needs. */
PERCH_HANDLER static void begin_with_spare(const struct call *c, unsigned number, uint64_t size)
{
    size_t spare = spare_for(size + RED_ZONE);
    begin_allocation(c, number, size);
    if (!is_strict(c) || size > LARGEST_BLOCK || spare == SPARES || c->process->spares[spare] ||
        !c->process->quarantine.limit)
        return;
    c->thread->call.spare = &c->process->spares[spare];
    c->thread->call.size_argument = number;
    set_argument(c, number, size_of_spare(spare));
}

PERCH_HANDLER static void begin_calloc(const struct call *c)
{
    uint64_t size;
    if (__builtin_mul_overflow(argument(c, 0), argument(c, 1), &size) || size > LARGEST_BLOCK)
        return;
    set_argument(c, 0, 1);
    begin_with_spare(c, 1, size);
}

/* libc frees some blocks that it has got for itself, as when a thread ends. */
PERCH_HANDLER static bool is_surely_invalid(const struct call *c, union block block)
{
    perch_addr caller = perch_return_address(c->state);
    bool is_by_libc = caller >= perch_operand(c->state, 1) && caller < perch_operand(c->state, 2);
    return block.state == BLOCK_FREED ||
           (!block.bits && knows_all_blocks(c->process) && c->hook & TRAIT_LIBC && !is_by_libc);
}

/* False if another thread has been quicker. */
PERCH_HANDLER static bool condemn(const struct call *c, perch_addr start, union block block,
                                  uint32_t stack)
{
    union block freed = block;
    freed.state = BLOCK_FREED;
    if (!atomic_compare_exchange_strong(index_entry(c->state, c->index, start), &block.bits,
                                        freed.bits))
        return false;
    mark_block(c, start, block.size, block.is_sketched, MARK_FORBIDDEN);
    quarantine_add(c->state, start, block.size, stack);
    return true;
}

/* That one or a larger, or 0. */
PERCH_HANDLER static perch_addr take_spare(const struct call *c, size_t number, size_t end)
{
    perch_addr spare = 0;
    for (; number < SMALLER(end, (size_t)SPARES) && !spare; number++)
        spare = c->process->spares[number] ? atomic_exchange(&c->process->spares[number], 0) : 0;
    return spare;
}

PERCH_HANDLER static perch_addr next_to_release(const struct call *c)
{
    perch_addr start = quarantine_is_over(&c->process->quarantine) ? quarantine_take(c->state) : 0;
    if (start)
        forget(c, start);
    else if (!c->process->quarantine.limit)
        start = take_spare(c, 0, SPARES);
    return start;
}

PERCH_HANDLER static void begin_free(const struct call *c)
{
    perch_addr start = argument(c, 0);
    union block block = index_get(c->state, c->index, start);
    if (!start || (!block.bits && !is_surely_invalid(c, block))) {
        c->thread->deleting.sp = 0;
        return;
    }
    struct operator_note note = take_note(c, &c->thread->deleting, start);
    struct complaint complaint = {FAULT_MISMATCH, .address = start, .stack = note.stack};
    if (block.state == BLOCK_LIVE && block.family != note.family)
        complain(c->state, complaint);
    if (block.state == BLOCK_LIVE && block.size > c->process->quarantine.limit) {
        forget(c, start);
        return;
    }
    complaint.fault = FAULT_FREE;
    if (block.state != BLOCK_LIVE || !condemn(c, start, block, note.stack))
        complain(c->state, complaint);
    set_argument(c, 0, next_to_release(c));
}

/* The old block is to be kept from use like any freed one, so a spare is resized in its place. */
PERCH_HANDLER static bool move_to_spare(const struct call *c, uint64_t size)
{
    size_t number = spare_for(size + RED_ZONE);
    bool may_move = is_strict(c) && !quarantine_is_over(&c->process->quarantine);
    perch_addr spare = may_move ? take_spare(c, number, number + 2) : 0;
    if (!spare)
        return false;
    memcpy(memory_at(spare), memory_at(argument(c, 0)), size);
    set_argument(c, 0, spare);
    return true;
}

/* Another thread may get the old block as soon as the allocator has it, so its marks are saved. */
PERCH_HANDLER static void begin_realloc(const struct call *c)
{
    struct allocation *call = &c->thread->call;
    perch_addr old = argument(c, 0);
    uint64_t size = argument(c, 1);
    union block block = index_get(c->state, c->index, old);
    if (old && is_surely_invalid(c, block)) {
        complain(c->state, (struct complaint){FAULT_FREE, .address = old});
        set_argument(c, 0, 0);
        set_argument(c, 1, UINT64_MAX); /* which fails */
        return;
    }
    if (block.bits && block.family != FAMILY_MALLOC)
        complain(c->state, (struct complaint){FAULT_MISMATCH, .address = old});
    if (!old)
        begin_with_spare(c, 1, size);
    else if (size)
        begin_allocation(c, 1, size);
    call->old = old;
    call->old_block = block;
    memcpy(call->old_marks, marks_at(c->state, old), SMALLER((uint64_t)block.size, KEPT_MARKS));
    call->has_moved =
        block.bits && call->block.bits && move_to_spare(c, SMALLER((uint64_t)block.size, size));
    if (!call->has_moved && old)
        forget(c, old);
}

PERCH_HANDLER static void track_with_old_marks(const struct call *c, perch_addr start,
                                               union block block)
{
    const struct allocation *call = &c->thread->call;
    uint64_t kept = call->old_block.bits
                        ? SMALLER((uint64_t)call->old_block.size, (uint64_t)block.size)
                        : block.size;
    uint64_t exact = call->old_block.bits ? SMALLER(kept, KEPT_MARKS) : 0;
    track(c, start, block, MARK_DEFINED);
    block = index_get(c->state, c->index, start);
    if (!block.bits)
        return;
    memcpy(marks_at(c->state, start), call->old_marks, exact);
    mark_block(c, start + kept, block.size - kept, block.is_sketched, ground_of(c->state)->fresh);
}

PERCH_HANDLER static void end_realloc(const struct call *c, perch_addr result)
{
    const struct allocation *call = &c->thread->call;
    bool has_failed = !result && (call->block.bits || call->is_absurd);
    if (result && call->block.bits)
        track_with_old_marks(c, result, call->block);
    else if (has_failed && call->old_block.bits && !call->has_moved)
        track_with_old_marks(c, call->old, call->old_block);
    if (result && call->has_moved)
        condemn(c, call->old, call->old_block, call->block.stack);
}

/* A program that was there before perch may keep accounts by these sizes, which must then hold
 * after perch has left too. So it gets the true one, and the red zone with it. */
PERCH_HANDLER static void end_usable_size(const struct call *c, uint64_t usable)
{
    perch_addr start = c->thread->call.old;
    union block block = index_get(c->state, c->index, start);
    if (block.state != BLOCK_LIVE || usable <= block.size || usable > LARGEST_BLOCK)
        return;
    if (c->process->is_from_start) {
        perch_set(c->state, PERCH_RESULT, block.size);
        return;
    }
    marks_set(c->state, start + block.size, usable - block.size, ground_of(c->state)->fresh);
    block.size = usable & LARGEST_BLOCK;
    block.has_no_zone = true;
    index_set(c->state, c->index, start, block);
}

/* Blocks of one allocator must never reach another. */
PERCH_HANDLER static bool is_followed(const struct call *c)
{
    perch_addr own = perch_operand(c->state, 1);
    perch_addr first = c->process->allocator;
    if (!first && c->process->is_tracking &&
        atomic_compare_exchange_strong(&c->process->allocator, &first, own))
        return true;
    return first == own;
}

PERCH_HANDLER static void begin(const struct call *c)
{
    switch (c->hook & HOOK_KINDS) {
    case HOOK_MALLOC:
        check_arguments(c, 1);
        return begin_with_spare(c, 0, argument(c, 0));
    case HOOK_CALLOC:
        check_arguments(c, 2);
        return begin_calloc(c);
    case HOOK_REALLOC:
        check_arguments(c, 2);
        c->thread->call.is_absurd = argument(c, 1) > LARGEST_BLOCK;
        return begin_realloc(c);
    case HOOK_VALLOC:
        return begin_allocation(c, 0, argument(c, 0));
    case HOOK_PVALLOC:
        return begin_allocation(
            c, 0, (argument(c, 0) + PAGE_SIZE - 1) / PAGE_SIZE * PAGE_SIZE ?: argument(c, 0));
    case HOOK_MEMALIGN:
        return begin_allocation(c, 1, argument(c, 1));
    case HOOK_POSIX_MEMALIGN:
        return begin_allocation(c, 2, argument(c, 2));
    case HOOK_FREE:
        check_arguments(c, 1);
        return begin_free(c);
    case HOOK_USABLE_SIZE:
        c->thread->call.old = argument(c, 0);
        return;
    case HOOK_OTHER_RELEASE:
        return forget(c, argument(c, 0));
    default:
        return;
    }
}

/* A program may have put only some functions of its own in front of libc's. */
PERCH_HANDLER static void pass_by(struct call *c)
{
    enum hook_kind kind = c->hook & HOOK_KINDS;
    c->hook = kind == HOOK_POSIX_MEMALIGN ? kind : HOOK_HOUSEKEEPING;
    c->thread->making.sp = c->thread->deleting.sp = 0;
    union block block = index_get(c->state, c->index, argument(c, 0));
    if ((kind == HOOK_REALLOC || kind == HOOK_FREE) && block.state == BLOCK_LIVE)
        forget(c, argument(c, 0));
}

PERCH_HANDLER void enter_allocator(struct perch_state *state)
{
    struct call c = call_of(state, perch_operand(state, 0));
    enum hook_kind kind = c.hook & HOOK_KINDS;
    if (kind == HOOK_NEW || kind == HOOK_DELETE) {
        note_operator(&c, kind == HOOK_NEW ? &c.thread->making : &c.thread->deleting);
        return;
    }
    if (c.hook & TRAIT_OPERATOR)
        note_operator(&c, kind == HOOK_MALLOC ? &c.thread->making : &c.thread->deleting);
    memset(&c.thread->call, 0, offsetof(struct allocation, old_marks));
    if (is_followed(&c))
        begin(&c);
    else
        pass_by(&c);
    c.thread->call.first_argument = argument(&c, 0);
    define_results(state);
    hide(&c);
}

/* Returns whether the function starts over. */
PERCH_HANDLER static bool keep_spare(const struct call *c, perch_addr result)
{
    struct allocation *call = &c->thread->call;
    perch_addr none = 0;
    if (!call->spare || !perch_can_call_again(c->state) ||
        (result && !atomic_compare_exchange_strong(call->spare, &none, result)))
        return false;
    call->spare = NULL;
    set_argument(c, 0, call->first_argument);
    set_argument(c, call->size_argument, call->block.size + red_zone_of(c));
    return true;
}

PERCH_HANDLER static bool release_more(const struct call *c)
{
    perch_addr start = perch_can_call_again(c->state) ? next_to_release(c) : 0;
    set_argument(c, 0, start);
    return start;
}

PERCH_HANDLER void leave_allocator(struct perch_state *state)
{
    struct call c = call_of(state, thread_of(state)->call.hook);
    const struct allocation *call = &c.thread->call;
    enum hook_kind kind = c.hook & HOOK_KINDS;
    perch_addr result = perch_get(state, PERCH_RESULT);
    if (kind == HOOK_FREE ? release_more(&c) : keep_spare(&c, result)) {
        perch_call_again(state);
        return;
    }
    c.thread->is_in_allocator = false;
    if (kind == HOOK_POSIX_MEMALIGN) {
        result = (uint32_t)result ? 0 : *(const perch_addr *)memory_at(call->first_argument);
        marks_store(state, call->first_argument, result ? sizeof result : 0, MARK_DEFINED);
    }
    if (kind == HOOK_USABLE_SIZE)
        end_usable_size(&c, result);
    else if (kind == HOOK_REALLOC && call->old)
        end_realloc(&c, result);
    else if (result && call->block.bits)
        track(&c, result, call->block,
              kind == HOOK_CALLOC ? MARK_DEFINED : ground_of(state)->fresh);
}

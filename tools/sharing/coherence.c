/* Follows a line from thread to thread.
 *
 * A miss is true sharing if the thread touches, before it loses the line again, a byte that another
 * has written meanwhile. An invalidation is if it writes a byte that the loser has touched while it
 * held the line. */
#include "sharing.h"

#define LARGEST_BLOCK_SOUGHT (UINT64_C(16) << 20)

enum {
    CHANGES_TO_WATCH = 3,
    CALM_ENOUGH = 256, /* accesses, after which the holders get their rights back */
    MOST_SPINS = 256,

    /* A line is followed exactly for so many accesses, and then in bursts. */
    EXACT_VISITS = 1 << 17,
    BURST = 1 << 11,
};

struct access {
    struct perch_state *state;
    perch_addr address;
    struct party party;
    uint32_t own; /* the set of its tag */
    bool writes;
};

HANDLER_INLINE uint64_t rights_of(uint32_t holders, bool has_writer)
{
    return holders | (has_writer ? (uint64_t)holders << 32 : 0);
}

HANDLER_INLINE _Atomic uint64_t *word_in(const struct perch_state *state, perch_shadow_id shadow,
                                         perch_addr address)
{
    return perch_shadow(state, shadow, address);
}

PERCH_HANDLER static void send_owner(const struct access *access)
{
    struct ownership ownership = {access->address,
                                  index_search(access->state, ground_of(access->state)->index,
                                               access->address, LARGEST_BLOCK_SOUGHT)};
    if (access->address - ownership.found.start < ownership.found.block.size)
        perch_emit(access->state, RECORD_OWNER, &ownership, sizeof ownership);
}

PERCH_HANDLER static void settle_miss(struct perch_state *state, struct holder *holder,
                                      bool is_true)
{
    holder->miss.is_true = is_true;
    if (holder->miss.weight)
        perch_emit(state, RECORD_MISS, &holder->miss, sizeof holder->miss);
    holder->miss.weight = 0;
    holder->stale = 0;
}

HANDLER_INLINE struct conflict conflict_in(const struct watched_line *line, struct party cause,
                                           struct party victim)
{
    return (struct conflict){line->address, cause, victim, .weight = line->weight ?: 1};
}

PERCH_HANDLER static void invalidate_others(const struct access *access, struct watched_line *line)
{
    for (uint32_t left = line->known & ~access->own; left; left &= left - 1) {
        unsigned tag = (unsigned)__builtin_ctz(left);
        struct holder *other = &line->by_tag[tag];
        if (line->holders >> tag & 1) {
            struct conflict conflict = conflict_in(line, access->party, other->latest);
            conflict.is_true = (access->party.bytes & other->latest.bytes) != 0;
            settle_miss(access->state, other, false);
            perch_emit(access->state, RECORD_INVALIDATION, &conflict, sizeof conflict);
            other->cause = access->party;
        }
        other->stale |= access->party.bytes;
    }
    line->holders = access->own;
}

/* Returns whether the line has changed hands. */
PERCH_HANDLER static bool follow(const struct access *access, struct watched_line *line)
{
    struct holder *own = &line->by_tag[__builtin_ctz(access->own)];
    uint32_t holders = line->holders;
    if (!(line->known & access->own) || own->latest.tid != access->party.tid) {
        if (!(line->known & access->own))
            send_owner(access);
        *own = (struct holder){.latest.tid = access->party.tid};
    } else if (!(holders & access->own)) {
        own->miss = conflict_in(line, own->cause, access->party);
        own->latest.bytes = 0;
    }
    if (own->stale & access->party.bytes)
        settle_miss(access->state, own, true);
    own->latest.pc = access->party.pc;
    own->latest.bytes |= access->party.bytes;
    line->known |= access->own;
    line->holders |= access->own;
    if (access->writes)
        invalidate_others(access, line);
    return line->holders != holders;
}

/* What it misses while it rests is taken to be like the burst that follows. */
PERCH_HANDLER static void pace(const struct access *access, struct watched_line *line,
                               _Atomic uint64_t *rights)
{
    if (++line->visits < EXACT_VISITS || line->visits % BURST > 1)
        return;
    uint64_t now = perch_now(access->state);
    if (line->visits % BURST) {
        line->weight =
            (uint32_t)SMALLER(1 + (now - line->rested_at) / (line->burst_time + 1), UINT16_MAX);
        line->woken_at = now;
        return;
    }
    line->burst_time = line->woken_at ? now - line->woken_at : UINT32_MAX;
    line->rested_at = now;
    *rights = ALL_RIGHTS;
    line->is_resting = true;
    struct sharing_process *process = perch_process_data(access->state);
    size_t number = (size_t)(line - process->lines);
    process->resting[number / 64] |= UINT64_C(1) << number % 64;
}

/* The lock's holder may be waiting for the controller, so in the end the access goes unseen. */
PERCH_HANDLER static void visit(const struct access *access, struct watched_line *line,
                                _Atomic uint64_t *rights)
{
    for (unsigned spins = 0; line->is_locked || atomic_exchange(&line->is_locked, true); spins++)
        if (spins == MOST_SPINS)
            return;
    line->calm = follow(access, line) ? 0 : line->calm + 1;
    bool is_alone = line->holders == access->own;
    uint64_t granted = line->calm >= CALM_ENOUGH ? rights_of(line->holders, is_alone) : 0;
    if (*rights != granted && !line->is_resting)
        *rights = granted;
    pace(access, line, rights);
    atomic_store_explicit(&line->is_locked, false, memory_order_release);
}

/* Until it is watched, only its rights change. */
PERCH_HANDLER static void hand_over(const struct access *access, _Atomic uint64_t *history,
                                    _Atomic uint64_t *rights)
{
    struct sharing_process *process = perch_process_data(access->state);
    uint64_t before = *rights;
    uint32_t others = (uint32_t)(access->writes ? before : before >> 32) & ~access->own;
    atomic_store_explicit(
        rights, access->writes ? rights_of(access->own, true) : (uint32_t)before | access->own,
        memory_order_relaxed);
    uint64_t changes = others ? *history : 0;
    if (!others || changes > CHANGES_TO_WATCH)
        return;
    if (changes < CHANGES_TO_WATCH) {
        atomic_compare_exchange_strong(history, &changes, changes + 1);
        return;
    }
    uint32_t number = process->line_count < MOST_LINES ? process->line_count++ : MOST_LINES;
    if (number >= MOST_LINES)
        return;
    process->lines[number].address = access->address / LINE_SIZE * LINE_SIZE;
    if (atomic_compare_exchange_strong(history, &changes, CHANGES_TO_WATCH + 1 + number))
        *rights = 0;
}

PERCH_HANDLER void take_line(struct perch_state *state)
{
    const struct common_ground *ground = ground_of(state);
    const struct sharing_thread *thread = perch_thread_data(state, ground->thread);
    struct sharing_process *process = perch_process_data(state);
    perch_addr address = perch_operand(state, 0);
    uint64_t size = perch_operand(state, 1) >> 1;
    uint64_t bytes = (size < LINE_SIZE ? (UINT64_C(1) << size) - 1 : UINT64_MAX)
                     << address % LINE_SIZE;
    struct access access = {state,
                            address,
                            {perch_pc(state), bytes, perch_tid(state)},
                            (uint32_t)thread->to_read ?: 1,
                            perch_operand(state, 1) & 1};
    _Atomic uint64_t *rights = word_in(state, ground->rights, address);
    _Atomic uint64_t *history = word_in(state, ground->history, address);
    uint64_t changes = *history;
    if (changes > CHANGES_TO_WATCH)
        visit(&access, &process->lines[(changes - CHANGES_TO_WATCH - 1) % MOST_LINES], rights);
    else
        hand_over(&access, history, rights);
}

#include "adapt/walk.h"

#include "arch/arch.h"

#define LARGEST_FRAME MIB(1)

enum {
    MOST_GUESSES = 8, /* at one frame pointer; each reads the target's code */
    LONGEST_CALL = 8,
    CONVINCING_DEPTH = 5,
};

struct walker {
    struct sites *sites;
    const struct snapshot *snapshot;
    addr_t pc;
    addr_t sp;
    addr_t fp;
    bool has_fp;
};

static bool read_word(const struct walker *walker, addr_t address, addr_t *out)
{
    size_t index = (address - walker->snapshot->sp) / sizeof(addr_t);
    if (index < walker->snapshot->count)
        *out = walker->snapshot->words[index];
    return index < walker->snapshot->count;
}

/* A return address may be signed. */
static addr_t plain(addr_t address)
{
    return address & (arch->highest_address - 1);
}

enum kinship {
    KIN_NONE,
    KIN_POSSIBLE, /* some call comes before the address */
    KIN_CALLER,   /* a direct one of the function */
};

static enum kinship kinship_of(const struct walker *walker, addr_t back, addr_t function)
{
    uint8_t code[LONGEST_CALL];
    enum kinship kinship = KIN_NONE;
    if (!process_read(walker->snapshot->process, back - sizeof code, code, sizeof code))
        return KIN_NONE;
    for (size_t size = arch->isa->alignment; size <= sizeof code; size += arch->isa->alignment) {
        struct insn insn;
        arch->isa->decode((struct bytes){code + sizeof code - size, size}, back - size, &insn);
        if (insn.size == size && insn.branch == BRANCH_CALL && insn.target == function)
            return KIN_CALLER;
        if (insn.size == size &&
            (insn.branch == BRANCH_CALL || insn.branch == BRANCH_INDIRECT_CALL))
            kinship = KIN_POSSIBLE;
    }
    return kinship;
}

static enum kinship known_kinship(const struct walker *walker, addr_t back, addr_t function)
{
    uint64_t key = back ^ function << 20;
    struct map *known = &walker->sites->kinships;
    if (!map_get(known, key))
        map_set(known, key, kinship_of(walker, back, function) + 1U);
    return (enum kinship)(map_get(known, key) - 1);
}

static bool is_in_file(const struct walker *walker, addr_t code)
{
    const struct mapping *mapping = maps_find(walker->snapshot->maps, code);
    return mapping && mapping->executable && mapping->inode;
}

static bool is_frame_record(const struct walker *walker, addr_t address, addr_t *back)
{
    addr_t next;
    if (!read_word(walker, address, &next) || !read_word(walker, address + sizeof next, back) ||
        next - address - 1 >= LARGEST_FRAME)
        return false;
    *back = plain(*back);
    return is_in_file(walker, *back);
}

/* /proc does not tell a blocked thread's frame pointer. It points to the next one and a return
 * address, but so do stale words of calls that have returned. One behind a call of this very
 * function is sure; failing that, the first is the likeliest. */
static bool guess_fp(struct walker *walker, addr_t function)
{
    const struct snapshot *snapshot = walker->snapshot;
    addr_t end = snapshot->sp + snapshot->count * sizeof(addr_t);
    unsigned guesses = 0;
    for (addr_t at = walker->sp; at < end && guesses < MOST_GUESSES; at += sizeof(addr_t)) {
        addr_t back;
        if (!is_frame_record(walker, at, &back))
            continue;
        guesses++;
        enum kinship kinship = known_kinship(walker, back, function);
        if (kinship == KIN_CALLER || (kinship == KIN_POSSIBLE && !walker->has_fp)) {
            walker->fp = at;
            walker->has_fp = true;
        }
        if (kinship == KIN_CALLER)
            break;
    }
    return walker->has_fp;
}

/* A leaf keeps its return address in a register, which is not known either. So its caller is
 * skipped. Compilers for such CPUs put a frame's record at its bottom. */
static bool skip_caller(struct walker *walker)
{
    if (!guess_fp(walker, 0) || !read_word(walker, walker->fp + sizeof(addr_t), &walker->pc) ||
        !read_word(walker, walker->fp, &walker->fp))
        return false;
    walker->sp = walker->fp;
    return true;
}

static bool step_out(struct walker *walker, const struct site *site, addr_t address, bool is_first)
{
    const struct way_out *way = &site->way_out;
    if (way->base == ORIGIN_FP ? !walker->has_fp && !guess_fp(walker, address - site->depth)
                               : way->base != ORIGIN_SP)
        return false;
    addr_t base = (way->base == ORIGIN_FP ? walker->fp : walker->sp) + (addr_t)way->base_offset;
    if (base < walker->sp)
        return false;
    walker->sp = base;
    /* In an epilogue the place may be below the stack pointer, and the register restored. */
    if (way->fp == ORIGIN_SAVED)
        walker->has_fp |= read_word(walker, base + (addr_t)way->fp_offset, &walker->fp);
    if (way->pc == ORIGIN_SAVED)
        return read_word(walker, base + (addr_t)way->pc_offset, &walker->pc);
    if (way->pc != ORIGIN_LINK || !is_first)
        return false;
    walker->pc = walker->snapshot->link;
    return walker->snapshot->has_registers || skip_caller(walker);
}

static void walk_on(struct walker walker, size_t depth, struct walked *out)
{
    const struct snapshot *snapshot = walker.snapshot;
    for (bool is_first = !out->count; out->count < depth && walker.pc; is_first = false) {
        addr_t address = plain(walker.pc) - !is_first;
        const struct site *site =
            sites_find(walker.sites, snapshot->process, snapshot->maps, address);
        out->has_strayed = !site;
        if (!site || !site->function)
            return;
        out->sites[out->count++] = site;
        if (!step_out(&walker, site, address, is_first))
            return;
    }
}

static bool is_beside(const struct walker *walker, addr_t code)
{
    const struct snapshot *snapshot = walker->snapshot;
    return maps_find(snapshot->maps, code) == maps_find(snapshot->maps, snapshot->pc);
}

/* Hand-written code may keep its way out where a sample does not reach. The first return address
 * from which the stack unwinds well is then taken for it, if it is in the same module: the frame
 * also has stale ones from elsewhere. */
static void guess_caller(struct walker walker, size_t depth, struct walked *out)
{
    unsigned guesses = 0;
    for (addr_t at = walker.sp; guesses < MOST_GUESSES && read_word(&walker, at, &walker.pc);) {
        walker.sp = at += sizeof(addr_t);
        if (!is_beside(&walker, walker.pc))
            continue;
        guesses++;
        if (known_kinship(&walker, walker.pc, 0) != KIN_NONE)
            walk_on(walker, depth, out);
        if (out->count >= MIN(depth, (size_t)CONVINCING_DEPTH))
            return;
        *out = (struct walked){.sites[0] = out->sites[0], .count = 1};
    }
}

void walk(struct sites *sites, const struct snapshot *snapshot, size_t depth, struct walked *out)
{
    struct walker walker = {sites,        snapshot,     snapshot->pc,
                            snapshot->sp, snapshot->fp, snapshot->has_registers};
    out->count = 0;
    out->has_strayed = false;
    walk_on(walker, depth, out);
    walker.has_fp = false;
    if (out->count == 1 && snapshot->has_registers && is_in_file(&walker, snapshot->pc))
        guess_caller(walker, depth, out);
}

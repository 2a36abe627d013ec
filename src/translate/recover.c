#include "translate/recover.h"

#include "target/tracee.h"

#include <errno.h>

static bool read_own_mapping(void *context, addr_t address, void *out, size_t size)
{
    const struct cache *cache = context;
    for (size_t i = 0; i < geometry_code_pieces(&cache->geometry); i++) {
        struct piece piece = geometry_piece(&cache->geometry, i);
        if (range_has(piece.range, address) && size <= piece.range.end - address) {
            memcpy(out, cache->code + piece.file_offset + (address - piece.range.start), size);
            return true;
        }
    }
    return false;
}

struct recovery_tables recovery_tables_of(const struct cache *cache)
{
    return (struct recovery_tables){&cache->geometry, {read_own_mapping, (void *)cache}};
}

static bool read_tables(const struct recovery_tables *tables, addr_t address, void *out,
                        size_t size)
{
    return tables->memory.read(tables->memory.context, address, out, size);
}

/* A rescuer reads the tables from the target, which could have made them up. */
static bool is_sound(const struct point *point)
{
    return point->cursor == CURSOR_IN_SLOT || point->cursor < arch->register_count;
}

static bool search_points(const struct recovery_tables *tables, addr_t points, uint32_t count,
                          uint64_t offset, struct point *out)
{
    bool found = false;
    for (uint32_t low = 0, high = count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        struct point point;
        if (!read_tables(tables, points + middle * sizeof point, &point, sizeof point))
            return false;
        if (point.offset <= offset) {
            *out = point;
            found = true;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    if (found && out->pc_place == PLACE_LINEAR)
        out->pc += offset - out->offset;
    return found && is_sound(out);
}

static bool search_section(const struct recovery_tables *tables, size_t arena, size_t segment,
                           enum section_kind kind, addr_t address, struct point *out)
{
    const struct runtime_geometry *geometry = tables->geometry;
    struct section_geometry section = geometry_section(geometry, segment, kind);
    uint64_t offset = address - geometry->arenas[arena];
    addr_t counts = geometry->code + offsetof(struct runtime_config, point_counts);
    uint32_t count;
    if (offset < section.code_start || offset >= section.code_end ||
        !read_tables(tables, counts + (segment * SECTIONS + kind) * sizeof count, &count,
                     sizeof count))
        return false;
    return search_points(tables, geometry->arenas[arena] + section.points, count, offset, out);
}

static bool search_gates(const struct recovery_tables *tables, addr_t address, struct point *out)
{
    const struct runtime_geometry *geometry = tables->geometry;
    uint32_t count = 0;
    read_tables(tables, geometry->code + offsetof(struct runtime_config, gate_count), &count,
                sizeof count);
    for (uint32_t i = MIN(count, (uint32_t)MAX_GATES); i--;) {
        struct gate_record gate;
        if (!read_tables(tables, geometry->tools + TOOLS_GATES + i * sizeof gate, &gate,
                         sizeof gate))
            return false;
        if (range_has(gate.code, address))
            return search_points(
                tables, geometry->tools + TOOLS_GATE_POINTS + gate.first_point * sizeof *out,
                gate.point_count, address - gate.code.start, out);
        if (gate.pad && address == gate.pad) {
            *out =
                (struct point){.pc = gate.site, .pc_place = PLACE_FIXED, .cursor = CURSOR_IN_SLOT};
            return true;
        }
    }
    return false;
}

static bool search_arena(const struct recovery_tables *tables, size_t arena, addr_t address,
                         struct point *out)
{
    const struct runtime_geometry *geometry = tables->geometry;
    if (address - geometry->arenas[arena] >= geometry_arena_size(geometry))
        return false;
    size_t segments = MIN((size_t)geometry->segment_count + MAX_ARENAS, MAX_SEGMENTS);
    for (size_t segment = 0; segment < segments; segment++)
        for (enum section_kind kind = 0; kind < SECTIONS; kind++)
            if (search_section(tables, arena, segment, kind, address, out))
                return true;
    return false;
}

bool recovery_find(const struct recovery_tables *tables, addr_t address, struct point *out)
{
    if (address - (tables->geometry->code + CODE_RUNTIME_OFFSET) <
            CODE_TABLES_OFFSET - CODE_RUNTIME_OFFSET ||
        (address - tables->geometry->tools < tables->geometry->tools_size &&
         address - tables->geometry->tools >= TOOLS_IMAGES)) {
        *out = point_in_runtime();
        return true;
    }
    /* A return to address 0 matches an empty mirror, which also sends it there. */
    if (!address) {
        *out = (struct point){.parked = arch->standard_layout.parked,
                              .pc_place = PLACE_SCRATCH,
                              .cursor = arch->standard_layout.cursor};
        return true;
    }
    for (size_t arena = 0; arena < tables->geometry->arena_count; arena++)
        if (search_arena(tables, arena, address, out))
            return true;
    return tables->geometry->may_patch && search_gates(tables, address, out);
}

/* The runtime has not yet seen what the thread's call did, and the kernel has forgotten it. */
static bool has_just_returned(const struct point *point, const struct slot *slot,
                              const struct regs *regs)
{
    if (point->flags & POINT_SYSCALL_MADE)
        return regs->syscall == NO_SYSCALL;
    return slot->reason == EXIT_SYSCALL_DONE && point->pc_place == PLACE_SLOT;
}

struct recovery recover(const struct point *point, const struct slot *slot, const struct regs *regs)
{
    struct recovery out = {.regs = *regs};
    struct regs *native = &out.regs;
    uint64_t scratch = regs->gpr[arch->scratch];

    for (unsigned reg = 0; reg < arch->register_count; reg++)
        if (point->parked & reg_bit(reg))
            native->gpr[reg] = slot->regs[reg];
    if (point->is_stashed)
        native->gpr[arch->stashed] = regs->gpr[arch->spare];
    if (point->flags & POINT_FLAGS_PARKED)
        native->flags = arch->unpack_flags(native->flags, slot->flags);
    if (point->has_packed_flags)
        native->flags = arch->unpack_flags(native->flags, slot->packed_flags);
    native->gpr[arch->sp] += (uint64_t)point->sp_adjust;
    if (!slot->is_probed || regs->slot == slot->self)
        native->slot = 0;

    if (point->pc_place == PLACE_SCRATCH)
        native->pc = scratch;
    else if (point->pc_place == PLACE_LINK && arch->link != NO_REGISTER)
        native->pc = regs->gpr[arch->link];
    else
        native->pc = point->pc_place == PLACE_SLOT ? slot->pc : point->pc;
    native->pc = copy_pc(native->pc);

    /* Any other call that the thread is in is the runtime's, and must not be restarted. */
    bool is_finishing = slot->reason == EXIT_TRANSFER && slot->in_syscall;
    out.call_has_returned = has_just_returned(point, slot, regs);
    if (point->flags & POINT_SYSCALL_MADE)
        arch->finish_syscall(native);
    else
        native->syscall = NO_SYSCALL;
    if (is_finishing || out.call_has_returned)
        native->syscall = slot->syscall_number;
    native->first_argument = slot->first_argument;
    out.has_parked_vectors = slot->has_parked_vectors;
    if (point->flags & POINT_ADDS_RESULT)
        native->gpr[arch->syscall_result] += (uint64_t)MAX(regs_syscall_result(regs), 0);

    /* The point of address 0 cannot know which version has returned there. */
    uint8_t held = regs->pc ? point->cursor : standard_layout_of(slot->tool, slot->version).cursor;
    out.cursor = slot->cursor;
    out.countdown = slot->countdown;
    if (held != CURSOR_IN_SLOT)
        *(slot->version == VERSION_CHECKING ? &out.countdown : &out.cursor) = regs->gpr[held];
    out.cursor += (uint64_t)point->cursor_adjust;

    if (point->return_place == PLACE_NONE)
        return out;
    out.return_address = point->return_place == PLACE_SLOT ? slot->return_address : scratch;
    if (arch->link != NO_REGISTER) {
        native->gpr[arch->link] = out.return_address;
        return out;
    }
    out.call_is_half_made = !(point->flags & POINT_RETURNED);
    out.return_at = native->gpr[arch->sp] - (out.call_is_half_made ? 0 : sizeof(addr_t));
    return out;
}

bool point_is_programs_own(const struct point *point)
{
    return (point->pc_place == PLACE_FIXED || point->pc_place == PLACE_LINEAR) &&
           point->return_place == PLACE_NONE && !point->is_reading_code;
}

struct regs regs_for_cache(const struct regs *native, struct slot *slot, addr_t slot_address,
                           addr_t cursor, addr_t destination)
{
    struct regs regs = *native;
    for (unsigned reg = 0; reg < arch->register_count; reg++)
        if (arch->standard_layout.parked & reg_bit(reg))
            slot->regs[reg] = native->gpr[reg];
    slot->cursor = cursor;
    regs.gpr[arch->standard_layout.cursor] = slot_held(slot);
    regs.gpr[arch->scratch] = native->pc;
    regs.pc = destination;
    if (arch->standard_layout.base == NO_REGISTER)
        regs.slot = slot_address;
    else
        regs.gpr[arch->standard_layout.base] = slot_address;
    regs.syscall = NO_SYSCALL;
    return regs;
}

/* A half-made call needs both a store and new registers, and neither may happen alone. So the
 * thread first moves to a routine that would do the store by itself. The slot's new values are
 * those that the old place gives them too, or that it does not read. */
static void move_to_finish_call(const struct process *process, pid_t tid, addr_t slot_address,
                                addr_t finish_call, const struct recovery *recovery)
{
    struct slot slot = {0};
    size_t size = offsetof(struct slot, resume);
    if (!process_read(process, slot_address, &slot, size))
        return;
    struct regs regs =
        regs_for_cache(&recovery->regs, &slot, slot_address, recovery->cursor, finish_call);
    slot.return_address = recovery->return_address;
    if (process_write(process, slot_address, &slot, size))
        tracee_set_regs(tid, &regs);
}

/* The runtime would load the same values, so this too may be the last thing that perch does. */
static void unpark_vectors(const struct process *process, pid_t tid, addr_t slot, uint32_t how)
{
    uint8_t parked[SLOT_VECTORS_SIZE];
    if (arch->unpark_vectors && process_read(process, slot + SLOT_VECTORS, parked, sizeof parked))
        arch->unpark_vectors(tid, how, parked);
}

void recovery_commit(const struct process *process, pid_t tid, addr_t slot, addr_t finish_call,
                     const struct recovery *recovery)
{
    if (recovery->has_parked_vectors)
        unpark_vectors(process, tid, slot, recovery->has_parked_vectors);
    if (recovery->call_is_half_made)
        move_to_finish_call(process, tid, slot, finish_call, recovery);
    else
        tracee_set_regs(tid, &recovery->regs);
    if (recovery->return_at)
        process_write(process, recovery->return_at, &recovery->return_address, sizeof(addr_t));
    if (recovery->call_is_half_made)
        tracee_set_regs(tid, &recovery->regs);
}

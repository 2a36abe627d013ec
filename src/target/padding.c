#include "target/padding.h"

static const uint8_t zeros[INJECTION_STUB_SIZE];

enum {
    TAIL_SIZE = KIB(4)
};

/* The end of a mapping, as far as it is not code. */
struct tail {
    struct range range;
    uint8_t bytes[TAIL_SIZE];
};

static bool is_private_code(const struct mapping *mapping)
{
    return mapping->executable && !mapping->writable && !mapping->shared;
}

static bool read_tail(const struct process *process, const struct maps *maps,
                      const struct mapping *mapping, struct tail *out)
{
    AUTO(image_layout_free) struct image_layout layout = {0};
    out->range = (struct range){mapping->range.end - TAIL_SIZE, mapping->range.end};
    if (!maps_read_layout(process, maps, mapping, &layout) ||
        !process_read(process, out->range.start, out->bytes, TAIL_SIZE))
        return false;
    vec_each (segment, &layout.code)
        if (range_overlaps(*segment, mapping->range))
            out->range.start = MAX(out->range.start, segment->end);
    return true;
}

static const uint8_t *bytes_at(const struct tail *tail, addr_t address)
{
    return tail->bytes + TAIL_SIZE - (tail->range.end - address);
}

static bool is_stub(const uint8_t *place)
{
    return !memcmp(place + STUB_CODE_SIZE, STUB_SIGNATURE, strlen(STUB_SIGNATURE));
}

/* Looks from the end of the mapping downward, as far as there are only stubs and zeros. */
static void survey(const struct process *process, const struct maps *maps,
                   const struct mapping *mapping, struct padding *out)
{
    struct tail tail;
    if (!read_tail(process, maps, mapping, &tail))
        return;
    for (addr_t at = tail.range.end - sizeof zeros; at >= tail.range.start; at -= sizeof zeros) {
        if (is_stub(bytes_at(&tail, at)))
            vec_push(&out->stubs, at);
        else if (memcmp(bytes_at(&tail, at), zeros, sizeof zeros) != 0)
            return;
        else if (!out->room)
            out->room = at;
    }
}

/* A stub that must be near its thread is in the last place that has none. */
static bool may_have_stub(const struct process *process, const struct mapping *mapping)
{
    uint8_t last[INJECTION_STUB_SIZE];
    return arch->stub_reach != UINT64_MAX &&
           process_read(process, mapping->range.end - sizeof last, last, sizeof last) &&
           is_stub(last);
}

struct padding padding_survey(const struct process *process, const struct maps *maps)
{
    /* The vDSO is the best place: nobody unmaps it, and no file's page gets copied. */
    struct padding padding = {0};
    for (int any_module = 0; any_module <= 1; any_module++)
        vec_each (mapping, &maps->list)
            if (is_private_code(mapping) &&
                (any_module ? mapping->inode : !strcmp(mapping->name, "[vdso]")) &&
                (!padding.room || may_have_stub(process, mapping)))
                survey(process, maps, mapping, &padding);
    return padding;
}

bool padding_reaches(addr_t room, addr_t pc)
{
    return MAX(room, pc) - MIN(room, pc) < arch->stub_reach;
}

/* Beyond its code, a file's last page shows whatever comes next in the file. Nothing reads that. */
static addr_t room_in(const struct process *process, const struct maps *maps,
                      const struct mapping *mapping, addr_t pc, size_t below)
{
    struct tail tail;
    if (!mapping || !is_private_code(mapping) || !mapping->inode ||
        (!below && !padding_reaches(mapping->range.end, pc)) ||
        !read_tail(process, maps, mapping, &tail))
        return 0;
    for (addr_t at = tail.range.end - sizeof zeros; at >= tail.range.start + below;
         at -= sizeof zeros) {
        if (!is_stub(bytes_at(&tail, at)))
            return below || padding_reaches(at, pc) ? at : 0;
        if (below)
            break;
    }
    return 0;
}

static bool has_zeros_below(const struct process *process, const struct maps *maps, addr_t room)
{
    const struct mapping *mapping = maps_find(maps, room);
    struct tail tail;
    if (!mapping || !read_tail(process, maps, mapping, &tail) ||
        room < tail.range.start + FAR_STUB_DATA_SIZE)
        return false;
    for (addr_t at = room - FAR_STUB_DATA_SIZE; at < room; at++)
        if (*bytes_at(&tail, at))
            return false;
    return true;
}

/* Nobody unloads the module that a thread runs in, nor as a rule the highest, which came first. */
addr_t padding_room_near(const struct process *process, addr_t pc, addr_t far_room)
{
    AUTO(maps_free) struct maps maps = {0};
    error_free(maps_read(process, &maps));
    addr_t room = room_in(process, &maps, maps_find(&maps, pc), pc, 0);
    for (size_t below = 0; below <= FAR_STUB_DATA_SIZE; below += FAR_STUB_DATA_SIZE)
        for (size_t i = maps.list.count; !room && i--;)
            room = room_in(process, &maps, &maps.list.items[i], pc, below);
    return room || !has_zeros_below(process, &maps, far_room) ? room : far_room;
}

void padding_free(struct padding *padding)
{
    vec_free(&padding->stubs);
}

struct error *padding_require_room(const struct process *process, const struct padding *padding)
{
    if (padding->room)
        return NULL;
    return advise(fail("no module of pid %d has %d spare bytes after its code", process->pid,
                       INJECTION_STUB_SIZE),
                  "perch needs them for a moment to map its cache; it cannot trace this program");
}

void padding_disarm(const struct process *process, const struct padding *padding)
{
    vec_each (stub, &padding->stubs)
        process_write(process, *stub, arch->syscall_sized_nop, arch->syscall_size);
}

void padding_erase(const struct process *process, addr_t stub)
{
    process_write(process, stub, zeros, sizeof zeros);
}

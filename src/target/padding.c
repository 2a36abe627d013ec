#include "target/padding.h"

static const uint8_t zeros[INJECTION_STUB_SIZE];

/* Looks from the end of the mapping downward, as far as there are only stubs and zeros. */
static void survey(const struct process *process, const struct maps *maps,
                   const struct mapping *mapping, struct padding *out)
{
    AUTO(image_layout_free) struct image_layout layout = {0};
    if (!maps_read_layout(process, maps, mapping, &layout))
        return;
    uint8_t bytes[KIB(4)];
    addr_t start = mapping->range.end - sizeof bytes;
    addr_t code_end = start;
    vec_each (segment, &layout.code)
        if (range_overlaps(*segment, mapping->range))
            code_end = MAX(code_end, segment->end);
    if (!process_read(process, start, bytes, sizeof bytes))
        return;

    for (addr_t at = mapping->range.end - sizeof zeros; at >= code_end; at -= sizeof zeros) {
        const uint8_t *place = bytes + (at - start);
        if (!memcmp(place + STUB_CODE_SIZE, STUB_SIGNATURE, strlen(STUB_SIGNATURE)))
            vec_push(&out->stubs, at);
        else if (memcmp(place, zeros, sizeof zeros) != 0)
            return;
        else if (!out->room)
            out->room = at;
    }
}

struct padding padding_survey(const struct process *process, const struct maps *maps)
{
    /* The vDSO is the best place: nobody unmaps it, and no file's page gets copied. */
    struct padding padding = {0};
    for (int any_module = 0; any_module <= 1; any_module++)
        vec_each (mapping, &maps->list)
            if (!padding.room && mapping->executable && !mapping->writable && !mapping->shared &&
                (any_module ? mapping->inode : !strcmp(mapping->name, "[vdso]")))
                survey(process, maps, mapping, &padding);
    return padding;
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

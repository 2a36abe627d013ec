/* A codebase's memory of what was hot: the lists from disk, and the misses since. */
#include "control/internal.h"

#include <xxhash.h>

/* An entry that is translated ahead cannot miss, so nothing shows whether it is still hot. It goes
 * after some attachments, and comes back if it is needed. They must not all go at once. */
enum {
    FEWEST_USES = 64
};

struct remembered {
    uint8_t build_id[sizeof((struct image_layout *)NULL)->build_id];
    size_t build_id_size;
    hot_list list;
    struct map known; /* a set of keys */
    bool has_grown;
};

static uint64_t key_of(const struct hot_entry *entry)
{
    return (entry->address * ARRIVALS + entry->arrival) * 2 + entry->is_indirect;
}

static uint16_t hash_at(const struct codebase *base, struct module *module, addr_t pc)
{
    struct insn insn;
    module_decode(&base->modules, module, pc, &insn);
    return (uint16_t)XXH3_64bits(insn.bytes, insn.size);
}

/* Two builds can have one id, as when a binary is patched or optimised. */
static bool is_stale(const struct codebase *base, struct module *module, const hot_list *list)
{
    enum {
        SAMPLES = 16
    };
    for (size_t i = 0; i < list->count; i += 1 + list->count / SAMPLES) {
        addr_t pc = list->items[i].address + module->layout.bias;
        if (range_has(module->mapping.range, pc) &&
            hash_at(base, module, pc) != list->items[i].bytes)
            return true;
    }
    return false;
}

static void expect_all(struct codebase *base, const struct module *module, const hot_list *list)
{
    for (size_t i = list->count; i--;) {
        const struct hot_entry *entry = &list->items[i];
        struct expectation expectation = {.pc = entry->address + module->layout.bias,
                                          .arrival = entry->arrival,
                                          .is_indirect = entry->is_indirect,
                                          .foresight = entry->foresight};
        if (range_has(module->mapping.range, expectation.pc))
            translator_expect(base->translator, expectation);
    }
}

static void age(struct remembered *memory)
{
    size_t kept = 0;
    vec_each (entry, &memory->list) {
        if (entry->uses-- <= 1)
            continue;
        map_set(&memory->known, key_of(entry), true);
        memory->list.items[kept++] = *entry;
    }
    memory->list.count = kept;
}

static struct bytes build_id_of(const struct remembered *memory)
{
    return (struct bytes){memory->build_id, memory->build_id_size};
}

/* A module may come and go many times. */
static struct remembered *memory_of(struct codebase *base, struct module *module)
{
    const struct image_layout *layout = &module->layout;
    vec_each (known, &base->memories)
        if ((*known)->build_id_size == layout->build_id_size &&
            !memcmp((*known)->build_id, layout->build_id, layout->build_id_size))
            return *known;
    struct remembered *memory = NEW(struct remembered);
    memory->build_id_size = layout->build_id_size;
    memcpy(memory->build_id, layout->build_id, layout->build_id_size);
    vec_push(&base->memories, memory);

    AUTO(fd_drop) int folder = hot_folder_open(false);
    hot_list_read(folder, build_id_of(memory), &memory->list);
    if (is_stale(base, module, &memory->list))
        memory->list.count = 0;
    age(memory);
    return memory;
}

size_t memory_recall(struct codebase *base, struct module *module)
{
    if (!module->memory && !base->is_cold && module->layout.build_id_size &&
        base->memories.count < MAX_HOT_LISTS) {
        module->memory = memory_of(base, module);
        expect_all(base, module, &module->memory->list);
    }
    return module->memory ? module->memory->list.count : 0;
}

void memory_note(struct codebase *base, struct expectation hot)
{
    struct module *module = modules_find(&base->modules, hot.pc);
    struct remembered *memory = module ? module->memory : NULL;
    if (!memory || memory->list.count == MAX_HOT_ENTRIES)
        return;
    struct hot_entry entry = {.address = hot.pc - module->layout.bias,
                              .arrival = hot.arrival,
                              .is_indirect = hot.is_indirect,
                              .foresight = hot.foresight};
    if (map_get(&memory->known, key_of(&entry)))
        return;
    entry.bytes = hash_at(base, module, hot.pc);
    entry.uses = (uint16_t)(FEWEST_USES + memory->list.count % ((size_t)4 * FEWEST_USES));
    map_set(&memory->known, key_of(&entry), true);
    vec_push(&memory->list, entry);
    memory->has_grown = true;
}

static void save(struct remembered *memory)
{
    AUTO(fd_drop) int folder = memory->has_grown ? hot_folder_open(true) : -1;
    if (folder >= 0)
        hot_list_write(folder, build_id_of(memory), &memory->list);
    vec_free(&memory->list);
    map_free(&memory->known);
    free(memory);
}

void memory_save(struct codebase *base)
{
    vec_each (memory, &base->memories)
        save(*memory);
    vec_free(&base->memories);
}

#include "trace/layers.h"

#include "base/intervals.h"
#include "trace/catalog.h"

struct sorting {
    struct catalog *catalog;
    struct catalog_space *space;
    struct intervals present;
    VEC(const struct catalog_module *) modules; /* by layer */
};

static int compare_names(const void *left, const void *right)
{
    const struct layered_name *a = left;
    const struct layered_name *b = right;
    return ORDER(a->name.generation, b->name.generation) ?: ORDER(a->order, b->order);
}

static int compare_blocks(const void *left, const void *right)
{
    const struct layered_block *a = left;
    const struct layered_block *b = right;
    return ORDER(a->generation, b->generation) ?: ORDER(a->index, b->index);
}

static const struct catalog_module *module_of(struct sorting *sorting, size_t layer)
{
    while (sorting->modules.count <= layer) {
        const struct catalog_module *module =
            catalog_add_layer(sorting->catalog, sorting->modules.items[0]);
        vec_push(&sorting->modules, module);
    }
    return sorting->modules.items[layer];
}

/* Code with no name may have been there before. */
static void add_name(struct sorting *sorting, struct layered_name *name)
{
    struct range range = name->name.range;
    name->layer = name->name.generation > 0;
    each_interval (old, &sorting->present, range)
        name->layer = MAX(name->layer, ((const struct layered_name *)old->value)->layer + 1);
    intervals_set(&sorting->present, range, name);
    struct binary *binary = module_of(sorting, name->layer)->binary;
    binary_add_mapping(binary, range, 0);
    if (name->name.text[0])
        spans_add(&binary->symbols, range, name->name.text, 0);
}

static void add_block(struct sorting *sorting, const struct layered_block *own)
{
    const struct trace_block *block = &own->block;
    const struct layered_name *name = intervals_at(&sorting->present, block->start);
    struct linked_block *linked = &sorting->space->blocks.all.items[own->index];
    if (name && name->layer)
        linked->module = module_of(sorting, name->layer);
    struct binary *binary = linked->module->binary;
    spans_add(&binary->functions, (struct range){linked->start, linked->end}, NULL,
              name && name->name.text[0] ? name->name.range.start : own->function);
    if (block->bytes)
        binary_add_block(binary, block);
}

void layers_sort_out(struct catalog *catalog, struct catalog_space *space)
{
    struct layers *layers = &space->layers;
    struct sorting sorting = {catalog, space, .present = {0}};
    vec_sort(&layers->names, compare_names);
    vec_sort(&layers->blocks, compare_blocks);
    size_t next = 0;
    vec_each (block, &layers->blocks) {
        if (!sorting.modules.count)
            vec_push(&sorting.modules, space->blocks.all.items[block->index].module);
        for (; next < layers->names.count &&
               layers->names.items[next].name.generation <= block->generation;
             next++)
            add_name(&sorting, &layers->names.items[next]);
        add_block(&sorting, block);
    }
    intervals_free(&sorting.present);
    vec_free(&sorting.modules);
    layers_free(layers);
}

void layers_free(struct layers *layers)
{
    vec_each (own, &layers->blocks)
        free((void *)own->block.bytes);
    vec_free(&layers->blocks);
    vec_free(&layers->names);
}

/* Folded stacks, for flamegraph.pl and its like: the frames from the root, and the instructions. */
#include "export/export.h"
#include "export/flame.h"

#include <inttypes.h>

static char *label_of(const struct flame_node *node)
{
    AUTO(mem_drop) char *name = flame_name(node);
    char *label = text_printable(name);
    for (char *at = label; (at = strchr(at, ';'));)
        *at = ':';
    return label;
}

static uint64_t write_folded(const struct export_subject *subject, FILE *out)
{
    AUTO(flame_drop) struct flame flame = flame_build(subject->tree, subject->debuginfo);
    AUTO(mem_drop) char **labels = mem_zeroed(flame.nodes.count, sizeof *labels);
    VEC(const char *) stack = {0};
    uint64_t lines = 0;
    for (size_t i = 1; i < flame.nodes.count; i++) {
        const struct flame_node *node = &flame.nodes.items[i];
        labels[i] = label_of(node);
        if (!node->self)
            continue;
        for (uint64_t frame = i; frame; frame = flame.nodes.items[frame].key.parent)
            vec_push(&stack, labels[frame]);
        for (; stack.count; stack.count--)
            fprintf(out, "%s%c", *vec_last(&stack), stack.count > 1 ? ';' : ' ');
        fprintf(out, "%" PRIu64 "\n", scaled(node->self, subject->scale));
        lines++;
    }
    for (size_t i = 0; i < flame.nodes.count; i++)
        free(labels[i]);
    vec_free(&stack);
    return lines;
}

const struct export_format folded_format = {
    .name = "folded",
    .has_stacks = true,
    .has_counts = true,
    .write = write_folded,
};

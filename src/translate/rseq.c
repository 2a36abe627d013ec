#include "translate/rseq.h"

#include "arch/arch.h"

#include <linux/rseq.h>

struct search {
    const struct process *process;
    struct range code;
    uint32_t signature;
    rseq_sections *found;
};

static void consider(const struct search *search, const struct rseq_cs *descriptor)
{
    uint32_t signature;
    struct range section = {descriptor->start_ip,
                            descriptor->start_ip + descriptor->post_commit_offset};
    if (descriptor->version || !range_has(search->code, section.start) ||
        descriptor->post_commit_offset - 1 >= search->code.end - section.start ||
        range_has(section, descriptor->abort_ip) ||
        !process_read(search->process, descriptor->abort_ip - sizeof signature, &signature,
                      sizeof signature))
        return;
    if (signature == arch->rseq_signature || (signature && signature == search->signature))
        vec_push(search->found, (struct rseq_section){section, descriptor->abort_ip});
}

static void search_mapping(const struct search *search, struct range data)
{
    struct rseq_cs descriptors[1024];
    for (addr_t at = data.start; at < data.end; at += sizeof descriptors) {
        size_t size = MIN(sizeof descriptors, data.end - at);
        if (!process_read(search->process, at, descriptors, size))
            return;
        for (size_t i = 0; i < size / sizeof descriptors[0]; i++)
            consider(search, &descriptors[i]);
    }
}

void rseq_find_sections(const struct process *process, const struct maps *maps,
                        const struct mapping *code, uint32_t signature, rseq_sections *out)
{
    /* Descriptors hold addresses, so they lie in writable data, or in what was writable for
     * relocation and comes just before. */
    const uint64_t most_data = MIB(64);
    struct search search = {process, code->range, signature, out};
    const struct mapping *end = maps->list.items + maps->list.count;
    for (const struct mapping *data = code + 1; code->inode && data < end; data++) {
        if (!mapping_same_file(data, code)) {
            if (data->inode)
                break;
            continue;
        }
        bool precedes_data =
            data + 1 < end && data[1].writable && mapping_same_file(data + 1, code);
        if (!data->executable && (data->writable || precedes_data) &&
            range_size(data->range) <= most_data)
            search_mapping(&search, data->range);
    }
}

const struct rseq_section *rseq_section_at(const rseq_sections *sections, addr_t pc)
{
    vec_each (section, sections)
        if (range_has(section->code, pc))
            return section;
    return NULL;
}

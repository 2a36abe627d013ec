/* drcov's list of the blocks that ran, for Lighthouse and other plug-ins of disassemblers. */
#include "export/export.h"
#include "profile/coverage.h"
#include "profile/instructions.h"
#include "trace/wire.h"

#include <inttypes.h>

enum {
    ENTRY_SIZE = 8,
    LONGEST_BLOCK = UINT16_MAX - MAX_INSN_SIZE,
};

static addr_t base_of(const struct binary *binary)
{
    return binary_is_anonymous(binary) ? binary->mapped.start
                                       : align_down(binary->first_load, KIB(4));
}

static void add_block(struct wire_out *blocks, struct location start, addr_t end)
{
    uint8_t entry[ENTRY_SIZE];
    uint64_t offset = start.address - base_of(start.binary);
    wire_store32(entry, (uint32_t)offset);
    wire_store16(entry + 4, (uint16_t)(end - start.address));
    wire_store16(entry + 6, (uint16_t)start.binary->index);
    if (offset <= UINT32_MAX && start.binary->index <= UINT16_MAX)
        wire_put_raw(blocks, (struct bytes){entry, sizeof entry});
}

static void add_blocks(struct wire_out *blocks, const struct covered *covered)
{
    struct location start = covered->start;
    each_instruction (at, covered->start, covered->end) {
        if (at.address - start.address >= LONGEST_BLOCK) {
            add_block(blocks, start, at.address);
            start = at;
        }
    }
    add_block(blocks, start, covered->end);
}

static uint64_t write_drcov(const struct export_subject *subject, FILE *out)
{
    const struct catalog *catalog = &subject->trace->catalog;
    fprintf(out,
            "DRCOV VERSION: 2\nDRCOV FLAVOR: drcov\nModule Table: version 2, count %zu\n"
            "Columns: id, base, end, entry, path\n",
            catalog->binaries.count);
    vec_each (each, &catalog->binaries) {
        const struct binary *binary = *each;
        fprintf(out, "%zu, 0x%" PRIx64 ", 0x%" PRIx64 ", 0x0, ", binary->index,
                base_of(binary) + binary->bias, binary->mapped.end + binary->bias);
        export_put_text(out, binary->path);
        fputc('\n', out);
    }

    AUTO(coverage_drop) struct coverage coverage = coverage_of(subject->profile);
    struct wire_out blocks = {0};
    vec_each (covered, &coverage)
        add_blocks(&blocks, covered);
    size_t count = blocks.count / ENTRY_SIZE;
    fprintf(out, "BB Table: %zu bbs\n", count);
    if (count)
        fwrite(blocks.items, ENTRY_SIZE, count, out);
    vec_free(&blocks);
    return count;
}

const struct export_format drcov_format = {.name = "drcov", .write = write_drcov};

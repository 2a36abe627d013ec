/* The ranges and branches from which llvm-profgen and create_gcov make profiles for AutoFDO. */
#include "export/export.h"

#include <inttypes.h>

struct pair {
    struct range key; /* from and to, or first and last */
    uint64_t count;
};

struct pairs {
    TALLY(struct pair) all;
};

static uint64_t write_pairs(struct pairs *pairs, const char *between, uint64_t base, double scale,
                            FILE *out)
{
    uint64_t count = pairs->all.count;
    fprintf(out, "%" PRIu64 "\n", count);
    vec_each (pair, &pairs->all)
        fprintf(out, "%" PRIx64 "%s%" PRIx64 ":%" PRIu64 "\n", pair->key.start - base, between,
                pair->key.end - base, scaled(pair->count, scale));
    tally_free(&pairs->all);
    return count;
}

static uint64_t write_ranges(const struct export_subject *subject, uint64_t base, FILE *out)
{
    struct pairs ranges = {0};
    vec_each (run, &subject->profile->runs)
        if (run->key.binary == subject->binary)
            tally_get(&ranges.all, (&(struct range){run->key.start, run->key.last}))->count +=
                run->count;
    return write_pairs(&ranges, "-", base, subject->scale, out);
}

static void write_branches(const struct export_subject *subject, uint64_t base, FILE *out)
{
    struct pairs branches = {0};
    vec_each (edge, &subject->profile->edges) {
        const struct edge_key *key = &edge->key;
        struct range ends = {key->from.address, key->to.address};
        if (key->from.binary == subject->binary && key->to.binary == subject->binary &&
            key->transfer != TRANSFER_NOT_TAKEN)
            tally_get(&branches.all, &ends)->count += edge->count;
    }
    write_pairs(&branches, "->", base, subject->scale, out);
}

static uint64_t write_llvm(const struct export_subject *subject, FILE *out)
{
    uint64_t ranges = write_ranges(subject, 0, out);
    write_branches(subject, 0, out);
    return ranges;
}

static uint64_t write_gcc(const struct export_subject *subject, FILE *out)
{
    uint64_t ranges = write_ranges(subject, subject->binary->first_load, out);
    fputs("0\n", out); /* samples of single addresses */
    write_branches(subject, subject->binary->first_load, out);
    return ranges;
}

/* The consumers go by lines, and without any they write an empty profile and succeed. */
static struct error *require_lines(const struct export_subject *subject, const char *flags)
{
    if (subject->binary->lines.count)
        return NULL;
    return advise(
        fail("the profile would be empty: %s has no line information", subject->binary->path),
        "name the unstripped file with --module, or build it with %s", flags);
}

static struct error *check_llvm(const struct export_subject *subject)
{
    return require_lines(subject, "-gline-tables-only -fdebug-info-for-profiling");
}

static struct error *check_gcc(const struct export_subject *subject)
{
    TRY(require_lines(subject, "-gdwarf-4"));
    if (debuginfo_dwarf_version(subject->debuginfo, subject->binary) > 4)
        subject->warn("%s has DWARF 5, of which create_gcov 0.19 makes an empty profile; build it "
                      "with -gdwarf-4",
                      subject->binary->path);
    return NULL;
}

const struct export_format llvm_format = {
    .name = "llvm",
    .is_of_one_module = true,
    .has_counts = true,
    .check = check_llvm,
    .write = write_llvm,
};

const struct export_format gcc_format = {
    .name = "gcc",
    .is_of_one_module = true,
    .has_counts = true,
    .check = check_gcc,
    .write = write_gcc,
};

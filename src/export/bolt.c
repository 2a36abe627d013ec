/* BOLT's pre-aggregated profile, for `llvm-bolt -pa`. It allows no comments and no blank lines.
 *
 * BOLT turns a range into an edge at each block boundary in it, but only in a function whose
 * control flow it fully understands. Elsewhere the range is a mismatch. It takes a branch record
 * anywhere, and makes the same edge of it, so in irregular functions those edges are written
 * instead. */
#include "export/export.h"
#include "export/flow.h"
#include "profile/plt.h"

#include <inttypes.h>

/* Stands for every address in other binaries, which BOLT would otherwise credit to this one. */
#define OUTSIDE UINT64_MAX

struct branch_record {
    struct branch_key {
        addr_t from;
        addr_t to;
    } key;
    uint64_t count;
};

struct records {
    TALLY(struct branch_record) branches;
    TALLY(struct run) ranges;
};

static addr_t in_binary(struct location location, const struct binary *binary)
{
    return location.binary == binary ? location.address : OUTSIDE;
}

static void write_address(FILE *out, addr_t address)
{
    if (address == OUTSIDE)
        fputs(" X:0", out);
    else
        fprintf(out, " %" PRIx64, address);
}

static void add_branch(struct records *records, addr_t from, addr_t to, uint64_t count)
{
    struct branch_key key = {from, to};
    tally_get(&records->branches, &key)->count += count;
}

static void add_range(struct records *records, const struct run *run)
{
    tally_get(&records->ranges, &run->key)->count += run->count;
}

static void add_taken_branches(struct records *records, const struct export_subject *subject)
{
    vec_each (edge, &subject->profile->edges) {
        addr_t from = in_binary(edge->key.from, subject->binary);
        addr_t to = in_binary(edge->key.to, subject->binary);
        if (edge->key.transfer != TRANSFER_NOT_TAKEN && (from != OUTSIDE || to != OUTSIDE))
            add_branch(records, from, to, edge->count);
    }
}

/* Whether the file has instructions where the run had them. */
static bool fits_file(const struct flow *flow, const struct run *run)
{
    addr_t pc = run->key.start;
    for (struct insn insn; pc < run->key.last && flow_decode(flow, pc, &insn);)
        pc = insn_end(&insn);
    return pc == run->key.last;
}

/* The edges that BOLT would derive from a run within one function. */
static void add_fall_throughs(struct records *records, const struct flow *flow,
                              const struct run *run)
{
    addr_t pc = run->key.start;
    addr_t call = run->key.after_return ? flow_call_before(flow, pc) : 0;
    struct insn insn;
    if (call && flow_decode(flow, call, &insn) && flow_ends_block(flow, &insn))
        add_branch(records, call, pc, run->count);
    for (; pc < run->key.last && flow_decode(flow, pc, &insn); pc = insn_end(&insn))
        if (flow_ends_block(flow, &insn))
            add_branch(records, pc, insn_end(&insn), run->count);
}

/* The last instruction of the run that is in the same function as its first. */
static struct insn last_in_function(const struct flow *flow, const struct run *run)
{
    const struct outline_function *function = outline_function_at(&flow->outline, run->key.start);
    struct insn insn = {0};
    addr_t pc = run->key.start;
    while (flow_decode(flow, pc, &insn) && pc < run->key.last &&
           outline_function_at(&flow->outline, insn_end(&insn)) == function)
        pc = insn_end(&insn);
    insn.pc = pc;
    return insn;
}

/* Assembly may run off the end of one function into the next, which no range may do. */
static void add_run(struct records *records, const struct flow *flow, struct run rest)
{
    for (;;) {
        struct insn last = last_in_function(flow, &rest);
        struct run part = rest;
        part.key.last = last.pc;
        const struct outline_function *function = outline_function_at(&flow->outline, last.pc);
        if (function && !function->irregular)
            add_range(records, &part);
        else
            add_fall_throughs(records, flow, &part);
        if (last.pc == rest.key.last)
            return;
        rest.key.start = insn_end(&last);
        rest.key.after_return = false;
    }
}

static void add_runs(struct records *records, const struct export_subject *subject)
{
    AUTO(plt_drop) struct plt plt = plt_survey(subject->profile);
    AUTO(flow_drop) struct flow flow = {0};
    Elf *file = debuginfo_module(subject->debuginfo, subject->binary);
    if (file)
        flow = flow_survey(file, subject->profile, subject->binary);
    vec_each (run, &subject->profile->runs) {
        /* BOLT has no control-flow graph for stubs, and would call their ranges mismatches. */
        struct location start = {run->key.binary, run->key.start};
        if (start.binary != subject->binary || plt_holds(&plt, start))
            continue;
        if (file && fits_file(&flow, run))
            add_run(records, &flow, *run);
        else
            add_range(records, run); /* if the file is not what ran, BOLT should say so */
    }
}

static void write_records(const struct records *records, double scale, FILE *out)
{
    vec_each (branch, &records->branches) {
        fputc('B', out);
        write_address(out, branch->key.from);
        write_address(out, branch->key.to);
        fprintf(out, " %" PRIu64 " 0\n",
                scaled(branch->count, scale)); /* mispredictions are not known */
    }
    vec_each (range, &records->ranges)
        fprintf(out, "%c %" PRIx64 " %" PRIx64 " %" PRIu64 "\n",
                range->key.after_return ? 'f' : 'F', range->key.start, range->key.last,
                scaled(range->count, scale));
}

static uint64_t write_bolt(const struct export_subject *subject, FILE *out)
{
    struct records records = {0};
    add_taken_branches(&records, subject);
    add_runs(&records, subject);
    write_records(&records, subject->scale, out);
    uint64_t count = records.branches.count + records.ranges.count;
    tally_free(&records.branches);
    tally_free(&records.ranges);
    if (count && !debuginfo_module(subject->debuginfo, subject->binary))
        subject->warn(
            "the recorded build of %s is not there, so BOLT may report mismatching traces; "
            "name a copy of it with --module",
            subject->binary->path);
    return count;
}

const struct export_format bolt_format = {
    .name = "bolt", .is_of_one_module = true, .has_counts = true, .write = write_bolt};

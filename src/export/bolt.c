/* BOLT's pre-aggregated profile, for `llvm-bolt -pa`. It allows no comments and no blank lines. */
#include "export/export.h"
#include "profile/plt.h"

#include <inttypes.h>
#include <string.h>

/* Stands for every address in other binaries, which BOLT would otherwise credit to this one. */
#define OUTSIDE UINT64_MAX

struct branch_record {
    struct branch_key {
        addr_t from;
        addr_t to;
    } key;
    uint64_t count;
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

static uint64_t write_branches(const struct profile *profile, const struct binary *binary,
                               FILE *out)
{
    TALLY(struct branch_record) records = {0};
    vec_each (edge, &profile->edges) {
        struct branch_key key = {in_binary(edge->key.from, binary),
                                 in_binary(edge->key.to, binary)};
        if (edge->key.transfer != TRANSFER_NOT_TAKEN && (key.from != OUTSIDE || key.to != OUTSIDE))
            tally_get(&records, &key)->count += edge->count;
    }
    vec_each (record, &records) {
        fputc('B', out);
        write_address(out, record->key.from);
        write_address(out, record->key.to);
        fprintf(out, " %" PRIu64 " 0\n", record->count); /* mispredictions are not known */
    }
    uint64_t count = records.count;
    tally_free(&records);
    return count;
}

/* Every program that GCC links has these two, which run once. Without relocations BOLT cannot follow
 * their indirect jumps. */
static bool is_start_up_stub(struct location location)
{
    const char *symbol = function_at(location).symbol;
    return symbol && (!strcmp(symbol, "register_tm_clones") || !strcmp(symbol, "deregister_tm_clones"));
}

static uint64_t write_ranges(const struct profile *profile, const struct binary *binary, FILE *out)
{
    AUTO(plt_drop) struct plt plt = plt_survey(profile);
    uint64_t count = 0;
    vec_each (run, &profile->runs) {
        /* BOLT has no control-flow graph for stubs, and would call their ranges mismatches. */
        struct location start = {run->key.binary, run->key.start};
        if (start.binary != binary || plt_holds(&plt, start) || is_start_up_stub(start))
            continue;
        fprintf(out, "%c %" PRIx64 " %" PRIx64 " %" PRIu64 "\n", run->key.after_return ? 'f' : 'F',
                run->key.start, run->key.last, run->count);
        count++;
    }
    return count;
}

static uint64_t write_bolt(const struct profile *profile, const struct binary *binary, FILE *out)
{
    uint64_t branches = write_branches(profile, binary, out);
    return branches + write_ranges(profile, binary, out);
}

const struct export_format bolt_format = {.name = "bolt", .write = write_bolt};

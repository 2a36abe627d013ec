#include "base/clock.h"
#include "fleet/fleet.h"
#include "fleet/rows.h"
#include "profile/scale.h"

#include <inttypes.h>

#define BATCH_COLUMNS "service String, time DateTime, host String, batch UInt64, "
#define BY_BATCH                                                                                \
    ") ENGINE = ReplacingMergeTree PARTITION BY toYYYYMM(time) ORDER BY (service, time, host, " \
    "batch"

/* No table's key has its last column. A request that is cut off can end in half a value there. */
static const char *const tables[] = {
    "CREATE TABLE IF NOT EXISTS perch_code (build_id String, kind String, address UInt64, "
    "size UInt64, branch UInt8, branch_size UInt8, target UInt64, function UInt64, content String) "
    "ENGINE = ReplacingMergeTree ORDER BY (build_id, kind, address, size, branch)",

    "CREATE TABLE IF NOT EXISTS perch_modules (build_id String, cpu String, address UInt64, "
    "size UInt64, file_offset UInt64, first_load UInt64, path String) "
    "ENGINE = ReplacingMergeTree ORDER BY (build_id, address, size)",

    "CREATE TABLE IF NOT EXISTS perch_edges (" BATCH_COLUMNS "build_id String, address UInt64, "
    "kind String, to_build_id String, to_address UInt64, executions UInt64, estimate "
    "UInt64" BY_BATCH ", build_id, address, kind, to_build_id, to_address)",

    "CREATE TABLE IF NOT EXISTS perch_batches (" BATCH_COLUMNS "seconds UInt32, scale Float64, "
    "lost UInt64, branches UInt64" BY_BATCH ")",
};

struct error *fleet_create_tables(struct clickhouse *server)
{
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        TRY(clickhouse_tell(server, statement_of(tables[i])));
    return NULL;
}

struct sender {
    const struct fleet_batch *batch;
    const struct catalog *catalog;
    struct merger_source source;
    char **identities; /* by the binary's index, and one for the unknown */
    struct wire_out out;
};

static void put_field(struct sender *s, const char *text)
{
    rows_put_text(&s->out, text);
    vec_push(&s->out, '\t');
}

static void put_batch_columns(struct sender *s)
{
    put_field(s, s->batch->service);
    rows_print(&s->out, "%010" PRIu64 "\t", s->source.time.start / SECOND);
    put_field(s, s->batch->host);
    rows_print(&s->out, "%" PRIu64 "\t", trace_origin(s->batch->trace));
}

static bool has_run(const struct profile *profile, const struct binary *binary,
                    const struct trace_block *block)
{
    struct location branch = {binary, block->start + block->size - block->branch_size};
    size_t edge = profile_first_edge(profile, branch);
    return edge < profile->edges.count &&
           location_equal(profile->edges.items[edge].key.from, branch);
}

static void put_code_of(struct sender *s, const struct binary *binary)
{
    vec_each (symbol, &binary->symbols) {
        put_field(s, s->identities[binary->index]);
        rows_print(&s->out, "symbol\t%" PRIu64 "\t%" PRIu64 "\t0\t0\t0\t0\t", symbol->range.start,
                   range_size(symbol->range));
        rows_put_text(&s->out, symbol->text);
        vec_push(&s->out, '\n');
    }
    vec_each (block, &binary->blocks) {
        if (block->kind != BRANCH_NONE && !has_run(s->batch->profile, binary, block))
            continue;
        const struct span *function = spans_find(&binary->functions, block->start);
        put_field(s, s->identities[binary->index]);
        rows_print(&s->out, "block\t%" PRIu64 "\t%u\t%d\t%u\t%" PRIu64 "\t%" PRIu64 "\t",
                   block->start, block->size, block->kind, block->branch_size,
                   branch_is_direct(block->kind) ? block->target : 0,
                   function ? function->number : block->start);
        rows_put_hex(&s->out, (struct bytes){block->bytes, block->size});
        vec_push(&s->out, '\n');
    }
}

static void put_code(struct sender *s)
{
    vec_each (binary, &s->catalog->binaries)
        put_code_of(s, *binary);
}

static void put_modules(struct sender *s)
{
    vec_each (each, &s->catalog->binaries) {
        const struct binary *binary = *each;
        put_field(s, s->identities[binary->index]);
        put_field(s, binary->cpu);
        rows_print(&s->out, "%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t",
                   binary->mapped.start, range_size(binary->mapped), binary->file_offset,
                   binary->first_load);
        rows_put_text(&s->out, binary->path);
        vec_push(&s->out, '\n');
    }
}

static void put_edges(struct sender *s)
{
    vec_each (edge, &s->batch->profile->edges) {
        const struct edge_key *key = &edge->key;
        put_batch_columns(s);
        put_field(s, s->identities[key->from.binary->index]);
        rows_print(&s->out, "%" PRIu64 "\t%s\t", key->from.address,
                   transfer_name((enum transfer)key->transfer));
        put_field(s, s->identities[key->to.binary->index]);
        rows_print(&s->out, "%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\n", key->to.address, edge->count,
                   scaled(edge->count, s->source.scale));
    }
}

static void put_batch(struct sender *s)
{
    put_batch_columns(s);
    rows_print(&s->out, "%" PRIu64 "\t%.17g\t%" PRIu64 "\t%" PRIu64 "\n",
               (range_size(s->source.time) + SECOND - 1) / SECOND, s->source.scale, s->source.lost,
               s->batch->profile->branches);
}

static struct error *insert_all(struct clickhouse *server, struct sender *s)
{
    static const struct {
        const char *table;
        void (*put_rows)(struct sender *s);
    } inserts[] = {
        {"perch_modules", put_modules},
        {"perch_code", put_code},
        {"perch_edges", put_edges},
        {"perch_batches", put_batch},
    };
    for (size_t i = 0; i < COUNT_OF(inserts); i++) {
        s->out.count = 0;
        rows_print(&s->out, "INSERT INTO %s FORMAT TabSeparated\n", inserts[i].table);
        inserts[i].put_rows(s);
        TRY(clickhouse_tell(server, wire_written(&s->out)));
    }
    return NULL;
}

struct error *fleet_send(struct clickhouse *server, const struct fleet_batch *batch)
{
    const struct catalog *catalog = &batch->trace->catalog;
    AUTO(mem_drop) char **identities = mem_zeroed(catalog->binaries.count + 1, sizeof *identities);
    vec_each (binary, &catalog->binaries)
        identities[(*binary)->index] = binary_identity(*binary, trace_origin(batch->trace));
    identities[catalog->unknown.index] = text_copy("");

    struct sender sender = {
        batch, catalog, merger_source_of(batch->trace, batch->profile), identities, {0}};
    struct error *error = insert_all(server, &sender);
    vec_free(&sender.out);
    for (size_t i = 0; i <= catalog->binaries.count; i++)
        free(identities[i]);
    return error;
}

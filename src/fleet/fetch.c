#include "base/clock.h"
#include "fleet/fleet.h"
#include "fleet/rows.h"

#include <inttypes.h>

static void put_choice(struct wire_out *sql, const char *column, const name_list *names)
{
    vec_each (name, names) {
        if (name == names->items)
            rows_print(sql, " AND %s IN ('", column);
        else
            rows_print(sql, "', '");
        rows_put_text(sql, *name);
    }
    rows_print(sql, "%s", names->count ? "')" : "");
}

/* The caller frees it. */
static char *condition_of(const struct fleet_query *query)
{
    struct wire_out sql = {0};
    rows_print(&sql, "time >= toDateTime(%" PRIu64 ")",
               MIN(query->time.start / SECOND, UINT32_MAX));
    if (query->time.end / SECOND < UINT32_MAX)
        rows_print(&sql, " AND time < toDateTime(%" PRIu64 ")",
                   (query->time.end + SECOND - 1) / SECOND);
    put_choice(&sql, "host", query->hosts);
    put_choice(&sql, "service", query->services);
    vec_push(&sql, 0);
    return (char *)sql.items;
}

static void take_batches(struct merger *merger, struct rows *rows)
{
    struct merger_source source;
    source.recordings = rows_get_number(rows);
    source.lost = rows_get_number(rows);
    source.time.start = rows_get_number(rows) * SECOND;
    source.time.end = rows_get_number(rows) * SECOND;
    source.branches = rows_get_real(rows);
    source.scale = rows_get_real(rows) / MAX(source.branches, 1.0);
    merger_add_source(merger, source);
}

static struct range get_range(struct rows *rows)
{
    addr_t start = rows_get_number(rows);
    return (struct range){start, start + rows_get_number(rows)};
}

static void take_module(struct merger *merger, struct rows *rows)
{
    const char *identity = rows_get_text(rows);
    struct binary model = {.build_id = strchr(identity, ':') ? "" : identity,
                           .fingerprint = identity_fingerprint(identity)};
    model.cpu = rows_get_text(rows);
    model.mapped = get_range(rows);
    model.file_offset = rows_get_number(rows);
    model.first_load = rows_get_number(rows);
    model.path = rows_get_text(rows);
    struct binary *binary = merger_find_binary(merger, identity);
    if (binary)
        merger_describe(merger, binary, &model);
}

static struct location get_location(struct merger *merger, struct rows *rows)
{
    const char *identity = rows_get_text(rows);
    const struct binary *binary = *identity ? merger_binary(merger, identity) : &merger->unknown;
    return (struct location){binary, rows_get_number(rows)};
}

static void take_edge(struct merger *merger, struct rows *rows)
{
    struct edge_key key = {.from = get_location(merger, rows)};
    const char *kind = rows_get_text(rows);
    while (key.transfer < TRANSFERS &&
           strcmp(kind, transfer_name((enum transfer)key.transfer)) != 0)
        key.transfer++;
    key.to = get_location(merger, rows);
    uint64_t count = rows_get_number(rows);
    uint64_t estimate = rows_get_number(rows);
    rows->bad |= key.transfer == TRANSFERS;
    if (rows->bad)
        return;
    tally_get(&merger->recorded.edges, &key)->count += count;
    tally_get(&merger->estimated.edges, &key)->count += estimate;
}

static void take_code(struct merger *merger, struct rows *rows)
{
    struct binary *binary = merger_find_binary(merger, rows_get_text(rows));
    bool is_symbol = !strcmp(rows_get_text(rows), "symbol");
    struct range range = get_range(rows);
    uint64_t kind = rows_get_number(rows);
    uint64_t branch_size = rows_get_number(rows);
    addr_t target = rows_get_number(rows);
    addr_t function = rows_get_number(rows);
    const char *content = rows_get_text(rows);
    if (!binary || rows->bad)
        return;
    if (is_symbol) {
        spans_add(&binary->symbols, range, texts_keep(&merger->texts, content), 0);
        return;
    }
    AUTO(mem_drop) uint8_t *bytes = mem_zeroed(strlen(content) + 1, 1);
    size_t size = bytes_from_hex(content, bytes, strlen(content));
    if (size != range_size(range) || kind >= BRANCH_KINDS || branch_size > MIN(size, UINT8_MAX) ||
        !kind != !branch_size)
        return;
    binary_add_block(binary,
                     &(struct trace_block){range.start, (uint32_t)size, (uint8_t)branch_size,
                                           (enum branch_kind)kind, target, bytes});
    spans_add(&binary->functions, range, NULL, function);
}

typedef void row_taker(struct merger *merger, struct rows *rows);

/* Takes over the statement. */
static struct error *select_rows(struct clickhouse *server, char *select, row_taker *take,
                                 struct merger *merger)
{
    AUTO(mem_drop) char *statement = text_format("%s FORMAT TabSeparated", select);
    free(select);
    struct wire_out answer = {0};
    struct error *error = clickhouse_ask(server, statement_of(statement), &answer);
    struct rows rows = {.rest = (char *)answer.items};
    while (!error && rows_next(&rows)) {
        take(merger, &rows);
        rows.bad |= !rows.is_row_over;
    }
    vec_free(&answer);
    if (rows.bad)
        return advise(
            fail("the answer of %s is not what perch's tables give", clickhouse_name(server)),
            "check that this is ClickHouse, and the database that the agents send to");
    return error;
}

/* Batches may come in meanwhile, so what edges need is asked for after them. */
struct error *fleet_fetch(struct clickhouse *server, const struct fleet_query *query,
                          struct merger *out)
{
    AUTO(mem_drop) char *condition = condition_of(query);
    TRY(select_rows(
        server,
        text_format(
            "SELECT count(), sum(lost), min(toUInt64(time)), max(toUInt64(time) + seconds), "
            "sum(branches), sum(branches * scale) FROM perch_batches FINAL WHERE %s",
            condition),
        take_batches, out));
    if (!out->recordings)
        return advise(fail("ClickHouse at %s has no such recordings", clickhouse_name(server)),
                      "check --service, --host, --from and --to against the table perch_batches");

    AUTO(mem_drop)
    char *in_batches = text_format(
        "WHERE %s AND batch IN (SELECT batch FROM perch_batches WHERE %s)", condition, condition);
    TRY(select_rows(server,
                    text_format("SELECT build_id, address, kind, to_build_id, to_address, "
                                "sum(executions), sum(estimate) FROM perch_edges FINAL %s "
                                "GROUP BY build_id, address, kind, to_build_id, to_address",
                                in_batches),
                    take_edge, out));

    AUTO(mem_drop)
    char *of_modules = text_format("WHERE build_id IN (SELECT DISTINCT arrayJoin([build_id, "
                                   "to_build_id]) FROM perch_edges %s)",
                                   in_batches);
    TRY(select_rows(server,
                    text_format("SELECT build_id, cpu, address, size, file_offset, first_load, "
                                "path FROM perch_modules FINAL %s",
                                of_modules),
                    take_module, out));
    return select_rows(
        server,
        text_format(
            "SELECT build_id, kind, address, size, branch, branch_size, target, function, content "
            "FROM perch_code FINAL %s",
            of_modules),
        take_code, out);
}

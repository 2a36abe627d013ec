/* Profiles of many hosts in ClickHouse. docs/fleet.md describes the tables.
 *
 * A recording is a *batch*, and always gives the same rows. Tables keep one row for each key, and a
 * batch counts once its own row is there, which is sent last. So to send one again is harmless, and
 * one that was cut short is not seen. */
#pragma once

#include "fleet/clickhouse.h"
#include "profile/focus.h"
#include "profile/merger.h"

MUST_USE struct error *fleet_create_tables(struct clickhouse *server);

struct fleet_batch {
    const char *host;
    const char *service;
    const struct trace *trace; /* opened with DETAIL_CODE */
    const struct profile *profile;
};

MUST_USE struct error *fleet_send(struct clickhouse *server, const struct fleet_batch *batch);

/* Empty lists stand for all. */
struct fleet_query {
    const name_list *hosts;
    const name_list *services;
    struct range time; /* in which a batch began, in nanoseconds since 1970 */
};

MUST_USE struct error *fleet_fetch(struct clickhouse *server, const struct fleet_query *query,
                                   struct merger *out);

/* A ClickHouse server, over HTTP or HTTPS. The user and the password may be in the URL, or in
 * CLICKHOUSE_USER and CLICKHOUSE_PASSWORD. No message shows the password. */
#pragma once

#include "base/error.h"
#include "trace/wire.h"

struct clickhouse;

/* Makes no connection yet. */
MUST_USE struct error *clickhouse_open(const char *url, struct clickhouse **out);
void clickhouse_drop(struct clickhouse **server);

/* The URL, fit to be shown. */
const char *clickhouse_name(const struct clickhouse *server);

/* Sends a statement, which its rows may follow. The answer gets a zero byte after its count, and is
 * the caller's to free in any case. */
MUST_USE struct error *clickhouse_ask(struct clickhouse *server, struct bytes statement,
                                      struct wire_out *answer);

/* The same where the answer does not matter. */
MUST_USE struct error *clickhouse_tell(struct clickhouse *server, struct bytes statement);

static inline struct bytes statement_of(const char *text)
{
    return (struct bytes){(const uint8_t *)text, strlen(text)};
}

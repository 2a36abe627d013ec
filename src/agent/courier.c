#include "agent/courier.h"

#include "agent/shelf.h"
#include "fleet/fleet.h"

#include <unistd.h>

static struct error *send_one(const struct agent_settings *settings, struct clickhouse *server,
                              const struct shelved *item)
{
    AUTO(trace_drop) struct trace *trace = NULL;
    struct error *error = trace_open(item->path, DETAIL_CODE, &trace);
    if (error && error->number)
        return error;
    if (error) {
        settings->voice.complain(advise(error, "it is not sent"));
        return NULL;
    }
    AUTO(profile_drop) struct profile *profile = profile_count(trace);
    if (!profile->branches)
        return NULL;
    TRY(fleet_send(server, &(struct fleet_batch){settings->host, item->service, trace, profile}));
    settings->voice.note("%s: sent %s", item->service, basename(item->path));
    return NULL;
}

struct error *courier_deliver(const struct agent_settings *settings, const char *spool)
{
    AUTO(clickhouse_drop) struct clickhouse *server = NULL;
    AUTO(shelf_list_free) struct shelf_list waiting = shelf_list(spool);
    TRY(clickhouse_open(settings->clickhouse, &server));
    TRY(fleet_create_tables(server));
    /* One that the server refuses must not hold up the others. */
    AUTO(error_drop) struct error *failure = NULL;
    vec_each (item, &waiting) {
        struct error *error = send_one(settings, server, item);
        if (!error && unlink(item->path))
            error = advise(fail_errno("cannot remove %s", item->path),
                           "it has been sent; remove it by hand");
        if (!error)
            continue;
        error_free(failure);
        failure = error;
        TRY(fleet_create_tables(server)); /* is it still there? */
    }
    return TAKE(failure);
}

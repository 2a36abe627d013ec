#include "fleet/clickhouse.h"

#include "base/library.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>

#define LARGEST_ANSWER MIB(2048)
#define URL_REMEDY "give one like http://db.example:8123 or https://db.example:8443/?database=perch"

enum {
    CONNECT_SECONDS = 10,
    SILENT_SECONDS = 300,
    SHOWN_OF_AN_ANSWER = 400,
};

struct clickhouse {
    void *library;
    CURLU *url;
    CURL *transfer;
    char *name;
    char problem[CURL_ERROR_SIZE];
};

#define CURL_CALL(server, name, ...) (LIBRARY_FUNCTION((server)->library, curl_##name))(__VA_ARGS__)
#define SET(server, option, value) \
    CURL_CALL(server, easy_setopt, (server)->transfer, CURLOPT_##option, value)

static char *part_of(struct clickhouse *server, CURLUPart which)
{
    char *part = NULL;
    CURL_CALL(server, url_get, server->url, which, &part, CURLU_DEFAULT_PORT);
    char *copy = text_copy(part ? part : "");
    CURL_CALL(server, free, part);
    return copy;
}

static struct error *parse_url(struct clickhouse *server, const char *url)
{
    if (CURL_CALL(server, url_set, server->url, CURLUPART_URL, url, 0))
        return advise(fail("the value of --clickhouse is no URL"), URL_REMEDY);
    AUTO(mem_drop) char *scheme = part_of(server, CURLUPART_SCHEME);
    AUTO(mem_drop) char *host = part_of(server, CURLUPART_HOST);
    AUTO(mem_drop) char *port = part_of(server, CURLUPART_PORT);
    if (strcmp(scheme, "http") != 0 && strcmp(scheme, "https") != 0)
        return advise(fail("perch talks to ClickHouse only over HTTP and HTTPS"), URL_REMEDY);
    server->name = text_format("%s://%s:%s", scheme, host, port);
    /* Or an error could come in the middle of an answer that has the status of a good one. */
    CURL_CALL(server, url_set, server->url, CURLUPART_QUERY, "wait_end_of_query=1",
              CURLU_APPENDQUERY);
    return NULL;
}

static size_t collect(char *data, size_t size, size_t count, void *context)
{
    struct wire_out *answer = context;
    if (answer->count > LARGEST_ANSWER)
        return 0;
    wire_put_raw(answer, (struct bytes){(const uint8_t *)data, size * count});
    return size * count;
}

struct error *clickhouse_open(const char *url, struct clickhouse **out)
{
    AUTO(clickhouse_drop) struct clickhouse *server = NEW(struct clickhouse);
    server->library = dlopen("libcurl-gnutls.so.4", RTLD_LAZY);
    if (!server->library && !(server->library = dlopen("libcurl.so.4", RTLD_LAZY)))
        return advise(fail("cannot load libcurl: %s", dlerror()),
                      "install libcurl3-gnutls or libcurl4");
    server->url = CURL_CALL(server, url, );
    server->transfer = CURL_CALL(server, easy_init, );
    if (!server->url || !server->transfer)
        abort();
    TRY(parse_url(server, url));

    SET(server, CURLU, server->url);
    SET(server, USERAGENT, "perch/" PERCH_VERSION);
    SET(server, ERRORBUFFER, server->problem);
    SET(server, WRITEFUNCTION, collect);
    SET(server, NOSIGNAL, 1L);
    SET(server, CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    SET(server, LOW_SPEED_LIMIT, 1L);
    SET(server, LOW_SPEED_TIME, (long)SILENT_SECONDS);
    const char *user = getenv("CLICKHOUSE_USER");
    const char *password = getenv("CLICKHOUSE_PASSWORD");
    if (user || password) {
        SET(server, USERNAME, user ? user : "default");
        SET(server, PASSWORD, password ? password : "");
    }
    *out = TAKE(server);
    return NULL;
}

void clickhouse_drop(struct clickhouse **server)
{
    struct clickhouse *s = TAKE(*server);
    if (s && s->library) {
        CURL_CALL(s, easy_cleanup, s->transfer);
        CURL_CALL(s, url_cleanup, s->url);
        free(s->name);
    }
    free(s);
}

const char *clickhouse_name(const struct clickhouse *server)
{
    return server->name;
}

static struct error *refusal(const struct clickhouse *server, long status, const char *answer)
{
    AUTO(mem_drop) char *shown = text_format("%.*s", SHOWN_OF_AN_ANSWER, answer);
    shown[strcspn(shown, "\n")] = '\0';
    struct error *error = fail("ClickHouse at %s answers %ld: %s", server->name, status, shown);
    if (strstr(answer, "Code: 60"))
        return advise(error,
                      "no agent has sent anything to this database; see `perch agent --help`");
    return advise(error, "check the URL, and CLICKHOUSE_USER and CLICKHOUSE_PASSWORD");
}

struct error *clickhouse_ask(struct clickhouse *server, struct bytes statement,
                             struct wire_out *answer)
{
    SET(server, POSTFIELDSIZE_LARGE, (curl_off_t)statement.size);
    SET(server, POSTFIELDS, statement.data);
    SET(server, WRITEDATA, answer);
    server->problem[0] = '\0';
    CURLcode result = CURL_CALL(server, easy_perform, server->transfer);
    vec_push(answer, 0);
    if (--answer->count > LARGEST_ANSWER)
        return advise(fail("the answer of ClickHouse at %s is too large", server->name),
                      "choose less with --service, --host, --from or --to");
    if (result != CURLE_OK)
        return advise(
            fail("no answer from ClickHouse at %s: %s", server->name,
                 *server->problem ? server->problem : CURL_CALL(server, easy_strerror, result)),
            "check that it runs, and that this is its port for HTTP");
    long status = 0;
    CURL_CALL(server, easy_getinfo, server->transfer, CURLINFO_RESPONSE_CODE, &status);
    return status == 200 ? NULL : refusal(server, status, (const char *)answer->items);
}

struct error *clickhouse_tell(struct clickhouse *server, struct bytes statement)
{
    struct wire_out answer = {0};
    struct error *error = clickhouse_ask(server, statement, &answer);
    if (!error && answer.count)
        error =
            advise(fail("%s does not answer as ClickHouse does", server->name), "check the URL");
    vec_free(&answer);
    return error;
}

#include "library/interface.h"

#include "base/texts.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct perch_error {
    char *cause;
    char *remedy;
};

const char *perch_version(void)
{
    return PERCH_VERSION;
}

struct perch_error *error_publish(struct error *error)
{
    if (!error)
        return NULL;
    struct perch_error *result = NEW(struct perch_error);
    result->cause = text_printable(error->message);
    result->remedy = text_printable(error->remedy ? error->remedy : "");
    error_free(error);
    return result;
}

const char *perch_error_cause(const struct perch_error *error)
{
    return error->cause;
}

const char *perch_error_remedy(const struct perch_error *error)
{
    return error->remedy;
}

void perch_error_free(struct perch_error *error)
{
    if (!error)
        return;
    free(error->cause);
    free(error->remedy);
    free(error);
}

struct error *sized_copy(void *out, size_t size, const void *given, const char *name)
{
    const uint64_t largest = KIB(4);
    uint64_t given_size = given ? *(const uint64_t *)given : 0;
    if (!given_size || given_size % sizeof(uint64_t) || given_size > largest)
        return advise(fail("struct %s has a size of %" PRIu64, name, given_size),
                      "set its first member to sizeof(struct %s)", name);
    for (size_t i = size; i < given_size; i++)
        if (((const uint8_t *)given)[i])
            return advise(
                fail("struct %s has a member that libperch " PERCH_VERSION " lacks", name),
                "leave that zero, or install a later libperch");
    memset(out, 0, size);
    memcpy(out, given, MIN(size, given_size));
    return NULL;
}

#include "export/export.h"

static const struct export_format *const formats[] = {&bolt_format};

struct error *export_find_format(const char *name, const struct export_format **out)
{
    AUTO(mem_drop) char *known = text_copy("");
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (strcmp(formats[i]->name, name) == 0) {
            *out = formats[i];
            return NULL;
        }
        AUTO(mem_drop) char *before = known;
        known = text_format("%s%s%s", before, i ? ", " : "", formats[i]->name);
    }
    return advise(fail("unknown format '%s'", name), "the formats are: %s", known);
}

#include "export/export.h"

static const struct export_format *const formats[] = {
    &bolt_format,     &llvm_format,      &gcc_format,   &pprof_format, &folded_format,
    &perfetto_format, &callgrind_format, &drcov_format, &lcov_format,
};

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

char *export_remark(const struct export_subject *subject)
{
    if (subject->trace->reads_estimates)
        return text_copy("counts are estimates: those of samples, each times its own factor");
    if (subject->scale == 1)
        return NULL;
    return text_format("counts are estimates: those of a sample, times %.4g", subject->scale);
}

void export_put_text(FILE *out, const char *text)
{
    AUTO(mem_drop) char *printable = text_printable(text);
    fputs(printable, out);
}

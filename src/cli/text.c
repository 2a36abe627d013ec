/* Numbers, made fit for people to read. */
#include "base/clock.h"
#include "cli/cli.h"

#include <stdio.h>

struct unit {
    uint64_t size;
    const char *suffix;
};

/* In the largest of the units, which ascend, with a decimal where it adds something. */
static struct cli_quantity in_units(uint64_t amount, const struct unit *units, size_t unit_count)
{
    const struct unit *unit = units;
    while (unit + 1 < units + unit_count && (double)amount >= 0.9995 * (double)unit[1].size)
        unit++;
    double value = (double)amount / (double)unit->size;
    bool is_whole = value >= 99.95 || (uint64_t)(value * 10 + 0.5) % 10 == 0;

    struct cli_quantity quantity;
    snprintf(quantity.text, sizeof quantity.text, "%.*f%s", is_whole ? 0 : 1, value, unit->suffix);
    return quantity;
}

struct cli_quantity cli_size(uint64_t bytes)
{
    static const struct unit units[] = {
        {1, " B"}, {KIB(1), " KiB"}, {MIB(1), " MiB"}, {MIB(1024), " GiB"}};
    return in_units(bytes, units, COUNT_OF(units));
}

struct cli_quantity cli_duration(uint64_t ns)
{
    static const struct unit units[] = {
        {1, " ns"}, {MICROSECOND, " us"}, {MILLISECOND, " ms"}, {SECOND, " s"}};
    return in_units(ns, units, COUNT_OF(units));
}

struct cli_quantity cli_count(uint64_t count)
{
    static const struct unit units[] = {
        {1, ""}, {1000000, " million"}, {1000000000, " billion"}, {1000000000000, " trillion"}};
    return in_units(count, units, COUNT_OF(units));
}

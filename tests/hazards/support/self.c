#include "self.h"

#include "check.h"

static bool file_holds(const char *path, const char *text)
{
    char line[512];
    bool found = false;
    FILE *file = fopen(path, "re");
    CHECK(file);
    while (!found && fgets(line, sizeof line, file))
        found = strstr(line, text);
    CHECK(fclose(file) == 0);
    return found;
}

bool self_has_cache(void)
{
    return file_holds("/proc/self/maps", "memfd:perch");
}

bool self_is_untraced(void)
{
    return file_holds("/proc/self/status", "TracerPid:\t0\n");
}

bool self_is_between_windows(void)
{
    return self_has_cache() && self_is_untraced();
}

#include "target/cgroup.h"

#include "base/file.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define MOUNTS "/sys/fs/cgroup"

/* The names of one version's files for memory. */
struct accounting {
    const char *controller; /* empty for version 2 */
    const char *limit;
    const char *usage;
    const char *cached[2];
};

static const struct accounting versions[] = {
    {"", "memory.max", "memory.current", {"\nactive_file ", "\ninactive_file "}},
    {"memory",
     "memory.limit_in_bytes",
     "memory.usage_in_bytes",
     {"\ntotal_active_file ", "\ntotal_inactive_file "}},
};

static char *read_in(const char *folder, const char *name)
{
    AUTO(mem_drop) char *path = text_format("%s/%s", folder, name);
    AUTO(fd_drop) int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? NULL : file_read_text(fd, NULL);
}

/* From the text of /proc/PID/cgroup. NULL if the process is in no such hierarchy. */
static char *folder_of(const char *groups, const char *controller)
{
    AUTO(mem_drop) char *label = text_format(":%s:/", controller);
    const char *path = groups ? strstr(groups, label) : NULL;
    if (!path)
        return NULL;
    path += strlen(label);
    bool is_beside_old = !controller[0] && !access(MOUNTS "/unified/cgroup.procs", F_OK);
    return text_format(MOUNTS "/%s/%.*s/", is_beside_old ? "unified" : controller,
                       (int)strcspn(path, "\n"), path);
}

static uint64_t spare_in(const char *folder, const struct accounting *names)
{
    /* Version 1 has a huge number for no limit, and version 2 has "max". */
    const uint64_t huge = UINT64_C(1) << 60;
    AUTO(mem_drop) char *limit_text = read_in(folder, names->limit);
    uint64_t limit = limit_text ? strtoull(limit_text, NULL, 10) : 0;
    if (!limit || limit > huge)
        return NO_MEMORY_LIMIT;

    AUTO(mem_drop) char *usage = read_in(folder, names->usage);
    AUTO(mem_drop) char *details = read_in(folder, "memory.stat");
    for (size_t i = 0; details && i < COUNT_OF(names->cached); i++)
        limit += text_number_after(details, names->cached[i], 10);
    return limit - MIN(limit, usage ? strtoull(usage, NULL, 10) : 0);
}

/* A folder ends in a slash. False at the top. */
static bool go_up(char *folder)
{
    *strrchr(folder, '/') = '\0';
    strrchr(folder, '/')[1] = '\0';
    return strlen(folder) >= sizeof MOUNTS;
}

uint64_t cgroup_spare_memory(const struct process *process, uint64_t own_need)
{
    AUTO(mem_drop) char *groups = process_read_file(process, process->pid, "cgroup", NULL);
    AUTO(mem_drop) char *own_groups = read_in("/proc/self", "cgroup");
    uint64_t least = NO_MEMORY_LIMIT;
    for (const struct accounting *names = versions; names < versions + COUNT_OF(versions);
         names++) {
        AUTO(mem_drop) char *folder = folder_of(groups, names->controller);
        AUTO(mem_drop) char *own_folder = folder_of(own_groups, names->controller);
        for (bool exists = folder; exists; exists = go_up(folder)) {
            uint64_t spare = spare_in(folder, names);
            if (spare != NO_MEMORY_LIMIT && own_folder &&
                !strncmp(own_folder, folder, strlen(folder)))
                spare -= MIN(spare, own_need);
            least = MIN(least, spare);
        }
    }
    return least;
}

static bool says(const char *groups, const char *controller, const char *name, const char *text)
{
    AUTO(mem_drop) char *folder = folder_of(groups, controller);
    AUTO(mem_drop) char *content = folder ? read_in(folder, name) : NULL;
    return content && strstr(content, text);
}

bool cgroup_is_frozen(const struct process *process)
{
    AUTO(mem_drop) char *groups = process_read_file(process, process->pid, "cgroup", NULL);
    return says(groups, "", "cgroup.events", "frozen 1") ||
           says(groups, "", "cgroup.freeze", "1") || says(groups, "freezer", "freezer.state", "FR");
}

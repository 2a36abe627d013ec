#include "agent/service.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/map.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define CGROUPS "/sys/fs/cgroup"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.@"

enum {
    LONGEST_NAME = 100,
    DEEPEST = 64, /* of process trees and of groups */
};

static char *name_after(const char *path)
{
    static const char *const endings[] = {".pid", ".service"};
    size_t end = strlen(path);
    while (end && path[end - 1] == '/')
        end--;
    AUTO(mem_drop) char *trimmed = text_format("%.*s", (int)end, path);
    char *name = text_format("%.*s", LONGEST_NAME, basename(trimmed));
    char *dot = strrchr(name, '.');
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (dot && dot != name && !strcmp(dot, endings[i]))
            *dot = '\0';
    for (char *at = name; *(at += strspn(at, NAME_CHARACTERS));)
        *at = '_';
    return name;
}

struct error *service_parse(enum service_kind kind, const char *text, struct service *out)
{
    size_t length = strspn(text, NAME_CHARACTERS);
    bool has_name = length && length <= LONGEST_NAME && text[length] == '=';
    const char *path = has_name ? text + length + 1 : text;
    bool is_within = kind == SERVICE_CGROUP && strncmp(path, CGROUPS, strlen(CGROUPS)) != 0;
    *out = (struct service){
        .kind = kind,
        .name = has_name ? text_format("%.*s", (int)length, text) : name_after(path),
        .path = text_format("%s%s", is_within ? CGROUPS "/" : "", path),
    };
    if (*path && *out->name && *out->name != '.')
        return NULL;
    service_free(out);
    return advise(fail("'%s' names no service", text), "give a path, or NAME=PATH");
}

void service_free(struct service *service)
{
    free(TAKE(service->name));
    free(TAKE(service->path));
}

/* A program that an upgrade has replaced still counts. */
static bool runs(int proc, const char *pid, const char *wanted)
{
    static const char deleted[] = " (deleted)";
    AUTO(mem_drop) char *link = text_format("%s/exe", pid);
    char path[PATH_MAX] = "";
    ssize_t length = readlinkat(proc, link, path, sizeof path - 1) - (ssize_t)strlen(deleted);
    if (length > 0 && !strcmp(path + length, deleted))
        path[length] = '\0';
    return !strcmp(strchr(wanted, '/') ? path : basename(path), wanted);
}

static void find_by_executable(const char *path, tid_list *out)
{
    AUTO(mem_drop) char *resolved = strchr(path, '/') ? realpath(path, NULL) : NULL;
    DIR *proc = opendir("/proc");
    for (const struct dirent *entry; proc && (entry = readdir(proc));)
        if (isdigit((uint8_t)entry->d_name[0]) &&
            runs(dirfd(proc), entry->d_name, resolved ? resolved : path))
            vec_push(out, (pid_t)strtol(entry->d_name, NULL, 10));
    if (proc)
        closedir(proc);
}

static bool began_before(pid_t pid, time_t moment)
{
    const time_t leeway = 5; /* for the steps of the clock */
    struct lineage lineage;
    time_t boot = (time_t)((clock_read(CLOCK_REALTIME) - clock_read(CLOCK_BOOTTIME)) / SECOND);
    return process_lineage(pid, &lineage) &&
           boot + (time_t)lineage.start_time / sysconf(_SC_CLK_TCK) <= moment + leeway;
}

/* A file that outlives its service may come to name another process. And whoever can write it must
 * not have the agent record the processes of others. */
static void find_by_pid_file(const char *path, tid_list *out)
{
    AUTO(fd_drop) int fd = file_open_regular(path);
    struct stat file;
    struct stat link;
    char text[32] = "";
    if (fd < 0 || fstat(fd, &file) || lstat(path, &link) || read(fd, text, sizeof text - 1) <= 0)
        return;
    long pid = strtol(text, NULL, 10);
    AUTO(process_close) struct process process = NO_PROCESS;
    struct thread_status status;
    if (pid <= 0 || pid > INT_MAX || !succeeded(process_open((pid_t)pid, &process)) ||
        !process_thread_status(&process, process_live_thread(&process), &status))
        return;
    if ((!file.st_uid || file.st_uid == status.uid) &&
        (!link.st_uid || link.st_uid == status.uid) && began_before((pid_t)pid, file.st_mtime))
        vec_push(out, (pid_t)pid);
}

static void find_by_cgroup(const char *path, unsigned depth, tid_list *out)
{
    DIR *group = depth < DEEPEST ? opendir(path) : NULL;
    if (!group)
        return;
    AUTO(fd_drop) int fd = openat(dirfd(group), "cgroup.procs", O_RDONLY | O_CLOEXEC);
    AUTO(mem_drop) char *text = fd < 0 ? NULL : file_read_text(fd, NULL);
    for (char *rest = text; rest;) {
        pid_t pid = (pid_t)strtol(strsep(&rest, "\n"), NULL, 10);
        if (pid > 0)
            vec_push(out, pid);
    }
    for (const struct dirent *entry; (entry = readdir(group));) {
        AUTO(mem_drop) char *inner = text_format("%s/%s", path, entry->d_name);
        if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
            strcmp(entry->d_name, "..") != 0)
            find_by_cgroup(inner, depth + 1, out);
    }
    closedir(group);
}

static bool is_root_of(const struct map *members, pid_t pid)
{
    struct lineage lineage = {.parent = pid};
    if (pid == getpid() || !process_lineage(pid, &lineage))
        return false;
    for (unsigned depth = 0; depth < DEEPEST && lineage.parent > 0; depth++) {
        if (lineage.parent == getpid() || map_get(members, (uint64_t)lineage.parent))
            return false;
        if (!process_lineage(lineage.parent, &lineage))
            break;
    }
    return true;
}

void service_find(const struct service *service, tid_list *out)
{
    AUTO(tid_list_free) tid_list all = {0};
    if (service->kind == SERVICE_EXECUTABLE)
        find_by_executable(service->path, &all);
    else if (service->kind == SERVICE_PID_FILE)
        find_by_pid_file(service->path, &all);
    else
        find_by_cgroup(service->path, 0, &all);

    AUTO(map_free) struct map members = {0};
    vec_each (pid, &all)
        map_set(&members, (uint64_t)*pid, true);
    vec_each (pid, &all)
        if (is_root_of(&members, *pid))
            vec_push(out, *pid);
}

#include "target/jit_files.h"

#include "base/clock.h"
#include "base/file.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#define MOST_AT_ONCE MIB(4)

enum {
    HASHED = 64
};

/* The last of a process's ids is the one in its own namespace. */
static void get_to_know(struct jit_files *files, const struct process *process)
{
    AUTO(mem_drop) char *status = process_read_file(process, process->pid, "status", NULL);
    struct lineage lineage = {0};
    files->own_pid = process->pid;
    char *next = status ? strstr(status, "\nNSpid:") : NULL;
    for (next = next ? strchr(next, '\t') : NULL; next && *next == '\t';)
        files->own_pid = (pid_t)strtol(next, &next, 10);
    files->owner = status ? (uid_t)text_number_after(status, "\nUid:", 10) : 0;
    process_lineage(process->pid, &lineage);
    uint64_t booted_at = (clock_read(CLOCK_REALTIME) - clock_read(CLOCK_BOOTTIME)) / SECOND;
    files->started_at = booted_at + lineage.start_time / (uint64_t)sysconf(_SC_CLK_TCK);
}

/* Anyone can write to /tmp, and an earlier process may have had the same id. */
static int open_map(const struct jit_files *files, const struct process *process)
{
    AUTO(mem_drop) char *path = text_format("/tmp/perf-%d.map", files->own_pid);
    struct open_how how = {.flags = O_PATH | O_NOFOLLOW | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    AUTO(fd_drop) int handle = (int)syscall(SYS_openat2, process->root, path, &how, sizeof how);
    struct stat status;
    if (handle < 0 || fstat(handle, &status) || !S_ISREG(status.st_mode) || status.st_nlink > 1 ||
        status.st_uid != files->owner || (uint64_t)status.st_mtime + 1 < files->started_at)
        return -1;
    AUTO(mem_drop) char *own_path = text_format("/proc/self/fd/%d", handle);
    return open(own_path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

/* A compiler maps its dump, so that perf hears of it. */
static int open_dump(const struct process *process, const struct maps *maps)
{
    vec_each (mapping, &maps->list)
        if (mapping->executable && !fnmatch("*/jit-*.dump", mapping->name, 0))
            return maps_open_file(process, mapping);
    return -1;
}

static void take(struct jit_file *file, int fd)
{
    *file = (struct jit_file){.is_open = fd >= 0, .fd = fd};
}

static uint64_t hash_before(const struct jit_file *file)
{
    uint8_t bytes[HASHED];
    size_t size = MIN(file->offset, sizeof bytes);
    ssize_t got = pread(file->fd, bytes, size, (off_t)(file->offset - size));
    return XXH3_64bits(bytes, (size_t)MAX(got, 0));
}

static bool read_on(struct jit_file *file, bool is_map, jit_name_list *out)
{
    struct stat status;
    if (!file->is_open || fstat(file->fd, &status) || (uint64_t)status.st_size == file->offset)
        return false;
    if (is_map && file->offset && hash_before(file) != file->last_hash)
        file->offset = 0;
    size_t size =
        MIN((uint64_t)status.st_size - MIN((uint64_t)status.st_size, file->offset), MOST_AT_ONCE);
    AUTO(mem_drop) uint8_t *buffer = mem_resize(NULL, size + 1, 1);
    struct bytes bytes = {buffer,
                          (size_t)MAX(pread(file->fd, buffer, size, (off_t)file->offset), 0)};
    buffer[bytes.size] = 0;
    uint64_t used =
        is_map ? jit_names_parse_map(bytes, out) : jit_names_parse_dump(bytes, !file->offset, out);
    file->offset += used;
    file->last_hash = is_map ? hash_before(file) : 0;
    return used && bytes.size == MOST_AT_ONCE;
}

/* Both would tell of the same code, and a dump is written more promptly. */
bool jit_files_read(struct jit_files *files, const struct process *process, const struct maps *maps,
                    jit_name_list *out)
{
    if (!files->own_pid)
        get_to_know(files, process);
    if (!files->dump.is_open)
        take(&files->dump, open_dump(process, maps));
    if (files->dump.is_open)
        return read_on(&files->dump, false, out);
    if (!files->map.is_open)
        take(&files->map, open_map(files, process));
    return read_on(&files->map, true, out);
}

void jit_files_close(struct jit_files *files)
{
    if (files->map.is_open)
        close(files->map.fd);
    if (files->dump.is_open)
        close(files->dump.fd);
    *files = (struct jit_files){0};
}

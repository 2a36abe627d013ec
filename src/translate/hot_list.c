#include "translate/hot_list.h"

#include "runtime/abi.h"

#include <dirent.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

#define MAGIC UINT64_C(0x0100746f68637270)
#define SUFFIX ".hot"

enum {
    MAX_AGE_S = 30 * 24 * 60 * 60
};

struct header {
    uint64_t magic;
    uint64_t checksum; /* of the entries, seeded with the build id's */
};

static bool is_own(const struct stat *status)
{
    return status->st_uid == geteuid() && !(status->st_mode & (S_IWGRP | S_IWOTH));
}

/* Under sudo the home may be another user's. Nothing is made there, and no link followed. */
static int open_below(int parent, const char *name, bool create)
{
    struct stat status;
    bool is_trusted = !fstat(parent, &status) && (status.st_uid == geteuid() || !status.st_uid);
    if (create && is_trusted)
        mkdirat(parent, name, S_IRWXU);
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC | (is_trusted ? 0 : O_NOFOLLOW));
}

static int open_caches(bool create)
{
    const char *caches = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    if (caches && caches[0] == '/') {
        AUTO(mem_drop) char *above = text_copy(caches);
        AUTO(mem_drop) char *name = text_copy(caches);
        AUTO(fd_drop) int parent = open(dirname(above), O_PATH | O_DIRECTORY | O_CLOEXEC);
        return open_below(parent, basename(name), create);
    }
    AUTO(fd_drop) int parent = home ? open(home, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    return open_below(parent, ".cache", create);
}

int hot_folder_open(bool create)
{
    AUTO(fd_drop) int caches = open_caches(create);
    int folder = open_below(caches, "perch", create);
    struct stat status;
    if (fstat(folder, &status) || !is_own(&status))
        fd_drop(&folder);
    return folder;
}

static char *file_name(struct bytes build_id)
{
    char *name = mem_zeroed(2 * build_id.size + sizeof SUFFIX, 1);
    for (size_t i = 0; i < build_id.size; i++)
        (void)sprintf(name + 2 * i, "%02x", build_id.data[i]);
    memcpy(name + 2 * build_id.size, SUFFIX, sizeof SUFFIX);
    return name;
}

static uint64_t checksum(struct bytes build_id, const hot_list *list)
{
    return XXH3_64bits_withSeed(list->items, list->count * sizeof *list->items,
                                XXH3_64bits(build_id.data, build_id.size));
}

static bool is_sound(const hot_list *list)
{
    vec_each (entry, list)
        if (entry->arrival >= ARRIVALS || entry->is_indirect > 1)
            return false;
    return true;
}

void hot_list_read(int folder, struct bytes build_id, hot_list *out)
{
    AUTO(mem_drop) char *name = file_name(build_id);
    AUTO(fd_drop) int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    struct header header;
    if (fstat(fd, &status) || !S_ISREG(status.st_mode) || !is_own(&status) ||
        status.st_mtime < time(NULL) - MAX_AGE_S)
        return;
    size_t count = ((size_t)status.st_size - sizeof header) / sizeof *out->items;
    if (count > MAX_HOT_ENTRIES)
        return;
    vec_reserve(out, count);
    out->count = count;
    struct iovec parts[] = {{&header, sizeof header}, {out->items, count * sizeof *out->items}};
    if (readv(fd, parts, COUNT_OF(parts)) != status.st_size || header.magic != MAGIC ||
        header.checksum != checksum(build_id, out) || !is_sound(out))
        out->count = 0;
}

static void make_room(int folder)
{
    DIR *listing = fdopendir(openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!listing)
        return;
    AUTO(mem_drop) char *oldest = NULL;
    time_t oldest_time = 0;
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        struct stat status;
        if (!strstr(entry->d_name, SUFFIX) ||
            fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW))
            continue;
        if (!count++ || status.st_mtime < oldest_time) {
            free(oldest);
            oldest = text_copy(entry->d_name);
            oldest_time = status.st_mtime;
        }
    }
    closedir(listing);
    if (count >= MAX_HOT_LISTS)
        unlinkat(folder, oldest, 0);
}

void hot_list_write(int folder, struct bytes build_id, const hot_list *list)
{
    AUTO(mem_drop) char *name = file_name(build_id);
    AUTO(mem_drop) char *draft = text_format("%s.%d", name, getpid());
    if (faccessat(folder, name, F_OK, 0))
        make_room(folder);
    AUTO(fd_drop)
    int fd = openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    struct header header = {MAGIC, checksum(build_id, list)};
    struct iovec parts[] = {{&header, sizeof header},
                            {list->items, list->count * sizeof *list->items}};
    if (writev(fd, parts, COUNT_OF(parts)) != (ssize_t)(parts[0].iov_len + parts[1].iov_len) ||
        renameat(folder, draft, folder, name))
        unlinkat(folder, draft, 0);
}

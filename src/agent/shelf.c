#include "agent/shelf.h"

#include "base/clock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define PART ".part"
#define ENDING ".trace"
#define TIME_EXAMPLE "20300131T140000.000Z"
#define TIME_PATTERN "[0-9]???????T??????.???Z"
#define OTHER_FOLDER "choose another with --output"

/* An agent that was killed leaves recorders that take a moment to detach. */
static struct error *take_lock(const struct shelf *shelf)
{
    const uint64_t patience = 5 * SECOND;
    for (uint64_t start = clock_now(); flock(shelf->lock, LOCK_EX | LOCK_NB);) {
        if (errno != EWOULDBLOCK)
            return advise(fail_errno("cannot lock %s", shelf->folder), OTHER_FOLDER);
        if (clock_now() - start > patience)
            return advise(fail("another agent is using %s", shelf->folder),
                          "stop that, or " OTHER_FOLDER);
        usleep(50 * 1000);
    }
    return NULL;
}

struct error *shelf_open(const char *folder, bool has_spool, struct shelf *out)
{
    *out = (struct shelf){folder, text_format("%s/spool", folder), has_spool, -1};
    if ((mkdir(folder, S_IRWXU) && errno != EEXIST) || access(folder, W_OK) ||
        (out->lock = open(folder, O_RDONLY | O_DIRECTORY)) < 0 ||
        (has_spool && mkdir(out->spool, S_IRWXU) && errno != EEXIST))
        return advise(fail_errno("cannot keep recordings in %s", folder), OTHER_FOLDER);
    return take_lock(out);
}

void shelf_close(struct shelf *shelf)
{
    fd_drop(&shelf->lock);
    free(TAKE(shelf->spool));
}

char *shelf_new_part(const struct shelf *shelf, const char *service)
{
    struct timespec now = clock_timespec(clock_read(CLOCK_REALTIME));
    struct tm fields;
    char date[sizeof TIME_EXAMPLE];
    strftime(date, sizeof date, "%Y%m%dT%H%M%S", gmtime_r(&now.tv_sec, &fields));
    return text_format("%s/%s-%s.%03dZ" ENDING PART, shelf->folder, service, date,
                       (int)((uint64_t)now.tv_nsec / MILLISECOND));
}

static bool flush(const char *path)
{
    AUTO(fd_drop) int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && !fsync(fd);
}

struct error *shelf_keep(const struct shelf *shelf, const char *part)
{
    AUTO(mem_drop) char *path = text_format("%.*s", (int)(strlen(part) - strlen(PART)), part);
    AUTO(mem_drop) char *spooled = text_format("%s/%s", shelf->spool, basename(path));
    if (!flush(part) ||
        (shelf->has_spool && ((link(part, spooled) && errno != EEXIST) || !flush(shelf->spool))) ||
        rename(part, path))
        return advise(fail_errno("cannot keep %s", path), "make room; the next agent tries again");
    return NULL;
}

static int compare_times(const void *left, const void *right)
{
    return strcmp(((const struct shelved *)left)->time, ((const struct shelved *)right)->time);
}

struct shelf_list shelf_list(const char *folder)
{
    struct shelf_list list = {0};
    DIR *directory = opendir(folder);
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        const char *name = entry->d_name;
        bool is_part = !fnmatch("?*-" TIME_PATTERN ENDING PART, name, 0);
        struct stat status;
        if ((!is_part && fnmatch("?*-" TIME_PATTERN ENDING, name, 0)) ||
            fstatat(dirfd(directory), name, &status, AT_SYMLINK_NOFOLLOW) ||
            !S_ISREG(status.st_mode))
            continue;
        size_t tail = strlen(TIME_EXAMPLE ENDING) + (is_part ? strlen(PART) : 0);
        char *path = text_format("%s/%s", folder, name);
        vec_push(&list,
                 (struct shelved){path, text_format("%.*s", (int)(strlen(name) - tail - 1), name),
                                  path + strlen(path) - tail, (uint64_t)status.st_size, is_part});
    }
    if (directory)
        closedir(directory);
    vec_sort(&list, compare_times);
    return list;
}

void shelf_list_free(struct shelf_list *list)
{
    vec_each (item, list) {
        free(item->path);
        free(item->service);
    }
    vec_free(list);
}

static bool has_namesake(const char *folder, const struct shelved *item)
{
    AUTO(mem_drop) char *path = text_format("%s/%s", folder, basename(item->path));
    return !access(path, F_OK);
}

uint64_t shelf_prune(const struct shelf *shelf, uint64_t most)
{
    AUTO(shelf_list_free) struct shelf_list kept = shelf_list(shelf->folder);
    AUTO(shelf_list_free)
    struct shelf_list spooled =
        shelf->has_spool ? shelf_list(shelf->spool) : (struct shelf_list){0};
    uint64_t size = 0;
    vec_each (item, &kept)
        size += item->size;
    vec_each (item, &spooled)
        size += has_namesake(shelf->folder, item) ? 0 : item->size;
    vec_each (item, &kept)
        if (size > most && !item->is_part && !(spooled.count && has_namesake(shelf->spool, item)) &&
            !unlink(item->path))
            size -= item->size;
    return size;
}

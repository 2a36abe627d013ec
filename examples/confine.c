/* Refuses to open, make, remove or rename files outside some folders:
 *     perch run -t ./confine.so,folders=/tmp/work:/etc:/lib:/usr -- cat /tmp/work/a /root/b
 * A relative path is refused, and so is one with "..".
 *
 * This catches mistakes. It is NO security boundary: symbolic links and io_uring get past it, a
 * thread can change a path after the check, the program can write to the shared memory, and nothing
 * is checked between windows, in gaps or once perch has gone. For that, use Landlock. */
#include <perch/tool.h>

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum {
    NUMBERS = 1024,
    PATH_SIZE = 4096,
};

/* A bit for each argument that is a path. A CPU has only some of these calls. */
static const struct {
    const char *name;
    uint8_t paths;
} calls[] = {
    {"open", 1},   {"creat", 1},    {"openat", 2},  {"openat2", 2},   {"truncate", 1},
    {"mkdir", 1},  {"mkdirat", 2},  {"mknod", 1},   {"mknodat", 2},   {"rmdir", 1},
    {"unlink", 1}, {"unlinkat", 2}, {"rename", 3},  {"renameat", 10}, {"renameat2", 10},
    {"link", 3},   {"linkat", 10},  {"symlink", 2}, {"symlinkat", 4},
};

/* Handlers have no globals, so this is in shared memory. */
struct policy {
    uint8_t paths[NUMBERS];
    char folders[PATH_SIZE];
};

PERCH_HANDLER static bool is_plain(const char *path)
{
    for (const char *c = path; *c; c++)
        if (c[0] == '/' && c[1] == '.' && c[2] == '.' && (c[3] == '/' || !c[3]))
            return false;
    return path[0] == '/';
}

PERCH_HANDLER static bool is_within(const char *path, const char *folders)
{
    for (const char *folder = folders; *folder; folder += *folder == ':') {
        size_t length = 0;
        while (folder[length] && folder[length] != ':')
            length++;
        if (length && !memcmp(path, folder, length) &&
            (folder[length - 1] == '/' || path[length] == '/' || !path[length]))
            return true;
        folder += length;
    }
    return false;
}

PERCH_HANDLER static void check(struct perch_state *state)
{
    const struct policy *policy = perch_shared(state);
    uint64_t number = perch_get(state, PERCH_SYSCALL_NUMBER);
    for (unsigned i = 0; number < NUMBERS && policy->paths[number] >> i; i++) {
        if (!(policy->paths[number] >> i & 1))
            continue;
        char path[PATH_SIZE];
        memset(path, 0, sizeof path);
        perch_read(state, path, perch_get(state, PERCH_SYSCALL_ARGUMENT + i), sizeof path - 1);
        if (!is_plain(path) || !is_within(path, policy->folders)) {
            perch_emit(state, 0, path, sizeof path);
            perch_return(state, (uint64_t)-EACCES);
            return;
        }
    }
}

static void report(const struct perch_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        const struct perch_record *record = &batch->records[i];
        if (memchr(record->words, 0, record->size))
            printf("refused %s\n", perch_escape((const char *)record->words));
    }
}

void perch_tool_start(void)
{
    const char *folders = perch_option("folders");
    if (!folders || folders[0] != '/' || strlen(folders) >= PATH_SIZE) {
        perch_fail("give folders=/ONE:/ANOTHER", "confine needs absolute paths of folders");
        return;
    }
    struct policy *policy = perch_shared_new(sizeof *policy);
    snprintf(policy->folders, sizeof policy->folders, "%s", folders);
    for (uint64_t number = 0; number < NUMBERS; number++)
        for (size_t i = 0; perch_syscall_name(number) && i < sizeof calls / sizeof *calls; i++)
            if (!strcmp(perch_syscall_name(number), calls[i].name))
                policy->paths[number] = calls[i].paths;
    perch_on_syscall(check, NULL);
    perch_on_records(report);
}

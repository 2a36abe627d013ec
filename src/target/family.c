#include "target/family.h"

#include <dirent.h>
#include <unistd.h>

struct newcomer {
    pid_t pid;
    struct lineage lineage;
};

typedef VEC(struct newcomer) newcomer_list;

void family_add(struct family *family, pid_t pid)
{
    struct lineage lineage;
    if (process_lineage(pid, &lineage))
        map_set(&family->members, (uint64_t)pid, lineage.start_time + 1);
}

/* Looks only into folders that it has not seen, and forgets members that are gone. */
static void list_newcomers(struct family *family, DIR *proc, newcomer_list *out)
{
    struct family now = {.outsider = family->outsider, .outsider_adopts = family->outsider_adopts};
    for (const struct dirent *entry; (entry = readdir(proc));) {
        struct newcomer found = {.pid = (pid_t)strtol(entry->d_name, NULL, 10)};
        uint64_t key = (uint64_t)found.pid;
        uint64_t membership = map_get(&family->members, key);
        if (found.pid <= 0)
            continue;
        if (map_get(&family->examined, key) != entry->d_ino + 1) {
            if (!process_lineage(found.pid, &found.lineage))
                continue;
            if (membership != found.lineage.start_time + 1) {
                membership = 0;
                vec_push(out, found);
            }
        }
        map_set(&now.examined, key, entry->d_ino + 1);
        if (membership)
            map_set(&now.members, key, membership);
    }
    family_free(family);
    *family = now;
}

static bool is_member(const struct family *family, pid_t pid)
{
    return map_get(&family->members, (uint64_t)pid);
}

/* All processes of a session descend from its leader, which finds most orphans. */
static bool joins(const struct family *family, const struct newcomer *newcomer)
{
    const struct lineage *lineage = &newcomer->lineage;
    if (newcomer->pid == getpid() || newcomer->pid == family->outsider ||
        is_member(family, newcomer->pid))
        return false;
    if (lineage->parent == family->outsider)
        return family->outsider_adopts;
    return is_member(family, lineage->parent) || is_member(family, lineage->session);
}

void family_find_new(struct family *family, tid_list *out)
{
    newcomer_list newcomers = {0};
    DIR *proc = opendir("/proc");
    if (!proc)
        return;
    list_newcomers(family, proc, &newcomers);
    closedir(proc);

    for (size_t before = SIZE_MAX; before != out->count;) {
        before = out->count;
        vec_each (newcomer, &newcomers) {
            if (!joins(family, newcomer))
                continue;
            map_set(&family->members, (uint64_t)newcomer->pid, newcomer->lineage.start_time + 1);
            vec_push(out, newcomer->pid);
        }
    }
    vec_free(&newcomers);
}

void family_free(struct family *family)
{
    map_free(&family->members);
    map_free(&family->examined);
}

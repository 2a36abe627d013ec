#include "cli/draft.h"

#include "cli/cli.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct error *draft_check_against(const char *output, const char *input)
{
    struct stat a;
    struct stat b;
    if (!input || stat(output, &a) || stat(input, &b) || a.st_dev != b.st_dev ||
        a.st_ino != b.st_ino)
        return NULL;
    return advise(fail("the output would overwrite %s, which is an input", output),
                  "give -o another name");
}

/* Where the file system allows, it has no name until it is whole, so no death leaves it behind. */
static FILE *open_beside(const struct stat *existing, struct draft *draft)
{
    draft->place = existing ? realpath(draft->path, NULL) : text_copy(draft->path);
    if (!draft->place)
        return NULL;
    AUTO(mem_drop) char *temporary = text_format("%s.%d.part", draft->place, getpid());
    AUTO(mem_drop) char *folder = text_copy(temporary);
    int fd = access("/proc/self/fd", F_OK)
                 ? -1
                 : open(dirname(folder), O_TMPFILE | O_WRONLY | O_CLOEXEC, DEFFILEMODE);
    FILE *file = fd < 0 ? fopen(temporary, "wxe") : fdopen(fd, "w");
    if (!file)
        return NULL;
    draft->temporary = TAKE(temporary);
    draft->is_nameless = fd >= 0;
    if (existing)
        fchmod(fileno(file), existing->st_mode & ACCESSPERMS);
    return file;
}

static bool give_name(FILE *file, const char *name)
{
    AUTO(mem_drop) char *link = text_format("/proc/self/fd/%d", fileno(file));
    return !linkat(AT_FDCWD, link, AT_FDCWD, name, AT_SYMLINK_FOLLOW);
}

struct error *draft_open(const char *path, struct draft *out)
{
    struct stat status;
    bool exists = !stat(path, &status);
    *out = (struct draft){.path = path};
    if (!strcmp(path, "-"))
        out->file = stdout;
    else if (exists && (!S_ISREG(status.st_mode) || !status.st_nlink ||
                        !strncmp(path, "/dev/", strlen("/dev/"))))
        out->file = fopen(path, "we");
    else
        out->file = open_beside(exists ? &status : NULL, out);
    return out->file ? NULL
                     : advise(fail_errno("cannot create %s", path), "write elsewhere with -o");
}

struct error *draft_keep(struct draft *draft)
{
    FILE *file = TAKE(draft->file);
    if (file == stdout)
        return cli_flush_output();
    bool has_failed =
        fflush(file) || ferror(file) || (draft->is_nameless && !give_name(file, draft->temporary));
    if (fclose(file) || has_failed || (draft->temporary && rename(draft->temporary, draft->place)))
        return advise(fail_errno("cannot write %s", draft->path),
                      "make room, or write elsewhere with -o");
    free(TAKE(draft->temporary));
    return NULL;
}

void draft_drop(struct draft *draft)
{
    if (draft->file && draft->file != stdout)
        fclose(draft->file);
    if (draft->temporary)
        unlink(draft->temporary);
    free(draft->temporary);
    free(draft->place);
}

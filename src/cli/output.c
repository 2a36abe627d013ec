#include "cli/output.h"

#include "cli/cli.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define REMEDY "choose another place with -o FILE"

static struct error *set_aside(struct output *output)
{
    struct stat status;
    AUTO(mem_drop) char *old_path = text_format("%s.old", output->path);
    AUTO(mem_drop) char *place = text_format("%s.%d", old_path, getpid());
    if (!lstat(old_path, &status) && S_ISDIR(status.st_mode))
        return advise(fail("cannot keep %s as %s, which is a directory", output->path, old_path),
                      REMEDY);
    if (rename(output->path, place))
        return advise(fail_errno("cannot keep %s as %s", output->path, old_path), REMEDY);
    output->set_aside = TAKE(place);
    return NULL;
}

struct error *output_open(const char *path, struct output *out)
{
    struct stat status;
    bool exists = !lstat(path, &status);
    bool is_new = !exists || S_ISREG(status.st_mode);
    *out = (struct output){.path = path, .fd = -1};
    if (exists && is_new)
        TRY(set_aside(out));
    /* /dev/stdout is a link too, to a file that the shell has just emptied. */
    if (!is_new && !stat(path, &status) && S_ISREG(status.st_mode) && status.st_size)
        return advise(fail("%s is a symbolic link to a file with data in it", path),
                      "name that file itself, or " REMEDY);

    out->fd = open(path, O_WRONLY | O_CLOEXEC | (is_new ? O_CREAT | O_EXCL : 0), S_IRUSR | S_IWUSR);
    if (out->fd < 0)
        return advise(fail_errno("cannot write %s", path), REMEDY);
    out->is_new = is_new;
    return NULL;
}

void output_keep(struct output *output)
{
    if (!output->path)
        return;
    AUTO(mem_drop) char *old_path = text_format("%s.old", output->path);
    if (output->set_aside && rename(output->set_aside, old_path))
        cli_warn("the former %s is kept as %s", output->path, output->set_aside);
    free(TAKE(output->set_aside));
    output->is_new = false;
}

void output_close(struct output *output)
{
    fd_drop(&output->fd);
    if (output->is_new)
        unlink(output->path);
    if (output->set_aside && rename(output->set_aside, output->path))
        cli_warn("the former %s is kept as %s", output->path, output->set_aside);
    free(TAKE(output->set_aside));
}

uint64_t output_size(const struct output *output)
{
    struct stat status;
    return !fstat(output->fd, &status) && S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0;
}

#include "cli/caller.h"

#include "base/bulletin.h"
#include "base/texts.h"
#include "control/settings.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static struct bulletin *bulletin;

/* A command must inherit neither the variable nor the file. */
void caller_connect(void)
{
    const char *text = getenv(BULLETIN_VARIABLE);
    int fd = text ? (int)strtol(text, NULL, 10) : -1;
    unsetenv(BULLETIN_VARIABLE);
    struct stat file;
    if (fd <= STDERR_FILENO || fstat(fd, &file) || file.st_size != BULLETIN_SIZE || file.st_nlink)
        return;
    void *memory = mmap(NULL, BULLETIN_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    bulletin = memory == MAP_FAILED ? NULL : memory;
    close(fd);
}

static void post(char *place, const char *text)
{
    AUTO(mem_drop) char *printable = text_printable(text ? text : "");
    (void)snprintf(place, BULLETIN_TEXT, "%s", printable);
}

bool caller_take_outcome(const struct error *error)
{
    if (!bulletin)
        return false;
    if (error && !bulletin->cause[0]) {
        post(bulletin->cause, error->message);
        post(bulletin->remedy, error->remedy);
    }
    bulletin->has_finished = true;
    return true;
}

bool caller_take_warning(const char *text)
{
    static size_t count;
    if (bulletin && count < BULLETIN_WARNINGS)
        post(bulletin->warnings[count++], text);
    return bulletin;
}

void caller_update(const struct progress *progress)
{
    if (!bulletin)
        return;
    bulletin->elapsed = progress->elapsed;
    bulletin->windows = progress->windows;
    bulletin->threads = progress->threads;
    bulletin->gaps = progress->gaps;
    bulletin->target_cpu = progress->target_cpu;
    bulletin->cost = progress->own_cpu + progress->in_target;
    bulletin->has_attached = bulletin->windows > 0;

    /* PR_SET_PDEATHSIG would also go off when only the thread that started perch ends. */
    static bool is_orphan;
    if (!is_orphan && getppid() != bulletin->reader) {
        is_orphan = true;
        kill(getpid(), SIGTERM);
    }
}

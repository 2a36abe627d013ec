#include "library/child.h"

#include "base/file.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define BULLETIN_DESCRIPTOR 3

void word_list_free(word_list *words)
{
    vec_each (word, words)
        free(*word);
    vec_free(words);
}

static char *find_executable(void)
{
    static const char *const places[] = {"perch", "../bin/perch"};
    const char *named = secure_getenv("PERCH");
    if (named && *named)
        return text_copy(named);
    Dl_info library;
    AUTO(mem_drop) char *own = dladdr(places, &library) ? realpath(library.dli_fname, NULL) : NULL;
    for (size_t i = 0; own && i < COUNT_OF(places); i++) {
        AUTO(mem_drop)
        char *path = text_format("%.*s%s", (int)(basename(own) - own), own, places[i]);
        AUTO(fd_drop) int file = file_open_regular(path);
        if (file >= 0 && !access(path, X_OK))
            return TAKE(path);
    }
    return text_copy("perch");
}

static word_list child_environment(void)
{
    word_list variables = {0};
    vec_push(&variables, text_format(BULLETIN_VARIABLE "=%d", BULLETIN_DESCRIPTOR));
    for (char **variable = environ; variable && *variable; variable++)
        vec_push(&variables, text_copy(*variable));
    vec_push(&variables, NULL);
    return variables;
}

/* The host's descriptors and blocked signals are none of perch's business, nor of a command's. */
static struct error *spawn(const word_list *words, int bulletin, bool is_silent, pid_t *out)
{
    AUTO(mem_drop) char *executable = find_executable();
    AUTO(word_list_free) word_list environment = child_environment();
    AUTO(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t actions;
    AUTO(posix_spawnattr_destroy) posix_spawnattr_t attributes;
    sigset_t signals;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigaddset(&signals, SIGTERM);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    errno = posix_spawn_file_actions_adddup2(&actions, bulletin, BULLETIN_DESCRIPTOR);
    if (!errno)
        errno = posix_spawn_file_actions_addclosefrom_np(&actions, BULLETIN_DESCRIPTOR + 1);
    if (!errno && is_silent)
        errno = posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    if (!errno)
        errno =
            posix_spawnp(out, executable, &actions, &attributes, words->items, environment.items);
    if (errno)
        return advise(fail_errno("cannot run %s", executable),
                      "install perch, or set PERCH to its path");
    return NULL;
}

struct error *child_start(const word_list *words, bool is_silent, struct child *child)
{
    static const char remedy[] = "check the limits on memory and on open files";
    AUTO(fd_drop) int file = memfd_create("perch-bulletin", MFD_CLOEXEC);
    void *memory = file < 0 || ftruncate(file, BULLETIN_SIZE)
                       ? MAP_FAILED
                       : mmap(NULL, BULLETIN_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (memory == MAP_FAILED)
        return advise(fail_errno("cannot share memory with perch"), remedy);
    child->bulletin = memory;
    child->bulletin->reader = getpid();
    TRY(spawn(words, file, is_silent, &child->pid));

    fd_drop(&file);
    child->descriptor = (int)syscall(SYS_pidfd_open, child->pid, 0);
    child->has_ended = child->descriptor < 0;
    if (child->descriptor >= 0 || errno == ESRCH)
        return NULL;
    struct error *error = advise(fail_errno("cannot watch perch"), remedy);
    kill(child->pid, SIGTERM);
    (void)TEMP_FAILURE_RETRY(waitpid(child->pid, NULL, 0));
    return error;
}

bool child_wait(struct child *child, int milliseconds)
{
    struct pollfd ending = {.fd = child->descriptor, .events = POLLIN};
    if (child->has_ended || TEMP_FAILURE_RETRY(poll(&ending, 1, milliseconds)) == 0)
        return child->has_ended;
    siginfo_t info;
    if (!TEMP_FAILURE_RETRY(waitid(P_PIDFD, (id_t)child->descriptor, &info, WEXITED)))
        *(info.si_code == CLD_EXITED ? &child->status : &child->signal) = info.si_status;
    return child->has_ended = true;
}

void child_stop(const struct child *child)
{
    if (!child->has_ended)
        syscall(SYS_pidfd_send_signal, child->descriptor, SIGTERM, NULL, 0);
}

struct error *child_outcome(const struct child *child)
{
    const struct bulletin *bulletin = child->bulletin;
    if (bulletin->cause[0])
        return advise(fail("%.*s", BULLETIN_TEXT, bulletin->cause), "%.*s", BULLETIN_TEXT,
                      bulletin->remedy);
    if (bulletin->has_finished)
        return NULL;
    if (child->signal)
        return advise(fail("perch died (%s)", strsignal(child->signal)),
                      "the target goes on; `perch clean -p PID` removes whatever is left in it");
    return advise(fail("perch ended without a word"),
                  "check that the executable is that of libperch " PERCH_VERSION);
}

void child_close(struct child *child)
{
    if (child->descriptor >= 0) {
        child_stop(child);
        child_wait(child, -1);
    }
    fd_drop(&child->descriptor);
    if (child->bulletin)
        munmap(TAKE(child->bulletin), BULLETIN_SIZE);
}

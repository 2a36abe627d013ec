/* The kernel lists the sockets of all fronts. A front holds its trace open, and the folders in
 * /proc of its targets, and only its own user and root can see that. No other is sent anything. */
#include "base/file.h"
#include "control/datagram.h"
#include "control/remote.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>

#define PATIENCE (10 * SECOND)

struct front {
    pid_t pid;
    struct datagram_address address;
};

static bool holds_open(pid_t pid, const struct stat *file)
{
    AUTO(mem_drop) char *path = text_format("/proc/%d/fd", pid);
    DIR *descriptors = opendir(path);
    if (!descriptors)
        return false;
    bool holds = false;
    struct stat held;
    for (const struct dirent *entry; !holds && (entry = readdir(descriptors));)
        holds = entry->d_name[0] != '.' && !fstatat(dirfd(descriptors), entry->d_name, &held, 0) &&
                held.st_dev == file->st_dev && held.st_ino == file->st_ino;
    closedir(descriptors);
    return holds;
}

/* `out` is left alone if there is none. */
static struct error *find_front(const struct stat *file, pid_t own_pid, struct front *out)
{
    static const char mark[] = " @" REMOTE_PREFIX;
    AUTO(fd_drop) int fd = open("/proc/net/unix", O_RDONLY | O_CLOEXEC);
    AUTO(mem_drop) char *list = fd < 0 ? NULL : file_read_text(fd, NULL);
    if (!list)
        return advise(fail_errno("cannot read /proc/net/unix"), "mount /proc");
    char *rest;
    for (char *line = strtok_r(list, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        const char *found = strstr(line, mark);
        pid_t pid = found ? (pid_t)strtol(found + strlen(mark), NULL, 10) : 0;
        if (pid <= 0 || (pid != own_pid && !holds_open(pid, file)))
            continue;
        if (out->pid && out->pid != pid)
            return advise(fail("both pid %d and pid %d are such a recording", out->pid, pid),
                          "name one of them with -p");
        *out = (struct front){pid, datagram_address(found + strlen(" @"))};
    }
    return NULL;
}

static struct error *refusal(pid_t pid, uint64_t verdict)
{
    switch (verdict) {
    case REMOTE_DONE:
    case REMOTE_PENDING:
        return NULL;
    case REMOTE_NOT_YOURS:
        return advise(fail("the recording (pid %d) is another user's", pid),
                      "run this as that user, or as root");
    case REMOTE_FROM_TARGET:
        return advise(fail("the recording (pid %d) takes no orders from its own target", pid),
                      "run this from a shell that the target did not start");
    case REMOTE_IS_FULL:
        return advise(fail("the recording (pid %d) is a full one, which cannot be adjusted", pid),
                      "end it, and record with --budget or --window instead of --full");
    default:
        return advise(fail("the recording (pid %d) does not understand the request", pid),
                      "use the same version of perch for both");
    }
}

static struct error *ask(const struct front *front, struct dials dials, struct remote_reply *out)
{
    struct remote_request request = {REMOTE_VERSION, dials};
    AUTO(fd_drop) int socket = datagram_open("");
    if (socket < 0 || !datagram_send(socket, &front->address, &request, sizeof request))
        return advise(fail_errno("cannot reach the recording (pid %d)", front->pid),
                      "check that it still runs, and try again");
    for (uint64_t now, end = clock_now() + PATIENCE; (now = clock_now()) < end;) {
        struct datagram_sender sender;
        poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, (int)((end - now) / MILLISECOND));
        ssize_t size = datagram_receive(socket, out, sizeof *out, &sender);
        if (size >= 0 && sender.identity.pid == front->pid)
            return refusal(front->pid, size == sizeof *out ? out->verdict : REMOTE_BAD_REQUEST);
    }
    return advise(fail("the recording (pid %d) does not answer", front->pid),
                  "check that it has not ended or been stopped, and try again");
}

struct error *remote_ask_by_file(const char *path, struct dials dials, struct remote_reply *out)
{
    static const char remedy[] =
        "name the trace of a running `perch record`, or its target with -p";
    struct stat file;
    struct front front = {0};
    if (stat(path, &file))
        return advise(fail_errno("cannot find %s", path), remedy);
    TRY(find_front(&file, 0, &front));
    if (!front.pid)
        return advise(fail("no recording of yours is writing %s", path), remedy);
    return ask(&front, dials, out);
}

struct error *remote_ask_by_pid(pid_t pid, struct dials dials, struct remote_reply *out)
{
    AUTO(mem_drop) char *path = text_format("/proc/%d", pid);
    struct stat folder;
    struct front front = {0};
    if (!stat(path, &folder))
        TRY(find_front(&folder, pid, &front));
    if (!front.pid)
        return advise(fail("no recording of yours has pid %d", pid),
                      "give the pid of a running `perch record` or of the target that it was "
                      "given, or name its trace");
    return ask(&front, dials, out);
}

#include "control/remote.h"

#include "control/datagram.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/random.h>
#include <unistd.h>

int remote_listen(void)
{
    uint64_t random;
    if (getrandom(&random, sizeof random, GRND_NONBLOCK) != sizeof random)
        random = clock_now();
    AUTO(mem_drop) char *name = text_format(REMOTE_PREFIX "%d/%" PRIx64, getpid(), random);
    return datagram_open(name);
}

static bool is_recorded(const struct roster *roster, pid_t pid)
{
    for (size_t i = 0; i < MAX_PROCESSES; i++)
        if (roster->pids[i] == pid)
            return true;
    return false;
}

/* Returns 0 for a process that has none, and -1 for one that is gone. */
static pid_t parent_of(pid_t pid)
{
    struct lineage lineage;
    return process_lineage(pid, &lineage) ? lineage.parent : -1;
}

static bool is_own_ancestor(pid_t pid)
{
    pid_t ancestor = getppid();
    while (ancestor > 0 && ancestor != pid)
        ancestor = parent_of(ancestor);
    return ancestor == pid;
}

/* A target's descendants count as the target, unless perch is one too: the user's shells descend
 * from sshd. So does a sender that has not stayed to be looked at. */
static bool is_target(const struct roster *roster, pid_t sender)
{
    for (pid_t pid = sender; pid; pid = parent_of(pid)) {
        if (pid < 0 || pid == getpid())
            return true;
        if (is_recorded(roster, pid) && (pid == sender || !is_own_ancestor(pid)))
            return true;
    }
    return false;
}

static bool are_sound(struct dials dials)
{
    const uint64_t longest = UINT64_MAX / 4;
    return (!dials.budget || (dials.budget >= LEAST_BUDGET && dials.budget <= WHOLE_BUDGET)) &&
           dials.window <= dials.every && dials.every <= longest && !dials.burst == !dials.skip &&
           dials.burst <= MOST_CHECKS && dials.skip <= MOST_CHECKS;
}

static bool is_pending(const struct mailbox *mailbox)
{
    return mailbox->wish.version != mailbox->wish_granted;
}

static struct dials latest_dials(const struct remote *remote)
{
    return dials_load(is_pending(remote->mailbox) ? &remote->mailbox->wish
                                                  : &remote->progress->dials);
}

static struct dials merged(struct dials dials, struct dials change)
{
    if (change.budget || change.window)
        dials.budget = change.budget;
    if (change.window) {
        dials.window = change.window;
        dials.every = change.every;
    }
    if (change.are_bursts_fixed) {
        dials.burst = change.burst;
        dials.skip = change.skip;
        dials.are_bursts_fixed = true;
    }
    return dials;
}

static void post(const struct remote *remote, struct dials wish)
{
    enum {
        POLLS = 50
    };
    const struct timespec pause = clock_timespec(2 * MILLISECOND);
    dials_store(&remote->mailbox->wish, wish);
    kill(remote->controller, SIGCHLD);
    for (int i = 0; i < POLLS && is_pending(remote->mailbox); i++)
        nanosleep(&pause, NULL);
}

static enum remote_verdict judge(const struct remote *remote, const struct ucred *sender,
                                 const struct remote_request *request)
{
    struct dials change = request->dials;
    struct dials dials = latest_dials(remote);
    if (sender->uid != 0 && sender->uid != geteuid())
        return REMOTE_NOT_YOURS;
    if (is_target(remote->roster, sender->pid))
        return REMOTE_FROM_TARGET;
    if (request->version != REMOTE_VERSION || !are_sound(change))
        return REMOTE_BAD_REQUEST;
    if (change.budget || change.window || change.are_bursts_fixed) {
        if (!dials.window)
            return REMOTE_IS_FULL;
        post(remote, merged(dials, change));
    }
    return is_pending(remote->mailbox) ? REMOTE_PENDING : REMOTE_DONE;
}

void remote_serve(const struct remote *remote)
{
    enum {
        MOST_AT_ONCE = 16
    };
    for (int i = 0; remote->socket >= 0 && i < MOST_AT_ONCE; i++) {
        struct remote_request request = {0};
        struct datagram_sender sender;
        ssize_t size = datagram_receive(remote->socket, &request, sizeof request, &sender);
        if (size < 0)
            return;
        if (size != sizeof request)
            request.version = 0;
        struct remote_reply reply = {.verdict = judge(remote, &sender.identity, &request)};
        if (reply.verdict <= REMOTE_PENDING) {
            reply.dials = latest_dials(remote);
            reply.cost = progress_cost(remote->progress);
            reply.elapsed = remote->progress->elapsed;
            reply.windows = remote->progress->windows;
        }
        datagram_send(remote->socket, &sender.address, &reply, sizeof reply);
    }
}

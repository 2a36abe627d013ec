/* prefork_server [WORKERS]
 *
 * A master asks each of its worker processes in turn, and checks their answers. Workers are
 * replaced after anything from a millisecond to many windows, unless their number is given. */
#include "hazard.h"

#include <stdlib.h>
#include <sys/socket.h>

enum {
    MAX_WORKERS = 256,
    LIFETIMES = 8,
};

static struct worker {
    pid_t pid;
    int socket;
    unsigned requests_left;
} workers[MAX_WORKERS];
static size_t worker_count = 4;
static bool workers_retire = true;

OPAQUE static uint64_t answer(uint64_t request)
{
    hazard_work(5);
    return ~request;
}

static void serve(int socket)
{
    uint64_t word;
    ssize_t size;
    while ((size = read(socket, &word, sizeof word)) == sizeof word) {
        word = answer(word);
        CHECK(write(socket, &word, sizeof word) == sizeof word);
    }
    CHECK(size == 0);
    _exit(0);
}

static struct worker hire(void)
{
    static unsigned hired;
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
    pid_t pid = fork();
    if (pid == 0)
        serve(ends[1]);
    CHECK(pid > 0 && close(ends[1]) == 0);
    return (struct worker){pid, ends[0], 1U << hired++ % LIFETIMES};
}

static void retire(const struct worker *worker)
{
    CHECK(shutdown(worker->socket, SHUT_WR) == 0 && close(worker->socket) == 0);
    hazard_reap(worker->pid, 0);
}

static void ask_everyone(void)
{
    static uint64_t request;
    for (struct worker *worker = workers; worker < workers + worker_count; worker++) {
        uint64_t word = ++request;
        CHECK(write(worker->socket, &word, sizeof word) == sizeof word);
        CHECK(read(worker->socket, &word, sizeof word) == sizeof word && word == ~request);
        if (workers_retire && --worker->requests_left == 0) {
            retire(worker);
            *worker = hire();
        }
    }
    hazard_idle();
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        worker_count = strtoul(argv[1], NULL, 10);
        workers_retire = false;
    }
    CHECK(worker_count <= MAX_WORKERS);
    for (size_t i = 0; i < worker_count; i++)
        workers[i] = hire();
    if (hazard_children_are_followed()) {
        hazard_must_trace("answer");
        hazard_must_trace_threads(2 * (unsigned)worker_count);
    }
    hazard_repeat(ask_everyone);
    for (size_t i = 0; i < worker_count; i++)
        retire(&workers[i]);
    return hazard_passed();
}

#include "waits.h"

#include "hazard.h"

#include <linux/aio_abi.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>

enum {
    TICK_MICROSECONDS = 10000, /* some timeouts count in ticks */
    HANG_MICROSECONDS = 20000000,
    HOUR_MILLISECONDS = 3600000,
    AWAITED_SIGNAL = SIGUSR2,
};

static int timeout_ms;
static struct timespec timeout;
static struct timeval socket_timeout;
static int epoll, semaphore, ring, sockets[2], listener;
static aio_context_t aio;

static void in_epoll_wait(void)
{
    struct epoll_event event;
    CHECK(epoll_wait(epoll, &event, 1, timeout_ms) == 0);
}

static void in_sigtimedwait(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, AWAITED_SIGNAL);
    CHECK(sigtimedwait(&set, NULL, &timeout) == -1 && errno == EAGAIN);
}

static void in_semtimedop(void)
{
    CHECK(semtimedop(semaphore, &(struct sembuf){.sem_op = -1}, 1, &timeout) == -1);
    if (errno == EIDRM) /* the program is exiting */
        pthread_exit(NULL);
    CHECK(errno == EAGAIN);
}

static void in_io_getevents(void)
{
    struct io_event event;
    CHECK(syscall(SYS_io_getevents, aio, 1, 1, &event, &timeout) == 0);
}

static void in_io_uring_enter(void)
{
    struct io_uring_getevents_arg limit = {.ts = (uintptr_t)&timeout};
    unsigned flags = IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG;
    CHECK(syscall(SYS_io_uring_enter, ring, 0, 1, flags, &limit, sizeof limit) == -1 &&
          errno == ETIME);
}

static void in_socket_read(void)
{
    char byte;
    CHECK(read(sockets[0], &byte, 1) == -1 && errno == EAGAIN);
}

static void in_accept(void)
{
    CHECK(accept(listener, NULL, NULL) == -1 && errno == EAGAIN);
}

static void in_nanosleep(void)
{
    CHECK(nanosleep(&timeout, NULL) == 0);
}

static void in_poll(void)
{
    CHECK(poll(NULL, 0, timeout_ms) == 0);
}

static void in_select(void)
{
    struct timeval left = socket_timeout;
    CHECK(select(0, NULL, NULL, NULL, &left) == 0);
}

static void in_futex(void)
{
    uint32_t word = 0;
    CHECK(syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &timeout) == -1 && errno == ETIMEDOUT);
}

static void (*const waits[])(void) = {
    in_epoll_wait,     in_sigtimedwait, in_semtimedop, in_io_getevents,
    in_io_uring_enter, in_socket_read,  in_accept,     in_nanosleep,
    in_poll,           in_select,       in_futex,
};
static pthread_t waiters[LENGTH(waits)];

static void wait_once(void)
{
    static atomic_size_t claimed;
    static _Thread_local void (*wait)(void);
    if (!wait)
        wait = waits[claimed++];

    uint64_t start = hazard_microseconds();
    wait();
    uint64_t waited = hazard_microseconds() - start;
    CHECK(waited + TICK_MICROSECONDS >= (uint64_t)timeout_ms * 1000);
    CHECK(waited < HANG_MICROSECONDS);
}

static void remove_semaphore(void)
{
    semctl(semaphore, 0, IPC_RMID);
}

static void open_sockets(void)
{
    sa_family_t any_name = AF_UNIX;
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
    CHECK((listener = socket(AF_UNIX, SOCK_STREAM, 0)) >= 0);
    CHECK(bind(listener, (void *)&any_name, sizeof any_name) == 0 && listen(listener, 1) == 0);

    int timed[] = {sockets[0], listener};
    for (size_t i = 0; i < LENGTH(timed); i++)
        CHECK(setsockopt(timed[i], SOL_SOCKET, SO_RCVTIMEO, &socket_timeout,
                         sizeof socket_timeout) == 0);
}

static void start_all(unsigned milliseconds, pthread_t (*start)(void (*round)(void)))
{
    timeout_ms = (int)milliseconds;
    socket_timeout = (struct timeval){timeout_ms / 1000, timeout_ms % 1000 * 1000L};
    TIMEVAL_TO_TIMESPEC(&socket_timeout, &timeout);

    hazard_block(AWAITED_SIGNAL);
    open_sockets();
    CHECK((epoll = epoll_create1(0)) >= 0);
    CHECK(syscall(SYS_io_setup, 1, &aio) == 0);
    CHECK((ring = (int)syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0})) >= 0);
    unshare(CLONE_NEWIPC); /* where this is allowed, not even a failed run leaves a semaphore */
    CHECK((semaphore = semget(IPC_PRIVATE, 1, 0600)) >= 0 && atexit(remove_semaphore) == 0);

    for (size_t i = 0; i < LENGTH(waits); i++)
        waiters[i] = start(wait_once);
}

void waits_start(unsigned milliseconds)
{
    start_all(milliseconds, hazard_spawn);
    hazard_must_trace_threads(1 + LENGTH(waits));
}

void waits_start_endless(void)
{
    start_all(HOUR_MILLISECONDS, hazard_forever);
}

void waits_signal_all(int signal)
{
    for (size_t i = 0; i < LENGTH(waiters); i++)
        CHECK(pthread_kill(waiters[i], signal) == 0);
}

/* Preloaded, this gives the program named by HEARTBEAT_PROGRAM a thread that wakes every
 * millisecond, does a little work, and notes in the file HEARTBEAT_LOG how late it finished.
 * A beat is due a millisecond after the one before it ended, so one hold makes one late beat. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

enum {
    SECOND_NS = 1000 * 1000 * 1000,
    PERIOD_NS = 1000 * 1000,
    LOG_BEATS = 1 << 20,
};

/* heartbeat.py reads these two. */
struct beat {
    uint64_t due; /* nanoseconds of CLOCK_MONOTONIC */
    uint64_t end;
    bool was_touched; /* the thread was traced, or something but its sleep blocked it */
    bool was_in_cache;
};

struct log {
    _Atomic uint64_t count;
    struct beat ring[LOG_BEATS];
};

/* What the kernel says of this thread. */
struct state {
    bool is_traced;
    uint64_t times_blocked;
    uint64_t syscall_pc; /* of the call that asks: it is another in the cache */
};

struct sources {
    int status;
    int syscall;
};

static void require(bool condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "heartbeat: cannot %s: %s\n", what, strerror(errno));
    _exit(1);
}

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * SECOND_NS + (uint64_t)time.tv_nsec;
}

static void sleep_until(uint64_t ns)
{
    struct timespec time = {.tv_sec = (time_t)(ns / SECOND_NS), .tv_nsec = (long)(ns % SECOND_NS)};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL) == EINTR)
        continue;
}

static void read_text(int fd, char *text, size_t size)
{
    ssize_t length = pread(fd, text, size - 1, 0);
    require(length > 0, "read the thread's state");
    text[length] = '\0';
}

static uint64_t number_after(const char *text, const char *label)
{
    const char *place = strstr(text, label);
    return place ? strtoull(place + strlen(label), NULL, 10) : 0;
}

static struct state read_state(struct sources sources)
{
    char status[8192];
    char call[256];
    read_text(sources.status, status, sizeof status);
    read_text(sources.syscall, call, sizeof call);
    const char *last_word = strrchr(call, ' ');
    return (struct state){
        .is_traced = number_after(status, "\nTracerPid:") != 0,
        .times_blocked = number_after(status, "\nvoluntary_ctxt_switches:"),
        .syscall_pc = last_word ? strtoull(last_word, NULL, 16) : 0,
    };
}

static void *keep_beating(void *argument)
{
    struct log *log = argument;
    struct sources sources = {
        .status = open("/proc/thread-self/status", O_RDONLY | O_CLOEXEC),
        .syscall = open("/proc/thread-self/syscall", O_RDONLY | O_CLOEXEC),
    };
    prctl(PR_SET_TIMERSLACK, 1);

    struct state before = read_state(sources);
    uint64_t native_pc = before.syscall_pc;
    uint64_t end = now();
    for (uint64_t count = 0;; count++) {
        uint64_t due = end + PERIOD_NS;
        sleep_until(due);
        struct state after = read_state(sources);
        end = now();
        log->ring[count % LOG_BEATS] = (struct beat){
            .due = due,
            .end = end,
            .was_touched = before.is_traced || after.is_traced ||
                           after.times_blocked - before.times_blocked > 1,
            .was_in_cache = after.syscall_pc != native_pc,
        };
        atomic_store(&log->count, count + 1);
        before = after;
    }
    return NULL;
}

static struct log *map_log(const char *path)
{
    int fd = open(path, O_RDWR | O_CLOEXEC);
    require(fd >= 0 && ftruncate(fd, sizeof(struct log)) == 0, "open the log");
    void *log =
        mmap(NULL, sizeof(struct log), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);
    require(log != MAP_FAILED, "map the log");
    close(fd);
    return log;
}

__attribute__((constructor)) static void start(void)
{
    const char *program = getenv("HEARTBEAT_PROGRAM");
    const char *path = getenv("HEARTBEAT_LOG");
    if (!program || !path || strcmp(program, program_invocation_short_name) != 0)
        return;

    /* The program's signals are for its own threads. */
    sigset_t all;
    sigset_t usual;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &usual);
    errno = pthread_create(&thread, NULL, keep_beating, map_log(path));
    require(errno == 0, "start the thread");
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
}

/* subject SCENE [WORD...]: what tools are tried on. Each scene prints what it knows itself. */
#include "plugin.h"

#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/time.h>
#include <sys/wait.h>

enum {
    THREADS = 8,
    SIGNALS = 500,
    BLOCK_SIZE = 24,
};

static char **words;
static long rounds;
static atomic_long leaves;
static atomic_long signals;
static atomic_long random_sum;

OPAQUE static long leaf(long number)
{
    atomic_fetch_add(&leaves, 1);
    return number + 1;
}

static void in_threads(void *(*run)(void *))
{
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, run, NULL) == 0);
    for (size_t i = 0; i < THREADS; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    CHECK(dprintf(STDOUT_FILENO, "leaves: %ld\n", (long)leaves) > 0);
}

static void *work(void *unused)
{
    for (long i = 1; i <= rounds; i++) {
        void *volatile block = malloc(BLOCK_SIZE);
        free(block);
        random_sum += rand(); // NOLINT(cert-msc30-c,cert-msc50-cpp): a tool replaces it
        CHECK(leaf(3 * i) == 3 * i + 1);
    }
    return unused;
}

static void crowd(void)
{
    rounds = strtol(words[0], NULL, 10);
    in_threads(work);
    printf("rand: %ld\n", (long)random_sum);
}

/* A crowd for each line of input. */
static void serve(void)
{
    CHECK(puts("ready") >= 0 && fflush(stdout) == 0);
    for (char line[32]; fgets(line, sizeof line, stdin);) {
        rounds = strtol(line, NULL, 10);
        in_threads(work);
    }
}

static void set_alarm(void)
{
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 20}, NULL) == 0);
}

static void on_alarm(int signal)
{
    CHECK(leaf(signal) == signal + 1);
    if (++signals < SIGNALS)
        set_alarm();
}

static void *weather(void *unused)
{
    static atomic_int arrivals;
    sigset_t none;
    CHECK(sigemptyset(&none) == 0 && pthread_sigmask(SIG_SETMASK, &none, NULL) == 0);
    if (++arrivals == THREADS)
        set_alarm();
    for (long i = 0; signals < SIGNALS; i++)
        CHECK(leaf(i) == i + 1);
    return unused;
}

static void storm(void)
{
    sigset_t all;
    CHECK(sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL) == 0);
    CHECK(sigfillset(&all) == 0 && pthread_sigmask(SIG_SETMASK, &all, NULL) == 0);
    in_threads(weather);
}

static jmp_buf way_out;

OPAQUE static long nest_down(long depth, long sum)
{
    volatile long below = depth ? nest_down(depth - 1, sum + depth) : sum;
    return below + 1;
}

OPAQUE static long nest_tail(long depth, long sum)
{
    return nest_down(depth - 1, sum);
}

OPAQUE static void nest_throw(long depth, long sum)
{
    if (depth)
        nest_throw(depth - 1, sum);
    if (sum)
        longjmp(way_out, (int)sum);
}

OPAQUE static long wide(long a, long b, long c, long d, long e, long f, long g, long h, long i)
{
    return a + b + c + d + e + f + g + h + i;
}

static void nest(void)
{
    CHECK(nest_down(1, -5) == -2);
    if (!setjmp(way_out))
        nest_throw(1, 7);
    CHECK(nest_tail(1, 9) == 10);
    CHECK(wide(1, 2, 3, 4, 5, 6, 7, 8, 0x100000000) == 0x100000024);
}

OPAQUE static void deposit(long *balance, long amount)
{
    *balance += amount;
}

static void bank(void)
{
    long balance = 100;
    deposit(&balance, 7);
    printf("balance: %ld\n", balance);
}

OPAQUE static void outer(long count)
{
    for (long i = 0; i < count; i++)
        CHECK(leaf(i) == i + 1); /* in the loop */
    if (count > 100)
        puts("never");
}

OPAQUE static void slow(useconds_t pause)
{
    if (pause)
        CHECK(usleep(pause) == 0);
    CHECK(pause ? wide(1, 1, 1, 1, 1, 1, 1, 1, 1) == 9 : nest_down(0, 0) == 1);
}

static void phases(void)
{
    for (long i = 1; i <= 4; i++) {
        CHECK(leaf(i) == i + 1);
        outer(i);
    }
}

static void latencies(void)
{
    for (int i = 0; i < 5; i++)
        slow(i == 3 ? 600000 : 0);
    phases();
}

static void files(void)
{
    for (char **path = words; *path; path++)
        printf("%s\n", open(*path, O_RDWR | O_CREAT, 0600) >= 0 ? "opened" : strerror(errno));
    printf("%s\n", rename(words[0], words[1]) ? strerror(errno) : "renamed");
}

static volatile uint8_t narrow[4];
static volatile uint64_t broad[4];

OPAQUE static void walk(void)
{
    for (size_t i = 0; i < LENGTH(narrow); i++)
        broad[i] = narrow[LENGTH(narrow) - 1 - i];
    rounds++;
}

static void *nothing(void *unused)
{
    return unused;
}

/* One of each event. */
static void life(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, nothing, NULL) == 0 && pthread_join(thread, NULL) == 0);
#ifndef NO_PLUGINS
    plugin_try("libdoubling.so", 10);
#endif
    signals = SIGNALS;
    CHECK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_alarm}, NULL) == 0);
    CHECK(raise(SIGUSR1) == 0);
    pid_t child = fork();
    if (child == 0) {
        phases();
        CHECK(execl("/proc/self/exe", "subject", "phases", (char *)NULL) == 0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    printf("parent: %d\nchild: %d\n", getpid(), child);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {
        {"crowd", crowd}, {"serve", serve},   {"storm", storm},         {"nest", nest},
        {"bank", bank},   {"phases", phases}, {"latencies", latencies}, {"files", files},
        {"walk", walk},   {"life", life},
    };
    words = argv + 2;
    for (size_t i = 0; argc > 1 && i < LENGTH(scenes); i++)
        if (!strcmp(argv[1], scenes[i].name)) {
            scenes[i].play();
            return 0;
        }
    return 2;
}

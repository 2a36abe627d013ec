/* probed THREADS ROUNDS [stormy] [forking]: calls functions of several shapes, each once a round,
 * and checks what they return. With 0 rounds it goes on until standard input ends. At the end it
 * prints how many rounds there were, those of signal handlers too. */
#include "check.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

enum {
    MOST_THREADS = 64
};

static atomic_bool is_over;
static atomic_long rounds_done;
static atomic_int at_work;
static long rounds_each;
static _Thread_local volatile long sink;

OPAQUE static long tiny(long number)
{
    return number + 1;
}

OPAQUE static long framed(long number, long other)
{
    sink = tiny(number);
    sink += other;
    return number % 3 ? number * 2 + other : number;
}

OPAQUE static long callee(long number)
{
    return number ^ 5;
}

OPAQUE static long tail(long number)
{
    return callee(number + 7);
}

static long (*volatile pointer)(long) = callee;

OPAQUE static long indirect_tail(long number)
{
    return pointer(number + 9);
}

OPAQUE static void one_round(long number)
{
    CHECK(framed(number, 11) == (number % 3 ? number * 2 + 11 : number));
    CHECK(tail(number) == ((number + 7) ^ 5));
    CHECK(indirect_tail(number) == ((number + 9) ^ 5));
}

static void on_signal(int signal)
{
    one_round(signal);
    rounds_done++;
}

static void *work(void *unused)
{
    long round = 0;
    for (; rounds_each ? round < rounds_each : !is_over; round++)
        one_round(round);
    rounds_done += round;
    at_work--;
    return unused;
}

static bool has_perch(void)
{
    char line[512];
    bool is_found = false;
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps);
    while (fgets(line, sizeof line, maps))
        is_found |= strstr(line, "memfd:perch") != NULL;
    CHECK(fclose(maps) == 0);
    return is_found;
}

/* With no round, so that the count holds whether or not children are followed. */
static void fork_once(bool must_be_clean)
{
    int status;
    pid_t child = fork();
    CHECK(child >= 0);
    if (!child)
        _exit(must_be_clean ? has_perch() || tiny(1) != 2 : tiny(1) != 2);
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void *await_end(void *unused)
{
    while (getchar() != EOF)
        continue;
    is_over = true;
    return unused;
}

static bool has_word(char **words, const char *word)
{
    while (*words && strcmp(*words, word) != 0)
        words++;
    return *words;
}

int main(int argc, char **argv)
{
    pthread_t threads[MOST_THREADS];
    pthread_t reader;
    CHECK(argc > 2);
    long count = strtol(argv[1], NULL, 10);
    rounds_each = strtol(argv[2], NULL, 10);
    CHECK(count > 0 && count <= MOST_THREADS);
    CHECK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL) == 0);
    at_work = (int)count;
    for (long i = 0; i < count; i++)
        CHECK(pthread_create(&threads[i], NULL, work, NULL) == 0);
    if (!rounds_each) {
        CHECK(pthread_create(&reader, NULL, await_end, NULL) == 0);
        CHECK(puts("ready") >= 0 && fflush(stdout) == 0);
    }
    for (long turn = 0; at_work; turn++) {
        if (has_word(argv, "stormy"))
            pthread_kill(threads[turn % count], SIGUSR1);
        if (has_word(argv, "forking") && turn % 16 == 0)
            fork_once(rounds_each);
        usleep(100);
    }
    for (long i = 0; i < count; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    printf("rounds: %ld\n", (long)rounds_done);
    return 0;
}

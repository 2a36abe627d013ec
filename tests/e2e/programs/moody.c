/* A service whose handling of requests changes at SIGUSR1, and changes back at the next.
 * `moody FAULT [child]` says "ready", and with `child` serves in a child. It must be built with
 * frame pointers, which /proc does not show, and without tail calls. */
#include "check.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define FUNCTION __attribute__((noipa))

static atomic_bool *is_upset;
static const char *fault;
static char haystack[1 << 16];
static volatile size_t sink;

FUNCTION static void parse(void)
{
    for (size_t i = 0; i < 200000; i++)
        sink += i;
}

/* Its time is in libc, which is not to blame. */
FUNCTION static void scan_everything(void)
{
    for (size_t i = 0; i < 4000; i++)
        sink += (size_t)memchr(haystack, 1 + (int)(sink & 1), sizeof haystack);
}

FUNCTION static void wait_for_lock(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    usleep(10000);
    pthread_mutex_unlock(&lock);
}

FUNCTION static void rewrite_file(void)
{
    for (size_t i = 0; i < 20; i++) {
        int fd = open(".", O_TMPFILE | O_WRONLY, 0600);
        for (off_t at = 0; at < 1 << 20; at += (off_t)sizeof haystack)
            CHECK(pwrite(fd, haystack, sizeof haystack, at) > 0);
        close(fd);
    }
}

FUNCTION static void handle(void)
{
    parse();
    if (*is_upset && !strcmp(fault, "scan"))
        scan_everything();
    if (*is_upset && !strcmp(fault, "lock"))
        wait_for_lock();
    if (*is_upset && !strcmp(fault, "file"))
        rewrite_file();
}

FUNCTION static void *serve(void *unused)
{
    while (usleep(1000) <= 0)
        handle();
    return unused;
}

static void change_mood(int number)
{
    (void)number;
    *is_upset = !*is_upset;
}

int main(int argc, char **argv)
{
    CHECK(argc >= 2);
    fault = argv[1];
    is_upset = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    signal(SIGUSR1, change_mood);
    puts("ready");
    fflush(stdout);
    if (argc > 2 && fork())
        return wait(NULL) < 0;

    pthread_t other;
    if (!strcmp(fault, "lock"))
        CHECK(!pthread_create(&other, NULL, serve, NULL));
    serve(NULL);
}

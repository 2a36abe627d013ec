/* `crowd THREADS MAPPINGS`: a process that is large in the ways that make attaching slow. Each
 * thread wakes every 300 ms, and their turns are spread evenly. It prints a line once all of
 * them run, and exits at the end of its input. */
#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    PERIOD_US = 300 * 1000,
    STACK_SIZE = 128 * 1024,
};

static void *doze(void *unused)
{
    for (;;)
        usleep(PERIOD_US);
    return unused;
}

/* Neighbours differ in protection, or the kernel would merge them. */
static void make_mappings(size_t count)
{
    size_t page = (size_t)getpagesize();
    char *pages = mmap(NULL, count * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        err(1, "mmap");
    for (size_t i = 0; i < count; i += 2)
        if (mprotect(pages + i * page, page, PROT_READ) != 0)
            err(1, "mprotect");
}

static void start_threads(size_t count)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    for (size_t i = 0; i < count; i++) {
        pthread_t thread;
        errno = pthread_create(&thread, &attributes, doze, NULL);
        if (errno)
            err(1, "pthread_create");
        usleep((useconds_t)(PERIOD_US / count));
    }
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: crowd THREADS MAPPINGS");
    make_mappings(strtoul(argv[2], NULL, 10));
    start_threads(strtoul(argv[1], NULL, 10));
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    return 0;
}

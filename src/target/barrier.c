#include "target/barrier.h"

#include "base/thread.h"
#include "target/wakeup.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* The tracing thread sleeps on a futex, so another waits for the descriptor. */
struct barrier {
    int fd;
    pid_t tracer;
    pthread_t watcher;
    atomic_bool has_news;
    sem_t news_taken;
};

static void *watch(void *argument)
{
    struct barrier *barrier = argument;
    thread_hurry(false);
    for (;;) {
        poll(&(struct pollfd){barrier->fd, POLLIN, 0}, 1, -1);
        barrier->has_news = true;
        wakeup_nudge(barrier->tracer);
        sem_wait(&barrier->news_taken);
    }
    return NULL;
}

/* One that only serves faults of user code would make system calls fail, so none is asked for. */
static int make_in_target(struct injection *injection)
{
    struct syscall call = {.number = SYS_userfaultfd, .args = {O_CLOEXEC | O_NONBLOCK}};
    uint64_t remote;
    if (!succeeded(inject_call(injection, "make a userfaultfd", &call, &remote)))
        return -1;
    int fd = process_copy_descriptor(injection->process, (int)remote);
    call = (struct syscall){.number = SYS_close, .args = {remote}};
    if (barrier_is_leftover(injection->process, (int)remote))
        error_free(inject_call(injection, "close a userfaultfd", &call, NULL));
    else
        fd_drop(&fd);
    return fd;
}

struct barrier *barrier_open(struct injection *injection)
{
    AUTO(fd_drop) int fd = make_in_target(injection);
    struct uffdio_api api = {.api = UFFD_API};
    if (fd < 0 || ioctl(fd, UFFDIO_API, &api) || !(api.features & UFFD_FEATURE_PAGEFAULT_FLAG_WP))
        return NULL;
    AUTO(mem_drop) struct barrier *barrier = NEW(struct barrier);
    barrier->fd = fd;
    barrier->tracer = gettid();
    sem_init(&barrier->news_taken, false, 0);
    wakeup_on_nudges();
    if (thread_start_without_signals(&barrier->watcher, watch, barrier))
        return NULL;
    fd = -1;
    return TAKE(barrier);
}

void barrier_close(struct barrier *barrier)
{
    if (!barrier)
        return;
    pthread_cancel(barrier->watcher);
    pthread_join(barrier->watcher, NULL);
    sem_destroy(&barrier->news_taken);
    close(barrier->fd);
    free(barrier);
}

static struct uffdio_range range_of(struct range range)
{
    return (struct uffdio_range){range.start, range_size(range)};
}

/* A part of a mapping would split it. */
bool barrier_raise(struct barrier *barrier, struct range mapping, struct range pages)
{
    struct uffdio_writeprotect protection = {range_of(pages), UFFDIO_WRITEPROTECT_MODE_WP};
    struct uffdio_register registration = {range_of(mapping), UFFDIO_REGISTER_MODE_WP, 0};
    return !ioctl(barrier->fd, UFFDIO_WRITEPROTECT, &protection) ||
           (!ioctl(barrier->fd, UFFDIO_REGISTER, &registration) &&
            !ioctl(barrier->fd, UFFDIO_WRITEPROTECT, &protection));
}

/* If the pages have been unmapped, their writers must still be woken. */
void barrier_lower(struct barrier *barrier, struct range pages)
{
    struct uffdio_writeprotect protection = {range_of(pages), 0};
    if (ioctl(barrier->fd, UFFDIO_WRITEPROTECT, &protection))
        ioctl(barrier->fd, UFFDIO_WAKE, &protection.range);
}

addr_t barrier_next_write(struct barrier *barrier)
{
    struct uffd_msg message;
    if (!barrier || !barrier->has_news)
        return 0;
    if (read(barrier->fd, &message, sizeof message) == sizeof message)
        return message.arg.pagefault.address;
    barrier->has_news = false;
    sem_post(&barrier->news_taken);
    return 0;
}

/* A program's own has been through UFFDIO_API, and shows features. perch does that only afterwards.
 */
bool barrier_is_leftover(const struct process *process, int fd)
{
    AUTO(mem_drop) char *name = text_format("fdinfo/%d", fd);
    AUTO(mem_drop)
    char *info = process_read_file(process, process_live_thread(process), name, NULL);
    return info && strstr(info, "\nAPI:\taa:0:");
}

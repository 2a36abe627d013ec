#include "adapt/latency.h"

#include "adapt/launch.h"
#include "base/clock.h"
#include "base/file.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define LARGEST_READING 1e12

enum {
    MOST_READS = 64 /* of a command's output, in a tick */
};

struct error *latency_check(const struct latency *latency)
{
    AUTO(fd_drop) int fd = latency->path ? file_open_regular(latency->path) : -1;
    if (latency->path && fd < 0)
        return advise(fail("cannot read %s as a file of latencies", latency->path),
                      "name a regular file whose last word is a number");
    return NULL;
}

/* Such as 12.5, also in "p99=12.5ms". */
static void take_last_number(struct latency *latency, const char *text)
{
    for (char *end; *(text += strcspn(text, "0123456789")); text = end) {
        double number = strtod(text, &end);
        if (number < LARGEST_READING)
            latency->reading = MAX((uint64_t)(number * 1e6), 1U);
    }
}

static void read_file(struct latency *latency)
{
    char text[sizeof latency->pending] = "";
    AUTO(fd_drop) int fd = file_open_regular(latency->path);
    off_t size = lseek(fd, 0, SEEK_END);
    if (pread(fd, text, sizeof text - 1, MAX(size - (off_t)sizeof text + 1, 0)) > 0)
        take_last_number(latency, text);
}

static void start_command(struct latency *latency)
{
    int ends[2];
    latency->started_at = clock_now();
    if (pipe2(ends, O_CLOEXEC))
        return;
    const char *words[] = {"sh", "-c", latency->command, NULL};
    latency->runner = launch_aside("/bin/sh", words, ends[1], STDERR_FILENO);
    latency->output = ends[0];
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    close(ends[1]);
    if (!latency->runner)
        close(ends[0]);
}

/* A line may come in pieces, so only whole ones count, or what is left at the end. */
static void read_command(struct latency *latency)
{
    char *text = latency->pending;
    for (unsigned i = 0; i < MOST_READS; i++) {
        size_t held = strlen(text) % (sizeof latency->pending - 1);
        ssize_t size = read(latency->output, text + held, sizeof latency->pending - 1 - held);
        if (size < 0)
            return;
        text[held + (size_t)size] = 0;
        if (!size) {
            take_last_number(latency, text);
            latency_close(latency);
            return;
        }
        char *end = strrchr(text, '\n');
        if (!end)
            continue;
        *end = 0;
        take_last_number(latency, text);
        memmove(text, end + 1, strlen(end + 1) + 1);
    }
}

uint64_t latency_read(struct latency *latency)
{
    if (latency->path)
        read_file(latency);
    if (latency->runner)
        read_command(latency);
    if (latency->command && !latency->runner && clock_now() - latency->started_at >= SECOND)
        start_command(latency);
    return latency->reading;
}

void latency_close(struct latency *latency)
{
    if (!latency->runner)
        return;
    kill(-latency->runner, SIGKILL);
    waitpid(latency->runner, NULL, 0);
    close(latency->output);
    latency->runner = 0;
    latency->pending[0] = 0;
}

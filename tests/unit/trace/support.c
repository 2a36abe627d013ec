#include "support.h"

#include <getopt.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

void assert_ok(struct error *error)
{
    assert_string_equal(error ? error->message : "", "");
}

void assert_contains(const char *text, const char *words)
{
    if (!strstr(text, words))
        assert_string_equal(text, words);
}

void assert_fails(struct error *error, const char *words)
{
    assert_contains(error ? error->message : "(no error)", words);
    assert_true(error && error->remedy);
    error_free(error);
}

/* SplitMix64. */
uint64_t random_below(uint64_t *state, uint64_t limit)
{
    uint64_t bits = *state += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return (bits ^ (bits >> 31)) % limit;
}

struct scratch scratch_new(void)
{
    struct scratch scratch = {.fd = memfd_create("scratch", MFD_CLOEXEC)};
    assert_true(scratch.fd >= 0);
    snprintf(scratch.path, sizeof scratch.path, "/proc/self/fd/%d", scratch.fd);
    return scratch;
}

void scratch_drop(struct scratch *scratch)
{
    fd_drop(&scratch->fd);
}

void scratch_set(const struct scratch *scratch, struct bytes content)
{
    assert_int_equal(ftruncate(scratch->fd, 0), 0);
    if (content.size)
        assert_int_equal(pwrite(scratch->fd, content.data, content.size, 0), content.size);
}

struct wire_out scratch_get(const struct scratch *scratch)
{
    size_t size = (size_t)lseek(scratch->fd, 0, SEEK_END);
    struct wire_out content = {mem_zeroed(size + 1, 1), size, size + 1};
    assert_int_equal(pread(scratch->fd, content.items, size, 0), size);
    return content;
}

void wire_drop(struct wire_out *wire)
{
    vec_free(wire);
}

struct trace_writer *start_trace(const struct scratch *scratch)
{
    return start_trace_as(scratch, (struct trace_recording){0});
}

struct trace_writer *start_trace_as(const struct scratch *scratch, struct trace_recording recording)
{
    recording.recorder = "perch test";
    recording.cpu = "x86_64";
    recording.time = 1000000;
    recording.wall_time = 1700000000000000000;
    struct trace_writer *writer = NULL;
    assert_ok(trace_writer_open(dup(scratch->fd), "scratch", &recording, &writer));
    trace_write_process(writer, &(struct trace_process){.id = 1, .pid = 100, .command = "shop -v"});
    trace_write_thread(writer, &(struct trace_thread){1, 1, 101, "main"});
    return writer;
}

void finish_trace(struct trace_writer *writer)
{
    struct trace_ending ending = {
        .time = 9000000, .max_pause = 70000, .recorder_cpu = 2000000, .reason = "duration"};
    assert_ok(trace_writer_close(writer, &ending));
}

struct trace *open_trace(const struct scratch *scratch)
{
    struct trace *trace = NULL;
    assert_ok(trace_open(scratch->path, DETAIL_CODE, &trace));
    return trace;
}

void put_target(struct wire_out *steps, addr_t target)
{
    uint8_t step[STEP_WIDE_SIZE] = {STEP_TARGET};
    wire_store64(step + 1, target);
    wire_put_raw(steps, (struct bytes){step, sizeof step});
}

static FILE *stream_to(int fd)
{
    FILE *stream = fdopen(dup(fd), "w");
    assert_non_null(stream);
    return stream;
}

/* The streams are swapped and not the descriptors, so that sanitizers can still report. */
struct outcome outcome_of(const struct command *command, int out_fd, const char *const *arguments)
{
    char *argv[16] = {0};
    int argc = 0;
    for (; arguments[argc]; argc++)
        argv[argc] = (char *)arguments[argc];

    AUTO(scratch_drop) struct scratch out = scratch_new();
    AUTO(scratch_drop) struct scratch err = scratch_new();
    FILE *real_out = stdout;
    FILE *real_err = stderr;
    stdout = stream_to(out_fd >= 0 ? out_fd : out.fd);
    stderr = stream_to(err.fd);
    optind = 0;
    int status = command->run(argc, argv);
    fclose(stdout);
    fclose(stderr);
    stdout = real_out;
    stderr = real_err;
    return (struct outcome){status, (char *)scratch_get(&out).items,
                            (char *)scratch_get(&err).items};
}

void outcome_drop(struct outcome *outcome)
{
    free(outcome->out);
    free(outcome->err);
}

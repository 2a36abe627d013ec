/* What the tests of traces share: scratch files, seeded numbers, and running the commands. */
#pragma once

#include "cli/cli.h"
#include "trace/reader.h"
#include "trace/writer.h"

#include <setjmp.h>
#include <stdarg.h>

/* cmocka has a fail() of its own. */
#include <cmocka.h>
#undef fail

#define TEST(name) static void name(__attribute__((unused)) void **state)

void assert_ok(struct error *error);

/* Checks that the error has a remedy and that its message holds the words, and frees it. */
void assert_fails(struct error *error, const char *words);

void assert_contains(const char *text, const char *words);

/* A number below the limit. The state may start at any value. */
uint64_t random_below(uint64_t *state, uint64_t limit);

/* A file in memory. */
struct scratch {
    int fd;
    char path[32];
};

struct scratch scratch_new(void);
void scratch_drop(struct scratch *scratch);
void scratch_set(const struct scratch *scratch, struct bytes content);
struct wire_out scratch_get(const struct scratch *scratch);
void wire_drop(struct wire_out *wire);

/* Starts a trace whose process 1 has thread 1, with tid 101. */
struct trace_writer *start_trace(const struct scratch *scratch);
/* Likewise, with the mode and the dials of the argument. */
struct trace_writer *start_trace_as(const struct scratch *scratch,
                                    struct trace_recording recording);
void finish_trace(struct trace_writer *writer);
struct trace *open_trace(const struct scratch *scratch);

void put_target(struct wire_out *steps, addr_t target);

struct outcome {
    int status;
    char *out;
    char *err;
};

/* Runs a subcommand in this process. Its output is captured, unless `out_fd` is not -1. */
struct outcome outcome_of(const struct command *command, int out_fd, const char *const *arguments);
void outcome_drop(struct outcome *outcome);

#define RUN_TO(fd, name, ...) \
    outcome_of(&name##_command, fd, (const char *const[]){#name, __VA_ARGS__, NULL})
#define RUN(name, ...) RUN_TO(-1, name, __VA_ARGS__)

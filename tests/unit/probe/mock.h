/* Stands in for perch, with this process as the target. The file /shop has the functions f and g,
 * the line shop.c:7, and the marker shop:sold, whose argument is the low byte of arg1. */
#pragma once

#include <perch/tool.h>

struct mock_thread {
    int tid;
    uint64_t arguments[8];
    uint64_t result;
};

struct mock_probe {
    struct perch_probe_options options;
    bool is_on;
};

enum {
    MOCK_PROBES = 4096
};

struct mock {
    char *failure; /* the cause, or NULL */
    bool is_stopped;
    size_t probe_count;
    struct mock_probe probes[MOCK_PROBES];
    uint8_t *shared; /* followed by a page that faults */
    size_t shared_size;
    char readable[256]; /* all of the target's memory */
    char *output;       /* these two are complete after mock_end, and last until the next start */
    char *warnings;
};

extern struct mock mock;

/* The options are NAME=VALUE, up to a NULL. False if the tool fails. */
bool mock_start(const char *script, const char *const *options);

/* Responds as perch would if a thread came to a place of this kind and name. NULL is any name. */
void mock_hit(enum perch_place place, const char *name, struct mock_thread thread);

void mock_tick(void);
void mock_record(struct perch_record record);
void mock_end(void);

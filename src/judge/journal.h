/* What `perch adapt` has seen and done. Findings follow from it, and are not part of it.
 * docs/trace-format.md has the encoding. The numbers of all enums here are stored.
 * Times are nanoseconds of CLOCK_MONOTONIC, and text is untrusted. */
#pragma once

#include "base/clock.h"
#include "base/texts.h"
#include "trace/reader.h"
#include "trace/writer.h"

#define TICK_LENGTH (250 * MILLISECOND)

enum {
    JOURNAL_MOST_DEPTH = 128,
    JOURNAL_MOST_FRAMES = 1 << 20,  /* and functions */
    JOURNAL_MOST_SAMPLES = 1 << 13, /* in a tick */
};

enum rule {
    RULE_ARIMA = 0,
    RULE_VARIATION = 1,
};

/* How to judge. */
struct criteria {
    enum rule rule;
    double beta;         /* 0 to learn it */
    double false_alarms; /* in an hour, if beta is learned */
    double top;          /* the share of functions that are candidates */
};

struct journal_settings {
    struct criteria criteria;
    uint64_t interval; /* between samples */
    uint32_t depth;
};

/* Of the kernel. */
enum component {
    COMPONENT_NONE = 0,
    COMPONENT_DISK = 1,
    COMPONENT_NETWORK = 2,
    COMPONENT_SCHEDULER = 3,
    COMPONENT_MEMORY = 4,
    COMPONENTS
};

/* Of a thread. */
enum activity {
    ACTIVITY_RUNNING = 0,
    ACTIVITY_BLOCKED = 1,
    ACTIVITY_QUEUED = 2, /* for a CPU */
    ACTIVITY_IDLE = 3,   /* blocked, with nothing to do; never a fault */
    ACTIVITIES
};

/* All but the last are sums over a tick and over all processes. */
enum gauge {
    GAUGE_CPU = 0,
    GAUGE_QUEUE = 1,
    GAUGE_SWITCHES = 2,
    GAUGE_TRANSFERS = 3, /* calls that read or write */
    GAUGE_BYTES = 4,     /* of those */
    GAUGE_DISK = 5,
    GAUGE_FAULTS = 6,
    GAUGE_LATENCY = 7, /* in millionths of the user's unit; 0 if there is none */
    GAUGES
};

struct journal_function {
    const char *name;   /* demangled, or "module+0x1234" */
    const char *module; /* its path */
    addr_t address;     /* in that file */
    bool is_named;
    bool is_system; /* in libc or the like, where a fault is the caller's */
};

/* Frames make a tree of stacks. Frames and functions count from 1, and frame 0 is no stack. */
struct journal_frame {
    uint32_t caller; /* an earlier frame */
    uint32_t function;
};

struct journal_sample {
    uint32_t frame;
    enum activity activity;
    enum component component; /* that the thread was in */
    uint64_t time;            /* for which it stands */
};

typedef VEC(struct journal_sample) sample_list;

enum attention {
    ATTENTION_GAUGES = 0,
    ATTENTION_STACKS = 1,
    ATTENTION_INTRUSIVE = 2, /* perch was in the target, and so nothing is as usual */
};

struct journal_tick {
    uint64_t start;
    uint64_t length;
    enum attention attention;
    uint64_t gauges[GAUGES];
    sample_list samples;
};

enum look_kind {
    LOOK_PROBES = 0,
    LOOK_BRANCHES = 1,
    LOOK_KERNEL = 2,
};

/* Closer tracing of one suspect. */
struct journal_look {
    enum look_kind kind;
    uint32_t suspect; /* a function, or for the kernel a component */
    struct range time;
    uint64_t events;     /* that it has counted */
    uint64_t cost;       /* in CPU time, with an estimate for the target */
    const char *outcome; /* for people */
};

/* A call that probes have timed, or a hit of a tracepoint. */
struct journal_event {
    enum look_kind kind;
    struct range time;
    uint32_t pid;
    uint32_t tid;
    const char *name;
    const char *details;
};

/* The thread in which a culprit was mostly seen when it was named. */
struct journal_sighting {
    uint32_t function;
    uint64_t time;
    uint32_t pid;
    uint32_t tid;
    const char *thread_name;
};

/* All of a journal that is kept in memory. All zero is empty. */
struct journal {
    struct journal_settings settings;
    VEC(struct journal_function) functions;
    VEC(struct journal_frame) frames;
    VEC(struct journal_look) looks;
    VEC(struct journal_sighting) sightings; /* in the order of time */
    VEC(const char *) notes;                /* on what could not be seen */
    struct texts texts;
    struct trace_writer *writer; /* if it is being written */
    struct wire_out fields;
};

void journal_free(struct journal *journal);

static inline const struct journal_function *journal_function(const struct journal *journal,
                                                              uint32_t function)
{
    return &journal->functions.items[function - 1];
}

static inline const struct journal_frame *journal_frame(const struct journal *journal,
                                                        uint32_t frame)
{
    return &journal->frames.items[frame - 1];
}

/* `frame` points to each frame of a stack in turn, from the innermost. */
#define each_frame(frame, journal, innermost)                                                \
    for (const struct journal_frame *frame = (innermost) ? journal_frame(journal, innermost) \
                                                         : NULL;                             \
         frame; frame = frame->caller ? journal_frame(journal, frame->caller) : NULL)

const char *component_name(enum component component);
const char *activity_name(enum activity activity);
const char *look_name(enum look_kind kind);

struct gauge_kind {
    const char *key;
    const char *name;
    const char *unit;
};

const struct gauge_kind *gauge_kind(enum gauge gauge);

/* In that unit. */
double gauge_reading(const struct journal_tick *tick, enum gauge gauge);

/* Adding also writes, if there is a writer. Texts are copied. Two of these give the new number. */
void journal_begin(struct journal *journal, const struct journal_settings *settings);
uint32_t journal_add_function(struct journal *journal, struct journal_function function);
uint32_t journal_add_frame(struct journal *journal, struct journal_frame frame);
void journal_add_look(struct journal *journal, struct journal_look look);
void journal_add_sighting(struct journal *journal, struct journal_sighting sighting);

/* A note that it has already, or one too many, is dropped, and gives false. */
bool journal_add_note(struct journal *journal, const char *note);

/* These are only written. */
void journal_write_tick(struct journal *journal, const struct journal_tick *tick);
void journal_write_event(struct journal *journal, const struct journal_event *event);

/* What is given lasts only for the call. Either function may be NULL. */
struct journal_visitor {
    void (*tick)(void *context, const struct journal_tick *tick);
    void (*event)(void *context, const struct journal_event *event);
    void *context;
};

/* Reads a trace's journal into an empty one. Returns false if it has had to stop at damage. */
MUST_USE bool journal_read(struct journal *journal, const struct trace *trace,
                           const struct journal_visitor *visitor);

/* The same for the body of one chunk. */
MUST_USE bool journal_read_records(struct journal *journal, struct bytes records,
                                   const struct journal_visitor *visitor);

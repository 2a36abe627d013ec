/* Single-steps each kind of emitted sequence, and recovers the native state at every step.
 * Usage: recovery LOW_SUBJECT HIGH_SUBJECT */
#include "coverage.h"
#include "cpu.h"
#include "require.h"
#include "scenarios.h"

#include <sched.h>

/* Either way, the two arenas are out of each other's reach. */
enum placing {
    NEAR, /* the low subject, with its data in reach of both arenas */
    FAR,  /* the high subject, with its data in reach of neither */
    PLACINGS
};

struct run {
    const char *name;
    void (*scenario)(struct controller *c);
    enum placing placing;
    uint64_t interval[VERSIONS];
    enum version first_version;
    enum tool tool;
    enum extra {
        PLAIN,
        STAMPS,
        MARKS_SET,
        MARKS_CLEAR
    } extra;
};

/* With intervals of 1 every check changes the version, so starting once in each version has every
 * check both fire and pass in both. */
static const struct run runs[] = {
    {"rehearse", scenario_rehearse, NEAR, {0}, VERSION_RECORDING, TOOL_TRACE, PLAIN},
    {"rehearse", scenario_rehearse, FAR, {0}, VERSION_RECORDING, TOOL_TRACE, PLAIN},
    {"rehearse", scenario_rehearse, NEAR, {1, 1}, VERSION_RECORDING, TOOL_TRACE, PLAIN},
    {"rehearse", scenario_rehearse, FAR, {1, 1}, VERSION_CHECKING, TOOL_TRACE, PLAIN},
    {"rehearse", scenario_rehearse, FAR, {100000, 1}, VERSION_RECORDING, TOOL_TRACE, PLAIN},
    {"rehearse", scenario_rehearse, FAR, {1, 100000}, VERSION_RECORDING, TOOL_TRACE, PLAIN},
    {"rehearse", scenario_rehearse, FAR, {0}, VERSION_RECORDING, TOOL_TRACE, STAMPS},
    {"fill chunks", scenario_fill_chunks, FAR, {0}, VERSION_RECORDING, TOOL_TRACE, PLAIN},
    {"fill chunks", scenario_fill_chunks, NEAR, {7, 2}, VERSION_RECORDING, TOOL_TRACE, PLAIN},
    {"evict", scenario_evict, NEAR, {0}, VERSION_RECORDING, TOOL_TRACE, PLAIN},
    {"evict", scenario_evict, FAR, {9, 5}, VERSION_RECORDING, TOOL_TRACE, PLAIN},
    {"orphan", scenario_orphan, FAR, {0}, VERSION_RECORDING, TOOL_TRACE, PLAIN},
    {"orphan", scenario_orphan, NEAR, {11, 6}, VERSION_RECORDING, TOOL_TRACE, PLAIN},
    {"transfer", scenario_transfer, NEAR, {0}, VERSION_RECORDING, TOOL_TRACE, PLAIN},
    {"transfer", scenario_transfer, FAR, {1, 1}, VERSION_RECORDING, TOOL_TRACE, PLAIN},
    {"rehearse", scenario_rehearse, NEAR, {0}, VERSION_RECORDING, TOOL_NONE, PLAIN},
    {"rehearse", scenario_rehearse, FAR, {0}, VERSION_RECORDING, TOOL_EDGES, PLAIN},
    {"rehearse", scenario_rehearse, NEAR, {1, 1}, VERSION_RECORDING, TOOL_EDGES, PLAIN},
    {"rehearse", scenario_rehearse, FAR, {1, 1}, VERSION_CHECKING, TOOL_EDGES, PLAIN},
    {"rehearse", scenario_rehearse, FAR, {100000, 1}, VERSION_RECORDING, TOOL_EDGES, PLAIN},
    {"evict", scenario_evict, FAR, {0}, VERSION_RECORDING, TOOL_NONE, PLAIN},
    {"evict", scenario_evict, NEAR, {0}, VERSION_RECORDING, TOOL_EDGES, PLAIN},
    {"orphan", scenario_orphan, NEAR, {11, 6}, VERSION_RECORDING, TOOL_EDGES, PLAIN},
    {"rehearse", scenario_rehearse, FAR, {1, 1}, VERSION_RECORDING, TOOL_TRACE, MARKS_SET},
    {"rehearse", scenario_rehearse, NEAR, {0}, VERSION_RECORDING, TOOL_NONE, MARKS_SET},
    {"rehearse", scenario_rehearse, NEAR, {0}, VERSION_RECORDING, TOOL_EDGES, MARKS_SET},
    {"evict", scenario_evict, NEAR, {0}, VERSION_RECORDING, TOOL_NONE, MARKS_CLEAR},
    {"fill chunks", scenario_fill_chunks, NEAR, {0}, VERSION_RECORDING, TOOL_TRACE, MARKS_SET},
};

/* A step is several times faster when it wakes no other CPU. */
static void stay_on_one_cpu(void)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET((size_t)sched_getcpu(), &set);
    sched_setaffinity(0, sizeof set, &set);
}

static void perform(const struct run *run, const struct reference *reference)
{
    printf("%s, tool %d, %s, bursts of %lu and %lu\n", run->name, run->tool,
           run->placing == NEAR ? "near" : "far", run->interval[VERSION_RECORDING],
           run->interval[VERSION_CHECKING]);
    struct setup setup = {
        .reference = reference,
        .first_version = run->first_version,
        .tool = run->tool,
        .has_stamps = run->extra == STAMPS,
        .marking = run->extra == MARKS_SET     ? ALL_MARKED
                   : run->extra == MARKS_CLEAR ? FEW_MARKED
                                               : UNSCREENED,
        .arena_distance = run->placing == NEAR ? MIB(1536) : MIB(16384),
    };
    memcpy(setup.interval, run->interval, sizeof setup.interval);
    struct controller *c = controller_new(setup);
    run->scenario(c);
    controller_free(c);
}

int main(int argc, char **argv)
{
    enum {
        SKIPPED = 77
    };
    REQUIRE(argc == 1 + PLACINGS, "usage: recovery LOW_SUBJECT HIGH_SUBJECT");
    if (!cpu_runs_subject())
        return SKIPPED;
    setvbuf(stdout, NULL, _IOLBF, 0);
    stay_on_one_cpu();
    tracee_start();

    struct reference references[PLACINGS];
    for (enum placing placing = 0; placing < PLACINGS; placing++)
        references[placing] = reference_record(argv[1 + placing]);
    printf("the subject runs %zu instructions\n", references[NEAR].moments.count - 1);
    for (const struct run *run = runs; run < runs + COUNT_OF(runs); run++)
        perform(run, &references[run->placing]);
    for (enum placing placing = 0; placing < PLACINGS; placing++)
        reference_free(&references[placing]);
    return coverage_report() ? EXIT_SUCCESS : EXIT_FAILURE;
}

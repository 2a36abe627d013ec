/* A tool that counts the entries and returns of functions in every way that there is.
 *   name=PATTERN  the functions; plus signs part several patterns
 *   light         only with inline counters
 *   once          only with a hit-once probe
 *   cached        from the cache, since it also counts blocks
 *   fussy         likewise, with operations at many instructions that borrow registers and flags
 *   flicker=N     the probes that can are taken out and put in N times, and then the run ends
 *   stray         handlers also read memory that is not there, and where the argument points */
#include <perch/tool.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct shared {
    perch_counter_id handled;
    perch_counter_id matched;
    perch_counter_id misread;
    bool reads_strays;
};

static perch_probe_id switchable[3]; /* those of the last pattern */
static long flickers_left;
static uint64_t records;

PERCH_HANDLER static void before(struct perch_state *state)
{
    const struct shared *shared = perch_shared(state);
    uint64_t word = 0;
    perch_call_data(state)[0] = perch_return_address(state);
    perch_tally(state, shared->handled, 1);
    perch_emit(state, 1, &word, sizeof word);
    if (shared->reads_strays)
        perch_read(state, &word, perch_argument(state, 0), sizeof word);
    if (shared->reads_strays &&
        (perch_read(state, &word, 0x10000, sizeof word) ||
         perch_read(state, &word, perch_get(state, PERCH_STACK_POINTER), 8) != sizeof word))
        perch_tally(state, shared->misread, 1);
}

PERCH_HANDLER static void after(struct perch_state *state)
{
    const struct shared *shared = perch_shared(state);
    if (perch_call_data(state)[0] == perch_return_address(state))
        perch_tally(state, shared->matched, 1);
}

static void count_block(struct perch_block *block)
{
    perch_count(perch_block_insn(block, 0), perch_counter("blocks"), 1);
}

PERCH_HANDLER static void do_nothing(struct perch_state *state)
{
    (void)state;
}

static void fuss(struct perch_insn *insn)
{
    uint64_t dice = perch_insn_address(insn) * 0x9e3779b97f4a7c15 >> 32;
    const struct perch_value *any = perch_register(dice % 16);
    const struct perch_value *sum = perch_compute(
        perch_compute(any, PERCH_XOR, perch_register(PERCH_STACK_POINTER)), PERCH_MULTIPLY,
        perch_compute(perch_register(PERCH_RESULT), PERCH_SUBTRACT, any));
    perch_when(insn, dice & 16 ? perch_compute(any, PERCH_LESS, sum) : NULL);
    if (dice / 32 % 8 == 0)
        perch_sum(insn, perch_counter("sum"), sum);
    else if (dice / 32 % 64 == 1)
        perch_record(insn, 2, 1, &sum);
    else if (dice / 32 % 64 == 2)
        perch_call(insn, do_nothing, 1, &sum);
}

static void take_records(const struct perch_batch *batch)
{
    records += batch->count;
}

static void flicker(void *unused)
{
    (void)unused;
    for (size_t i = 0; i < sizeof switchable / sizeof *switchable; i++)
        (flickers_left % 2 ? perch_probe_insert : perch_probe_remove)(switchable[i]);
    if (!--flickers_left)
        perch_stop();
}

static void on_event(const struct perch_event *event)
{
    if (event->kind == PERCH_EVENT_END)
        printf("records: %lu\n", records);
}

static void add_hit_once(const char *name)
{
    PERCH_PROBE(.name = name, .kind = PERCH_HIT_ONCE, .counter = perch_counter("once"));
}

static void add_handlers(const char *name)
{
    switchable[0] = PERCH_PROBE(.name = name, .handler = before);
    switchable[1] = PERCH_PROBE(.name = name, .place = PERCH_AT_RETURN, .handler = after);
    switchable[2] = PERCH_PROBE(.name = name, .reg = PERCH_ARGUMENT, .comparison = PERCH_EQUAL,
                                .constant = 100, .counter = perch_counter("hundredth"));
    add_hit_once(name);
}

static void add_counters(const char *name)
{
    PERCH_PROBE(.name = name, .kind = PERCH_INLINE, .counter = perch_counter("entries"));
    PERCH_PROBE(.name = name, .kind = PERCH_INLINE, .place = PERCH_AT_RETURN,
                .counter = perch_counter("returns"));
}

void perch_tool_start(void)
{
    const char *flickers = perch_option("flicker");
    struct shared *shared = perch_shared_new(sizeof *shared);
    *shared = (struct shared){perch_counter("handled"), perch_counter("matched"),
                              perch_counter("misread"), perch_option("stray") != NULL};
    char *names = strdup(perch_option("name"));
    for (char *rest = names, *name; (name = strsep(&rest, "+"));) {
        if (perch_option("once")) {
            add_hit_once(name);
            continue;
        }
        if (!flickers)
            add_counters(name);
        if (!perch_option("light"))
            add_handlers(name);
    }
    free(names);
    perch_on_records(take_records);
    perch_on_event(on_event);
    if (perch_option("cached"))
        perch_on_block(count_block);
    if (perch_option("fussy"))
        perch_on_insn(fuss);
    if (flickers) {
        flickers_left = 2 * strtol(flickers, NULL, 10);
        perch_every(1000000, flicker, NULL);
    }
}

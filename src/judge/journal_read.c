#include "judge/entries.h"
#include "judge/journal.h"

#define LATEST_TIME (UINT64_C(1) << 62)
#define MOST_MEMORY MIB(512) /* for texts */

enum {
    MOST_LOOKS = 1 << 20
};

static double get_fraction(struct wire_in *in)
{
    return (double)wire_get_number(in) / ENTRY_PARTS;
}

static struct range get_time(struct wire_in *in)
{
    uint64_t start = wire_get_number(in);
    uint64_t length = wire_get_number(in);
    wire_require(in, start < LATEST_TIME && length < LATEST_TIME);
    return (struct range){start, start + length};
}

static void read_settings(struct journal *journal, struct wire_in *in)
{
    struct journal_settings settings = {.interval = wire_get_number(in)};
    settings.depth = wire_get_at_most(in, JOURNAL_MOST_DEPTH);
    settings.criteria.rule = wire_get_at_most(in, RULE_VARIATION);
    settings.criteria.beta = get_fraction(in);
    settings.criteria.false_alarms = get_fraction(in);
    settings.criteria.top = get_fraction(in);
    wire_require(in, !journal->settings.interval && settings.interval &&
                         settings.criteria.false_alarms > 0 && settings.criteria.top <= 1);
    if (!in->bad)
        journal_begin(journal, &settings);
}

static void read_function(struct journal *journal, struct wire_in *in)
{
    struct journal_function function = {.name = wire_get_text(in)};
    function.module = wire_get_text(in);
    function.address = wire_get_number(in);
    uint64_t flags = wire_get_number(in);
    function.is_named = flags & FUNCTION_IS_NAMED;
    function.is_system = flags & FUNCTION_IS_SYSTEM;
    wire_require(in, journal->functions.count < JOURNAL_MOST_FRAMES);
    if (!in->bad)
        journal_add_function(journal, function);
}

static void read_frame(struct journal *journal, struct wire_in *in)
{
    struct journal_frame frame = {.caller = wire_get_at_most(in, (uint32_t)journal->frames.count)};
    frame.function = wire_get_at_most(in, (uint32_t)journal->functions.count);
    size_t depth = 1;
    each_frame (caller, journal, frame.caller)
        depth++;
    wire_require(in, frame.function && depth <= JOURNAL_MOST_DEPTH &&
                         journal->frames.count < JOURNAL_MOST_FRAMES);
    if (!in->bad)
        journal_add_frame(journal, frame);
}

static void read_tick(const struct journal *journal, struct wire_in *in,
                      const struct journal_visitor *visitor)
{
    struct range time = get_time(in);
    struct journal_tick tick = {.start = time.start, .length = range_size(time)};
    tick.attention = wire_get_at_most(in, ATTENTION_INTRUSIVE);
    for (uint32_t i = 0, count = wire_get_at_most(in, UINT8_MAX); i < count; i++) {
        uint64_t gauge = wire_get_number(in);
        if (i < GAUGES)
            tick.gauges[i] = gauge;
    }
    for (uint32_t left = wire_get_at_most(in, JOURNAL_MOST_SAMPLES); left && !in->bad; left--) {
        struct journal_sample sample = {.frame =
                                            wire_get_at_most(in, (uint32_t)journal->frames.count)};
        sample.activity = wire_get_at_most(in, ACTIVITIES - 1);
        sample.component = wire_get_at_most(in, COMPONENTS - 1);
        sample.time = wire_get_u32(in) * MICROSECOND;
        vec_push(&tick.samples, sample);
    }
    wire_require(in, tick.length && journal->settings.interval);
    if (!in->bad && visitor->tick)
        visitor->tick(visitor->context, &tick);
    vec_free(&tick.samples);
}

static void read_look(struct journal *journal, struct wire_in *in)
{
    struct journal_look look = {.kind = wire_get_at_most(in, LOOK_KERNEL)};
    look.suspect = wire_get_at_most(
        in, look.kind == LOOK_KERNEL ? COMPONENTS - 1 : (uint32_t)journal->functions.count);
    look.time = get_time(in);
    look.events = wire_get_number(in);
    look.cost = wire_get_number(in);
    look.outcome = wire_get_text(in);
    wire_require(in, look.suspect && journal->looks.count < MOST_LOOKS);
    if (!in->bad)
        journal_add_look(journal, look);
}

static void read_sighting(struct journal *journal, struct wire_in *in)
{
    struct journal_sighting sighting = {
        .function = wire_get_at_most(in, (uint32_t)journal->functions.count)};
    sighting.time = wire_get_number(in);
    sighting.pid = wire_get_u32(in);
    sighting.tid = wire_get_u32(in);
    sighting.thread_name = wire_get_text(in);
    wire_require(in, sighting.function && journal->sightings.count < MOST_LOOKS);
    if (!in->bad)
        journal_add_sighting(journal, sighting);
}

static void read_event(struct wire_in *in, const struct journal_visitor *visitor)
{
    struct journal_event event = {.kind = wire_get_at_most(in, LOOK_KERNEL)};
    event.time = get_time(in);
    event.pid = wire_get_u32(in);
    event.tid = wire_get_u32(in);
    event.name = wire_get_text(in);
    event.details = wire_get_text(in);
    if (!in->bad && visitor->event)
        visitor->event(visitor->context, &event);
}

static void read_note(struct journal *journal, struct wire_in *in)
{
    const char *note = wire_get_text(in);
    if (!in->bad)
        journal_add_note(journal, note);
}

bool journal_read_records(struct journal *journal, struct bytes records,
                          const struct journal_visitor *visitor)
{
    for (struct wire_in all = {.rest = records}; all.rest.size;) {
        uint64_t type = wire_get_number(&all);
        struct wire_in in = {.rest = wire_get_bytes(&all)};
        if (all.bad || journal->texts.memory > MOST_MEMORY)
            return false;
        if (type == ENTRY_SETTINGS)
            read_settings(journal, &in);
        else if (type == ENTRY_FUNCTION)
            read_function(journal, &in);
        else if (type == ENTRY_FRAME)
            read_frame(journal, &in);
        else if (type == ENTRY_TICK)
            read_tick(journal, &in, visitor);
        else if (type == ENTRY_LOOK)
            read_look(journal, &in);
        else if (type == ENTRY_EVENT)
            read_event(&in, visitor);
        else if (type == ENTRY_NOTE)
            read_note(journal, &in);
        else if (type == ENTRY_SIGHTING)
            read_sighting(journal, &in);
        if (in.bad)
            return false;
    }
    return true;
}

bool journal_read(struct journal *journal, const struct trace *trace,
                  const struct journal_visitor *visitor)
{
    AUTO(chunk_loader_drop) struct chunk_loader loader = {0};
    struct chunk chunk;
    for (uint64_t offset = FORMAT_HEADER_SIZE; offset < trace->end; offset = chunk.end) {
        struct bytes body;
        if (trace_file_find_chunk(&trace->file, offset, &chunk) != CHUNK_SOUND)
            return false;
        if (chunk.header.type == CHUNK_JOURNAL &&
            !(chunk_load(&loader, &trace->file, &chunk, &body) &&
              journal_read_records(journal, body, visitor)))
            return false;
    }
    return true;
}

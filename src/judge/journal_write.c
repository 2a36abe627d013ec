#include "judge/entries.h"
#include "judge/journal.h"

enum {
    MOST_NOTES = 32
};

static void put(struct journal *journal, uint64_t number)
{
    wire_put_number(&journal->fields, number);
}

static void put_fraction(struct journal *journal, double fraction)
{
    put(journal, (uint64_t)(fraction * ENTRY_PARTS + 0.5));
}

static void put_time(struct journal *journal, struct range time)
{
    put(journal, time.start);
    put(journal, range_size(time));
}

static void end_entry(struct journal *journal, enum entry_type type)
{
    if (journal->writer)
        trace_write_entry(journal->writer, type, wire_written(&journal->fields));
    journal->fields.count = 0;
}

void journal_begin(struct journal *journal, const struct journal_settings *settings)
{
    journal->settings = *settings;
    put(journal, settings->interval);
    put(journal, settings->depth);
    put(journal, settings->criteria.rule);
    put_fraction(journal, settings->criteria.beta);
    put_fraction(journal, settings->criteria.false_alarms);
    put_fraction(journal, settings->criteria.top);
    end_entry(journal, ENTRY_SETTINGS);
}

uint32_t journal_add_function(struct journal *journal, struct journal_function function)
{
    function.name = texts_keep(&journal->texts, function.name);
    function.module = texts_keep(&journal->texts, function.module);
    vec_push(&journal->functions, function);
    wire_put_text(&journal->fields, function.name);
    wire_put_text(&journal->fields, function.module);
    put(journal, function.address);
    put(journal, (function.is_named ? FUNCTION_IS_NAMED : 0U) |
                     (function.is_system ? FUNCTION_IS_SYSTEM : 0U));
    end_entry(journal, ENTRY_FUNCTION);
    return (uint32_t)journal->functions.count;
}

uint32_t journal_add_frame(struct journal *journal, struct journal_frame frame)
{
    vec_push(&journal->frames, frame);
    put(journal, frame.caller);
    put(journal, frame.function);
    end_entry(journal, ENTRY_FRAME);
    return (uint32_t)journal->frames.count;
}

void journal_add_look(struct journal *journal, struct journal_look look)
{
    look.outcome = texts_keep(&journal->texts, look.outcome);
    vec_push(&journal->looks, look);
    put(journal, look.kind);
    put(journal, look.suspect);
    put_time(journal, look.time);
    put(journal, look.events);
    put(journal, look.cost);
    wire_put_text(&journal->fields, look.outcome);
    end_entry(journal, ENTRY_LOOK);
}

void journal_add_sighting(struct journal *journal, struct journal_sighting sighting)
{
    sighting.thread_name = texts_keep(&journal->texts, sighting.thread_name);
    vec_push(&journal->sightings, sighting);
    put(journal, sighting.function);
    put(journal, sighting.time);
    put(journal, sighting.pid);
    put(journal, sighting.tid);
    wire_put_text(&journal->fields, sighting.thread_name);
    end_entry(journal, ENTRY_SIGHTING);
}

bool journal_add_note(struct journal *journal, const char *note)
{
    vec_each (known, &journal->notes)
        if (journal->notes.count == MOST_NOTES || !strcmp(*known, note))
            return false;
    note = texts_keep(&journal->texts, note);
    vec_push(&journal->notes, note);
    wire_put_text(&journal->fields, note);
    end_entry(journal, ENTRY_NOTE);
    return true;
}

void journal_write_tick(struct journal *journal, const struct journal_tick *tick)
{
    put_time(journal, (struct range){tick->start, tick->start + tick->length});
    put(journal, tick->attention);
    put(journal, GAUGES);
    for (size_t i = 0; i < GAUGES; i++)
        put(journal, tick->gauges[i]);
    put(journal, tick->samples.count);
    vec_each (sample, &tick->samples) {
        put(journal, sample->frame);
        put(journal, sample->activity);
        put(journal, sample->component);
        put(journal, sample->time / MICROSECOND);
    }
    end_entry(journal, ENTRY_TICK);
}

void journal_write_event(struct journal *journal, const struct journal_event *event)
{
    put(journal, event->kind);
    put_time(journal, event->time);
    put(journal, event->pid);
    put(journal, event->tid);
    wire_put_text(&journal->fields, event->name);
    wire_put_text(&journal->fields, event->details);
    end_entry(journal, ENTRY_EVENT);
}

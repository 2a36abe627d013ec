#include "judge/digest.h"

static void add_time(struct map *times, struct suspect suspect, uint64_t time)
{
    uint64_t key = suspect_key(suspect);
    map_set(times, key, map_get(times, key) + time);
}

void sample_add_to(const struct journal *journal, const struct journal_sample *sample,
                   struct map *times)
{
    uint8_t activity = (uint8_t)sample->activity;
    uint32_t functions[JOURNAL_MOST_DEPTH]; /* a recursive one counts once */
    size_t count = 0;
    if (!sample->time)
        return;
    if (sample->component)
        add_time(times, (struct suspect){0, (uint8_t)sample->component, activity}, sample->time);
    each_frame (frame, journal, sample->frame) {
        size_t i = 0;
        while (i < count && functions[i] != frame->function)
            i++;
        if (i < count)
            continue;
        functions[count++] = frame->function;
        add_time(times, (struct suspect){frame->function, 0, activity}, sample->time);
    }
}

bool sample_involves(const struct journal *journal, const struct journal_sample *sample,
                     struct suspect suspect)
{
    if (sample->activity != suspect.activity)
        return false;
    if (!suspect.function)
        return sample->component == suspect.component;
    each_frame (frame, journal, sample->frame)
        if (frame->function == suspect.function)
            return true;
    return false;
}

struct digest digest_of(const struct journal *journal, const struct journal_tick *tick)
{
    struct digest digest = {.tick = *tick};
    sample_list *samples = &digest.tick.samples;
    *samples = (sample_list){0};
    vec_each (sample, &tick->samples)
        vec_push(samples, *sample);
    vec_push(samples, (struct journal_sample){0, ACTIVITY_QUEUED, COMPONENT_SCHEDULER,
                                              MIN(tick->gauges[GAUGE_QUEUE], 3600 * SECOND)});
    vec_each (sample, samples)
        sample_add_to(journal, sample, &digest.times);
    return digest;
}

void digest_free(struct digest *digest)
{
    vec_free(&digest->tick.samples);
    map_free(&digest->times);
}

double digest_load(const struct digest *digest, struct suspect suspect)
{
    return (double)map_get(&digest->times, suspect_key(suspect)) / (double)digest->tick.length;
}

uint64_t stretch_length(struct stretch stretch)
{
    uint64_t length = 0;
    for (size_t i = 0; i < stretch.count; i++)
        length += MIN(stretch.digests[i].tick.length, 3600 * SECOND);
    return length;
}

double stretch_load(struct stretch stretch, struct suspect suspect)
{
    uint64_t time = 0;
    for (size_t i = 0; i < stretch.count; i++)
        time += map_get(&stretch.digests[i].times, suspect_key(suspect));
    return (double)time / (double)stretch_length(stretch);
}

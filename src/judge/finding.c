#include "judge/finding.h"

void finding_list_clear(finding_list *list)
{
    vec_each (finding, list)
        vec_free(&finding->plot);
    list->count = 0;
}

void finding_list_free(finding_list *list)
{
    finding_list_clear(list);
    vec_free(list);
}

static int compare_ranks(const void *first, const void *second)
{
    const struct finding *a = first;
    const struct finding *b = second;
    return ORDER(b->rank, a->rank) ?: ORDER(a->time.start, b->time.start)
 ?: ORDER(suspect_key(b->assessment.suspect), suspect_key(a->assessment.suspect));
}

void finding_list_rank(finding_list *list, size_t most)
{
    vec_sort(list, compare_ranks);
    for (; list->count > most; list->count--)
        vec_free(&vec_last(list)->plot);
}

char *finding_culprit(const struct journal *journal, const struct finding *finding)
{
    struct suspect suspect = finding->assessment.suspect;
    if (suspect.function)
        return text_copy(journal_function(journal, suspect.function)->name);
    return suspect.component ? text_format("kernel: %s", component_name(suspect.component)) : NULL;
}

const struct journal_sighting *finding_sighting(const struct journal *journal,
                                                const struct finding *finding)
{
    for (size_t i = journal->sightings.count; i--;) {
        const struct journal_sighting *sighting = &journal->sightings.items[i];
        if (sighting->time <= finding->time.start)
            break;
        if (sighting->function == finding->assessment.suspect.function &&
            sighting->time <= MAX(finding->time.end, finding->named_at))
            return sighting;
    }
    return NULL;
}

bool finding_led_to(const struct finding *finding, const struct journal_look *look)
{
    struct suspect suspect = finding->assessment.suspect;
    uint64_t latest = finding->time.end + LONGEST_SPAN * TICK_LENGTH;
    return look->suspect == (look->kind == LOOK_KERNEL ? suspect.component : suspect.function) &&
           range_has((struct range){finding->time.start, latest}, look->time.start);
}

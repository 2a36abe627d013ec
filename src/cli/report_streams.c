/* The hottest sequences of references to data. */
#include "cli/report.h"
#include "profile/streams.h"
#include "trace/references.h"

#include <inttypes.h>
#include <xxhash.h>

enum {
    SHOWN = 4, /* references of a stream, in text */
    SHOWN_IN_JSON = 1024,
    MOST_IN_JSON = 1000, /* streams, unless the user says */
};

/* Each thread has a sequence of its own. Those of a process may have the same streams. */
struct survey {
    const struct catalog *catalog;
    struct map by_thread;
    uint64_t references;
    uint64_t in_streams;
    VEC(struct found {
        struct stream stream;
        const struct catalog_process *process;
    }) found;
};

static bool add_reference(void *context, uint32_t id, addr_t pc, addr_t address)
{
    struct survey *survey = context;
    const struct catalog_thread *thread = map_get_pointer(&survey->catalog->thread_ids, id);
    if (!thread || thread->is_left_out ||
        !location_is_wanted(catalog_locate(survey->catalog, thread->process->space, NULL, pc)))
        return true;
    struct streams *streams = map_get_pointer(&survey->by_thread, (uintptr_t)thread);
    if (!streams)
        map_set_pointer(&survey->by_thread, (uintptr_t)thread, streams = NEW(struct streams));
    streams_add(streams, (struct perch_reference){pc, address});
    return ++survey->references < MOST_REFERENCES;
}

static uint64_t heat_of(const struct found *found)
{
    return found->stream.length * found->stream.count;
}

static int compare_heat(const void *left, const void *right)
{
    const struct found *a = left;
    const struct found *b = right;
    return ORDER(heat_of(b), heat_of(a))
               ?: ORDER(a->stream.references->address, b->stream.references->address);
}

static void add_found(struct survey *survey, struct map *known, struct found found)
{
    const struct stream *stream = &found.stream;
    uint64_t hash = XXH3_64bits_withSeed(
        stream->references, stream->length * sizeof *stream->references, (uintptr_t)found.process);
    uint64_t number = map_get(known, hash);
    survey->in_streams += heat_of(&found);
    if (number) {
        survey->found.items[number - 1].stream.count += stream->count;
        free(stream->references);
    } else {
        vec_push(&survey->found, found);
        map_set(known, hash, survey->found.count);
    }
}

static struct survey survey_of(const struct trace *trace)
{
    struct survey survey = {.catalog = &trace->catalog};
    AUTO(map_free) struct map known = {0};
    references_read(trace, (struct reference_visitor){add_reference, &survey});
    map_each (entry, &survey.by_thread) {
        const struct catalog_thread *thread = map_pointer(entry->key);
        AUTO(mem_drop) struct streams *streams = map_pointer(entry->value);
        stream_list list = streams_find(streams);
        vec_each (stream, &list)
            add_found(&survey, &known, (struct found){*stream, thread->process});
        vec_free(&list);
        streams_free(streams);
    }
    vec_sort(&survey.found, compare_heat);
    return survey;
}

static void survey_free(struct survey *survey)
{
    vec_each (found, &survey->found)
        free(found->stream.references);
    vec_free(&survey->found);
    map_free(&survey->by_thread);
}

static struct location place_of(const struct survey *survey, const struct found *found,
                                size_t index)
{
    return catalog_locate(survey->catalog, found->process->space, NULL,
                          found->stream.references[index].pc);
}

static json_t *json_of_stream(const struct survey *survey, const struct found *found)
{
    json_t *references = json_array();
    for (size_t i = 0; i < MIN(found->stream.length, (size_t)SHOWN_IN_JSON); i++) {
        json_t *object = json_object();
        json_put(object, "data", json_sprintf("%#" PRIx64, found->stream.references[i].address));
        json_put(object, "function", json_of_name(function_at(place_of(survey, found, i))));
        json_put_place(object, place_of(survey, found, i));
        json_array_append_new(references, object);
    }
    json_t *object = json_object();
    json_put(object, "pid", json_of_count(found->process->pid));
    json_put(object, "length", json_of_count(found->stream.length));
    json_put(object, "count", json_of_count(found->stream.count));
    json_put(object, "share", json_real(percent_of(heat_of(found), survey->references) / 100));
    json_put(object, "references", references);
    return object;
}

void report_put_streams(const struct report *report, json_t *root)
{
    AUTO(survey_free) struct survey survey = survey_of(report->input->trace);
    json_t *list = json_array();
    for (size_t i = 0; i < MIN(survey.found.count, report->top ?: (size_t)MOST_IN_JSON); i++)
        json_array_append_new(list, json_of_stream(&survey, &survey.found.items[i]));
    json_put(root, "references", json_of_count(survey.references));
    json_put(root, "in_streams", json_of_count(survey.in_streams));
    json_put(root, "streams", list);
}

static void print_stream(const struct survey *survey, const struct found *found)
{
    printf("\n%.2f%% of the references: %zu in a row, %" PRIu64 " times\n",
           percent_of(heat_of(found), survey->references), found->stream.length,
           found->stream.count);
    for (size_t i = 0; i < SHOWN; i++) {
        AUTO(mem_drop) char *name = location_name(place_of(survey, found, i));
        printf("    %#16" PRIx64 "  ", found->stream.references[i].address);
        print_column(name, NAME_WIDTH);
        print_where(place_of(survey, found, i));
    }
    printf("    and %zu more\n", found->stream.length - SHOWN);
}

void report_print_streams(const struct report *report)
{
    AUTO(survey_free) struct survey survey = survey_of(report->input->trace);
    printf("\nOf %s%s references to data, %.1f%% are in %zu stream%s of %d or more that repeat.\n",
           survey.references == MOST_REFERENCES ? "the first " : "",
           cli_count(survey.references).text, percent_of(survey.in_streams, survey.references),
           survey.found.count, plural(survey.found.count), SHORTEST_STREAM);
    for (size_t i = 0; i < MIN(survey.found.count, report->top ?: SIZE_MAX); i++)
        print_stream(&survey, &survey.found.items[i]);
}

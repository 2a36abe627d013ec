/* One page that needs nothing else. All that comes from the trace is in a block of JSON, which the
 * script turns into text nodes. */
#include "base/clock.h"
#include "cli/report.h"
#include "export/flame.h"
#include "page.h"

#define EMBED(name, file)                                                      \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" PAGE_FOLDER "/" file \
            "\"\n.byte 0\n.popsection");                                       \
    __attribute__((visibility("hidden"))) extern const char name[]

EMBED(page_body, "body.html");
EMBED(page_style, "style.css");
EMBED(page_script, "script.js");

enum {
    FINEST_FRAME = 50 * 1000, /* as a fraction of the whole */
    MOST_FRAMES = 100 * 1000,
    MOST_WINDOWS = 2000, /* more are shown in groups */
    MOST_LATENCIES = 500,
};

static uint64_t least_shown(const struct flame *flame)
{
    for (uint64_t least = MAX(flame->nodes.items[0].total / FINEST_FRAME, 1U);; least *= 2) {
        size_t count = 0;
        vec_each (node, &flame->nodes)
            count += node->total >= least;
        if (count <= MOST_FRAMES)
            return least;
    }
}

struct label {
    struct flame_key key; /* with no parent */
    uint64_t number;      /* counting from 1 */
};

/* Frames are [parent, label, instructions], and labels are [name, module, address or null]. */
static void put_flame(const struct tree *tree, struct debuginfo *debuginfo, json_t *object)
{
    AUTO(flame_drop) struct flame flame = flame_build(tree, debuginfo);
    AUTO(mem_drop) size_t *numbers = mem_zeroed(flame.nodes.count, sizeof *numbers);
    TALLY(struct label) known = {0};
    json_t *labels = json_array();
    json_t *frames = json_array();
    uint64_t least = least_shown(&flame);
    for (size_t i = 1; i < flame.nodes.count; i++) {
        const struct flame_node *node = &flame.nodes.items[i];
        if (node->total < least)
            continue;
        struct flame_key key = {0, node->key.function, node->key.inlined};
        struct label *label = tally_get(&known, &key);
        if (!label->number) {
            AUTO(mem_drop) char *name = flame_name(node);
            json_array_append_new(
                labels,
                json_pack("[ooo]", json_of_text(name), json_of_text(key.function.binary->path),
                          key.inlined ? json_null() : json_of_address(key.function.address)));
            label->number = known.count;
        }
        json_array_append_new(frames, json_pack("[ooo]", json_of_count(numbers[node->key.parent]),
                                                json_of_count(label->number - 1),
                                                json_of_count(node->total)));
        numbers[i] = json_array_size(frames);
    }
    tally_free(&known);
    json_put(object, "instructions", json_of_count(flame.nodes.items[0].total));
    json_put(object, "labels", labels);
    json_put(object, "frames", frames);
}

static json_t *json_of_stacks(const struct input *input)
{
    AUTO(tree_drop) struct tree tree = tree_build(input->trace, input->profile);
    json_t *object = json_object();
    json_put(object, "flat", json_boolean(tree.is_flat));
    json_put(object, "folded", json_boolean(tree.is_folded));
    json_put(object, "whole", json_real(tree_whole_share(&tree, &input->trace->catalog)));
    put_flame(&tree, input->debuginfo, object);
    return object;
}

/* Each is [start in microseconds, end, windows, branches, longest pause]. */
static json_t *json_of_windows(const struct input *input)
{
    const struct catalog *catalog = &input->trace->catalog;
    size_t count = catalog->window_list.count;
    size_t group = count / MOST_WINDOWS + 1;
    json_t *list = json_array();
    for (size_t first = 0; first < count; first += group) {
        const struct trace_window *windows = &catalog->window_list.items[first];
        size_t size = MIN(group, count - first);
        uint64_t branches = 0;
        uint64_t pause = 0;
        for (size_t i = 0; i < size; i++) {
            branches += map_get(&input->profile->by_window, windows[i].number);
            pause = MAX(pause, windows[i].max_pause);
        }
        json_array_append_new(
            list,
            json_pack(
                "[ooooo]",
                json_of_count((windows->start_time - catalog->recording.time) / MICROSECOND),
                json_of_count((windows[size - 1].end_time - catalog->recording.time) / MICROSECOND),
                json_of_count(size), json_of_count(branches), json_of_count(pause / MICROSECOND)));
    }
    return list;
}

static json_t *json_of_page(const struct report *report)
{
    const struct input *input = report->input;
    json_t *root = json_object();
    json_put(root, "title", json_of_text(basename(input->trace->file.path)));
    json_put(root, "info", json_of_info(input));
    json_put(root, "stacks", json_of_stacks(input));
    json_put(root, "windows", json_of_windows(input));
    report_put_hot(report, root);
    report_put_graphs(report, root);
    if (input->trace->catalog.recording.has_stamps)
        report_put_latency(&(struct report){.input = input, .top = MOST_LATENCIES}, root);
    return root;
}

/* With no '<' in it, nothing can end the block early. JSON has that only in strings. */
static int write_escaped(const char *text, size_t size, void *out)
{
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '<')
            fputs("\\u003c", out);
        else
            putc_unlocked(text[i], out);
    }
    return 0;
}

void report_begin_page(FILE *out)
{
    fprintf(out,
            "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
            "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src "
            "'unsafe-inline'; script-src 'unsafe-inline'\">\n"
            "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
            "<title>perch</title>\n<style>\n%s</style>\n</head>\n<body>\n",
            page_style);
}

void report_write_html(const struct report *report, FILE *out)
{
    report_begin_page(out);
    fprintf(out, "%s<script id=\"data\" type=\"application/json\">", page_body);
    json_t *root = json_of_page(report);
    json_dump_callback(root, write_escaped, out, JSON_COMPACT | JSON_REAL_PRECISION(6));
    json_decref(root);
    fprintf(out, "</script>\n<script>\n%s</script>\n</body>\n</html>\n", page_script);
}

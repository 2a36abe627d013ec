#include "frames.h"

/* The line so far is in the inlined function, and its caller is where that is called. */
static void add_inlined(const struct perch_inlined *inlined, void *context)
{
    struct frames *frames = context;
    struct frame caller = frames->items[frames->count - 1];
    struct frame *own = &frames->items[frames->count - 1];
    own->symbol = inlined->symbol;
    own->name = inlined->name;
    own->is_inlined = true;
    caller.file = inlined->file;
    caller.line = inlined->line;
    PUSH(frames->items, frames->count, caller);
}

struct frames frames_of(const struct perch_process *process, struct stack stack)
{
    struct frames frames = {0};
    for (size_t i = 0; i < STACK_DEPTH && stack.frames[i]; i++) {
        perch_addr within = stack.frames[i] - (i > 0);
        struct perch_module *module = perch_module_at(process, within);
        const struct perch_function *function = perch_function_at(module, within);
        struct frame frame = {stack.frames[i], function ? function->symbol : NULL,
                              function ? function->name : NULL, perch_module_path(module),
                              .in_module = stack.frames[i] - perch_module_bias(module)};
        frame.file = perch_line_at(module, within, &frame.line);
        PUSH(frames.items, frames.count, frame);
        perch_inlined_at(module, within, add_inlined, &frames);
    }
    return frames;
}

void frame_print(const struct frame *frame)
{
    printf("%s", frame->name ? perch_escape(frame->name) : "?");
    if (frame->file)
        printf(" (%s:%u)", perch_escape(basename(frame->file)), frame->line);
    else if (frame->module)
        printf(" (%s+%#" PRIx64 ")", perch_escape(basename(frame->module)), frame->in_module);
    else
        printf(" (%#" PRIx64 ")", frame->address);
}

size_t frames_shown(struct frames frames)
{
    for (size_t i = 0; i < frames.count; i++)
        if (frames.items[i].symbol && !strcmp(frames.items[i].symbol, "main"))
            return i + 1;
    return frames.count;
}

void frames_print(struct frames frames, const char *indent)
{
    for (size_t i = 0; i < frames_shown(frames); i++) {
        printf("%s%s ", indent, i ? "by" : "at");
        frame_print(&frames.items[i]);
        putchar('\n');
    }
}

json_t *json_of_text(const char *text)
{
    return text ? json_string(perch_escape(text)) : json_null();
}

json_t *json_of_count(uint64_t count)
{
    return json_integer((json_int_t)SMALLER(count, INT64_MAX));
}

json_t *json_of_address(perch_addr address)
{
    return json_sprintf("0x%" PRIx64, address);
}

json_t *frame_json(const struct frame *frame)
{
    return json_pack("{so so so so so sb}", "address", json_of_address(frame->address), "function",
                     json_of_text(frame->name), "module", json_of_text(frame->module), "file",
                     json_of_text(frame->file), "line",
                     frame->file ? json_of_count(frame->line) : json_null(), "inlined",
                     frame->is_inlined);
}

json_t *frames_json(struct frames frames)
{
    json_t *list = json_array();
    for (size_t i = 0; i < frames_shown(frames); i++)
        json_array_append_new(list, frame_json(&frames.items[i]));
    return list;
}

void json_print(json_t *root)
{
    json_dumpf(root, stdout, JSON_COMPACT);
    putchar('\n');
    json_decref(root);
}

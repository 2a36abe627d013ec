#include "base/clock.h"
#include "library/child.h"
#include "library/interface.h"

#include <inttypes.h>

struct perch_attachment {
    struct child child;
    struct perch_progress progress;
};

#define ADD(words, ...) vec_push(words, text_format(__VA_ARGS__))

static void add_flag(word_list *words, const char *option, bool is_given)
{
    if (is_given)
        ADD(words, "--%s", option);
}

static void add_time(word_list *words, const char *option, uint64_t time)
{
    if (time)
        ADD(words, "--%s=%" PRIu64 ".%03" PRIu64 "us", option, time / MICROSECOND,
            time % MICROSECOND);
}

static void add_dials(word_list *words, struct perch_dials dials)
{
    if (dials.budget)
        ADD(words, "--budget=%" PRIu64 ".%04" PRIu64 "%%", dials.budget / PERCH_PERCENT,
            dials.budget % PERCH_PERCENT);
    add_time(words, "window", dials.window);
    add_time(words, "every", dials.every);
    if (dials.burst)
        ADD(words, "--burst=%" PRIu64, dials.burst);
    if (dials.skip)
        ADD(words, "--skip=%" PRIu64, dials.skip);
}

static bool has_tools(const struct perch_attach_options *options)
{
    return options->tools && *options->tools;
}

static word_list command_line(const struct perch_attach_options *options)
{
    word_list words = {0};
    ADD(&words, "perch");
    ADD(&words, "%s", has_tools(options) ? "run" : "record");
    ADD(&words, "--quiet");
    for (size_t i = 0; i < options->pid_count; i++)
        ADD(&words, "--pid=%" PRId32, options->pids[i]);
    for (const char *const *tool = options->tools; tool && *tool; tool++)
        ADD(&words, "--tool=%s", *tool);
    if (options->output)
        ADD(&words, "--output=%s", options->output);
    add_flag(&words, "children", options->has_children);
    add_flag(&words, "edges", options->only_edges);
    add_flag(&words, "timestamps", options->has_times);
    add_flag(&words, "full", options->is_full && !has_tools(options));
    add_time(&words, "duration", options->duration);
    add_dials(&words, (struct perch_dials){0, options->budget, options->window, options->every,
                                           options->burst, options->skip});
    ADD(&words, "--");
    for (const char *const *word = options->command; word && *word; word++)
        ADD(&words, "%s", *word);
    vec_push(&words, NULL);
    return words;
}

/* perch checks the rest. */
static struct error *check(const struct perch_attach_options *options)
{
    if (options->pid_count && !options->pids)
        return advise(fail("there is a pid_count, but no pids"), "set both");
    if (options->is_full && (options->budget || options->window || options->every))
        return advise(fail("a full attachment has no windows and no budget"),
                      "leave out either is_full or those");
    if (has_tools(options) && (options->only_edges || options->has_times))
        return advise(fail("only_edges and has_times are for a recording without tools"),
                      "leave them out; the tool \"branches,times\" records beside others");
    return NULL;
}

static struct error *attach(const struct perch_attach_options *given, struct child *child)
{
    const int look_again = 2; /* milliseconds */
    struct perch_attach_options options;
    TRY(sized_copy(&options, sizeof options, given, "perch_attach_options"));
    TRY(check(&options));
    AUTO(word_list_free) word_list words = command_line(&options);
    TRY(child_start(&words, false, child));
    while (!child->bulletin->has_attached && !child_wait(child, look_again))
        continue;
    return child->bulletin->has_attached ? NULL : child_outcome(child);
}

struct perch_error *perch_attach(const struct perch_attach_options *options,
                                 struct perch_attachment **out)
{
    struct perch_attachment *attachment = NEW(struct perch_attachment);
    attachment->child = NO_CHILD;
    struct error *error = attach(options, &attachment->child);
    if (error)
        perch_attachment_close(attachment);
    else
        *out = attachment;
    return error_publish(error);
}

void perch_attachment_close(struct perch_attachment *attachment)
{
    if (attachment)
        child_close(&attachment->child);
    free(attachment);
}

const struct perch_progress *perch_attachment_poll(struct perch_attachment *attachment)
{
    const struct bulletin *bulletin = attachment->child.bulletin;
    bool has_ended = child_wait(&attachment->child, 0);
    attachment->progress = (struct perch_progress){
        .has_ended = has_ended,
        .elapsed = bulletin->elapsed,
        .windows = bulletin->windows,
        .threads = bulletin->threads,
        .gaps = bulletin->gaps,
        .target_cpu = bulletin->target_cpu,
        .cost = bulletin->cost,
    };
    return &attachment->progress;
}

int perch_attachment_descriptor(const struct perch_attachment *attachment)
{
    return attachment->child.descriptor;
}

static struct error *adjust(struct child *recording, const struct perch_dials *given)
{
    struct perch_dials dials;
    TRY(sized_copy(&dials, sizeof dials, given, "perch_dials"));
    if (child_wait(recording, 0))
        return advise(fail("the attachment has ended"), "perch_attachment_wait says why");
    AUTO(word_list_free) word_list words = {0};
    ADD(&words, "perch");
    ADD(&words, "adjust");
    ADD(&words, "--pid=%d", recording->pid);
    add_dials(&words, dials);
    vec_push(&words, NULL);

    AUTO(child_close) struct child child = NO_CHILD;
    TRY(child_start(&words, true, &child));
    child_wait(&child, -1);
    return child_outcome(&child);
}

struct perch_error *perch_attachment_adjust(struct perch_attachment *attachment,
                                            const struct perch_dials *dials)
{
    return error_publish(adjust(&attachment->child, dials));
}

void perch_attachment_stop(struct perch_attachment *attachment)
{
    child_stop(&attachment->child);
}

struct perch_error *perch_attachment_wait(struct perch_attachment *attachment, int *status)
{
    child_wait(&attachment->child, -1);
    if (status)
        *status = attachment->child.status;
    return error_publish(child_outcome(&attachment->child));
}

const char *perch_attachment_warning(const struct perch_attachment *attachment, size_t index)
{
    const struct child *child = &attachment->child;
    if (!child->has_ended || index >= BULLETIN_WARNINGS || !child->bulletin->warnings[index][0])
        return NULL;
    return child->bulletin->warnings[index];
}

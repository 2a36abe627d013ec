#include "cli/input.h"
#include "trace/counts.h"

#include <errno.h>
#include <inttypes.h>

static const char help[] =
    "Usage: perch dump [FILE] [OPTIONS]\n"
    "\n"
    "Prints every branch in the order it ran: all of one thread, then the next.\n"
    "A trace of edges has no order: for each thread, every edge is printed once with its count.\n"
    "FILE is perch.trace unless given.\n"
    "\n"
    "With --raw, each line has one of these forms:\n"
    "  thread TID\n"
    "  start ADDRESS EDGE    EDGE: window burst signal thread gap lost\n"
    "  KIND FROM TO          KIND: taken not-taken jump call ijump icall return\n"
    "  end ADDRESS EDGE\n"
    "  KIND FROM TO COUNT    in a trace of edges, in place of those three\n"
    "\n"
    "Options:\n"
    "      --raw            Print no names, in a fixed form for scripts\n" FLEET_HELP FILTER_HELP
    "\n"
    "Examples:\n"
    "  perch dump | less\n"
    "  perch dump db.trace --thread 4242 --raw | grep -c '^call'\n";

enum {
    NAME_WIDTH = 120,
    BUFFER_SIZE = 1 << 16,
    MAX_LINE = 2 * NAME_WIDTH + 128, /* two names, and the words and numbers around them */
};

static const char *const edge_names[TRACE_EDGES] = {
    [TRACE_EDGE_WINDOW] = "window", [TRACE_EDGE_BURST] = "burst", [TRACE_EDGE_SIGNAL] = "signal",
    [TRACE_EDGE_THREAD] = "thread", [TRACE_EDGE_GAP] = "gap",     [TRACE_EDGE_LOST] = "lost",
};

struct label {
    struct location key;
    char *text;
};

struct thread_edge {
    struct thread_edge_key {
        const struct catalog_thread *thread;
        addr_t from;
        addr_t to;
        uint64_t transfer; /* enum transfer */
    } key;
    struct replayed_branch branch; /* as it was first counted */
    uint64_t count;
};

struct dump {
    const struct catalog *catalog;
    bool raw;
    const struct catalog_thread *thread; /* the one being printed */
    TALLY(struct label) labels;
    TALLY(struct thread_edge) edges; /* of a trace of edges */

    /* Lines are put together here, since printf would take most of the time. */
    char *cursor;
    char buffer[BUFFER_SIZE + MAX_LINE];
    bool failed;
    int failure; /* the errno */
};

static void flush_lines(struct dump *dump)
{
    size_t size = (size_t)(dump->cursor - dump->buffer);
    if (!dump->failed && fwrite(dump->buffer, 1, size, stdout) < size) {
        dump->failed = true;
        dump->failure = errno;
    }
    dump->cursor = dump->buffer;
}

static void end_line(struct dump *dump)
{
    *dump->cursor++ = '\n';
    if (dump->cursor >= dump->buffer + BUFFER_SIZE)
        flush_lines(dump);
}

static void put_text(struct dump *dump, const char *text)
{
    dump->cursor = stpcpy(dump->cursor, text);
}

static void put_address(struct dump *dump, addr_t address)
{
    int digits = (64 - __builtin_clzll(address | 1) + 3) / 4;
    char *out = dump->cursor;
    *out = ' ';
    for (int i = digits; i > 0; i--, address >>= 4)
        out[i] = "0123456789abcdef"[address & 0xf];
    dump->cursor = out + 1 + digits;
}

static char *fit_for_line(const char *untrusted)
{
    AUTO(mem_drop) char *printable = text_printable(untrusted);
    return name_shorten(printable, NAME_WIDTH);
}

static void put_label(struct dump *dump, struct location location)
{
    struct label *label = tally_get(&dump->labels, &location);
    if (!label->text) {
        AUTO(mem_drop) char *name = location_name(location);
        label->text = fit_for_line(name);
    }
    put_text(dump, " ");
    put_text(dump, label->text);
}

static void put_raw_branch(struct dump *dump, const struct replayed_branch *branch)
{
    put_text(dump, transfer_name(transfer_of(branch)));
    put_address(dump, block_branch_address(branch->block));
    put_address(dump, branch->to);
}

static void put_named_branch(struct dump *dump, const struct replayed_branch *branch)
{
    static const char padding[] = "         ";
    const char *kind = transfer_name(transfer_of(branch));
    addr_t from = block_branch_address(branch->block);
    put_text(dump, "  ");
    put_text(dump, kind);
    put_text(dump, padding + strlen(kind));
    put_address(dump, from);
    put_label(dump, module_locate(branch->block->module, from));
    put_text(dump, " ->");
    put_address(dump, branch->to);
    put_label(dump, catalog_locate(dump->catalog, dump->thread->process->space, branch->next,
                                   branch->to));
}

static void put_branch(struct dump *dump, const struct replayed_branch *branch)
{
    if (dump->raw)
        put_raw_branch(dump, branch);
    else
        put_named_branch(dump, branch);
}

static void print_branch(void *dump, const struct replayed_branch *branch)
{
    if (!location_is_wanted(block_locate_branch(branch->block)))
        return;
    put_branch(dump, branch);
    end_line(dump);
}

static void print_thread(struct dump *dump, const struct catalog_thread *thread)
{
    if (thread == dump->thread)
        return;
    dump->thread = thread;
    AUTO(mem_drop) char *heading = text_format("thread %u", thread->tid);
    put_text(dump, heading);
    if (!dump->raw) {
        AUTO(mem_drop) char *name = fit_for_line(thread->name);
        AUTO(mem_drop) char *rest = text_format(" (%s) of process %u", name, thread->process->pid);
        put_text(dump, rest);
    }
    end_line(dump);
}

static void print_edge(struct dump *dump, const char *word, addr_t address, enum trace_edge edge)
{
    put_text(dump, word);
    put_address(dump, address);
    put_text(dump, " ");
    put_text(dump, edge_names[edge]);
    end_line(dump);
}

static void print_start(void *context, const struct catalog_thread *thread, addr_t address,
                        enum trace_edge edge)
{
    struct dump *dump = context;
    print_thread(dump, thread);
    print_edge(dump, "start", address, edge);
}

static void print_end(void *context, const struct catalog_thread *thread, addr_t address,
                      enum trace_edge edge)
{
    (void)thread;
    print_edge(context, "end", address, edge);
}

static enum replay_fault print_segment(void *context, const struct catalog_thread *thread,
                                       struct replay *replay, struct tokens tokens)
{
    (void)thread;
    return replay_if_sound(replay, tokens, print_branch, context);
}

static struct scan_totals print_paths(struct dump *dump, struct trace *trace)
{
    struct scan_visitor visitor = {
        .context = dump,
        .begin = print_start,
        .end = print_end,
        .segment = print_segment,
        .stop = &dump->failed,
    };
    return trace_scan_by_thread(trace, &visitor);
}

static void add_count(void *context, const struct counted_branch *counted)
{
    struct dump *dump = context;
    const struct replayed_branch *branch = &counted->branch;
    if (!location_is_wanted(block_locate_branch(branch->block)))
        return;
    struct thread_edge_key key = {counted->thread, block_branch_address(branch->block), branch->to,
                                  transfer_of(branch)};
    struct thread_edge *edge = tally_get(&dump->edges, &key);
    if (!edge->branch.block)
        edge->branch = *branch;
    edge->count += counted->count;
}

static int compare_edges(const void *left, const void *right)
{
    const struct thread_edge_key *a = left;
    const struct thread_edge_key *b = right;
    if (a->thread != b->thread)
        return ORDER(a->thread->index, b->thread->index);
    if (a->from != b->from)
        return ORDER(a->from, b->from);
    return a->to != b->to ? ORDER(a->to, b->to) : ORDER(a->transfer, b->transfer);
}

static struct scan_totals print_counts(struct dump *dump, const struct trace *trace)
{
    struct scan_totals totals = trace_scan_counts(trace, add_count, dump, 1, sizeof *dump);
    tally_seal(&dump->edges);
    vec_sort(&dump->edges, compare_edges);
    vec_each (edge, &dump->edges) {
        char count[sizeof " 18446744073709551615"];
        snprintf(count, sizeof count, " %" PRIu64, edge->count);
        print_thread(dump, edge->key.thread);
        put_branch(dump, &edge->branch);
        put_text(dump, dump->raw ? "" : " x");
        put_text(dump, count);
        end_line(dump);
    }
    tally_free(&dump->edges);
    return totals;
}

static struct error *dump_trace(const char *path, const struct input_options *options, bool raw)
{
    AUTO(input_close) struct input input = {0};
    TRY(input_open(path, options, raw ? DETAIL_COUNTS : DETAIL_NAMES, &input));
    struct trace *trace = input.trace;

    AUTO(mem_drop) struct dump *dump = NEW(struct dump);
    dump->catalog = &trace->catalog;
    dump->raw = raw;
    dump->cursor = dump->buffer;
    struct scan_totals totals = trace->catalog.recording.mode == TRACE_MODE_EDGES
                                    ? print_counts(dump, trace)
                                    : print_paths(dump, trace);
    flush_lines(dump);
    vec_each (label, &dump->labels)
        free(label->text);
    tally_free(&dump->labels);

    errno = dump->failure;
    struct error *error = cli_flush_output();
    reading_warn(trace, &totals);
    return error;
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        {"raw", no_argument, NULL, 'r'},
        FILTER_OPTIONS,
        FLEET_OPTIONS,
        {0},
    };
    AUTO(input_options_free) struct input_options input = {0};
    struct error *error = NULL;
    bool raw = false;
    for (int option; !error && (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (option == 'h')
            return cli_help(&dump_command);
        if (option == 'r')
            raw = true;
        else
            error = input_take_option(option, argv, &input);
    }
    const char *path = NULL;
    if (!error)
        error = input_path(argc, argv, &input, &path);
    return error ? cli_misuse(&dump_command, error) : cli_finish(dump_trace(path, &input, raw));
}

const struct command dump_command = {
    .name = "dump",
    .summary = "Print the branches of a trace in order",
    .help = help,
    .run = run,
};

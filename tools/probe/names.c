/* The names of threads, functions and probes, and values as text. */
#include "run.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct known_process {
    const struct perch_process *process;
    struct known_process *next;
};

struct known_thread {
    uint64_t tid;
    struct known_thread *next;
};

/* False if the thread is gone. */
static bool read_thread_name(struct run *run, uint64_t tid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%" PRIu64 "/task/%" PRIu64 "/comm", tid, tid);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    uint64_t words[LARGEST_STRING_SIZE / sizeof(uint64_t)] = {0};
    ssize_t size = read(file, words, run->script.string_size);
    close(file);
    if (size <= 0)
        return false;
    ((char *)words)[size - 1] = '\0';
    table_store(run->memory, &run->script.thread_names->layout.table, &tid, words);
    return true;
}

/* A thread can change its name at any time, and no event says so. */
void names_refresh_threads(void *context)
{
    struct run *run = context;
    for (struct known_thread **link = &run->threads; *link;) {
        struct known_thread *thread = *link;
        if (read_thread_name(run, thread->tid)) {
            link = &thread->next;
            continue;
        }
        table_remove(run->memory, &run->script.thread_names->layout.table, &thread->tid);
        *link = thread->next;
        free(thread);
    }
}

void names_add_thread(struct run *run, int tid)
{
    if (!run->script.thread_names || !read_thread_name(run, (uint64_t)tid))
        return;
    for (const struct known_thread *thread = run->threads; thread; thread = thread->next)
        if (thread->tid == (uint64_t)tid)
            return;
    struct known_thread *thread = malloc(sizeof *thread);
    if (!thread)
        abort();
    *thread = (struct known_thread){(uint64_t)tid, run->threads};
    run->threads = thread;
}

void names_add_process(struct run *run, const struct perch_process *process)
{
    struct known_process *known = script_allocate(&run->script, sizeof *known);
    *known = (struct known_process){process, run->processes};
    run->processes = known;
    names_add_thread(run, perch_process_id(process));
}

void names_free(struct run *run)
{
    while (run->threads) {
        struct known_thread *first = run->threads;
        run->threads = first->next;
        free(first);
    }
}

static struct perch_module *module_at(const struct run *run, uint64_t process, perch_addr address)
{
    for (const struct known_process *known = run->processes; known; known = known->next)
        if (perch_process_number(known->process) == process)
            return perch_module_at(known->process, address);
    return NULL;
}

static const struct perch_function *function_at(const struct run *run, uint64_t process,
                                                perch_addr address)
{
    return perch_function_at(module_at(run, process, address), address);
}

static void print_symbol(const struct run *run, uint64_t process, perch_addr address, FILE *out)
{
    const struct perch_function *function = function_at(run, process, address);
    if (function)
        fputs(perch_escape(function->name), out);
    else
        fprintf(out, "%#" PRIx64, address);
}

static void print_stack(const struct run *run, const uint64_t *words, size_t count, int indent,
                        FILE *out)
{
    fputc('\n', out);
    for (size_t i = 1; i < count && words[i]; i++) {
        /* A call may be the last instruction of its function. */
        const struct perch_function *function = function_at(run, words[0], words[i] - (i > 1));
        if (function)
            fprintf(out, "%*s%s+%" PRIu64 "\n", indent, "", perch_escape(function->name),
                    words[i] - function->start);
        else
            fprintf(out, "%*s%#" PRIx64 "\n", indent, "", words[i]);
    }
}

static void print_probe(const struct run *run, const uint64_t *words, FILE *out)
{
    if (words[2] >= run->site_count || !words[0])
        return;
    const struct site *site = &run->sites[words[2]];
    const struct point *point = site->point;
    struct perch_module *module = module_at(run, words[0], words[1]);
    const struct perch_function *function = perch_function_at(module, words[1]);
    bool is_function = point->kind == POINT_ENTRY || point->kind == POINT_RETURN;
    if (!module || !(site->marker_name || (is_function && function))) {
        fputs(perch_escape(point->label), out);
        return;
    }
    bool has_path = point->module && strchr(point->module, '/') && !strpbrk(point->module, "*?[");
    const char *name = site->marker_name             ? site->marker_name
                       : strpbrk(point->name, "*?[") ? function->symbol
                                                     : point->name;
    fprintf(out, "%.*s:%s:%s", (int)strcspn(point->label, ":"), point->label,
            perch_escape(has_path ? point->module : perch_module_path(module)), perch_escape(name));
}

void value_print(const struct run *run, struct type type, const uint64_t *words, int indent,
                 FILE *out)
{
    char text[LARGEST_STRING_SIZE] = "";
    switch (type.kind) {
    case TYPE_NONE:
        break;
    case TYPE_INTEGER:
        fprintf(out, type.is_signed ? "%" PRId64 : "%" PRIu64, *words);
        break;
    case TYPE_POINTER:
        fprintf(out, "0x%" PRIx64, *words);
        break;
    case TYPE_STRING:
        memcpy(text, words, run->script.string_size - 1);
        fputs(perch_escape(text), out);
        break;
    case TYPE_SYMBOL:
        print_symbol(run, words[0], words[1], out);
        break;
    case TYPE_STACK:
        print_stack(run, words, type.words, indent, out);
        break;
    case TYPE_PROBE:
        print_probe(run, words, out);
        break;
    }
}

#include "control/namer.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/thread.h"
#include "image/names.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>

/* Requests for code come in floods, so the thread lets them gather for this long. */
#define GATHERING_TIME (100 * MILLISECOND)

/* The names of one build, which all its mappings share. */
struct build {
    uint8_t *id;
    size_t id_size;
    struct image_names *names;
};

struct named_module {
    uint32_t id;
    struct range range;
    uint64_t bias;
    uint8_t *build_id;
    size_t build_id_size;
    int file; /* these two are open until the names are loaded */
    int root;
    struct image_names *names;
    bool owns_names;            /* else a build does */
    struct map written_symbols; /* sets of start addresses */
    struct map written_lines;
};

struct request {
    uint32_t module;
    struct range code; /* empty if the module is gone */
};

struct work {
    VEC(struct named_module *) modules;
    VEC(struct request) requests;
    bool is_last;
};

struct namer {
    pthread_t thread;
    pthread_mutex_t lock; /* guards `queued`, and is never held while working */
    pthread_cond_t changed;
    struct work queued;
    bool is_mute;

    /* The thread's own. */
    struct trace_writer *writer;
    struct map modules; /* by id */
    VEC(struct build) builds;
};

static void named_module_free(struct named_module *module)
{
    if (module->owns_names)
        image_names_free(module->names);
    map_free(&module->written_symbols);
    map_free(&module->written_lines);
    free(module->build_id);
    free(module);
}

static struct image_names *known_names(struct namer *namer, struct bytes id)
{
    vec_each (build, &namer->builds)
        if (build->id_size == id.size && memcmp(build->id, id.data, id.size) == 0)
            return build->names;
    return NULL;
}

static void module_load(struct namer *namer, struct named_module *module)
{
    struct bytes id = {module->build_id, module->build_id_size};
    module->names = known_names(namer, id);
    if (!module->names) {
        module->names = image_names_load(module->file, module->root, id);
        module->owns_names = !id.size || !module->names->module;
        if (!module->owns_names)
            vec_push(&namer->builds,
                     (struct build){TAKE(module->build_id), id.size, module->names});
    }
    fd_drop(&module->file);
    fd_drop(&module->root);
    map_set_pointer(&namer->modules, module->id, module);
}

/* Adds to a set, and says whether the member is new. */
static bool first_time(struct map *set, addr_t member)
{
    if (map_get(set, member))
        return false;
    map_set(set, member, true);
    return true;
}

static struct range shifted(struct range range, uint64_t distance)
{
    return (struct range){range.start + distance, range.end + distance};
}

static void write_symbols(struct trace_writer *writer, struct named_module *module,
                          struct range code)
{
    const struct image_symbol *symbol;
    for (; (symbol = image_symbols_find(&module->names->symbols, code));
         code.start = symbol->range.end) {
        if (!first_time(&module->written_symbols, symbol->range.start))
            continue;
        AUTO(mem_drop) char *name = image_symbol_name(symbol);
        struct range range = shifted(symbol->range, module->bias);
        trace_write_symbol(writer, &(struct trace_symbol){module->id, range, name});
    }
}

static void write_lines(struct trace_writer *writer, struct named_module *module, struct range code)
{
    struct image_line line;
    for (; image_lines_find(module->names->lines, code, &line); code.start = line.range.end) {
        if (!first_time(&module->written_lines, line.range.start))
            continue;
        struct range range = shifted(line.range, module->bias);
        trace_write_line(writer, &(struct trace_line){module->id, range, line.file, line.line});
    }
}

static void serve(struct namer *namer, const struct request *request)
{
    struct named_module *module = map_get_pointer(&namer->modules, request->module);
    if (module && !range_size(request->code)) {
        map_remove(&namer->modules, module->id);
        named_module_free(module);
        return;
    }
    if (!module || !range_overlaps(request->code, module->range))
        return;
    struct range mapped = {MAX(request->code.start, module->range.start),
                           MIN(request->code.end, module->range.end)};
    struct range code = shifted(mapped, -module->bias);
    write_symbols(namer->writer, module, code);
    if (module->names->lines)
        write_lines(namer->writer, module, code);
}

/* A module that waits holds descriptors open. */
static bool is_urgent(const struct work *work)
{
    return work->is_last || work->modules.count > 0;
}

static struct work wait_for_work(struct namer *namer)
{
    pthread_mutex_lock(&namer->lock);
    while (!is_urgent(&namer->queued) && namer->queued.requests.count == 0)
        pthread_cond_wait(&namer->changed, &namer->lock);
    struct timespec due = clock_timespec(clock_now() + GATHERING_TIME);
    while (!is_urgent(&namer->queued))
        if (pthread_cond_clockwait(&namer->changed, &namer->lock, CLOCK_MONOTONIC, &due) != 0)
            break;
    struct work work = namer->queued;
    namer->queued = (struct work){0};
    pthread_mutex_unlock(&namer->lock);
    return work;
}

static void *namer_run(void *argument)
{
    struct namer *namer = argument;
    struct work work;
    thread_give_way();
    do {
        work = wait_for_work(namer);
        vec_each (module, &work.modules)
            module_load(namer, *module);
        vec_each (request, &work.requests)
            serve(namer, request);
        vec_free(&work.modules);
        vec_free(&work.requests);
    } while (!work.is_last);
    return NULL;
}

static void namer_free(struct namer *namer)
{
    vec_each (build, &namer->builds) {
        image_names_free(build->names);
        free(build->id);
    }
    vec_free(&namer->builds);
    map_each (entry, &namer->modules)
        named_module_free(map_pointer(entry->value));
    map_free(&namer->modules);
    pthread_cond_destroy(&namer->changed);
    pthread_mutex_destroy(&namer->lock);
    free(namer);
}

struct error *namer_start(struct trace_writer *writer, struct namer **out)
{
    struct namer *namer = NEW(struct namer);
    namer->writer = writer;
    pthread_mutex_init(&namer->lock, NULL);
    pthread_cond_init(&namer->changed, NULL);
    int problem = thread_start_without_signals(&namer->thread, namer_run, namer);
    if (problem != 0) {
        namer_free(namer);
        errno = problem;
        return advise(fail_errno("cannot start a thread to read symbols"),
                      "raise the limit on processes (ulimit -u)");
    }
    pthread_setname_np(namer->thread, "perch-namer");
    *out = namer;
    return NULL;
}

void namer_mute(struct namer *namer)
{
    namer->is_mute = true;
}

void namer_finish(struct namer *namer)
{
    pthread_mutex_lock(&namer->lock);
    namer->queued.is_last = true;
    pthread_mutex_unlock(&namer->lock);
    pthread_cond_signal(&namer->changed);
    pthread_join(namer->thread, NULL);
    namer_free(namer);
}

void namer_add_module(struct namer *namer, const struct trace_module *module, int file, int root)
{
    if (namer->is_mute) {
        fd_drop(&file);
        return;
    }
    struct named_module *copy = NEW(struct named_module);
    *copy = (struct named_module){
        .id = module->id,
        .range = module->range,
        .bias = module->bias,
        .build_id = mem_zeroed(module->build_id.size, 1),
        .build_id_size = module->build_id.size,
        .file = file,
        .root = fcntl(root, F_DUPFD_CLOEXEC, 0),
    };
    if (module->build_id.size > 0)
        memcpy(copy->build_id, module->build_id.data, module->build_id.size);

    pthread_mutex_lock(&namer->lock);
    vec_push(&namer->queued.modules, copy);
    pthread_mutex_unlock(&namer->lock);
    pthread_cond_signal(&namer->changed);
}

void namer_add_code(struct namer *namer, uint32_t module, struct range code)
{
    if (namer->is_mute)
        return;
    pthread_mutex_lock(&namer->lock);
    bool is_first = namer->queued.requests.count == 0;
    vec_push(&namer->queued.requests, (struct request){module, code});
    pthread_mutex_unlock(&namer->lock);
    if (is_first)
        pthread_cond_signal(&namer->changed);
}

void namer_drop_module(struct namer *namer, uint32_t module)
{
    namer_add_code(namer, module, (struct range){0});
}

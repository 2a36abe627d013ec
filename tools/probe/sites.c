/* Finds what the points of a script stand for, and makes perch's probes. */
#include "run.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WILDCARDS "*?["

/* One point's search through one module. */
struct search {
    struct run *run;
    const struct clause *clause;
    const struct point *point;
    struct perch_module *module;
    size_t found;

    /* A complaint must not leave through perch's own functions. */
    const struct perch_marker *marker;
    const struct perch_function *function;
    bool has_failed;
};

#define REFUSE(search, ...) \
    script_complain(&(search)->run->script, (search)->point->span, __VA_ARGS__)

static bool names_a_file(const struct point *point)
{
    return point->module && strchr(point->module, '/') &&
           (!strpbrk(point->module, WILDCARDS) || access(point->module, F_OK) == 0);
}

/* These have a probe for each address, which takes a look at the module. */
static bool needs_search(const struct point *point)
{
    return point->kind == POINT_MARKER || point->kind == POINT_OFFSET;
}

static struct site *new_site(struct search *search)
{
    struct run *run = search->run;
    if (run->site_count == MOST_SITES)
        REFUSE(search, "use a narrower pattern", "the script has more than %d markers and offsets",
               MOST_SITES);
    struct site *site = &run->sites[run->site_count];
    *site = (struct site){run, search->clause, search->point, .start = 0};
    return site;
}

static void add_site(struct site *site, const struct perch_marker *marker,
                     struct perch_probe_options options)
{
    struct run *run = site->run;
    generate(site, marker, &options);
    run->site_count++;
    if (!is_in_target(site->point))
        return;
    uint16_t clause = site->clause->number;
    options.size = sizeof options;
    options.is_off = options.kind != PERCH_INLINE && !run->shared->is_enabled[clause];
    site->probe = perch_probe_new(&options);

    struct program *shared = &run->shared->program;
    uint32_t index = run->program.site_count++;
    shared->sites[index].probe = site->probe;
    shared->sites[index].clause = clause;
    __atomic_store_n(&shared->site_count, index + 1, __ATOMIC_SEQ_CST);
}

/* Each process that loads the module leads here again. */
static bool has_site(const struct search *search, const char *path, perch_addr address)
{
    const struct run *run = search->run;
    for (const struct site *site = run->sites; site < run->sites + run->site_count; site++)
        if (site->point == search->point && site->address == address &&
            strcmp(site->path, path) == 0)
            return true;
    return false;
}

static void add_address(struct search *search, perch_addr address)
{
    const struct perch_marker *marker = search->marker;
    struct script *script = &search->run->script;
    uint64_t bias = perch_module_bias(search->module);
    const char *path = perch_module_path(search->module);
    search->found++;
    if (has_site(search, path, address - bias))
        return;
    struct site *site = new_site(search);
    site->path = script_format(script, "%s", path);
    site->address = address - bias;
    if (marker)
        site->marker_name = script_format(script, "%s:%s", marker->provider, marker->name);
    add_site(site, marker,
             (struct perch_probe_options){
                 .place = PERCH_AT_ADDRESS,
                 .module = site->path,
                 .number = site->address,
                 .semaphore = marker && marker->semaphore ? marker->semaphore - bias : 0,
             });
}

static void add_marker(void *context)
{
    struct search *search = context;
    add_address(search, search->marker->address);
}

static void add_offset(void *context)
{
    struct search *search = context;
    const struct perch_function *function = search->function;
    if (search->point->number >= function->end - function->start)
        REFUSE(search, "give a smaller offset", "%s has only %" PRIu64 " bytes", function->name,
               function->end - function->start);
    add_address(search, function->start + search->point->number);
}

static void visit_marker(const struct perch_marker *marker, void *context)
{
    struct search *search = context;
    search->marker = marker;
    if (!search->has_failed && fnmatch(search->point->provider, marker->provider, 0) == 0 &&
        fnmatch(search->point->name, marker->name, 0) == 0)
        search->has_failed = !script_try(&search->run->script, add_marker, search);
}

static void visit_function(const struct perch_function *function, void *context)
{
    struct search *search = context;
    search->function = function;
    if (!search->has_failed)
        search->has_failed = !script_try(&search->run->script, add_offset, search);
}

static void search_module(struct search *search)
{
    if (search->point->kind == POINT_MARKER)
        perch_module_markers(search->module, visit_marker, search);
    else
        perch_module_functions(search->module, search->point->name, visit_function, search);
    if (search->has_failed)
        longjmp(*search->run->script.escape, 1);
}

static void ignore_address(perch_addr address, void *context)
{
    (void)address;
    (void)context;
}

static void search_file(struct search *search)
{
    const struct point *point = search->point;
    const char *path = point->module;
    search->module = perch_module_open(path);
    if (!search->module)
        REFUSE(search, "check the path, or give only the name of a module that the process loads",
               "%s %s", path, access(path, R_OK) ? "cannot be read" : "is no 64-bit ELF file");
    if (needs_search(point))
        search_module(search);
    else if (point->kind == POINT_LINE)
        search->found = perch_module_line(search->module, point->name, (uint32_t)point->number,
                                          ignore_address, NULL);
    else if (point->kind != POINT_ADDRESS)
        search->found = perch_module_functions(search->module, point->name, NULL, NULL);

    if (search->found || point->kind == POINT_ADDRESS)
        return;
    if (point->kind == POINT_MARKER)
        REFUSE(search, "`readelf -n` lists them", "%s has no marker %s:%s", path, point->provider,
               point->name);
    if (point->kind == POINT_LINE)
        REFUSE(search, "choose a line with a statement; the file needs debug information",
               "%s has no code for line %" PRIu64 " of %s", path, point->number, point->name);
    REFUSE(search, "`nm -C` and `nm -CD` list them; it may be inlined, an IFUNC, or in a library",
           "%s has no function %s", path, point->name);
}

/* For the complaints, which should come before any process is touched. */
static void generate_in_vain(struct search *search)
{
    struct run *run = search->run;
    uint32_t count = run->instruction_count;
    generate(new_site(search), NULL, &(struct perch_probe_options){0});
    run->instruction_count = count;
}

static void add_point(struct run *run, const struct clause *clause, const struct point *point)
{
    static const enum perch_place places[] = {
        [POINT_ENTRY] = PERCH_AT_ENTRY,
        [POINT_RETURN] = PERCH_AT_RETURN,
        [POINT_ADDRESS] = PERCH_AT_ADDRESS,
        [POINT_LINE] = PERCH_AT_LINE,
    };
    struct search search = {run, clause, point, .found = 0};
    if (names_a_file(point))
        search_file(&search);
    run->place_count += search.found ? search.found : 1;
    if (!needs_search(point))
        add_site(new_site(&search), NULL,
                 (struct perch_probe_options){
                     .place = places[point->kind],
                     .module = point->module,
                     .name = point->kind == POINT_ADDRESS ? NULL : point->name,
                     .number = point->number,
                 });
    else if (!search.module)
        generate_in_vain(&search);
}

void sites_create(struct run *run)
{
    for (const struct clause *clause = run->script.clauses; clause; clause = clause->next) {
        run->shared->is_enabled[clause->number] = !clause->starts_disabled;
        for (const struct point *point = clause->points; point; point = point->next)
            add_point(run, clause, point);
    }
}

void sites_add_module(struct run *run, struct perch_module *module)
{
    for (const struct clause *clause = run->script.clauses; clause; clause = clause->next)
        for (const struct point *point = clause->points; point; point = point->next)
            if (needs_search(point) && !names_a_file(point) &&
                perch_module_matches(module, point->module))
                search_module(&(struct search){run, clause, point, module, .found = 0});
}

void sites_switch(struct run *run, uint64_t clause, bool is_on)
{
    __atomic_store_n(&run->shared->is_enabled[clause], is_on, __ATOMIC_SEQ_CST);
    for (const struct site *site = run->sites; site < run->sites + run->site_count; site++)
        if (site->clause->number == clause && site->probe)
            (is_on ? perch_probe_insert : perch_probe_remove)(site->probe);
}

static bool has_matched(const struct run *run, const struct point *point)
{
    for (const struct site *site = run->sites; site < run->sites + run->site_count; site++)
        if (site->point == point && (!site->probe || perch_probe_places(site->probe)))
            return true;
    return false;
}

void sites_tell_unmatched(struct run *run)
{
    bool have_all_matched = true;
    for (const struct clause *clause = run->script.clauses; clause; clause = clause->next) {
        for (const struct point *point = clause->points; point; point = point->next) {
            if (has_matched(run, point))
                continue;
            have_all_matched = false;
            fprintf(stderr, "perch: warning: %s: %s matched nothing in the process\n",
                    perch_escape(script_position(&run->script, point->span)),
                    perch_escape(point->label));
        }
    }
    if (!have_all_matched)
        fputs("  hint: it may be inlined, or run in a child, which takes --children\n", stderr);
}

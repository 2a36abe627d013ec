#include "common.h"

#include <search.h>

#define DIGITS "0123456789"

void *allocate(size_t size)
{
    void *memory = calloc(1, size ? size : 1);
    if (!memory)
        abort();
    return memory;
}

void *with_room(void *items, size_t count, size_t size)
{
    bool is_full = !(count & (count - 1));
    if (is_full)
        items = reallocarray(items, 2 * count + 1, size);
    if (!items)
        abort();
    return items;
}

bool option_flag(const char *name)
{
    const char *text = perch_option(name);
    if (text && *text)
        perch_fail("give its name alone", "the option '%s' takes no value", name);
    return text;
}

const char *option_text(const char *name)
{
    const char *text = perch_option(name);
    if (text && !*text)
        perch_fail("give it as NAME=VALUE", "the option '%s' needs a value", name);
    return text && *text ? text : NULL;
}

uint64_t option_number(const char *name, uint64_t usual, uint64_t most)
{
    const char *text = option_text(name);
    if (!text)
        return usual;
    uint64_t number = strtoull(text, NULL, 10);
    if (!text[strspn(text, DIGITS)] && number <= most)
        return number;
    char remedy[64];
    snprintf(remedy, sizeof remedy, "give a whole number from 0 to %" PRIu64, most);
    perch_fail(remedy, "bad value '%s' for the option '%s'", text, name);
    return usual;
}

uint64_t option_duration(const char *name)
{
    static const struct {
        const char *name;
        double nanoseconds;
    } units[] = {{"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"m", 60e9}};
    const char *text = option_text(name);
    if (!text)
        return 0;
    char *unit;
    double number = strtod(text, &unit);
    for (size_t i = 0; unit == text + strspn(text, DIGITS ".") && i < COUNT_OF(units); i++) {
        double duration = number * units[i].nanoseconds;
        if (!strcmp(unit, units[i].name) && duration >= 1 && duration < 0x1p62)
            return (uint64_t)(duration + 0.5);
    }
    perch_fail("give a positive number and a unit (ns, us, ms, s or m), such as 5ms",
               "bad duration '%s' for the option '%s'", text, name);
    return 0;
}

struct node {
    const void *key;
    size_t key_size;
    void *item;
};

static int compare_nodes(const void *left, const void *right)
{
    const struct node *a = left;
    const struct node *b = right;
    return a->key_size != b->key_size ? ORDER(a->key_size, b->key_size)
                                      : memcmp(a->key, b->key, a->key_size);
}

void *table_find(const struct table *table, const void *key, size_t key_size)
{
    struct node wanted = {key, key_size, NULL};
    struct node **found = tfind(&wanted, &table->index, compare_nodes);
    return found ? (*found)->item : NULL;
}

void *table_get(struct table *table, const void *key, size_t key_size, size_t item_size)
{
    void *item = table_find(table, key, key_size);
    if (item)
        return item;
    struct node *node = allocate(sizeof *node + key_size);
    *node = (struct node){memcpy(node + 1, key, key_size), key_size, allocate(item_size)};
    if (!tsearch(node, &table->index, compare_nodes))
        abort();
    return PUSH(table->items, table->count, node->item);
}

typedef int comparison(const void *, const void *);

static int compare_items(const void *left, const void *right, void *compare)
{
    return (*(comparison **)compare)(*(void *const *)left, *(void *const *)right);
}

void table_sort(struct table *table, comparison *compare)
{
    if (table->count)
        qsort_r(table->items, table->count, sizeof(void *), compare_items, &compare);
}

struct scope scope_from_options(void)
{
    return (struct scope){.function = option_text("function"), .module = option_text("module")};
}

struct search {
    struct scope *scope;
    struct perch_module *module;
};

static void choose(const struct perch_function *function, void *context)
{
    const struct search *search = context;
    uint64_t key[] = {(uintptr_t)search->module, function->start};
    table_get(&search->scope->chosen, key, sizeof key, 0);
}

/* A function may have many names, and only the search knows them all. */
static bool is_chosen(struct scope *scope, struct perch_module *module, perch_addr address)
{
    if (!table_find(&scope->searched, &module, sizeof module)) {
        table_get(&scope->searched, &module, sizeof module, 0);
        perch_module_functions(module, scope->function, choose, &(struct search){scope, module});
    }
    const struct perch_function *function = perch_function_at(module, address);
    uint64_t key[] = {(uintptr_t)module, function ? function->start : 0};
    return function && table_find(&scope->chosen, key, sizeof key);
}

bool scope_has(struct scope *scope, const struct perch_insn *insn)
{
    if (!scope->function && !scope->module)
        return true;
    perch_addr address = perch_insn_address(insn);
    struct perch_module *module = perch_module_at(perch_insn_process(insn), address);
    bool has = module && perch_module_matches(module, scope->module) &&
               (!scope->function || is_chosen(scope, module, address));
    scope->has_matched |= has;
    return has;
}

void scope_check(const struct scope *scope)
{
    if (!scope->has_matched && (scope->function || scope->module))
        perch_fail("check the names, and that the program has symbols and was busy",
                   "no function '%s' of a module '%s' has run",
                   scope->function ? scope->function : "*", scope->module ? scope->module : "*");
}

void print_place(const struct perch_process *process, perch_addr address)
{
    struct perch_module *module = perch_module_at(process, address);
    const struct perch_function *function = perch_function_at(module, address);
    if (function && function->start == address)
        fputs(perch_escape(function->name), stdout);
    else if (function)
        printf("%s+%#" PRIx64, perch_escape(function->name), address - function->start);
    else if (module)
        printf("%s+%#" PRIx64, perch_escape(basename(perch_module_path(module))),
               address - perch_module_bias(module));
    else
        printf("%#" PRIx64, address);
}

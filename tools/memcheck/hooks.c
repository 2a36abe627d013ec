/* Finds the allocator and the string functions in each module. */
#include "memcheck.h"

struct known {
    const char *name;
    uint64_t value;
};

static const struct known allocator_functions[] = {
    {"malloc", HOOK_MALLOC},
    {"calloc", HOOK_CALLOC},
    {"realloc", HOOK_REALLOC},
    {"free", HOOK_FREE},
    {"memalign", HOOK_MEMALIGN},
    {"aligned_alloc", HOOK_MEMALIGN},
    {"posix_memalign", HOOK_POSIX_MEMALIGN},
    {"valloc", HOOK_VALLOC},
    {"pvalloc", HOOK_PVALLOC},
    {"malloc_usable_size", HOOK_USABLE_SIZE},
    {"free_sized", HOOK_OTHER_RELEASE},
    {"free_aligned_sized", HOOK_OTHER_RELEASE},
    {"dallocx", HOOK_OTHER_RELEASE},
    {"sdallocx", HOOK_OTHER_RELEASE},
    {"rallocx", HOOK_OTHER_RELEASE},
    {"xallocx", HOOK_OTHER_RELEASE},
    {"sallocx", HOOK_USABLE_SIZE},
    {"malloc_trim", HOOK_HOUSEKEEPING},
    {"malloc_stats", HOOK_HOUSEKEEPING},
    {"mallopt", HOOK_HOUSEKEEPING},
};

#define BYTES TRAIT_COUNTED
#define STRING TRAIT_STRING
#define BOUNDED (TRAIT_STRING | TRAIT_COUNTED)

static const struct known string_functions[] = {
    {"memmove", HOOK_MOVE | BYTES},
    {"memcpy", HOOK_MOVE | BYTES},
    {"mempcpy", HOOK_MOVE | BYTES},
    {"memset", HOOK_SET | BYTES},
    {"wmemset", HOOK_SET | BYTES | TRAIT_WIDE},
    {"memcmp", HOOK_COMPARE | BYTES},
    {"bcmp", HOOK_COMPARE | BYTES},
    {"__memcmpeq", HOOK_COMPARE | BYTES},
    {"wmemcmp", HOOK_COMPARE | BYTES | TRAIT_WIDE},
    {"strcmp", HOOK_COMPARE | STRING},
    {"strncmp", HOOK_COMPARE | BOUNDED},
    {"wcscmp", HOOK_COMPARE | STRING | TRAIT_WIDE},
    {"wcsncmp", HOOK_COMPARE | BOUNDED | TRAIT_WIDE},
    {"strcasecmp", HOOK_COMPARE | STRING | TRAIT_OPPOSITE},
    {"strcasecmp_l", HOOK_COMPARE | STRING | TRAIT_OPPOSITE},
    {"strncasecmp", HOOK_COMPARE | BOUNDED | TRAIT_OPPOSITE},
    {"strncasecmp_l", HOOK_COMPARE | BOUNDED | TRAIT_OPPOSITE},
    {"memchr", HOOK_FIND | BYTES},
    {"rawmemchr", HOOK_FIND},
    {"wmemchr", HOOK_FIND | BYTES | TRAIT_WIDE},
    {"strchr", HOOK_FIND | STRING},
    {"strchrnul", HOOK_FIND | STRING},
    {"wcschr", HOOK_FIND | STRING | TRAIT_WIDE},
    {"memrchr", HOOK_FIND_LAST | BYTES},
    {"strlen", HOOK_LENGTH | STRING},
    {"strnlen", HOOK_LENGTH | BOUNDED},
    {"strrchr", HOOK_LENGTH | STRING},
    {"wcslen", HOOK_LENGTH | STRING | TRAIT_WIDE},
    {"wcsnlen", HOOK_LENGTH | BOUNDED | TRAIT_WIDE},
    {"wcsrchr", HOOK_LENGTH | STRING | TRAIT_WIDE},
    {"strcpy", HOOK_COPY | STRING},
    {"stpcpy", HOOK_COPY | STRING},
    {"strncpy", HOOK_COPY | BOUNDED},
    {"stpncpy", HOOK_COPY | BOUNDED},
    {"wcscpy", HOOK_COPY | STRING | TRAIT_WIDE},
    {"wcpcpy", HOOK_COPY | STRING | TRAIT_WIDE},
    {"wcsncpy", HOOK_COPY | BOUNDED | TRAIT_WIDE},
    {"wcpncpy", HOOK_COPY | BOUNDED | TRAIT_WIDE},
    {"strcat", HOOK_APPEND | STRING},
    {"strncat", HOOK_APPEND | BOUNDED},
    {"wcscat", HOOK_APPEND | STRING | TRAIT_WIDE},
    {"wcsncat", HOOK_APPEND | BOUNDED | TRAIT_WIDE},
    {"strspn", HOOK_SPAN | STRING},
    {"strcspn", HOOK_SPAN | STRING | TRAIT_OPPOSITE},
    {"strpbrk", HOOK_SPAN | STRING | TRAIT_OPPOSITE},
    {"strstr", HOOK_SEARCH | STRING},
};

static struct table hooks;     /* by process and address */
static struct table standings; /* by module */
static struct table served;    /* processes with an allocator */

struct search {
    struct perch_module *module;
    struct known function;
};

static bool has_function(struct perch_module *module, const char *name)
{
    return perch_module_implementations(module, name, NULL, NULL);
}

/* Of two names for one function, the first counts. */
static void add_hook(perch_addr address, void *context)
{
    const struct search *search = context;
    uint64_t key[] = {perch_process_number(perch_module_process(search->module)), address};
    struct hook *hook = table_get(&hooks, key, sizeof key, sizeof *hook);
    if (hook->module != search->module)
        *hook = (struct hook){search->function.name, search->function.value, search->module};
}

static void add_all(struct perch_module *module, const struct known *functions, size_t count,
                    uint64_t traits)
{
    for (size_t i = 0; i < count; i++)
        perch_module_implementations(
            module, functions[i].name, add_hook,
            &(struct search){module, {functions[i].name, functions[i].value | traits}});
}

/* An allocator's own operators do the work. Its forms of delete that are told more than the block
 * cannot be given another. */
static uint64_t operator_hook(bool is_new, bool is_plain, bool is_allocators)
{
    if (!is_allocators)
        return is_new ? HOOK_NEW : HOOK_DELETE;
    return TRAIT_OPERATOR | (is_new ? HOOK_MALLOC : is_plain ? HOOK_FREE : HOOK_OTHER_RELEASE);
}

/* The placement forms, and those of classes, take no part. */
static void add_operator(const struct perch_function *function, void *context)
{
    const struct search *search = context;
    const char *symbol = function->symbol;
    bool is_new = symbol[2] == 'n';
    const char *rest = symbol + strlen(is_new ? "_Znwm" : "_ZdlPv");
    uint64_t value = operator_hook(is_new, !*rest, search->function.value & TRAIT_OPERATOR) |
                     search->function.value | (symbol[3] == 'a' ? TRAIT_OPPOSITE : 0U);
    rest += !is_new && *rest == 'm';
    if (!*rest || strstr(rest, "St11align_val_t") == rest || strstr(rest, "RKSt9nothrow_t") == rest)
        add_hook(function->start, &(struct search){search->module, {symbol, value}});
}

/* A block must be freed with the size that the allocator was asked for, also after perch has left.
 * So one that can be told sizes gets no larger ones. */
static uint64_t traits_of_allocator(struct perch_module *module, bool is_libc)
{
    if (is_libc && !has_function(module, "sdallocx") && !has_function(module, "tc_free_sized"))
        return has_function(module, "gnu_get_libc_version") || has_function(module, "_int_malloc")
                   ? TRAIT_LIBC | TRAIT_GLIBC
                   : TRAIT_LIBC;
    bool takes_sizes = has_function(module, "sdallocx") || has_function(module, "free_sized") ||
                       has_function(module, "_ZdlPvm");
    return takes_sizes ? TRAIT_UNPADDED : 0;
}

void hooks_add_module(struct perch_module *module)
{
    struct standing *standing = table_get(&standings, &module, sizeof module, sizeof *standing);
    uint32_t process = perch_process_number(perch_module_process(module));
    standing->is_loader = perch_module_matches(module, "ld-linux*");
    standing->is_libc = has_function(module, "__libc_start_main");
    if (standing->is_loader)
        return;
    if (standing->is_libc)
        add_all(module, string_functions, COUNT_OF(string_functions), 0);
    bool is_allocator = has_function(module, "malloc") && has_function(module, "free");
    uint64_t traits = is_allocator ? traits_of_allocator(module, standing->is_libc) : 0;
    struct search operators = {module,
                               {NULL, traits & TRAIT_UNPADDED ? traits | TRAIT_OPERATOR : 0}};
    perch_module_functions(module, "_Zn[wa]m*", add_operator, &operators);
    perch_module_functions(module, "_Zd[la]Pv*", add_operator, &operators);
    if (!is_allocator)
        return;
    table_get(&served, &process, sizeof process, 0);
    add_all(module, allocator_functions, COUNT_OF(allocator_functions), traits);
    if (traits & TRAIT_UNPADDED)
        report_note(perch_module_process(module),
                    "the allocator can be told the size of what is freed, so blocks get no red "
                    "zones, and overflows are not found");
}

bool hooks_have_allocator(const struct perch_process *process)
{
    uint32_t number = perch_process_number(process);
    return table_find(&served, &number, sizeof number);
}

struct standing standing_of(struct perch_module *module)
{
    const struct standing *standing = table_find(&standings, &module, sizeof module);
    return standing ? *standing : (struct standing){0};
}

const struct hook *hook_at(const struct perch_process *process, perch_addr address)
{
    uint64_t key[] = {perch_process_number(process), address};
    const struct hook *hook = table_find(&hooks, key, sizeof key);
    return hook && hook->module == perch_module_at(process, address) ? hook : NULL;
}

void hook_insert(const struct hook *hook, struct perch_insn *insn)
{
    perch_addr end;
    perch_addr start = perch_module_code(hook->module, &end);
    const struct perch_value *operands[] = {perch_constant(hook->value), perch_constant(start),
                                            perch_constant(end)};
    if ((hook->value & HOOK_KINDS) >= FIRST_STRING_HOOK)
        perch_call(insn, enter_string_function, 1, operands);
    else
        perch_call(insn, enter_allocator, COUNT_OF(operands), operands);
}

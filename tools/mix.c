/* How many instructions ran, by class and by mnemonic. Each is counted by itself, since a fault or
 * the end of a window can leave a block half run. */
#include "common.h"

enum {
    MNEMONIC_SIZE = 32
};

/* Instructions that share a counter. */
struct sort {
    struct sort_key {
        char mnemonic[MNEMONIC_SIZE];
        unsigned classes;
    } key;
    perch_counter_id counter;
};

struct row {
    const char *mnemonic;
    uint64_t count;
};

static const struct {
    unsigned class;
    const char *name;
} classes[] = {
    {PERCH_LOAD, "load"},       {PERCH_STORE, "store"},
    {PERCH_VECTOR, "vector"},   {PERCH_CONDITIONAL, "conditional"},
    {PERCH_JUMP, "jump"},       {PERCH_CALL, "call"},
    {PERCH_RETURN, "return"},   {PERCH_INDIRECT, "indirect"},
    {PERCH_SYSCALL, "syscall"},
};

static struct scope scope;
static struct table sorts;
static uint64_t most_rows;

/* The first word, and the next if that is a prefix. */
static int mnemonic_length(const char *text)
{
    static const char *const prefixes[] = {"lock ",  "rep ", "repe ",   "repne ",
                                           "repnz ", "bnd ", "notrack "};
    size_t skipped = 0;
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (!strncmp(text, prefixes[i], strlen(prefixes[i])))
            skipped = strlen(prefixes[i]);
    return (int)(skipped + strcspn(text + skipped, " \t"));
}

static void instrument(struct perch_insn *insn)
{
    if (!scope_has(&scope, insn))
        return;
    struct sort_key key = {0};
    const char *text = perch_insn_text(insn);
    snprintf(key.mnemonic, sizeof key.mnemonic, "%.*s", mnemonic_length(text), text);
    for (size_t i = 0; i < COUNT_OF(classes); i++)
        key.classes |= perch_insn_is(insn, classes[i].class);
    struct sort *sort = table_get(&sorts, &key, sizeof key, sizeof *sort);
    if (!sort->counter)
        *sort = (struct sort){key, perch_counter(NULL)};
    perch_count(insn, sort->counter, 1);
}

/* Of those in the class, or of all for 0. */
static uint64_t count_of(unsigned class)
{
    uint64_t count = 0;
    for (size_t i = 0; i < sorts.count; i++) {
        const struct sort *sort = sorts.items[i];
        if ((sort->key.classes & class) == class)
            count += perch_counter_total(sort->counter);
    }
    return count;
}

static void print_row(uint64_t count, uint64_t total, const char *name)
{
    printf("%15" PRIu64 " %6.2f%%  %s\n", count, total ? 100 * (double)count / (double)total : 0,
           name);
}

static int by_count(const void *left, const void *right)
{
    const struct row *a = left;
    const struct row *b = right;
    return a->count != b->count ? ORDER(b->count, a->count) : strcmp(a->mnemonic, b->mnemonic);
}

static void print_mnemonics(uint64_t total)
{
    static struct table rows;
    for (size_t i = 0; i < sorts.count; i++) {
        const struct sort *sort = sorts.items[i];
        struct row *row = table_get(&rows, sort->key.mnemonic, MNEMONIC_SIZE, sizeof *row);
        row->mnemonic = sort->key.mnemonic;
        row->count += perch_counter_total(sort->counter);
    }
    table_sort(&rows, by_count);
    uint64_t rest = total;
    for (size_t i = 0; i < rows.count && i < most_rows && rest; i++) {
        const struct row *row = rows.items[i];
        print_row(row->count, total, row->mnemonic);
        rest -= row->count;
    }
    if (rest)
        print_row(rest, total, "(others)");
}

static void on_event(const struct perch_event *event)
{
    if (event->kind != PERCH_EVENT_END)
        return;
    scope_check(&scope);
    uint64_t total = count_of(0);
    printf("instructions: %" PRIu64 "\n\nBy class, of which one may have several:\n", total);
    for (size_t i = 0; i < COUNT_OF(classes); i++)
        print_row(count_of(classes[i].class), total, classes[i].name);
    puts("\nBy mnemonic:");
    print_mnemonics(total);
}

void perch_tool_start(void)
{
    scope = scope_from_options();
    most_rows = option_number("top", 20, 10000);
    perch_on_insn(instrument);
    perch_on_event(on_event);
}

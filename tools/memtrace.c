/* A line for each access to memory: thread, instruction, direction, size, address and function. */
#include "common.h"

/* A record's kind is a set of these. */
enum {
    READS = 1,
    WRITES = 2,
};

/* Its words. The last is missing for a gather or the like. */
enum {
    PC,
    SIZE,
    ADDRESS,
    WORDS
};

static struct scope scope;
static unsigned wanted;

static void instrument(struct perch_insn *insn)
{
    if (!scope_has(&scope, insn))
        return;
    const struct perch_access *access;
    for (size_t i = 0; (access = perch_insn_access(insn, i)); i++) {
        uint16_t kind = (uint16_t)(access->reads * READS | access->writes * WRITES);
        const struct perch_value *values[WORDS] = {
            [PC] = perch_constant(perch_insn_address(insn)),
            [SIZE] = perch_constant(access->size),
            [ADDRESS] = access->address,
        };
        if (kind & wanted)
            perch_record(insn, kind, access->address ? WORDS : ADDRESS, values);
    }
}

static void print_access(const struct perch_batch *batch, const struct perch_record *record)
{
    const uint64_t *words = record->words;
    printf("%" PRId64 " %12" PRIx64 " %c%c %2" PRIu64 " ", batch->tid, words[PC],
           record->kind & READS ? 'r' : '-', record->kind & WRITES ? 'w' : '-', words[SIZE]);
    if (record->size >= WORDS * sizeof *words)
        printf("%12" PRIx64 " ", words[ADDRESS]);
    else
        printf("%12s ", "?");
    print_place(batch->process, words[PC]);
    putchar('\n');
}

static void print_batch(const struct perch_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        if (batch->records[i].size >= ADDRESS * sizeof(uint64_t))
            print_access(batch, &batch->records[i]);
}

static void on_event(const struct perch_event *event)
{
    if (event->kind == PERCH_EVENT_END)
        scope_check(&scope);
}

void perch_tool_start(void)
{
    scope = scope_from_options();
    wanted = (option_flag("reads") ? READS : 0U) | (option_flag("writes") ? WRITES : 0U);
    if (!wanted)
        wanted = READS | WRITES;
    perch_on_insn(instrument);
    perch_on_records(print_batch);
    perch_on_event(on_event);
}

/* Errors, once each: as text when they come, or as JSON at the end. */
#include "memcheck.h"
#include "syscalls.h"

enum {
    TELLING_FRAMES = 4 /* errors of one kind that agree in these are one */
};

static const char *const kinds[FAULTS] = {
    [FAULT_READ] = "InvalidRead",
    [FAULT_WRITE] = "InvalidWrite",
    [FAULT_CONDITION] = "UninitCondition",
    [FAULT_VALUE] = "UninitValue",
    [FAULT_PARAMETER_UNDEFINED] = "SyscallParam",
    [FAULT_PARAMETER_FORBIDDEN] = "SyscallParam",
    [FAULT_FREE] = "InvalidFree",
    [FAULT_MISMATCH] = "MismatchedFree",
    [FAULT_OVERLAP] = "Overlap",
    [FAULT_NEGATIVE_SIZE] = "FishyValue",
    [FAULT_LEAK_DEFINITE] = "Leak_DefinitelyLost",
    [FAULT_LEAK_INDIRECT] = "Leak_IndirectlyLost",
    [FAULT_LEAK_POSSIBLE] = "Leak_PossiblyLost",
};

static const char *const degrees[] = {"definitely", "indirectly", "possibly"};

static struct table errors;
static struct table tallies; /* errors, by process and number */
static struct amount lost[COUNT_OF(degrees)];
static struct amount reachable;
static bool has_sought_leaks;
static json_t *notes;

/* A string function has the name that it was called by. */
static struct frames named_frames(const struct perch_process *process, struct stack stack)
{
    struct frames frames = frames_of(process, stack);
    const struct hook *hook = hook_at(process, stack.frames[0]);
    while (hook && frames.items->is_inlined) {
        frames.items++;
        frames.count--;
    }
    if (hook) {
        bool is_operator = hook->name[0] == '_' && hook->name[1] == 'Z';
        frames.items->symbol = hook->name;
        frames.items->name = is_operator ? frames.items->name : hook->name;
        frames.items->file = NULL;
        frames.items->is_replaced = true;
    }
    return frames;
}

static struct stack stack_of(const struct perch_process *process, uint32_t number)
{
    const struct checked_process *data = perch_data_of_process(process);
    return depot_stack(data ? &data->depot : NULL, number);
}

static bool is_leak(const struct error *error)
{
    return error->fault >= FAULT_LEAK_DEFINITE;
}

static const char *message_of(const struct error *error)
{
    static const char *const makers[] = {"malloc", "new", "new[]", "?"};
    static char text[200];
    bool is_freed = error->near.block.state == BLOCK_FREED;
    switch (error->fault) {
    case FAULT_READ:
    case FAULT_WRITE:
        snprintf(text, sizeof text, "Invalid %s of size %u%s",
                 error->fault == FAULT_READ ? "read" : "write", error->size,
                 is_freed ? ": use after free" : "");
        return text;
    case FAULT_CONDITION:
        return "A branch depends on an uninitialised value";
    case FAULT_VALUE:
        return "An address depends on an uninitialised value";
    case FAULT_PARAMETER_UNDEFINED:
    case FAULT_PARAMETER_FORBIDDEN:
        snprintf(text, sizeof text, "System call parameter %s(%s) %s", error->function,
                 error->parameter,
                 error->fault == FAULT_PARAMETER_FORBIDDEN ? "points outside any block"
                 : error->address                          ? "points to uninitialised bytes"
                                                           : "is uninitialised");
        return text;
    case FAULT_FREE:
        return is_freed && error->near.start == error->address ? "Invalid free: double free"
                                                               : "Invalid free";
    case FAULT_MISMATCH:
        snprintf(text, sizeof text, "Mismatched free of a block from %s",
                 makers[error->near.block.family]);
        return text;
    case FAULT_OVERLAP:
        return "Source and destination overlap";
    case FAULT_NEGATIVE_SIZE:
        return "The size of an allocation is negative";
    default:
        snprintf(text, sizeof text, "Leak: %" PRIu64 " byte%s in %" PRIu64 " block%s %s %s lost",
                 error->lost.bytes, plural(error->lost.bytes), error->lost.blocks,
                 plural(error->lost.blocks), error->lost.bytes == 1 ? "is" : "are",
                 degrees[error->fault - FAULT_LEAK_DEFINITE]);
        return text;
    }
}

static void print_address(const struct error *error)
{
    int64_t offset = (int64_t)(error->address - error->near.start);
    uint64_t size = error->near.block.size;
    uint64_t distance =
        offset < 0 ? (uint64_t)-offset : (uint64_t)offset - ((uint64_t)offset >= size ? size : 0);
    printf("  %#" PRIx64 " is ", error->address);
    if (!error->near.start && error->variable)
        printf("in the variable %s\n", perch_escape(error->variable));
    else if (!error->near.start)
        puts("in no block that is live or lately freed");
    if (!error->near.start)
        return;
    printf("%" PRIu64 " byte%s %s a block of %" PRIu64 ", ", distance, plural(distance),
           offset < 0                 ? "before"
           : (uint64_t)offset >= size ? "after"
                                      : "inside",
           size);
    if (error->near.block.state == BLOCK_FREED) {
        puts("freed");
        frames_print(error->freed, "    ");
        printf("  and ");
    }
    puts("allocated");
    frames_print(error->allocated, "    ");
}

static void print_error(const struct error *error)
{
    printf("%s", message_of(error));
    if (error->lost_through)
        printf(", and %" PRIu64 " more through them", error->lost_through);
    if (error->tid && error->tid != error->pid)
        printf(" (pid %d, thread %d)\n", error->pid, error->tid);
    else
        printf(" (pid %d)\n", error->pid);
    frames_print(error->stack, "    ");
    if (error->address)
        print_address(error);
    if (memcheck.makes_suppressions)
        suppression_print(error);
    putchar('\n');
}

/* These read free blocks, and cannot be hidden since they write their results. */
static bool is_in_statistics(struct frames stack)
{
    for (size_t i = 0; i < SMALLER(stack.count, (size_t)TELLING_FRAMES); i++) {
        const char *symbol = stack.items[i].symbol ?: "";
        if (!strcmp(symbol, "mallinfo") || !strcmp(symbol, "mallinfo2") ||
            !strcmp(symbol, "malloc_info"))
            return true;
    }
    return false;
}

/* A leak is told by its whole stack. Returns the one that is kept. */
static struct error *add(const struct perch_process *process, struct error error,
                         struct stack stack)
{
    struct {
        uint64_t process, fault, size;
        struct stack stack;
    } key = {perch_process_number(process), error.fault, error.size, stack};
    for (size_t i = TELLING_FRAMES; i < STACK_DEPTH && !is_leak(&error); i++)
        key.stack.frames[i] = 0;
    struct error *kept = table_get(&errors, &key, sizeof key, sizeof *kept);
    if (kept->pid)
        return kept;
    const struct perch_function *variable =
        error.address && !error.near.start ? perch_variable_at(process, error.address) : NULL;
    *kept = error;
    kept->pid = perch_process_id(process);
    kept->stack = named_frames(process, stack);
    kept->variable = variable ? variable->name : NULL;
    kept->is_suppressed =
        suppressions_match(kept) || (!is_leak(kept) && is_in_statistics(kept->stack));
    if (!kept->is_suppressed && !memcheck.as_json)
        print_error(kept);
    return kept;
}

static bool name_parameter(struct error *error)
{
    const struct system_call *call = system_calls;
    while (call->name && (uint32_t)(call - system_calls) < error->size / 8)
        call++;
    error->function = call->name;
    error->parameter = error->size % 8 < PARAMETERS ? call->parameters[error->size % 8].name : NULL;
    return error->parameter;
}

void report_complaint(const struct perch_process *process, int tid,
                      const struct complaint *complaint)
{
    struct error error = {complaint->fault, .tid = tid, .size = complaint->size,
                          .address = complaint->address, .near = complaint->near};
    bool is_of_call =
        error.fault == FAULT_PARAMETER_UNDEFINED || error.fault == FAULT_PARAMETER_FORBIDDEN;
    if (complaint->fault >= FAULT_LEAK_DEFINITE || (is_of_call && !name_parameter(&error)))
        return;
    if (error.near.start) {
        error.allocated = named_frames(process, stack_of(process, error.near.block.stack));
        error.freed = named_frames(process, stack_of(process, complaint->freed_by));
    }
    uint32_t key[] = {perch_process_number(process), complaint->tally};
    *(struct error **)table_get(&tallies, key, sizeof key, sizeof(struct error *)) =
        add(process, error, stack_of(process, complaint->stack));
}

void report_bad_access(const struct perch_event *event)
{
    struct stack stack = {0};
    for (size_t i = 0; i < STACK_DEPTH && event->backtrace[i]; i++)
        stack.frames[i] = event->backtrace[i];
    struct error error = {event->access->reads ? FAULT_READ : FAULT_WRITE, .tid = event->tid,
                          .size = event->access->size, .address = event->address};
    add(event->process, error, stack)->count++;
}

void report_leak(const struct perch_process *process, struct error leak, uint32_t stack)
{
    leak.count = 1;
    if ((leak.fault != FAULT_LEAK_POSSIBLE || memcheck.minds_possible_leaks) &&
        add(process, leak, stack_of(process, stack))->is_suppressed)
        return;
    lost[leak.fault - FAULT_LEAK_DEFINITE].bytes += leak.lost.bytes;
    lost[leak.fault - FAULT_LEAK_DEFINITE].blocks += leak.lost.blocks;
}

void report_reachable(struct amount amount)
{
    has_sought_leaks = true;
    reachable.bytes += amount.bytes;
    reachable.blocks += amount.blocks;
}

void report_note(const struct perch_process *process, const char *note)
{
    notes = notes ?: json_array();
    json_array_append_new(notes, json_sprintf("pid %d: %s", perch_process_id(process), note));
    if (!memcheck.as_json)
        printf("Note: in pid %d %s\n\n", perch_process_id(process), note);
}

void report_counts(const struct perch_process *process)
{
    const struct checked_process *data = perch_data_of_process(process);
    size_t taken = 0;
    for (uint32_t i = 0; data && tallies.count && i < MOST_COMPLAINTS; i++) {
        uint32_t key[] = {perch_process_number(process), i};
        struct error **error = table_find(&tallies, key, sizeof key);
        if (error)
            (*error)->count += data->tallies[i].count;
        taken += error != NULL;
    }
    if (taken == MOST_COMPLAINTS)
        report_note(process,
                    "there were more than 4,096 different errors, and the rest are left out");
    if (data && !hooks_have_allocator(process))
        report_note(process, "no malloc was found; a static program needs its symbols for that");
    else if (data && !data->is_tracking)
        report_note(process, "perch has left before it began to follow new blocks; stay longer");
}

static json_t *json_of_amount(struct amount amount)
{
    return json_pack("{soso}", "bytes", json_of_count(amount.bytes), "blocks",
                     json_of_count(amount.blocks));
}

static json_t *json_of_block(const struct error *error)
{
    bool is_freed = error->near.block.state == BLOCK_FREED;
    if (!error->near.start)
        return json_null();
    return json_pack("{so so sI so so}", "address", json_of_address(error->near.start), "size",
                     json_of_count(error->near.block.size), "offset",
                     (json_int_t)(error->address - error->near.start), "allocated",
                     frames_json(error->allocated), "freed",
                     is_freed ? frames_json(error->freed) : json_null());
}

static json_t *json_of_error(const struct error *error)
{
    json_t *object =
        json_pack("{ss ss si so so so}", "kind", kinds[error->fault], "message", message_of(error),
                  "pid", error->pid, "tid", error->tid ? json_integer(error->tid) : json_null(),
                  "count", json_of_count(error->count ?: 1), "stack", frames_json(error->stack));
    if (error->fault <= FAULT_WRITE)
        json_object_set_new(object, "size", json_of_count(error->size));
    if (error->address)
        json_object_update_new(
            object, json_pack("{sososo}", "address", json_of_address(error->address), "block",
                              json_of_block(error), "variable", json_of_text(error->variable)));
    if (is_leak(error)) {
        json_object_update_new(object, json_of_amount(error->lost));
        json_object_set_new(object, "indirect_bytes", json_of_count(error->lost_through));
    }
    return object;
}

static void print_json(size_t suppressed)
{
    json_t *list = json_array();
    for (size_t i = 0; i < errors.count; i++)
        if (!((const struct error *)errors.items[i])->is_suppressed)
            json_array_append_new(list, json_of_error(errors.items[i]));
    json_t *leaks = has_sought_leaks
                        ? json_pack("{so so so so}", "definite", json_of_amount(lost[0]),
                                    "indirect", json_of_amount(lost[1]), "possible",
                                    json_of_amount(lost[2]), "reachable", json_of_amount(reachable))
                        : json_null();
    json_print(json_pack("{so so so so}", "errors", list, "leaks", leaks, "suppressed",
                         json_of_count(suppressed), "notes", notes ?: json_array()));
}

size_t report_end(void)
{
    size_t counted = 0;
    size_t suppressed = 0;
    for (size_t i = 0; i < errors.count; i++) {
        const struct error *error = errors.items[i];
        suppressed += error->is_suppressed;
        counted += !error->is_suppressed && error->fault != FAULT_LEAK_INDIRECT;
    }
    if (memcheck.as_json) {
        print_json(suppressed);
        return counted;
    }
    printf("memcheck: %zu error%s", counted, plural(counted));
    if (suppressed)
        printf(", and %zu suppressed", suppressed);
    for (size_t i = 0; i < COUNT_OF(lost); i++)
        if (lost[i].blocks)
            printf("; %" PRIu64 " byte%s %s lost", lost[i].bytes, plural(lost[i].bytes),
                   degrees[i]);
    if (reachable.blocks)
        printf("; %" PRIu64 " byte%s still reachable", reachable.bytes, plural(reachable.bytes));
    putchar('\n');
    return counted;
}

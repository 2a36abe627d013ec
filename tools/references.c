/* What `perch record --references` runs: adds each access through a pointer to the trace. */
#include "common.h"

static void on_insn(struct perch_insn *insn)
{
    const struct perch_access *access;
    for (size_t i = 0; (access = perch_insn_access(insn, i)); i++)
        if (access->address && access->anchor == PERCH_FROM_POINTER)
            perch_record(insn, 0, 2,
                         (const struct perch_value *[]){perch_constant(perch_insn_address(insn)),
                                                        access->address});
}

static void on_records(const struct perch_batch *batch)
{
    struct perch_reference *references = allocate((batch->count + 1) * sizeof *references);
    size_t count = 0;
    for (const struct perch_record *record = batch->records; record < batch->records + batch->count;
         record++)
        if (record->size == sizeof *references)
            references[count++] = (struct perch_reference){record->words[0], record->words[1]};
    perch_trace_references((int)batch->tid, references, count);
    free(references);
}

void perch_tool_start(void)
{
    perch_on_insn(on_insn);
    perch_on_records(on_records);
}

/* Shows the first argument of each thread's every 1,024th call of a function. Inline operations do
 * it, with a condition and a word of per-thread data, and no handler:
 *     perch run -t ./sample_calls.so,function=malloc -p 1234 */
#include <perch/tool.h>

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const char *name;
static perch_thread_data_id calls;

static void instrument(struct perch_insn *insn)
{
    perch_addr address = perch_insn_address(insn);
    struct perch_module *module = perch_module_at(perch_insn_process(insn), address);
    const struct perch_function *function = perch_function_at(module, address);
    if (!function || function->start != address || strcmp(function->name, name) != 0)
        return;

    const struct perch_value *place = perch_thread_address(calls, 0);
    const struct perch_value *count = perch_load(place, 8);
    perch_store(insn, place, 8, perch_compute(count, PERCH_ADD, perch_constant(1)));

    const struct perch_value *rest = perch_compute(count, PERCH_AND, perch_constant(1023));
    perch_when(insn, perch_compute(rest, PERCH_EQUAL, perch_constant(0)));
    const struct perch_value *values[] = {count, perch_register(PERCH_ARGUMENT)};
    perch_record(insn, 0, 2, values);
}

static void print(const struct perch_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        if (batch->records[i].size == 2 * sizeof(uint64_t))
            printf("thread %" PRId64 ", call %" PRIu64 ": %" PRIu64 "\n", batch->tid,
                   batch->records[i].words[0], batch->records[i].words[1]);
}

void perch_tool_start(void)
{
    name = perch_option("function");
    if (!name)
        perch_fail("give function=NAME", "there is no function to sample");
    calls = perch_thread_data_new(sizeof(uint64_t));
    perch_on_insn(instrument);
    perch_on_records(print);
}

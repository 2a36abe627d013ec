/* Tries on `subject` the parts of the interface that no example or built-in tool uses. */
#include <perch/tool.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

static perch_thread_data_id sum_so_far;
static const uint64_t *shared;
static perch_addr leaf;

static bool is_in(struct perch_insn *insn, const char *name, bool only_at_start)
{
    perch_addr address = perch_insn_address(insn);
    const struct perch_function *function =
        perch_function_at(perch_module_at(perch_insn_process(insn), address), address);
    return function && !strcmp(function->name, name) &&
           (!only_at_start || function->start == address);
}

/* The operands are a number, the data's id and a counter. */
PERCH_HANDLER static void add_up_sums(struct perch_state *state)
{
    uint64_t *sum = perch_thread_data(state, perch_operand(state, 1));
    *sum += perch_operand(state, 0);
    perch_tally(state, perch_operand(state, 2), *sum);
}

static void measure(struct perch_insn *insn)
{
    const struct perch_value *argument = perch_register(PERCH_ARGUMENT);
    if (is_in(insn, "leaf", true)) {
        const struct perch_value *operands[] = {argument, perch_constant(sum_so_far),
                                                perch_constant(perch_counter("sums"))};
        perch_call(insn, add_up_sums, 3, operands);
        perch_sum(insn, perch_counter("sum"), argument);
        perch_store(insn, perch_shared_address(sizeof *shared), sizeof *shared, argument);
    }
    if (is_in(insn, "outer", false) && perch_insn_is(insn, PERCH_CALL)) {
        perch_when(insn, perch_compute(perch_insn_target(insn), PERCH_EQUAL, perch_constant(leaf)));
        perch_count(insn, perch_counter("calls"), 1);
    }
}

static void assign(struct perch_insn *insn)
{
    if (is_in(insn, "deposit", true))
        perch_assign(insn, PERCH_ARGUMENT + 1, perch_constant(50));
}

PERCH_HANDLER static void divert(struct perch_state *state)
{
    perch_jump(state, perch_data(state));
}

static void jump(struct perch_insn *insn)
{
    if (is_in(insn, "deposit", true))
        perch_call(insn, divert, 1, (const struct perch_value *[]){perch_constant(leaf)});
}

PERCH_HANDLER static void change_status(struct perch_state *state)
{
    if (perch_get(state, PERCH_SYSCALL_NUMBER) == SYS_exit_group)
        perch_set(state, PERCH_SYSCALL_ARGUMENT, 9);
}

static void note_leaf(const struct perch_function *function, void *context)
{
    (void)context;
    leaf = function->start;
}

static void on_event(const struct perch_event *event)
{
    if (event->kind == PERCH_EVENT_END && shared)
        printf("last: %" PRIu64 "\n", shared[1]);
    if (event->kind != PERCH_EVENT_MODULE_LOAD || !perch_module_matches(event->module, "subject"))
        return;
    char magic[4] = {0};
    perch_module_functions(event->module, "leaf", note_leaf, NULL);
    perch_process_read(event->process, perch_module_bias(event->module) + 1, magic, 3);
    printf("%s %s\n", magic, perch_process_command(event->process));
}

void perch_tool_start(void)
{
    const char *line = perch_option("measure");
    perch_on_event(on_event);
    if (line) {
        shared = perch_shared_new(2 * sizeof *shared);
        sum_so_far = perch_thread_data_new(sizeof(uint64_t));
        perch_on_insn(measure);
        PERCH_PROBE(.place = PERCH_AT_LINE, .module = "subject", .name = "subject.c",
                    .number = strtoul(line, NULL, 10), .counter = perch_counter("line"));
    }
    if (perch_option("assign"))
        perch_on_insn(assign);
    if (perch_option("jump"))
        perch_on_insn(jump);
    if (perch_option("status"))
        perch_on_syscall(change_status, NULL);
}

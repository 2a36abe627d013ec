/* Does the wrong thing that its option names. Most do it once the function "leaf" runs. */
#include <perch/tool.h>

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static volatile uint64_t global;
static int *volatile nowhere;

PERCH_HANDLER static void faults(struct perch_state *state)
{
    *(volatile int *)perch_data(state) = 1; // NOLINT(performance-no-int-to-ptr)
}

PERCH_HANDLER static void loops(struct perch_state *state)
{
    for (volatile uint64_t zero = perch_data(state); !zero;)
        continue;
}

PERCH_HANDLER static void uses_global(struct perch_state *state)
{
    global += perch_data(state);
}

PERCH_HANDLER static void uses_libc(struct perch_state *state)
{
    perch_set(state, PERCH_RESULT, (uint64_t)getpid());
}

static void uses_vectors(struct perch_state *state)
{
    perch_return(state, (uint64_t)(int64_t)((double)(int64_t)perch_data(state) * 1.5));
}

PERCH_HANDLER static void emits(struct perch_state *state)
{
    perch_emit(state, 0, "record", sizeof "record");
}

static bool is_in_leaf(struct perch_insn *insn)
{
    perch_addr address = perch_insn_address(insn);
    const struct perch_function *function =
        perch_function_at(perch_module_at(perch_insn_process(insn), address), address);
    return function && !strcmp(function->name, "leaf");
}

static void crashes(struct perch_insn *insn)
{
    if (is_in_leaf(insn))
        *nowhere = 1;
}

static void exits(struct perch_insn *insn)
{
    if (is_in_leaf(insn))
        exit(3);
}

static void gives_up(struct perch_insn *insn)
{
    if (is_in_leaf(insn))
        perch_fail("try another", "no luck with %s", "leaf");
}

static void removes_branch(struct perch_insn *insn)
{
    if (is_in_leaf(insn) && perch_insn_is(insn, PERCH_RETURN))
        perch_remove(insn);
}

static void invents_counter(struct perch_insn *insn)
{
    if (is_in_leaf(insn))
        perch_count(insn, UINT32_MAX, 1);
}

static void invents_register(struct perch_insn *insn)
{
    if (is_in_leaf(insn))
        perch_assign(insn, 63, perch_constant(0));
}

/* With the front, while a thread waits for the copy. */
static void dies_in_copy(struct perch_block *block)
{
    if (perch_block_copy(block) && !kill(getppid(), SIGKILL))
        raise(SIGKILL);
    if (is_in_leaf(perch_block_insn(block, 0)))
        perch_divert(perch_block_insn(block, 0), 1);
}

static void aborts(const struct perch_batch *batch)
{
    if (batch->count)
        abort();
}

static void comes_from_the_future(void)
{
    struct {
        struct perch_probe_options known;
        uint64_t unknown;
    } options = {{.size = sizeof options, .name = "leaf", .handler = emits}, 1};
    perch_probe_new(&options.known);
}

#define ASKED(function, use) (perch_option(#function) ? use : (void)0)
#define AS_HANDLER(function) ASKED(function, perch_wrap("leaf", function, NULL, 0))
#define AS_CALLBACK(function) ASKED(function, perch_on_insn(function))

void perch_tool_start(void)
{
    AS_HANDLER(faults);
    AS_HANDLER(loops);
    AS_HANDLER(uses_global);
    AS_HANDLER(uses_libc);
    AS_HANDLER(uses_vectors);
    AS_CALLBACK(crashes);
    AS_CALLBACK(exits);
    AS_CALLBACK(gives_up);
    AS_CALLBACK(removes_branch);
    AS_CALLBACK(invents_counter);
    AS_CALLBACK(invents_register);
    ASKED(aborts, (perch_wrap("leaf", emits, NULL, 0), perch_on_records(aborts)));
    ASKED(dies_in_copy, (perch_shadow_new(1, 1), perch_on_block(dies_in_copy)));
    ASKED(comes_from_the_future, comes_from_the_future());
}

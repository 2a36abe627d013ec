#include "model.h"

#include "profile/profile.h"

#include <inttypes.h>

enum {
    BINARIES = 2,
    PROCESSES = 2,
    GENERATIONS = 2,
    CHANGING_BINARY = 1,
    PER_BINARY = 40,
    INSTRUCTIONS = BINARIES * PER_BINARY,
    INSTRUCTION_SIZE = 4,
    BINARY_SPACING = 0x1000,
};

struct instruction {
    enum branch_kind kind;
    size_t target;
};

struct thread {
    uint32_t process; /* counting from 0 */
    size_t pc;
    enum trace_edge next_edge;
    bool in_run;
    bool after_return;
    size_t run_start;
};

struct machine {
    struct model model;
    struct trace_writer *writer;
    uint64_t random;
    enum trace_mode mode;
    bool shares_code;
    VEC(struct trace_count) counts; /* of the segment under way */
    struct instruction program[GENERATIONS][INSTRUCTIONS];
    uint32_t generation;
    struct thread threads[MODEL_THREADS];
};

static size_t pick(struct machine *machine, size_t limit)
{
    return random_below(&machine->random, limit);
}

static addr_t elf_address(size_t pc)
{
    return (1 + pc / PER_BINARY) * BINARY_SPACING + pc % PER_BINARY * INSTRUCTION_SIZE;
}

static addr_t bias_of(uint32_t process, size_t binary)
{
    return (binary ? 0x7f0000000000 : 0x550000000000) + MIB(process);
}

static addr_t address_of(uint32_t process, size_t pc)
{
    return bias_of(process, pc / PER_BINARY) + elf_address(pc);
}

static uint32_t module_id(uint32_t process, size_t binary)
{
    return 1 + process * BINARIES + (uint32_t)binary;
}

uint64_t model_key(addr_t first, addr_t second, uint64_t detail)
{
    return first << 32 | second << 8 | detail;
}

static struct instruction random_instruction(struct machine *machine, size_t pc, size_t density)
{
    size_t target = pc - pc % PER_BINARY + pick(machine, PER_BINARY);
    if (pc % PER_BINARY == PER_BINARY - 1)
        return (struct instruction){BRANCH_RETURN, 0};
    if (pick(machine, density) == 0)
        return (struct instruction){(enum branch_kind)pick(machine, BRANCH_KINDS), target};
    return (struct instruction){pick(machine, 2) ? BRANCH_CONDITIONAL : BRANCH_NONE, target};
}

static void invent_program(struct machine *machine)
{
    size_t density = 1 + pick(machine, 8);
    for (size_t pc = 0; pc < INSTRUCTIONS; pc++) {
        machine->program[0][pc] = machine->program[1][pc] =
            random_instruction(machine, pc, density);
        if (pc / PER_BINARY == CHANGING_BINARY)
            machine->program[1][pc] = random_instruction(machine, pc, density);
    }
}

/* From `pc` to the next branch, or now and then less. */
static struct trace_block random_block(struct machine *machine, uint32_t process, size_t pc)
{
    static const uint8_t bytes[PER_BINARY * INSTRUCTION_SIZE];
    const struct instruction *program = machine->program[machine->generation];
    size_t last = pc;
    while (program[last].kind == BRANCH_NONE && pick(machine, 4))
        last++;
    return (struct trace_block){
        .start = address_of(process, pc),
        .size = (uint32_t)(last - pc + 1) * INSTRUCTION_SIZE,
        .branch_size = INSTRUCTION_SIZE,
        .kind = program[last].kind,
        .target = address_of(process, program[last].target),
        .bytes = bytes,
    };
}

/* A block starts at every instruction, and some are described twice. */
static void describe_code(struct machine *machine, uint32_t process, size_t binary)
{
    struct trace_block blocks[PER_BINARY + PER_BINARY / 2];
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        size_t offset = i < PER_BINARY ? i : pick(machine, PER_BINARY);
        blocks[i] = random_block(machine, process, binary * PER_BINARY + offset);
    }
    struct trace_code code = {
        .module = module_id(process, binary),
        .generation = machine->generation,
        .blocks = blocks,
        .block_count = COUNT_OF(blocks),
    };
    trace_write_code(machine->writer, &code);
}

static void describe_module(struct machine *machine, uint32_t process, size_t binary)
{
    addr_t start = address_of(process, binary * PER_BINARY);
    struct trace_module module = {
        .id = module_id(process, binary),
        .process = process + 1,
        .range = {start, start + BINARY_SPACING},
        .bias = bias_of(process, binary),
        .path = binary ? "/lib/libmodel.so" : "/bin/model",
        .build_id = {(const uint8_t *)"\x12\x34", binary ? 0 : 2},
    };
    trace_write_module(machine->writer, &module);
    describe_code(machine, process, binary);
    trace_write_symbol(
        machine->writer,
        &(struct trace_symbol){module.id, {start, start + 64}, "_ZN5model4stepIiEEvT_"});
    trace_write_symbol(machine->writer,
                       &(struct trace_symbol){module.id, {start + 64, start + 80}, "step@plt"});
    trace_write_line(machine->writer,
                     &(struct trace_line){module.id, {start, start + 32}, "model.cc", 7});
}

static void describe_processes(struct machine *machine)
{
    trace_write_process(machine->writer,
                        &(struct trace_process){.id = 2, .pid = 200, .command = "model"});
    for (uint32_t process = 0; process < PROCESSES; process++)
        for (size_t binary = 0; binary < BINARIES; binary++)
            describe_module(machine, process, binary);
    if (machine->shares_code)
        trace_write_process(machine->writer, &(struct trace_process){.id = PROCESSES + 1,
                                                                     .pid = 300,
                                                                     .command = "forked",
                                                                     .code_of = 1});
    for (uint32_t i = 0; i < MODEL_THREADS; i++) {
        uint32_t process = i % PROCESSES;
        uint32_t id = 1 + (machine->shares_code ? i : process);
        machine->threads[i] = (struct thread){.process = process, .next_edge = TRACE_EDGE_THREAD};
        trace_write_thread(machine->writer,
                           &(struct trace_thread){i + 1, id, MODEL_FIRST_TID + i, "worker"});
    }
}

/* Takes over the line. */
static void expect(struct machine *machine, size_t index, char *line)
{
    wire_put_raw(&machine->model.dumps[index], (struct bytes){(uint8_t *)line, strlen(line)});
    free(line);
}

static void expect_edge(struct machine *machine, size_t index, const char *word,
                        enum trace_edge edge)
{
    static const char *const names[] = {"", "window", "burst", "signal", "thread", "gap", "lost"};
    const struct thread *thread = &machine->threads[index];
    if (!machine->model.dumps[index].count)
        expect(machine, index, text_format("thread %zu\n", MODEL_FIRST_TID + index));
    expect(machine, index,
           text_format("%s %" PRIx64 " %s\n", word, address_of(thread->process, thread->pc),
                       names[edge]));
}

static void count(struct map *map, size_t first, size_t second, uint64_t detail)
{
    uint64_t key = model_key(elf_address(first), elf_address(second), detail);
    map_set(map, key, map_get(map, key) + 1);
}

static void branch(struct machine *machine, size_t index, enum transfer transfer, size_t to)
{
    struct thread *thread = &machine->threads[index];
    expect(machine, index,
           text_format("%s %" PRIx64 " %" PRIx64 "\n", transfer_name(transfer),
                       address_of(thread->process, thread->pc), address_of(thread->process, to)));
    machine->model.branches[index]++;
    vec_push(&machine->counts,
             (struct trace_count){address_of(thread->process, thread->pc),
                                  address_of(thread->process, to), 1,
                                  machine->program[machine->generation][thread->pc].kind,
                                  transfer != TRANSFER_NOT_TAKEN});
    count(&machine->model.edges, thread->pc, to, transfer);
    if (transfer != TRANSFER_NOT_TAKEN) {
        if (thread->in_run)
            count(&machine->model.runs, thread->run_start, thread->pc, thread->after_return);
        thread->in_run = true;
        thread->run_start = to;
        thread->after_return = transfer == TRANSFER_RETURN;
    }
    thread->pc = to;
}

static void execute(struct machine *machine, size_t index, struct wire_out *steps)
{
    static const enum transfer transfers[BRANCH_KINDS] = {
        [BRANCH_CONDITIONAL] = TRANSFER_TAKEN,
        [BRANCH_JUMP] = TRANSFER_JUMP,
        [BRANCH_CALL] = TRANSFER_CALL,
        [BRANCH_INDIRECT_JUMP] = TRANSFER_INDIRECT_JUMP,
        [BRANCH_INDIRECT_CALL] = TRANSFER_INDIRECT_CALL,
        [BRANCH_RETURN] = TRANSFER_RETURN,
    };
    struct thread *thread = &machine->threads[index];
    struct instruction instruction = machine->program[machine->generation][thread->pc];
    size_t size_before = steps->count;
    if (instruction.kind == BRANCH_NONE) {
        thread->pc++;
    } else if (instruction.kind == BRANCH_CONDITIONAL && pick(machine, 2)) {
        vec_push(steps, STEP_NOT_TAKEN);
        branch(machine, index, TRANSFER_NOT_TAKEN, thread->pc + 1);
    } else if (instruction.kind <= BRANCH_CALL) {
        if (instruction.kind == BRANCH_CONDITIONAL || instruction.target <= thread->pc)
            vec_push(steps, STEP_TAKEN);
        branch(machine, index, transfers[instruction.kind], instruction.target);
    } else {
        size_t to = pick(machine, INSTRUCTIONS);
        put_target(steps, address_of(thread->process, to));
        branch(machine, index, transfers[instruction.kind], to);
    }
    machine->model.steps += steps->count > size_before;
}

/* In pieces of any size, as a ring buffer would hand them over. */
static void write_steps(struct machine *machine, struct bytes steps)
{
    while (steps.size) {
        size_t size = 1 + pick(machine, steps.size);
        size_t taken = trace_write_steps(machine->writer, (struct bytes){steps.data, size});
        assert_true(size - taken < STEP_WIDE_SIZE);
        steps = (struct bytes){steps.data + taken, steps.size - taken};
    }
}

static int compare_counts(const void *left, const void *right)
{
    const struct trace_count *a = left;
    const struct trace_count *b = right;
    return a->from != b->from ? ORDER(a->from, b->from)
                              : ORDER(2 * a->to + a->is_taken, 2 * b->to + b->is_taken);
}

/* Repeats are summed into the last of them, which leaves zeros for the writer to drop. */
static void write_counts(struct machine *machine, const struct trace_segment *segment)
{
    vec_sort(&machine->counts, compare_counts);
    vec_each (count, &machine->counts) {
        if (count != vec_last(&machine->counts) && compare_counts(count, count + 1) == 0) {
            count[1].count += count->count;
            count->count = 0;
        }
    }
    trace_write_counts(machine->writer,
                       &(struct trace_counts){segment->thread, segment->generation, 0,
                                              machine->counts.items, machine->counts.count});
}

static void run_segment(struct machine *machine, size_t index, size_t instructions,
                        enum trace_edge end_edge)
{
    struct thread *thread = &machine->threads[index];
    if (thread->next_edge != TRACE_EDGE_CONTINUED) {
        thread->pc = pick(machine, INSTRUCTIONS);
        thread->in_run = false;
        machine->model.stretches++;
        expect_edge(machine, index, "start", thread->next_edge);
    }
    struct trace_segment segment = {
        .thread = (uint32_t)index + 1,
        .window = 1,
        .generation = machine->generation,
        .start = address_of(thread->process, thread->pc),
        .start_edge = thread->next_edge,
        .end_edge = end_edge,
    };
    AUTO(wire_drop) struct wire_out steps = {0};
    for (size_t i = 0; i < instructions; i++)
        execute(machine, index, &steps);
    write_steps(machine, wire_written(&steps));
    segment.end = address_of(thread->process, thread->pc);
    if (machine->mode == TRACE_MODE_EDGES) {
        trace_discard_steps(machine->writer);
        write_counts(machine, &segment);
    } else {
        trace_write_segment(machine->writer, &segment);
    }
    vec_free(&machine->counts);

    thread->next_edge = end_edge;
    if (end_edge != TRACE_EDGE_CONTINUED)
        expect_edge(machine, index, "end", end_edge);
}

static struct model record(const struct scratch *scratch, enum trace_mode mode, uint64_t seed,
                           size_t segments, size_t max_instructions_each)
{
    struct machine machine = {.writer =
                                  start_trace_as(scratch, (struct trace_recording){.mode = mode}),
                              .random = seed,
                              .mode = mode,
                              .shares_code = seed % 2};
    invent_program(&machine);
    describe_processes(&machine);
    for (size_t i = 0; i < segments; i++) {
        if (i == segments / 2) {
            machine.generation++;
            for (uint32_t process = 0; process < PROCESSES; process++)
                describe_code(&machine, process, CHANGING_BINARY);
        }
        size_t index = pick(&machine, MODEL_THREADS);
        size_t instructions = pick(&machine, max_instructions_each + 1);
        size_t edge = pick(&machine, 4) ? TRACE_EDGE_CONTINUED : pick(&machine, TRACE_EDGES);
        run_segment(&machine, index, instructions, (enum trace_edge)edge);
        if (pick(&machine, 8) == 0)
            trace_writer_flush(machine.writer);
    }
    for (size_t index = 0; index < MODEL_THREADS; index++)
        run_segment(&machine, index, 0, TRACE_EDGE_THREAD);
    assert_int_equal(trace_writer_totals(machine.writer).steps,
                     mode == TRACE_MODE_PATHS ? machine.model.steps : 0);
    finish_trace(machine.writer);
    return machine.model;
}

struct model model_record(const struct scratch *scratch, uint64_t seed, size_t segments,
                          size_t max_instructions_each)
{
    return record(scratch, TRACE_MODE_PATHS, seed, segments, max_instructions_each);
}

struct model model_record_edges(const struct scratch *scratch, uint64_t seed, size_t segments,
                                size_t max_instructions_each)
{
    return record(scratch, TRACE_MODE_EDGES, seed, segments, max_instructions_each);
}

void model_drop(struct model *model)
{
    for (size_t i = 0; i < MODEL_THREADS; i++)
        vec_free(&model->dumps[i]);
    map_free(&model->edges);
    map_free(&model->runs);
}

char *model_dump(const struct model *model)
{
    struct wire_out all = {0};
    for (size_t i = 0; i < MODEL_THREADS; i++)
        wire_put_raw(&all, wire_written(&model->dumps[i]));
    vec_push(&all, 0);
    return (char *)all.items;
}

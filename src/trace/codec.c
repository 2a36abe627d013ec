#include "trace/codec.h"

static void put_range(struct wire_out *out, struct range range)
{
    wire_put_number(out, range.start);
    wire_put_number(out, range.end > range.start ? range_size(range) : 0);
}

static struct range get_range(struct wire_in *in)
{
    struct range range;
    range.start = wire_get_number(in);
    range.end = range.start + wire_get_number(in);
    wire_require(in, range.start <= range.end);
    return range;
}

void codec_put_recording(struct wire_out *out, const struct trace_recording *recording)
{
    wire_put_text(out, recording->recorder);
    wire_put_text(out, recording->cpu);
    wire_put_number(out, recording->time);
    wire_put_number(out, recording->wall_time);
    wire_put_number(out, recording->window);
    wire_put_number(out, recording->every);
    wire_put_number(out, recording->burst);
    wire_put_number(out, recording->skip);
    wire_put_number(out, recording->mode);
    wire_put_number(out, recording->budget);
    wire_put_number(out, recording->has_stamps);
}

struct trace_recording codec_get_recording(struct wire_in *in)
{
    struct trace_recording recording = {0};
    recording.recorder = wire_get_text(in);
    recording.cpu = wire_get_text(in);
    recording.time = wire_get_number(in);
    recording.wall_time = wire_get_number(in);
    recording.window = wire_get_number(in);
    recording.every = wire_get_number(in);
    recording.burst = wire_get_number(in);
    recording.skip = wire_get_number(in);
    if (in->rest.size) {
        recording.mode = wire_get_at_most(in, TRACE_MODE_EDGES);
        recording.budget = wire_get_number(in);
    }
    recording.has_stamps = in->rest.size && wire_get_number(in);
    return recording;
}

void codec_put_process(struct wire_out *out, const struct trace_process *process)
{
    wire_put_number(out, process->id);
    wire_put_number(out, process->pid);
    wire_put_number(out, process->time);
    wire_put_text(out, process->command);
    wire_put_number(out, process->code_of);
}

struct trace_process codec_get_process(struct wire_in *in)
{
    struct trace_process process;
    process.id = wire_get_u32(in);
    process.pid = wire_get_u32(in);
    process.time = wire_get_number(in);
    process.command = wire_get_text(in);
    process.code_of = in->rest.size ? wire_get_u32(in) : 0;
    return process;
}

void codec_put_thread(struct wire_out *out, const struct trace_thread *thread)
{
    wire_put_number(out, thread->id);
    wire_put_number(out, thread->process);
    wire_put_number(out, thread->tid);
    wire_put_text(out, thread->name);
}

struct trace_thread codec_get_thread(struct wire_in *in)
{
    struct trace_thread thread;
    thread.id = wire_get_u32(in);
    thread.process = wire_get_u32(in);
    thread.tid = wire_get_u32(in);
    thread.name = wire_get_text(in);
    return thread;
}

void codec_put_module(struct wire_out *out, const struct trace_module *module)
{
    wire_put_number(out, module->id);
    wire_put_number(out, module->process);
    put_range(out, module->range);
    wire_put_number(out, module->file_offset);
    wire_put_number(out, module->bias);
    wire_put_number(out, module->first_load);
    wire_put_text(out, module->path);
    wire_put_bytes(out, module->build_id);
    wire_put_text(out, module->cpu ? module->cpu : "");
    wire_put_number(out, module->fingerprint);
}

struct trace_module codec_get_module(struct wire_in *in)
{
    struct trace_module module;
    module.id = wire_get_u32(in);
    module.process = wire_get_u32(in);
    module.range = get_range(in);
    module.file_offset = wire_get_number(in);
    module.bias = wire_get_number(in);
    module.first_load = wire_get_number(in);
    module.path = wire_get_text(in);
    module.build_id = wire_get_bytes(in);
    module.cpu = in->rest.size ? wire_get_text(in) : "";
    module.fingerprint = in->rest.size ? wire_get_number(in) : 0;
    return module;
}

static bool has_target(enum branch_kind kind)
{
    return kind == BRANCH_CONDITIONAL || kind == BRANCH_JUMP || kind == BRANCH_CALL;
}

static addr_t end_of(const struct trace_block *block)
{
    return block->start + block->size;
}

static void put_block(struct wire_out *out, const struct trace_block *block, addr_t previous_end)
{
    wire_put_near(out, block->start, previous_end);
    wire_put_number(out, block->size);
    wire_put_number(out, block->kind);
    if (block->kind != BRANCH_NONE)
        wire_put_number(out, block->branch_size);
    if (has_target(block->kind))
        wire_put_near(out, block->target, end_of(block));
    wire_put_raw(out, (struct bytes){block->bytes, block->size});
}

struct trace_block codec_get_block(struct wire_in *in, const struct trace_block *previous)
{
    struct trace_block block = {0};
    block.start = wire_get_near(in, end_of(previous));
    block.size = wire_get_u32(in);
    wire_require(in, block.start < end_of(&block));
    block.kind = wire_get_at_most(in, BRANCH_KINDS - 1);
    if (block.kind != BRANCH_NONE) {
        block.branch_size = (uint8_t)wire_get_at_most(in, MIN(block.size, UINT8_MAX));
        wire_require(in, block.branch_size > 0);
    }
    if (has_target(block.kind))
        block.target = wire_get_near(in, end_of(&block));
    block.bytes = wire_get_raw(in, block.size).data;
    return block;
}

void codec_put_code(struct wire_out *out, const struct trace_code *code)
{
    /* An empty block says nothing, and replay could not get past it. */
    size_t count = 0;
    for (size_t i = 0; i < code->block_count; i++)
        count += code->blocks[i].size > 0;

    wire_put_number(out, code->module);
    wire_put_number(out, code->generation);
    wire_put_number(out, code->function);
    wire_put_number(out, count);
    addr_t previous_end = 0;
    for (size_t i = 0; i < code->block_count; i++) {
        if (code->blocks[i].size > 0) {
            put_block(out, &code->blocks[i], previous_end);
            previous_end = end_of(&code->blocks[i]);
        }
    }
}

struct trace_code codec_get_code(struct wire_in *in)
{
    struct trace_code code = {0};
    code.module = wire_get_u32(in);
    code.generation = wire_get_u32(in);
    code.function = wire_get_number(in);
    code.block_count = wire_get_u32(in);
    return code;
}

void codec_put_function(struct wire_out *out, const struct trace_function *function)
{
    wire_put_number(out, function->module);
    put_range(out, function->range);
    wire_put_near(out, function->start, function->range.start);
}

struct trace_function codec_get_function(struct wire_in *in)
{
    struct trace_function function;
    function.module = wire_get_u32(in);
    function.range = get_range(in);
    function.start = wire_get_near(in, function.range.start);
    return function;
}

void codec_put_name(struct wire_out *out, const struct trace_name *name)
{
    wire_put_number(out, name->process);
    put_range(out, name->range);
    wire_put_number(out, name->generation);
    wire_put_text(out, name->text);
}

struct trace_name codec_get_name(struct wire_in *in)
{
    struct trace_name name;
    name.process = wire_get_u32(in);
    name.range = get_range(in);
    name.generation = wire_get_u32(in);
    name.text = wire_get_text(in);
    return name;
}

void codec_put_symbol(struct wire_out *out, const struct trace_symbol *symbol)
{
    wire_put_number(out, symbol->module);
    put_range(out, symbol->range);
    wire_put_text(out, symbol->name);
}

struct trace_symbol codec_get_symbol(struct wire_in *in)
{
    struct trace_symbol symbol;
    symbol.module = wire_get_u32(in);
    symbol.range = get_range(in);
    symbol.name = wire_get_text(in);
    return symbol;
}

void codec_put_line(struct wire_out *out, const struct trace_line *line)
{
    wire_put_number(out, line->module);
    put_range(out, line->range);
    wire_put_number(out, line->line);
    wire_put_text(out, line->file);
}

struct trace_line codec_get_line(struct wire_in *in)
{
    struct trace_line line;
    line.module = wire_get_u32(in);
    line.range = get_range(in);
    line.line = wire_get_u32(in);
    line.file = wire_get_text(in);
    return line;
}

void codec_put_window(struct wire_out *out, const struct trace_window *window)
{
    wire_put_number(out, window->number);
    wire_put_number(out, window->start_time);
    wire_put_near(out, window->end_time, window->start_time);
    wire_put_number(out, window->max_pause);
    wire_put_number(out, window->burst);
    wire_put_number(out, window->skip);
}

struct trace_window codec_get_window(struct wire_in *in)
{
    struct trace_window window;
    window.number = wire_get_u32(in);
    window.start_time = wire_get_number(in);
    window.end_time = wire_get_near(in, window.start_time);
    window.max_pause = wire_get_number(in);
    window.burst = in->rest.size ? wire_get_number(in) : 0;
    window.skip = in->rest.size ? wire_get_number(in) : 0;
    return window;
}

void codec_put_gap(struct wire_out *out, const struct trace_gap *gap)
{
    wire_put_number(out, gap->thread);
    wire_put_number(out, gap->start_time);
    wire_put_near(out, gap->end_time, gap->start_time);
    wire_put_number(out, gap->address);
    wire_put_text(out, gap->reason);
}

struct trace_gap codec_get_gap(struct wire_in *in)
{
    struct trace_gap gap;
    gap.thread = wire_get_u32(in);
    gap.start_time = wire_get_number(in);
    gap.end_time = wire_get_near(in, gap.start_time);
    gap.address = wire_get_number(in);
    gap.reason = wire_get_text(in);
    return gap;
}

void codec_put_loss(struct wire_out *out, const struct trace_loss *loss)
{
    wire_put_number(out, loss->thread);
    wire_put_number(out, loss->time);
    wire_put_text(out, loss->reason);
}

struct trace_loss codec_get_loss(struct wire_in *in)
{
    struct trace_loss loss;
    loss.thread = wire_get_u32(in);
    loss.time = wire_get_number(in);
    loss.reason = wire_get_text(in);
    return loss;
}

void codec_put_cost(struct wire_out *out, const struct trace_cost *cost)
{
    wire_put_number(out, cost->time);
    wire_put_number(out, cost->target_cpu);
    wire_put_number(out, cost->recorder_cpu);
    wire_put_number(out, cost->in_target);
    wire_put_number(out, cost->budget);
    wire_put_number(out, cost->window);
    wire_put_number(out, cost->every);
    wire_put_number(out, cost->burst);
    wire_put_number(out, cost->skip);
}

struct trace_cost codec_get_cost(struct wire_in *in)
{
    struct trace_cost cost;
    cost.time = wire_get_number(in);
    cost.target_cpu = wire_get_number(in);
    cost.recorder_cpu = wire_get_number(in);
    cost.in_target = wire_get_number(in);
    cost.budget = wire_get_number(in);
    cost.window = wire_get_number(in);
    cost.every = wire_get_number(in);
    cost.burst = wire_get_number(in);
    cost.skip = wire_get_number(in);
    return cost;
}

/* No count is of BRANCH_NONE, so its number stands for a conditional that fell through. */
enum {
    STORED_NOT_TAKEN = BRANCH_NONE
};

static bool is_worth_storing(const struct trace_count *count)
{
    return count->count && count->kind != BRANCH_NONE;
}

void codec_put_counts(struct wire_out *out, const struct trace_counts *counts, uint32_t round)
{
    size_t stored = 0;
    for (size_t i = 0; i < counts->count; i++)
        stored += is_worth_storing(&counts->counts[i]);

    wire_put_number(out, counts->thread);
    wire_put_number(out, counts->generation);
    wire_put_number(out, counts->time);
    wire_put_number(out, round);
    wire_put_number(out, stored);
    addr_t previous = 0;
    for (size_t i = 0; i < counts->count; i++) {
        const struct trace_count *count = &counts->counts[i];
        if (!is_worth_storing(count))
            continue;
        bool fell_through = count->kind == BRANCH_CONDITIONAL && !count->is_taken;
        wire_put_near(out, count->from, previous);
        wire_put_number(out, fell_through ? STORED_NOT_TAKEN : count->kind);
        wire_put_near(out, count->to, count->from);
        wire_put_number(out, count->count);
        previous = count->from;
    }
}

struct trace_counts codec_get_counts(struct wire_in *in, uint32_t *round)
{
    struct trace_counts counts = {0};
    counts.thread = wire_get_u32(in);
    counts.generation = wire_get_u32(in);
    counts.time = wire_get_number(in);
    *round = wire_get_u32(in);
    counts.count = wire_get_u32(in);
    return counts;
}

struct trace_count codec_get_count(struct wire_in *in, const struct trace_count *previous)
{
    struct trace_count count;
    count.from = wire_get_near(in, previous->from);
    uint32_t kind = wire_get_at_most(in, BRANCH_KINDS - 1);
    count.is_taken = kind != STORED_NOT_TAKEN;
    count.kind = count.is_taken ? kind : BRANCH_CONDITIONAL;
    count.to = wire_get_near(in, count.from);
    count.count = wire_get_number(in);
    return count;
}

void codec_put_sum(struct wire_out *out, const struct trace_sum *sum)
{
    wire_put_number(out, sum->recordings);
    wire_put_number(out, sum->scale);
    wire_put_number(out, sum->lost);
}

struct trace_sum codec_get_sum(struct wire_in *in)
{
    struct trace_sum sum;
    sum.recordings = wire_get_number(in);
    sum.scale = wire_get_number(in);
    sum.lost = wire_get_number(in);
    return sum;
}

void codec_put_call(struct wire_out *out, const struct trace_call *call)
{
    wire_put_number(out, call->parent);
    wire_put_number(out, call->site);
    wire_put_near(out, call->function, call->site);
    wire_put_number(out, call->count);
}

struct trace_call codec_get_call(struct wire_in *in)
{
    struct trace_call call;
    call.parent = wire_get_u32(in);
    call.site = wire_get_number(in);
    call.function = wire_get_near(in, call.site);
    call.count = wire_get_number(in);
    return call;
}

void codec_put_work(struct wire_out *out, const struct trace_work *work)
{
    wire_put_number(out, work->call);
    put_range(out, work->code);
    wire_put_number(out, work->count);
}

struct trace_work codec_get_work(struct wire_in *in)
{
    struct trace_work work;
    work.call = wire_get_u32(in);
    work.code = get_range(in);
    work.count = wire_get_number(in);
    return work;
}

void codec_put_ending(struct wire_out *out, const struct trace_ending *ending)
{
    wire_put_number(out, ending->time);
    wire_put_number(out, ending->max_pause);
    wire_put_number(out, ending->recorder_cpu);
    wire_put_text(out, ending->reason);
    wire_put_number(out, ending->pauses.count);
    wire_put_number(out, ending->pauses.median);
    wire_put_number(out, ending->pauses.p99);
}

struct trace_ending codec_get_ending(struct wire_in *in)
{
    struct trace_ending ending = {0};
    ending.time = wire_get_number(in);
    ending.max_pause = wire_get_number(in);
    ending.recorder_cpu = wire_get_number(in);
    ending.reason = wire_get_text(in);
    if (in->rest.size) {
        ending.pauses.count = wire_get_number(in);
        ending.pauses.median = wire_get_number(in);
        ending.pauses.p99 = wire_get_number(in);
    }
    return ending;
}

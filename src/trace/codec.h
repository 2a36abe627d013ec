/* Records to bytes and back. A record is its type, its size and its fields; a reader skips
 * types that it does not know, and bytes after the fields that it knows. */
#pragma once

#include "trace/records.h"
#include "trace/wire.h"

/* These numbers are stored. Those from 256 up are kept for tools. */
enum record_type {
    RECORD_RECORDING = 1,
    RECORD_PROCESS = 2,
    RECORD_THREAD = 3,
    RECORD_MODULE = 4,
    RECORD_CODE = 5,
    RECORD_SYMBOL = 6,
    RECORD_LINE = 7,
    RECORD_WINDOW = 8,
    RECORD_GAP = 9,
    RECORD_LOSS = 10,
    RECORD_ENDING = 11,
    RECORD_COST = 12,
    RECORD_COUNTS = 13,
    RECORD_SUM = 14,
    RECORD_CALL = 15,
    RECORD_WORK = 16,
    RECORD_FUNCTION = 17,
    RECORD_NAME = 18,
    RECORD_REFERENCES = 19,
};

void codec_put_recording(struct wire_out *out, const struct trace_recording *recording);
void codec_put_process(struct wire_out *out, const struct trace_process *process);
void codec_put_thread(struct wire_out *out, const struct trace_thread *thread);
void codec_put_module(struct wire_out *out, const struct trace_module *module);
void codec_put_code(struct wire_out *out, const struct trace_code *code);
void codec_put_name(struct wire_out *out, const struct trace_name *name);
void codec_put_function(struct wire_out *out, const struct trace_function *function);
void codec_put_symbol(struct wire_out *out, const struct trace_symbol *symbol);
void codec_put_line(struct wire_out *out, const struct trace_line *line);
void codec_put_window(struct wire_out *out, const struct trace_window *window);
void codec_put_gap(struct wire_out *out, const struct trace_gap *gap);
void codec_put_loss(struct wire_out *out, const struct trace_loss *loss);
void codec_put_cost(struct wire_out *out, const struct trace_cost *cost);
void codec_put_sum(struct wire_out *out, const struct trace_sum *sum);
void codec_put_call(struct wire_out *out, const struct trace_call *call);
void codec_put_work(struct wire_out *out, const struct trace_work *work);
void codec_put_ending(struct wire_out *out, const struct trace_ending *ending);

/* Counts have the same round if no window ended between them. */
void codec_put_counts(struct wire_out *out, const struct trace_counts *counts, uint32_t round);

/* The results point into the input, and count only if it has not turned bad.
 * No range or block wraps around the address space, and no block is empty. */
struct trace_recording codec_get_recording(struct wire_in *in);
struct trace_process codec_get_process(struct wire_in *in);
struct trace_thread codec_get_thread(struct wire_in *in);
struct trace_module codec_get_module(struct wire_in *in);
struct trace_name codec_get_name(struct wire_in *in);
struct trace_function codec_get_function(struct wire_in *in);
struct trace_symbol codec_get_symbol(struct wire_in *in);
struct trace_line codec_get_line(struct wire_in *in);
struct trace_window codec_get_window(struct wire_in *in);
struct trace_gap codec_get_gap(struct wire_in *in);
struct trace_loss codec_get_loss(struct wire_in *in);
struct trace_cost codec_get_cost(struct wire_in *in);
struct trace_sum codec_get_sum(struct wire_in *in);
struct trace_call codec_get_call(struct wire_in *in);
struct trace_work codec_get_work(struct wire_in *in);
struct trace_ending codec_get_ending(struct wire_in *in);

/* Leaves the blocks in the input. Take each in turn, given the one before it or a zeroed one. */
struct trace_code codec_get_code(struct wire_in *in);
struct trace_block codec_get_block(struct wire_in *in, const struct trace_block *previous);

/* Likewise for counts. */
struct trace_counts codec_get_counts(struct wire_in *in, uint32_t *round);
struct trace_count codec_get_count(struct wire_in *in, const struct trace_count *previous);

/* Writes a trace. Calls append to memory; a thread of the writer's own compresses and writes.
 * - Memory is bounded: when the file falls behind, trace_writer_has_room turns false. A caller
 *   that goes on regardless is made to wait once a second, larger bound is reached.
 * - Records reach the file before the segments and counts that came after them.
 * - After a failed write everything is dropped; the file stays readable up to that point.
 * - Symbols and lines may come from one other thread. All else comes from a single thread. */
#pragma once

#include "base/error.h"
#include "trace/records.h"

#include <perch/tool.h>

struct trace_writer;

/* Takes over the descriptor, and writes the file's header and first record at once.
 * `path` is for messages. The writer's thread blocks all signals. */
MUST_USE struct error *trace_writer_open(int fd, const char *path,
                                         const struct trace_recording *recording,
                                         struct trace_writer **out);

/* Writes all that is left, frees the writer, and returns its first error. */
MUST_USE struct error *trace_writer_close(struct trace_writer *writer,
                                          const struct trace_ending *ending);

/* Sends what has been appended on its way to the file, without waiting for it. */
void trace_writer_flush(struct trace_writer *writer);

bool trace_writer_has_room(struct trace_writer *writer);
bool trace_writer_failed(struct trace_writer *writer);

struct trace_totals {
    uint64_t steps;
    uint64_t file_bytes;
};

struct trace_totals trace_writer_totals(struct trace_writer *writer);

void trace_write_process(struct trace_writer *writer, const struct trace_process *process);
void trace_write_thread(struct trace_writer *writer, const struct trace_thread *thread);
void trace_write_module(struct trace_writer *writer, const struct trace_module *module);
void trace_write_code(struct trace_writer *writer, const struct trace_code *code);
void trace_write_function(struct trace_writer *writer, const struct trace_function *function);
void trace_write_name(struct trace_writer *writer, const struct trace_name *name);
void trace_write_symbol(struct trace_writer *writer, const struct trace_symbol *symbol);
void trace_write_line(struct trace_writer *writer, const struct trace_line *line);
void trace_write_window(struct trace_writer *writer, const struct trace_window *window);
void trace_write_gap(struct trace_writer *writer, const struct trace_gap *gap);
void trace_write_loss(struct trace_writer *writer, const struct trace_loss *loss);
void trace_write_cost(struct trace_writer *writer, const struct trace_cost *cost);

/* For TRACE_MODE_EDGES, in place of segments. Any number may come at once; zeros are left out. */
void trace_write_counts(struct trace_writer *writer, const struct trace_counts *counts);

/* For a trace that sums up others. */
void trace_write_sum(struct trace_writer *writer, const struct trace_sum *sum);
void trace_write_call(struct trace_writer *writer, const struct trace_call *call);
void trace_write_work(struct trace_writer *writer, const struct trace_work *work);

/* The counts, calls and work that follow are its estimates. */
void trace_write_estimates(struct trace_writer *writer);

void trace_write_references(struct trace_writer *writer, uint32_t thread,
                            const struct perch_reference *references, size_t count);

/* For judge/journal.h. */
void trace_write_entry(struct trace_writer *writer, uint32_t type, struct bytes fields);

enum {
    TRACE_MAX_STEP_BYTES = 1 << 16, /* in one segment */
    TRACE_STEP_OVERREAD = 16,       /* this many bytes past the steps must be readable */
};

/* Adds steps (see base/branch.h) to the segment under way, and returns how many bytes it took.
 * It stops at the end, at a wide tag other than STEP_TARGET, and at a wide step that is cut off.
 * The bytes are untrusted and may change meanwhile: nonsense gives a nonsensical path, no worse. */
size_t trace_write_steps(struct trace_writer *writer, struct bytes steps);

/* Ends the segment under way, which may have no steps; or forgets its steps. */
void trace_write_segment(struct trace_writer *writer, const struct trace_segment *segment);
void trace_discard_steps(struct trace_writer *writer);

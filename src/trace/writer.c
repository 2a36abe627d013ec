#include "trace/writer.h"

#include "trace/codec.h"
#include "trace/packer.h"
#include "trace/spool.h"

#include <pthread.h>

enum {
    RECORDS_GOAL = 1 << 20,
    COUNTS_PER_RECORD = 1 << 15,
};

struct trace_writer {
    struct spool *spool;
    struct packer *packer;
    struct wire_out spare;
    struct chunk_body counts;
    struct chunk_body tree;
    struct chunk_body journal;
    struct chunk_body references;
    struct wire_out bulk_fields;
    uint32_t round;
    bool round_has_counts;
    bool is_estimating;
    bool flush_after_segment; /* a flush came while one was under way */

    /* The lock guards the rest. Nobody waits for the file while holding it. */
    pthread_mutex_t lock;
    struct chunk_body records;
    struct wire_out fields; /* of the record being written */
};

static struct wire_out *begin_record(struct trace_writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    writer->fields.count = 0;
    return &writer->fields;
}

static void end_record(struct trace_writer *writer, enum record_type type)
{
    wire_put_number(&writer->records.head, type);
    wire_put_bytes(&writer->records.head, wire_written(&writer->fields));
    bool full = writer->spool && writer->records.head.count >= RECORDS_GOAL;
    if (full)
        spool_add(writer->spool, CHUNK_RECORDS, &writer->records);
    pthread_mutex_unlock(&writer->lock);
    if (full)
        spool_wait(writer->spool);
}

static void send_records(struct trace_writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    spool_add(writer->spool, CHUNK_RECORDS, &writer->records);
    pthread_mutex_unlock(&writer->lock);
}

static void writer_free(struct trace_writer *writer)
{
    packer_free(writer->packer);
    pthread_mutex_destroy(&writer->lock);
    vec_free(&writer->spare);
    vec_free(&writer->counts.head);
    vec_free(&writer->tree.head);
    vec_free(&writer->journal.head);
    vec_free(&writer->references.head);
    vec_free(&writer->bulk_fields);
    vec_free(&writer->records.head);
    vec_free(&writer->fields);
    free(writer);
}

struct error *trace_writer_open(int fd, const char *path, const struct trace_recording *recording,
                                struct trace_writer **out)
{
    struct trace_writer *writer = NEW(struct trace_writer);
    writer->packer = packer_new();
    pthread_mutex_init(&writer->lock, NULL);

    codec_put_recording(begin_record(writer), recording);
    end_record(writer, RECORD_RECORDING);
    struct error *error = spool_open(fd, path, wire_written(&writer->records.head), &writer->spool);
    if (error) {
        writer_free(writer);
        return error;
    }
    writer->records.head.count = 0;
    *out = writer;
    return NULL;
}

struct error *trace_writer_close(struct trace_writer *writer, const struct trace_ending *ending)
{
    packer_discard_steps(writer->packer);
    trace_writer_flush(writer);
    codec_put_ending(begin_record(writer), ending);
    end_record(writer, RECORD_ENDING);
    send_records(writer);

    struct error *error = spool_close(writer->spool);
    writer_free(writer);
    return error;
}

void trace_writer_flush(struct trace_writer *writer)
{
    send_records(writer);
    spool_add(writer->spool, writer->is_estimating ? CHUNK_ESTIMATED_COUNTS : CHUNK_COUNTS,
              &writer->counts);
    spool_add(writer->spool, writer->is_estimating ? CHUNK_ESTIMATED_TREE : CHUNK_TREE,
              &writer->tree);
    spool_add(writer->spool, CHUNK_JOURNAL, &writer->journal);
    spool_add(writer->spool, CHUNK_REFERENCES, &writer->references);
    writer->flush_after_segment = packer_is_mid_segment(writer->packer);
    if (!writer->flush_after_segment) {
        spool_recycle(writer->spool, &writer->spare);
        struct chunk_body paths = packer_take(writer->packer, &writer->spare);
        spool_add(writer->spool, CHUNK_PATHS, &paths);
    }
    spool_wait(writer->spool);
}

void trace_write_estimates(struct trace_writer *writer)
{
    trace_writer_flush(writer);
    writer->is_estimating = true;
}

bool trace_writer_has_room(struct trace_writer *writer)
{
    return spool_has_room(writer->spool);
}

bool trace_writer_failed(struct trace_writer *writer)
{
    return spool_failed(writer->spool);
}

struct trace_totals trace_writer_totals(struct trace_writer *writer)
{
    return (struct trace_totals){
        .steps = packer_total_steps(writer->packer),
        .file_bytes = spool_file_size(writer->spool),
    };
}

void trace_write_process(struct trace_writer *writer, const struct trace_process *process)
{
    codec_put_process(begin_record(writer), process);
    end_record(writer, RECORD_PROCESS);
}

void trace_write_thread(struct trace_writer *writer, const struct trace_thread *thread)
{
    codec_put_thread(begin_record(writer), thread);
    end_record(writer, RECORD_THREAD);
}

void trace_write_module(struct trace_writer *writer, const struct trace_module *module)
{
    codec_put_module(begin_record(writer), module);
    end_record(writer, RECORD_MODULE);
}

void trace_write_code(struct trace_writer *writer, const struct trace_code *code)
{
    codec_put_code(begin_record(writer), code);
    end_record(writer, RECORD_CODE);
}

void trace_write_function(struct trace_writer *writer, const struct trace_function *function)
{
    codec_put_function(begin_record(writer), function);
    end_record(writer, RECORD_FUNCTION);
}

void trace_write_name(struct trace_writer *writer, const struct trace_name *name)
{
    codec_put_name(begin_record(writer), name);
    end_record(writer, RECORD_NAME);
}

void trace_write_symbol(struct trace_writer *writer, const struct trace_symbol *symbol)
{
    codec_put_symbol(begin_record(writer), symbol);
    end_record(writer, RECORD_SYMBOL);
}

void trace_write_line(struct trace_writer *writer, const struct trace_line *line)
{
    codec_put_line(begin_record(writer), line);
    end_record(writer, RECORD_LINE);
}

void trace_write_window(struct trace_writer *writer, const struct trace_window *window)
{
    codec_put_window(begin_record(writer), window);
    end_record(writer, RECORD_WINDOW);
    writer->round += writer->round_has_counts;
    writer->round_has_counts = false;
}

void trace_write_gap(struct trace_writer *writer, const struct trace_gap *gap)
{
    codec_put_gap(begin_record(writer), gap);
    end_record(writer, RECORD_GAP);
}

void trace_write_loss(struct trace_writer *writer, const struct trace_loss *loss)
{
    codec_put_loss(begin_record(writer), loss);
    end_record(writer, RECORD_LOSS);
}

void trace_write_cost(struct trace_writer *writer, const struct trace_cost *cost)
{
    codec_put_cost(begin_record(writer), cost);
    end_record(writer, RECORD_COST);
}

void trace_write_sum(struct trace_writer *writer, const struct trace_sum *sum)
{
    codec_put_sum(begin_record(writer), sum);
    end_record(writer, RECORD_SUM);
}

/* For the records that have chunks of their own. */
static void end_bulk_record(struct trace_writer *writer, struct chunk_body *body, uint32_t type)
{
    wire_put_number(&body->head, type);
    wire_put_bytes(&body->head, wire_written(&writer->bulk_fields));
    writer->bulk_fields.count = 0;
    if (body->head.count >= RECORDS_GOAL)
        trace_writer_flush(writer);
}

void trace_write_counts(struct trace_writer *writer, const struct trace_counts *counts)
{
    struct trace_counts part = *counts;
    for (size_t done = 0; done < counts->count; done += part.count) {
        part.counts = counts->counts + done;
        part.count = MIN(counts->count - done, COUNTS_PER_RECORD);
        codec_put_counts(&writer->bulk_fields, &part, writer->round);
        writer->round_has_counts = true;
        end_bulk_record(writer, &writer->counts, RECORD_COUNTS);
    }
}

void trace_write_call(struct trace_writer *writer, const struct trace_call *call)
{
    codec_put_call(&writer->bulk_fields, call);
    end_bulk_record(writer, &writer->tree, RECORD_CALL);
}

void trace_write_work(struct trace_writer *writer, const struct trace_work *work)
{
    codec_put_work(&writer->bulk_fields, work);
    end_bulk_record(writer, &writer->tree, RECORD_WORK);
}

void trace_write_references(struct trace_writer *writer, uint32_t thread,
                            const struct perch_reference *references, size_t count)
{
    const size_t most_in_record = 1 << 16;
    for (size_t first = 0; first < count; first += most_in_record) {
        struct perch_reference last = {0};
        wire_put_number(&writer->bulk_fields, thread);
        for (size_t i = first; i < MIN(count, first + most_in_record); last = references[i++]) {
            wire_put_near(&writer->bulk_fields, references[i].pc, last.pc);
            wire_put_near(&writer->bulk_fields, references[i].address, last.address);
        }
        end_bulk_record(writer, &writer->references, RECORD_REFERENCES);
    }
}

void trace_write_entry(struct trace_writer *writer, uint32_t type, struct bytes fields)
{
    wire_put_raw(&writer->bulk_fields, fields);
    end_bulk_record(writer, &writer->journal, type);
}

size_t trace_write_steps(struct trace_writer *writer, struct bytes steps)
{
    return packer_add_steps(writer->packer, steps);
}

static void flush_if_due(struct trace_writer *writer)
{
    if (writer->flush_after_segment || packer_is_full(writer->packer))
        trace_writer_flush(writer);
}

void trace_write_segment(struct trace_writer *writer, const struct trace_segment *segment)
{
    packer_end_segment(writer->packer, segment);
    flush_if_due(writer);
}

void trace_discard_steps(struct trace_writer *writer)
{
    packer_discard_steps(writer->packer);
    flush_if_due(writer); /* the steps are gone, but their addresses still take up room */
}

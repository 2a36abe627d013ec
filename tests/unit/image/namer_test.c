/* What the namer writes. This file stands in for the trace writer. */
#include "control/namer.h"

#include "support.h"

#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>

#define SAMPLE "sample-dwarf5"
#define BIAS UINT64_C(0x7f0000000000)

struct trace_writer {
    VEC(struct trace_symbol) symbols;
    VEC(struct trace_line) lines; /* without their files */
    sem_t symbol_written;
    bool signals_were_open;
};

void trace_write_symbol(struct trace_writer *writer, const struct trace_symbol *symbol)
{
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    writer->signals_were_open |= !sigismember(&blocked, SIGINT);
    vec_push(&writer->symbols, *symbol);
    vec_last(&writer->symbols)->name = text_copy(symbol->name);
    sem_post(&writer->symbol_written);
}

void trace_write_line(struct trace_writer *writer, const struct trace_line *line)
{
    vec_push(&writer->lines, *line);
    vec_last(&writer->lines)->file = NULL;
}

static void writer_free(struct trace_writer *writer)
{
    vec_each (symbol, &writer->symbols)
        mem_drop(&symbol->name);
    vec_free(&writer->symbols);
    vec_free(&writer->lines);
}

static struct namer *start(struct trace_writer *writer)
{
    *writer = (struct trace_writer){0};
    sem_init(&writer->symbol_written, 0, 0);
    struct namer *namer = NULL;
    assert_true(succeeded(namer_start(writer, &namer)));
    return namer;
}

static void add_sample(struct namer *namer, uint32_t id, uint64_t bias, int file)
{
    AUTO(bytes_free) struct bytes build_id = oracle_build_id(SAMPLE);
    AUTO(fd_drop) int root = open(".", O_PATH | O_CLOEXEC);
    struct trace_module module = {
        .id = id, .range = {bias, bias + MIB(1)}, .bias = bias, .build_id = build_id};
    namer_add_module(namer, &module, file, root);
}

static struct range loaded(const char *function, uint64_t bias)
{
    struct range range = oracle_symbol(SAMPLE, function);
    return (struct range){range.start + bias, range.end + bias};
}

static void what_was_asked_for_is_written_once(void **state)
{
    (void)state;
    AUTO(writer_free) struct trace_writer writer;
    struct namer *namer = start(&writer);
    struct range code = loaded("main", BIAS);
    add_sample(namer, 1, BIAS, open_sample(SAMPLE));
    for (addr_t address = code.start; address < code.end; address++)
        namer_add_code(namer, 1, (struct range){address, address + 1});
    namer_add_code(namer, 1, code);
    namer_finish(namer);

    assert_false(writer.signals_were_open);
    assert_int_equal(writer.symbols.count, 1);
    assert_string_equal(writer.symbols.items[0].name, "main");
    assert_memory_equal(&writer.symbols.items[0].range, &code, sizeof code);
    assert_true(writer.lines.count > 5);
    addr_t next = code.start;
    vec_each (line, &writer.lines) {
        assert_int_equal(line->module, 1);
        assert_int_equal(line->range.start, next);
        next = line->range.end;
    }
    assert_int_equal(next, code.end);
}

static void each_mapping_of_a_build_gets_its_own_addresses(void **state)
{
    (void)state;
    AUTO(writer_free) struct trace_writer writer;
    struct namer *namer = start(&writer);
    for (uint32_t id = 1; id <= 2; id++) {
        add_sample(namer, id, id * MIB(16), open_sample(SAMPLE));
        namer_add_code(namer, id, loaded("pick", id * MIB(16)));
    }
    namer_finish(namer);

    assert_int_equal(writer.symbols.count, 2);
    for (uint32_t id = 1; id <= 2; id++) {
        assert_int_equal(writer.symbols.items[id - 1].module, id);
        assert_int_equal(writer.symbols.items[id - 1].range.start,
                         loaded("pick", id * MIB(16)).start);
    }
}

static void names_come_before_the_end(void **state)
{
    (void)state;
    AUTO(writer_free) struct trace_writer writer;
    struct namer *namer = start(&writer);
    add_sample(namer, 1, BIAS, open_sample(SAMPLE));
    namer_add_code(namer, 1, loaded("main", BIAS));
    assert_int_equal(sem_wait(&writer.symbol_written), 0);
    namer_add_code(namer, 1, loaded("pick", BIAS));
    assert_int_equal(sem_wait(&writer.symbol_written), 0);
    namer_finish(namer);
}

static void nothing_is_written_without_the_right_file(void **state)
{
    (void)state;
    AUTO(writer_free) struct trace_writer writer;
    struct namer *namer = start(&writer);
    int other_build = open_sample("sample-lld");
    add_sample(namer, 1, BIAS, -1);
    add_sample(namer, 2, BIAS, other_build);
    for (uint32_t id = 1; id <= 3; id++)
        namer_add_code(namer, id, (struct range){0, UINT64_MAX});
    namer_finish(namer);

    assert_int_equal(writer.symbols.count + writer.lines.count, 0);
    assert_int_equal(fcntl(other_build, F_GETFD), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_was_asked_for_is_written_once),
        cmocka_unit_test(each_mapping_of_a_build_gets_its_own_addresses),
        cmocka_unit_test(names_come_before_the_end),
        cmocka_unit_test(nothing_is_written_without_the_right_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

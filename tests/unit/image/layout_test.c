/* Layouts of running samples, against what readelf says of their files. */
#include "support.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/wait.h>
#include <unistd.h>

struct sample {
    pid_t pid;
    int input;
    int memory;
    addr_t header;
};

static bool read_memory(void *context, addr_t address, void *out, size_t size)
{
    return pread(*(int *)context, out, size, (off_t)address) == (ssize_t)size;
}

static struct sample sample_start(char *path)
{
    int input[2];
    int output[2];
    assert_int_equal(pipe2(input, O_CLOEXEC), 0);
    assert_int_equal(pipe2(output, O_CLOEXEC), 0);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO);
    struct sample sample = {.input = input[1]};
    assert_int_equal(posix_spawn(&sample.pid, path, &actions, NULL, (char *[]){path, NULL}, NULL),
                     0);
    posix_spawn_file_actions_destroy(&actions);
    close(input[0]);
    close(output[1]);

    char greeting[64] = "";
    assert_true(read(output[0], greeting, sizeof greeting - 1) > 0);
    close(output[0]);
    sample.header = parse_hex(greeting);
    AUTO(mem_drop) char *memory = text_format("/proc/%d/mem", sample.pid);
    sample.memory = open_sample(memory);
    return sample;
}

static void sample_end(struct sample *sample)
{
    close(sample->memory);
    close(sample->input);
    waitpid(sample->pid, NULL, 0);
}

static void check_segments(const char *path, const struct image_layout *layout, addr_t header)
{
    /* Each line has the address and the size in memory, and ends with " E" if it is code. */
    static const char format[] =
        "readelf -lW %s | awk '$1 == \"LOAD\" { print $3, $6, $(NF - 1) }'";
    AUTO(output_free) struct output loads = output_of(text_format(format, path));
    assert_int_equal(layout->first_load, parse_hex(loads.lines.items[0]));
    assert_int_equal(layout->bias, header - layout->first_load);

    size_t count = 0;
    vec_each (line, &loads.lines) {
        if (!ends_with(*line, " E"))
            continue;
        assert_true(count < layout->code.count);
        struct range code = layout->code.items[count++];
        assert_int_equal(code.start, layout->bias + parse_hex(*line));
        assert_int_equal(range_size(code), parse_hex(strchr(*line, ' ')));
    }
    assert_int_equal(layout->code.count, count);
}

static void check_functions(const char *path, const struct image_layout *layout)
{
    static const char format[] = "readelf -wfN %s | sed -n 's/.* FDE .*pc=\\([0-9a-f]*\\).*/\\1/p'"
                                 " | LC_ALL=C sort -u";
    AUTO(output_free) struct output starts = output_of(text_format(format, path));
    assert_true(starts.lines.count > 0);
    assert_int_equal(layout->functions.count, starts.lines.count);
    for (size_t i = 0; i < starts.lines.count; i++) {
        addr_t start = layout->bias + parse_hex(starts.lines.items[i]);
        addr_t end = i + 1 < starts.lines.count
                         ? layout->bias + parse_hex(starts.lines.items[i + 1])
                         : vec_last(&layout->code)->end;
        assert_int_equal(image_function_at(layout, start).end, end);
        assert_int_equal(image_function_at(layout, end - 1).start, start);
    }
    assert_int_equal(image_function_at(layout, layout->functions.items[0] - 1).end, 0);
    assert_int_equal(image_function_at(layout, vec_last(&layout->code)->end).end, 0);
}

static void check_layout(const char *path, int memory, addr_t header)
{
    AUTO(image_layout_free) struct image_layout layout;
    assert_true(image_layout_read(&(struct image_memory){read_memory, &memory}, header, &layout));
    AUTO(bytes_free) struct bytes id = oracle_build_id(path);
    assert_int_equal(layout.build_id_size, id.size);
    assert_memory_equal(layout.build_id, id.data, id.size);
    check_segments(path, &layout, header);
    check_functions(path, &layout);
}

static void running_programs_match_readelf(void **state)
{
    (void)state;
    char *const paths[] = {"sample-dwarf5", "sample-dwarf4",     "sample-lld",
                           "sample-static", "sample-static-pie", "sample-no-id"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        AUTO(sample_end) struct sample sample = sample_start(paths[i]);
        check_layout(paths[i], sample.memory, sample.header);
    }
}

static void the_vdso_matches_readelf_and_has_names(void **state)
{
    (void)state;
    AUTO(fd_drop) int memory = open_sample("/proc/self/mem");
    addr_t header = getauxval(AT_SYSINFO_EHDR);
    Elf64_Ehdr elf;
    assert_true(read_memory(&memory, header, &elf, sizeof elf));
    size_t size = elf.e_shoff + (size_t)elf.e_shnum * elf.e_shentsize;
    AUTO(mem_drop) void *bytes = mem_zeroed(size, 1);
    assert_true(read_memory(&memory, header, bytes, size));
    AUTO(fd_drop) int copy = open("vdso.so", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    assert_int_equal(write(copy, bytes, size), size);

    check_layout("vdso.so", memory, header);
    AUTO(names_drop) struct image_names *names = load_sample("vdso.so");
    addr_t start = oracle_symbol("-D --without-symbol-versions vdso.so", "__vdso_time").start;
    assert_named(names, start, "time");
}

static void other_memory_is_no_module(void **state)
{
    (void)state;
    AUTO(sample_end) struct sample sample = sample_start("sample-dwarf5");
    struct image_memory memory = {read_memory, &sample.memory};
    struct image_layout layout;
    assert_false(image_layout_read(&memory, sample.header + 1, &layout));
    assert_false(image_layout_read(&memory, 0, &layout));
    assert_int_equal(image_function_at(&layout, sample.header).end, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(running_programs_match_readelf),
        cmocka_unit_test(the_vdso_matches_readelf_and_has_names),
        cmocka_unit_test(other_memory_is_no_module),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

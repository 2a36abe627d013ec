/* Damaged ELF files must give well-formed answers, and no crash. */
#include "../fuzzing.h"
#include "support.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const struct range EVERYTHING = {0, UINT64_MAX};

/* A sample, and the parts of it that are worth damaging. */
struct original {
    uint8_t *data;
    size_t size;
    struct bytes build_id;
    VEC(struct range) parts;
};

struct tally {
    size_t layouts;
    size_t symbols;
    size_t lines;
};

static uint64_t random_below(uint64_t *state, uint64_t limit)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (*state >> 24) % limit;
}

static void add_part(struct original *original, uint64_t offset, uint64_t size)
{
    if (size > 0)
        vec_push(&original->parts, (struct range){offset, offset + size});
}

static struct original original_read(const char *path)
{
    AUTO(fd_drop) int file = open_sample(path);
    struct original original = {.size = (size_t)lseek(file, 0, SEEK_END)};
    original.data = mem_zeroed(original.size, 1);
    assert_int_equal(pread(file, original.data, original.size, 0), original.size);
    original.build_id = oracle_build_id(path);

    const Elf64_Ehdr *header = (const void *)original.data;
    const Elf64_Shdr *sections = (const void *)(original.data + header->e_shoff);
    add_part(&original, 0, sizeof *header);
    add_part(&original, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr));
    for (size_t i = 0; i < header->e_shnum; i++) {
        add_part(&original, header->e_shoff + i * sizeof *sections, sizeof *sections);
        if (sections[i].sh_type != SHT_NOBITS)
            add_part(&original, sections[i].sh_offset, sections[i].sh_size);
    }
    return original;
}

static void original_free(struct original *original)
{
    free(original->data);
    bytes_free(&original->build_id);
    vec_free(&original->parts);
}

static int damaged_copy(const struct original *original, uint64_t *random)
{
    int file = memfd_create("damaged", MFD_CLOEXEC);
    assert_int_equal(write(file, original->data, original->size), original->size);
    for (uint64_t left = 1 + random_below(random, 24); left > 0; left--) {
        struct range part = original->parts.items[random_below(random, original->parts.count)];
        uint64_t offset = part.start + random_below(random, range_size(part));
        const uint64_t values[] = {0, UINT64_MAX, INT64_MAX, random_below(random, UINT32_MAX)};
        uint64_t value = values[random_below(random, COUNT_OF(values))];
        size_t size = (size_t)1 << random_below(random, 4);
        assert_int_equal(pwrite(file, &value, size, (off_t)offset), size);
    }
    if (random_below(random, 16) == 0)
        assert_int_equal(ftruncate(file, (off_t)random_below(random, original->size)), 0);
    return file;
}

static bool read_file(void *context, addr_t address, void *out, size_t size)
{
    return pread(*(int *)context, out, size, (off_t)address) == (ssize_t)size;
}

static void assert_follows(addr_t *previous_end, struct range range)
{
    assert_true(*previous_end <= range.start && range.start < range.end);
    *previous_end = range.end;
}

static void check_layout(int file, struct tally *tally)
{
    AUTO(image_layout_free) struct image_layout layout;
    tally->layouts += image_layout_read(&(struct image_memory){read_file, &file}, 0, &layout);
    assert_true(layout.build_id_size <= sizeof layout.build_id);
    addr_t end = 0;
    vec_each (code, &layout.code)
        assert_follows(&end, *code);
    end = 0;
    vec_each (start, &layout.functions) {
        assert_int_equal(image_function_at(&layout, *start).start, *start);
        assert_follows(&end, image_function_at(&layout, *start));
    }
}

static void check_names(int file, struct bytes build_id, struct tally *tally)
{
    AUTO(names_drop) struct image_names *names = image_names_load(file, -1, build_id);
    struct range rest = EVERYTHING;
    for (const struct image_symbol *symbol; (symbol = image_symbols_find(&names->symbols, rest));) {
        assert_follows(&rest.start, symbol->range);
        AUTO(mem_drop) char *name = image_symbol_name(symbol);
        assert_true(strlen(name) > 0);
        tally->symbols++;
    }
    rest = EVERYTHING;
    for (struct image_line line; names->lines && image_lines_find(names->lines, rest, &line);) {
        assert_follows(&rest.start, line.range);
        assert_true(line.line > 0 && strlen(line.file) > 0);
        tally->lines++;
    }
}

static void damaged_files_give_orderly_answers(void **state)
{
    (void)state;
    const char *const paths[] = {"sample-dwarf5", "sample-dwarf4", "sample-compressed",
                                 "sample-stripped", "sample-lld"};
    uint64_t random = fuzz_seed();
    uint64_t rounds = fuzz_rounds(2000);
    struct tally tally = {0};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        AUTO(original_free) struct original original = original_read(paths[i]);
        for (uint64_t round = 0; round < rounds; round++) {
            AUTO(fd_drop) int file = damaged_copy(&original, &random);
            check_layout(file, &tally);
            check_names(file, original.build_id, &tally);
        }
    }
    /* Damage that stopped every reader at the door would test nothing. */
    assert_true(tally.layouts > rounds && tally.symbols > rounds && tally.lines > rounds);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(damaged_files_give_orderly_answers)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The modules that tools see, with binutils as the oracle. */
#include "../fuzzing.h"
#include "../image/support.h"
#include "arch/isa.h"
#include "base/file.h"
#include "tool/module.h"

#include <dlfcn.h>
#include <perch/tool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#define SAMPLE "sample-optimized"
#define BIAS UINT64_C(0x7f0000000000)

enum {
    MOST_FOUND = 8
};

struct found {
    size_t count;
    addr_t addresses[MOST_FOUND];
    const void *items[MOST_FOUND];
};

static void add(struct found *found, addr_t address, const void *item)
{
    if (found->count < MOST_FOUND) {
        found->addresses[found->count] = address;
        found->items[found->count] = item;
    }
    found->count++;
}

static void add_function(const struct perch_function *function, void *found)
{
    add(found, function->start, function);
}

static void add_address(perch_addr address, void *found)
{
    add(found, address, NULL);
}

static void add_marker(const struct perch_marker *marker, void *found)
{
    add(found, marker->address, marker);
}

static struct perch_module *loaded(const char *path)
{
    AUTO(bytes_free) struct bytes id = oracle_build_id(path);
    return tool_module_new((struct perch_module){.path = (char *)path, .bias = BIAS},
                           open_sample(path), -1, id);
}

static const char *library_of(const char *name, const char *symbol)
{
    Dl_info info;
    assert_true(dladdr(dlsym(dlopen(name, RTLD_LAZY), symbol), &info));
    return info.dli_fname;
}

static struct found functions(struct perch_module *module, const char *pattern)
{
    struct found found = {0};
    size_t count = perch_module_functions(module, pattern, add_function, &found);
    assert_int_equal(count, found.count);
    return found;
}

static void patterns_find_their_functions(void **state)
{
    (void)state;
    static const struct {
        const char *pattern;
        const char *symbols[2];
    } cases[] = {
        {"with_aliases", {"with_aliases"}},
        {"other_name", {"other_name"}},
        {"[wo]*_[an][la][im]*", {"other_name"}},
        {"spli*", {"split"}},
        {"shop::Till::add", {"_ZN4shop4Till3addEPc", "_ZN4shop4Till3addEPKc"}},
        {"*::add", {"_ZN4shop4Till3addEPc", "_ZN4shop4Till3addEPKc"}},
        {"shop::Till::add(char*)", {"_ZN4shop4Till3addEPc"}},
        {"shop::*(char const\\*)", {"_ZN4shop4Till3addEPKc"}},
        {"_ZN4shop4Till3addEPKc", {"_ZN4shop4Till3addEPKc"}},
        {"shop::Till::operator*", {"_ZN4shop4TillmlEi"}},
        {"shop::Till::label", {"_ZN4shop4Till5labelB5cxx11Ev"}},
        {"shop::Till::label[abi:cxx11]()", {"_ZN4shop4Till5labelB5cxx11Ev"}},
        {"shop::twice<long>", {"_ZN4shop5twiceIlEET_S1_"}},
        {"int shop::twice<int>(int)", {"_ZN4shop5twiceIiEET_S1_"}},
        {"main.work", {"main.work"}},
        {"main.cold", {"main.cold"}},
        {"add", {0}},
        {"pick*", {0}},
        {"puts*", {0}},
        {"local_label", {0}},
        {"total", {0}},
        {"", {0}},
    };
    struct perch_module *module = loaded(SAMPLE);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct found found = functions(module, cases[i].pattern);
        if (found.count != (size_t) !!cases[i].symbols[0] + !!cases[i].symbols[1])
            fail_msg("%s finds %zu", cases[i].pattern, found.count);
        for (size_t k = 0; k < found.count; k++) {
            const struct perch_function *function = found.items[k];
            struct range range = oracle_symbol(SAMPLE, cases[i].symbols[k]);
            assert_string_equal(function->symbol, cases[i].symbols[k]);
            assert_int_equal(function->start, range.start + BIAS);
            assert_int_equal(function->end, range.end + BIAS);
        }
    }
    assert_int_equal(functions(module, "main.(*T).run").count, 1);
    assert_int_equal(functions(module, "main.(*T).ru?").count, 2);
}

static void addresses_have_functions(void **state)
{
    (void)state;
    struct perch_module *module = loaded(SAMPLE);
    struct range add = oracle_symbol(SAMPLE, "_ZN4shop4Till3addEPc");
    const struct perch_function *function = perch_function_at(module, add.end - 1 + BIAS);
    assert_string_equal(function->name, "shop::Till::add");
    assert_int_equal(function->start, add.start + BIAS);
    assert_null(perch_function_at(module, add.start));
    assert_null(perch_function_at(NULL, add.start));

    addr_t cold = oracle_symbol("sample-split", "split.cold").start + BIAS;
    assert_string_equal(perch_function_at(loaded("sample-split"), cold)->symbol, "split.cold");
    assert_int_equal(functions(loaded("sample-split"), "split*").count, 1);
}

static void assert_finds(struct perch_module *module, const char *pattern, addr_t address)
{
    struct found found = functions(module, pattern);
    for (size_t i = 0; i < MIN(found.count, MOST_FOUND); i++)
        if (found.addresses[i] == address)
            return;
    fail_msg("%s is not found", pattern);
}

/* nm gives each name with its version, and demangles as perch does. */
static void exported_names_are_found(void **state)
{
    (void)state;
    const char *const paths[] = {library_of("libc.so.6", "gnu_get_libc_version"),
                                 library_of("libstdc++.so.6", "__cxa_demangle")};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct perch_module *module = perch_module_open(paths[i]);
        AUTO(output_free)
        struct output nm = output_of(
            text_format("nm -DC %s | grep '^[0-9a-f]* [TW] ' | awk 'NR %% 7 == 0'", paths[i]));
        assert_true(nm.lines.count > 200);
        vec_each (line, &nm.lines)
            assert_finds(module, strchr(*line, ' ') + strlen(" T "), parse_hex(*line));
    }
    struct perch_module *libc = perch_module_open(paths[0]);
    assert_int_equal(functions(libc, "malloc").count, 1);
    assert_finds(libc, "__libc_malloc", functions(libc, "malloc").addresses[0]);
    assert_int_equal(functions(libc, "glob").count, 2);
    assert_int_equal(functions(libc, "glob@GLIBC_2.27").count, 1);
}

static void debug_files_give_names_and_lines(void **state)
{
    (void)state;
    run(text_format("id=$(readelf -n %s | sed -n 's/.*Build ID: //p'); rest=${id#??};"
                    "folder=root/usr/lib/debug/.build-id/${id%%$rest}; mkdir -p $folder &&"
                    "cp %s $folder/$rest.debug && strip -o stripped %s",
                    SAMPLE, SAMPLE, SAMPLE));
    AUTO(bytes_free) struct bytes id = oracle_build_id(SAMPLE);
    int root = open_sample("root");
    struct perch_module *module =
        tool_module_new((struct perch_module){.path = "x"}, open_sample("stripped"), root, id);
    fd_drop(&root);
    addr_t start = oracle_symbol(SAMPLE, "repeat").start;
    assert_finds(module, "repeat", start);
    assert_non_null(perch_line_at(module, start, NULL));
}

static uint32_t line_marked(const char *word)
{
    AUTO(output_free)
    struct output grep = output_of(text_format("grep -n '// %s$' " SOURCE, word));
    assert_int_equal(grep.lines.count, 1);
    return (uint32_t)strtoul(grep.lines.items[0], NULL, 10);
}

/* The functions with a place for the line, in the order of their addresses. */
static void assert_places(const char *path, const char *word, const char *expected)
{
    struct perch_module *module = loaded(path);
    struct found found = {0};
    uint32_t line = line_marked(word);
    perch_module_line(module, "sample.cc", line, add_address, &found);
    char names[256] = "";
    for (size_t i = 0; i < MIN(found.count, MOST_FOUND); i++) {
        run(text_format("readelf -WwL %s | grep -qE '^sample.cc +%u +0x%lx .*x$'", path, line,
                        found.addresses[i] - BIAS));
        snprintf(names + strlen(names), sizeof names - strlen(names), "%s ",
                 perch_function_at(module, found.addresses[i])->name);
    }
    if (strcmp(names, expected) != 0)
        fail_msg("in %s, the line \"%s\" is in: %s", path, word, names);
}

static void a_line_has_one_place_in_each_copy(void **state)
{
    (void)state;
    const char *const paths[] = {SAMPLE, "sample-plain", "sample-split", "sample-compressed"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        assert_places(paths[i], "loop", "repeat ");
        assert_places(paths[i], "caller", "repeat ");
        assert_places(paths[i], "split", "split ");
        assert_places(paths[i], "inlined", "repeat repeat split ");
        assert_places(paths[i], "instantiated", "shop::twice<int> shop::twice<long> ");
    }
}

static void files_go_by_their_last_components(void **state)
{
    (void)state;
    struct perch_module *module = loaded(SAMPLE);
    uint32_t line = line_marked("loop");
    const char *const right[] = {"module/sample.cc", "./sample.cc", "unit//module/sample.cc",
                                 SOURCE};
    const char *const wrong[] = {"ample.cc", "image/sample.cc", "/module/sample.cc", "", "."};
    for (size_t i = 0; i < COUNT_OF(right); i++)
        assert_int_equal(perch_module_line(module, right[i], line, NULL, NULL), 1);
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_int_equal(perch_module_line(module, wrong[i], line, NULL, NULL), 0);
    assert_int_equal(perch_module_line(module, "sample.cc", 0, NULL, NULL), 0);
    assert_int_equal(perch_module_line(module, "sample.cc", 1, NULL, NULL), 0);
}

static void addresses_have_lines(void **state)
{
    (void)state;
    struct perch_module *module = loaded(SAMPLE);
    struct range code = oracle_symbol(SAMPLE, "repeat");
    AUTO(output_free)
    struct output oracle = output_of(text_format("printf '%%x\\n' $(seq %lu %lu) | addr2line -e %s",
                                                 code.start, code.end - 1, SAMPLE));
    assert_int_equal(oracle.lines.count, range_size(code));
    uint32_t line;
    for (size_t i = 0; i < oracle.lines.count; i++) {
        assert_true(ends_with(perch_line_at(module, code.start + i + BIAS, &line), "/sample.cc"));
        assert_int_equal(line, strtoul(strrchr(oracle.lines.items[i], ':') + 1, NULL, 10));
    }
    assert_null(perch_line_at(module, code.start, &line));
    assert_int_equal(line, 0);
    assert_null(perch_line_at(NULL, code.start, &line));
}

static void check_markers(struct perch_module *module)
{
    AUTO(output_free)
    struct output oracle =
        output_of(text_format("readelf -n %s | sed -n 's/.*Location: //p'", SAMPLE));
    struct found found = {0};
    assert_int_equal(perch_module_markers(module, add_marker, &found), 2);
    assert_int_equal(oracle.lines.count, 2);
    for (size_t i = 0; i < oracle.lines.count; i++) {
        const struct perch_marker *marker = found.items[i];
        assert_string_equal(marker->provider, "shop");
        assert_string_equal(marker->name, i ? "sale" : "open");
        assert_int_equal(marker->address, parse_hex(oracle.lines.items[i]) + BIAS);
        assert_int_equal(marker->semaphore, parse_hex(strrchr(oracle.lines.items[i], ' ')) + BIAS);
        assert_int_equal(marker->argument_count, 4 * i);
    }
    const struct perch_marker_argument *arguments =
        ((const struct perch_marker *)found.items[1])->arguments;
    assert_true(arguments[0].size == 2 && arguments[0].is_signed && arguments[0].base >= 0);
    assert_true(arguments[1].size == 4 && arguments[1].offset == -7 && arguments[1].base == -1);
    assert_true(arguments[2].size == 1 && !arguments[2].is_signed && arguments[2].base >= 0);
    assert_int_equal(arguments[3].size, 8);
    /* Beside a register with its page, a global has only the rest of its address. */
    addr_t total = oracle_symbol(SAMPLE, "total").start + BIAS;
    assert_true(arguments[3].is_in_memory);
    assert_int_equal(arguments[3].offset, arguments[3].base == -1 ? total : total % KIB(4));
}

static struct range section_in(const char *path, const char *name)
{
    AUTO(output_free)
    struct output fields = output_of(text_format(
        "readelf -WS %s | sed 's/.*] //' | awk '$1 == \"%s\" { print $4; print $5 }'", path, name));
    assert_int_equal(fields.lines.count, 2);
    uint64_t offset = parse_hex(fields.lines.items[0]);
    return (struct range){offset, offset + parse_hex(fields.lines.items[1])};
}

static struct perch_module *module_from(const char *contents, size_t size, struct bytes id)
{
    int file = memfd_create("copy", MFD_CLOEXEC);
    assert_int_equal(write(file, contents, size), size);
    return tool_module_new((struct perch_module){.path = "copy", .bias = BIAS}, file, -1, id);
}

static void markers_are_found_also_after_prelinking(void **state)
{
    (void)state;
    check_markers(loaded(SAMPLE));

    size_t size;
    AUTO(mem_drop) char *contents = file_read_regular(SAMPLE, MIB(16), &size);
    struct range notes = section_in(SAMPLE, ".note.stapsdt");
    for (size_t at = notes.start; at < notes.end;) {
        Elf64_Nhdr note;
        uint64_t addresses[3];
        memcpy(&note, contents + at, sizeof note);
        at += sizeof note + note.n_namesz;
        memcpy(addresses, contents + at, sizeof addresses);
        for (size_t i = 0; i < COUNT_OF(addresses); i++)
            addresses[i] += MIB(1);
        memcpy(contents + at, addresses, sizeof addresses);
        at += align_up(note.n_descsz, 4);
    }
    AUTO(bytes_free) struct bytes id = oracle_build_id(SAMPLE);
    check_markers(module_from(contents, size, id));
}

static char *describe_operand(const struct isa *isa, const char *text)
{
    struct written_operand it;
    if (!isa->parse_operand(text, &it))
        return text_copy("refused");
    return text_format("%s%.*s%+ld r%d r%d*%d", it.is_in_memory ? "at " : "", (int)it.symbol.size,
                       it.symbol.size ? (const char *)it.symbol.data : "", it.offset,
                       (int8_t)it.base, (int8_t)it.index, it.scale);
}

static void operands_are_read_for_both_cpus(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"x86_64", "%edi", "+0 r7 r-1*1"},
        {"x86_64", "%sil", "+0 r6 r-1*1"},
        {"x86_64", "%r10b", "+0 r10 r-1*1"},
        {"x86_64", "$-5", "-5 r-1 r-1*1"},
        {"x86_64", "$table+8", "table+8 r-1 r-1*1"},
        {"x86_64", "-20(%rbp)", "at -20 r5 r-1*1"},
        {"x86_64", "(%rax,%r9)", "at +0 r0 r9*1"},
        {"x86_64", "0x10(%rax, %rdx, 8)", "at +16 r0 r2*8"},
        {"x86_64", "table-4(,%rcx,4)", "at table-4 r-1 r1*4"},
        {"x86_64", "8+count.0(%rip)", "at count.0+8 r-1 r-1*1"},
        {"x86_64", "%ah", "refused"},
        {"x86_64", "%xmm0", "refused"},
        {"x86_64", "%fs:x@tpoff", "refused"},
        {"x86_64", "8(%rip)", "refused"},
        {"x86_64", "(%eax)", "refused"},
        {"x86_64", "a-b(%rax)", "refused"},
        {"x86_64", "(%rax,%rdx,3)", "refused"},
        {"x86_64", "(%rax", "refused"},
        {"x86_64", "", "refused"},
        {"aarch64", "x19", "+0 r19 r-1*1"},
        {"aarch64", "w0", "+0 r0 r-1*1"},
        {"aarch64", "sp", "+0 r31 r-1*1"},
        {"aarch64", "xzr", "+0 r-1 r-1*1"},
        {"aarch64", "-7", "-7 r-1 r-1*1"},
        {"aarch64", "[x0]", "at +0 r0 r-1*1"},
        {"aarch64", "[sp, 28]", "at +28 r31 r-1*1"},
        {"aarch64", "[x29, #-8]", "at -8 r29 r-1*1"},
        {"aarch64", "[x0, x1, lsl 3]", "at +0 r0 r1*8"},
        {"aarch64", "[x2, #:lo12:total+8]", "at total+8 r2 r-1*1"},
        {"aarch64", "[x0, w1, sxtw 2]", "refused"},
        {"aarch64", "[x0, 8]!", "refused"},
        {"aarch64", "x31", "refused"},
        {"aarch64", "v0", "refused"},
        {"aarch64", "", "refused"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(mem_drop) char *found = describe_operand(isa_named(cases[i][0]), cases[i][1]);
        if (strcmp(found, cases[i][2]) != 0)
            fail_msg("%s: %s", cases[i][1], found);
    }
}

static void names_stand_for_modules(void **state)
{
    (void)state;
    static const struct {
        const char *path;
        const char *name;
        bool matches;
    } cases[] = {
        {"/x/libc.so.6", NULL, true},
        {"/x/libc.so.6", "libc.so.6", true},
        {"/x/libc.so.6", "libc.so", true},
        {"/x/libc.so.6", "libc", true},
        {"/x/libc.so.6", "c", true},
        {"/x/libc.so.6", "/x/*", true},
        {"/x/libc.so.6", "lib?.so*", true},
        {"/x/libc-2.31.so", "libc", true},
        {"/x/libssl.so.3.0.1", "libssl.so.3", true},
        {"/x/[a]", "/x/[a]", true},
        {"/x/server (deleted)", "/x/server", true},
        {"[vdso]", "[vdso]", true},
        {"/x/libc.so.6", "/y/libc.so.6", false},
        {"/x/libc.so.6", "", false},
        {"/x/libcrypto.so.3", "libc", false},
        {"/x/libc-client.so", "libc", false},
        {"/x/library", "rary", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct perch_module *module = tool_module_new(
            (struct perch_module){.path = (char *)cases[i].path}, -1, -1, (struct bytes){0});
        if (perch_module_matches(module, cases[i].name) != cases[i].matches)
            fail_msg("%s as %s", cases[i].path, cases[i].name);
        assert_int_equal(functions(module, "*").count + perch_module_markers(module, NULL, NULL),
                         0);
    }
    run(text_format("ln -sf %s link && cp %s twin", SAMPLE, SAMPLE));
    assert_true(perch_module_matches(perch_module_open(SAMPLE), "./link"));
    assert_false(perch_module_matches(perch_module_open(SAMPLE), "./twin"));
}

static void files_are_opened_once_and_only_if_elf(void **state)
{
    (void)state;
    struct perch_module *module = perch_module_open(SAMPLE);
    assert_ptr_equal(module->file, loaded(SAMPLE)->file);
    assert_null(perch_module_process(module));
    assert_string_equal(perch_module_path(module), SAMPLE);
    assert_int_equal(perch_module_bias(module), 0);
    assert_true(range_has(module->code, oracle_symbol(SAMPLE, "main").start));
    assert_null(perch_module_open(SOURCE));
    assert_null(perch_module_open("."));
    assert_null(perch_module_path(perch_module_open("missing")));
    assert_false(perch_module_matches(NULL, NULL));
}

static uint64_t random_below(uint64_t *state, uint64_t limit)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (*state >> 24) % limit;
}

static void damaged_files_do_no_harm(void **state)
{
    (void)state;
    const char *const names[] = {".note.stapsdt",   ".symtab",       ".strtab",       ".dynsym",
                                 ".gnu.version",    ".debug_info",   ".debug_abbrev", ".debug_line",
                                 ".debug_rnglists", ".gnu.version_d"};
    struct range parts[COUNT_OF(names)];
    for (size_t i = 0; i < COUNT_OF(names); i++)
        parts[i] = section_in(SAMPLE, names[i]);
    size_t size;
    AUTO(mem_drop) char *original = file_read_regular(SAMPLE, MIB(16), &size);
    AUTO(mem_drop) char *copy = mem_zeroed(size, 1);
    AUTO(bytes_free) struct bytes id = oracle_build_id(SAMPLE);
    uint32_t line = line_marked("inlined");
    uint64_t random = fuzz_seed();
    uint64_t rounds = fuzz_rounds(1000);
    struct found found[3] = {0};
    for (uint64_t round = 0; round < rounds; round++) {
        memcpy(copy, original, size);
        for (uint64_t left = 1 + random_below(&random, 24); left > 0; left--) {
            struct range part = parts[random_below(&random, COUNT_OF(parts))];
            copy[part.start + random_below(&random, range_size(part))] =
                (char)random_below(&random, 256);
        }
        struct perch_module *module = module_from(copy, size, id);
        perch_module_functions(module, "*(*", add_function, &found[0]);
        perch_module_line(module, "sample.cc", line, add_address, &found[1]);
        perch_module_markers(module, add_marker, &found[2]);
        tool_modules_free();
    }
    /* Damage that stopped every reader at the door would test nothing. */
    for (size_t i = 0; i < COUNT_OF(found); i++)
        assert_true(found[i].count > rounds / 4);
}

static void system_calls_have_names(void **state)
{
    (void)state;
    struct utsname system;
    assert_int_equal(uname(&system), 0);
    assert_string_equal(perch_cpu(), system.machine);
    assert_string_equal(perch_syscall_name(SYS_read), "read");
    assert_string_equal(perch_syscall_name(SYS_newfstatat), "newfstatat");
    assert_string_equal(perch_syscall_name(SYS_clone3), "clone3");
    assert_null(perch_syscall_name(400));
    assert_null(perch_syscall_name(UINT64_MAX));
}

static int free_modules(void **state)
{
    (void)state;
    tool_modules_free();
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(patterns_find_their_functions),
        cmocka_unit_test(addresses_have_functions),
        cmocka_unit_test(exported_names_are_found),
        cmocka_unit_test(debug_files_give_names_and_lines),
        cmocka_unit_test(a_line_has_one_place_in_each_copy),
        cmocka_unit_test(files_go_by_their_last_components),
        cmocka_unit_test(addresses_have_lines),
        cmocka_unit_test(markers_are_found_also_after_prelinking),
        cmocka_unit_test(operands_are_read_for_both_cpus),
        cmocka_unit_test(names_stand_for_modules),
        cmocka_unit_test(files_are_opened_once_and_only_if_elf),
        cmocka_unit_test(damaged_files_do_no_harm),
        cmocka_unit_test(system_calls_have_names),
    };
    return cmocka_run_group_tests(tests, NULL, free_modules);
}

/* The probe language, from a script's text to its output, against a mock of perch. */
#include "../fuzzing.h"
#include "mock.h"
#include "probe/script.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)
#define ENTER(name, ...) mock_hit(PERCH_AT_ENTRY, name, (struct mock_thread){.tid = 1, __VA_ARGS__})

static const char *const parameters[] = {"1=-42", "2=f", "3=0x10", NULL};

static void start(const char *script)
{
    if (mock_start(script, parameters))
        return;
    mock_end();
    fail_msg("%s: %s", script, mock.failure);
}

/* Without the empty lines that set maps apart. */
static void end_with(const char *expected)
{
    mock_end();
    char *to = mock.output;
    for (const char *from = to; *from; from++)
        if (*from != '\n' || (to > mock.output && to[-1] != '\n'))
            *to++ = *from;
    *to = '\0';
    assert_string_equal(mock.output, expected);
}

static void call_f(uint64_t first, uint64_t second)
{
    ENTER("f", .arguments = {first, second});
}

/* Once with constants, which the compiler folds, and once with arguments. */
TEST(expressions_have_their_values)
{
    static const char *const cases[][2] = {
        {"A + B * 2 - 1", "12"},
        {"A / B * B + A % B", "7"},
        {"-A / B * 10 + -A % B", "-21"},
        {"(uint64)-A / B", "6148914691236517203"},
        {"A / 0 * 10 + A % (B - 3)", "7"},
        {"(1 << 63) / (B - 4) + (1 << 63) % (B - 4)", "-9223372036854775808"},
        {"A << B | A >> 1 & 6 ^ 1", "59"},
        {"-A >> 60", "15"},
        {"A << 65", "14"},
        {"~A + !A + !!B", "-7"},
        {"(-A < B) * 10 + ((uint64)-A < B)", "10"},
        {"(A >= 7) + (A <= 6) * 2 + (A != B) * 4 + (A == B) * 8", "5"},
        {"(A && B) + (A && 0) * 2 + (0 || B) * 4 + (0 || !B) * 8", "5"},
        {"A < B ? 1 : B < A ? 2 : 3", "2"},
        {"(int8)(A * 30) * 1000 + (int64)(uint8)-B", "-45747"},
        {"(uint32)-A", "4294967289"},
        {"(uint64)((uint32 *)A + B) + (uint64)(B + (int16 **)A)", "50"},
        {"0x1f + 017 + 1_000 + 2e3 + 5ULL + A", "3058"},
        {"$1 + $3 + $4 + $# + A", "-16"},
    };
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        char script[400] = "u:f { print((int64)(", expected[40];
        char *end = strchr(script, '\0');
        for (const char *at = cases[i / 2][0]; *at; at++)
            if (*at == 'A')
                end = stpcpy(end, i % 2 ? "(int64)arg0" : "7");
            else if (*at == 'B')
                end = stpcpy(end, i % 2 ? "(int64)arg1" : "3");
            else
                *end++ = *at;
        stpcpy(end, ")) }");
        snprintf(expected, sizeof expected, "%s\n", cases[i / 2][1]);
        start(script);
        call_f(7, 3);
        end_with(expected);
    }
}

/* f is called with 0 to 9, and the address of "hello", whose end is near that of the memory. */
static const char *const programs[][2] = {
    {"u:f { $a = arg0; $b = $a++; $b += ++$a; $b <<= 1; @ = $b; }", "@: 40\n"},
    {"u:f /arg0 < 2/ { @a = @n++; @b = --@m; @m -= 2; }", "@a: 1\n@b: -4\n@m: -6\n@n: 2\n"},
    {"u:f { if (arg0 == 9) { $x = 5; } @[$x] = count(); }", "@[5]: 1\n@[0]: 9\n"},
    {"u:f { @a = sum(arg0); } u:f { @a = sum(-2); } u:f /!arg0/ { @z = sum(arg0); }",
     "@a: 25\n@z: 0\n"},
    {"u:f { @y = @x; @x = @x + 1; }", "@x: 10\n@y: 9\n"},
    {"u:f { if (arg0) { return; } unroll($3) { @++; } }", "@: 16\n"},
    {"END { print(@s[0]); } u:f { @s[arg0 % 2] = arg0 ? str(arg1, arg0 - 5) : \"\"; }",
     "hel\n@s[0]: hel\n@s[1]: hell\n"},
    {"u:f { @m[arg0, \"k\"] = 1; delete(@m, (arg0 - 1, \"k\")); @k[arg0] = 1; delete(@k, arg0); }",
     "@m[9, k]: 1\n"},
    {"u:f { @h[arg0] = hist(1); delete(@h[arg0]); @c[arg0 / 5] = count(); delete(@c[0]); }",
     "@c[1]: 5\n"},
    {"u:f { @c = count(); if (@c == 3) { print(arg0); } @a = avg(arg0); @m = min(arg0 + 2); }"
     "END { printf(\"%d %d\\n\", @a, @m); clear(@a); clear(@c); clear(@m); }",
     "2\n4 2\n"},
    {"u:f { @lo = min((int64)arg0 - 3); @hi = max(-1 - (int64)arg0); @s = stats(-(int64)arg0); }",
     "@hi: -1\n@lo: -3\n@s: count 10, average -4, total -45\n"},
    {"u:f { @ = min(arg0); if (arg0 == 4) { zero(@); } }", "@: 5\n"},
    {"u:f /arg0 == 1/ { @ = hist(1 << 62); }",
     "@: \n[4E, 8E)               1 |@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@|\n"},
    {"u:f /!arg0/ { printf(\"%d %d %d %d\\n\", strcontains(str(arg1), \"ll\"), "
     "strcontains(str(arg1), \"lol\"), strncmp(str(arg1), \"help\", 3), str(arg1) != \"hell\"); }",
     "1 0 0 1\n"},
    {"u:f /!arg0/ { printf(\"%x %d [%s] %c\\n\", *(uint16 *)arg1, *arg1, str(1), "
     "((int8 *)arg1)[4]); }",
     "6568 0 [] o\n"},
    {"BEGIN { printf(\"%5.2s|%-4d|%+hhd|%#x|%%|%p|\\x41\\101\\n\", \"abc\", 1, 255, 255, 0); }",
     "   ab|1   |-1|0xff|%|(nil)|AA\n"},
    {"u:$2 /arg0 == 1/ { print(str($2)); print(str($1)); print($2); }", "f\n-42\nf\n"},
    {"u:f /arg0 == 3/ { exit(); @never = 1; } u:f { @n = count(); } END { print(1); }",
     "1\n@n: 3\n"},
    {"once u:f /arg0 > 3/ { print(arg0); } once u:f, u:g /arg0 % 7 == 6/ { print(arg0); }",
     "4\n6\n"},
    {"u:f /arg0 == 2/ { enable(b); } u:f /arg0 == 5/ { disable(b); }"
     "b = disabled u:f { @ = sum(arg0); }",
     "@: 9\n"},
    {"u:f /arg0 % 4 == 0/ { enable(b); } b = once u:f /arg0 % 2/ { print(arg0); }", "1\n5\n9\n"},
    {"u:f /arg0 >= 0 && arg0 <= 2/ { @a = count(); } u:f /(int64)arg0 >= -1/ { @b = count(); }"
     "u:f /arg0 <= -1/ { @c = count(); } u:f /arg0 >= 8/ { @d = count(); }",
     "@a: 3\n@b: 10\n@c: 10\n@d: 2\n"},
    {"#!/usr/bin/env perch\n/* a */ u:f/arg0/2==1/{@=count()}// b", "@: 2\n"},
};

static void call_f_ten_times(void)
{
    char *hello = memcpy(mock.readable + sizeof mock.readable - 6, "hello", 6);
    for (uint64_t i = 0; i < 10; i++)
        call_f(i, (uintptr_t)hello);
}

TEST(programs_print_what_they_should)
{
    for (size_t i = 0; i < COUNT_OF(programs); i++) {
        start(programs[i][0]);
        call_f_ten_times();
        end_with(programs[i][1]);
    }
}

static const char *const mistakes[][2] = {
    {"", "1:1: expected a probe, but the script ends"},
    {"u:f {\r\n  @a = 1\r\n  @b = 2 }", "3:3: expected ';', but found '@b'"},
    {"u:f { print(\"é\"); $x }", "1:19: $x has no value yet"},
    {"kprobe:vfs_read {}", "1:1: kprobe probes need the kernel"},
    {"uprob:f {}", "'uprob' is no kind of probe"},
    {"u:/shop:h {}", "/shop has no function h"},
    {"u:/shop:f+16 {}", "f has only 16 bytes"},
    {"u:/nothing:f {}", "/nothing cannot be read"},
    {"u:/shop {}", "names no function"},
    {"u:/shop:$9 {}", "the parameter $9 is missing"},
    {"ur:/shop:f+4 {}", "takes no address"},
    {"line:/shop:shop.c:8 {}", "no code for line 8"},
    {"usdt:/shop:bought {}", "has no marker *:bought"},
    {"usdt:/shop:sold { @ = arg1 }", "1:23: the marker shop:sold has 1 arguments"},
    {"i:us:1 {}", "too short"},
    {"i:m:1 {}", "lacks a unit"},
    {"u:f { @ = retval }", "retval is not available in uprobe:f"},
    {"u:f, ur:f { @ = arg0 }", "arg0 is not available in uretprobe:f"},
    {"BEGIN { @ = *1 }", "cannot read the target's memory"},
    {"u:f /arg0 = 1/ {}", "expected '/ {'"},
    {"u:f { @ = kstack }", "kstack is not supported"},
    {"u:f { @ = args->x }", "fields of structures"},
    {"#include <a.h>", "#include"},
    {"u:f { while (1) {} }", "'while' is not supported"},
    {"u:f { @ = 1; @ = \"a\" }", "this is a string, but its other value is an integer"},
    {"u:f { @ = count(); @ = sum(1) }", "holds something else"},
    {"u:f { @ = min(1); @ = max(1) }", "holds something else"},
    {"u:f { @ = count(); @++ }", "is given count()"},
    {"u:f { @[1] = 1; @[1, 2] = 1 }", "has 2 keys here, and 1 elsewhere"},
    {"u:f { @[ustack(2)] = 1; @[ustack] = 1 }", "differ in depth"},
    {"u:f { @a = @b }", "@b never gets a value"},
    {"u:f { $a = count() }", "can only be assigned to a map"},
    {"u:f { @ = lhist(1, 0, 5000, 1) }", "1 to 1000 buckets"},
    {"u:f { printf(\"%s\", arg0) }", "an integer, which %s cannot print"},
    {"u:f { printf(\"%d %d\", 1) }", "more conversions"},
    {"u:f { printf(\"%n\", 1) }", "unknown conversion, %n"},
    {"u:f { @ = $2 + 1 }", "the string \"f\" is used as a number"},
    {"u:f { @ = 18446744073709551616 }", "this is no number"},
    {"u:f { @ = 1.5 }", "this is no number"},
    {"u:f { print(“a”) }", "the character “ has no meaning"},
    {"u:f { enable(x) }", "no clause has this name"},
    {"u:f { unroll(100) { unroll(100) { unroll(100) { @++ } } } }", "instructions"},
    {"u:f { unroll(99) { unroll(99) { unroll(99) { unroll(99) { unroll(99) {} } } } } }",
     "instructions"},
};

static void assert_refused(const char *script, const char *cause)
{
    bool has_started = mock_start(script, parameters);
    mock_end();
    if (has_started || !strstr(mock.failure, cause))
        fail_msg("%.80s: expected '%s', not '%s'", script, cause, has_started ? "" : mock.failure);
    assert_string_equal(mock.output, "");
}

TEST(mistakes_are_named_with_their_place)
{
    for (size_t i = 0; i < COUNT_OF(mistakes); i++)
        assert_refused(mistakes[i][0], mistakes[i][1]);
    assert_refused("BEGIN {}\n\tu:f { @é = nsec + 1 }", "script:2:9: ");
    assert_refused("BEGIN {}\n\tu:f { print(\"é\"); @ = nsec + 1 }", "script:2:24: ");
    assert_string_equal(mock.warnings, "    2 |  u:f { print(\"é\"); @ = nsec + 1 }\n"
                                       "      |                        ^~~~\n");
}

TEST(limits_are_kept)
{
    static const char *const cases[][3] = {
        {"u:f { @ = ", "(", "nested more than"},
        {"u:f { @ = ", "-~", "nested more than"},
        {"u:f { @ = ", "1+", "nested more than"},
        {"u:f { @ = ", "1?", "nested more than"},
        {"u:f { ", "if 1 {", "nested more than"},
        {"u:f { ", "if 1 {} else ", "nested more than"},
        {"u:f { @ = ", "@[", "nested more than"},
        {"", "u:f {}", "more than 512 probes"},
        {"", "                    ", "longer than 64 KiB"},
    };
    static char script[100000];
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *end = stpcpy(script, cases[i][0]);
        for (int count = 0; count < 4000; count++)
            end = stpcpy(end, cases[i][1]);
        assert_refused(script, cases[i][2]);
    }
}

TEST(simple_clauses_need_little_of_the_target)
{
    start("u:f { @n = count(); } ur:f /(int64)retval < 0/ { @n = count(); }"
          "u:f /arg0 > 5 && arg1/ { @m[arg1] = count(); } once u:f { print(1); }");
    const struct mock_probe *probes = mock.probes;
    mock_end();
    for (int i = 0; i < 2; i++)
        assert_true(probes[i].options.kind == PERCH_INLINE && !probes[i].options.handler);
    assert_true(probes[1].options.reg == PERCH_RESULT &&
                probes[1].options.comparison == PERCH_LESS);
    assert_true(probes[2].options.comparison == PERCH_ABOVE && probes[2].options.constant == 5);
    assert_int_equal(probes[3].options.kind, PERCH_HIT_ONCE);
}

TEST(intervals_print_clear_and_switch)
{
    start("counting = u:f { @ = count(); } i:s:1 { print(@); clear(@); }"
          "once i:ms:5 { disable(counting); enable(later); }"
          "later = disabled i:hz:9 { if (++@ticks == 2) { enable(counting); clear(@ticks); } }");
    for (int i = 0; i < 3; i++) {
        call_f_ten_times();
        mock_tick();
    }
    call_f(0, 0);
    end_with("@: 10\n@: 10\n@: 1\n@ticks: 1\n");
}

TEST(a_full_map_says_what_it_dropped)
{
    start("u:f { @[arg0, ustack, ustack, ustack] = 1; } END { clear(@); }");
    for (uint64_t i = 0; i < 11000; i++)
        call_f(i, 0);
    mock_end();
    assert_string_equal(mock.warnings, "perch: warning: @ was full, and dropped 301 updates\n");
}

TEST(keys_come_and_go_for_ever)
{
    start("u:f { @[arg0, ustack, ustack, ustack] = \"text\"; "
          "delete(@[arg0 - 500, ustack, ustack, ustack]); } END { clear(@); }");
    for (uint64_t i = 0; i < 30000; i++)
        call_f(i, 0);
    mock_end();
    assert_string_equal(mock.warnings, "");
}

enum {
    THREADS = 4,
    ROUNDS = 40000,
};

static void *call_often(void *tid)
{
    for (uint64_t i = 0; i < ROUNDS; i++)
        mock_hit(PERCH_AT_ENTRY, NULL, (struct mock_thread){*(int *)tid, {i, i / 20}, 0});
    __atomic_store_n((int *)tid, 0, __ATOMIC_SEQ_CST);
    return NULL;
}

/* The threads race to insert the same keys, while the controller takes those of @taken away. */
TEST(threads_lose_no_update)
{
    start("u:f { @taken[arg1] += 1; @shared[arg1]++; @own[tid] = arg0;"
          "      @text = arg0 & 1 ? \"the same length, odd\" : \"THE SAME LENGTH, EVE\";"
          "      $text = @text; if (@own[tid] != arg0 || strncmp($text, \"the\", 3) =="
          "          strcontains($text, \"odd\")) { @wrong++; } delete(@own[tid]); }"
          "i:s:1 { print(@taken); $now = nsecs; time(\"\"); clear(@taken); }");
    pthread_t threads[THREADS];
    int tids[THREADS] = {1, 2, 3, 17};
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, call_often, &tids[i]);
    for (int i = 0; i < THREADS; i++) {
        while (__atomic_load_n(&tids[i], __ATOMIC_SEQ_CST))
            mock_tick();
        pthread_join(threads[i], NULL);
    }
    mock_end();

    static long taken[ROUNDS / 20];
    size_t shared = 0;
    char *rest;
    for (char *line = strtok_r(mock.output, "\n", &rest); line;
         line = strtok_r(NULL, "\n", &rest)) {
        long value = strtol(strchr(line, ' '), NULL, 10);
        if (strncmp(line, "@taken[", 7) == 0)
            taken[strtol(line + 7, NULL, 10)] += value;
        else if (strncmp(line, "@shared[", 8) == 0)
            shared += value == THREADS * 20;
        else
            assert_memory_equal(line, "@text: ", 7);
    }
    assert_int_equal(shared, COUNT_OF(taken));
    for (size_t i = 0; i < COUNT_OF(taken); i++)
        assert_int_equal(taken[i], THREADS * 20);
    assert_string_equal(mock.warnings, "");
}

static uint64_t chance;

static uint64_t below(uint64_t limit)
{
    chance = chance * 6364136223846793005 + 1442695040888963407;
    return (chance >> 24) % limit;
}

static const char *const more_samples[] = {
    "usdt:/shop:shop:*, u:/shop:f+4, line:/shop:shop.c:7, u:/shop@shop.c:7, u:/shop:0x1000 "
    "{ @[probe, func, comm, (int8)arg0] = lhist(arg0, -4, 1024, 4); }",
    "ur:\"a::b\":cpp:f /retval/ { @s[tid] = ustack(3); printf(\"%s %s\", @s[tid], usym(rand)); }"
    "i:10ms { print(@s, 2, 3); zero(@s); time(\"%s\"); @e = elapsed - nsecs + pid; }",
    "u:f { $p = (uint16 **)reg(\"sp\"); $p++; @p[$p] = **$p + sarg1; @q = stats($p[1][2]); }",
};

static const char *any_sample(void)
{
    uint64_t kind = below(8);
    return kind < 4   ? programs[below(COUNT_OF(programs))][0]
           : kind < 7 ? more_samples[below(COUNT_OF(more_samples))]
                      : mistakes[below(COUNT_OF(mistakes) - 2)][0];
}

static size_t word_boundary(const char *text)
{
    size_t at = below(strlen(text) + 1);
    return below(4) ? at + strcspn(text + at, " ([,") : at;
}

/* Puts a piece of another script, or a byte, in place of a piece of this one. */
static void mutate(char *script, size_t size)
{
    char byte[2] = {(char)below(256)};
    const char *piece = below(8) ? any_sample() : byte;
    piece += word_boundary(piece) * (piece != byte);
    size_t start = word_boundary(script);
    const char *rest = script + start;
    rest += below(2) ? strcspn(rest + !!*rest, " ;)]") + !!*rest : 0;
    size_t length = below(2) ? strcspn(piece + !!*piece, " ;)]") + !!*piece : below(40);
    char copy[2048];
    snprintf(copy, sizeof copy, "%.*s%.*s%s", (int)start, script, (int)length, piece, rest);
    snprintf(script, size, "%s", copy);
}

/* This often leaves a valid script, which reaches the generator and the interpreter. */
static void replace_a_value(char *script, size_t size)
{
    static const char *const values[] = {
        "0",
        "-1",
        "(1 << 63)",
        "100",
        "$1",
        "arg1",
        "arg7",
        "@",
        "@n++",
        "--@m",
        "@m[arg0]",
        "$a",
        "$a++",
        "*arg0",
        "(int8 *)arg0",
        "((int16 **)1)[arg0]",
        "(uint16)arg0",
        "\"text\"",
        "comm",
        "str(arg1)",
        "ustack",
        "func",
        "probe",
        "(arg0 ? arg0 : 1)",
        "(arg0 || arg0 && tid)",
        "(arg0 / arg0 % arg0)",
        "(comm == str(arg0, arg0))",
        "count()",
        "exit()",
        "(arg0, 1)",
    };
    const char *old = strstr(script + below(strlen(script) + 1), "arg");
    if (!old || !old[3])
        return;
    char copy[2048];
    snprintf(copy, sizeof copy, "%.*s%s%s", (int)(old - script), script,
             values[below(COUNT_OF(values))], old + 4);
    snprintf(script, size, "%s", copy);
}

static void exercise(void)
{
    call_f_ten_times();
    for (enum perch_place place = PERCH_AT_ENTRY; place <= PERCH_AT_LINE; place++)
        mock_hit(place, NULL, (struct mock_thread){2, {chance, 200}, below(3)});
    mock_tick();
}

TEST(any_text_is_run_or_refused)
{
    chance = fuzz_seed();
    uint64_t rounds = fuzz_rounds(4000);
    uint64_t accepted = 0;
    for (uint64_t round = 0; round < rounds; round++) {
        char script[2048];
        snprintf(script, sizeof script, "%s", any_sample());
        for (uint64_t changes = 1 + below(4); changes; changes--)
            (round % 2 ? mutate : replace_a_value)(script, sizeof script);
        bool has_started = mock_start(script, parameters);
        if (has_started)
            exercise();
        mock_end();
        accepted += has_started;
        if (!has_started &&
            (strncmp(mock.failure, "script:", 7) != 0 || !strchr(mock.warnings, '^')))
            fail_msg("%s: no place in '%s'", script, mock.failure);
    }
    assert_in_range(accepted, rounds / 10, rounds);
}

static void scribble(void *memory, size_t size)
{
    uint32_t *words = memory;
    uint32_t lines = (uint32_t)(mock.shared_size / LINE_SIZE);
    uint32_t values[] = {(uint32_t)below(8), (uint32_t)below(lines), (uint32_t)chance, UINT32_MAX};
    words[below(size / sizeof *words)] = values[below(COUNT_OF(values))];
}

/* Whatever it does to the shared memory, or sends, only that memory is written, and all ends. */
TEST(a_target_may_scribble)
{
    chance = fuzz_seed();
    for (uint64_t round = 0; round < fuzz_rounds(4000) / 20; round++) {
        start("a = u:f { @h = lhist(arg0, 0, 9, 3); @s = str(arg1); @t = ustack(2); @c = avg(1);"
              "  printf(\"%s %s %s\", @s, @t, probe); delete(@s); @n += rand; enable(a); }"
              "i:s:1 { print(@h); clear(@h); zero(@t); @s = \"s\"; delete(@c); @n = @c; }"
              "END { printf(\"intact\"); }");
        exercise();
        struct program *program = &((struct shared *)mock.shared)->program;
        struct table tables[5];
        for (size_t i = 0; i < COUNT_OF(tables); i++)
            tables[i] = program->maps[i].table;
        for (int i = 0; i < 30; i++) {
            const struct table *table = &tables[below(COUNT_OF(tables))];
            scribble(mock.shared + (size_t)table->header * LINE_SIZE, 4 * LINE_SIZE);
            scribble(mock.shared + (size_t)table->cells * LINE_SIZE, 4 * LINE_SIZE);
            scribble(i % 4 ? (void *)program->code : program->maps, 400);
            uint64_t words[16] = {chance, chance, chance, [12] = 1, [13] = below(3)};
            mock_record((struct perch_record){(uint32_t)below(8), 8 * (uint32_t)below(17), words});
            call_f(chance, 0);
        }
        exercise();
        mock_end();
        assert_non_null(strstr(mock.output, "intact"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(expressions_have_their_values),
        cmocka_unit_test(programs_print_what_they_should),
        cmocka_unit_test(mistakes_are_named_with_their_place),
        cmocka_unit_test(limits_are_kept),
        cmocka_unit_test(simple_clauses_need_little_of_the_target),
        cmocka_unit_test(intervals_print_clear_and_switch),
        cmocka_unit_test(a_full_map_says_what_it_dropped),
        cmocka_unit_test(keys_come_and_go_for_ever),
        cmocka_unit_test(threads_lose_no_update),
        cmocka_unit_test(any_text_is_run_or_refused),
        cmocka_unit_test(a_target_may_scribble),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

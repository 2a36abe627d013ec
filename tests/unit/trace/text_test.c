/* Names, untrusted text and quantities, as people see them. */
#include "support.h"

#include "base/clock.h"
#include "profile/names.h"

#include <stdio.h>

static void assert_text(char *text, const char *expected)
{
    assert_string_equal(text, expected);
    free(text);
}

static char *demangled(const char *symbol, enum name_detail detail)
{
    return function_name((struct function){.symbol = symbol}, detail);
}

TEST(symbols_are_demangled)
{
    assert_text(demangled("_ZN4shop4sellEi", NAME_FULL), "shop::sell(int)");
    assert_text(demangled("_ZN4shop4sellEi", NAME_BRIEF), "shop::sell");
    assert_text(demangled("_Znwm@plt", NAME_FULL), "operator new(unsigned long)@plt");
    assert_text(demangled("_ZN4core3fmt5write17h0123456789abcdefE", NAME_FULL), "core::fmt::write");
    assert_text(demangled("_RNvNtCs1234_7mycrate3foo3bar", NAME_FULL), "mycrate::foo::bar");
    assert_text(demangled("main", NAME_FULL), "main");
    assert_text(demangled("i", NAME_FULL), "i");
    assert_text(demangled("_ZN4sho", NAME_FULL), "_ZN4sho");
}

TEST(a_cold_part_is_told_from_its_function)
{
    assert_text(demangled("_ZN4shop4sellEi.cold", NAME_FULL), "shop::sell(int) [clone .cold]");
    assert_text(demangled("_ZN4shop4sellEi.cold", NAME_BRIEF), "shop::sell.cold");
}

TEST(a_symbol_that_would_explode_stays_mangled)
{
    char symbol[512] = "_Z1f1pIiiE";
    for (int i = 0; i < 35; i++) {
        char previous = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[i];
        snprintf(strchr(symbol, '\0'), sizeof "S_IS0_S0_E", "S_IS%c_S%c_E", previous, previous);
        if (i == 0)
            assert_text(demangled(symbol, NAME_FULL),
                        "f(p<int, int>, p<p<int, int>, p<int, int> >)");
    }
    assert_text(demangled(symbol, NAME_FULL), symbol);
}

TEST(long_names_lose_their_least_telling_parts)
{
    const char *name = "std::map<std::pair<long, long>, int>::operator<<";
    assert_text(name_shorten(name, 60), name);
    assert_text(name_shorten(name, 45), "std::map<std::pair<...>, int>::operator<<");
    assert_text(name_shorten(name, 30), "std::map<...>::operator<<");
    assert_text(name_shorten(name, 18), "std::...operator<<");
    assert_text(name_shorten("<Vec<Entry> as Drop>::drop", 25), "<Vec<...> as Drop>::drop");
    assert_text(name_shorten("éééééééééé", 8), "...éé");
}

TEST(untrusted_text_cannot_drive_a_terminal)
{
    assert_text(text_printable("naïve € 𝄞"), "naïve € 𝄞");
    assert_text(text_printable("a\x1b[2J\n\x7f"), "a\\x1b[2J\\x0a\\x7f");
    assert_text(text_printable("\xc2\x9b"), "\\xc2\\x9b");                   /* a C1 control */
    assert_text(text_printable("\xe2\x80\xa8"), "\\xe2\\x80\\xa8");          /* a line separator */
    assert_text(text_printable("\xc0\xaf"), "\\xc0\\xaf");                   /* overlong */
    assert_text(text_printable("\xed\xa0\x80"), "\\xed\\xa0\\x80");          /* a surrogate */
    assert_text(text_printable("\xf4\x90\x80\x80"), "\\xf4\\x90\\x80\\x80"); /* beyond Unicode */
    assert_text(text_printable("\xe2\x82"), "\\xe2\\x82");                   /* cut off */
}

static void assert_quantity(struct cli_quantity quantity, const char *expected)
{
    assert_string_equal(quantity.text, expected);
}

TEST(quantities_are_short)
{
    assert_quantity(cli_size(0), "0 B");
    assert_quantity(cli_size(KIB(1536)), "1.5 MiB");
    assert_quantity(cli_duration(20 * MILLISECOND), "20 ms");
    assert_quantity(cli_duration(SECOND - 1), "1 s");
    assert_quantity(cli_count(123456), "123456");
    assert_quantity(cli_count(999999), "1 million");
    assert_quantity(cli_count(1234567890), "1.2 billion");
}

TEST(numbers_are_whole_and_in_range)
{
    uint64_t number = 0;
    assert_ok(cli_parse_number("-n", "42", 1, 42, &number));
    assert_int_equal(number, 42);
    static const char *const bad[] = {"",   "0",  "-1",  "+1",
                                      " 1", "1x", "0x1", "99999999999999999999"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_fails(cli_parse_number("-n", bad[i], 1, UINT64_MAX, &number), "for -n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(symbols_are_demangled),
        cmocka_unit_test(a_cold_part_is_told_from_its_function),
        cmocka_unit_test(a_symbol_that_would_explode_stays_mangled),
        cmocka_unit_test(long_names_lose_their_least_telling_parts),
        cmocka_unit_test(untrusted_text_cannot_drive_a_terminal),
        cmocka_unit_test(quantities_are_short),
        cmocka_unit_test(numbers_are_whole_and_in_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "base/hostlist.h"
#include "base/text.h"
#include "base/times.h"

#define NOON_2024_03_09 INT64_C(1709985600000)

static int64_t typed(const char *text, enum window_end end)
{
    int64_t time_ms = 0;
    return time_parse_typed(text, end, NOON_2024_03_09, &time_ms) ? time_ms - NOON_2024_03_09 : INT64_MIN;
}

static void test_typed_times(void)
{
    g_assert_cmpint(typed("2024-03-09", WINDOW_START), ==, -12 * HOUR_MS);
    g_assert_cmpint(typed("2024-03-09", WINDOW_END), ==, 12 * HOUR_MS - 1);
    g_assert_cmpint(typed("Yesterday", WINDOW_START), ==, -36 * HOUR_MS);
    g_assert_cmpint(typed("2024-03-09 12:30", WINDOW_START), ==, 30 * MINUTE_MS);
    g_assert_cmpint(typed("2024-03-09T13:00:01.25+01:00", WINDOW_START), ==, 1250);
    g_assert_cmpint(typed("1w2d3h", WINDOW_START), ==, -(9 * DAY_MS + 3 * HOUR_MS));
    g_assert_cmpint(typed("1y", WINDOW_START), ==, -365 * DAY_MS);
    const char *const bad[] = {"",   "2024", "2023-02-29", "2024-03-09 25:00",
                               "3x", "1h30", "03/09/2024", "-1d"};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        g_assert_cmpint(typed(bad[i], WINDOW_START), ==, INT64_MIN);
}

static void test_durations_for_people(void)
{
    const struct {
        int64_t ms;
        const char *text;
    } cases[] = {{0, "0s"},         {350, "350ms"},     {2440, "2.4s"},     {59600, "1m00s"},
                 {185000, "3m05s"}, {3599900, "1h00m"}, {86399000, "1d00h"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GString) text = g_string_new(NULL);
        duration_append(text, cases[i].ms);
        g_assert_cmpstr(text->str, ==, cases[i].text);
    }
}

static void assert_compresses(const char *patterns, const char *expected)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_assert_true(hostlist_expand(patterns, names, NULL));
    g_autofree char *compressed = hostlist_compress(names, false);
    g_assert_cmpstr(compressed, ==, expected);
}

static void test_host_lists(void)
{
    assert_compresses("n2,n1,n1", "n[1-2]");
    assert_compresses("c1-[19,10,18].fox", "c1-[10,18-19].fox");
    assert_compresses("n[008-011],n003", "n[003,008-011]");
    assert_compresses("n[9-11];login", "login,n[9-11]");
    assert_compresses("n9,n010", "n[9,010]");
    assert_compresses("c[1,3]-[8-9]", "c1-[8-9],c3-[8-9]");

    const char *const bad[] = {"n[1", "n]", "n[3-1]", "n[]", "n[a]", "n[1-999999999]", "n[1-999][1-999]"};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++) {
        g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
        g_assert_false(hostlist_expand(bad[i], names, NULL));
    }
}

static void test_host_matching(void)
{
    g_assert_true(hostlist_matches("gpu1", "gpu1.lab.example"));
    g_assert_true(hostlist_matches("gpu1.lab.example", "gpu1"));
    g_assert_true(hostlist_matches("gpu*", "gpu12.lab"));
    g_assert_false(hostlist_matches("gpu1", "gpu10"));
    g_assert_false(hostlist_matches("gpu1.other", "gpu1.lab"));
    g_assert_false(hostlist_matches("*lab", "gpu1.lab"));
    g_assert_true(hostlist_matches("*a*ab", "xaaab"));
    g_assert_true(hostlist_matches("*\xfd\xff\xd2", "n\xfd\xff\xd2"));
}

static void test_printable_text(void)
{
    g_autofree char *text = text_printable("\xc3\xb8 a\n\x1b[2J\xff\xc2\x9b\xe2\x80\x8e\xc3");
    g_assert_cmpstr(text, ==, "\xc3\xb8 a\\x0a\\x1b[2J\\xff\\xc2\\x9b\\xe2\\x80\\x8e\\xc3");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/times/typed", test_typed_times);
    g_test_add_func("/times/durations", test_durations_for_people);
    g_test_add_func("/hostlist/lists", test_host_lists);
    g_test_add_func("/hostlist/matching", test_host_matching);
    g_test_add_func("/text/printable", test_printable_text);
    return g_test_run();
}

#include "expr/expr.h"

#include <string.h>

static const struct test_field {
    const char *name;
    struct value_kind kind;
    struct value value;
} fields[] = {
    {"User", {.type = TYPE_TEXT}, {VALUE_KNOWN, .text = "alice"}},
    {"Job", {.type = TYPE_INTEGER}, {VALUE_KNOWN, .integer = 42}},
    {"cpu", {TYPE_NUMBER, UNIT_PERCENT, ROUND_UP}, {VALUE_KNOWN, .number = 10}},
    {"cpu-peak", {TYPE_NUMBER, UNIT_PERCENT, ROUND_UP}, {VALUE_KNOWN, .number = 250.5}},
    {"res", {TYPE_NUMBER, UNIT_GIB, ROUND_UP}, {VALUE_KNOWN, .number = 0.5}},
    {"MaxRSS", {TYPE_INTEGER, UNIT_KIB, ROUND_UP}, {VALUE_KNOWN, .integer = 1 << 20}},
    {"gpu", {TYPE_NUMBER, UNIT_PERCENT, ROUND_UP}, {VALUE_UNKNOWN, .number = 0}},
    {"Duration", {.type = TYPE_DURATION}, {VALUE_KNOWN, .integer = 5400000}},
    {"Start", {.type = TYPE_TIME}, {VALUE_KNOWN, .integer = 86400000}},
    {"Running", {.type = TYPE_BOOLEAN}, {VALUE_KNOWN, .integer = 1}},
    {"Gpus", {.type = TYPE_GPUS}, {VALUE_KNOWN, .integer = 5}},
};

static bool find(void *context, const char *name, struct expr_field *field, GError **error)
{
    (void)context;
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        *field = (struct expr_field){&fields[i], fields[i].kind};
        if (strcmp(fields[i].name, name) == 0)
            return true;
    }
    return fail_usage(error, "no field %s", name);
}

static struct value get(void *context, const void *handle, void *row)
{
    (void)context;
    (void)row;
    return ((const struct test_field *)handle)->value;
}

static const struct expr_scope scope = {NULL, find, get, 0};

static void assert_all(enum truth expected, const char *const *texts)
{
    for (; *texts; texts++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(Expr) expr = expr_compile(*texts, &scope, &error);
        g_assert_no_error(error);
        if (expr_test(expr, NULL) != expected)
            g_error("'%s' is not %d", *texts, expected);
    }
}

static void test_truth(void)
{
    assert_all(TRUTH_YES, (const char *[]){"User = alice",
                                           "User != 'Job'",
                                           "User =~ /^a.*e$/",
                                           "User < bob",
                                           "Job = \"42\"",
                                           "cpu-peak > 250 and cpu-peak < 251",
                                           "cpu-peak-cpu = 240.5",
                                           "cpu = 10%",
                                           "Job * 50% = 21",
                                           "res = 512M",
                                           "res < 1",
                                           "res * 2 = MaxRSS",
                                           "res / MaxRSS = 50%",
                                           "res = 50% * MaxRSS",
                                           "Duration = 1h30m",
                                           "Duration = 5400",
                                           "(Job + 8) / 2 = 25",
                                           "Start = \"1970-01-02 00:00:00\"",
                                           "Running",
                                           "Running = TRUE",
                                           "Gpus > \"2\"",
                                           "Gpus <= '0,1,2'",
                                           "Job = 42 or Job = 1 and Job = 2",
                                           "not Job = 1 and Job = 42",
                                           "gpu > 5 or Job = 42",
                                           "Job > -1",
                                           NULL});
    assert_all(TRUTH_NO,
               (const char *[]){"User = Job", "(Job = 42 or Job = 1) and Job = 2", "Gpus >= 1", "Gpus <= 1",
                                "Gpus = unknown", "gpu > 5 and Job = 1", "not Running", NULL});
    assert_all(TRUTH_UNKNOWN, (const char *[]){"gpu < 5", "not gpu < 5", "gpu + 1 != 0", "gpu > 5 or Job = 1",
                                               "Job / 0 > 1", NULL});
}

static void assert_refused(const char *text, const char *reason)
{
    g_autoptr(GError) error = NULL;
    g_assert_null(expr_compile(text, &scope, &error));
    g_assert_error(error, JOBSIGHT_ERROR, ERROR_USAGE);
    if (!strstr(error->message, reason))
        g_error("'%.40s': %s", text, error->message);
}

static void test_refusals(void)
{
    assert_refused("", "expected a field");
    assert_refused("Job", "expected one of");
    assert_refused("Job and Running", "expected one of");
    assert_refused("Jobs = 1", "no field Jobs");
    assert_refused("res > 30m", "a size does not go with a duration");
    assert_refused("User + 1 > 2", "not one");
    assert_refused("Job = 4x", "not a number");
    assert_refused("User = 'alice", "closing quote");
    assert_refused("(Job = 1", "')'");
    assert_refused("Job = 1 Job = 2", "'and', 'or'");
    assert_refused("User =~ '('", "regular expression");
    assert_refused("Running = maybe", "yes or no");
    g_autofree char *deep = g_strnfill(5000, '(');
    assert_refused(deep, "nested");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/expr/truth", test_truth);
    g_test_add_func("/expr/refusals", test_refusals);
    return g_test_run();
}

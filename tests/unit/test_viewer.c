/* What a viewer gets who may not see other people's jobs. */
#include "actions/actions.h"
#include "base/files.h"
#include "inbox/inbox_writer.h"
#include "model/block_codec.h"
#include "model/builder.h"
#include "render/printer.h"

static char *store;

static void add_job(struct inbox_writer *inbox, int64_t job, const char *user, const char *owner)
{
    g_autoptr(Builder) builder =
        builder_new(&(struct origin){SOURCE_SONAR, TOPIC_SAMPLES, "", "node", owner}, "");
    struct record record;
    record_begin(&record, KIND_PROCESS_SAMPLE, DAY_MS);
    record_set(&record, METRIC_JOB, job);
    record_set_text(&record, METRIC_USER, user);
    record_set_text(&record, METRIC_COMMAND, "app");
    record_set(&record, METRIC_CPU_LIFE_PCT_MICRO, job * MICRO);
    builder_add(builder, &record);
    g_autoptr(Block) block = builder_finish(builder);
    g_autoptr(GBytes) bytes = block_encode(block, NULL);
    g_assert_true(inbox_writer_append(inbox, bytes, NULL));
}

/* Bob has built the program that each of them runs. */
static void add_software(struct inbox_writer *inbox, int64_t job, const char *user)
{
    g_autoptr(Builder) builder =
        builder_new(&(struct origin){SOURCE_AGENT, TOPIC_SOFTWARE, "", "node", ""}, "");
    g_autofree char *name = g_strconcat(user, "-app", NULL);
    static const enum record_kind kinds[] = {KIND_SETUP, KIND_USE, KIND_BUILD};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        struct record record;
        record_begin(&record, kinds[i], DAY_MS);
        record_set_text(&record, METRIC_USER, kinds[i] == KIND_BUILD ? "bob" : user);
        record_set_text(&record, METRIC_SETUP, kinds[i] == KIND_BUILD ? NULL : "1");
        record_set(&record, METRIC_JOB, kinds[i] == KIND_USE ? job : UNKNOWN);
        record_set_text(&record, METRIC_PROGRAM_NAME, name);
        record_set_text(&record, METRIC_BUILD_ID, "b");
        record_set_text(&record, METRIC_LIBRARIES,
                        kinds[i] == KIND_BUILD ? "/home/bob/libmesh.a" : "libmesh.a");
        builder_add(builder, &record);
    }
    g_autoptr(Block) block = builder_finish(builder);
    g_autoptr(GBytes) bytes = block_encode(block, NULL);
    g_assert_true(inbox_writer_append(inbox, bytes, NULL));
}

/* NULL expects a refusal. */
static void assert_answer(struct viewer viewer, const struct verb *verb, const char *words,
                          const char *expected)
{
    g_auto(GStrv) arguments = g_strsplit(words, " ", -1);
    g_autoptr(Options) options = options_new(verb->options);
    g_assert_true(options_parse(options, arguments, true, NULL));
    g_autofree char *output = NULL;
    size_t length = 0;
    FILE *file = open_memstream(&output, &length);
    g_autoptr(Printer) printer = printer_new(file, false);
    struct request request = {
        verb,
        options,
        &dialect_jobsight,
        &(struct settings){
            .store = store, .cluster = "", .rules = (char *[]){NULL}, .reverse_maps = (char *[]){NULL}},
        viewer,
        DAY_MS + 1000,
        printer_sink(printer),
        .warner = NULL};
    bool answered = verb_run(&request, NULL);
    g_assert_cmpint(fclose(file), ==, 0);
    g_assert_cmpstr(answered ? output : NULL, ==, expected);
}

static void test_a_user_sees_only_their_own(void)
{
    const struct viewer alice = {"alice", .role = VIEWER_USER};
    assert_answer(alice, &verb_jobs, "-u - --fmt csv,job", "1\n4\n");
    assert_answer(alice, &verb_jobs, "-j 2 --fmt csv,job", "");
    assert_answer(alice, &verb_jobs, "-q User=bob --fmt csv,job", "");
    assert_answer(alice, &verb_jobs, "-u bob", NULL);
    assert_answer(alice, &verb_job, "2", NULL);
    assert_answer(alice, &verb_profile, "-j 2", NULL);
    assert_answer(alice, &verb_load, "--none --fmt csv,cpu", "3\n");
    assert_answer(alice, &verb_load, "--none --exclude-user carol --fmt csv,cpu", "5\n");
    assert_answer(alice, &verb_parse, "--fmt job", "1\n4\n");
    assert_answer(alice, &verb_jobs, "--data-dir /", NULL);
    assert_answer(alice, &verb_check, "", NULL);
}

static void test_a_user_sees_only_their_own_software(void)
{
    const struct viewer alice = {"alice", .role = VIEWER_USER}, staff = {"carol", .role = VIEWER_STAFF};
    assert_answer(staff, &verb_software, "--fmt csv,name", "alice-app\nbob-app\n");
    assert_answer(alice, &verb_software, "--fmt csv,name", "alice-app\n");
    assert_answer(alice, &verb_software, "--users-of mesh --fmt csv,name", "alice\n");
    assert_answer(staff, &verb_software, "--by library --fmt csv,name,path",
                  "libmesh.a,/home/bob/libmesh.a\n");
    assert_answer(alice, &verb_software, "--by library --fmt csv,name,path", "libmesh.a,\n");
    assert_answer(staff, &verb_builds, "--fmt csv,user", "bob\n");
    assert_answer(alice, &verb_builds, "--fmt csv,user", "");
    assert_answer(alice, &verb_inspect, "/bin/sh", NULL);
}

static void test_uploads_stay_out_of_the_sites_view(void)
{
    const struct viewer staff = {"carol", .role = VIEWER_STAFF};
    assert_answer(staff, &verb_jobs, "-u - --fmt csv,job", "1\n2\n");
    assert_answer(staff, &verb_load, "--none --fmt csv,cpu", "3\n");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    store = g_dir_make_tmp("jobsight-viewer-XXXXXX", NULL);
    g_autoptr(InboxWriter) inbox = inbox_writer_new(store, NULL);
    add_job(inbox, 1, "alice", "");
    add_job(inbox, 2, "bob", "");
    add_job(inbox, 4, "alice", "alice");
    add_software(inbox, 1, "alice");
    add_software(inbox, 2, "bob");
    g_test_add_func("/viewer/own-only", test_a_user_sees_only_their_own);
    g_test_add_func("/viewer/own-software", test_a_user_sees_only_their_own_software);
    g_test_add_func("/viewer/uploads", test_uploads_stay_out_of_the_sites_view);
    int status = g_test_run();

    g_autofree char *directory = g_build_filename(store, "inbox", NULL);
    g_autoptr(GPtrArray) names = directory_list(directory, NULL);
    g_autofree char *file = g_build_filename(directory, names->pdata[0], NULL);
    return status || unlink(file) || rmdir(directory) || rmdir(store);
}

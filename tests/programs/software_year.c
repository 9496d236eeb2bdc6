/* Usage: software-year STORE JOBS. Writes what the agents of 64 nodes would count in 2025, at 20 runs a job.
 */
#include "inbox/inbox_writer.h"
#include "model/block_codec.h"
#include "model/builder.h"
#include "software/list.h"
#include "software/setup.h"

#include <stdlib.h>

enum {
    NODES = 64,
    DAYS = 365,
    USERS = 500,
    PROGRAMS = 2000,
    LIBRARIES = 3000,
    LIBRARIES_OF_PROGRAM = 30,
    PROGRAMS_OF_USER = 20,
    PROGRAMS_OF_JOB = 4,
    RUNS_OF_PROGRAM = 5,
};
#define FIRST_DAY_MS INT64_C(1735689600000)

static void add_setup(struct builder *builder, int64_t time_ms, const char *user, const char *id, int program)
{
    g_autoptr(GPtrArray) libraries = list_new();
    for (int i = 0; i < LIBRARIES_OF_PROGRAM; i++) {
        int library = i < 10 ? i : (program * 31 + i * 97) % LIBRARIES;
        g_ptr_array_add(libraries, g_strdup_printf("/apps/l%d/1.0/lib/libl%d.so.1", library / 10, library));
    }
    char *parts[SETUP_PARTS] = {[SETUP_NAME] = g_strdup_printf("p%d", program),
                                [SETUP_PROGRAM] = g_strdup_printf("/apps/p%d/1.0/bin/p%d", program, program),
                                [SETUP_BINARY] = g_strdup_printf("%040d", program),
                                [SETUP_MODULES] = g_strdup_printf("gcc/12\np%d/1.0\nuser/%s", program, user),
                                [SETUP_LIBRARIES] = list_join(libraries)};
    struct record record;
    record_begin(&record, KIND_SETUP, time_ms);
    record_set_text(&record, METRIC_USER, user);
    record_set_text(&record, METRIC_SETUP, id);
    setup_describe(parts, &record);
    builder_add(builder, &record);
    setup_clear(parts);
}

static void add_job(struct builder *builder, GRand *dice, int64_t day_ms, int64_t job)
{
    int number = g_rand_int_range(dice, 0, USERS), first = g_rand_int_range(dice, 0, PROGRAMS_OF_USER);
    int64_t time_ms = day_ms + g_rand_int_range(dice, 0, 20 * HOUR_MS);
    g_autofree char *user = g_strdup_printf("user%d", number);
    for (int i = 0; i < PROGRAMS_OF_JOB; i++) {
        int program = (number * 7 + (first + i) % PROGRAMS_OF_USER) % PROGRAMS;
        int64_t span_ms = g_rand_int_range(dice, 1, HOUR_MS);
        g_autofree char *id = g_strdup_printf("%016x", (unsigned)(number * PROGRAMS + program));
        struct record record;
        record_begin(&record, KIND_USE, time_ms += span_ms);
        record_set_text(&record, METRIC_USER, user);
        record_set_text(&record, METRIC_SCHEDULER, "slurm");
        record_set(&record, METRIC_JOB, job);
        record_set_text(&record, METRIC_SETUP, id);
        record_set(&record, METRIC_BEGAN_AT_MS, time_ms - span_ms);
        record_set(&record, METRIC_ENDED_AT_MS, time_ms);
        record_set(&record, METRIC_JOINED, RUNS_OF_PROGRAM);
        record_set(&record, METRIC_PROCESSES, RUNS_OF_PROGRAM);
        record_set(&record, METRIC_HELD_US, span_ms * 1000);
        record_set(&record, METRIC_ALIVE_US, span_ms * 1000);
        record_set(&record, METRIC_CPU_US, span_ms * 900);
        record_set(&record, METRIC_ALLOCATED_CPUS, 4);
        builder_add(builder, &record);
        add_setup(builder, time_ms, user, id, program);
    }
}

int main(int argc, char **argv)
{
    g_assert_cmpint(argc, ==, 3);
    g_autoptr(InboxWriter) inbox = inbox_writer_new(argv[1], NULL);
    g_autoptr(GRand) dice = g_rand_new_with_seed(1);
    int64_t jobs = strtol(argv[2], NULL, 10), job = 0;
    for (int64_t node_day = 0; node_day < (int64_t)DAYS * NODES; node_day++) {
        int64_t end = jobs * (node_day + 1) / DAYS / NODES;
        if (job == end)
            continue;
        g_autofree char *node = g_strdup_printf("c%d", (int)(node_day % NODES));
        g_autoptr(Builder) builder =
            builder_new(&(struct origin){SOURCE_AGENT, TOPIC_SOFTWARE, "demo", node, ""}, "");
        while (job < end)
            add_job(builder, dice, FIRST_DAY_MS + node_day / NODES * DAY_MS, ++job);
        g_autoptr(Block) block = builder_finish(builder);
        g_autoptr(GBytes) bytes = block_encode(block, NULL);
        g_assert_true(inbox_writer_append(inbox, bytes, NULL));
    }
    return !inbox_writer_seal(inbox, NULL);
}

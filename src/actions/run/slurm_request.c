#include "actions/run/slurm_request.h"

#include "actions/slurm_call.h"
#include "base/times.h"
#include "import/sacct_values.h"

#include <inttypes.h>

#define PATIENCE_S 3

static const char *text_of(const char *name)
{
    g_autofree char *whole = g_strconcat("SLURM_", name, NULL);
    const char *text = g_getenv(whole);
    return text && *text ? text : NULL;
}

int64_t slurm_variable(const char *name)
{
    const char *text = text_of(name);
    int64_t number = 0;
    return text && parse_natural(cursor_of(text), &number) && number <= UINT32_MAX ? number : UNKNOWN;
}

/* Of a list such as "4(x2),3". */
static int64_t add_up(const char *list)
{
    struct cursor text = cursor_of(list ? list : "");
    int64_t sum = 0;
    for (int64_t each = 0, times = 1; cursor_natural(&text, &each); times = 1, cursor_char(&text, ',')) {
        if (cursor_literal(&text, "(x") && !(cursor_natural(&text, &times) && cursor_char(&text, ')')))
            return UNKNOWN;
        sum = MIN(INT32_MAX, sum + MIN(each, UINT16_MAX) * MIN(times, INT32_MAX));
    }
    return sum > 0 && cursor_done(text) ? sum : UNKNOWN;
}

static int64_t product(int64_t each, int64_t count)
{
    return each > 0 && count > 0 && each < INT32_MAX && count < 1 << 22 ? each * count : UNKNOWN;
}

static int64_t first_known(int64_t first, int64_t second)
{
    return first != UNKNOWN ? first : second;
}

static int64_t stated_time_limit(void)
{
    int64_t start = slurm_variable("JOB_START_TIME"), end = slurm_variable("JOB_END_TIME");
    /* A job without a limit is said to end in a year. */
    return start > 0 && end > start && (end - start) * SECOND_MS < 365 * DAY_MS ? (end - start) * SECOND_MS
                                                                                : UNKNOWN;
}

struct slurm_request slurm_request_from_environment(void)
{
    int64_t nodes = slurm_variable("JOB_NUM_NODES"), cpus = add_up(text_of("JOB_CPUS_PER_NODE"));
    int64_t gpus = first_known(slurm_variable("GPUS"), product(slurm_variable("GPUS_ON_NODE"), nodes));
    int64_t mib = first_known(product(slurm_variable("MEM_PER_NODE"), nodes),
                              first_known(product(slurm_variable("MEM_PER_CPU"), cpus),
                                          product(slurm_variable("MEM_PER_GPU"), gpus)));
    return (struct slurm_request){cpus, mib == UNKNOWN ? UNKNOWN : mib * 1024, gpus, stated_time_limit(),
                                  text_of("JOB_NODELIST")};
}

static void take(enum sacct_syntax syntax, struct cursor text, int64_t *figure)
{
    int64_t number = UNKNOWN;
    if (sacct_parse(syntax, text, &number) && number > 0)
        *figure = number;
}

void slurm_request_complete(struct slurm_request *request, int64_t job)
{
    /* In a heterogeneous step, the variables are of all its parts together. */
    if ((slurm_variable("NODEID") != 0 && !text_of("HET_SIZE")) || slurm_variable("JOB_ID") <= 0)
        return;
    /* A cgroup may name the job by its SLUID. */
    g_autofree char *id = g_strdup_printf("%" PRId64, job > UINT32_MAX ? slurm_variable("JOB_ID") : job);
    g_autofree char *answer = slurm_call_text(
        (const char *[]){"squeue", "--noheader", "--noconvert",
                         "--Format=JobID:|,TimeLimit:|,NodeList:|,tres-alloc:", "--jobs", id, NULL},
        PATIENCE_S, NULL);
    /* The id of an array or a heterogeneous job lists all its parts. */
    for (struct cursor lines = cursor_of(answer ? answer : ""), value; !cursor_done(lines);) {
        struct cursor line = cursor_until(&lines, '\n');
        if (!cursor_literal(&line, id) || !cursor_char(&line, '|'))
            continue;
        take(SYNTAX_CLOCK, cursor_until(&line, '|'), &request->limit_ms);
        struct cursor nodes = cursor_until(&line, '|');
        g_autofree char *node_list = g_strndup(nodes.at, cursor_left(nodes));
        request->node_list = g_intern_string(node_list);
        if (tres_find(line, "cpu", &value))
            take(SYNTAX_NATURAL, value, &request->cpus);
        if (tres_find(line, "mem", &value))
            take(SYNTAX_SIZE, value, &request->kib);
        request->gpus = first_known(tres_gpus(line), request->gpus);
    }
}

void slurm_request_describe(const struct slurm_request *request, struct record *record)
{
    record_set(record, METRIC_ALLOCATED_CPUS, request->cpus);
    record_set(record, METRIC_REQUESTED_KIB, request->kib);
    record_set(record, METRIC_GPUS, request->gpus);
    record_set(record, METRIC_TIME_LIMIT_MS, request->limit_ms);
    record_set(record, METRIC_TASKS, slurm_variable("NTASKS"));
    record_set_text(record, METRIC_NODE_LIST, request->node_list);
    record_set_text(record, METRIC_PARTITION, text_of("JOB_PARTITION"));
    record_set_text(record, METRIC_JOB_NAME,
                    g_strcmp0(text_of("JOB_NAME"), "jobsight") == 0 ? NULL : text_of("JOB_NAME"));
}

#include "actions/run/step.h"

#include "actions/run/recording.h"
#include "actions/run/slurm_request.h"
#include "base/files.h"
#include "base/order.h"
#include "base/store_name.h"
#include "base/times.h"
#include "render/job_report.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

char *step_name_check(const char *given)
{
    return g_strcanon(g_strdup_printf("%.64s", *given ? given : "-"), G_CSET_a_2_z G_CSET_DIGITS "-", '-');
}

char *step_of_own_task(int64_t *ranks)
{
    if (slurm_variable("TASK_PID") != getpid() || slurm_variable("STEP_NUM_TASKS") < 2)
        return NULL;
    *ranks = slurm_variable("STEP_NUM_TASKS");
    return g_strdup_printf("%" PRId64 "-%" PRId64 "-%" PRId64, slurm_variable("JOB_ID"),
                           MAX(0, slurm_variable("RESTART_COUNT")), slurm_variable("STEP_ID"));
}

static char *directory_of(const struct recording_plan *plan)
{
    return g_build_filename(request_store(plan->request), "steps", plan->step, NULL);
}

static bool read_mark(const char *name, int64_t *job, int64_t *ended_ranks)
{
    struct cursor text = cursor_of(name);
    return cursor_natural(&text, job) && cursor_char(&text, '.') && cursor_natural(&text, ended_ranks);
}

int64_t step_mark(const struct recording_plan *plan, int64_t ended_ranks)
{
    struct job_label job = {0};
    job_label_of_self(&job);
    g_autofree char *directory = directory_of(plan);
    g_autofree char *path = g_strdup_printf("%s/%" PRId64 ".%" PRId64 ".%s.%d", directory, job.id,
                                            ended_ranks, g_get_host_name(), (int)getpid());
    g_auto(FileDescriptor) mark = store_has_inbox(directory, NULL) && directory_make_private(directory, NULL)
                                      ? open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600)
                                      : -1;
    g_autoptr(GPtrArray) names = mark >= 0 && ended_ranks > 0 ? directory_list(directory, NULL) : NULL;
    int64_t total = 0;
    for (guint i = 0; names && i < names->len; i++)
        if (read_mark(names->pdata[i], &job.id, &ended_ranks))
            total += MIN(ended_ranks, INT32_MAX);
    return total;
}

/* The jobs that they name, in order. There are several in a heterogeneous job. NULL if there are no marks. */
static GArray *take_marks(const struct recording_plan *plan)
{
    g_autofree char *shared = directory_of(plan), *own = g_strconcat(shared, ".ended", NULL);
    g_autoptr(GPtrArray) names = rename(shared, own) == 0 ? directory_list(own, NULL) : NULL;
    GArray *jobs = names ? g_array_new(FALSE, FALSE, sizeof(int64_t)) : NULL;
    for (guint i = 0; names && i < names->len; i++) {
        g_autofree char *path = g_build_filename(own, names->pdata[i], NULL);
        int64_t job = 0, ended_ranks = 0;
        unlink(path);
        if (read_mark(names->pdata[i], &job, &ended_ranks) &&
            (jobs->len == 0 || g_array_index(jobs, int64_t, jobs->len - 1) != job))
            g_array_append_val(jobs, job);
    }
    rmdir(own);
    return jobs;
}

static void append_job(void *text, const struct job_view *view, bool json)
{
    (void)json;
    job_report_append_text(g_string_append_c(text, '\n'), view);
}

static void append_array(void *text, const struct array_view *view, bool json)
{
    (void)json;
    array_report_append_text(g_string_append_c(text, '\n'), view);
}

static void append_report(GString *text, const struct request *outer, int64_t job,
                          const struct warner *warner)
{
    g_autoptr(Options) options = options_new(verb_job.options);
    g_autofree char *id = g_strdup_printf("%" PRId64, job);
    struct request request = *outer;
    request.verb = &verb_job;
    request.options = options;
    /* No more samples will come, though samplers that were killed have not said so. */
    request.now_ms = time_now() + HOUR_MS;
    request.warner = warner;
    request.sink = &(struct sink){.context = text, .report = append_job, .array = append_array};
    g_autoptr(GError) error = NULL;
    if (!options_parse(options, (char *[]){"--store", (char *)request_store(outer), id, NULL}, true,
                       &error) ||
        !verb_run(&request, &error))
        warn_user(warner, "there is no report: %s", error->message);
}

char *step_report(const struct recording_plan *plan, bool has_succeeded, const struct warner *warner)
{
    GString *text = g_string_new(NULL);
    g_autoptr(GArray) jobs = take_marks(plan);
    /* A launcher that fails says why itself. */
    if (!jobs && plan->part == RUN_OF_LAUNCHER && has_succeeded)
        warn_user(warner, "no rank was recorded. Its node must see both jobsight and %s",
                  request_store(plan->request));
    for (guint i = 0; jobs && i < jobs->len; i++)
        append_report(text, plan->request, g_array_index(jobs, int64_t, i), warner);
    return g_string_free(text, FALSE);
}

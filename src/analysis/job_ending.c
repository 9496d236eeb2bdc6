#include "analysis/job_ending.h"

#include "analysis/job_records.h"
#include "base/text.h"
#include "model/commands.h"

#include <signal.h>
#include <sys/wait.h>

struct ending_search {
    struct analysis *analysis;
    const struct job *job;
    struct job_ending found;
    int rank;
    int64_t time_ms, elapsed_us;
};

/* A shell or a launcher only passes on what befell another. */
static int rank_of(const char *command, int64_t status)
{
    bool is_killed = status != UNKNOWN && WIFSIGNALED((int)status) && WTERMSIG((int)status) != SIGPIPE;
    bool has_failed = status != UNKNOWN && WIFEXITED((int)status) && status != 0;
    if (is_session_command(command) ||
        words_contain("slurm_script srun mpirun mpiexec orted timeout time env", command))
        return is_killed || has_failed;
    return is_killed ? 4 : has_failed ? 3 : status == UNKNOWN ? 2 : 0;
}

static bool consider_run(void *context, const struct record_ref *record)
{
    struct ending_search *search = context;
    const char *command = ref_text(record, METRIC_COMMAND);
    int64_t status = ref_number(record, METRIC_WAIT_STATUS);
    if (!command || ref_number(record, METRIC_IS_RUNNING) > 0 ||
        ref_number(record, METRIC_THREAD_ID) != UNKNOWN || ref_number(record, METRIC_PID) == UNKNOWN ||
        !job_has_record(search->job, record))
        return true;
    int rank = rank_of(command, status);
    /* Of those that ended in one millisecond, the one that ran longest. */
    int64_t elapsed_us = ref_number(record, METRIC_ELAPSED_US);
    bool is_later = record->time_ms != search->time_ms ? record->time_ms > search->time_ms
                                                       : elapsed_us >= search->elapsed_us;
    if (rank > search->rank || (rank > 0 && rank == search->rank && is_later)) {
        search->found =
            (struct job_ending){analysis_name(search->analysis, command), record->node->short_name, status};
        search->rank = rank;
        search->time_ms = record->time_ms;
        search->elapsed_us = elapsed_us;
    }
    return true;
}

struct job_ending job_ending(struct analysis *analysis, const struct job *job)
{
    struct ending_search search = {analysis, job, {NULL, NULL, UNKNOWN}, 0, 0, 0};
    for (guint i = 0; !job->is_running && job->sources != 1U << SOURCE_SONAR && i < job->nodes->len; i++) {
        const struct job_node *part = &g_array_index(job->nodes, struct job_node, i);
        struct window window = job_time_on_node(job, part);
        window.from_ms = MAX(window.from_ms, job->totals.end_ms - LAST_MINUTES_MS);
        window.to_ms += SECOND_MS;
        records_walk(analysis, part->node, TOPIC_RUNS, KIND_RUN, window, consider_run, &search);
    }
    return search.found;
}

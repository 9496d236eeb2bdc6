#include "query/usage/walk.h"

#include "analysis/job_runs.h"
#include "analysis/job_summaries.h"

#define MJ_PER_KWH 3.6e9
/* A thinned job is found only by a window that has all of it. */
#define LONGEST_THINNED_JOB_MS (31 * DAY_MS)

struct window usage_reach(struct window window)
{
    return (struct window){MAX(0, window.from_ms - DAY_MS), MIN(TIME_MAX_MS, window.to_ms + 2 * HOUR_MS)};
}

const char *usage_project(const struct usage_part *part)
{
    const struct allocation *allocation = job_row_allocation(part->row);
    return allocation ? allocation_text(allocation, METRIC_ACCOUNT) : NULL;
}

struct job_walk {
    const struct split *split;
    usage_handler *handler;
    void *context;
    struct usage_part part;
    double allocated[RESOURCES]; /* at any time; may be NaN */
    bool is_measured[RESOURCES];
    struct window held; /* by Slurm, or else by its samples */
    double running;     /* the part of that in which it was not suspended */
};

static void find_allocated(struct job_walk *walk)
{
    struct job_facts *facts = job_row_facts(walk->part.row);
    bool is_given = facts->job->is_batch || facts->allocation;
    walk->allocated[RESOURCE_CPU] = is_given ? job_fact(facts, FACT_CPUS) : NAN;
    walk->allocated[RESOURCE_MEMORY] = is_given ? job_fact(facts, FACT_KIB) / KIB_PER_GIB : NAN;
    walk->allocated[RESOURCE_GPU] = job_fact(facts, FACT_IS_GPU_JOB) > 0 ? job_fact(facts, FACT_GPUS) : NAN;
}

static void find_held(struct job_walk *walk)
{
    const struct job *job = walk->part.row->job;
    const struct allocation *allocation = job_row_allocation(walk->part.row);
    struct window held = {job->totals.start_ms, job->totals.end_ms};
    if (allocation && allocation_has_begun(allocation))
        held = (struct window){
            allocation_time(allocation).from_ms,
            MAX(allocation_time(allocation).to_ms, allocation_has_ended(allocation) ? 0 : held.to_ms)};
    double suspended_ms = allocation ? (double)MAX(0, allocation_number(allocation, METRIC_SUSPENDED_MS)) : 0;
    walk->held = held;
    walk->running = fmax(0, 1 - suspended_ms / (double)MAX(1, held.to_ms - held.from_ms));
}

/* Each of Sonar's readings of a card or of memory stands for an interval, and the job may have run for less
 * than their sum. So that use is set against what it held in those same intervals. */
static bool goes_by_readings(const struct job *job, enum resource resource)
{
    return resource != RESOURCE_CPU && job->sources & 1U << SOURCE_SONAR;
}

static void hand_on_use(struct job_walk *walk, const GArray *shares)
{
    for (guint i = 0; i < shares->len; i++) {
        const struct job_share *share = &g_array_index(shares, struct job_share, i);
        struct usage_part part = walk->part;
        for (enum resource r = 0; r < RESOURCES; r++) {
            part.tally.of[TALLY_USED + r] = share->of[r] / HOUR_MS;
            walk->is_measured[r] = !isnan(share->of[r]);
            part.tally.of[TALLY_USED_OF_BOTH + r] = isnan(walk->allocated[r]) ? NAN : share->of[r] / HOUR_MS;
            if (walk->is_measured[r] && goes_by_readings(part.row->job, r))
                part.tally.of[TALLY_ALLOCATED_OF_BOTH + r] =
                    walk->allocated[r] * walk->running * share->of[SHARE_COVERED_MS] / HOUR_MS;
        }
        part.tally.of[TALLY_KWH] = share->of[SHARE_ENERGY_MJ] / MJ_PER_KWH;
        part.node = share->node;
        part.time_ms = MAX(share->period_ms, walk->split->window.from_ms);
        if (share->period_ms != UNKNOWN)
            walk->handler(walk->context, &part);
    }
}

/* The part of a job's time on which its use is known. What lies far from its samples was not idle, and
 * Sonar's CPU time is only what was gained between them. */
static struct window measured_part(const struct job *job, struct window whole)
{
    const struct totals *totals = &job->totals;
    int64_t near_ms = job->sources & 1U << SOURCE_SONAR ? 0 : HOUR_MS;
    return (struct window){totals->start_ms - whole.from_ms > near_ms ? totals->start_ms : whole.from_ms,
                           whole.to_ms - totals->end_ms > near_ms ? totals->end_ms : whole.to_ms};
}

/* Its nodes get equal parts. */
static void hand_on_allocation(struct job_walk *walk)
{
    const struct job *job = walk->part.row->job;
    const struct allocation *allocation = job_row_allocation(walk->part.row);
    struct window rest = walk->held;
    guint places = walk->split->is_by_node ? job->nodes->len : 1;
    const struct window measured = measured_part(job, rest);
    for (bool is_first = true; is_first || rest.from_ms < rest.to_ms; is_first = false) {
        int64_t length_ms = 0, period_ms = split_first_piece(walk->split, &rest, &length_ms);
        struct usage_part part = walk->part;
        double hours_per_ms = walk->running / HOUR_MS / places,
               hours = (double)MAX(0, length_ms) * hours_per_ms;
        int64_t measured_ms =
            MIN(rest.from_ms, measured.to_ms) - MAX(rest.from_ms - length_ms, measured.from_ms);
        double measured_hours = (double)MAX(0, measured_ms) * hours_per_ms;
        for (enum resource r = 0; r < RESOURCES; r++) {
            part.tally.of[TALLY_ALLOCATED + r] = walk->allocated[r] * hours;
            if (walk->is_measured[r] && !goes_by_readings(job, r))
                part.tally.of[TALLY_ALLOCATED_OF_BOTH + r] = walk->allocated[r] * measured_hours;
        }
        part.tally.of[TALLY_NODE_HOURS] = job->nodes->len * hours;
        part.tally.of[TALLY_JOBS_BEGUN] = is_first ? 1.0 / places : 0;
        part.wait_ms = is_first && allocation ? allocation_wait_ms(allocation) : NAN;
        part.time_ms = MAX(period_ms, walk->split->window.from_ms);
        for (guint n = 0; period_ms != UNKNOWN && n < places; n++) {
            part.node = walk->split->is_by_node ? g_array_index(job->nodes, struct job_node, n).node : NULL;
            walk->handler(walk->context, &part);
        }
    }
}

void usage_walk(const struct selection *selection, struct job_context *jobs, const struct split *split,
                usage_handler *handler, void *context)
{
    struct analysis *analysis = selection->analysis;
    struct window reach = usage_reach(split->window);
    if (reach.from_ms < catalog_thinned_before(analysis->catalog))
        reach = (struct window){MAX(0, reach.from_ms - LONGEST_THINNED_JOB_MS),
                                MIN(TIME_MAX_MS, reach.to_ms + LONGEST_THINNED_JOB_MS)};
    analysis_set_window(analysis, reach);
    struct scan_plan plan = selection_plan(selection, GROUP_BY_RULE);
    plan.keeps_jobs_whole = split->goes_by_time && !selection->filter.hosts;
    g_autoptr(JobList) list = jobs_gather(analysis, &plan, NULL);
    jobs_split_runs(list, &plan, jobs->site.book);
    jobs_add_unsampled(list, &selection->filter, jobs->site.book, selection->logs.is_used ? ALL_TIME : reach);
    g_autoptr(JobShares) shares = job_shares_find(list, &plan, split);
    for (guint i = 0; i < job_list_length(list); i++) {
        g_autoptr(JobRow) row = job_row_with(jobs, job_list_get(list, i));
        /* What a user has uploaded is in no total but their own. */
        if (row->job->nodes->len == 0 ||
            (selection->is_of_others && g_array_index(row->job->nodes, struct job_node, 0).node->is_uploaded))
            continue;
        struct job_walk walk = {split, handler, context, .part = {tally_unknown(), row, i + 1, NULL, 0, NAN}};
        g_autoptr(GArray) parts = job_shares_of(shares, i, row->job);
        find_allocated(&walk);
        find_held(&walk);
        hand_on_use(&walk, parts);
        if (!job_is_idle_session(row->job))
            hand_on_allocation(&walk);
    }
}

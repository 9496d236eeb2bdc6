#include "collect/memory_shares.h"

#include "base/order.h"
#include "model/metric.h"

#include <unistd.h>

enum {
    /* With less than this outside its largest process, a job's sum cannot be far wrong. */
    WORTH_SHARING_KIB = 16 << 10,
    /* Surveys take one part in this many of a core. What is not used is saved up. */
    BUDGET_SHARE = 100,
    FIRST_BUDGET_US = 200000,
    MOST_BUDGET_US = 1000000,
    /* A job is surveyed again when one part in this many of its memory may have changed hands. */
    TOLERATED_CHURN_SHARE = 100,
    KIB_PER_SURVEY_US = 80,
    SURVEY_US_PER_PROCESS = 40,
};

static int64_t resident_kib(const struct process *process)
{
    return MIN(MAX(0, process->now.resident_kib), INT32_MAX * INT64_C(1024)) +
           MIN(MAX(0, process->now.shared_kib), INT32_MAX * INT64_C(1024));
}

int64_t memory_share_kib(const struct process *process)
{
    if (process->share.shared_out_kib == UNKNOWN || process->now.resident_kib == UNKNOWN)
        return UNKNOWN;
    return MAX(0, resident_kib(process) - process->share.shared_out_kib);
}

static gint compare_jobs(gconstpointer a, gconstpointer b)
{
    const struct job_label *left = &(*(struct process *const *)a)->history.owner.job,
                           *right = &(*(struct process *const *)b)->history.owner.job;
    return left->id != right->id ? ORDER(left->id, right->id) : ORDER(left->birth_ms, right->birth_ms);
}

/* Until it is surveyed, a forked child holds what it got from its parent, and libraries are the same in all.
 */
static int64_t guess_shared_out(const struct process *process, const struct process *largest)
{
    int64_t shared_kib = process == largest ? 0 : MAX(0, process->now.shared_kib);
    if (!process->now.forked_without_exec || !process->parent)
        return shared_kib;
    return shared_kib + MAX(0, MIN(process->now.resident_kib, process->parent->now.resident_kib));
}

static void survey(const struct surveyor *surveyor, struct process *process, guint members)
{
    const struct process_reading *now = &process->now;
    struct process_share *share = &process->share;
    *share = (struct process_share){share->shared_out_kib,   now->resident_kib, now->resident_kib,
                                    MAX(0, now->shared_kib), now->minor_faults, members};
    struct cursor text;
    if (now->forked_without_exec && process_shares_address_space(surveyor->root, now->pid, now->parent_pid)) {
        share->shared_out_kib = resident_kib(process);
    } else if (details_read(surveyor->details, now->pid, "smaps_rollup", &text) &&
               keyed_number(text, "Pss:") != UNKNOWN) {
        share->shared_out_kib = MAX(0, resident_kib(process) - keyed_number(text, "Pss:"));
        /* Kernels before 5.3 do not tell this part. */
        share->inherited_kib =
            CLAMP(now->resident_kib - MAX(0, keyed_number(text, "Pss_Anon:")), 0, share->shared_out_kib);
    }
}

/* By its end or an exec. */
static bool has_let_go(struct sysroot *root, const struct process *process)
{
    struct cursor text;
    int64_t pages = 0;
    if (!process_read_file(root, process->now.pid, "statm", &text))
        return root->live;
    cursor_until(&text, ' ');
    return cursor_natural(&text, &pages) &&
           pages < resident_kib(process) / 2 / (sysconf(_SC_PAGESIZE) / 1024);
}

/* If one lets go of shared pages meanwhile, those that are read later have its part too, and the survey is
 * void. */
static void survey_job(const struct surveyor *surveyor, struct process *const *members, guint count,
                       int64_t tolerated_kib)
{
    g_autofree struct process_share *before = g_new(struct process_share, count);
    for (guint i = 0; i < count; i++) {
        before[i] = members[i]->share;
        survey(surveyor, members[i], count);
    }
    int64_t doubled_kib = 0;
    for (guint i = 0; i < count; i++)
        if (has_let_go(surveyor->root, members[i]))
            doubled_kib += MAX(before[i].shared_out_kib, members[i]->share.shared_out_kib);
    for (guint i = 0; i < count && doubled_kib > tolerated_kib; i++)
        members[i]->share = before[i];
}

/* How far its share can have moved since the survey. A page that is copied on writing changes no size, but is
 * a fault. */
static int64_t churn_kib(const struct process *process, guint members)
{
    const struct process_reading *now = &process->now;
    const struct process_share *share = &process->share;
    if (share->members == 0)
        return resident_kib(process);
    int64_t copied_kib =
        CLAMP(now->minor_faults - share->faults, 0, INT32_MAX) * (sysconf(_SC_PAGESIZE) / 1024);
    int64_t lost_members = share->members > members ? share->members - members : 0;
    return MIN(copied_kib + ABS(now->resident_kib - share->private_kib), share->inherited_kib) +
           MIN(ABS(MAX(0, now->shared_kib) - share->shared_kib), INT32_MAX) +
           share->shared_out_kib / share->members * lost_members;
}

/* False if it was worth a survey, and the budget had no room. */
static bool update_job(struct surveyor *surveyor, struct process *const *members, guint count)
{
    int64_t sum_kib = 0;
    const struct process *largest = members[0];
    for (guint i = 0; i < count; i++) {
        sum_kib += resident_kib(members[i]);
        largest = resident_kib(members[i]) > resident_kib(largest) ? members[i] : largest;
    }
    bool has_shares = surveyor->takes_all_jobs ||
                      sum_kib - resident_kib(largest) >= MAX(WORTH_SHARING_KIB, resident_kib(largest) / 50);
    bool has_changed = false;
    int64_t churn = 0;
    for (guint i = 0; i < count; i++) {
        bool is_new = has_shares && members[i]->share.shared_out_kib == UNKNOWN;
        has_changed = has_changed || is_new;
        if (is_new || !has_shares)
            members[i]->share = (struct process_share){
                .shared_out_kib = has_shares ? guess_shared_out(members[i], largest) : UNKNOWN};
        churn += has_shares ? churn_kib(members[i], count) : 0;
    }
    if (churn <= (surveyor->takes_all_jobs && has_changed ? 0 : sum_kib / TOLERATED_CHURN_SHARE))
        return true;
    /* A job that is as it was leaves half of the budget to one that changes. */
    int64_t cost_us = sum_kib / KIB_PER_SURVEY_US + count * SURVEY_US_PER_PROCESS;
    if (surveyor->left_us < cost_us * (has_changed ? 1 : 2))
        return false;
    int64_t before_us = g_get_monotonic_time();
    survey_job(surveyor, members, count, sum_kib / TOLERATED_CHURN_SHARE);
    surveyor->left_us -= g_get_monotonic_time() - before_us;
    return true;
}

void memory_shares_update(struct surveyor *surveyor, GPtrArray *living)
{
    int64_t now_us = g_get_monotonic_time();
    int64_t refill_us =
        surveyor->refilled_us ? (now_us - surveyor->refilled_us) / BUDGET_SHARE : FIRST_BUDGET_US;
    surveyor->left_us = MIN(surveyor->left_us + refill_us, MOST_BUDGET_US);
    surveyor->refilled_us = now_us;

    g_ptr_array_sort(living, compare_jobs);
    g_autoptr(GArray) starts = g_array_new(FALSE, FALSE, sizeof(guint));
    for (guint i = 0; i <= living->len; i++)
        if (i == 0 || i == living->len || compare_jobs(&living->pdata[i - 1], &living->pdata[i]) != 0)
            g_array_append_val(starts, i);

    bool all_served = true;
    for (guint turn = 0, jobs = starts->len - 1, first_job = surveyor->next_job; turn < jobs; turn++) {
        guint job = (first_job + turn) % jobs, start = g_array_index(starts, guint, job);
        bool served = update_job(surveyor, (struct process **)living->pdata + start,
                                 g_array_index(starts, guint, job + 1) - start);
        surveyor->next_job = all_served && !served ? job + (turn == 0) : surveyor->next_job;
        all_served = all_served && served;
    }
}

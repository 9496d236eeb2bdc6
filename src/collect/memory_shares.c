#include "collect/memory_shares.h"

#include "base/order.h"
#include "model/metric.h"

enum {
    /* With less than this outside its largest process, a job's sum cannot be far wrong. */
    WORTH_SHARING_KIB = 16 << 10,
    /* Surveys take one part in this many of a core. What is not used is saved up. */
    BUDGET_SHARE = 100,
    FIRST_BUDGET_US = 200000,
    MOST_BUDGET_US = 1000000,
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
    if (process->shared_out_kib == UNKNOWN || process->now.resident_kib == UNKNOWN)
        return UNKNOWN;
    return MAX(0, resident_kib(process) - process->shared_out_kib);
}

static gint compare_jobs(gconstpointer a, gconstpointer b)
{
    const struct job_label *left = &(*(struct process *const *)a)->job,
                           *right = &(*(struct process *const *)b)->job;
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

static void survey(struct sysroot *root, struct process *process)
{
    if (process->now.forked_without_exec &&
        process_shares_address_space(root, process->now.pid, process->now.parent_pid)) {
        process->shared_out_kib = resident_kib(process);
        return;
    }
    int64_t proportional_kib = process_read_proportional_kib(root, process->now.pid);
    if (proportional_kib != UNKNOWN)
        process->shared_out_kib = MAX(0, resident_kib(process) - proportional_kib);
}

/* False if it was worth a survey, and the budget had no room. */
static bool update_job(struct sysroot *root, struct process *const *members, guint count,
                       struct survey_budget *budget)
{
    int64_t sum_kib = 0;
    const struct process *largest = members[0];
    for (guint i = 0; i < count; i++) {
        sum_kib += resident_kib(members[i]);
        largest = resident_kib(members[i]) > resident_kib(largest) ? members[i] : largest;
    }
    bool has_shares = sum_kib - resident_kib(largest) >= MAX(WORTH_SHARING_KIB, resident_kib(largest) / 50);
    bool has_changed = false;
    for (guint i = 0; i < count; i++) {
        bool is_new = has_shares && members[i]->shared_out_kib == UNKNOWN;
        has_changed = has_changed || is_new;
        if (is_new || !has_shares)
            members[i]->shared_out_kib = has_shares ? guess_shared_out(members[i], largest) : UNKNOWN;
    }
    /* A job that is as it was leaves half of the budget to one that changes. */
    int64_t cost_us = sum_kib / KIB_PER_SURVEY_US + count * SURVEY_US_PER_PROCESS;
    if (!has_shares || budget->left_us < cost_us * (has_changed ? 1 : 2))
        return !has_shares;
    int64_t before_us = g_get_monotonic_time();
    for (guint i = 0; i < count; i++)
        survey(root, members[i]);
    budget->left_us -= g_get_monotonic_time() - before_us;
    return true;
}

void memory_shares_update(struct sysroot *root, const GPtrArray *processes, struct survey_budget *budget)
{
    int64_t now_us = g_get_monotonic_time();
    int64_t refill_us = budget->refilled_us ? (now_us - budget->refilled_us) / BUDGET_SHARE : FIRST_BUDGET_US;
    budget->left_us = MIN(budget->left_us + refill_us, MOST_BUDGET_US);
    budget->refilled_us = now_us;

    g_autoptr(GPtrArray) living = g_ptr_array_new();
    for (guint i = 0; i < processes->len; i++) {
        struct process *process = processes->pdata[i];
        if (!process->gone && process->now.resident_kib != UNKNOWN)
            g_ptr_array_add(living, process);
    }
    g_ptr_array_sort(living, compare_jobs);
    g_autoptr(GArray) starts = g_array_new(FALSE, FALSE, sizeof(guint));
    for (guint i = 0; i <= living->len; i++)
        if (i == 0 || i == living->len || compare_jobs(&living->pdata[i - 1], &living->pdata[i]) != 0)
            g_array_append_val(starts, i);

    bool all_served = true;
    for (guint turn = 0, jobs = starts->len - 1, first_job = budget->next_job; turn < jobs; turn++) {
        guint job = (first_job + turn) % jobs, start = g_array_index(starts, guint, job);
        bool served = update_job(root, (struct process **)living->pdata + start,
                                 g_array_index(starts, guint, job + 1) - start, budget);
        budget->next_job = all_served && !served ? job + (turn == 0) : budget->next_job;
        all_served = all_served && served;
    }
}

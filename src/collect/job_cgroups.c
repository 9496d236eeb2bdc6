#include "collect/job_cgroups.h"

#include "base/times.h"
#include "model/metric.h"

#include <unistd.h>

#define LONGEST_PROLOG_US (MINUTE_MS * 1000)

static guint cgroup_hash(gconstpointer key)
{
    const struct job_label *job = &((const struct job_cgroup *)key)->account.owner.job;
    return job->scheduler ? (guint)job->id : g_str_hash(job->name);
}

static gboolean cgroup_equal(gconstpointer left, gconstpointer right)
{
    return job_label_same_cgroup(&((const struct job_cgroup *)left)->account.owner.job,
                                 &((const struct job_cgroup *)right)->account.owner.job);
}

static void cgroup_free(gpointer cgroup)
{
    cgroup_directories_clear(&((struct job_cgroup *)cgroup)->directories);
    g_free(cgroup);
}

GHashTable *job_cgroups_new(void)
{
    return g_hash_table_new_full(cgroup_hash, cgroup_equal, cgroup_free, NULL);
}

struct job_cgroup *job_cgroups_find(GHashTable *cgroups, const struct job_label *job)
{
    return job_label_has_cgroup(job)
               ? g_hash_table_lookup(cgroups, &(struct job_cgroup){.account.owner.job = *job})
               : NULL;
}

struct job_cgroup *job_cgroups_add(GHashTable *cgroups, const struct job_account *account)
{
    struct job_cgroup *cgroup = g_new0(struct job_cgroup, 1);
    cgroup->account = *account;
    g_hash_table_add(cgroups, cgroup);
    return cgroup;
}

const struct job_label *job_cgroups_join(GHashTable *cgroups, struct sysroot *root,
                                         const struct process *process)
{
    struct job_label job = process->placement.job;
    struct job_cgroup *cgroup = job_cgroups_find(cgroups, &job);
    if (!cgroup) {
        job.id = job.scheduler ? job.id : process->now.pid;
        job.birth_ms = job.scheduler ? 0 : process->now.birth_ms;
        int64_t born_us = process->history.born_us;
        cgroup = job_cgroups_add(cgroups, &(struct job_account){{job, .uid = process->now.uid},
                                                                .alive_us = born_us,
                                                                .deficit_since_us = born_us});
    }
    if (!cgroup->is_found) {
        cgroup->is_found = cgroup_find(root, process->now.pid, &job, &cgroup->directories) ||
                           cgroup_find(root, process->history.first_parent_pid, &job, &cgroup->directories);
        job_cgroup_read(cgroup, root);
        /* A prolog may have run before the first process that is watched. It is taken to have had one core.
         */
        struct job_account *account = &cgroup->account;
        int64_t possible_us =
            root->live ? (time_since_boot_us() - account->deficit_since_us) * sysconf(_SC_NPROCESSORS_ONLN)
                       : INT64_MAX;
        if (account->explained_us == 0 && account->counter_us > possible_us)
            account->deficit_since_us =
                MAX(0, account->deficit_since_us - MIN(account->counter_us - possible_us, LONGEST_PROLOG_US));
    }
    return &cgroup->account.owner.job;
}

void job_cgroup_read(struct job_cgroup *cgroup, struct sysroot *root)
{
    struct job_account *account = &cgroup->account;
    cgroup->wants_reading = false;
    cgroup->exists = cgroup_read(root, &cgroup->directories, &cgroup->totals);
    cgroup->has_totals |= cgroup->exists;
    if (!cgroup->exists || cgroup->totals.cpu_us == UNKNOWN)
        return;
    /* The cgroup was made anew, as for a job that is requeued. All that was recorded may be of the new one.
     */
    if (cgroup->totals.cpu_us < account->counter_us)
        account->explained_us = MAX(cgroup->totals.cpu_us, account->explained_us - account->counter_us);
    account->counter_us = cgroup->totals.cpu_us;
}

int64_t job_cgroup_take_unexplained(struct job_cgroup *cgroup, int64_t now_us, int64_t *since_us)
{
    struct job_account *account = &cgroup->account;
    int64_t deficit_us = MAX(0, account->counter_us - account->explained_us);
    /* A child that has just ended may yet show in its parent's counter, so a deficit must last to count. */
    int64_t taken_us = !cgroup->has_members ? deficit_us : MIN(deficit_us, account->deficit_us);
    *since_us = account->deficit_since_us;
    account->deficit_since_us =
        account->deficit_us > 0 || deficit_us == 0 ? now_us : account->deficit_since_us;
    account->explained_us += taken_us;
    account->deficit_us = deficit_us - taken_us;
    return taken_us;
}

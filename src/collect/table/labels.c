/* Whether a process is recorded, and as whose. */
#include "collect/table/private.h"

#include "collect/children.h"
#include "collect/job_rule.h"
#include "collect/ledger.h"
#include "collect/node.h"

#include <unistd.h>

/* The members of a process group are started one after another, so they are near each other in the queue. */
#define GROUPMATE_SEARCH_STEPS 256

void table_queue(struct process_table *table, struct process *process)
{
    if (!process->is_pending)
        g_ptr_array_add(table->pending, process);
    process->is_pending = true;
}

static void classify(struct process_table *table, struct process *process)
{
    const struct policy *policy = table->policy;
    struct process_history *history = &process->history;
    /* A run is its user's job, even where the command goes through sudo. */
    int64_t uid = table_is_of_run(table) ? getuid() : process->now.uid;
    bool in_container = process->placement.in_container;
    process->is_watched = table_is_of_run(table) ||
                          (policy_watches(policy, uid, in_container) && !process->now.is_kernel_thread);
    if (process->is_watched) {
        process->needs_label |= uid != history->owner.uid;
        history->owner.uid = uid;
    } else if (history->is_sampled) {
        process->is_watched = policy_watches(policy, history->owner.uid, in_container);
    }
    /* What a helper starts stays in its process group. */
    bool is_our_helper =
        !table_is_of_run(table) && table->root->live &&
        (history->first_parent_pid == table->own_pid || child_is_ours((pid_t)process->now.group));
    history->is_summed |= !table_is_of_run(table) && process_matches(process, policy->summed_programs);
    history->is_sensitive =
        history->is_sensitive || is_our_helper || process_matches(process, policy->sensitive_programs) ||
        policy_hides_user(policy, table->users, uid) ||
        (process->is_watched && details_show_sensitive_script(table->details, policy, process));
}

static bool is_kin(const struct process *process, const struct process *other)
{
    return other && other != process && other->history.is_labelled &&
           other->history.owner.uid == process->history.owner.uid;
}

static const struct process *find_groupmate(const struct process_table *table, const struct process *process)
{
    int64_t group = process->now.group;
    if (group == UNKNOWN || group == process->now.pid ||
        (process->parent && process->parent->history.role == ROLE_PLAIN))
        return NULL;
    const struct process *leader = table_find(table, group);
    if (is_kin(process, leader) && leader->now.group == group)
        return leader;
    const GList *link = process->link.prev;
    for (int steps = 0; link && steps < GROUPMATE_SEARCH_STEPS; steps++, link = link->prev)
        if (((const struct process *)link->data)->now.group == group && is_kin(process, link->data))
            return link->data;
    return NULL;
}

/* A recorder takes its name after it has forked, so its command may have been labelled first. */
static void relabel_children(struct process_table *table, const struct process *parent)
{
    FOR_EACH_PROCESS (child, table)
        if (child->history.first_parent_pid == parent->now.pid && child != parent) {
            child->needs_label = true;
            table_queue(table, child);
        }
}

static void label(struct process_table *table, struct process *process, struct process *parent)
{
    struct process_history *history = &process->history;
    struct owner *owner = &history->owner;
    process->parent = is_kin(process, parent) ? parent : NULL;
    /* In the middle of an exec it has no arguments yet, so it is labelled again afterwards. */
    bool is_too_early = process->is_in_exec;
    /* An orphan keeps its job. */
    bool has_origin =
        !history->is_labelled || (parent && process->now.parent_pid == history->first_parent_pid);
    struct run_label own_run = run_of_recorder(&process->now);
    /* A recorder's helper has its name for a moment after the fork. */
    if (own_run.root && process->parent && process->parent->history.owner.run.root == own_run.root)
        own_run = process->parent->history.owner.run;
    int64_t root_before = owner->run.root;
    if (own_run.root || has_origin)
        owner->run = own_run.root      ? own_run
                     : process->parent ? process->parent->history.owner.run
                                       : table->scope.run;
    if (history->is_labelled && owner->run.root != root_before)
        relabel_children(table, process);
    if (table_is_of_run(table)) {
        owner->job = table->scope.job;
    } else if (job_label_has_cgroup(&process->placement.job)) {
        owner->job = history->is_sensitive ? process->placement.job
                                           : *job_cgroups_join(table->cgroups, table->root, process);
    } else if (!job_label_has_cgroup(&owner->job)) {
        /* What an interactive shell becomes by exec is still its job. */
        has_origin = has_origin && !(history->is_labelled &&
                                     (history->role == ROLE_SHELL || history->role == ROLE_PLAIN_SHELL));
        history->role = history->is_sensitive ? ROLE_PLAIN : role_of(table->details, process, &is_too_early);
        if (has_origin || own_run.root)
            owner->job = job_by_launcher(process, find_groupmate(table, process));
    }
    if (has_origin)
        history->heads_job = !process->parent || !job_label_equal(&owner->job, &parent->history.owner.job);

    bool launches_jobs =
        history->role == ROLE_LAUNCHER || history->role == ROLE_SHELL || history->role == ROLE_PLAIN_SHELL;
    if (launches_jobs && !history->is_labelled && table->sample_count == 0)
        ledger_write_off(process);
    history->is_labelled = true;
    process->needs_label = is_too_early;
}

/* A process that ended before it could be read is taken to have been where its parent is, and its user's. */
static void inherit(struct process *process, const struct process *parent)
{
    if (!process->has_placement)
        process->placement = parent->placement;
    if (process->now.uid == UNKNOWN) {
        process->now.uid = parent->now.uid;
        process->now.gid = parent->now.gid;
    }
    /* What a parent has become since the fork is nothing to its child. */
    process->history.is_sensitive |=
        parent->history.is_sensitive && (!process->saw_fork || !process->history.is_labelled);
}

void table_label_pending(struct process_table *table)
{
    for (guint i = 0; i < table->pending->len; i++) {
        struct process *process = table->pending->pdata[i];
        struct process *parent = table_find_parent(table, process, process->history.first_parent_pid);
        if (parent)
            inherit(process, parent);
        classify(table, process);
        if (process->is_watched && process->needs_label)
            label(table, process, parent);
        software_meet(table, process);
        if (process_is_recorded(process) && !process->end.is_gone) {
            details_read_launch(table->details, table->policy, process);
            traffic_meet(table->traffic, process);
        }
        process->is_pending = false;
    }
    g_ptr_array_set_size(table->pending, 0);
}

void process_table_set_policy(struct process_table *table, const struct policy *policy)
{
    table->policy = policy;
    g_autofree char *node = node_name(table->root);
    table->takes_census = policy_takes_census(policy, node);
    table->needs_search = true;
    FOR_EACH_PROCESS (process, table) {
        process_forget_launch(process);
        process->saw_fork = false;
        process->clock_ns = -1;
        table_queue(table, process);
    }
    table_label_pending(table);
}

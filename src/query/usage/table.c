#include "query/usage/table.h"

#include "base/order.h"
#include "model/commands.h"
#include "query/job_software.h"

const char *const usage_key_names[USAGE_BY_NOTHING] = {"user",        "project",    "cluster",   "partition",
                                                       "node",        "discipline", "framework", "task",
                                                       "application", "card",       "command"};

static guint group_hash(gconstpointer key)
{
    const struct usage_group *group = key;
    return (guint)hash_step((uintptr_t)group->name, (uint64_t)group->period_ms + (uintptr_t)group->cluster);
}

static gboolean group_equal(gconstpointer a, gconstpointer b)
{
    const struct usage_group *left = a, *right = b;
    return left->name == right->name && left->cluster == right->cluster &&
           left->period_ms == right->period_ms;
}

static void group_free(gpointer data)
{
    struct usage_group *group = data;
    g_hash_table_unref(group->users);
    g_hash_table_unref(group->projects);
    g_hash_table_unref(group->nodes);
    g_array_unref(group->waits_ms);
    g_free(group->sum);
    g_free(group);
}

struct usage_table *usage_table_new(enum usage_key key, enum period period)
{
    struct usage_table *table = g_new(struct usage_table, 1);
    *table = (struct usage_table){key, period, g_ptr_array_new_with_free_func(group_free),
                                  .by_name = g_hash_table_new(group_hash, group_equal)};
    return table;
}

void usage_table_free(struct usage_table *table)
{
    if (!table)
        return;
    g_hash_table_unref(table->by_name);
    g_ptr_array_unref(table->groups);
    g_free(table);
}

/* What the site says of a project goes before what its software suggests. */
static const char *discipline_of(const struct usage_part *part)
{
    const struct project *project = project_book_find(job_context_projects(part->row->context),
                                                      usage_project(part), part->row->job->totals.end_ms);
    return project && *project->discipline ? project->discipline : job_label(part->row, BY_DISCIPLINE);
}

static const char *name_of(enum usage_key key, const struct usage_part *part)
{
    struct job_row *row = part->row;
    switch (key) {
    case USAGE_BY_USER:
        return row->job->users->pdata[0];
    case USAGE_BY_PROJECT:
        return usage_project(part);
    case USAGE_BY_CLUSTER:
        return row->job->key.cluster;
    case USAGE_BY_PARTITION:
        return job_partition(job_row_facts(row));
    case USAGE_BY_DISCIPLINE:
        return discipline_of(part);
    case USAGE_BY_FRAMEWORK:
    case USAGE_BY_TASK:
    case USAGE_BY_APPLICATION:
        return job_label(row, key == USAGE_BY_TASK        ? BY_TASK
                              : key == USAGE_BY_FRAMEWORK ? BY_FRAMEWORK
                                                          : BY_APPLICATION);
    case USAGE_BY_COMMAND:
        return main_command(row->job->commands);
    case USAGE_BY_CARD:
        job_fact(job_row_facts(row), FACT_CARD_KIB);
        return job_fact(job_row_facts(row), FACT_IS_GPU_JOB) > 0 ? job_row_facts(row)->card_model : NULL;
    default:
        return NULL;
    }
}

const char *usage_home(const struct job_row *row)
{
    const char *const *shared = (const char *const *)row->context->site.settings->same_users;
    return g_strv_contains(shared, "*") || g_strv_contains(shared, row->job->key.cluster)
               ? NULL
               : row->job->key.cluster;
}

static struct usage_group *add_group(struct usage_table *table, struct usage_group wanted)
{
    struct usage_group *group = g_new(struct usage_group, 1);
    *group = wanted;
    group->tally = tally_unknown();
    group->users = g_hash_table_new(NULL, NULL);
    group->projects = g_hash_table_new(NULL, NULL);
    group->nodes = g_hash_table_new(NULL, NULL);
    group->waits_ms = g_array_new(FALSE, FALSE, sizeof(double));
    g_hash_table_add(table->by_name, group);
    g_ptr_array_add(table->groups, group);
    return group;
}

void usage_table_add_sum(struct usage_table *table, const struct usage_sum *sum)
{
    struct usage_group *group = add_group(table, (struct usage_group){.name = *sum->name ? sum->name : NULL,
                                                                      sum->cluster,
                                                                      table->period,
                                                                      sum->period_ms,
                                                                      (size_t)sum->jobs});
    memcpy(group->tally.of, sum->figures, sizeof sum->figures);
    group->sum = memcpy(g_new(struct usage_sum, 1), sum, sizeof *sum);
}

static struct usage_group *group_of(struct usage_table *table, const struct usage_part *part)
{
    if (part->job_number != table->job_number) {
        const char *name = name_of(table->key, part);
        table->job_number = part->job_number;
        table->name = name && *name ? analysis_name(part->row->analysis, name) : NULL;
        table->cluster = table->key == USAGE_BY_USER ? usage_home(part->row)
                         : table->key == USAGE_BY_PARTITION || table->key == USAGE_BY_NODE
                             ? part->row->job->key.cluster
                             : NULL;
    }
    struct usage_group wanted = {.name = table->key == USAGE_BY_NODE ? part->node->name : table->name,
                                 table->cluster,
                                 table->period,
                                 period_around(table->period, part->time_ms).from_ms};
    struct usage_group *group = g_hash_table_lookup(table->by_name, &wanted);
    return group ? group : add_group(table, wanted);
}

void usage_table_add(void *context, const struct usage_part *part)
{
    struct usage_table *table = context;
    struct usage_group *group = group_of(table, part);
    const struct job *job = part->row->job;
    tally_add(&group->tally, &part->tally);
    if (!isnan(part->wait_ms))
        g_array_append_val(group->waits_ms, part->wait_ms);
    if (group->last_job == part->job_number)
        return;
    group->last_job = part->job_number;
    group->jobs += !job_is_idle_session(job);
    g_hash_table_add(group->users, GSIZE_TO_POINTER(hash_step(hash_step(1, (uintptr_t)usage_home(part->row)),
                                                              (uintptr_t)job->users->pdata[0])));
    if (usage_project(part))
        g_hash_table_add(group->projects, (gpointer)usage_project(part));
    for (guint n = 0; n < job->nodes->len; n++)
        if (table->key != USAGE_BY_NODE || g_array_index(job->nodes, struct job_node, n).node == part->node)
            g_hash_table_add(group->nodes, g_array_index(job->nodes, struct job_node, n).node);
}

static gint compare_groups(gconstpointer a, gconstpointer b)
{
    const struct usage_group *left = *(struct usage_group *const *)a,
                             *right = *(struct usage_group *const *)b;
    int order = ORDER(left->period_ms, right->period_ms);
    order = order ? order : ORDER(fmax(0, right->tally.of[TALLY_USED]), fmax(0, left->tally.of[TALLY_USED]));
    order = order ? order : g_strcmp0(left->name, right->name);
    return order ? order : g_strcmp0(left->cluster, right->cluster);
}

void usage_table_sort(struct usage_table *table)
{
    g_ptr_array_sort(table->groups, compare_groups);
}

double usage_group_wait_ms(struct usage_group *group, double share)
{
    if (!group->is_sorted)
        g_array_sort(group->waits_ms, order_double);
    group->is_sorted = true;
    return group->waits_ms->len > 0 ? g_array_index(group->waits_ms, double,
                                                    (guint)fmax(0, ceil(share * group->waits_ms->len) - 1))
                                    : NAN;
}

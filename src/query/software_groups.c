#include "query/software_groups.h"

#include "base/order.h"

#include <inttypes.h>
#include <math.h>

/* The groups that the rows of one setup and user, in one part of the breakdown, go into. */
struct route {
    int64_t setup;
    const char *user, *part;
    GPtrArray *groups;
};

/* The groups in which a job is counted, for as long as it may go on. */
struct job_memory {
    struct software_row first;
    int64_t last_day_ms;
    GPtrArray *groups;
};

struct adding {
    struct analysis *analysis;
    struct census *census;
    struct namer *namer;
    const struct grouping *grouping;
    struct software_groups result;
    GHashTable *by_name, *routes, *jobs;
    GPtrArray *touched;
    int64_t day_ms;
    const char *month;
    size_t mark;
};

double charged_us_of(const struct software_row *row)
{
    const double *usage = row->usage;
    return fmax(0, !isnan(usage[USAGE_ALLOCATED_CORE_US]) ? usage[USAGE_ALLOCATED_CORE_US]
                   : !isnan(usage[USAGE_CPU_US])          ? usage[USAGE_CPU_US]
                                                          : usage[USAGE_CORE_US]);
}

struct software_group *software_group_new(struct software_name name)
{
    struct software_group *group = g_new(struct software_group, 1);
    *group = (struct software_group){name, .allocated_node_us = NAN, .last_day_ms = UNKNOWN,
                                     .users = g_hash_table_new(NULL, NULL),
                                     .binaries = g_hash_table_new(NULL, NULL)};
    for (int i = 0; i < USAGES; i++)
        group->usage[i] = NAN;
    return group;
}

void software_group_free(gpointer data)
{
    struct software_group *group = data;
    g_hash_table_unref(group->users);
    g_hash_table_unref(group->binaries);
    g_free(group);
}

struct group_key {
    struct software_name name;
    const char *part;
};

static guint key_hash(gconstpointer data)
{
    const struct group_key *key = data;
    return (guint)hash_step(
        hash_step(hash_step((uintptr_t)key->name.name, (uintptr_t)key->part), (uintptr_t)key->name.version),
        (uintptr_t)key->name.path);
}

static gboolean key_equal(gconstpointer left, gconstpointer right)
{
    return memcmp(left, right, sizeof(struct group_key)) == 0;
}

static guint route_hash(gconstpointer data)
{
    const struct route *route = data;
    return (guint)hash_step(hash_step((uint64_t)route->setup, (uintptr_t)route->user),
                            (uintptr_t)route->part);
}

static gboolean route_equal(gconstpointer left, gconstpointer right)
{
    return memcmp(left, right, offsetof(struct route, groups)) == 0;
}

static void route_free(gpointer route)
{
    g_ptr_array_unref(((struct route *)route)->groups);
    g_free(route);
}

static guint job_hash(gconstpointer data)
{
    const struct software_row *row = data;
    return (guint)hash_step(hash_step(1, (uint64_t)row->job), (uint64_t)row->job_part);
}

static gboolean job_equal(gconstpointer a, gconstpointer b)
{
    const struct software_row *left = a, *right = b;
    return left->job == right->job && left->job_part == right->job_part &&
           left->is_batch == right->is_batch && left->cluster == right->cluster &&
           (left->is_batch || left->node == right->node);
}

static void job_memory_free(gpointer job)
{
    g_ptr_array_unref(((struct job_memory *)job)->groups);
    g_free(job);
}

static const char *part_of(struct adding *adding, const struct software_row *row, int64_t *order)
{
    enum breakdown breakdown = adding->grouping->breakdown;
    if (breakdown == PER_USER || breakdown == PER_PROJECT)
        return breakdown == PER_USER ? row->user : *row->project ? row->project : NULL;
    if (breakdown != PER_SIZE)
        return breakdown == PER_MONTH ? adding->month : NULL;
    for (*order = 1; *order < MIN(row->tasks, INT32_MAX);)
        *order *= 2;
    char size[48];
    if (*order <= 2)
        g_snprintf(size, sizeof size, "%" PRId64, *order);
    else
        g_snprintf(size, sizeof size, "%" PRId64 "-%" PRId64, *order / 2 + 1, *order);
    return analysis_name(adding->analysis, size);
}

static struct software_group *group_for(struct adding *adding, const struct software_name *name,
                                        const char *part, int64_t part_order)
{
    const struct grouping *grouping = adding->grouping;
    struct group_key key = {*name, part};
    key.name.path = grouping->tells_paths_apart ? name->path : NULL;
    struct software_group *group = g_hash_table_lookup(adding->by_name, &key);
    if (!group) {
        group = software_group_new(*name);
        group->part = part;
        group->part_order = part_order;
        struct group_key *copy = g_new(struct group_key, 1);
        *copy = key;
        g_hash_table_insert(adding->by_name, copy, group);
        g_ptr_array_add(adding->result.groups, group);
    }
    if (!group->objection && !grouping->is_by_user &&
        (group->name.path != name->path || g_hash_table_size(group->users) == 0))
        group->objection = namer_objection(adding->namer, grouping->dimension, name);
    group->name.path = group->name.path == name->path ? name->path : NULL;
    return group;
}

static bool takes_setup(struct adding *adding, const struct setup *setup)
{
    const struct grouping *grouping = adding->grouping;
    return filter_takes_command(grouping->filter, setup->parts[SETUP_NAME] ? setup->parts[SETUP_NAME] : "") &&
           (!grouping->used || namer_uses(adding->namer, setup, grouping->used, grouping->is_by_user)) &&
           (!grouping->takes_only_unwanted || namer_names(adding->namer, setup, BY_UNWANTED, NULL)->len > 0);
}

static const GPtrArray *groups_of(struct adding *adding, const struct software_row *row)
{
    const struct grouping *grouping = adding->grouping;
    int64_t order = 0;
    struct route key = {row->setup, row->user, part_of(adding, row, &order), NULL},
                 *route = g_hash_table_lookup(adding->routes, &key);
    if (route)
        return route->groups;
    key.groups = g_ptr_array_new();
    *(route = g_new(struct route, 1)) = key;
    g_hash_table_add(adding->routes, route);
    const struct setup *setup = census_setup(adding->census, row->setup);
    if (!takes_setup(adding, setup))
        return route->groups;
    const struct software_name user = {row->user, .path = NULL};
    const GArray *names =
        grouping->is_by_user ? NULL : namer_names(adding->namer, setup, grouping->dimension, row->user);
    size_t mark = ++adding->mark;
    for (guint i = 0; i < (names ? names->len : 1); i++) {
        const struct software_name *name = names ? &g_array_index(names, struct software_name, i) : &user;
        struct software_group *group = !grouping->takes_name || grouping->takes_name(grouping->context, name)
                                           ? group_for(adding, name, key.part, order)
                                           : NULL;
        if (!group || group->row_mark == mark)
            continue;
        group->row_mark = mark;
        g_hash_table_add(group->users, (gpointer)row->user);
        g_hash_table_add(group->binaries,
                         (gpointer)(setup->parts[SETUP_BINARY] ? setup->parts[SETUP_BINARY]
                                                               : setup->parts[SETUP_PROGRAM]));
        g_ptr_array_add(route->groups, group);
    }
    return route->groups;
}

static void add_row(struct software_group *group, const struct software_row *row, double weight)
{
    const double *usage = row->usage;
    for (int i = 0; i < USAGES; i++)
        group->usage[i] =
            i == USAGE_NODE_US ? group->usage[i] : usage_sum(group->usage[i], usage[i] * weight);
    group->day_node_us += fmax(0, usage[USAGE_NODE_US]) * weight;
    if (row->is_batch && *row->node)
        group->allocated_node_us = usage_sum(group->allocated_node_us, usage[USAGE_JOB_US]);
    if (row->tasks > 1) {
        group->mpi_runs += fmax(0, usage[USAGE_RUNS]) * weight;
        group->mpi_core_us += fmax(0, usage[USAGE_CORE_US]) * weight;
    }
    group->charged_us += charged_us_of(row) * weight;
    group->threads = MAX(group->threads, row->threads);
    group->tasks = MAX(group->tasks, row->tasks);
    group->last_day_ms = MAX(group->last_day_ms, row->day_ms);
}

static gboolean is_over(gpointer job, gpointer value, gpointer day_ms)
{
    (void)value;
    return ((const struct job_memory *)job)->last_day_ms + 2 * DAY_MS < *(const int64_t *)day_ms;
}

static void go_to_day(struct adding *adding, int64_t day_ms)
{
    g_autoptr(GString) month = g_string_new(NULL);
    time_append(month, "%Y-%m", day_ms);
    adding->month = analysis_name(adding->analysis, month->str);
    adding->day_ms = day_ms;
    g_hash_table_foreach_remove(adding->jobs, is_over, &day_ms);
}

/* Counts the job in the groups that it has touched today, unless it is counted there already. */
static void count_job(struct adding *adding, const struct software_row *first, double job_us)
{
    struct job_memory *job = g_hash_table_lookup(adding->jobs, first);
    if (!job) {
        *(job = g_new(struct job_memory, 1)) =
            (struct job_memory){*first, 0, g_ptr_array_sized_new(adding->touched->len)};
        g_hash_table_add(adding->jobs, job);
    }
    job->last_day_ms = first->day_ms;
    size_t mark = ++adding->mark;
    for (guint i = 0; i < job->groups->len; i++)
        ((struct software_group *)job->groups->pdata[i])->job_mark = mark;
    for (guint i = 0; i < adding->touched->len; i++) {
        struct software_group *group = adding->touched->pdata[i];
        /* Programs that ran side by side held the node once. */
        group->usage[USAGE_NODE_US] =
            usage_sum(group->usage[USAGE_NODE_US], fmin(group->day_node_us, job_us));
        group->day_node_us = 0;
        if (group->job_mark == mark)
            continue;
        group->jobs++;
        g_ptr_array_add(job->groups, group);
    }
}

static void add_job_day(void *context, const struct software_row *rows, size_t count)
{
    struct adding *adding = context;
    const struct grouping *grouping = adding->grouping;
    if (rows->day_ms != adding->day_ms)
        go_to_day(adding, rows->day_ms);
    size_t mark = ++adding->mark;
    double job_us = 0;
    g_ptr_array_set_size(adding->touched, 0);
    for (const struct software_row *row = rows; row < rows + count; row++) {
        double weight = grouping->is_unweighted ? 1 : row->weight;
        job_us += fmax(0, row->usage[USAGE_JOB_US]) * weight;
        adding->result.all_charged_us += charged_us_of(row) * weight;
        if (!filter_takes_user(grouping->filter, NULL, row->user,
                               (struct batch_job){row->cluster, row->is_batch ? row->job : 0}) ||
            !filter_takes_job(grouping->filter, row->job))
            continue;
        adding->result.all_rows++;
        const GPtrArray *groups =
            (row->tasks > 1 ? grouping->takes_mpi : grouping->takes_serial) ? groups_of(adding, row) : NULL;
        for (guint i = 0; groups && i < groups->len; i++) {
            struct software_group *group = groups->pdata[i];
            add_row(group, row, weight);
            if (group->day_mark != mark)
                g_ptr_array_add(adding->touched, group);
            group->day_mark = mark;
        }
    }
    if (adding->touched->len > 0)
        count_job(adding, rows, job_us);
}

static int order_names(const struct software_name *left, const struct software_name *right, bool by_path)
{
    int order = strcmp(left->name, right->name);
    order = order ? order : g_strcmp0(left->version, right->version);
    order = order ? order : g_strcmp0(left->kind, right->kind);
    return order || !by_path ? order : g_strcmp0(left->path, right->path);
}

static gint compare_groups(gconstpointer a, gconstpointer b, gpointer context)
{
    const struct grouping *grouping = context;
    const struct software_group *left = *(struct software_group *const *)a,
                                *right = *(struct software_group *const *)b;
    int order = ORDER(right->name_charged_us, left->name_charged_us);
    order = order ? order : order_names(&left->name, &right->name, grouping->tells_paths_apart);
    order = order ? order : ORDER(left->part_order, right->part_order);
    order = order || grouping->breakdown == PER_MONTH ? order : ORDER(right->charged_us, left->charged_us);
    return order ? order : g_strcmp0(left->part, right->part);
}

static void rank(GPtrArray *all, const struct grouping *grouping)
{
    struct software_group **groups = (struct software_group **)all->pdata;
    g_ptr_array_sort_with_data(all, compare_groups, (gpointer)grouping);
    for (guint first = 0, end = 0; first < all->len; first = end) {
        double sum_us = 0;
        for (; end < all->len &&
               order_names(&groups[first]->name, &groups[end]->name, grouping->tells_paths_apart) == 0;
             end++)
            sum_us += groups[end]->charged_us;
        for (guint i = first; i < end; i++)
            groups[i]->name_charged_us = sum_us;
    }
    g_ptr_array_sort_with_data(all, compare_groups, (gpointer)grouping);
}

struct software_groups software_groups_find(struct analysis *analysis, struct census *census,
                                            struct namer *namer, const struct grouping *grouping)
{
    g_autoptr(GHashTable) by_name = g_hash_table_new_full(key_hash, key_equal, g_free, NULL),
                          routes = g_hash_table_new_full(route_hash, route_equal, route_free, NULL);
    g_autoptr(GHashTable) jobs = g_hash_table_new_full(job_hash, job_equal, job_memory_free, NULL);
    g_autoptr(GPtrArray) touched = g_ptr_array_new();
    struct adding adding = {
        analysis, census, namer, grouping, {g_ptr_array_new_with_free_func(software_group_free), 0, 0},
        by_name,  routes, jobs,  touched,  UNKNOWN,
        NULL,     0};
    census_walk(census, grouping->filter, add_job_day, &adding);
    rank(adding.result.groups, grouping);
    return adding.result;
}

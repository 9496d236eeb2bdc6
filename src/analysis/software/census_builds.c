/* Finds the record of a build by its id. */
#include "analysis/software/census_private.h"

static void build_free(gpointer build)
{
    build_clear(build);
    g_free(build);
}

static bool take_build(void *builds, const struct record_ref *record)
{
    struct build *build = g_new(struct build, 1);
    *build = (struct build){.user = g_strdup(ref_text(record, METRIC_USER)), .time_ms = record->time_ms};
    for (int i = 0; i < BUILD_PARTS; i++)
        build->parts[i] = g_strdup(ref_text(record, build_metrics[i]));
    g_ptr_array_add(builds, build);
    return true;
}

GPtrArray *census_read_builds(struct census *census, struct node_day day)
{
    GPtrArray *builds = g_ptr_array_new_with_free_func(build_free);
    const GPtrArray *nodes = g_hash_table_lookup(census->namesakes, day.node);
    for (guint i = 0; nodes && i < nodes->len; i++)
        records_walk(census->analysis, nodes->pdata[i], TOPIC_SOFTWARE, KIND_BUILD,
                     (struct window){day.day_ms, day.day_ms + DAY_MS - 1}, take_build, builds);
    return builds;
}

struct builds_of_id {
    GPtrArray *all;
    bool has_asked_summaries;
};

static void builds_of_id_free(gpointer known)
{
    g_ptr_array_unref(((struct builds_of_id *)known)->all);
    g_free(known);
}

static struct builds_of_id *builds_of(struct census *census, const char *id)
{
    struct builds_of_id *known = g_hash_table_lookup(census->builds, id);
    if (!known) {
        *(known = g_new(struct builds_of_id, 1)) =
            (struct builds_of_id){g_ptr_array_new_with_free_func(build_free), false};
        g_hash_table_insert(census->builds, g_strdup(id), known);
    }
    return known;
}

static void read_unsummarised(struct census *census)
{
    census->builds = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, builds_of_id_free);
    g_autoptr(GArray) days = day_set_list(census->from_blocks);
    for (guint d = 0; d < days->len; d++) {
        g_autoptr(GPtrArray) builds = census_read_builds(census, g_array_index(days, struct node_day, d));
        g_ptr_array_set_free_func(builds, NULL);
        for (guint i = 0; i < builds->len; i++) {
            const char *id = ((struct build *)builds->pdata[i])->parts[BUILD_ID];
            g_ptr_array_add(builds_of(census, id ? id : "")->all, builds->pdata[i]);
        }
    }
}

/* The latest to a path is what is there now. Of any others, the earliest is the original. */
static bool is_likelier(const struct build *one, const struct build *other, const char *path,
                        const char *owner)
{
    bool has_path = g_strcmp0(one->parts[BUILD_PATH], path) == 0,
         has_owner = g_strcmp0(one->user, owner) == 0;
    if (has_path != (g_strcmp0(other->parts[BUILD_PATH], path) == 0))
        return has_path;
    if (has_owner != (g_strcmp0(other->user, owner) == 0))
        return has_owner;
    return one->time_ms == other->time_ms ? g_strcmp0(one->user, other->user) < 0
                                          : has_path == (one->time_ms > other->time_ms);
}

const struct build *census_build(struct census *census, const char *id, const char *path, const char *owner)
{
    if (!census->builds)
        read_unsummarised(census);
    struct builds_of_id *known = builds_of(census, id);
    GError *failure = NULL;
    if (!known->has_asked_summaries && census->analysis->uses_summaries)
        software_builds_get(catalog_database(census->analysis->catalog), id, known->all, &failure);
    catalog_note_failure(census->analysis->catalog, failure);
    known->has_asked_summaries = true;
    const struct build *best = NULL;
    for (guint i = 0; i < known->all->len; i++)
        best = !best || is_likelier(known->all->pdata[i], best, path, owner) ? known->all->pdata[i] : best;
    return best;
}

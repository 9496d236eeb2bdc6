/* Whether anyone else was kept waiting, and where the work would fit better. */
#include "query/alerts/survey_private.h"

#include "base/hostlist.h"
#include "base/text.h"

/* A scheduler takes a moment even when there is room. */
#define NOTICEABLE_WAIT_MS (10 * MINUTE_MS)

int64_t others_on_host(const struct survey *survey, const struct node *node, struct window time)
{
    const struct host_notes *notes = g_hash_table_lookup(survey->hosts, node);
    int64_t most = notes ? 0 : UNKNOWN;
    for (guint i = 0; notes && i < notes->crowds->len; i++) {
        const struct crowd *crowd = &g_array_index(notes->crowds, struct crowd, i);
        if (crowd->time.from_ms <= time.to_ms && crowd->time.to_ms >= time.from_ms)
            most = MAX(most, crowd->users - 1);
    }
    return most;
}

int64_t others_in_queue(struct survey *survey, const struct allocation *allocation)
{
    if (!survey->waiters) {
        survey->waiters = book_list(survey->jobs->site.book);
        for (guint i = survey->waiters->len; i-- > 0;) {
            struct window wait = allocation_waiting(survey->waiters->pdata[i]);
            if (wait.from_ms < 0 || wait.to_ms - wait.from_ms < NOTICEABLE_WAIT_MS)
                g_ptr_array_remove_index_fast(survey->waiters, i);
        }
    }
    g_autoptr(GHashTable) users = g_hash_table_new(NULL, NULL);
    struct window time = allocation_time(allocation);
    for (guint i = 0; i < survey->waiters->len; i++) {
        const struct allocation *other = survey->waiters->pdata[i];
        struct window wait = allocation_waiting(other);
        if (other->user != allocation->user && other->cluster == allocation->cluster &&
            allocation_text(other, METRIC_PARTITION) == allocation_text(allocation, METRIC_PARTITION) &&
            MIN(wait.to_ms, time.to_ms) - MAX(wait.from_ms, time.from_ms) >= NOTICEABLE_WAIT_MS)
            g_hash_table_add(users, (gpointer)other->user);
    }
    return g_hash_table_size(users);
}

static double card_kib_of(const struct node_type *type)
{
    return type->capacity.cards > 0 ? type->capacity.gpu_memory_gib * KIB_PER_GIB / type->capacity.cards : 0;
}

static bool holds(const struct node_type *type, const struct need *need)
{
    const struct capacity *node = &type->capacity;
    double nodes = need->spans_nodes ? type->hosts->len : 1;
    return !(need->cpus > node->cores * nodes) && !(need->kib > node->memory_gib * KIB_PER_GIB * nodes) &&
           (need->gpus > 0 ? need->gpus <= node->cards * nodes && !(need->card_kib > card_kib_of(type))
                           : node->cards == 0);
}

static GPtrArray *hosts_for_work(const struct survey *survey, const struct node_type *type)
{
    GPtrArray *hosts = g_ptr_array_new();
    for (guint i = 0; i < type->hosts->len; i++)
        if (!hostlist_any_matches(survey->jobs->site.settings->login_nodes, type->hosts->pdata[i]))
            g_ptr_array_add(hosts, type->hosts->pdata[i]);
    return hosts;
}

const char *better_place(const struct survey *survey, const struct node *node, const struct need *need,
                         bool needs_queue)
{
    const struct node_types *types = job_site_types(&survey->jobs->site);
    const struct node_type *own = node_types_of_hosts(types, node->cluster, node->short_name), *best = NULL;
    bool leaves_login_node = hostlist_any_matches(survey->jobs->site.settings->login_nodes, node->name);
    for (guint t = 0; t < types->all->len; t++) {
        const struct node_type *type = types->all->pdata[t];
        if ((type == own && !leaves_login_node) || !holds(type, need) ||
            (needs_queue && type->partitions->len == 0) || (best && card_kib_of(type) >= card_kib_of(best)))
            continue;
        g_autoptr(GPtrArray) usable = hosts_for_work(survey, type);
        best = usable->len > 0 ? type : best;
    }
    if (!best)
        return "";
    g_autoptr(GPtrArray) hosts = hosts_for_work(survey, best);
    g_autofree char *names =
        best->partitions->len > 0 ? names_join(best->partitions) : hostlist_compress(hosts, true);
    g_autofree char *text = g_strconcat(best->partitions->len > 0 ? "partition " : "", names,
                                        *best->cluster ? " of " : "", best->cluster, NULL);
    return g_intern_string(text);
}

#include "query/runs_follow.h"

#include "query/answer.h"
#include "query/run_row.h"

#include <inttypes.h>

enum {
    PAUSE_MS = 500,
    /* Following takes at most one part in this many of a core. */
    CPU_BUDGET = 10,
    /* A node's runs come nearly in the order of their ends. Without events, an end is one sample old. */
    DISORDER_MS = 10 * MINUTE_MS,
    /* A run waits this long for its files to be read. */
    SETUP_PATIENCE_MS = 8 * SECOND_MS,
    /* Two sources time one process a little differently. */
    SAME_START_MS = 2 * SECOND_MS,
};

struct told_run {
    int64_t start_ms, end_ms;
};

struct followed_node {
    int64_t latest_ms;
    GHashTable *told; /* struct told_run, by what else tells runs apart */
};

struct following {
    int64_t since_ms;
    GHashTable *nodes; /* by "NAME CLUSTER" */
    /* Of one look: */
    const struct answer *answer;
    struct census *census;
};

static void followed_node_free(gpointer node)
{
    g_hash_table_unref(((struct followed_node *)node)->told);
    g_free(node);
}

static struct followed_node *followed(struct following *following, const struct node *node)
{
    g_autofree char *key = g_strconcat(node->short_name, " ", node->cluster, NULL);
    struct followed_node *known = g_hash_table_lookup(following->nodes, key);
    if (!known) {
        *(known = g_new(struct followed_node, 1)) =
            (struct followed_node){0, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
        g_hash_table_insert(following->nodes, g_steal_pointer(&key), known);
    }
    return known;
}

static gboolean ended_before(gpointer key, gpointer run, gpointer time_ms)
{
    (void)key;
    return ((const struct told_run *)run)->end_ms + SAME_START_MS < *(const int64_t *)time_ms;
}

/* Each node has its own, so that one whose records come late misses nothing. */
static int64_t ended_since(void *context, const struct node *node)
{
    struct following *following = context;
    struct followed_node *known = followed(following, node);
    int64_t since_ms = MAX(following->since_ms, known->latest_ms - DISORDER_MS);
    g_hash_table_foreach_remove(known->told, ended_before, &since_ms);
    return since_ms;
}

static char *key_of(const struct run *run, int64_t start_step)
{
    const char *other = run_text(run, METRIC_PATH) ? run_text(run, METRIC_PATH) : run_text(run, METRIC_SETUP);
    int64_t id = MAX(run_number(run, METRIC_PID), run_number(run, METRIC_THREAD_ID));
    return id > 0 ? g_strdup_printf("%" PRId64 " %" PRId64, id,
                                    MAX(0, run->start_ms) / SAME_START_MS + start_step)
                  : g_strdup_printf("%" PRId64 " %" PRId64 " %s", run_number(run, METRIC_JOB),
                                    run->best.time_ms, other ? other : "");
}

static void take_run(void *context, const struct run *run)
{
    struct following *following = context;
    const struct request *request = following->answer->request;
    struct followed_node *node = followed(following, run->best.node);
    for (int64_t step = -1; step <= 1; step++) {
        g_autofree char *key = key_of(run, step);
        if (g_hash_table_contains(node->told, key))
            return;
    }
    if (!run_has_ended(run) ||
        (run_text(run, METRIC_SETUP) && request->now_ms - run->best.time_ms < SETUP_PATIENCE_MS &&
         !census_setup_of_run(following->census, run)))
        return;
    struct told_run *told = g_new(struct told_run, 1);
    *told = (struct told_run){run->start_ms, run->best.time_ms};
    g_hash_table_insert(node->told, key_of(run, 0), told);
    node->latest_ms = MAX(node->latest_ms, MIN(run->best.time_ms, request->now_ms));
    struct run_row row = {*run, .census = following->census};
    if (run_is_chosen(request->options, run) && answer_takes(following->answer, &row))
        answer_row(following->answer, &row);
    run_row_clear_texts(&row);
}

static bool look(struct following *following, const struct request *request,
                 const struct selection_defaults *defaults, GError **error)
{
    g_auto(Answer) answer = {0};
    g_auto(Selection) selection = {0};
    if (!answer_prepare(&answer, request, error) || !selection_parse(&selection, request, defaults, error))
        return false;
    if (following->since_ms == UNKNOWN)
        following->since_ms =
            options_has(request->options, "from") ? selection.window.from_ms : request->now_ms;
    selection.window = (struct window){following->since_ms, TIME_MAX_MS};
    if (!selection_open(&selection, 0, error))
        return false;
    if (answer.layout.has_default_fields)
        layout_set_fields(&answer.layout, answer.fields, "all");
    answer.layout.format = FORMAT_TYPED_JSON;
    answer.layout.controls |= CONTROL_LINES;
    g_autoptr(Census) census = census_new(selection.analysis);
    following->answer = &answer;
    following->census = census;
    answer_begin(&answer);
    answer_section(&answer, NULL);
    runs_find(selection.analysis,
              &(struct run_search){&selection.filter, options_flag(request->options, "threads"), false,
                                   take_run, following, ended_since});
    answer_end(&answer);
    following->answer = NULL;
    return true;
}

bool runs_follow(const struct request *request, const struct selection_defaults *defaults, GError **error)
{
    for (const char *const *option = (const char *const[]){"sort", "tree", "running", "to", NULL}; *option;
         option++)
        if (options_has(request->options, *option))
            return fail_conflict(error, *option, "follow");
    g_autoptr(GHashTable) nodes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, followed_node_free);
    struct following following = {UNKNOWN, nodes, NULL, NULL};
    struct request again = *request;
    bool has_looked = look(&following, &again, defaults, error);
    again.warner = NULL;
    while (has_looked && !*request->failure && request->sink->is_open(request->sink->context)) {
        g_usleep((gulong)CLAMP((time_now() - again.now_ms) * CPU_BUDGET, PAUSE_MS, MINUTE_MS) * 1000);
        again.now_ms = time_now();
        has_looked = look(&following, &again, defaults, error);
    }
    return has_looked;
}

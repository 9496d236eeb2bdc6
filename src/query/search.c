/* jobsight search: clusters, nodes, jobs, users and programs, by a part of their names. */
#include "analysis/activity_summaries.h"
#include "analysis/job_summaries.h"
#include "base/text.h"
#include "model/commands.h"
#include "query/answer.h"
#include "query/job_row.h"

#include <inttypes.h>

enum {
    MOST_OF_KIND = 6,
    /* Names are in the scheduler's records, which are read only for the latest jobs. */
    MOST_NAMED_JOBS = 2000,
};

/* So far back from the latest sample. One person's jobs are few. */
#define OWN_REACH_MS (90 * DAY_MS)
#define OTHERS_REACH_MS WEEK_MS

enum kind {
    CLUSTER,
    NODE,
    USER,
    PROGRAM,
    JOB,
    KINDS,
};

/* Texts are interned, and may be NULL. */
struct match {
    const char *kind, *name, *cluster, *host, *about;
};

struct search {
    char *wanted; /* case-folded */
    GArray *matches[KINDS];
    GHashTable *tried[KINDS]; /* names, by address */
};

#define AT(member) ((int)offsetof(struct match, member))

static const struct field_spec fields[] = {
    {"kind", KIND_TEXT, get_member_name, AT(kind), 0, "cluster, node, user, program or job"},
    {"name", KIND_TEXT, get_member_name, AT(name), 0, "Its name, or a job's id"},
    {"cluster", KIND_TEXT, get_member_name, AT(cluster), 0, "Of a node or a job"},
    {"host", KIND_TEXT, get_member_name, AT(host), 0,
     "Of a job outside the queue, whose id is its host's own"},
    {"about", KIND_TEXT, get_member_name, AT(about), 0, "A job's name and user"},
    {0},
};

static const struct field_alias aliases[] = {{"default", "kind,name,cluster,host,about"}, {0}};

static bool has_wanted(const struct search *search, const char *name)
{
    g_autofree char *folded =
        name && !g_str_is_ascii(name) && g_utf8_validate(name, -1, NULL) ? g_utf8_casefold(name, -1) : NULL;
    return name && strcasestr(folded ? folded : name, search->wanted);
}

/* One that is just what was typed goes first, however many there are. */
static void add(struct search *search, enum kind kind, struct match match)
{
    static const char *const names[KINDS] = {"cluster", "node", "user", "program", "job"};
    GArray *matches = search->matches[kind];
    bool is_exact = g_ascii_strcasecmp(match.name, search->wanted) == 0;
    if (!is_exact && matches->len == MOST_OF_KIND)
        return;
    match = (struct match){names[kind], g_intern_string(match.name), match.cluster,
                           g_intern_string(match.host), g_intern_string(match.about)};
    g_array_insert_val(matches, is_exact ? 0 : matches->len, match);
    g_array_set_size(matches, MIN(matches->len, MOST_OF_KIND));
}

static void try_name(struct search *search, enum kind kind, const char *name)
{
    if (g_hash_table_add(search->tried[kind], (gpointer)name) && has_wanted(search, name))
        add(search, kind, (struct match){.name = name});
}

/* Returns the time of the latest sample. Some nodes stand for all. */
static int64_t search_nodes(struct search *search, const struct selection *selection)
{
    const GPtrArray *nodes = selection->analysis->nodes;
    int64_t latest_ms = 0;
    for (guint i = 0; i < nodes->len; i++) {
        const struct node *node = nodes->pdata[i];
        if (!filter_takes_node(&selection->filter, node))
            continue;
        if (node->sources && (!latest_ms || i % (nodes->len / 100 + 1) == 0))
            latest_ms = MAX(latest_ms, node_life(selection->analysis->catalog, node).to_ms);
        if (!node->is_uploaded)
            try_name(search, CLUSTER, node->cluster);
        if (!node->is_uploaded && node->sources && has_wanted(search, node->name))
            add(search, NODE, (struct match){.name = node->name, node->cluster});
    }
    return latest_ms;
}

static void search_job(struct search *search, struct job_row *row, bool reads_name)
{
    const struct job *job = row->job;
    for (guint i = 0; i < job->users->len; i++)
        try_name(search, USER, job->users->pdata[i]);
    for (guint i = 0; i < job->commands->len; i++)
        try_name(search, PROGRAM, job->commands->pdata[i]);
    char id[32];
    g_snprintf(id, sizeof id, "%" PRId64, job->key.id);
    const struct allocation *run = reads_name || strstr(id, search->wanted) ? job_row_allocation(row) : NULL;
    const char *name = run ? allocation_text(run, METRIC_JOB_NAME) : NULL;
    if (!strstr(id, search->wanted) && !has_wanted(search, name))
        return;
    g_autofree char *about =
        g_strconcat(name ? name : main_command(job->commands), " of ", job->users->pdata[0], NULL);
    add(search, JOB,
        (struct match){.name = id,
                       job->key.cluster,
                       job->is_batch || run ? NULL : g_array_index(job->nodes, struct job_node, 0).node->name,
                       about});
}

static void search_jobs(struct search *search, const struct selection *selection, int64_t latest_ms)
{
    struct analysis *analysis = selection->analysis;
    if (selection->window_is_open)
        analysis_set_window(
            analysis, (struct window){MAX(0, MIN(latest_ms, analysis->now_ms) -
                                                 (selection->is_of_others ? OTHERS_REACH_MS : OWN_REACH_MS)),
                                      selection->window.to_ms});
    struct scan_plan plan = selection_plan(selection, GROUP_BY_RULE);
    plan.keeps_jobs_whole = true;
    plan.takes_stale_summaries =
        selection->is_of_others && activity_node_count(analysis, &selection->filter) > FEW_NODES;
    g_auto(JobContext) context = job_context_of(selection, 0);
    g_autoptr(JobList) jobs = jobs_gather(analysis, &plan, NULL);
    for (guint i = job_list_length(jobs); i-- > 0;) {
        g_autoptr(JobRow) row = job_row_with(&context, job_list_get(jobs, i));
        if (!job_is_idle_session(row->job))
            search_job(search, row,
                       job_list_length(jobs) - i <= MOST_NAMED_JOBS &&
                           search->matches[JOB]->len < MOST_OF_KIND);
    }
}

static bool run_search(const struct request *request, GError **error)
{
    const GPtrArray *words = options_operands(request->options);
    if (words->len != 1 || !*(const char *)words->pdata[0] || !g_utf8_validate(words->pdata[0], -1, NULL))
        return fail_usage(error, "give one part of a name");
    g_auto(Answer) answer = {0};
    g_auto(Selection) selection = {0};
    if (!answer_prepare(&answer, request, error) ||
        !selection_parse(&selection, request, &all_jobs_defaults, error))
        return false;
    selection.splits_thinned_jobs = true;
    if (!selection_open(&selection, 0, error))
        return false;
    g_autofree char *wanted = g_utf8_casefold(words->pdata[0], -1);
    struct search search = {.wanted = wanted};
    for (enum kind kind = 0; kind < KINDS; kind++) {
        search.matches[kind] = g_array_new(FALSE, FALSE, sizeof(struct match));
        search.tried[kind] = g_hash_table_new(NULL, NULL);
    }
    int64_t latest_ms = search_nodes(&search, &selection);
    if (!options_flag(request->options, "machines"))
        search_jobs(&search, &selection, latest_ms);
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct match));
    for (enum kind kind = 0; kind < KINDS; kind++) {
        g_array_append_vals(all, search.matches[kind]->data, search.matches[kind]->len);
        g_array_unref(search.matches[kind]);
        g_hash_table_unref(search.tried[kind]);
    }
    if (answer_list(&answer, all) == 0)
        warn_user(request->warner, "nothing has that in its name; --from looks further back for jobs");
    return true;
}

static const struct option_spec search_options[] = {
    {"machines", NULL, OPTION_FLAG, NULL, "Only clusters and nodes, which is quicker"},
    {0},
};

const struct verb verb_search = {
    .name = "search",
    .operands = "TEXT",
    .summary = "Find clusters, nodes, jobs, users and programs by name",
    .options = (const struct option_spec *const[]){search_options, window_options, answer_options,
                                                   common_options, NULL},
    .fields = &(const struct field_set){.fields = fields, .aliases = aliases},
    .privacy = PRIVACY_PERSONAL,
    .operands_are_no_logs = true,
    .run = run_search,
};

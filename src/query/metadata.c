/* jobsight metadata: what a selection covers. */
#include "analysis/job_search.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "query/answer.h"
#include "query/selection.h"

static const struct option_spec metadata_options[] = {
    {"times", NULL, OPTION_FLAG, NULL, "The window"},
    {"files", NULL, OPTION_FLAG, NULL, "The logs of samples that are read"},
    {"bounds", NULL, OPTION_FLAG, NULL, "Each node's first and last sample"},
    {"merge-by-job", NULL, OPTION_FLAG, NULL, "Those of each set of nodes that a job ran on"},
    {"merge-by-host-and-job", NULL, OPTION_FLAG, NULL, NULL},
    {0},
};

struct bounds_row {
    const char *host;
    struct window bounds;
};

static struct value get_fact(void *data, int fact)
{
    const struct bounds_row *row = data;
    return fact == 0 ? value_of_text(row->host)
                     : value_of_integer(fact == 1 ? row->bounds.from_ms : row->bounds.to_ms);
}

static const struct field_spec fields[] = {
    {"host Hostname", KIND_TEXT, get_fact, 0, 0, "The node, or nodes"},
    {"earliest Earliest", KIND_TIME, get_fact, 1, 0, "Its first sample"},
    {"latest Latest", KIND_TIME, get_fact, 2, 0, "Its last sample"},
    {0},
};

static const struct field_alias aliases[] = {
    {"default", "host,earliest,latest"},
    {"Default", "Hostname,Earliest,Latest"},
    {"all", "default"},
    {"All", "Default"},
    {0},
};

static void add_job_bounds(const struct selection *selection, GArray *rows)
{
    struct analysis *analysis = selection->analysis;
    struct scan_plan plan = selection_plan(selection, GROUP_BY_ID);
    g_autoptr(JobList) jobs = job_list_new(analysis);
    jobs_search(jobs, &plan, NULL);
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    for (guint j = 0; j < job_list_length(jobs); j++) {
        g_autoptr(Job) job = job_list_get(jobs, j);
        g_autoptr(GPtrArray) hosts = job_hosts(job);
        g_autofree char *pattern = hostlist_compress(hosts, false);
        struct bounds_row row = {analysis_name(analysis, pattern), NO_TIME};
        for (guint i = 0; i < job->nodes->len; i++)
            window_widen(&row.bounds,
                         analysis_all_bounds(analysis, g_array_index(job->nodes, struct job_node, i).node));
        if (g_hash_table_add(listed, (gpointer)row.host))
            g_array_append_val(rows, row);
    }
    g_array_sort(rows, names_compare);
}

static void show_bounds(struct answer *answer, const struct selection *selection)
{
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct bounds_row));
    bool by_job = options_flag(answer->request->options, "merge-by-job");
    if (by_job)
        add_job_bounds(selection, rows);
    for (guint i = 0; !by_job && i < selection->analysis->nodes->len; i++) {
        struct node *node = selection->analysis->nodes->pdata[i];
        struct bounds_row row = {node->name, analysis_all_bounds(selection->analysis, node)};
        if (filter_takes_node(&selection->filter, node) && row.bounds.from_ms <= row.bounds.to_ms)
            g_array_append_val(rows, row);
    }
    if (answer_list(answer, rows) == 0)
        warn_empty(selection, "samples");
}

static bool run_metadata(const struct request *request, GError **error)
{
    const struct options *options = request->options;
    bool wants_times = options_flag(options, "times"), wants_files = options_flag(options, "files");
    bool wants_bounds =
        options_flag(options, "bounds") || (!wants_times && !wants_files && request->dialect->scales_tables);
    if ((wants_times || wants_files) && options_flag(options, "json"))
        return fail_usage(error, "--times and --files print plain text; --json goes with --bounds");
    g_auto(Answer) answer = {0};
    g_auto(Selection) selection = {0};
    if (!answer_prepare(&answer, request, error) ||
        !selection_parse(&selection, request, &(struct selection_defaults){.job_id_drops_root = true},
                         error) ||
        !selection_open(&selection, wants_bounds || selection.window_is_open ? NEED_PROCESSES : 0, error))
        return false;
    if (wants_files && !selection.logs.is_used)
        return fail_usage(error, "--files is about logs that are read in place, and a store has none");

    if (wants_times) {
        struct window window = selection_sampled_window(&selection);
        g_autoptr(GString) text = g_string_new(NULL);
        time_append(text, "From: %Y-%m-%dT%H:%M:%SZ\n", window.from_ms);
        time_append(text, "To:   %Y-%m-%dT%H:%M:%SZ\n", window.to_ms);
        request->sink->text(request->sink->context, text->str);
    }
    g_autoptr(GArray) logs = wants_files ? log_source_list(&selection.logs, selection.window,
                                                           selection.filter.hosts, NEED_PROCESSES, error)
                                         : log_paths_new();
    for (guint i = 0; logs && i < logs->len; i++)
        request_say(request, "%s", g_array_index(logs, struct log_path, i).path);
    if (logs && wants_bounds)
        show_bounds(&answer, &selection);
    return logs != NULL;
}

const struct verb verb_metadata = {
    .name = "metadata",
    .aliases = "meta",
    .operands = "[LOG...]",
    .summary = "Show the times, files and nodes that a selection covers",
    .options = (const struct option_spec *const[]){window_options, record_options, metadata_options,
                                                   answer_options, source_options, common_options, NULL},
    .fields = &(const struct field_set){.fields = fields, .aliases = aliases, .is_csv_by_default = true},
    .privacy = PRIVACY_STAFF,
    .run = run_metadata,
};

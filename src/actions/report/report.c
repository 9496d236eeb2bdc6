/* jobsight report: a month, a quarter or a year, for those who decide. */
#include "actions/report/report.h"

#include "actions/actions.h"
#include "base/text.h"

static const struct option_spec report_options[] = {
    {"period", NULL, OPTION_TEXT, "WHEN", "Such as 2025-Q1, 2025-03 or 2025 (last quarter)"},
    {"public", NULL, OPTION_FLAG, NULL, "Leave out all that identifies people"},
    {"cluster", NULL, OPTION_TEXT, "NAME", "Only this cluster"},
    {"fmt", NULL, OPTION_TEXT, "FORMAT", "html, or text, which a terminal gets"},
    {"output", "o", OPTION_TEXT, "FILE", "Write it there"},
    {0},
};

struct usage_group *report_total(const struct report *report)
{
    return report->by[USAGE_BY_NOTHING]->groups->pdata[0];
}

static void add_part(void *context, const struct usage_part *part)
{
    struct report *report = context;
    for (enum usage_key key = 0; key <= USAGE_BY_NOTHING; key++)
        if (key != USAGE_BY_NODE && key != USAGE_BY_TASK)
            usage_table_add(report->by[key], part);
    usage_table_add(report->steps, part);
    spreads_add(&report->spreads, part);
}

/* What lies before the first sample or after the last is no outage. */
static void narrow_to_data(struct report *report)
{
    struct analysis *analysis = report->selection->analysis;
    struct window known = NO_TIME;
    analysis_set_window(analysis, ALL_TIME);
    for (guint i = 0; i < analysis->nodes->len; i++)
        if (filter_takes_node(&report->selection->filter, analysis->nodes->pdata[i]))
            window_widen(&known, analysis_all_bounds(analysis, analysis->nodes->pdata[i]));
    if (known.from_ms > report->window.to_ms || known.to_ms < report->window.from_ms)
        known = ALL_TIME;
    report->with_earlier.to_ms = report->window.to_ms =
        MIN(MIN(report->window.to_ms, known.to_ms), MAX(analysis->now_ms, report->window.from_ms));
    report->with_earlier.from_ms = MAX(report->with_earlier.from_ms, known.from_ms);
    report->window.from_ms = MAX(report->window.from_ms, known.from_ms);
}

static struct document *begin_document(const struct report *report, struct window period)
{
    const struct request *request = report->selection->request;
    const char *name = options_has(request->options, "cluster") ? options_text(request->options, "cluster")
                                                                : request->settings->site_name;
    GString *subtitle = g_string_new(NULL);
    bool is_part =
        report->window.from_ms - period.from_ms > DAY_MS || period.to_ms - report->window.to_ms > DAY_MS;
    time_append(subtitle, is_part ? "The records cover %-d %B %Y" : "%-d %B %Y", report->window.from_ms);
    time_append(subtitle, " to %-d %B %Y.", report->window.to_ms);
    g_string_append(subtitle, report->is_public ? "" : " This report names people; the public one does not.");
    return document_new(g_strconcat(name, *name ? ": use in " : "Research computing in ",
                                    period_label(report->period, period.from_ms), NULL),
                        g_string_free(subtitle, FALSE));
}

static bool write_report(struct report *report, struct window period, bool is_html, GError **error)
{
    static void (*const chapters[])(struct report *) = {
        report_add_summary, report_add_utilisation, report_add_accelerators,
        report_add_demand,  report_add_users,       report_add_grants,
        report_add_fields,  report_add_waste,       report_add_sizing};
    const struct selection *selection = report->selection;
    usage_walk(selection, report->jobs, &(struct split){period, .period = report->step}, add_part, report);
    if (report->by[USAGE_BY_NOTHING]->groups->len == 0)
        return fail_as(error, ERROR_NOT_FOUND,
                       "no jobs in %s; 'jobsight usage --per month' shows when there were any",
                       period_label(report->period, period.from_ms));
    usage_walk(selection, report->jobs,
               &(struct split){{report->with_earlier.from_ms, period.from_ms - 1}, .period = report->period},
               usage_table_add, report->earlier);
    for (enum usage_key key = 0; key < USAGE_BY_NOTHING; key++)
        usage_table_sort(report->by[key]);
    for (guint i = 0; i < report->by[USAGE_BY_CLUSTER]->groups->len; i++) {
        const char *name = ((const struct usage_group *)report->by[USAGE_BY_CLUSTER]->groups->pdata[i])->name;
        names_add(report->clusters, g_intern_string(name ? name : ""));
    }
    narrow_to_data(report);
    G_GNUC_UNUSED g_autoptr(GArray) availability = report_find_hosts(report);
    g_autoptr(Document) document = report->document = begin_document(report, period);
    for (size_t i = 0; i < G_N_ELEMENTS(chapters); i++)
        chapters[i](report);
    g_autoptr(GString) out = g_string_new(NULL);
    time_append(out, "%-d %B %Y", selection->request->now_ms);
    document_add(
        document, PART_NOTE,
        "Made by jobsight on %s, from samples of running jobs and the scheduler's records. Days are in UTC.",
        out->str);
    (is_html ? document_append_html : document_append_text)(g_string_truncate(out, 0), document);
    selection->request->sink->text(selection->request->sink->context, out->str);
    return true;
}

static bool parse_period(const struct request *request, struct report *report, GError **error)
{
    const char *named = options_text(request->options, "period");
    report->period = PERIOD_QUARTER;
    report->window =
        period_around(PERIOD_QUARTER, period_around(PERIOD_QUARTER, request->now_ms).from_ms - 1);
    if (named && !period_parse(named, &report->period, &report->window))
        return fail_value(error, "period", PERIOD_FORMS, named);
    report->step = report->period == PERIOD_YEAR ? PERIOD_MONTH : PERIOD_DAY;
    report->with_earlier = report->window;
    for (int i = 0; i < EARLIER_PERIODS; i++)
        report->with_earlier.from_ms =
            period_around(report->period, MAX(0, report->with_earlier.from_ms - 1)).from_ms;
    return true;
}

static bool run_report(const struct request *request, GError **error)
{
    const char *format = options_text(request->options, "fmt"),
               *path = options_text(request->options, "output");
    if (format && !words_contain("html text", format))
        return fail_value(error, "fmt", "html or text", format);
    if (path && g_str_has_suffix(path, ".pdf"))
        return fail_usage(error, "write it as .html, and print that to PDF from a browser");
    g_auto(Selection) selection = {0};
    g_autoptr(GArray) hosts = g_array_new(FALSE, FALSE, sizeof(struct report_host));
    g_autoptr(GPtrArray) clusters = g_ptr_array_new(),
                         tables = g_ptr_array_new_with_free_func((GDestroyNotify)usage_table_free);
    struct report report = {&selection, .is_public = options_flag(request->options, "public"), .hosts = hosts,
                            clusters};
    if (!parse_period(request, &report, error) ||
        !selection_parse(
            &selection, request,
            &(struct selection_defaults){.is_of_everyone = true, .dropped_commands = SONAR_HEARTBEAT_COMMAND},
            error))
        return false;
    selection.window = usage_reach(report.with_earlier);
    selection.splits_thinned_jobs = true;
    if (!selection_open(&selection, needs_of_fields(FIELD_OF_FACTS) | NEED_INVENTORY | NEED_CLUSTER_STATE,
                        error))
        return false;
    g_auto(JobContext) jobs = job_context_of(&selection, FIELD_OF_FACTS);
    report.jobs = &jobs;
    for (enum usage_key key = 0; key <= USAGE_BY_NOTHING; key++)
        g_ptr_array_add(tables, report.by[key] = usage_table_new(key, PERIOD_WHOLE));
    g_ptr_array_add(tables, report.steps = usage_table_new(USAGE_BY_CLUSTER, report.step));
    g_ptr_array_add(tables, report.earlier = usage_table_new(USAGE_BY_CLUSTER, report.period));
    return write_report(&report, report.window,
                        format ? *format == 'h'
                        : path ? !g_str_has_suffix(path, ".txt")
                               : !request->sink->is_terminal,
                        error);
}

const struct verb verb_report = {
    .name = "report",
    .summary = "Write the report on a month, a quarter or a year",
    .options = (const struct option_spec *const[]){report_options, source_options, common_options, NULL},
    .privacy = PRIVACY_STAFF,
    .run = run_report,
};

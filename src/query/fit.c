/* jobsight fit: the kinds of nodes that would hold a job. */
#include "analysis/job_fit.h"
#include "base/text.h"
#include "query/figures.h"
#include "query/job_view.h"

static const struct option_spec fit_options[] = {
    {"user", "u", OPTION_LIST, "NAME", "Whose last job (your own)"},
    {0},
};

struct fit_row {
    struct fit fit;
    const char *partitions;
};

enum figure {
    NODES,
    NODES_NEEDED,
    CORES,
    KIB,
    CARDS,
    CARD_KIB,
    SPARE_CPU,
    SPARE_GPU,
    WAIT,
    ESTIMATE,
    IS_OWN,
    FIGURES
};

static struct value get_figure(void *data, int figure)
{
    const struct fit *fit = data;
    const struct node_type *type = fit->type;
    const double figures[FIGURES] = {
        type->hosts->len,     fit->nodes,       type->capacity.cores, type->capacity.memory_gib * KIB_PER_GIB,
        type->capacity.cards, fit->card.kib,    type->spare_cpu_pct,  type->spare_gpu_pct,
        type->wait_ms,        fit->estimate_ms, fit->is_own};
    return value_of_count(round(figures[figure]));
}

enum text {
    CLUSTER,
    PARTITIONS,
    DESCRIPTION,
    CARD,
    HOSTS
};

static struct value get_text(void *data, int text)
{
    const struct fit_row *row = data;
    const struct node_type *type = row->fit.type;
    const char *const texts[] = {type->cluster, row->partitions, type->capacity.description,
                                 row->fit.card.model};
    return text == HOSTS ? value_of_names(type->hosts)
                         : value_of_text(texts[text] && *texts[text] ? texts[text] : NULL);
}

static const struct field_spec fields[] = {
    {"cluster", KIND_TEXT, get_text, CLUSTER, 0, "The cluster"},
    {"hosts", KIND_HOSTS, get_text, HOSTS, FIELD_SHORT_HOSTS | FIELD_HOST_LIST, "The nodes of this type"},
    {"partitions", KIND_TEXT, get_text, PARTITIONS, 0, "Their partitions"},
    {"description", KIND_TEXT, get_text, DESCRIPTION, 0, "What one is"},
    {"nodes", KIND_INTEGER, get_figure, NODES, 0, "How many there are"},
    {"takes", KIND_INTEGER, get_figure, NODES_NEEDED, 0, "How many the job would take"},
    {"cpus", KIND_INTEGER, get_figure, CORES, 0, "The CPUs of one"},
    {"mem", KIND_COUNT_OF(KIB), get_figure, KIB, 0, "Its KiB"},
    {"gpus", KIND_INTEGER, get_figure, CARDS, FIELD_OF_GPUS, "Its cards"},
    {"card", KIND_TEXT, get_text, CARD, FIELD_OF_GPUS, "Their model, or that of a slice"},
    {"gpumem", KIND_COUNT_OF(KIB), get_figure, CARD_KIB, FIELD_OF_GPUS, "The KiB of one"},
    {"spare", KIND_COUNT_OF(PERCENT), get_figure, SPARE_CPU, 0,
     "Percent of their CPUs that were free in the last week"},
    {"gpuspare", KIND_COUNT_OF(PERCENT), get_figure, SPARE_GPU, FIELD_OF_GPUS, "The same of their cards"},
    {"wait", KIND_DURATION, get_figure, WAIT, 0, "The median time that jobs queued for them in that week"},
    {"estimate", KIND_DURATION, get_figure, ESTIMATE, 0,
     "The job's runtime there, scaled by the site's benchmarks"},
    {"ran-here", KIND_BOOLEAN, get_figure, IS_OWN, 0, "The job ran on this type"},
    {0},
};

static const struct field_alias aliases[] = {
    {"default", "cluster,hosts,takes,cpus,mem,gpus,card,gpumem,spare,gpuspare,wait,estimate"},
    {0},
};

static char *describe_need(struct job_row *row, const struct need *need)
{
    g_autofree char *id = job_display_id(row);
    GString *text = g_string_new(NULL);
    g_string_printf(text, "Job %s needs %.0f CPU%s and ", id, need->cpus, text_plural((guint64)need->cpus));
    text_append_size(text, need->kib * 1024);
    g_string_append(text, need->spans_nodes ? " in all" : " on one node");
    if (need->gpus > 0)
        g_string_append_printf(text, ", and %.0f card%s", need->gpus, text_plural((guint64)need->gpus));
    if (need->card_kib > 0)
        text_append_size(g_string_append(text, " with "), need->card_kib * 1024);
    return g_string_free(g_string_append_c(text, '.'), FALSE);
}

/* Of an array, the task that needs the most memory. NULL if none was measured. */
static struct job_row *most_demanding(const GPtrArray *rows)
{
    struct job_row *most = NULL;
    double most_kib = -1;
    for (guint i = 0; i < rows->len; i++) {
        struct need need = job_need(job_row_facts(rows->pdata[i]));
        if (!isnan(need.cpus) && need.kib > most_kib) {
            most = rows->pdata[i];
            most_kib = need.kib;
        }
    }
    return most;
}

static void show_fits(struct answer *answer, struct job_row *job, const GArray *benchmarks)
{
    struct need need = job_need(job_row_facts(job));
    g_autofree char *title = describe_need(job, &need);
    g_autoptr(GArray) fits = job_fits(job_row_facts(job), benchmarks);
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct fit_row));
    node_types_add_demand(job->context->site.types, job->analysis);
    bool any_estimate = false;
    for (guint i = 0; i < fits->len; i++) {
        const struct fit *fit = &g_array_index(fits, struct fit, i);
        g_autofree char *partitions = names_join(fit->type->partitions);
        g_array_append_vals(rows, &(struct fit_row){*fit, analysis_name(job->analysis, partitions)}, 1);
        any_estimate |= !isnan(fit->estimate_ms);
    }
    if (need.gpus == 0)
        answer_drop_gpu_fields(answer);
    answer_begin(answer);
    answer_section(answer, &(struct table_section){.title = title});
    answer_rows(answer, rows);
    answer_end(answer);
    if (fits->len == 0)
        warn_user(answer->request->warner, "no known node would hold it; nodes are known from the agent, "
                                           "from Sonar and from 'jobsight slurm'");
    else if (benchmarks && !any_estimate)
        warn_user(answer->request->warner, "an estimate needs a job that ran to its end, and a benchmark of "
                                           "its program on the type that it ran on");
}

static bool run_fit(const struct request *request, GError **error)
{
    const GPtrArray *operands = options_operands(request->options);
    const char *path = request->settings->benchmarks;
    struct job_name name;
    g_auto(Answer) answer = {0};
    g_auto(Selection) selection = {0};
    if (operands->len > 1)
        return fail_usage(error, "give one job id, or 'last'");
    if (!job_name_parse(operands->len > 0 ? operands->pdata[0] : "last", &name, error) ||
        !answer_prepare(&answer, request, error) ||
        !job_lookup_open(&selection, request, name.is_last, error))
        return false;
    g_auto(JobContext) context = job_context_of(&selection, FIELD_OF_SCHEDULER);
    g_auto(FoundJob) found = {0};
    if (!job_lookup(&context, &selection, NULL, name, &found, error))
        return false;
    struct job_row *job = most_demanding(found.rows);
    if (!job)
        return fail(error, "the job's use of CPUs and memory was not measured, so its need is not known");
    g_autoptr(GError) failure = NULL;
    g_autoptr(GArray) benchmarks = path && *path ? benchmarks_read(path, &failure) : NULL;
    if (failure)
        warn_user(request->warner, "there are no estimates: %s", failure->message);
    show_fits(&answer, job, benchmarks);
    return true;
}

const struct verb verb_fit = {
    .name = "fit",
    .operands = "[ID|last]",
    .operands_are_no_logs = true,
    .summary = "List the nodes and cards that would hold a job",
    .options = (const struct option_spec *const[]){fit_options, window_options, answer_options,
                                                   source_options, common_options, NULL},
    .fields = &(const struct field_set){.fields = fields,
                                        .aliases = aliases,
                                        .json_default = "default,partitions,description,nodes,ran-here"},
    .privacy = PRIVACY_PERSONAL,
    .run = run_fit,
};

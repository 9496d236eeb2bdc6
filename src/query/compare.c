/* jobsight compare: runs side by side. */
#include "query/job_fields.h"
#include "query/job_lookup.h"

/* What is scaled: cards if both have them, and otherwise CPUs. On a shared host, those that it wanted. */
static double width_of(struct job_row *row, bool by_cards)
{
    struct job_facts *facts = job_row_facts(row);
    if (by_cards)
        return job_fact(facts, FACT_GPUS);
    if (facts->source < REQUEST_OF_SHARE)
        return job_fact(facts, FACT_CPUS);
    return fmin(fmax(1, round(fmax(job_fact(facts, FACT_RUNNABLE), job_fact(facts, FACT_BUSY_CORES)))),
                job_fact(facts, FACT_USABLE_CPUS));
}

enum figure {
    WIDTH,
    SPEED_UP,
    EFFICIENCY
};

static struct value get_figure(void *data, int figure)
{
    struct job_row *row = data, *first = row->baseline;
    struct job_facts *facts = job_row_facts(row), *first_facts = job_row_facts(first);
    bool by_cards = job_fact(facts, FACT_IS_GPU_JOB) > 0 && job_fact(first_facts, FACT_IS_GPU_JOB) > 0;
    if (figure == WIDTH)
        return value_of_number(width_of(row, by_cards));
    /* A run that was cut short is not fast. */
    bool both_are_whole =
        job_ran_to_its_end(facts) && job_ran_to_its_end(first_facts) && job_fact(facts, FACT_RUN_MS) > 0;
    double speed_up =
        both_are_whole ? job_fact(first_facts, FACT_RUN_MS) / job_fact(facts, FACT_RUN_MS) : NAN;
    if (figure == SPEED_UP)
        return value_of_number(speed_up);
    bool are_alike = job_fact(facts, FACT_IS_GPU_JOB) == job_fact(first_facts, FACT_IS_GPU_JOB);
    return value_of_number(are_alike ? speed_up * width_of(first, by_cards) / width_of(row, by_cards) * 100
                                     : NAN);
}

static const struct field_spec fields[] = {
    {"width", KIND_NUMBER(NONE, HUNDREDTHS), get_figure, WIDTH, 0,
     "Its cards, if it and the first have any, or else its CPUs"},
    {"speed-up", KIND_NUMBER(NONE, HUNDREDTHS), get_figure, SPEED_UP, 0,
     "The first job's runtime divided by its own"},
    {"parallel-eff", KIND_NUMBER(PERCENT, NEAREST), get_figure, EFFICIENCY, 0,
     "That in percent of its width divided by the first's"},
    {0},
};

static const struct field_alias aliases[] = {
    {"default", "job,outcome,width,runtime,speed-up,parallel-eff,cputime,mem-need"},
    {0},
};

static bool add_named(struct job_context *context, struct selection *selection, const char *text,
                      GPtrArray *rows, GError **error)
{
    struct job_name name;
    g_auto(FoundJob) found = {0};
    if (!job_name_parse(text, &name, error) || !job_lookup(context, selection, NULL, name, &found, error))
        return false;
    for (guint i = 0; i < found.rows->len; i++)
        g_ptr_array_add(rows, g_steal_pointer(&found.rows->pdata[i]));
    return true;
}

static bool run_compare(const struct request *request, GError **error)
{
    const GPtrArray *operands = options_operands(request->options);
    g_auto(Answer) answer = {0};
    g_auto(Selection) selection = {0};
    if (!answer_prepare(&answer, request, error) ||
        !job_lookup_open(&selection, request, names_list_has(operands, "last"), error))
        return false;
    g_auto(JobContext) context = job_context_of(&selection, FIELD_OF_SCHEDULER);
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func(job_row_free);
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    for (guint i = 0; i < operands->len; i++)
        if (!add_named(&context, &selection, operands->pdata[i], rows, error))
            return false;
    if (rows->len < 2)
        return fail_usage(error, "give two or more job ids, or that of an array");
    for (guint i = 0; i < rows->len; i++) {
        ((struct job_row *)rows->pdata[i])->baseline = rows->pdata[0];
        if (answer_takes(&answer, rows->pdata[i]))
            g_ptr_array_add(shown, rows->pdata[i]);
    }
    answer_sort(&answer, shown);
    answer_table(&answer, shown);
    return true;
}

const struct verb verb_compare = {
    .name = "compare",
    .operands = "ID ID...",
    .operands_are_no_logs = true,
    .summary = "Set jobs side by side, with their speed-up over the first",
    .options = (const struct option_spec *const[]){window_options, answer_options, source_options,
                                                   common_options, NULL},
    .fields =
        &(const struct field_set){
            .fields = fields,
            .more = (const struct field_spec *const[]){job_use_fields, job_fact_fields, NULL},
            .aliases = aliases,
            .json_default = "default,user,hosts,cmd,req-nodes,req-cpus,req-gpus,cpu-eff,gpu-eff"},
    .privacy = PRIVACY_PERSONAL,
    .run = run_compare,
};

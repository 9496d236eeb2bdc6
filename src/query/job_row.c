#include "query/job_row.h"

#include "query/alerts/scopes.h"
#include "query/job_software.h"

struct job_context job_context_of(const struct selection *selection, unsigned traits)
{
    const struct request *request = selection->request;
    bool tells_runs_apart = !request->dialect->has_one_run_for_each_id;
    struct allocation_book *book = book_new(selection->analysis, &selection->filter, tells_runs_apart);
    if (!tells_runs_apart && traits & (FIELD_OF_SCHEDULER | FIELD_OF_FACTS))
        book_read(book, selection_allocation_window(selection));
    return (struct job_context){{selection->analysis, request->settings, book, NULL},
                                request->warner,
                                request->viewer.role >= VIEWER_STAFF ? NULL : request->viewer.user,
                                .rules = NULL};
}

void job_context_clear(struct job_context *context)
{
    job_site_clear(&context->site);
    g_clear_pointer(&context->projects, project_book_free);
    g_clear_pointer(&context->namer, namer_free);
    g_clear_pointer(&context->census, census_free);
    g_clear_pointer(&context->rules, rules_free);
}

struct rules *job_context_rules(struct job_context *context)
{
    struct expr_scope scopes[RULE_SCOPES];
    rule_scopes(scopes, context->site.analysis->now_ms);
    if (!context->rules)
        context->rules = rules_load(context->site.settings->rules, false, scopes,
                                    &(struct rule_critic){context->warner, 0});
    return context->rules;
}

struct census *job_context_census(struct job_context *context)
{
    if (!context->census)
        context->census = census_new(context->site.analysis);
    return context->census;
}

struct namer *job_context_namer(struct job_context *context)
{
    if (!context->namer)
        context->namer =
            namer_new(context->site.analysis, job_context_census(context), job_context_rules(context),
                      context->site.settings->reverse_maps, context->sole_user);
    return context->namer;
}

const struct project_book *job_context_projects(struct job_context *context)
{
    if (!context->projects)
        context->projects = project_book_new(context->site.analysis->catalog);
    return context->projects;
}

struct job_row *job_row_new(struct job_context *context, struct job *job)
{
    struct job_row *row = g_new(struct job_row, 1);
    *row = (struct job_row){.context = context, .analysis = context->site.analysis, .job = job};
    return row;
}

struct job_row *job_row_with(struct job_context *context, struct job *job)
{
    struct job_row *row = job_row_new(context, job);
    row->owns_job = true;
    return row;
}

void job_row_free(gpointer data)
{
    struct job_row *row = data;
    if (!row)
        return;
    if (row->facts)
        job_facts_clear(row->facts);
    if (row->owns_job)
        job_free(row->job);
    g_free(row->facts);
    job_software_free(row->software);
    g_free(row->estimate);
    g_free(row->marked_id);
    g_free(row->users);
    g_free(row->commands);
    g_free(row->finding_names);
    g_clear_pointer(&row->findings, g_array_unref);
    g_clear_pointer(&row->hosts, g_ptr_array_unref);
    g_free(row);
}

const struct allocation *job_row_allocation(struct job_row *row)
{
    if (!row->has_allocation)
        row->allocation = book_find(row->context->site.book, row->job);
    row->has_allocation = true;
    return row->allocation;
}

const struct capacity *job_row_capacity(struct job_row *row)
{
    if (!row->has_capacity)
        row->capacity = job_capacity(row->analysis, row->job);
    row->has_capacity = true;
    return &row->capacity;
}

struct job_facts *job_row_facts(struct job_row *row)
{
    if (!row->facts)
        job_facts_init(row->facts = g_new(struct job_facts, 1), &row->context->site, row->job,
                       row->estimate ? NULL : job_row_allocation(row));
    return row->facts;
}

struct rule_subject job_row_subject(struct job_row *row)
{
    struct job_facts *facts = job_row_facts(row);
    const struct allocation *allocation = facts->allocation;
    return (struct rule_subject){row,
                                 {row->job->key.cluster, job_partition(facts), row->job->totals.start_ms},
                                 row->job->users->pdata[0],
                                 allocation ? allocation_text(allocation, METRIC_ACCOUNT) : NULL,
                                 allocation ? allocation->qos : NULL,
                                 job_fact(facts, FACT_HAS_EVIDENCE) > 0};
}

const GArray *job_row_findings(struct job_row *row)
{
    const struct allocation *allocation = job_row_facts(row)->allocation;
    if (row->findings)
        return row->findings;
    if (allocation && !allocation_has_begun(allocation))
        return row->findings = g_array_new(FALSE, FALSE, sizeof(struct finding));
    return row->findings =
               rules_judge(job_context_rules(row->context), (struct rule_subject[]){job_row_subject(row)});
}

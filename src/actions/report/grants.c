/* The chapter on grants and publications, from the site's table of projects. */
#include "actions/report/report.h"

#include "base/order.h"
#include "base/text.h"

#define MOST_ROWS 40

struct grant {
    const struct project *project; /* its first row in the period */
    double granted[RESOURCE_MEMORY], charged[RESOURCE_MEMORY], publications;
};

/* The share of a row's period that lies in the report's, or NaN if it is not for this report. */
static double share_in_report(const struct report *report, const struct project *project)
{
    const struct record_filter *filter = &report->selection->filter;
    struct window own = project->period;
    int64_t shared_ms = MIN(own.to_ms, report->window.to_ms) - MAX(own.from_ms, report->window.from_ms);
    if (shared_ms <= 0 || (filter->cluster && !project_is_on(project, filter->cluster)) ||
        !viewer_sees_cluster(&report->selection->request->viewer, project->cluster))
        return NAN;
    return own.from_ms == 0 || own.to_ms == TIME_MAX_MS
               ? 1
               : (double)shared_ms / (double)(own.to_ms - own.from_ms);
}

void report_add_denials(struct report *report)
{
    const GArray *all = job_context_projects(report->jobs)->all;
    double applications = 0, denied = 0, hours = 0;
    for (guint i = 0; i < all->len; i++) {
        const struct project *project = &g_array_index(all, struct project, i);
        bool counts = !isnan(share_in_report(report, project));
        applications += counts;
        denied += counts && project->is_denied;
        hours += counts && project->is_denied ? fmax(0, project->cpu_hours) : 0;
    }
    g_autofree char *asked = hours > 0 && !(report->is_public && denied < FEWEST_PUBLIC_USERS)
                                 ? g_strdup_printf(", for %s core-hours in all", say_number(hours))
                                 : g_strdup("");
    if (applications > 0)
        document_add(report->document, PART_PARAGRAPH,
                     "Of the %s application%s for time in this period, %s %s denied%s.",
                     say_number(applications), text_plural((guint64)applications),
                     denied > 0 ? say_number(denied) : "none", denied > 1 ? "were" : "was", asked);
}

static gint compare_grants(gconstpointer a, gconstpointer b)
{
    const struct grant *left = a, *right = b;
    return ORDER(fmax(0, right->granted[RESOURCE_CPU]), fmax(0, left->granted[RESOURCE_CPU]));
}

static GArray *find_grants(const struct report *report)
{
    const GArray *all = job_context_projects(report->jobs)->all;
    GArray *grants = g_array_new(FALSE, FALSE, sizeof(struct grant));
    g_autoptr(GHashTable) places = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < all->len; i++) {
        const struct project *project = &g_array_index(all, struct project, i);
        double share = project->is_denied ? NAN : share_in_report(report, project);
        if (isnan(share))
            continue;
        if (!g_hash_table_contains(places, project->name))
            g_hash_table_insert(
                places, (gpointer)project->name,
                GUINT_TO_POINTER(
                    g_array_append_vals(grants, &(struct grant){project, {NAN, NAN}, {0, 0}, NAN}, 1)->len));
        struct grant *grant = &g_array_index(grants, struct grant, grants->len - 1);
        add_known(&grant->granted[RESOURCE_CPU], project->cpu_hours * share);
        add_known(&grant->granted[RESOURCE_GPU], project->gpu_hours * share);
        add_known(&grant->publications, project->publications);
    }
    for (guint i = 0; i < report->by[USAGE_BY_PROJECT]->groups->len; i++) {
        const struct usage_group *group = report->by[USAGE_BY_PROJECT]->groups->pdata[i];
        g_autofree char *name = g_ascii_strdown(group->name ? group->name : "", -1);
        guint place = GPOINTER_TO_UINT(g_hash_table_lookup(places, name));
        for (int r = RESOURCE_CPU; place && r <= RESOURCE_GPU; r++)
            g_array_index(grants, struct grant, place - 1).charged[r] +=
                fmax(0, fmax(group->tally.of[TALLY_ALLOCATED + r], group->tally.of[TALLY_USED + r]));
    }
    g_array_sort(grants, compare_grants);
    return grants;
}

static void add_table(struct report *report, const GArray *grants, enum resource resource)
{
    struct part *table = document_add(report->document, PART_TABLE, "%s against grants",
                                      resource == RESOURCE_GPU ? "GPU-hours" : "Core-hours");
    PART_ROW(table, "Project", "Leader", "Granted", "Charged", "Share");
    table->text_columns = 2;
    guint left_out = 0;
    for (guint i = 0; i < grants->len; i++) {
        const struct grant *grant = &g_array_index(grants, struct grant, i);
        if (!(grant->granted[resource] > 0) || (table->rows->len > MOST_ROWS && ++left_out))
            continue;
        PART_ROW(table, grant->project->name, grant->project->leader, say_number(grant->granted[resource]),
                 say_number(grant->charged[resource]),
                 say_share(grant->charged[resource], grant->granted[resource]));
        part_add_value(table, grant->charged[resource] / grant->granted[resource]);
    }
    if (left_out)
        document_add(report->document, PART_NOTE, "The %u smaller grants are not listed.", left_out);
}

static bool is_open_discipline(const struct report *report, const char *name)
{
    const GPtrArray *groups = report->by[USAGE_BY_DISCIPLINE]->groups;
    for (guint i = 0; i < groups->len; i++)
        if (g_strcmp0(((const struct usage_group *)groups->pdata[i])->name, name) == 0)
            return !report_hides(report, groups->pdata[i]);
    return false;
}

static void add_publications(struct report *report, const GArray *grants)
{
    g_autoptr(GPtrArray) disciplines = g_ptr_array_new();
    for (guint i = 0; i < grants->len; i++)
        if (g_array_index(grants, struct grant, i).publications > 0)
            names_add(disciplines, g_array_index(grants, struct grant, i).project->discipline);
    g_ptr_array_sort(disciplines, names_compare);
    struct part *table = document_add(report->document, PART_TABLE, "Publications that the projects report");
    PART_ROW(table, "Discipline", "Projects", "Publications");
    double all[2] = {0}, others[2] = {0};
    for (guint d = 0; d < disciplines->len; d++) {
        double sums[2] = {0};
        for (const struct grant *grant = &g_array_index(grants, struct grant, 0);
             grant < &g_array_index(grants, struct grant, grants->len); grant++) {
            sums[0] += grant->project->discipline == disciplines->pdata[d];
            sums[1] += grant->project->discipline == disciplines->pdata[d] ? fmax(0, grant->publications) : 0;
        }
        /* A discipline's only project would be known by it. */
        bool is_named =
            *(const char *)disciplines->pdata[d] &&
            (!report->is_public || (sums[0] > 1 && is_open_discipline(report, disciplines->pdata[d])));
        for (int i = 0; i < 2; i++) {
            all[i] += sums[i];
            others[i] += is_named ? 0 : sums[i];
        }
        if (is_named) {
            PART_ROW(table, disciplines->pdata[d], say_number(sums[0]), say_number(sums[1]));
            part_add_value(table, sums[1]);
        }
    }
    if (others[1] > 0) {
        PART_ROW(table, "Others", say_number(others[0]), say_number(others[1]));
        part_add_value(table, others[1]);
    }
    part_scale_bars(table);
    if (all[1] > 0)
        document_add(report->document, PART_PARAGRAPH,
                     "That is %s publication%s in all, over the whole of the grants that were running.",
                     say_number(all[1]), text_plural((guint64)all[1]));
}

void report_add_grants(struct report *report)
{
    g_autoptr(GArray) grants = find_grants(report);
    if (grants->len == 0)
        return;
    double granted = 0, charged = 0, count = 0, low = 0, high = 0;
    for (guint i = 0; i < grants->len && g_array_index(grants, struct grant, i).granted[RESOURCE_CPU] > 0;
         i++) {
        const struct grant *grant = &g_array_index(grants, struct grant, i);
        count++;
        granted += grant->granted[RESOURCE_CPU];
        charged += grant->charged[RESOURCE_CPU];
        low += grant->charged[RESOURCE_CPU] < grant->granted[RESOURCE_CPU] / 4;
        high += grant->charged[RESOURCE_CPU] > grant->granted[RESOURCE_CPU];
    }
    document_add(report->document, PART_HEADING, "Grants and publications");
    bool is_accounted = g_hash_table_size(report_total(report)->projects) > 0;
    if (!is_accounted)
        document_add(report->document, PART_PARAGRAPH,
                     "Use cannot be set against grants, since the scheduler's records are missing.");
    else if (count > 0)
        document_add(
            report->document, PART_PARAGRAPH,
            "For these days, %s core-hours were granted to %s project%s, and %s of that was charged. Of "
            "those projects, %s went over the grant, and %s stayed under a quarter of it.",
            say_number(granted), say_number(count), text_plural((guint64)count), say_share(charged, granted),
            high > 0 ? say_number(high) : "none", low > 0 ? say_number(low) : "none");
    for (enum resource resource = RESOURCE_CPU;
         is_accounted && !report->is_public && resource <= RESOURCE_GPU; resource++)
        add_table(report, grants, resource);
    add_publications(report, grants);
    document_add(report->document, PART_NOTE,
                 "A grant counts with the share of its time that this report covers. A project is charged "
                 "for what its jobs were allocated.");
}

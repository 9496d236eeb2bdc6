/* The chapters on who used the machines, for what, and how well. */
#include "actions/report/report.h"

#include "base/order.h"

enum {
    MOST_ROWS = 10,
};

bool report_hides(const struct report *report, const struct usage_group *group)
{
    return report->is_public && g_hash_table_size(group->users) < FEWEST_PUBLIC_USERS;
}

static const char *say_name(const struct report *report, const struct usage_group *group)
{
    bool names_cluster = group->cluster && *group->cluster && report->clusters->len > 1;
    g_autofree char *name = g_strconcat(group->name, names_cluster ? " (" : NULL, group->cluster, ")", NULL);
    return g_intern_string(name);
}

/* Returns whether any work has such a name. */
static bool add_ranking(struct report *report, enum usage_key key, const char *caption, const char *heading)
{
    const GPtrArray *groups = report->by[key]->groups;
    const struct tally *all = &report_total(report)->tally;
    struct part *table = document_add(report->document, PART_TABLE, "%s", caption);
    struct tally rest[2] = {tally_unknown(), tally_unknown()};
    bool has_names = false;
    PART_ROW(table, heading, "Jobs", "Core-hours", "GPU-hours", "Share of cores");
    for (guint i = 0; i < groups->len; i++) {
        const struct usage_group *group = groups->pdata[i];
        has_names |= group->name != NULL;
        if (!group->name || table->rows->len > MOST_ROWS || report_hides(report, group)) {
            tally_add(&rest[group->name == NULL], &group->tally);
            continue;
        }
        PART_ROW(table, say_name(report, group), say_number((double)group->jobs),
                 say_number(group->tally.of[TALLY_USED]),
                 say_number(group->tally.of[TALLY_USED + RESOURCE_GPU]),
                 say_share(group->tally.of[TALLY_USED], all->of[TALLY_USED]));
        part_add_value(table, group->tally.of[TALLY_USED]);
    }
    for (int i = 0; has_names && i < 2; i++) {
        if (!(rest[i].of[TALLY_USED] > 0))
            continue;
        PART_ROW(table,
                 i == 0                    ? "All others"
                 : key == USAGE_BY_PROJECT ? "No project"
                                           : "Not known",
                 "", say_number(rest[i].of[TALLY_USED]), say_number(rest[i].of[TALLY_USED + RESOURCE_GPU]),
                 say_share(rest[i].of[TALLY_USED], all->of[TALLY_USED]));
        part_add_value(table, rest[i].of[TALLY_USED]);
    }
    part_scale_bars(table);
    return has_names;
}

void report_add_users(struct report *report)
{
    const GPtrArray *users = report->by[USAGE_BY_USER]->groups;
    guint tenth = (users->len + 9) / 10;
    double theirs = 0;
    for (guint i = 0; i < tenth; i++)
        theirs += fmax(0, ((const struct usage_group *)users->pdata[i])->tally.of[TALLY_USED]);
    if (report->is_public && tenth < FEWEST_PUBLIC_USERS)
        return;
    document_add(report->document, PART_HEADING, "Users and projects");
    if (tenth > 1)
        document_add(report->document, PART_PARAGRAPH,
                     "The heaviest tenth of the %s users accounted for %s of the core-hours.",
                     say_number(users->len), say_share(theirs, report_total(report)->tally.of[TALLY_USED]));
    if (report->is_public)
        return;
    add_ranking(report, USAGE_BY_USER, "The heaviest users", "User");
    add_ranking(report, USAGE_BY_PROJECT, "The heaviest projects", "Project");
}

void report_add_fields(struct report *report)
{
    document_add(report->document, PART_HEADING, "Disciplines and software");
    if (!add_ranking(report, USAGE_BY_DISCIPLINE, "Disciplines", "Discipline"))
        document_add(report->document, PART_PARAGRAPH, "No work could be placed in a discipline.");
    bool has_software = add_ranking(report, USAGE_BY_APPLICATION, "Applications", "Application");
    has_software |= add_ranking(report, USAGE_BY_FRAMEWORK, "Frameworks", "Framework");
    if (!has_software && report->is_public)
        document_add(report->document, PART_PARAGRAPH, "There is no census of software for this period.");
    else if (!has_software)
        add_ranking(report, USAGE_BY_COMMAND, "Commands, since there is no census of software", "Command");
}

static gint compare_waste(gconstpointer a, gconstpointer b)
{
    const struct usage_group *left = *(struct usage_group *const *)a,
                             *right = *(struct usage_group *const *)b;
    return ORDER(fmax(0, tally_wasted(&right->tally, RESOURCE_CPU)),
                 fmax(0, tally_wasted(&left->tally, RESOURCE_CPU)));
}

void report_add_waste(struct report *report)
{
    static const char *const names[RESOURCES] = {"Core-hours", "GPU-hours", "GiB-hours of memory"};
    const struct tally *all = &report_total(report)->tally;
    if (!(all->of[TALLY_ALLOCATED_OF_BOTH] > 0) && !(all->of[TALLY_ALLOCATED_OF_BOTH + RESOURCE_GPU] > 0))
        return;
    document_add(report->document, PART_HEADING, "Waste");
    struct part *table = document_add(report->document, PART_TABLE, "What jobs were given, and left unused");
    PART_ROW(table, "", "Allocated", "Unused", "Efficiency");
    for (enum resource r = 0; r < RESOURCES; r++) {
        if (!(all->of[TALLY_ALLOCATED_OF_BOTH + r] > 0))
            continue;
        PART_ROW(table, names[r], say_number(all->of[TALLY_ALLOCATED_OF_BOTH + r]),
                 say_number(tally_wasted(all, r)), say_percent(tally_efficiency_pct(all, r)));
        part_add_value(table, tally_efficiency_pct(all, r) / 100);
    }
    GPtrArray *users = report->by[USAGE_BY_USER]->groups;
    g_ptr_array_sort(users, compare_waste);
    table = document_add(report->document, PART_TABLE, "Where most core-hours could be won back");
    PART_ROW(table, "User", "Allocated", "Unused", "Efficiency");
    for (guint i = 0; !report->is_public && i < MIN(users->len, MOST_ROWS / 2); i++) {
        const struct usage_group *user = users->pdata[i];
        if (tally_wasted(&user->tally, RESOURCE_CPU) > 0) {
            PART_ROW(table, say_name(report, user), say_number(user->tally.of[TALLY_ALLOCATED_OF_BOTH]),
                     say_number(tally_wasted(&user->tally, RESOURCE_CPU)),
                     say_percent(tally_efficiency_pct(&user->tally, RESOURCE_CPU)));
            part_add_value(table, tally_efficiency_pct(&user->tally, RESOURCE_CPU) / 100);
        }
    }
    document_add(report->document, PART_NOTE,
                 "Only jobs whose use was measured count here. Memory is requested for a job's peak, so its "
                 "mean use is always lower.");
}

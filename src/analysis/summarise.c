#include "analysis/summarise.h"

#include "analysis/job_summaries.h"
#include "analysis/load_summaries.h"
#include "analysis/software/census.h"

/* Bounds a step's time and memory. */
#define NODE_DAYS_PER_STEP 64

bool summaries_refresh(struct database *database, const struct warner *warner, GError **error)
{
    g_autoptr(GError) failure = NULL;
    struct catalog *catalog =
        catalog_of_database(database, (struct catalog_trouble){warner, &failure}, error);
    if (!catalog)
        return false;
    g_autoptr(Analysis) analysis = analysis_new(catalog, ALL_TIME, time_now());
    g_autoptr(DaySet) stale = day_set_unsummarised(catalog);
    g_autoptr(Census) census = census_new(analysis);
    g_autoptr(GHashTable) refreshed = g_hash_table_new(NULL, NULL);
    return job_summaries_refresh(analysis, stale, refreshed, error) &&
           load_summaries_refresh(analysis, stale, error) && census_refresh(census, error) &&
           (!failure || fail(error, "%s", failure->message)) && index_clear_stale(database, error) &&
           database_commit(database, error);
}

struct summary_round {
    struct database *database;
    int64_t before_ms;
    GArray *days;
    guint next;
    GHashTable *refreshed; /* the ids of jobs, so that one of many nodes is made once */
};

struct summary_round *summary_round_begin(struct database *database, int64_t before_ms, GError **error)
{
    g_autoptr(SummaryRound) round = g_new(struct summary_round, 1);
    *round = (struct summary_round){database, before_ms, g_array_new(FALSE, FALSE, sizeof(struct node_day)),
                                    0, g_hash_table_new(NULL, NULL)};
    return index_claim_stale(database, before_ms, round->days, error) && database_commit(database, error)
               ? g_steal_pointer(&round)
               : NULL;
}

void summary_round_free(struct summary_round *round)
{
    if (!round)
        return;
    g_array_unref(round->days);
    g_hash_table_unref(round->refreshed);
    g_free(round);
}

static bool refresh_samples(struct summary_round *round, struct analysis *analysis, GError **error)
{
    g_autoptr(DaySet) days = day_set_new();
    for (guint end = MIN(round->days->len, round->next + NODE_DAYS_PER_STEP); round->next < end;
         round->next++) {
        struct node_day day = g_array_index(round->days, struct node_day, round->next);
        day_set_add(days, day.node, day.day_ms);
        if (!index_clear_claimed(round->database, day, error))
            return false;
    }
    return job_summaries_refresh(analysis, days, round->refreshed, error) &&
           load_summaries_refresh(analysis, days, error);
}

bool summary_round_step(struct summary_round *round, const struct warner *warner, bool *is_over,
                        GError **error)
{
    g_autoptr(GError) failure = NULL;
    bool has_samples = round->next < round->days->len;
    *is_over = !has_samples && !index_has_stale_software(round->database, round->before_ms);
    if (*is_over)
        return database_commit(round->database, error);
    struct catalog *catalog =
        catalog_of_database(round->database, (struct catalog_trouble){warner, &failure}, error);
    if (!catalog)
        return false;
    g_autoptr(Analysis) analysis = analysis_new(catalog, ALL_TIME, time_now());
    analysis->is_serial = true;
    g_autoptr(Census) census = has_samples ? NULL : census_new(analysis);
    return (has_samples ? refresh_samples(round, analysis, error)
                        : census_refresh_some(census, round->before_ms, 4 * NODE_DAYS_PER_STEP, error)) &&
           (!failure || fail(error, "%s", failure->message)) && database_commit(round->database, error);
}

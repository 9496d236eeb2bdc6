#include "analysis/summarise.h"

#include "analysis/job_summaries.h"
#include "analysis/load_summaries.h"
#include "analysis/software/census.h"
#include "store/stale.h"

/* Bounds a step's time and memory. */
#define NODE_DAYS_PER_STEP 64

static bool refresh_claimed(struct database *database, const struct warner *warner, GError **error)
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
           (!failure || fail(error, "%s", failure->message)) &&
           stale_clear(database, STALE_SAMPLES, NULL, error) &&
           stale_clear(database, STALE_SOFTWARE, NULL, error) && database_commit(database, error);
}

bool summaries_refresh(struct database *database, const struct warner *warner, GError **error)
{
    bool is_done = database_await_turn(database, SUMMARIES_TURN, warner, error) &&
                   stale_claim(database, TIME_MAX_MS + 1, NULL, NULL, error) &&
                   refresh_claimed(database, warner, error);
    database_end_turn(database);
    return is_done;
}

struct summary_round {
    struct database *database;
    GArray *days, *software_days; /* that it has claimed */
    guint next, next_software;
    GHashTable *refreshed; /* the ids of jobs, so that one of many nodes is made once */
};

struct summary_round *summary_round_begin(struct database *database, int64_t before_ms, GError **error)
{
    g_autoptr(SummaryRound) round = g_new(struct summary_round, 1);
    *round = (struct summary_round){database, g_array_new(FALSE, FALSE, sizeof(struct node_day)),
                                    g_array_new(FALSE, FALSE, sizeof(struct node_day)),
                                    .refreshed = g_hash_table_new(NULL, NULL)};
    return stale_claim(database, before_ms, round->days, round->software_days, error) &&
                   database_commit(database, error)
               ? g_steal_pointer(&round)
               : NULL;
}

void summary_round_free(struct summary_round *round)
{
    if (!round)
        return;
    g_array_unref(round->days);
    g_array_unref(round->software_days);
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
        if (!stale_clear(round->database, STALE_SAMPLES, &day, error))
            return false;
    }
    return job_summaries_refresh(analysis, days, round->refreshed, error) &&
           load_summaries_refresh(analysis, days, error);
}

static bool refresh_software(struct summary_round *round, struct census *census, GError **error)
{
    for (guint done = 0; round->next_software < round->software_days->len && done < 4 * NODE_DAYS_PER_STEP;
         round->next_software++, done++) {
        struct node_day day = g_array_index(round->software_days, struct node_day, round->next_software);
        if (!census_refresh_day(census, day, error) ||
            !stale_clear(round->database, STALE_SOFTWARE, &day, error))
            return false;
    }
    return true;
}

bool summary_round_step(struct summary_round *round, const struct warner *warner, bool *is_over,
                        GError **error)
{
    g_autoptr(GError) failure = NULL;
    bool has_samples = round->next < round->days->len;
    *is_over = !has_samples && round->next_software == round->software_days->len;
    if (*is_over)
        return database_commit(round->database, error);
    struct catalog *catalog =
        catalog_of_database(round->database, (struct catalog_trouble){warner, &failure}, error);
    if (!catalog)
        return false;
    g_autoptr(Analysis) analysis = analysis_new(catalog, ALL_TIME, time_now());
    analysis->is_serial = true;
    g_autoptr(Census) census = has_samples ? NULL : census_new(analysis);
    return (has_samples ? refresh_samples(round, analysis, error) : refresh_software(round, census, error)) &&
           (!failure || fail(error, "%s", failure->message)) && database_commit(round->database, error);
}

#include "analysis/summarise.h"

#include "analysis/job_summaries.h"
#include "analysis/load_summaries.h"
#include "analysis/software/census.h"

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
    return job_summaries_refresh(analysis, stale, error) && load_summaries_refresh(analysis, stale, error) &&
           census_refresh(census, error) && (!failure || fail(error, "%s", failure->message)) &&
           index_clear_stale(database, error) && database_commit(database, error);
}

#include "store/projects.h"

#include "store/tables.h"

bool projects_put(struct database *database, const struct project *project, GError **error)
{
    return rows_put(database, &projects_table, project, error);
}

bool projects_delete(struct database *database, const char *name, GError **error)
{
    if (!name)
        return rows_delete(database, &projects_table, NULL, error);
    g_autofree char *lower = g_ascii_strdown(name, -1);
    const struct row_filter named = {WHERE("name = ?", TEXT_CELL(lower))};
    bool is_found = false;
    return rows_has(database, &projects_table, &named, &is_found, error) &&
           (is_found || fail_as(error, ERROR_NOT_FOUND, "there is no project '%s'", name)) &&
           rows_delete(database, &projects_table, &named, error);
}

GArray *projects_read(struct database *database, GError **error)
{
    GArray *all = g_array_new(FALSE, FALSE, sizeof(struct project));
    rows_read(database, &projects_table, &(struct row_filter){.order = "name, from_ms, cluster, is_denied"},
              all, error);
    return all;
}

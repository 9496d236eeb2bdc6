#include "store/projects.h"

#include "store/database_private.h"

#include <math.h>

bool projects_put(struct database *database, const struct project *project, GError **error)
{
    struct sql *sql = &database->sql;
    return database_begin(database, error) &&
           sql_finish(
               sql,
               sql_query(sql, error, "INSERT OR REPLACE INTO projects VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                         "titiittddd", project->name, project->period.from_ms, project->cluster,
                         (int64_t)project->is_denied, project->period.to_ms, project->leader,
                         project->discipline, project->cpu_hours, project->gpu_hours, project->publications),
               error);
}

bool projects_delete(struct database *database, const char *name, GError **error)
{
    struct sql *sql = &database->sql;
    return database_begin(database, error) &&
           sql_finish(
               sql,
               sql_query(sql, error, "DELETE FROM projects WHERE ?1 IS NULL OR name = lower(?1)", "t", name),
               error) &&
           (!name || sqlite3_changes(sql->handle) > 0 ||
            fail_as(error, ERROR_NOT_FOUND, "there is no project '%s'", name));
}

static double figure_at(Statement *rows, int column)
{
    return sqlite3_column_type(rows, column) == SQLITE_NULL ? NAN : sqlite3_column_double(rows, column);
}

GArray *projects_read(struct database *database, GError **error)
{
    GArray *all = g_array_new(FALSE, FALSE, sizeof(struct project));
    g_autoptr(Statement) rows =
        database && !database->is_empty
            ? sql_query(&database->sql, error,
                        "SELECT name, leader, discipline, cluster, from_ms, to_ms, cpu_hours, gpu_hours, "
                        "publications, is_denied FROM projects ORDER BY name, from_ms",
                        "")
            : NULL;
    while (rows && sql_next(&database->sql, rows, error))
        g_array_append_vals(all,
                            &(struct project){sql_interned(rows, 0),
                                              sql_interned(rows, 1),
                                              sql_interned(rows, 2),
                                              sql_interned(rows, 3),
                                              {sqlite3_column_int64(rows, 4), sqlite3_column_int64(rows, 5)},
                                              figure_at(rows, 6),
                                              figure_at(rows, 7),
                                              figure_at(rows, 8),
                                              sqlite3_column_int(rows, 9) != 0},
                            1);
    return all;
}

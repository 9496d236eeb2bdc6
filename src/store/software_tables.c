#include "store/software_tables.h"

#include "store/database_private.h"

#define ROWS                                                                                                 \
    "SELECT day, node, job, cluster, user, project, job_part, is_batch, setup, tasks, threads, weight, "     \
    "runs, processes, core_us, cpu_us, node_us, gpu_us, job_us, allocated_core_us, allocated_gpu_us FROM "   \
    "software_days"
#define LIST(column) "(SELECT items FROM software_lists WHERE id = " column ")"

enum {
    FIRST_USAGE_COLUMN = 12
};

/* Rows that follow one another mostly have the same. */
static const char *interned_like(Statement *rows, int column, const char *last)
{
    const char *text = (const char *)sqlite3_column_text(rows, column);
    return last && strcmp(text ? text : "", last) == 0 ? last : sql_interned(rows, column);
}

static bool take_rows(struct sql *sql, Statement *statement, software_row_handler *handler, void *context,
                      GError **error)
{
    g_autoptr(Statement) rows = statement;
    GError *failure = NULL;
    struct software_row row = {0};
    while (sql_next(sql, rows, &failure)) {
        row = (struct software_row){CLAMP(sqlite3_column_int64(rows, 0), 0, TIME_MAX_MS / DAY_MS) * DAY_MS,
                                    interned_like(rows, 1, row.node),
                                    interned_like(rows, 3, row.cluster),
                                    interned_like(rows, 4, row.user),
                                    interned_like(rows, 5, row.project),
                                    sqlite3_column_int64(rows, 2),
                                    sqlite3_column_int64(rows, 6),
                                    sqlite3_column_int(rows, 7),
                                    sqlite3_column_int64(rows, 8),
                                    sqlite3_column_int64(rows, 9),
                                    sqlite3_column_int64(rows, 10),
                                    sqlite3_column_double(rows, 11),
                                    {0}};
        for (int i = 0; i < USAGES; i++) {
            sqlite3_value *value = sqlite3_column_value(rows, FIRST_USAGE_COLUMN + i);
            row.usage[i] = sqlite3_value_type(value) == SQLITE_NULL ? NAN : sqlite3_value_double(value);
        }
        handler(context, &row);
    }
    return rows && sql_rows_ended(failure, error);
}

bool software_rows_list(struct database *database, struct window window, software_row_handler *handler,
                        void *context, GError **error)
{
    struct sql *sql = &database->sql;
    return database->is_empty ||
           take_rows(sql,
                     sql_query(sql, error, ROWS " WHERE day BETWEEN ? AND ? ORDER BY day", "ii",
                               window.from_ms / DAY_MS, window.to_ms / DAY_MS),
                     handler, context, error);
}

bool software_rows_of_job(struct database *database, struct node_day day, int64_t job,
                          software_row_handler *handler, void *context, GError **error)
{
    struct sql *sql = &database->sql;
    return database->is_empty ||
           take_rows(sql,
                     sql_query(sql, error, ROWS " WHERE day = ? AND node = ? AND job = ?", "iti",
                               day.day_ms / DAY_MS, day.node, job),
                     handler, context, error);
}

/* SQLite stores NaN as NULL. */
bool software_rows_put(struct database *database, const struct software_row *row, int64_t serial,
                       GError **error)
{
    struct sql *sql = &database->sql;
    Statement *insert = sql_query(
        sql, error,
        "INSERT INTO software_days VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        "itiitttiiiii", row->day_ms / DAY_MS, row->node, row->job, serial, row->cluster, row->user,
        row->project, row->job_part, (int64_t)row->is_batch, row->setup, row->tasks, row->threads);
    for (int i = 0; insert && i <= USAGES; i++)
        sqlite3_bind_double(insert, FIRST_USAGE_COLUMN + 1 + i, i == 0 ? row->weight : row->usage[i - 1]);
    return sql_finish(sql, insert, error);
}

bool software_rows_delete(struct database *database, struct node_day day, GError **error)
{
    struct sql *sql = &database->sql;
    return database_begin(database, error) &&
           sql_finish(sql,
                      sql_query(sql, error, "DELETE FROM software_days WHERE day = ? AND node = ?", "it",
                                day.day_ms / DAY_MS, day.node),
                      error) &&
           sql_finish(sql,
                      sql_query(sql, error, "DELETE FROM builds WHERE day = ? AND node = ?", "it",
                                day.day_ms / DAY_MS, day.node),
                      error);
}

/* Binds the texts from a parameter on, the lists among them by their ids, and runs the statement. */
static bool put_parts(struct sql *sql, Statement *insert, int first, const char *const *parts, int first_list,
                      int count, GError **error)
{
    for (int i = 0; insert && i < count; i++) {
        int64_t id = i >= first_list && parts[i] ? texts_digest(&parts[i], 1) : 0;
        if (id && !sql_finish(sql,
                              sql_query(sql, error, "INSERT OR IGNORE INTO software_lists VALUES (?, ?)",
                                        "it", id, parts[i]),
                              error)) {
            sql_release(insert);
            return false;
        }
        if (id)
            sqlite3_bind_int64(insert, first + i, id);
        else
            sqlite3_bind_text(insert, first + i, parts[i], -1, SQLITE_STATIC);
    }
    return sql_finish(sql, insert, error);
}

static void copy_texts(Statement *row, char **texts, int count)
{
    for (int i = 0; i < count; i++)
        texts[i] = g_strdup((const char *)sqlite3_column_text(row, i));
}

bool software_setup_put(struct database *database, int64_t id, const char *const parts[SETUP_PARTS],
                        GError **error)
{
    struct sql *sql = &database->sql;
    return put_parts(
        sql,
        sql_query(
            sql, error,
            "INSERT OR IGNORE INTO software_setups VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", "i",
            id),
        2, parts, SETUP_FIRST_LIST, SETUP_PARTS, error);
}

bool software_setup_get(struct database *database, int64_t id, char *parts[SETUP_PARTS], GError **error)
{
    GError *failure = NULL;
    g_autoptr(Statement) row =
        sql_query(&database->sql, &failure,
                  "SELECT name, program, script, binary_id, build_id, compiler, language, builder, "
                  "container, file_system, " LIST("libraries") ", " LIST("packages") ", " LIST(
                      "modules") ", " LIST("functions") " FROM software_setups WHERE id = ?",
                  "i", id);
    if (sql_next(&database->sql, row, &failure))
        copy_texts(row, parts, SETUP_PARTS);
    return sql_rows_ended(failure, error);
}

bool software_build_put(struct database *database, const char *node, const struct build *build,
                        GError **error)
{
    struct sql *sql = &database->sql;
    return put_parts(sql,
                     sql_query(sql, error, "INSERT INTO builds VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                               "itit", build->time_ms / DAY_MS, node, build->time_ms, build->user),
                     5, (const char *const *)build->parts, BUILD_FIRST_LIST, BUILD_PARTS, error);
}

bool software_builds_get(struct database *database, const char *id, GPtrArray *builds, GError **error)
{
    if (database->is_empty)
        return true;
    GError *failure = NULL;
    g_autoptr(Statement) row =
        sql_query(&database->sql, &failure,
                  "SELECT build_id, path, host, directory, compiler, " LIST("modules") ", " LIST(
                      "libraries") ", " LIST("functions") ", user, time_ms FROM builds WHERE build_id = ?",
                  "t", id);
    while (sql_next(&database->sql, row, &failure)) {
        struct build *build = g_new0(struct build, 1);
        g_ptr_array_add(builds, build);
        copy_texts(row, build->parts, BUILD_PARTS);
        build->user = g_strdup((const char *)sqlite3_column_text(row, BUILD_PARTS));
        build->time_ms = CLAMP(sqlite3_column_int64(row, BUILD_PARTS + 1), 0, TIME_MAX_MS);
    }
    return sql_rows_ended(failure, error);
}

bool software_list_stale(struct database *database, GArray *found, GError **error)
{
    struct sql *sql = &database->sql;
    return database->is_empty ||
           index_add_node_days(sql, sql_query(sql, error, "SELECT node, day FROM stale_software", ""), found,
                               error);
}

bool software_clear_stale(struct database *database, GError **error)
{
    return sql_script(&database->sql, "DELETE FROM stale_software", error);
}

bool software_clear_stale_day(struct database *database, struct node_day day, GError **error)
{
    struct sql *sql = &database->sql;
    return sql_finish(sql,
                      sql_query(sql, error, "DELETE FROM stale_software WHERE node = ? AND day = ?", "ti",
                                day.node, day.day_ms / DAY_MS),
                      error);
}

bool software_drop_unused(struct database *database, GError **error)
{
#define USED(column, table) " AND id NOT IN (SELECT " column " FROM " table " WHERE " column " IS NOT NULL)"
    return sql_script(
        &database->sql,
        "DELETE FROM software_setups WHERE 1" USED(
            "setup",
            "software_days") ";"
                             "DELETE FROM software_lists WHERE 1" USED("libraries", "software_setups")
                                 USED("packages", "software_setups") USED("modules", "software_setups")
                                     USED("functions", "software_setups") USED("libraries", "builds")
                                         USED("modules", "builds") USED("functions", "builds"),
        error);
}

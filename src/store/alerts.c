#include "store/alerts.h"

#include "store/database_private.h"

bool alerts_read(struct database *database, int64_t since_ms, GArray *alerts, GError **error)
{
    if (!database || database->is_empty)
        return true;
    GError *failure = NULL;
    g_autoptr(Statement) rows =
        sql_query(&database->sql, &failure,
                  "SELECT * FROM alerts WHERE resolved_ms = 0 OR max(last_ms, resolved_ms) >= ? ORDER BY id",
                  "i", since_ms);
    while (sql_next(&database->sql, rows, &failure)) {
        struct alert alert = {sqlite3_column_int64(rows, 0),
                              sql_interned(rows, 1),
                              sql_interned(rows, 2),
                              sql_interned(rows, 3),
                              sql_interned(rows, 4),
                              sql_interned(rows, 5),
                              sql_interned(rows, 6),
                              sqlite3_column_int(rows, 7) != 0,
                              {sqlite3_column_int64(rows, 8), sqlite3_column_int64(rows, 9)},
                              sql_interned(rows, 10),
                              sql_interned(rows, 11),
                              sql_interned(rows, 12),
                              sql_interned(rows, 13),
                              sqlite3_column_int64(rows, 14),
                              sqlite3_column_int64(rows, 15),
                              sqlite3_column_int64(rows, 16),
                              sqlite3_column_int64(rows, 17),
                              sql_interned(rows, 18),
                              false};
        /* A restore may bring one back. */
        if (!retention_forgets(&database->retention, alert.cluster, alert.user))
            g_array_append_val(alerts, alert);
    }
    return sql_rows_ended(failure, error);
}

bool alerts_save(struct database *database, struct alert *alert, GError **error)
{
    struct sql *sql = &database->sql;
    if (!database_begin(database, error))
        return false;
    /* They may have been forgotten while the rules ran. */
    if (retention_forgets(&database->retention, alert->cluster, alert->user))
        return true;
    if (!alert->id) {
        if (!sql_finish(sql,
                        sql_query(sql, error,
                                  "INSERT INTO alerts (rule, cluster, user, project, partition_name, "
                                  "is_of_batch) VALUES (?, ?, ?, ?, ?, ?)",
                                  "ttttti", alert->rule, alert->cluster, alert->user, alert->project,
                                  alert->partition, (int64_t)alert->is_of_batch),
                        error))
            return false;
        alert->id = sqlite3_last_insert_rowid(sql->handle);
    }
    return sql_finish(sql,
                      sql_query(sql, error,
                                "UPDATE alerts SET host = ?, first_ms = ?, last_ms = ?, jobs = ?, evidence = "
                                "?, advice = ?, fit = ?, waiting = ?, resolved_ms = ? WHERE id = ?",
                                "tiittttiii", alert->host, alert->seen.from_ms, alert->seen.to_ms,
                                alert->jobs, alert->evidence, alert->advice, alert->fit, alert->waiting,
                                alert->resolved_ms, alert->id),
                      error);
}

bool alerts_save_handling(struct database *database, const struct alert *alert, GError **error)
{
    struct sql *sql = &database->sql;
    return database_begin(database, error) &&
           sql_finish(sql,
                      sql_query(sql, error,
                                "UPDATE alerts SET resolved_ms = ?, acknowledged_ms = ?, snoozed_until_ms = "
                                "?, handled_by = ? WHERE id = ?",
                                "iiiti", alert->resolved_ms, alert->acknowledged_ms, alert->snoozed_until_ms,
                                alert->handled_by, alert->id),
                      error);
}

bool alerts_forget(struct database *database, const char *user, const char *cluster, GError **error)
{
    static const char *const deletions[] = {
        "DELETE FROM alerts WHERE user = ?1 AND (?2 IS NULL OR cluster = ?2)",
        "DELETE FROM subscriptions WHERE user = ?1 AND (?2 IS NULL OR home = ?2)",
        "DELETE FROM addresses WHERE user = ?1 AND (?2 IS NULL OR home = ?2)",
        "DELETE FROM outbox WHERE instr(users, char(10) || ?1 || char(10))",
        "UPDATE alerts SET handled_by = '' WHERE handled_by = ?1 AND ?2 IS NULL",
        "UPDATE projects SET leader = '' WHERE leader = ?1 AND (?2 IS NULL OR cluster IN (?2, ''))",
    };
    bool is_done = database_begin(database, error);
    for (size_t i = 0; is_done && i < G_N_ELEMENTS(deletions); i++)
        is_done = sql_finish(&database->sql,
                             sql_query(&database->sql, error, deletions[i], "tt", user, cluster), error);
    return is_done;
}

const char *alert_state(const struct alert *alert, int64_t now_ms)
{
    return alert->resolved_ms                 ? "resolved"
           : alert->snoozed_until_ms > now_ms ? "snoozed"
           : alert->acknowledged_ms           ? "acknowledged"
                                              : "open";
}

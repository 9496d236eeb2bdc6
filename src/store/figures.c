#include "store/figures.h"

#include "store/backend.h"
#include "store/tables.h"

#define SETTINGS_COUNTER "settings of figures"

bool figures_mark_stale(struct database *database, struct window days, GError **error)
{
    return !database_is_shared(database) || days.from_ms > days.to_ms ||
           rows_put(database, &stale_figures_table,
                    &(struct day_row){.at.day_ms = days.from_ms, .until_ms = days.to_ms}, error);
}

static enum row_verdict claim(void *found, void *context)
{
    struct day_row *row = context;
    g_array_append_vals(found, &(struct window){row->at.day_ms, row->until_ms + DAY_MS - 1}, 1);
    row->is_claimed = true;
    return ROW_CHANGED;
}

bool figures_claim_stale(struct database *database, int64_t before_ms, GArray *found, GError **error)
{
    /* One that has no end is no less due. */
    return database_commit(database, error) &&
           rows_revise(database, &stale_figures_table,
                       &(struct row_filter){
                           WHERE("last_day < ? OR last_day = ?", DAY_CELL(before_ms), DAY_CELL(TIME_MAX_MS))},
                       claim, found, error) &&
           (found->len == 0 || database_await_replicas(database, error));
}

bool figures_clear_stale(struct database *database, int64_t settings, GError **error)
{
    return rows_delete(database, &stale_figures_table, &(struct row_filter){.where = "is_claimed = 1"},
                       error) &&
           rows_put(database, &counters_table, &(struct counter_row){SETTINGS_COUNTER, settings}, error) &&
           database_commit(database, error);
}

bool figures_check_settings(struct database *database, int64_t settings, GError **error)
{
    int64_t used = 0;
    return database_last_id(database, SETTINGS_COUNTER, &used, error) &&
           (used == settings || figures_mark_stale(database, ALL_TIME, error));
}

bool figures_are_fresh(struct database *database, struct window window, int64_t settings, bool *are_fresh,
                       GError **error)
{
    int64_t used = 0;
    bool is_stale = true;
    bool is_read = !database_is_shared(database) ||
                   (database_last_id(database, SETTINGS_COUNTER, &used, error) &&
                    rows_has(database, &stale_figures_table,
                             &(struct row_filter){WHERE("day <= ? AND last_day >= ?", DAY_CELL(window.to_ms),
                                                        DAY_CELL(window.from_ms))},
                             &is_stale, error));
    *are_fresh = is_read && !is_stale && used == settings;
    return is_read;
}

bool job_usage_delete(struct database *database, struct window window, GError **error)
{
    return rows_delete(database, &job_usage_table,
                       &(struct row_filter){
                           WHERE("month BETWEEN ? AND ?", DAY_CELL(window.from_ms), DAY_CELL(window.to_ms))},
                       error);
}

bool node_hours_delete(struct database *database, struct window window, GError **error)
{
    return rows_delete(database, &node_hours_table, &(struct row_filter){.days = &window}, error);
}

bool job_usage_put(struct database *database, const struct job_usage *usage, GError **error)
{
    return rows_put(database, &job_usage_table, usage, error);
}

bool node_hours_put(struct database *database, const struct node_hour *hour, GError **error)
{
    return rows_put(database, &node_hours_table, hour, error);
}

/* The view of the sums. Each part of it that differs from one search to the next is one of a few constants.
 */
#define SUM(name, type, member)                                                                              \
    {                                                                                                        \
        name, COLUMN_##type, offsetof(struct usage_sum, member)                                              \
    }
#define WAITS "arraySort(groupArray(wait_ms))"
#define WAIT(share, index)                                                                                   \
    SUM("if(count(wait_ms) = 0, NULL, " WAITS "[toUInt64(ceil(" share " * count(wait_ms)))])", REAL,         \
        waits_ms[index])

bool job_usage_sum(struct database *database, const struct usage_search *search, GArray *sums, GError **error)
{
    static const char *const names[] = {"user", "project", "cluster", "partition_name"};
    static const char *const clusters[] = {"ifNull(home, '')", "substring(cluster, 1, 0)",
                                           "substring(cluster, 1, 0)", "cluster"};
    int months = search->months_per_period;
    const struct column_spec fixed[] = {
        SUM(names[search->grouping], NAME, name),
        SUM(clusters[search->grouping], NAME, cluster),
        SUM(months == 1    ? "month"
            : months == 3  ? "toInt64(toStartOfQuarter(toDate(month)))"
            : months == 12 ? "toInt64(toStartOfYear(toDate(month)))"
                           : "month * 0",
            DAY, period_ms),
        SUM("uniqExactIf(identity, is_idle_session = 0)", INTEGER, jobs),
        SUM("uniqExact(ifNull(home, '/'), user)", INTEGER, users),
        SUM("uniqExactIf(project, project != '')", INTEGER, projects),
        SUM("uniqExactArray(splitByChar(',', ifNull(hosts, '')))", INTEGER, nodes),
        WAIT("0.5", 0),
        WAIT("0.9", 1),
        WAIT("1", 2),
    };
    struct column_spec columns[G_N_ELEMENTS(fixed) + USAGE_FIGURES];
    memcpy(columns, fixed, sizeof fixed);
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    const struct column_spec *figures =
        job_usage_table.columns + job_usage_table.column_count - USAGE_FIGURES;
    for (size_t i = 0; i < USAGE_FIGURES; i++) {
        g_ptr_array_add(
            texts, g_strdup_printf("if(count(%s) = 0, NULL, sum(%s))", figures[i].name, figures[i].name));
        columns[G_N_ELEMENTS(fixed) + i] = (struct column_spec){
            texts->pdata[i], COLUMN_REAL, offsetof(struct usage_sum, figures) + i * sizeof(double)};
    }
    const struct table_spec view = {job_usage_table.name,     columns,        G_N_ELEMENTS(columns),
                                    sizeof(struct usage_sum), .key_count = 3, .is_grouped = true};
    return rows_read(database, &view,
                     &(struct row_filter){WHERE(search->cluster ? "month BETWEEN ? AND ? AND cluster = ?"
                                                                : "month BETWEEN ? AND ?",
                                                DAY_CELL(search->window.from_ms),
                                                DAY_CELL(search->window.to_ms), TEXT_CELL(search->cluster))},
                     sums, error);
}

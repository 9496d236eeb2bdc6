#include "store/alerts.h"

#include "store/backend.h"
#include "store/tables.h"

static void add_handlings(GArray *alerts, guint first, const GArray *handlings)
{
    for (guint i = first, h = 0; i < alerts->len; i++) {
        struct alert *alert = &g_array_index(alerts, struct alert, i);
        while (h < handlings->len && g_array_index(handlings, struct alert, h).id < alert->id)
            h++;
        const struct alert *handling = h < handlings->len ? &g_array_index(handlings, struct alert, h) : NULL;
        bool is_handled = handling && handling->id == alert->id;
        alert->acknowledged_ms = is_handled ? handling->acknowledged_ms : 0;
        alert->snoozed_until_ms = is_handled ? handling->snoozed_until_ms : 0;
        alert->handled_by = is_handled ? handling->handled_by : g_intern_string("");
    }
}

bool alerts_read(struct database *database, int64_t since_ms, GArray *alerts, GError **error)
{
    guint first = alerts->len;
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct alert)),
                      handlings = g_array_new(FALSE, FALSE, sizeof(struct alert));
    if (!rows_read(database, &alerts_table,
                   &(struct row_filter){WHERE("resolved_ms = 0 OR last_ms >= ? OR resolved_ms >= ?",
                                              NUMBER_CELL(since_ms), NUMBER_CELL(since_ms)),
                                        .order = "id"},
                   all, error) ||
        !rows_read(database, &handlings_table, &(struct row_filter){.order = "id"}, handlings, error))
        return false;
    for (guint i = 0; i < all->len; i++) {
        const struct alert *alert = &g_array_index(all, struct alert, i);
        /* A restore may bring one back. */
        if (!retention_forgets(&database->retention, alert->cluster, alert->user))
            g_array_append_val(alerts, *alert);
    }
    add_handlings(alerts, first, handlings);
    return true;
}

bool alerts_save(struct database *database, struct alert *alert, GError **error)
{
    if (!database_begin(database, error))
        return false;
    /* They may have been forgotten while the rules ran. */
    return retention_forgets(&database->retention, alert->cluster, alert->user) ||
           ((alert->id || database_next_id(database, alerts_table.name, false, &alert->id, error)) &&
            rows_put(database, &alerts_table, alert, error));
}

bool alerts_save_handling(struct database *database, const struct alert *alert, GError **error)
{
    return rows_put(database, &handlings_table, alert, error) &&
           rows_put(database, &alerts_table, alert, error);
}

static enum row_verdict drop_handler_name(void *unused, void *handling)
{
    (void)unused;
    ((struct alert *)handling)->handled_by = g_intern_string("");
    return ROW_CHANGED;
}

static enum row_verdict drop_leader(void *unused, void *project)
{
    (void)unused;
    ((struct project *)project)->leader = g_intern_string("");
    return ROW_CHANGED;
}

static enum row_verdict drop_if_it_names(void *line, void *letter)
{
    const char *users = ((const struct letter_row *)letter)->users;
    return users && strstr(users, line) ? ROW_DELETE : ROW_NEXT;
}

bool alerts_forget(struct database *database, const char *user, const char *cluster, GError **error)
{
    const struct cell values[] = {TEXT_CELL(user), NUMBER_CELL(!cluster), TEXT_CELL(cluster ? cluster : "")};
    const struct row_filter at_home = {.where = "user = ? AND (? = 1 OR home = ?)", values};
    g_autofree char *line = g_strconcat("\n", user, "\n", NULL);
    return rows_delete(database, &alerts_table,
                       &(struct row_filter){.where = "user = ? AND (? = 1 OR cluster = ?)", values}, error) &&
           rows_delete(database, &subscriptions_table, &at_home, error) &&
           rows_delete(database, &addresses_table, &at_home, error) &&
           rows_revise(database, &outbox_table, NULL, drop_if_it_names, line, error) &&
           rows_revise(database, &handlings_table,
                       &(struct row_filter){.where = "handled_by = ? AND ? = 1", values}, drop_handler_name,
                       NULL, error) &&
           rows_revise(database, &projects_table,
                       &(struct row_filter){.where = "leader = ? AND (? = 1 OR cluster IN (?, ''))", values},
                       drop_leader, NULL, error);
}

const char *alert_state(const struct alert *alert, int64_t now_ms)
{
    return alert->resolved_ms                 ? "resolved"
           : alert->snoozed_until_ms > now_ms ? "snoozed"
           : alert->acknowledged_ms           ? "acknowledged"
                                              : "open";
}

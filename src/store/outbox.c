#include "store/outbox.h"

#include "store/backend.h"
#include "store/tables.h"

#define MARK_LIFE_MS (400 * DAY_MS)
#define LETTERS_PER_ROUND 2000
#define WITH_ID(id) (&(struct row_filter){WHERE("id = ?", NUMBER_CELL(id))})

static enum row_verdict move_on(void *context, void *row)
{
    const struct subscription *told = context;
    ((struct subscription *)row)->told_id = told->told_id;
    ((struct subscription *)row)->told_ms = told->told_ms;
    return ROW_CHANGED;
}

bool subscriptions_save(struct database *database, struct subscription *subscription, GError **error)
{
    if (subscription->id)
        return rows_revise(database, &subscriptions_table,
                           &(struct row_filter){LOOK_UP("id", NUMBER_CELL(subscription->id))}, move_on,
                           subscription, error);
    subscription->told_ms = subscription->created_ms;
    return database_begin(database, error) &&
           database_last_id(database, alerts_table.name, &subscription->told_id, error) &&
           database_next_id(database, subscriptions_table.name, true, &subscription->id, error) &&
           rows_put(database, &subscriptions_table, subscription, error);
}

bool subscriptions_read(struct database *database, GArray *subscriptions, GError **error)
{
    return rows_read(database, &subscriptions_table, &(struct row_filter){.order = "id"}, subscriptions,
                     error);
}

static enum row_verdict redirect(void *target, void *row)
{
    ((struct subscription *)row)->target = g_intern_string(target);
    return ROW_CHANGED;
}

bool subscriptions_redirect(struct database *database, int64_t id, const char *target, GError **error)
{
    return rows_revise(database, &subscriptions_table, WITH_ID(id), redirect, (void *)target, error);
}

bool subscriptions_delete(struct database *database, int64_t id, GError **error)
{
    struct subscription gone = {0};
    bool is_found = false, is_shared = false;
    if (!database_begin(database, error) ||
        !rows_find(database, &subscriptions_table, WITH_ID(id), &gone, &is_found, error))
        return false;
    const struct cell values[] = {TEXT_CELL(gone.target), NUMBER_CELL(id)};
    return !is_found ||
           (rows_has(database, &subscriptions_table,
                     &(struct row_filter){.where = "target = ? AND id != ?", values}, &is_shared, error) &&
            (is_shared || rows_delete(database, &outbox_table,
                                      &(struct row_filter){.where = "target = ?", values}, error)) &&
            rows_delete(database, &subscriptions_table, WITH_ID(id), error) &&
            database_settle(database, error));
}

bool outbox_put(struct database *database, const char *target, const char *users, const char *text,
                GError **error)
{
    struct letter_row row = {{0, target, (char *)text, time_now(), 0}, users, 0};
    return database_begin(database, error) &&
           database_next_id(database, outbox_table.name, true, &row.letter.id, error) &&
           rows_put(database, &outbox_table, &row, error);
}

static void letter_clear(gpointer letter)
{
    g_free(((struct letter *)letter)->text);
}

static enum row_verdict append_letter(void *context, void *row)
{
    GArray *letters = context;
    struct letter letter = ((const struct letter_row *)row)->letter;
    letter.text = g_strdup(letter.text ? letter.text : "");
    g_array_append_val(letters, letter);
    return letters->len < LETTERS_PER_ROUND ? ROW_NEXT : ROW_STOP;
}

GArray *outbox_due(struct database *database, int64_t now_ms, GError **error)
{
    g_autoptr(GArray) letters = g_array_new(FALSE, FALSE, sizeof(struct letter));
    g_array_set_clear_func(letters, letter_clear);
    return rows_scan(database, &outbox_table,
                     &(struct row_filter){WHERE("due_ms <= ?", NUMBER_CELL(now_ms)), .order = "tries, id"},
                     append_letter, letters, error)
               ? g_steal_pointer(&letters)
               : NULL;
}

static enum row_verdict postpone(void *until_ms, void *context)
{
    struct letter_row *row = context;
    row->letter.tries++;
    row->due_ms = *(const int64_t *)until_ms;
    return ROW_CHANGED;
}

bool outbox_postpone(struct database *database, int64_t id, int64_t until_ms, GError **error)
{
    return rows_revise(database, &outbox_table, WITH_ID(id), postpone, &until_ms, error);
}

bool outbox_delete(struct database *database, int64_t id, GError **error)
{
    return rows_delete(database, &outbox_table, WITH_ID(id), error);
}

bool marks_time(struct database *database, const char *mark, int64_t *time_ms, GError **error)
{
    struct counter_row row = {0};
    bool is_read = rows_find(database, &marks_table, &(struct row_filter){LOOK_UP("mark", TEXT_CELL(mark))},
                             &row, NULL, error);
    *time_ms = row.number;
    return is_read;
}

bool marks_set(struct database *database, const char *mark, int64_t time_ms, GError **error)
{
    return rows_delete(database, &marks_table,
                       &(struct row_filter){WHERE("time_ms < ?", NUMBER_CELL(time_ms - MARK_LIFE_MS))},
                       error) &&
           rows_put(database, &marks_table, &(struct counter_row){mark, time_ms}, error);
}

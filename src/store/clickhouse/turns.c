/*
 * A writer raises its flag, and has the turn if it then sees no other's. That is a courtesy and no consensus:
 * replicas that lag can let two in, and what they then write merges by key.
 */
#include "store/clickhouse/clickhouse.h"
#include "store/tables.h"

enum {
    TURN_MS = 3 * MINUTE_MS,
    RENEWAL_MS = 20 * SECOND_MS,
};

static bool raise_flag(struct clickhouse *clickhouse, GError **error)
{
    int64_t until_ms = clock_now_ms(clickhouse) + TURN_MS;
    bool is_raised =
        writes_send_row(clickhouse, &turns_table,
                        &(struct turn_row){clickhouse->work, clickhouse->holder, until_ms}, false, error);
    clickhouse->turn_until_ms = is_raised ? until_ms : clickhouse->turn_until_ms;
    return is_raised;
}

static enum row_verdict note_rival(void *context, void *found)
{
    struct clickhouse *clickhouse = context;
    if (((const struct turn_row *)found)->until_ms < clock_now_ms(clickhouse))
        return ROW_DELETE;
    clickhouse->has_rival = true;
    return ROW_NEXT;
}

static bool look_for_rivals(struct clickhouse *clickhouse, GError **error)
{
    clickhouse->has_rival = false;
    return reads_scan(&clickhouse->database, &turns_table,
                      &(struct row_filter){WHERE("work = ? AND holder != ?", TEXT_CELL(clickhouse->work),
                                                 TEXT_CELL(clickhouse->holder))},
                      note_rival, clickhouse, error);
}

bool turns_take(struct database *database, const char *work, bool *has_turn, GError **error)
{
    struct clickhouse *clickhouse = clickhouse_of(database);
    turns_end(database);
    clickhouse->holder = clickhouse->holder ? clickhouse->holder : g_uuid_string_random();
    clickhouse->work = work;
    bool is_known = raise_flag(clickhouse, error) && look_for_rivals(clickhouse, error) &&
                    clock_catch_up(clickhouse, error);
    if (!(*has_turn = is_known && !clickhouse->has_rival))
        turns_end(database);
    return is_known;
}

bool turns_keep(struct clickhouse *clickhouse, GError **error)
{
    int64_t left_ms = clickhouse->turn_until_ms - clock_now_ms(clickhouse);
    return !clickhouse->work || left_ms > TURN_MS - RENEWAL_MS ||
           (left_ms > 0 ? raise_flag(clickhouse, error)
                        : fail_as(error, ERROR_OF_STORE, "%s: the turn to work on the %s has lapsed",
                                  clickhouse->database.name, clickhouse->work));
}

void turns_end(struct database *database)
{
    struct clickhouse *clickhouse = clickhouse_of(database);
    /* If this fails, it lapses. */
    if (clickhouse->work)
        writes_send_row(clickhouse, &turns_table, &(struct turn_row){clickhouse->work, clickhouse->holder, 0},
                        true, NULL);
    clickhouse->work = NULL;
}

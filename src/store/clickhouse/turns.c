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

static struct turn_row own_flag(const struct clickhouse *clickhouse, int64_t until_ms)
{
    return (struct turn_row){clickhouse->work, holder_name(clickhouse->holder), until_ms};
}

static bool raise_flag(struct clickhouse *clickhouse, GError **error)
{
    int64_t until_ms = clock_now_ms(clickhouse) + TURN_MS;
    struct turn_row flag = own_flag(clickhouse, until_ms);
    bool is_raised = writes_send_row(clickhouse, &turns_table, &flag, false, error);
    clickhouse->turn_until_ms = is_raised ? until_ms : clickhouse->turn_until_ms;
    return is_raised;
}

static enum row_verdict note_rival(void *context, void *found)
{
    struct clickhouse *clickhouse = context;
    const struct turn_row *flag = found;
    if (flag->until_ms < clock_now_ms(clickhouse) || holder_has_ended(flag->holder))
        return ROW_DELETE;
    clickhouse->has_rival = true;
    return ROW_NEXT;
}

static bool look_for_rivals(struct clickhouse *clickhouse, GError **error)
{
    clickhouse->has_rival = false;
    return reads_scan(&clickhouse->database, &turns_table,
                      &(struct row_filter){WHERE("work = ? AND holder != ?", TEXT_CELL(clickhouse->work),
                                                 TEXT_CELL(holder_name(clickhouse->holder)))},
                      note_rival, clickhouse, error);
}

bool turns_take(struct database *database, const char *work, bool *has_turn, GError **error)
{
    struct clickhouse *clickhouse = clickhouse_of(database);
    turns_end(database);
    clickhouse->holder = clickhouse->holder ? clickhouse->holder : holder_new();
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
    if (!clickhouse->work)
        return;
    struct turn_row flag = own_flag(clickhouse, 0);
    /* If this fails, it lapses. */
    writes_send_row(clickhouse, &turns_table, &flag, true, NULL);
    clickhouse->work = NULL;
}

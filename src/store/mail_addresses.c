#include "store/mail_addresses.h"

#include "store/database_private.h"

bool mail_addresses_find(struct database *database, struct mail_address *address, GError **error)
{
    *address = (struct mail_address){address->user, address->home, "", "", "", 0, 0};
    if (database->is_empty)
        return true;
    GError *failure = NULL;
    g_autoptr(Statement) row = sql_query(
        &database->sql, &failure,
        "SELECT confirmed, pending, code_digest, asked_ms, codes FROM addresses WHERE user = ? AND home = ?",
        "tt", address->user, address->home);
    if (sql_next(&database->sql, row, &failure))
        *address = (struct mail_address){address->user,
                                         address->home,
                                         sql_interned(row, 0),
                                         sql_interned(row, 1),
                                         sql_interned(row, 2),
                                         sqlite3_column_int64(row, 3),
                                         sqlite3_column_int64(row, 4)};
    return sql_rows_ended(failure, error);
}

bool mail_addresses_put(struct database *database, const struct mail_address *address, GError **error)
{
    struct sql *sql = &database->sql;
    return database_begin(database, error) &&
           sql_finish(sql,
                      sql_query(sql, error, "INSERT OR REPLACE INTO addresses VALUES (?, ?, ?, ?, ?, ?, ?)",
                                "tttttii", address->user, address->home, address->confirmed, address->pending,
                                address->code_digest, address->asked_ms, address->codes),
                      error);
}

/* Private to the SQLite back end. */
#pragma once

#include "store/backend.h"
#include "store/sqlite/sql.h"

struct sqlite {
    struct database database;
    struct sql sql;
    GHashTable *changes; /* the texts of the statements that change a row */
    bool is_served;
    int64_t gave_way_ms;
};

static inline struct sql *sql_of(struct database *database)
{
    return &((struct sqlite *)database)->sql;
}

extern const char sqlite_block_tables[];
/* The statements that create all the others. */
void sqlite_append_tables(GString *script);

bool sqlite_scan(struct database *database, const struct table_spec *table, const struct row_filter *filter,
                 row_handler *handler, void *context, GError **error);
bool sqlite_put(struct database *database, const struct table_spec *table, const void *row, GError **error);
bool sqlite_add(struct database *database, const struct table_spec *table, const void *row, bool *is_new,
                GError **error);

bool sqlite_put_block(struct database *database, struct stored_block *stored, GBytes *bytes, bool *is_new,
                      GError **error);
GBytes *sqlite_read_block(struct database *database, const struct stored_block *stored, GError **error);
bool sqlite_delete_block(struct database *database, const struct stored_block *stored, GArray *later,
                         GError **error);
bool sqlite_promote_block(struct database *database, const struct stored_block *stored, enum grain grain,
                          int64_t covers, GError **error);
GArray *sqlite_list_blocks(struct database *database, const struct origin *origin, struct window window,
                           GArray *covered, GError **error);
bool sqlite_bound_blocks(struct database *database, const struct origin *origin, struct window window,
                         struct window *bounds, GError **error);

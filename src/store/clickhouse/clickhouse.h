/*
 * Private to the ClickHouse back end. Each row has two more columns: of those with one key, the one with the
 * highest `version` holds, and it says that the row is deleted if its `gone_ms` is not 0.
 */
#pragma once

#include "store/backend.h"
#include "store/clickhouse/connection.h"
#include "store/clickhouse/holder.h"
#include "store/clickhouse/row_binary.h"

struct clickhouse {
    struct database database;
    struct connection connection;
    char *cluster;           /* NULL on one server */
    int64_t clock_offset_us; /* from the monotonic clock to the one that all writers share */

    /* writes.c: */
    GHashTable *pending; /* by table */
    bool marks_first;
    GHashTable *added;
    int64_t added_since_ms;
    unsigned forgotten_changes;
    /* reads.c: */
    GHashTable *lookups;
    size_t looked_up_bytes;
    /* prefetch.c: */
    struct prefetch *prefetch;
    /* turns.c: */
    struct holder *holder;
    const char *work; /* NULL without a turn */
    int64_t turn_until_ms;
    bool has_rival;
};

static inline struct clickhouse *clickhouse_of(struct database *database)
{
    return (struct clickhouse *)database;
}

/* Between two stamps there is room for the versions of changes to a row. */
#define VERSIONS_PER_STAMP 1000

bool clock_set(struct clickhouse *clickhouse, GError **error);
int64_t clock_now_ms(const struct clickhouse *clickhouse);
/* Microseconds, more each time. */
int64_t clock_stamp(struct database *database);
void clock_see(int64_t version);
/* Sees all that was written in earlier turns. */
bool clock_catch_up(struct clickhouse *clickhouse, GError **error);

/* Learns whether it has tables, and for a writer makes or migrates them. */
bool schema_open(struct clickhouse *clickhouse, GError **error);
/* Such as "`db`.blocks_local ON CLUSTER `name`". The caller frees it. */
char *schema_local_name(const struct clickhouse *clickhouse, const char *table);

/* Sets a text for the caller to free, or NULL if all replicas are up. */
bool replicas_name_missing(struct clickhouse *clickhouse, char **missing, GError **error);

bool reads_scan(struct database *database, const struct table_spec *table, const struct row_filter *filter,
                row_handler *handler, void *context, GError **error);
/* The same. The other handler gets the database, and each row that a lookup fetches. */
bool reads_scan_ahead(struct database *database, const struct table_spec *table,
                      const struct row_filter *filter, row_handler *handler, void *context,
                      row_handler *ahead, GError **error);
void reads_forget(struct database *database);
/* The reply to a SELECT, in RowBinary. */
GBytes *reads_ask(struct clickhouse *clickhouse, GString *sql, GError **error);
struct wire reads_wire(GBytes *reply);
bool reads_ended_well(const struct clickhouse *clickhouse, const struct wire *in, GError **error);

bool writes_put(struct database *database, const struct table_spec *table, const void *row, GError **error);
bool writes_add(struct database *database, const struct table_spec *table, const void *row, bool *is_new,
                GError **error);
/* A version of 0 is that of the commit. */
void writes_queue(struct clickhouse *clickhouse, const struct table_spec *table, const void *row,
                  int64_t version, bool is_gone);
/* One row, at once. */
bool writes_send_row(struct clickhouse *clickhouse, const struct table_spec *table, const void *row,
                     bool is_gone, GError **error);
bool writes_commit(struct database *database, GError **error);
void writes_forget(struct clickhouse *clickhouse);

bool blocks_put(struct database *database, struct stored_block *stored, GBytes *bytes, bool *is_new,
                GError **error);
bool blocks_delete(struct database *database, const struct stored_block *stored, GArray *later,
                   GError **error);
bool blocks_promote(struct database *database, const struct stored_block *stored, enum grain grain,
                    int64_t covers, GError **error);
GArray *blocks_list(struct database *database, const struct origin *origin, struct window window,
                    GArray *covered, GError **error);
bool blocks_bound(struct database *database, const struct origin *origin, struct window window,
                  struct window *bounds, GError **error);

void prefetch_expect(struct database *database, const struct stored_block *stored);
GBytes *prefetch_read(struct database *database, const struct stored_block *stored, GError **error);
/* Forgets what it expects if that is very much, or in any case. */
void prefetch_trim(struct clickhouse *clickhouse, bool forgets_all);

bool turns_take(struct database *database, const char *work, bool *has_turn, GError **error);
/* Call it before each request. It fails if the turn has lapsed. */
bool turns_keep(struct clickhouse *clickhouse, GError **error);
void turns_end(struct database *database);

/* Removes the rows that were deleted, from each partition that has had some for a week. */
bool sweep_old(struct database *database, GError **error);
bool sweep_all(struct database *database, GError **error);

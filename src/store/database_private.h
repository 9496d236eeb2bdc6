/* Private to the files that make up the database. */
#pragma once

#include "store/database.h"
#include "store/retention.h"
#include "store/sql.h"

struct database {
    struct sql sql;
    bool is_empty; /* it has no tables, or no file */
    bool writes;
    bool is_served;
    bool has_tables;
    struct retention retention;
    size_t too_old;
    int64_t gave_way_ms;
    size_t uncommitted_bytes;
};

bool retention_read(struct database *database, GError **error);

#define HEAD_COLUMNS "id, topic, cluster, node, source, owner, first_ms, last_ms, grain, covers, slice"
/* Takes a statement that selects those. */
GArray *database_list_heads(struct database *database, Statement *statement, GError **error);

/* These keep the indexes up with a block that is new, or about to be deleted. */
bool index_block(struct database *database, struct block *block, GError **error);
bool index_forget_block(struct database *database, int64_t id, GError **error);
/* Appends the struct node_day of each row of a statement, and releases it. */
bool index_add_node_days(struct sql *sql, Statement *statement, GArray *found, GError **error);

#define SCHEMA_VERSION 1
#define APPLICATION_ID 1246970434 /* "JSBB" */
extern const char database_schema[];

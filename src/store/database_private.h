/* Private to the files that make up the database. */
#pragma once

#include "store/database.h"
#include "store/sql.h"

struct database {
    struct sql sql;
    bool is_empty; /* it has no tables, or no file */
    bool writes;
    size_t uncommitted_bytes;
};

bool database_begin(struct database *database, GError **error);

/* These keep the indexes up with a block that is new, or about to be deleted. */
bool index_block(struct sql *sql, struct block *block, GError **error);
bool index_forget_block(struct sql *sql, int64_t id, GError **error);
/* Appends the struct node_day of each row of a statement, and releases it. */
bool index_add_node_days(struct sql *sql, Statement *statement, GArray *found, GError **error);

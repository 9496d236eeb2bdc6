/*
 * Private to the store: rows by key, in tables that are declared once for both back ends. There are no
 * transactions to lean on, and a scan may miss what was written since the last commit.
 */
#pragma once

#include "store/database.h"

/* How a column is held in its row's struct. Texts and bytes are borrowed. */
enum column_type {
    COLUMN_INTEGER, /* int64_t */
    COLUMN_DAY,     /* int64_t milliseconds, stored as days since 1970 */
    COLUMN_FLAG,    /* bool */
    COLUMN_ENUM,    /* int */
    COLUMN_REAL,    /* double; NaN is stored as NULL */
    COLUMN_NAME,    /* const char *, read as interned */
    COLUMN_TEXT,    /* const char *, which may be NULL */
    COLUMN_BYTES,   /* struct cursor */
    COLUMN_NAMES,   /* GPtrArray * of texts; only among derived columns */
};

struct column_spec {
    const char *name; /* of a view, any expression */
    enum column_type type;
    size_t offset;
};

typedef void derived_handler(void *context, const void *derived);

/* Columns that follow from a row. They are there for filters and other programs, and are never read back. */
struct derived_columns {
    const struct column_spec *columns;
    size_t count;
    /* Lends the handler a struct with those. */
    void (*derive)(const void *row, derived_handler *handler, void *context);
};

/* A table, or a view of the one with its name. */
struct table_spec {
    const char *name;
    const struct column_spec *columns;
    size_t column_count, row_size;
    size_t key_count; /* the first columns */
    bool is_grouped;  /* a view with a row for each of its keys */
    /* For SQLite: */
    const char *indexes[2];
    /* For ClickHouse. Each may be NULL, and is of the key's columns: */
    const char *shard_by; /* the first of them */
    const char *sort_by;  /* all, in their order */
    const char *partition_by;
    const struct derived_columns *derived; /* also only there, and may be NULL */
};

/* A number, unless it has a text. */
struct cell {
    const char *text;
    int64_t number;
};

#define TEXT_CELL(value) ((struct cell){.text = (value)})
#define NUMBER_CELL(value) ((struct cell){.number = (int64_t)(value)})
#define DAY_CELL(time_ms) NUMBER_CELL((time_ms) / DAY_MS)

/* All that is set must hold. */
struct row_filter {
    /* A lookup, of which many may follow with other keys: a back end may read ahead. */
    const char *column;
    struct cell key;
    const struct window *days; /* of the column "day" */
    const char *where;         /* in the SQL that both back ends have, with a "?" for each value */
    const struct cell *values;
    const char *order;
    bool only_keys; /* the other columns are not read */
};

#define WHERE(clause, ...)                                                                                   \
    .where = (clause), .values = (const struct cell[])                                                       \
    {                                                                                                        \
        __VA_ARGS__                                                                                          \
    }
#define LOOK_UP(name, cell) .column = (name), .key = (cell)

/* A change or deletion gives way to a row that someone else puts meanwhile. */
enum row_verdict {
    ROW_NEXT,
    ROW_STOP,
    ROW_CHANGED, /* but for its key */
    ROW_DELETE,
};

typedef enum row_verdict row_handler(void *context, void *row);

/* A NULL filter takes all rows, and a NULL database has none. */
bool rows_scan(struct database *database, const struct table_spec *table, const struct row_filter *filter,
               row_handler *handler, void *context, GError **error);
/* The same, for a handler that changes or deletes rows. */
bool rows_revise(struct database *database, const struct table_spec *table, const struct row_filter *filter,
                 row_handler *handler, void *context, GError **error);
/* Appends the rows, of a table that has no texts or bytes, to an array of them. */
bool rows_read(struct database *database, const struct table_spec *table, const struct row_filter *filter,
               GArray *rows, GError **error);
/* Of such a table, fills in the first row if there is one. is_found may be NULL. */
bool rows_find(struct database *database, const struct table_spec *table, const struct row_filter *filter,
               void *row, bool *is_found, GError **error);
bool rows_has(struct database *database, const struct table_spec *table, const struct row_filter *filter,
              bool *is_found, GError **error);
/* Takes the place of the row with its key. */
bool rows_put(struct database *database, const struct table_spec *table, const void *row, GError **error);
/* For a table that is all key, and gets the same rows again and again. is_new may be NULL. */
bool rows_add(struct database *database, const struct table_spec *table, const void *row, bool *is_new,
              GError **error);
bool rows_delete(struct database *database, const struct table_spec *table, const struct row_filter *filter,
                 GError **error);

/* For the back ends. Of the types that are stored as integers: */
int64_t column_get_number(const struct column_spec *column, const void *row);
void column_set_number(const struct column_spec *column, void *row, int64_t number);
/* Rows that follow one another mostly have the same names, so the row's old one is tried first. */
void column_set_name(const struct column_spec *column, void *row, const char *name);
#define COLUMN_OF(type, column, row) (*(type *)((char *)(row) + (column)->offset))

void table_append_columns(GString *sql, const struct table_spec *table, size_t count);

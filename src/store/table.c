#include "store/table.h"

#include "store/backend.h"

bool rows_scan(struct database *database, const struct table_spec *table, const struct row_filter *filter,
               row_handler *handler, void *context, GError **error)
{
    return !database || database->is_empty ||
           database->backend->scan(database, table, filter ? filter : &(struct row_filter){0}, handler,
                                   context, error);
}

bool rows_revise(struct database *database, const struct table_spec *table, const struct row_filter *filter,
                 row_handler *handler, void *context, GError **error)
{
    return database_begin(database, error) && rows_scan(database, table, filter, handler, context, error);
}

static enum row_verdict append_row(void *rows, void *row)
{
    g_array_append_vals(rows, row, 1);
    return ROW_NEXT;
}

bool rows_read(struct database *database, const struct table_spec *table, const struct row_filter *filter,
               GArray *rows, GError **error)
{
    return rows_scan(database, table, filter, append_row, rows, error);
}

struct finding {
    void *row;
    size_t size;
    bool is_found;
};

static enum row_verdict keep_first(void *context, void *row)
{
    struct finding *finding = context;
    if (finding->row)
        memcpy(finding->row, row, finding->size);
    finding->is_found = true;
    return ROW_STOP;
}

bool rows_find(struct database *database, const struct table_spec *table, const struct row_filter *filter,
               void *row, bool *is_found, GError **error)
{
    struct finding finding = {row, table->row_size, false};
    bool is_read = rows_scan(database, table, filter, keep_first, &finding, error);
    if (is_found)
        *is_found = finding.is_found;
    return is_read;
}

static struct row_filter of_keys(const struct row_filter *filter)
{
    struct row_filter keys = filter ? *filter : (struct row_filter){0};
    keys.only_keys = true;
    return keys;
}

bool rows_has(struct database *database, const struct table_spec *table, const struct row_filter *filter,
              bool *is_found, GError **error)
{
    struct row_filter keys = of_keys(filter);
    return rows_find(database, table, &keys, NULL, is_found, error);
}

bool rows_put(struct database *database, const struct table_spec *table, const void *row, GError **error)
{
    return database_begin(database, error) && database->backend->put(database, table, row, error);
}

bool rows_add(struct database *database, const struct table_spec *table, const void *row, bool *is_new,
              GError **error)
{
    return database_begin(database, error) && database->backend->add(database, table, row, is_new, error);
}

static enum row_verdict delete_row(void *unused, void *row)
{
    (void)unused;
    (void)row;
    return ROW_DELETE;
}

bool rows_delete(struct database *database, const struct table_spec *table, const struct row_filter *filter,
                 GError **error)
{
    struct row_filter keys = of_keys(filter);
    return rows_revise(database, table, &keys, delete_row, NULL, error);
}

int64_t column_get_number(const struct column_spec *column, const void *row)
{
    return column->type == COLUMN_FLAG   ? COLUMN_OF(const bool, column, row)
           : column->type == COLUMN_ENUM ? COLUMN_OF(const int, column, row)
           : column->type == COLUMN_DAY  ? COLUMN_OF(const int64_t, column, row) / DAY_MS
                                         : COLUMN_OF(const int64_t, column, row);
}

void column_set_number(const struct column_spec *column, void *row, int64_t number)
{
    if (column->type == COLUMN_FLAG)
        COLUMN_OF(bool, column, row) = number != 0;
    else if (column->type == COLUMN_ENUM)
        COLUMN_OF(int, column, row) = (int)CLAMP(number, 0, INT_MAX);
    else
        COLUMN_OF(int64_t, column, row) =
            column->type == COLUMN_DAY ? CLAMP(number, 0, TIME_MAX_MS / DAY_MS) * DAY_MS : number;
}

void column_set_name(const struct column_spec *column, void *row, const char *name)
{
    const char **held = &COLUMN_OF(const char *, column, row);
    if (!*held || strcmp(*held, name) != 0)
        *held = g_intern_string(name);
}

void table_append_columns(GString *sql, const struct table_spec *table, size_t count)
{
    for (size_t i = 0; i < count; i++)
        g_string_append(g_string_append(sql, i ? ", " : ""), table->columns[i].name);
}

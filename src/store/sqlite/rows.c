/* The declared tables, in SQLite. */
#include "store/sqlite/sqlite.h"
#include "store/tables.h"

#include <math.h>

static void append_table(GString *script, const struct table_spec *table)
{
    static const char *const types[] = {[COLUMN_REAL] = "REAL", "TEXT", "TEXT", "BLOB"};
    g_string_append_printf(script, "CREATE TABLE %s (", table->name);
    for (const struct column_spec *column = table->columns; column < table->columns + table->column_count;
         column++)
        g_string_append_printf(script, "%s %s, ", column->name,
                               types[column->type] ? types[column->type] : "INTEGER");
    table_append_columns(g_string_append(script, "PRIMARY KEY ("), table, table->key_count);
    bool has_row_id = table->key_count == 1 && table->columns->type == COLUMN_INTEGER;
    g_string_append(script, has_row_id ? "));" : ")) WITHOUT ROWID;");
    for (size_t i = 0; i < G_N_ELEMENTS(table->indexes) && table->indexes[i]; i++)
        g_string_append_printf(script, "CREATE INDEX %s_by_%.*s ON %s (%s);", table->name,
                               (int)strcspn(table->indexes[i], ","), table->indexes[i], table->name,
                               table->indexes[i]);
}

void sqlite_append_tables(GString *script)
{
    for (const struct table_spec *const *table = common_tables; *table; table++)
        append_table(script, *table);
}

enum change {
    CHANGE_PUT,
    CHANGE_DELETE,
};

/* A row that is there already, and the same, costs no write. */
static void append_put(GString *text, const struct table_spec *table)
{
    g_string_append_printf(text, "INSERT INTO %s VALUES (?", table->name);
    for (size_t i = 1; i < table->column_count; i++)
        g_string_append(text, ", ?");
    table_append_columns(g_string_append(text, ") ON CONFLICT ("), table, table->key_count);
    g_string_append(text, table->key_count == table->column_count ? ") DO NOTHING" : ") DO UPDATE SET ");
    for (size_t i = table->key_count; i < table->column_count; i++)
        g_string_append_printf(text, "%s%s = ?%zu", i > table->key_count ? ", " : "", table->columns[i].name,
                               i + 1);
    for (size_t i = table->key_count; i < table->column_count; i++)
        g_string_append_printf(text, " %s %s IS NOT ?%zu", i > table->key_count ? "OR" : "WHERE",
                               table->columns[i].name, i + 1);
}

static const char *text_of_change(struct database *database, const struct table_spec *table,
                                  enum change change)
{
    GHashTable *changes = ((struct sqlite *)database)->changes;
    gpointer key = (char *)table + change;
    if (!g_hash_table_contains(changes, key)) {
        g_autoptr(GString) text = g_string_new(NULL);
        if (change == CHANGE_PUT)
            append_put(text, table);
        else
            g_string_printf(text, "DELETE FROM %s", table->name);
        for (size_t i = 0; change == CHANGE_DELETE && i < table->key_count; i++)
            g_string_append_printf(text, " %s %s = ?", i ? "AND" : "WHERE", table->columns[i].name);
        g_hash_table_insert(changes, key, (gpointer)g_intern_string(text->str));
    }
    return g_hash_table_lookup(changes, key);
}

/* It copies, since the row may be one that a scan of the same table lends. SQLite stores NaN as NULL. */
static void bind_column(Statement *statement, int place, const struct column_spec *column, const void *row)
{
    if (column->type == COLUMN_REAL) {
        sqlite3_bind_double(statement, place, COLUMN_OF(const double, column, row));
    } else if (column->type == COLUMN_BYTES) {
        struct cursor bytes = COLUMN_OF(const struct cursor, column, row);
        sqlite3_bind_blob64(statement, place, bytes.at ? bytes.at : "", cursor_left(bytes), SQLITE_TRANSIENT);
    } else if (column->type == COLUMN_NAME || column->type == COLUMN_TEXT) {
        const char *text = COLUMN_OF(const char *const, column, row);
        sqlite3_bind_text(statement, place, text || column->type == COLUMN_TEXT ? text : "", -1,
                          column->type == COLUMN_NAME ? SQLITE_STATIC : SQLITE_TRANSIENT);
    } else {
        sqlite3_bind_int64(statement, place, column_get_number(column, row));
    }
}

static bool change_row(struct database *database, const struct table_spec *table, enum change change,
                       const void *row, GError **error)
{
    Statement *statement = sql_query(sql_of(database), error, text_of_change(database, table, change), "");
    for (size_t i = 0; statement && i < (change == CHANGE_PUT ? table->column_count : table->key_count); i++)
        bind_column(statement, (int)i + 1, &table->columns[i], row);
    return sql_finish(sql_of(database), statement, error);
}

bool sqlite_put(struct database *database, const struct table_spec *table, const void *row, GError **error)
{
    return change_row(database, table, CHANGE_PUT, row, error);
}

bool sqlite_add(struct database *database, const struct table_spec *table, const void *row, bool *is_new,
                GError **error)
{
    bool is_done = sqlite_put(database, table, row, error);
    if (is_new)
        *is_new = sqlite3_changes(sql_of(database)->handle) > 0;
    return is_done;
}

static void bind_cell(Statement *statement, int place, struct cell cell)
{
    if (cell.text)
        sqlite3_bind_text(statement, place, cell.text, -1, SQLITE_STATIC);
    else
        sqlite3_bind_int64(statement, place, cell.number);
}

static Statement *query_rows(struct sql *sql, const struct table_spec *table, const struct row_filter *filter,
                             size_t column_count, GError **error)
{
    /* An index is used past a column only if that is asked to be equal. */
    bool is_of_one_day = filter->days && filter->days->from_ms / DAY_MS == filter->days->to_ms / DAY_MS;
    g_autoptr(GString) text = g_string_sized_new(512);
    table_append_columns(g_string_append(text, "SELECT "), table, column_count);
    g_string_append(g_string_append(g_string_append(text, " FROM "), table->name), " WHERE 1");
    if (filter->column)
        g_string_append(g_string_append(g_string_append(text, " AND "), filter->column), " = ?");
    if (filter->days)
        g_string_append(text, is_of_one_day ? " AND day = ?" : " AND day BETWEEN ? AND ?");
    if (filter->where)
        g_string_append_c(g_string_append(g_string_append(text, " AND ("), filter->where), ')');
    if (table->is_grouped)
        table_append_columns(g_string_append(text, " GROUP BY "), table, table->key_count);
    if (filter->order)
        g_string_append(g_string_append(text, " ORDER BY "), filter->order);
    Statement *statement = sql_query(sql, error, g_intern_string(text->str), "");
    int place = 0;
    if (statement && filter->column)
        bind_cell(statement, ++place, filter->key);
    if (statement && filter->days)
        bind_cell(statement, ++place, DAY_CELL(filter->days->from_ms));
    if (statement && filter->days && !is_of_one_day)
        bind_cell(statement, ++place, DAY_CELL(filter->days->to_ms));
    for (const struct cell *value = filter->values;
         statement && place < sqlite3_bind_parameter_count(statement);)
        bind_cell(statement, ++place, *value++);
    return statement;
}

static void read_column(sqlite3_value *value, const struct column_spec *column, void *row)
{
    if (column->type == COLUMN_REAL) {
        COLUMN_OF(double, column, row) =
            sqlite3_value_type(value) == SQLITE_NULL ? NAN : sqlite3_value_double(value);
    } else if (column->type == COLUMN_BYTES) {
        const char *data = sqlite3_value_blob(value);
        COLUMN_OF(struct cursor, column, row) =
            data ? cursor_over(data, (size_t)sqlite3_value_bytes(value)) : cursor_of("");
    } else if (column->type == COLUMN_TEXT) {
        COLUMN_OF(const char *, column, row) = (const char *)sqlite3_value_text(value);
    } else if (column->type == COLUMN_NAME) {
        const char *text = (const char *)sqlite3_value_text(value);
        column_set_name(column, row, text ? text : "");
    } else {
        column_set_number(column, row, sqlite3_value_int64(value));
    }
}

bool sqlite_scan(struct database *database, const struct table_spec *table, const struct row_filter *filter,
                 row_handler *handler, void *context, GError **error)
{
    size_t count = filter->only_keys ? table->key_count : table->column_count;
    GError *failure = NULL;
    g_autoptr(Statement) rows = query_rows(sql_of(database), table, filter, count, &failure);
    g_autofree void *row = g_malloc0(table->row_size);
    for (enum row_verdict verdict = ROW_NEXT;
         verdict != ROW_STOP && !failure && sql_next(sql_of(database), rows, &failure);) {
        for (size_t i = 0; i < count; i++)
            read_column(sqlite3_column_value(rows, (int)i), &table->columns[i], row);
        if ((verdict = handler(context, row)) == ROW_CHANGED || verdict == ROW_DELETE)
            change_row(database, table, verdict == ROW_CHANGED ? CHANGE_PUT : CHANGE_DELETE, row, &failure);
    }
    return error_pass_on(failure, error);
}

#include "import/sheet_private.h"

#include "base/text.h"

#include <sys/stat.h>

enum {
    MOST_CELLS = 1024,
    MOST_TITLE_LINES = 100,
};

struct reader {
    const char *at;
    char separator;
    size_t line;
    bool is_unclosed; /* a quote never ended */
};

static bool take_line_end(struct reader *reader)
{
    size_t length = g_str_has_prefix(reader->at, "\r\n") ? 2 : *reader->at == '\r' || *reader->at == '\n';
    reader->at += length;
    reader->line += length > 0;
    return length > 0;
}

/* From an opening quote. Two quotes stand for one. False if the text ends before the closing one. */
static bool take_quoted(struct reader *reader, GString *cell)
{
    for (reader->at++; *reader->at;) {
        if (*reader->at == '"' && *++reader->at != '"')
            return true;
        g_string_append_c(cell, take_line_end(reader) ? '\n' : *reader->at++);
    }
    return false;
}

static char *take_cell(struct reader *reader)
{
    GString *cell = g_string_new(NULL);
    reader->at += strspn(reader->at, " ");
    if (*reader->at == '"')
        reader->is_unclosed |= !take_quoted(reader, cell);
    size_t length = strcspn(reader->at, (const char[]){reader->separator, '\r', '\n', 0});
    g_string_append_len(cell, reader->at, (gssize)length);
    reader->at += length;
    return g_strstrip(g_string_free(cell, FALSE));
}

static GPtrArray *take_cells(struct reader *reader)
{
    GPtrArray *cells = g_ptr_array_new_with_free_func(g_free);
    for (bool goes_on = true; goes_on; reader->at += goes_on) {
        g_autofree char *cell = take_cell(reader);
        if (cells->len < MOST_CELLS)
            g_ptr_array_add(cells, g_steal_pointer(&cell));
        goes_on = *reader->at == reader->separator;
    }
    take_line_end(reader);
    return cells;
}

static char *letters_of(const char *text)
{
    char *letters = g_ascii_strdown(text, -1), *end = letters;
    for (const char *at = letters; *at; at++)
        if (g_ascii_isalpha(*at))
            *end++ = *at;
    *end = 0;
    return letters;
}

/* Sets the place of each column among the cells, or -1. Returns how many it found, or 0 without a required
 * one. */
static int find_columns(const GPtrArray *cells, const struct sheet_column *columns, int *places)
{
    g_autoptr(GPtrArray) letters = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < cells->len; i++)
        g_ptr_array_add(letters, letters_of(cells->pdata[i]));
    int found = 0;
    for (int c = 0; columns[c].headings; c++) {
        places[c] = -1;
        for (struct cursor rest = cursor_of(columns[c].headings); !cursor_done(rest) && places[c] < 0;) {
            struct cursor heading = cursor_until(&rest, ' ');
            for (guint i = 0; i < letters->len && places[c] < 0; i++)
                places[c] = cursor_equals(heading, letters->pdata[i]) ? (int)i : -1;
        }
        if (places[c] < 0 && columns[c].is_required)
            return 0;
        found += places[c] >= 0;
    }
    return found;
}

/* The line and the separator that give the most columns, since a title may look like a short header. */
static bool find_header(struct reader *reader, const struct sheet_column *columns, int *places)
{
    struct reader line = *reader;
    int most = 1;
    for (; *line.at && line.line <= MOST_TITLE_LINES;
         line.at += strcspn(line.at, "\r\n"), take_line_end(&line)) {
        for (const char *separator = ",;\t|"; *separator; separator++) {
            line.separator = *separator;
            g_autoptr(GPtrArray) cells = take_cells((struct reader[]){line});
            int found = find_columns(cells, columns, places);
            *reader = found > most ? line : *reader;
            most = MAX(most, found);
        }
    }
    return most > 1;
}

static bool fail_without_header(const char *name, const struct sheet_column *columns, GError **error)
{
    g_autoptr(GString) wanted = g_string_new(NULL);
    for (const struct sheet_column *column = columns; column->headings; column++)
        g_string_append_printf(wanted, "%s'%.*s'%s", column > columns ? ", " : "",
                               (int)strcspn(column->headings, " "), column->headings,
                               column->is_required ? "" : " (optional)");
    return fail(error, "%s: no line names the columns, which are %s", name, wanted->str);
}

static void take_header(struct sheet *sheet, const GPtrArray *cells, const int *places)
{
    for (guint i = 0; i < cells->len; i++) {
        int c = 0;
        while (c < sheet->column_count && places[c] != (int)i)
            c++;
        if (c < sheet->column_count)
            sheet->headings[c] = letters_of(cells->pdata[i]);
        else if (*(const char *)cells->pdata[i])
            g_ptr_array_add(sheet->other_headings, g_strdup(cells->pdata[i]));
    }
}

static bool take_row(struct sheet *sheet, struct reader *reader, const int *places, guint width,
                     GError **error)
{
    struct sheet_row row = {reader->line, NULL};
    g_autoptr(GPtrArray) cells = take_cells(reader);
    while (cells->len > 0 && !*(const char *)cells->pdata[cells->len - 1])
        g_ptr_array_set_size(cells, (gint)cells->len - 1);
    if (cells->len == 0 || *(const char *)cells->pdata[0] == '#')
        return true;
    if (reader->is_unclosed || cells->len > width)
        return fail(
            error, "%s:%zu: %s", sheet->name, row.line,
            reader->is_unclosed
                ? "a quote is not closed"
                : "there are more cells than headings; put quotes around one that holds the separator");
    row.cells = g_new0(char *, sheet->column_count + 1);
    for (int c = 0; c < sheet->column_count; c++)
        row.cells[c] = g_strdup(places[c] >= 0 && places[c] < (int)cells->len ? cells->pdata[places[c]] : "");
    g_array_append_val(sheet->rows, row);
    return true;
}

struct sheet *sheet_parse(const char *name, const char *text, const struct sheet_column *columns,
                          GError **error)
{
    int count = 0;
    while (columns[count].headings)
        count++;
    g_autofree char *plain = text_as_typed(text);
    g_autofree int *places = g_new0(int, count + 1);
    g_autoptr(Sheet) sheet = g_new(struct sheet, 1);
    *sheet = (struct sheet){name, count, g_new0(char *, count + 1), g_ptr_array_new_with_free_func(g_free),
                            .rows = g_array_new(FALSE, FALSE, sizeof(struct sheet_row))};
    struct reader reader = {plain, 0, 1, false};
    if (!find_header(&reader, columns, places)) {
        fail_without_header(name, columns, error);
        return NULL;
    }
    g_autoptr(GPtrArray) header = take_cells(&reader);
    find_columns(header, columns, places);
    take_header(sheet, header, places);
    while (*reader.at)
        if (!take_row(sheet, &reader, places, header->len, error))
            return NULL;
    return g_steal_pointer(&sheet);
}

char *sheet_file_text(const char *path, GError **error)
{
    g_autofree char *text = NULL;
    struct stat status;
    gsize length = 0;
    if (stat(path, &status) == 0 && (status.st_size > SHEET_MOST_BYTES || S_ISCHR(status.st_mode)))
        (void)fail(error, "%s: a table has at most %d MiB", path, SHEET_MOST_BYTES >> 20);
    else if (g_file_get_contents(path, &text, &length, error) &&
             (g_utf8_validate(text, (gssize)length, NULL) ||
              fail(error, "%s: this is not text in UTF-8; save it as 'CSV UTF-8'", path)))
        return g_steal_pointer(&text);
    return NULL;
}

void sheet_free(struct sheet *sheet)
{
    if (!sheet)
        return;
    for (guint i = 0; i < sheet->rows->len; i++)
        g_strfreev(g_array_index(sheet->rows, struct sheet_row, i).cells);
    for (int c = 0; c < sheet->column_count; c++)
        g_free(sheet->headings[c]);
    g_array_unref(sheet->rows);
    g_ptr_array_unref(sheet->other_headings);
    g_free(sheet->headings);
    g_free(sheet);
}

guint sheet_rows(const struct sheet *sheet)
{
    return sheet->rows->len;
}

const char *sheet_heading(const struct sheet *sheet, int column)
{
    return sheet->headings[column];
}

const GPtrArray *sheet_other_headings(const struct sheet *sheet)
{
    return sheet->other_headings;
}

const char *sheet_text(const struct sheet *sheet, guint row, int column)
{
    return g_array_index(sheet->rows, struct sheet_row, row).cells[column];
}

bool sheet_fail(const struct sheet *sheet, guint row, int column, const char *mistake, GError **error)
{
    const char *cell = sheet_text(sheet, row, column);
    return fail(error, "%s:%zu: %s%.80s%s%s", sheet->name,
                g_array_index(sheet->rows, struct sheet_row, row).line, *cell ? "'" : "", cell,
                *cell ? "' " : "", mistake);
}

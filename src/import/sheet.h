/* A table as a spreadsheet saves it: any usual separator, empty rows, and perhaps a title above the header.
 */
#pragma once

#include "base/error.h"
#include "base/times.h"

#define SHEET_MOST_BYTES (16 << 20)

struct sheet_column {
    const char *headings; /* lower-case letters only, separated by spaces; the first is for messages */
    bool is_required;
};

struct sheet;

/* The columns end in an empty row. The name is for messages. */
struct sheet *sheet_parse(const char *name, const char *text, const struct sheet_column *columns,
                          GError **error);
/* The text of such a file, for the caller to free. */
char *sheet_file_text(const char *path, GError **error);
void sheet_free(struct sheet *sheet);
typedef struct sheet Sheet;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sheet, sheet_free)

guint sheet_rows(const struct sheet *sheet);
/* Which of its headings a column has, or NULL if it is not there. */
const char *sheet_heading(const struct sheet *sheet, int column);
/* Those that no column has, as they were written. */
const GPtrArray *sheet_other_headings(const struct sheet *sheet);
/* Without blanks around it. "" if there is none. */
const char *sheet_text(const struct sheet *sheet, guint row, int column);

/* Names the line, and the cell unless it is empty. */
bool sheet_fail(const struct sheet *sheet, guint row, int column, const char *mistake, GError **error);

/* These leave the result as it is for an empty cell. What one cell leaves open, the others may settle. */
bool sheet_number(struct sheet *sheet, guint row, int column, double *number, GError **error);
/* The start of the day. */
bool sheet_date(struct sheet *sheet, guint row, int column, int64_t *time_ms, GError **error);

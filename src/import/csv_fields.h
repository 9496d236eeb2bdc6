/* Splits a line of CSV in which no field spans lines. */
#pragma once

#include "base/cursor.h"
#include "import/lines.h"

#define CSV_MAX_FIELDS 128

struct csv_fields {
    size_t count;
    struct cursor fields[CSV_MAX_FIELDS];
    bool last_is_quoted;
};

/* Undoes quoting in place. */
bool csv_split(struct line *line, struct csv_fields *split, GError **error);

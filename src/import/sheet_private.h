/* What sheet.c and sheet_values.c share. */
#pragma once

#include "import/sheet.h"

struct sheet_row {
    size_t line;
    char **cells; /* one for each column */
};

struct sheet {
    const char *name;
    int column_count;
    char **headings; /* any may be NULL */
    GPtrArray *other_headings;
    GArray *rows;
    /* As the cells show them. They are looked for when a cell first needs them. */
    bool has_learnt;
    char decimal_mark; /* 0 if they do not say */
    int day_place;     /* 1 before the month, 2 after it, 0 if they do not say */
};

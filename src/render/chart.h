/* Small charts for a terminal. They use block characters if the locale is UTF-8, and ASCII if not. */
#pragma once

#include <glib.h>

/*
 * Appends one line, counted from the top, of a chart that is some lines high, with a column for each value.
 * NaN is left blank, and zero is not.
 */
void chart_append_line(GString *out, const double *values, size_t count, double highest, int line, int lines);

/* A line of a table, as sacct prints it or a spreadsheet saves it. */
#pragma once

#include "base/cursor.h"

#include <glib.h>

struct cursor cursor_trimmed(struct cursor text);
/* A new array of its fields (struct cursor), without their quotes. It stops after one more than the most. */
GArray *delimited_split(struct cursor text, const char *delimiter, size_t most);

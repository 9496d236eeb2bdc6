/* One value as the text of a cell. */
#pragma once

#include "query/layout.h"

/* Users' texts are still raw bytes in the result. */
void cell_append(GString *out, const struct layout *layout, const struct shown_field *field,
                 const struct value *value);

/* Whether "nodefaults" leaves a cell with this text out. */
bool cell_is_default(const struct shown_field *field, const char *text);

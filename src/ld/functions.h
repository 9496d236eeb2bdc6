/* The functions that a link takes from chosen libraries. */
#pragma once

#include "ld/link_line.h"

/*
 * A list of those that its objects and its other archives leave undefined, and that a chosen library offers.
 * Each has the library's name as a second field. The caller frees it. NULL if there are none.
 */
char *functions_used(const struct link_line *line, char *const *patterns);

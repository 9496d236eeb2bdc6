/* Adds one node's records of use on one day up into a row for each job and setup. */
#pragma once

#include "analysis/software/setup_book.h"
#include "store/software_tables.h"

/* Appends each struct software_row. The window lies within one day. */
void software_of_day(struct analysis *analysis, struct setup_book *setups, const struct node *node,
                     struct window window, GArray *rows);

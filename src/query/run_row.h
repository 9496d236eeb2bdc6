/* A run as a row of an answer. */
#pragma once

#include "analysis/software/census.h"
#include "base/options.h"
#include "query/fields.h"

struct run_row {
    struct run run;
    char *decorated; /* its name in a table: indented in a tree, or with the count of a sum */
    struct census *census;
    bool has_setup;
    const struct setup *setup;
    char *lists[SETUP_PARTS - SETUP_FIRST_LIST];
};

/* Leaves the run as it is. */
void run_row_clear_texts(struct run_row *row);

/* By the options of `runs`. */
bool run_is_chosen(const struct options *options, const struct run *run);

extern const struct field_set run_fields;

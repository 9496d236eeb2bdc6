/* What the files of the census share. */
#pragma once

#include "analysis/software/census.h"

struct census {
    struct analysis *analysis;
    struct setup_book *setups;
    struct day_set *from_blocks; /* the days that the summaries cannot answer for */
    GHashTable *namesakes;       /* arrays of the nodes that have software, by short name */
    GHashTable *day_rows;        /* arrays of the rows that were made for looking jobs up, by "DAY NODE" */
    GHashTable *builds;          /* by id; NULL until one is asked for */
};

/* Appends the rows of a day's blocks, as far as they are within a window. */
void census_read_day(struct census *census, struct node_day day, struct window within, GArray *rows);
/* A new array of struct build, which owns them. */
GPtrArray *census_read_builds(struct census *census, struct node_day day);

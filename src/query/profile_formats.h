/* The forms of a profile that are not a row for each process and sample. */
#pragma once

#include "analysis/profile.h"
#include "query/answer.h"

struct profile_row {
    const struct profile_cell *cell;
    bool in_table; /* where what would only clutter is left blank */
    bool repeats_time;
};

/* A line for each time and a column for each process, of the one figure that the layout names. */
bool profile_show_matrix(struct answer *answer, const struct profile *profile, const GPtrArray *rows,
                         GError **error);

/* sonalyze's own nested JSON. */
void profile_show_points(const struct answer *answer, const struct profile *profile, const GPtrArray *rows,
                         int64_t job);

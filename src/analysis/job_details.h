/* The parts of a packed job that most queries never look at. */
#pragma once

#include "analysis/jobs.h"

/* Appends nothing for a job of which its totals tell all. */
void job_details_put(GByteArray *out, const struct job *job);
/* Fills in the job's trends, extras and use of each node, if that is yet to be done. Damage leaves them
 * unknown. */
void job_unpack_details(struct analysis *analysis, struct job *job);

/* Of struct job_card, by node and index. For Sonar's jobs they are made from the totals. The caller frees it.
 */
GArray *job_cards(const struct job *job);

struct card_means {
    double of[CARD_MEANS];
};

struct card_means job_card_means(const struct job_card *card, const struct job *job);

/* What a job did on each card that it opened or was given. */
#pragma once

#include "analysis/jobs.h"

/* Means over the time that the job had the card. */
enum card_mean {
    /* The job's own part: */
    MEAN_BUSY_PCT,
    MEAN_SM_PCT,
    MEAN_TENSOR_PCT,
    MEAN_DOUBLE_PCT,
    /* The whole card's: */
    MEAN_FIRST_OF_CARD,
    MEAN_CARD_BUSY_PCT = MEAN_FIRST_OF_CARD,
    MEAN_CARD_SM_PCT,
    MEAN_CARD_WATTS,
    MEAN_CARD_SENT_BYTES_S,
    MEAN_CARD_RECEIVED_BYTES_S,
    CARD_MEANS,
};

/* Figures may be NaN. Texts are the analysis's, and may be NULL. */
struct job_card {
    const struct node *node;
    int64_t index;
    const char *uuid;
    const char *whole_uuid; /* of the card that it is a slice of */
    const char *model;
    double total_kib;
    double mean[CARD_MEANS];
    double peak_kib;
    double energy_mj;
    double hottest_c;
    bool is_opened, is_given, is_shared, has_failed;
    bool knows_sharing;
};

/* By node and index. */
GArray *job_cards(struct analysis *analysis, const struct job *job);

/* What our own recorders say of a job beside its processes. Texts are the analysis's, and may be NULL. */
#pragma once

#include "analysis/node_use.h"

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

enum card_flag {
    CARD_IS_OPENED = 1,
    CARD_IS_GIVEN = 2,
    CARD_IS_SHARED = 4,
    CARD_KNOWS_SHARING = 8,
    CARD_HAS_FAILED = 16
};

/* Figures may be NaN. */
struct job_card {
    const struct node *node;
    int64_t index;
    const char *uuid;
    const char *whole_uuid; /* of the card that it is a slice of */
    const char *model;
    unsigned flags;
    double total_kib, peak_kib, energy_mj, hottest_c;
    double sum[CARD_MEANS], weight_ms[CARD_MEANS];
};

struct job_card job_card_unknown(const struct node *node, int64_t index);
/* Of a job that lasted so long. */
double job_card_mean(const struct job_card *card, enum card_mean mean, int64_t job_ms);

/* What a run's environment said that its job was given. */
enum stated {
    STATED_CPUS,
    STATED_KIB,
    STATED_GPUS,
    STATED_TASKS,
    STATED_TIME_MS,
    STATED_FIGURES
};

struct job_extras {
    const char *scheduler, *label; /* of its cgroup */
    const char *name, *partition, *node_list;
    double stated[STATED_FIGURES];
    GArray *cards; /* of struct job_card, by node and index */
};

struct job_extras *job_extras_new(void);
void job_extras_free(struct job_extras *extras);

/* These take a record of KIND_JOB_SAMPLE, and of KIND_CARD_USE. */
void job_extras_add_sample(struct job_extras *extras, struct analysis *analysis,
                           const struct record_ref *record);
void job_extras_add_card(struct job_extras *extras, struct analysis *analysis,
                         const struct record_ref *record);
void job_extras_add(struct job_extras *extras, const struct job_extras *more);

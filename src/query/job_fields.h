/* A job as a row of an answer. */
#pragma once

#include "analysis/allocations.h"
#include "query/fields.h"

struct job_row {
    struct analysis *analysis;
    const struct job *job;
    const struct allocation *allocation; /* may be NULL */
    struct allocation *estimate;         /* owned, and then the same */
    /* Worked out when first asked for. */
    bool has_capacity;
    struct capacity capacity;
    char *marked_id;
    char *users;
    char *commands;
    GPtrArray *hosts;
};

extern const struct field_set job_fields;

/* allocations may be NULL. */
struct job_row *job_row_new(struct analysis *analysis, const struct job *job, const GPtrArray *allocations);
void job_row_free(gpointer data);

const struct capacity *job_row_capacity(struct job_row *row);

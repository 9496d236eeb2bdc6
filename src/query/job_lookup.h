/* Finds the job that a person names. */
#pragma once

#include "query/answer.h"
#include "query/job_row.h"

/* "last", or an id that may be followed by _TASK, [TASK] or +PART. */
struct job_name {
    bool is_last;
    int64_t id;
    char separator; /* 0 if there is no more */
    int64_t member;
};

bool job_name_parse(const char *text, struct job_name *name, GError **error);

struct found_job {
    /* Of struct job_row: one job, or the tasks of an array, or the parts of a heterogeneous job. */
    GPtrArray *rows;
    int64_t array;           /* its id, or 0 */
    GPtrArray *earlier_runs; /* of the one job, as rows, the oldest first */
};

/* Opens the selection for the names of one verb. */
bool job_lookup_open(struct selection *selection, const struct request *request, bool names_last,
                     GError **error);
/* Only jobs that pass the answer's -q count. It may be NULL. */
bool job_lookup(struct job_context *context, struct selection *selection, const struct answer *answer,
                struct job_name name, struct found_job *found, GError **error);
void found_job_clear(struct found_job *found);
typedef struct found_job FoundJob;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FoundJob, found_job_clear)

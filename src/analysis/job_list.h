/* Many jobs, each packed into about a quarter of its size. The packed form is also that of a stored summary.
 */
#pragma once

#include "analysis/jobs.h"
#include "store/summaries.h"

struct job_list {
    struct analysis *analysis;
    GArray *packed; /* of struct job_summary */
    GStringChunk *data;
    GByteArray *packing;
    GPtrArray *scratch;
};

struct job_list *job_list_new(struct analysis *analysis);
void job_list_free(struct job_list *list);
typedef struct job_list JobList;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JobList, job_list_free)

/* The job must have its details. */
void job_list_add(struct job_list *list, const struct job *job);
/* Copies a summary that job_list_unpack() has accepted. */
void job_list_add_packed(struct job_list *list, const struct job_summary *summary);
/* Takes out those whose data was set to NULL, and sorts the rest by their starts, then ids. */
void job_list_sort(struct job_list *list);

/* Whether it is a batch job with a time in which no sample has it, as between two runs. */
bool job_summary_has_gap(const struct job_summary *summary);

/* For the caller to free, before the summary's data. NULL if it is malformed, which none of the list's own
 * is. */
struct job *job_list_unpack(struct job_list *list, const struct job_summary *summary);

static inline guint job_list_length(const struct job_list *list)
{
    return list->packed->len;
}

static inline struct job_summary *job_list_at(const struct job_list *list, guint index)
{
    return &g_array_index(list->packed, struct job_summary, index);
}

static inline struct job *job_list_get(struct job_list *list, guint index)
{
    return job_list_unpack(list, job_list_at(list, index));
}

/* The scheduler's records, read a day at a time as they are asked for. The results are the book's. */
#pragma once

#include "analysis/allocations.h"

struct allocation_book;

/* The filter selects clusters and users. Unless runs are told apart, an id has only its latest record. */
struct allocation_book *book_new(struct analysis *analysis, const struct record_filter *filter,
                                 bool tells_runs_apart);
void book_free(struct allocation_book *book);
typedef struct allocation_book AllocationBook;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AllocationBook, book_free)

/* Reads the days of a window. If runs are not told apart, no other day is ever read. */
void book_read(struct allocation_book *book, struct window window);

/* These return a new array of struct allocation. All that have been read come by id, cluster and time. */
GPtrArray *book_list(struct allocation_book *book);
/* Each run of a job that was requeued, and each job that had the id or SLUID, the oldest first. */
GPtrArray *book_runs(struct allocation_book *book, int64_t id);
/* The latest run of each task of the newest array with this id, or of each part of a heterogeneous job. */
GPtrArray *book_parts(struct allocation_book *book, int64_t id);

/* NULL if the job is not the scheduler's, or has no record. */
const struct allocation *book_find(struct allocation_book *book, const struct job *job);
/* How many jobs of under an hour its user began within 12 hours of it. */
size_t book_count_short_jobs(struct allocation_book *book, const struct allocation *allocation);

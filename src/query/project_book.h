/* The site's projects, by name. */
#pragma once

#include "model/project.h"
#include "store/catalog.h"

struct project_book {
    GArray *all; /* of struct project, by name and start */
    GHashTable *firsts;
};

struct project_book *project_book_new(struct catalog *catalog);
void project_book_free(struct project_book *book);

/* Its granted row for a time, or else any. The account may be NULL, and so may the result. */
const struct project *project_book_find(const struct project_book *book, const char *account,
                                        int64_t time_ms);
/* Whether it has grants for that time, and they are all for other clusters. */
bool project_book_forbids(const struct project_book *book, const char *account, const char *cluster,
                          int64_t time_ms);
/* Whether a row is for a cluster, which either may leave unnamed. */
bool project_is_on(const struct project *project, const char *cluster);
/* Go through an account's rows. NULL after the last. */
const struct project *project_book_first(const struct project_book *book, const char *account);
const struct project *project_book_next(const struct project_book *book, const struct project *row);
bool project_is_granted_at(const struct project *row, int64_t time_ms);

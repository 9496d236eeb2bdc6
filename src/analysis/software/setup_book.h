/* The setups that one query has met, each once. */
#pragma once

#include "analysis/records.h"
#include "software/setup.h"

/* Its texts are the analysis's. */
struct setup {
    const char *parts[SETUP_PARTS];
    int64_t id; /* the digest of those */
    bool is_stored;
};

struct setup_book;

struct setup_book *setup_book_new(struct analysis *analysis);
void setup_book_free(struct setup_book *book);

/* From the summaries, unless it has been met. Never NULL. */
struct setup *setup_book_get(struct setup_book *book, int64_t id);
/* What a record's user and SETUP meant on a node at a time: by the day's last word until then, or else its
 * first. May be NULL. */
const struct setup *setup_book_find(struct setup_book *book, const struct record_ref *record,
                                    int64_t time_ms);
/* That of runs of which nothing is known. */
const struct setup *setup_book_blank(struct setup_book *book);

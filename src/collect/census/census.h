/* Adds up runs by job and setup, and makes the records of both. Times in microseconds are since boot. */
#pragma once

#include "collect/census/readers.h"
#include "collect/policy.h"
#include "model/builder.h"

#define SETUP_ID_BYTES 17

struct census_maker {
    struct mappings *mappings;
    GHashTable *launches;
    struct readers *readers;
    struct users *users;
    GHashTable *tallies;
    GHashTable *written; /* when each setup last had a record, and what that said */
    int64_t sampled_ms;  /* on the monotonic clock */
    bool has_unwritten;
};

struct census_maker *census_maker_new(struct sysroot *root, struct users *users, bool switches_users);
void census_maker_free(struct census_maker *census);

/* The number of tasks of which it is one, or 1. */
int64_t image_tasks(const struct image *image);
/* Counts what an image has used up to a time, and lets it begin afresh. Its chain and launch must be known.
 */
void census_count(struct census_maker *census, const struct owner *owner, struct image *image,
                  int64_t until_us);
/* Gives the id of an image's setup, and sees that it gets a record. */
void census_name_setup(struct census_maker *census, const struct owner *owner, const struct image *image,
                       char id[SETUP_ID_BYTES]);

struct census_output {
    struct builder *builder;
    const struct policy *policy;
    int64_t now_ms, booted_at_ms;
    void (*describe_owner)(const void *context, const struct owner *owner, struct record *record);
    const void *context;
};

/* Records the new setups whose files have been read. */
void census_write_setups(struct census_maker *census, const struct census_output *output);
/* Records what is counted. What waits for a reader is kept for later, unless this is the last time. */
void census_write(struct census_maker *census, const struct census_output *output, bool is_last);

/* A sweep frees all chains and launches but those that it holds itself, and those of images that were kept
 * just before. */
bool census_needs_sweep(const struct census_maker *census);
void census_keep(struct census_maker *census, const struct image *image);
void census_sweep(struct census_maker *census);

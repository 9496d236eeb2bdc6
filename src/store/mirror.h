/* Makes one database like another, block by block and row by row, whatever their back ends. */
#pragma once

#include "store/database.h"

/* The sum does not depend on their order. */
struct checksum {
    size_t count;
    uint64_t sum;
};

struct mirror {
    struct database *from, *to;
    const struct warner *warner;
    /* These grow: */
    struct checksum blocks, rows; /* of the source */
    size_t bytes;
    size_t changes; /* 0 if the two were found to be alike */
};

/* Each commits. */
bool mirror_day(struct mirror *mirror, int64_t day_ms, GError **error);
bool mirror_tables(struct mirror *mirror, GError **error);

/* A database that is being migrated into has a note of where from, and of the last day that it has whole. */
struct migration_note {
    int64_t source; /* 0 if there is no such note */
    int64_t day_ms;
};

bool migration_note_read(struct database *database, struct migration_note *note, GError **error);
/* It commits. NULL deletes the note. */
bool migration_note_write(struct database *database, const struct migration_note *note, GError **error);
/* Fails if it has such a note. */
bool migration_is_finished(struct database *database, GError **error);
/* Whether it has anything that a mirror would delete, and that anyone would miss. */
bool database_is_in_use(struct database *database, bool *is_in_use, GError **error);

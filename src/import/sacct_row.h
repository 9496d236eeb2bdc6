/* One row of sacct's, split into its fields, as a record. */
#pragma once

#include "import/log_context.h"

#define SACCT_MAX_COLUMNS 160

struct sacct_header {
    size_t count;
    char *names[SACCT_MAX_COLUMNS]; /* in lower case */
    GHashTable *places;             /* plus one, by the name as it is asked for */
};

/* -1 if there is no such column. The name must be a constant. */
int sacct_header_find(const struct sacct_header *header, const char *name);

/* Times with no offset are in the zone. */
bool sacct_row_record(const struct sacct_header *header, const struct cursor *fields, GTimeZone *zone,
                      struct record *record, GError **error);
void sacct_row_add(const struct sacct_header *header, const struct cursor *fields, struct record *record,
                   struct log_context *log);

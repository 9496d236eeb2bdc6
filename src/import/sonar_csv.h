/* Sonar's samples in CSV, tagged and untagged. */
#pragma once

#include "import/csv_fields.h"
#include "import/log_context.h"

/* Remembers a little of a file's earlier lines. */
struct sonar_csv;

struct sonar_csv *sonar_csv_new(void);
void sonar_csv_free(struct sonar_csv *csv);

/* Adds all of a line's records or none. */
bool sonar_csv_read(struct sonar_csv *csv, const struct csv_fields *fields, bool terminated,
                    struct log_context *log, GError **error);

/* Slurm's accounting, as tagged CSV under sacct's own column names. */
#pragma once

#include "import/csv_fields.h"
#include "import/log_context.h"

bool sacct_csv_matches(const struct csv_fields *fields);
bool sacct_csv_read(const struct csv_fields *fields, bool terminated, struct log_context *log,
                    GError **error);

/* What the readers of Slurm's accounting share. */
#pragma once

#include "import/log_context.h"

/*
 * Sets the state to its first word, as of "CANCELLED by 1001", and a version that puts a finished state
 * before a running one, and that before a pending one.
 */
void allocation_set_state(struct record *record, struct cursor state, bool may_be_cut);
/* Does that, and adds the record. */
void allocation_add(struct log_context *log, const char *cluster, struct record *record, struct cursor state,
                    bool may_be_cut);

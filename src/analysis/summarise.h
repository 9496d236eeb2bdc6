/* Brings a database's summaries up to date with its blocks. */
#pragma once

#include "store/database.h"

/* All at once. It commits. */
bool summaries_refresh(struct database *database, const struct warner *warner, GError **error);

/* The same in short transactions, for the days before a time, while blocks go on arriving. */
struct summary_round;

struct summary_round *summary_round_begin(struct database *database, int64_t before_ms, GError **error);
bool summary_round_step(struct summary_round *round, const struct warner *warner, bool *is_over,
                        GError **error);
void summary_round_free(struct summary_round *round);
typedef struct summary_round SummaryRound;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SummaryRound, summary_round_free)

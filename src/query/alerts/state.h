/* How sightings become alerts, and when those are over. */
#pragma once

#include "analysis/analysis.h"
#include "store/alerts.h"

/* Each sighting goes into an alert on the same thing, or else becomes a new one. Repeating it changes
 * nothing. */
void alerts_absorb(GArray *alerts, const GArray *sightings, int64_t quiet_ms);
/* Resolves those whose nodes have been sampled for the quiet time since they were last seen. */
void alerts_resolve_quiet(GArray *alerts, struct analysis *analysis, int64_t quiet_ms, int64_t now_ms);
/* When the oldest of those that would be resolved was last seen, or else now. */
int64_t alerts_first_quiet(const GArray *alerts, struct analysis *analysis, int64_t quiet_ms, int64_t now_ms);
guint alert_job_count(const char *jobs);

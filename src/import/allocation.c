#include "import/allocation.h"

void allocation_set_state(struct record *record, struct cursor state, bool may_be_cut)
{
    struct cursor word = cursor_until(&state, ' ');
    int progress = cursor_done(word) || cursor_equals(word, "PENDING")                  ? 0
                   : cursor_equals(word, "RUNNING") || cursor_equals(word, "SUSPENDED") ? 1
                                                                                        : 2;
    if (!cursor_done(word))
        record_set_span(record, METRIC_JOB_STATE, word);
    record_set(record, METRIC_REPORTED_AT_MS, record->time_ms);
    /* The later word wins; in the same second the further state, and then the line that is surely whole. */
    record_set(record, METRIC_VERSION, record->time_ms / SECOND_MS * 8 + 2 * progress + !may_be_cut);
}

void allocation_add(struct log_context *log, const char *cluster, struct record *record, struct cursor state,
                    bool may_be_cut)
{
    allocation_set_state(record, state, may_be_cut);
    /* A window selects these records by the day of their file. */
    if (log->day_ms != UNKNOWN)
        record->time_ms = CLAMP(record->time_ms, log->day_ms, log->day_ms + DAY_MS - SECOND_MS);
    builder_add(harvest_builder(log->harvest, cluster, cursor_of(""), TOPIC_ALLOCATIONS, record->time_ms),
                record);
    log->counts.scheduler_records++;
}

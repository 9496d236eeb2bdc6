#include "import/allocation.h"

void allocation_add(struct log_context *log, const char *cluster, struct record *record, struct cursor state,
                    bool may_be_cut)
{
    struct cursor word = cursor_until(&state, ' ');
    int progress = cursor_done(word) || cursor_equals(word, "PENDING") ? 0
                   : cursor_equals(word, "RUNNING")                    ? 1
                                                                       : 2;
    if (!cursor_done(word))
        record_set_span(record, METRIC_JOB_STATE, word);
    record_set(record, METRIC_VERSION, 2 * progress - may_be_cut);
    builder_add(harvest_builder(log->harvest, cluster, cursor_of(""), TOPIC_ALLOCATIONS, record->time_ms),
                record);
    log->counts.scheduler_records++;
}

/* What the parser of one line or JSON value of a log works with. */
#pragma once

#include "base/settings.h"
#include "import/harvest.h"

struct log_counts {
    size_t process_samples;
    size_t heartbeats;
    size_t node_descriptions;
    size_t scheduler_records;
    size_t task_messages;
    size_t xalt_records, module_maps;
    size_t weightless_runs; /* whose probability XALT has rounded to 0 */
    size_t timeless_packages;
    size_t others; /* understood, and holding nothing that is kept, such as a failed probe */
};

struct log_context {
    struct harvest *harvest;
    const struct settings *settings; /* say what is sensitive; may be NULL */
    struct log_counts counts;
    bool only_processes; /* of a sample: the readings of the node, its cores, cards and disks may be left out
                          */
    bool keeps_order; /* numbers the processes' records, so that repeats stay and can be put back in order */
    bool is_growing;  /* it was imported before, and will be again */
    const char *default_node; /* for LDMS; may be NULL */
    const char *last_user;    /* the name of the last uid that was looked up */
    int64_t last_uid;
    int64_t sequence;
    const char *path; /* may be NULL */
    int64_t modified_ms;
    struct xalt_memory *xalt; /* NULL until it is needed */
    int64_t day_ms;           /* of the directory that the file is in, or UNKNOWN */
    int64_t asked_at_ms;      /* when sacct printed it, or 0 if that is not known */
};

static inline void log_add_process(struct log_context *log, struct builder *builder, struct record *record)
{
    if (log->keeps_order)
        record_set(record, METRIC_SEQUENCE, log->sequence++);
    builder_add(builder, record);
}

static inline bool fail_invalid(GError **error, struct cursor text, const char *what)
{
    return fail(error, "'%.*s' is not a valid %s", (int)MIN(cursor_left(text), 40), text.at, what);
}

/* A card's bit in a set, or all bits if its index is too high for that. */
static inline int64_t card_bit(int64_t index)
{
    return index < GPU_SET_SIZE ? INT64_C(1) << index : GPU_SET_UNNAMED;
}

/* Sonar's times are read to the second. */
static inline bool sonar_time_parse(struct cursor text, int64_t *time_ms)
{
    if (!time_parse(text, time_ms))
        return false;
    *time_ms = time_floor(*time_ms, SECOND_MS);
    return true;
}

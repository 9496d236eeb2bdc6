/* One record on its way into a block. It borrows its texts. */
#pragma once

#include "base/cursor.h"
#include "model/metric.h"

#include <glib.h>

#define RECORD_MAX_FIELDS 64

struct field {
    enum metric metric;
    int64_t number;
    struct cursor text;
};

struct record {
    enum record_kind kind;
    int64_t time_ms;
    size_t count;
    struct field fields[RECORD_MAX_FIELDS];
};

static inline void record_begin(struct record *record, enum record_kind kind, int64_t time_ms)
{
    record->kind = kind;
    record->time_ms = time_ms;
    record->count = 0;
}

/* Set each metric once. UNKNOWN leaves it out. */
static inline void record_set(struct record *record, enum metric metric, int64_t number)
{
    g_assert(record->count < RECORD_MAX_FIELDS);
    if (number != UNKNOWN)
        record->fields[record->count++] = (struct field){.metric = metric, .number = number};
}

/* The text ends at its first NUL, if it has one. */
static inline void record_set_span(struct record *record, enum metric metric, struct cursor text)
{
    g_assert(record->count < RECORD_MAX_FIELDS);
    record->fields[record->count++] = (struct field){.metric = metric, .text = text};
}

/* NULL leaves it out. */
static inline void record_set_text(struct record *record, enum metric metric, const char *text)
{
    if (text)
        record_set_span(record, metric, cursor_of(text));
}

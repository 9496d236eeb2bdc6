/* Private to the builder: records in the order that they came, repeats and all. */
#pragma once

#include "model/block.h"

/* Numbers the distinct members of a set, which the user of the index holds. */
struct hash_index {
    struct hash_slot {
        uint32_t hash;
        uint32_t number_plus_one;
    } * slots;
    size_t capacity; /* a power of two */
    size_t count;
};

struct draft_column {
    enum metric metric;
    size_t filled; /* later entries are unknown */
    size_t capacity;
    int64_t *values; /* texts are numbered in the order that they came */
    const char *last_text;
    size_t last_text_length;
    int64_t last_text_number;
};

#define QUICK_METRICS 1024

struct draft_table {
    enum record_kind kind;
    GPtrArray *keys;   /* of struct draft_column, with an entry for each series */
    GPtrArray *values; /* of struct draft_column, with an entry for each row */
    struct draft_column *by_metric[QUICK_METRICS];
    struct hash_index series;
    size_t row_count;
    size_t row_capacity;
    struct draft_row {
        uint32_t series;
        uint32_t time; /* numbered in the order that they came */
    } * rows;
};

struct draft {
    GPtrArray *tables;
    GPtrArray *texts;
    GStringChunk *text_data;
    struct hash_index text_index;
    GArray *times;
    struct hash_index time_index;
};

static inline int64_t draft_value(const struct draft_column *column, size_t index)
{
    return index < column->filled ? column->values[index] : UNKNOWN;
}

/* Sorts the records and keeps the winner of each key and time. Fills in all but the head's origin. */
struct block *draft_settle(struct draft *draft);

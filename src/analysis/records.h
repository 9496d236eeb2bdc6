/* Records as they were stored, for the verbs that only list them. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/filter.h"

struct record_ref {
    const struct node *node;
    struct block *block; /* use block_keep() to hold on to it */
    struct table *table;
    size_t series;
    size_t row;
    int64_t time_ms;
};

int64_t ref_number(const struct record_ref *record, enum metric metric);
/* Of what cannot be negative. NaN if it is unknown. */
double ref_figure(const struct record_ref *record, enum metric metric);
/* NULL if it is unknown. */
const char *ref_text(const struct record_ref *record, enum metric metric);
struct batch_job ref_batch_job(const struct record_ref *record);

/* The same as the analysis's own copy. */
const char *ref_name(struct analysis *analysis, const struct record_ref *record, enum metric metric);

/* Appends a struct record_ref for each of a block's records of a kind in a window. */
void block_list_records(struct block *block, const struct node *node, enum record_kind kind,
                        struct window window, GArray *records);

/* False ends the walk. */
typedef bool record_handler(void *context, const struct record_ref *record);

/*
 * A node's records of one kind, in the order of time and then of keys. While the agent samples the node
 * itself, other sources' samples of it and of its devices are left out.
 */
void records_walk(struct analysis *analysis, const struct node *node, enum topic topic, enum record_kind kind,
                  struct window window, record_handler *handler, void *context);

/* A set of nodes' days, by the nodes' short names. */
#pragma once

#include "analysis/filter.h"

struct day_set;

struct day_set *day_set_new(void);
void day_set_free(struct day_set *set);
typedef struct day_set DaySet;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DaySet, day_set_free)

/* Names are interned. */
void day_set_add(struct day_set *set, const char *node, int64_t time_ms);
/* Takes an array of struct node_day. */
void day_set_add_all(struct day_set *set, const GArray *days);
bool day_set_has(const struct day_set *set, const char *node, int64_t time_ms);
/* From the start of a node's first day to the end of its last. */
struct window day_set_bounds(const struct day_set *set, const char *node);
/* A new set that also has the days up to this much later, or earlier if it is negative. */
struct day_set *day_set_spread(const struct day_set *set, int64_t shift_ms);
/* As struct node_day, by day. */
GArray *day_set_list(const struct day_set *set);

/* The days that may have a filter's jobs or users, by the index. NULL if that could be any day. */
struct day_set *day_set_for_filter(struct catalog *catalog, const struct record_filter *filter);
/* The days whose samples no summary knows in full. */
struct day_set *day_set_unsummarised(struct catalog *catalog);

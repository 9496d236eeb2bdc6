/* How busy a node was in a day or a part of one, and when it was up. It is what a chart of many nodes needs.
 */
#pragma once

#include "analysis/stretches.h"
#include "model/wire.h"

enum activity_level {
    ACTIVITY_CPU,
    ACTIVITY_MEMORY,
    ACTIVITY_GPU,
    ACTIVITY_GPU_MEMORY,
    ACTIVITY_LEVELS,
};

extern const enum level activity_levels[ACTIVITY_LEVELS];

struct activity_slot {
    int64_t time_ms; /* its start */
    double covered_ms;
    double mean[ACTIVITY_LEVELS], peak[ACTIVITY_LEVELS];
};

struct activity {
    GArray *stretches;
    GArray *slots; /* in the order of time; only those that samples cover */
};

void activity_clear(struct activity *activity);
typedef struct activity Activity;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Activity, activity_clear)

/* From one day's tracks of a node. Nothing is known after until_ms. */
struct activity activity_of_day(const GPtrArray *tracks, int64_t slot_ms, int64_t until_ms);
/* The part in a window, with its slots joined into those of a length. */
struct activity activity_part(const struct activity *activity, struct window window, int64_t slot_ms);

/* It rounds to a twentieth of a core or card, and to 32 MiB; peaks to a quarter of a core and 256 MiB. */
void activity_put(GByteArray *out, const struct activity *activity, int64_t day_ms);
/* Empty if the data is malformed. */
struct activity activity_read(struct wire in, int64_t day_ms);

/* The summary of an array's tasks. */
#pragma once

#include "query/job_view.h"

enum array_figure {
    ARRAY_RUN_MS,
    ARRAY_BUSY_CORES,
    ARRAY_NEED_KIB,
    ARRAY_GPU_PCT,
    ARRAY_FIGURES
};

/* Over the tasks that have ended. NaN if none has the figure. */
struct spread {
    double least, median, most, given;
};

struct outcome_count {
    const char *outcome;
    size_t tasks;
};

struct outlier {
    struct job_row *task;
    enum array_figure figure; /* ARRAY_FIGURES if it did not end well */
    double value;
    double distance;
};

struct array_view {
    int64_t id;
    const GPtrArray *tasks; /* of struct job_row */
    struct window time;
    size_t task_count; /* one of the rows may stand for many that wait */
    size_t unjudged;
    size_t unsampled;
    GArray *outcomes; /* the most common first */
    struct spread spreads[ARRAY_FIGURES];
    double cpu_ms, wasted_cpu_hours, wasted_gpu_hours; /* may be NaN */
    GArray *outliers;                                  /* the furthest first */
    struct advice_list advice;
    bool refreshes;
    GError *const *failure; /* one that arises while it is drawn drops it; may be NULL */
};

struct array_view array_view_of(const struct found_job *found);
void array_view_clear(struct array_view *view);
typedef struct array_view ArrayView;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ArrayView, array_view_clear)

/* The process samples of one block, as the steps of a scan see them. */
#pragma once

#include "analysis/analysis.h"
#include "model/point.h"

/* A process over time. Strings compare by address. */
struct stream_key {
    int64_t pid;
    /* Ours: */
    const char *boot_id;
    int64_t birth_ms;
    int64_t recorded_by; /* the root of the run that made the recording, or 0 */
    /* Sonar's, which has no start times: */
    const char *command;
    int64_t epoch;
    int64_t job;
    int64_t parent_pid; /* only of a rolled-up sum, which has no pid */
};

/* What is the same in all rows of a series. */
struct series {
    size_t first_row, end_row;
    struct stream_key stream;
    const char *user;
    const char *command;
    int64_t job;
    bool is_batch;
    bool is_sum; /* of our own: each row holds what several processes used in a stretch */
    int64_t job_birth_ms;
    int64_t job_task;      /* plus one, in an array whose elements share an id; otherwise 0 */
    int64_t started_at_ms; /* may be UNKNOWN */
    int64_t run_root;      /* 0 if it is under no `jobsight run` */
    int64_t run_birth_ms;
    const char *run_callers;
    int64_t parent_pid;
    bool has_cpu_counter; /* Sonar before 0.7 has none that can be used */
    bool user_is_wanted;
    bool is_wanted;
};

enum row_flag {
    ROW_COUNTS = 1,
    ROW_BEGINS_STREAM = 2,
    ROW_HAS_HIGH_WATER = 4,
    ROW_IS_ZOMBIE = 8,
    ROW_HAS_ENDED = 16,
    ROW_IS_WHOLE = 32, /* all of its stretch counts */
};

/* What a row says, once it is set against the row before. */
struct row_use {
    double cpu_pct;
    double amount[COUNTER_COUNT];
    double children_cpu_ms; /* the part that is of children that were never sampled, or their last moments */
    int64_t span_ms;        /* none for Sonar's first row of a process */
    int32_t over_ms;        /* as in struct point */
    uint16_t known;
    uint8_t flags;
};

/* Any column may be NULL. */
struct piece {
    struct block *block;
    struct table *table;
    enum source source;
    const int64_t *times;
    size_t time_count;
    const int64_t *ticks;
    size_t series_count;
    struct series *series;
    struct row_use *uses; /* for each row; zero until the rates are worked out */

    const int64_t *cpu_ms, *life_pct, *first_sight, *wait_status, *state, *rolled_up, *version;
    const int64_t *booted_at_ms, *ended_at_ms, *elapsed_ms, *joined;
    /* By enum amount: the counter that includes ended children, and its part that is recorded elsewhere. */
    const int64_t *inherited[COUNTER_COUNT], *seen[COUNTER_COUNT];
    const int64_t *virtual_kib, *resident_kib, *shared_kib, *proportional_kib, *high_water_kib, *threads,
        *runnable;
    const int64_t *gpu_set, *gpu_pct, *gpu_sm_pct, *gpu_kib, *gpu_failing, *uses_verbs;
    const int64_t *charged[AMOUNT_COUNT]; /* those that are no counters */
    /* Where the configuration says that the percentage is the figure to trust: */
    const int64_t *gpu_memory_pct;
    double card_kib;
};

/* Borrows from the block. False if it is damaged. One without process samples has no series. */
bool piece_open(struct piece *piece, struct analysis *analysis, const struct node *node, struct block *block);
void piece_clear(struct piece *piece);
typedef struct piece Piece;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Piece, piece_clear)

/* 0 if it is unknown. */
static inline int64_t natural_at(const int64_t *column, size_t index)
{
    return MAX(0, column_value(column, index));
}

/* METRIC_JOB_TASK, which may be UNKNOWN, as struct series and struct job_key have it. */
static inline int64_t job_task_key(int64_t task)
{
    return task < 0 ? 0 : MIN(task, INT32_MAX) + 1;
}

static inline int64_t piece_time(const struct piece *piece, size_t row)
{
    return piece->times[piece->ticks[row]];
}

guint stream_key_hash(gconstpointer key);
gboolean stream_key_equal(gconstpointer left, gconstpointer right);

/* The processes that are watched, from one sample to the next. */
#pragma once

#include "collect/process.h"
#include "model/builder.h"

/* Whom to watch. */
struct process_scope {
    /* The descendants of this process, all in one job, if run.root is set: */
    struct run_label run;
    struct job_label job;
    int64_t started_at_ms;
    const char *callers; /* the pids above the run, nearest first, one of which will inherit its counters */
    /* Otherwise the processes of these users (int64_t), or of all ordinary users if there are none: */
    const GArray *uids;
};

struct process_table;

/* Borrows the root and the scope's list. */
struct process_table *process_table_new(struct sysroot *root, const struct process_scope *scope);
void process_table_free(struct process_table *table);

/* Adds a record of each process. */
void process_table_sample(struct process_table *table, int64_t now_ms, struct builder *builder);

/* Takes the last reading of a child that the caller waited for. The next sample records it. */
void process_table_add_exit(struct process_table *table, const struct process_reading *reading);

/* For a zombie that /proc hides, as hidepid does with a setuid program: its last reading, or an empty one. */
void process_table_recall(const struct process_table *table, int64_t pid, struct process_reading *reading);

/* Whether a living process is running or has used CPU time since the last sample. */
bool process_table_is_busy(struct process_table *table);

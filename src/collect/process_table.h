/* The processes that are watched, from one sample to the next. The files in table/ each do one part. */
#pragma once

#include "collect/events/exit_records.h"
#include "collect/events/notes.h"
#include "collect/events/side_band.h"
#include "collect/gpu/gpus.h"
#include "collect/policy.h"
#include "model/builder.h"

#include <poll.h>

/* A program's arguments and variables, each ending in NUL. What is not known is all zeros. */
struct launch_words {
    struct cursor arguments, variables;
    const char *directory;
};

/* Where to look for processes. */
struct process_scope {
    /* The descendants of this process, all in one job, if run.root is set: */
    struct run_label run;
    struct job_label job;
    int64_t started_at_ms;
    bool is_of_ranks;      /* then they are the descendants of its reapers instead */
    const char *callers;   /* the pids above the run, nearest first, one of which will inherit its counters */
    const GArray *sockets; /* that the command inherited, as tcp_list_own() gave them; may be NULL */
    const struct launch_words *command; /* may be NULL */
    /* Otherwise those in this cgroup's directory and below it, or with NULL the whole node: */
    const char *cgroup;
};

struct process_table;

/* Where records go whenever they are made. */
struct table_outputs {
    struct builder *runs, *software;
};

/* Borrows all of them. */
struct process_table *process_table_new(struct sysroot *root, const struct process_scope *scope,
                                        const struct policy *policy, struct users *users,
                                        struct table_outputs outputs);
void process_table_free(struct process_table *table);

void process_table_set_policy(struct process_table *table, const struct policy *policy);
/* While space is short, no run of under a second gets a record of its own. */
void process_table_save_space(struct process_table *table, bool is_short);

/* Takes the sources, and closes those that it had. Either may be NULL. */
void process_table_listen(struct process_table *table, struct side_band *band, struct exit_records *exits);

/* Likewise. */
void process_table_take_notes(struct process_table *table, struct notes *notes);

#define EVENT_FDS 3

/* Fills in what to poll, and returns how long that may take before the next drain. */
int64_t process_table_prepare_poll(const struct process_table *table, struct pollfd fds[EVENT_FDS]);
/* Takes in the events that have come. */
void process_table_drain(struct process_table *table);
/* Looks at the sockets if that is due, and returns how long it may be until the next call. */
int64_t process_table_follow_traffic(struct process_table *table);
/* The same for the readers of the census. */
int64_t process_table_follow_software(struct process_table *table);
/* Whether so many last rows wait that a sample should be taken now. */
bool process_table_is_crowded(const struct process_table *table);

/* What there is to share out among the processes. */
struct node_devices {
    struct gpus *gpus;
    const struct gpu_view *cards;
    double cpu_mj_per_us; /* may be NaN */
};

/* Adds a record of each process, sum, job and card. */
void process_table_sample(struct process_table *table, int64_t now_ms, const struct node_devices *devices,
                          bool is_last, struct builder *builder);
/* Gives a record the keys of a run's own job. */
void process_table_describe_run(const struct process_table *table, struct record *record);
/* Adds to a record of KIND_WATCH what the table could not see. */
void process_table_describe_gaps(const struct process_table *table, struct record *record);

/* What a parent learns by waiting for a child. */
struct child_end {
    pid_t pid;
    int status;
    struct rusage usage;
    bool was_read; /* With hidepid, /proc hides a setuid program. */
    struct process_reading reading;
};

/* Waits for a child of ours that has ended. */
bool child_end_take(struct sysroot *root, pid_t child, struct child_end *end);
/* The next sample records what it used. */
void process_table_add_end(struct process_table *table, const struct child_end *end);
/* Does both. */
void process_table_reap(struct process_table *table, pid_t child);

/* A reaper is a rank's recorder, which tells of the end of each of its children. */
void process_table_set_reaper(struct process_table *table, pid_t reaper, bool is_there);
/* Whether a living process is running or has used CPU time since the last sample. */
bool process_table_is_busy(struct process_table *table);

/* What a later table needs in order to go on from the last sample. */
GBytes *process_table_save(const struct process_table *table);
/* Before the first sample. What is of another boot or version, or is damaged, is ignored. */
void process_table_restore(struct process_table *table, GBytes *saved);

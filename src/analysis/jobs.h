/* Jobs, with what each used over its whole time in the window. */
#pragma once

#include "analysis/scan.h"
#include "analysis/timeline.h"
#include "analysis/trends.h"
#include "model/totals.h"

struct job_node {
    struct node *node;
    int64_t gpu_set;
    int64_t
        last_row_ms; /* or 0. It may be after the job's end, since a round has the time of its first row */
    struct node_use use; /* one of the job's details */
};

struct job {
    struct job_key key;
    struct totals totals;
    const GPtrArray *users; /* these two are the analysis's */
    const GPtrArray *commands;
    GArray *nodes;    /* of struct job_node, in the order of their names */
    unsigned sources; /* a bit for each enum source; none if only the scheduler knows it */
    bool is_batch;
    bool has_zombie;
    bool is_running;          /* in the last sample of any of its nodes */
    bool is_primordial;       /* in the first sample of its nodes, so it may have begun earlier */
    bool is_cut_off;          /* a recorder of `jobsight run` stopped before its command did */
    int64_t wait_status;      /* of its command, or UNKNOWN. Of several, the first failure */
    struct window runs_due;   /* when the next samples of its unfinished runs should come */
    struct timeline timeline; /* used during the search */
    /* Its details, which job_unpack_details() fills in from what its list holds: */
    bool has_details;
    struct wire packed_rest;
    void *own_rest; /* the copy that job_keep_rest() made, or NULL */
    struct trends trends;
    struct job_extras *extras; /* may be NULL */
};

void job_free(gpointer data);
typedef struct job Job;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Job, job_free)

/* Lets it outlive the list that it was unpacked from. */
void job_keep_rest(struct job *job);

/* Sets is_running, is_primordial and is_cut_off, which depend on the window. */
void job_classify(struct analysis *analysis, struct job *job);

/* That of all its nodes, when it started. */
struct capacity job_capacity(struct analysis *analysis, const struct job *job);
/* The cards that it used on all its nodes together. 0 if none, or if it is not known which. */
unsigned job_card_count(const struct job *job);
/* The names of its processes, with commas between. The caller frees it. */
char *job_command_list(const struct job *job);
/* The names of its nodes. The caller frees the array. */
GPtrArray *job_hosts(const struct job *job);

/* Whether it is only part of a login session that nobody asked to have recorded: an idle shell, or a quick
 * command. */
bool job_is_idle_session(const struct job *job);

/* Which records a request is about, as far as its viewer may see them. */
#pragma once

#include "analysis/scan.h"
#include "query/log_source.h"

struct selection {
    const struct request *request;
    struct record_filter filter;
    struct window window;
    bool window_is_open; /* nobody chose its start, and it has none */
    struct log_source logs;
    struct analysis *analysis;
    bool is_personal;         /* and not only of totals or machines */
    bool is_of_others;        /* it may hold records that are not the viewer's */
    bool splits_thinned_jobs; /* and so lacks nothing where samples are gone */
};

/* What a verb does where the request is silent. */
struct selection_defaults {
    bool own_jobs_only;
    bool all_history;
    bool is_of_everyone; /* its verb is for staff, and --user is its own matter */
    bool is_of_machines; /* whatever its verb's class, it reads nobody's records */
    bool job_id_drops_root;
    const char *dropped_commands; /* separated by spaces; may be NULL */
};

/* For a verb that looks at the jobs of all time. */
extern const struct selection_defaults all_jobs_defaults;

/* What sonalyze leaves out of jobs and load. */
#define SONALYZE_SHELLS "bash zsh sshd tmux systemd"

extern const struct option_spec window_options[];
extern const struct option_spec record_options[];

bool selection_parse(struct selection *selection, const struct request *request,
                     const struct selection_defaults *defaults, GError **error);
/* Narrows it to one job id. */
void selection_set_job(struct selection *selection, int64_t job);
/* Finds the blocks, and sets the analysis. Of logs, it reads only what is needed (enum log_need). */
bool selection_open(struct selection *selection, unsigned needs, GError **error);
/* What the samples and these fields need. */
unsigned needs_of_fields(unsigned traits);
void selection_clear(struct selection *selection);
typedef struct selection Selection;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Selection, selection_clear)

struct scan_plan selection_plan(const struct selection *selection, enum job_grouping grouping);

/* The window, with an end that nobody chose drawn in to the first or last sample of any node. */
struct window selection_sampled_window(const struct selection *selection);
/* The times of the scheduler's records that count. */
struct window selection_allocation_window(const struct selection *selection);

/* These two say why nothing of a kind ("jobs") was found, and what to try. */
void warn_empty(const struct selection *selection, const char *what);
bool fail_empty(const struct selection *selection, const char *what, GError **error);

void warn_namesakes(const struct request *request, size_t count);

bool fail_without_capacity(GError **error);

/* One process, from when it is first heard of until all of it is recorded. */
#pragma once

#include "collect/census/image.h"
#include "collect/charges.h"
#include "collect/process_reading.h"

/* Which `jobsight run` a process is under. root is 0 if none. */
struct run_label {
    int64_t root;
    int64_t birth_ms; /* of the recorder; 0 for the ranks of a step, which have one each */
};

/* To whom usage is charged. */
struct owner {
    struct job_label job;
    struct run_label run;
    int64_t uid;
};

static inline bool owner_equal(const struct owner *left, const struct owner *right)
{
    return job_label_equal(&left->job, &right->job) && left->uid == right->uid &&
           left->run.root == right->run.root;
}

struct ledger {
    int64_t previous; /* the inherited counter at the sample before */
    int64_t owed;     /* recorded for children that have ended, and not yet found in the counter */
    int64_t seen;     /* the part of the counter that is recorded elsewhere */
    int64_t recorded; /* under this process so far, its own use included */
    bool owes_more;   /* since the sample before */
};

/* The costliest of the other jobs that a process has waited for since the sample before. */
struct reaped_job {
    struct owner owner;
    int64_t from_us, until_us;
    int64_t cpu_us;
};

enum role {
    ROLE_PLAIN,
    ROLE_LAUNCHER,    /* each child is a job */
    ROLE_SHELL,       /* each pipeline is a job */
    ROLE_PLAIN_SHELL, /* interactive without job control, so each child is a job */
    ROLE_KERNEL,      /* of a notebook: a job, whoever started it */
    ROLE_RECORDER,    /* of `jobsight run` */
};

/* What a restarted agent cannot learn again from the kernel. Times in microseconds are since boot. */
struct process_history {
    struct owner owner;
    enum role role;
    int64_t first_parent_pid;
    int64_t born_us;
    int64_t started_at_ms;
    int64_t recorded_us;   /* until when its usage is recorded */
    int64_t announced_day; /* of its latest record as a running process, or 0 */
    struct ledger ledgers[INHERITED_COUNT];
    bool is_labelled;
    bool heads_job; /* its parent is in another job */
    bool is_sensitive;
    bool is_sampled;
    bool is_summed;  /* it has no rows of its own from here on */
    bool is_remnant; /* the zombie of a process whose end is recorded */
};

/* What is known of its end. */
struct process_end {
    int64_t at_us; /* 0 if it is not known */
    int64_t wait_status;
    int64_t used[INHERITED_COUNT]; /* by its threads that have ended, and not by its children */
    int64_t peak_kib;
    bool has_usage;     /* the last thread is among those */
    bool is_waited_for; /* by the recorder, which has no counters in the recording */

    bool is_gone;
};

/* Its part in its job's last survey of memory. */
struct process_share {
    int64_t shared_out_kib; /* of its resident memory, what counts under other processes; UNKNOWN if its job
                               has no shares */
    int64_t inherited_kib;  /* of that, what is private memory that a fork has left shared */
    int64_t private_kib;
    int64_t shared_kib;
    int64_t faults;
    guint members; /* 0 if it has not been surveyed */
};

/* What is kept of a process, to charge it for a device after it has ended. */
struct device_user {
    struct owner owner;
    int64_t pid; /* 0 for nobody that is recorded; -1 if only the job is known */
    char command[COMMAND_BYTES];
    int64_t seen_us;
};

struct open_devices {
    unsigned read_at_sample;
    bool is_known;
    bool has_nvidia;
    uint64_t nvidia_minors;
    size_t drm_count;
    int32_t drm_fds[32];
    char adapter[32]; /* for RDMA; empty if it has none open */
};

struct process {
    GList link; /* in the table's queue */
    struct process_reading now;
    struct process_history history;
    struct process_end end;
    struct process_share share;
    struct charges charges;
    struct process_software software;
    struct placement placement;
    struct kept_files kept;
    struct process *parent;         /* valid only while it is being labelled or sampled */
    struct reaped_job *reaped_job;  /* may be NULL, as may the next */
    struct pipeline *last_pipeline; /* of a shell */
    struct process_extras *extras;
    struct open_devices *devices;
    char *given_cards;
    char *program;
    char *arguments;
    char *environment;
    int64_t clock_ns;      /* its CPU clock at the last sample that read it */
    int64_t read_us;       /* when it was last read; 0 if never */
    int64_t fresh_cpu_us;  /* what it last booked */
    int64_t net_namespace; /* 0 until it is read */
    unsigned fresh_samples;
    int age_samples;    /* counts only the first few */
    bool has_placement; /* of its own, and not its parent's */
    bool had_parent;    /* in the table, at the sample before */

    bool has_read_script;
    uint8_t script_waits; /* how often it had no arguments to tell its script by */
    bool is_restored;     /* and not yet read by this agent */
    bool saw_fork;
    bool awaits_program; /* the next file that it maps */
    bool is_pending;
    bool needs_label;
    bool is_in_exec; /* so the last reading failed, and `now` is blank or of its former program */
    bool is_watched;
    bool needs_full_reading; /* at its next slow turn, since it has run */
    bool is_fresh;           /* read in this sample */
};

static inline bool process_is_recorded(const struct process *process)
{
    return process->is_watched && process->history.is_labelled && !process->history.is_sensitive;
}

static inline void process_forget_launch(struct process *process)
{
    process->has_read_script = false;
    g_clear_pointer(&process->given_cards, g_free);
    process->script_waits = 0;
    g_clear_pointer(&process->arguments, g_free);
    g_clear_pointer(&process->environment, g_free);
}

/* Then it is not yet known whether it is sensitive. */
static inline bool process_awaits_script(const struct process *process)
{
    return process->script_waits > 0 && !process->has_read_script;
}

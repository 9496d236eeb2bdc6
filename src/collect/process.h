/* One process, as it was at its last reading. */
#pragma once

#include "collect/scheduler/scheduler.h"
#include "collect/sysroot.h"

#include <sys/resource.h>

/* Births are in milliseconds since boot, which with the pid tells one process from all others. */
struct job_label {
    const struct scheduler *scheduler; /* NULL without a queue */
    int64_t id;
    int64_t birth_ms; /* of the root of a job without a queue */
};

/* Which `jobsight run` a process is under. root is 0 if none. */
struct run_label {
    int64_t root;
    int64_t birth_ms; /* of the recorder */
};

/* The counters that a parent takes over from a child that it waits for. */
enum inherited {
    INHERITED_CPU_MS,
    INHERITED_READ_BYTES,
    INHERITED_WRITTEN_BYTES,
    INHERITED_COUNT,
};

#define COMMAND_BYTES 64

/* Any number may be UNKNOWN, apart from those in stat. */
struct process_reading {
    int64_t pid;
    int64_t birth_ms;
    int64_t parent_pid;
    int64_t group;
    char command[COMMAND_BYTES];
    char state;
    bool has_terminal;
    bool forked_without_exec;
    int64_t threads;
    int64_t uid;
    int64_t cpu_ms;
    int64_t inherited[INHERITED_COUNT]; /* children's CPU time; its own I/O and theirs together */
    int64_t cancelled_bytes;
    int64_t virtual_kib;
    int64_t resident_kib;
    int64_t shared_kib;
    int64_t peak_resident_kib;
    int64_t wait_status;
    struct job_label batch_job;
};

struct ledger {
    int64_t previous; /* the inherited counter at the sample before */
    int64_t owed;     /* recorded for children that have ended, and not yet found in the counter */
    int64_t seen;     /* the part of the counter that is recorded elsewhere */
    bool owes_more;   /* since the sample before */
};

enum role {
    ROLE_PLAIN,
    ROLE_LAUNCHER,    /* each child is a job */
    ROLE_SHELL,       /* each pipeline is a job */
    ROLE_PLAIN_SHELL, /* interactive without job control, so each child is a job */
    ROLE_KERNEL,      /* of a notebook: a job, whoever started it */
    ROLE_RECORDER,    /* of `jobsight run` */
};

struct process {
    struct process_reading now;
    struct process *parent; /* NULL if it is not watched */
    int64_t first_parent_pid;
    int64_t started_at_ms;
    enum role role;
    struct job_label job;
    struct run_label run;
    struct ledger ledgers[INHERITED_COUNT];
    int64_t shared_out_kib; /* of its resident memory, what counts under other processes; UNKNOWN if its job
                               has no shares */
    bool reaped_other_job;
    bool first_sight;
    bool needs_label;
    bool gone;
};

/* False if the process has gone, or is a kernel thread. */
bool process_read(struct sysroot *root, int64_t pid, struct process_reading *reading);
/* Completes the reading of a zombie with what wait4() then said. */
void process_add_exit(struct process_reading *reading, int wait_status, const struct rusage *usage);
/* Appends the pids of its children, as int64_t. */
void process_list_children(struct sysroot *root, int64_t pid, GArray *pids);
/* The pids of a process and of those above it in our own session, with spaces between. The caller frees it.
 */
char *process_list_ancestors(struct sysroot *root, int64_t pid, int most);
/* Its proportional set size, or UNKNOWN. This walks its page tables, at about 13 ms for each GiB. */
int64_t process_read_proportional_kib(struct sysroot *root, int64_t pid);
/* As a child of vfork() does with its parent, until it calls exec. */
bool process_shares_address_space(const struct sysroot *root, int64_t pid, int64_t other_pid);
/* The arguments, each ending in NUL, until the next read. */
bool process_read_arguments(struct sysroot *root, int64_t pid, struct cursor *arguments);

bool job_label_equal(const struct job_label *left, const struct job_label *right);

/* What /proc says of one process, from the files that a hung file system cannot block. */
#pragma once

#include "base/settings.h"
#include "collect/scheduler/scheduler.h"
#include "collect/sysroot.h"

#include <sys/resource.h>

/* The counters that a parent takes over from a child that it waits for. */
enum inherited {
    INHERITED_CPU_US,
    INHERITED_READ_BYTES,
    INHERITED_WRITTEN_BYTES,
    INHERITED_COUNT,
};

#define COMMAND_BYTES 64
#define CPU_LIST_BYTES 48

/* Any number may be UNKNOWN, apart from those in stat. Births are in milliseconds since boot. */
struct process_reading {
    int64_t pid;
    int64_t birth_ms;
    int64_t parent_pid;
    int64_t group;
    char command[COMMAND_BYTES];
    char state;
    bool has_terminal;
    bool forked_without_exec;
    bool is_kernel_thread;
    bool is_exiting;
    bool was_faulting; /* since the reading before, and so is likely to go on */
    int64_t threads;
    int64_t uid;
    int64_t gid;
    int64_t cpu_us;
    int64_t inherited[INHERITED_COUNT]; /* children's CPU time; its own I/O and theirs together */
    int64_t cancelled_bytes;
    int64_t virtual_kib;
    int64_t resident_kib;
    int64_t shared_kib;
    int64_t peak_resident_kib;
    int64_t swap_kib;
    int64_t library_kib; /* of code; 0 if it is not known */
    int64_t minor_faults;
    int64_t major_faults;

    int64_t allowed_cpus;
    char allowed_cpu_list[CPU_LIST_BYTES]; /* empty if it does not fit */
};

/* Descriptors that are kept between readings, which halves their cost. All zeros is none. */
struct kept_files {
    int status, statm, stat, io;
};

enum read_outcome {
    PROCESS_READ,
    PROCESS_GONE,
    PROCESS_IN_EXEC, /* it holds a lock that reading needs, perhaps while it waits for a file system */
};

/* A reading of which nothing is known but the pid. */
struct process_reading process_reading_blank(int64_t pid);
/* kept may be NULL. */
enum read_outcome process_read(struct sysroot *root, int64_t pid, struct kept_files *kept,
                               struct process_reading *reading);
/* Brings a reading up to date at half the cost, but may miss a new user or new allowed CPUs. */
enum read_outcome process_read_again(struct sysroot *root, struct kept_files *kept,
                                     struct process_reading *reading);
/* For one that has not run since the reading. */
bool process_has_lost_pages(struct sysroot *root, const struct process_reading *reading);
void kept_files_close(struct sysroot *root, struct kept_files *kept);

/* Its CPU time in one system call, or UNKNOWN if there is no such process. Only for this machine's. */
int64_t process_cpu_clock_ns(int64_t pid);
/* Opens one of its files, and reads it. */
bool process_read_file(struct sysroot *root, int64_t pid, const char *name, struct cursor *text);
/* The path of its executable, for the caller to free, or NULL. */
char *process_read_program(const struct sysroot *root, int64_t pid);

/* Completes the reading of a zombie with what wait4() then said. */
void process_add_usage(struct process_reading *reading, const struct rusage *usage);

/* These two append int64_t. */
void process_list_threads(const struct sysroot *root, int64_t pid, GArray *threads);
void process_list_children(struct sysroot *root, int64_t pid, GArray *pids);
/* The pids of a process and of those above it in our own session, with spaces between. The caller frees it.
 */
char *process_list_ancestors(struct sysroot *root, int64_t pid, int most);
/* As a child of vfork() does with its parent, until it calls exec. */
bool process_shares_address_space(const struct sysroot *root, int64_t pid, int64_t other_pid);

/* The number of CPUs in a list such as "0-3,8", or UNKNOWN. */
int64_t cpu_list_count(struct cursor list);

/* taskstats: the kernel's account of each thread on the node as it ends. It leaves out the thread's children.
 */
#pragma once

#include "base/error.h"

#include <stdint.h>

struct exit_record {
    int64_t thread;
    int64_t pid;  /* 0 if the kernel does not say */
    bool is_last; /* of its process; never if the kernel does not say */
    int64_t reaper_pid;
    int64_t uid;
    int64_t gid;
    int64_t wait_status;
    int64_t elapsed_us;
    int64_t process_elapsed_us; /* 0 if the kernel does not say */
    int64_t cpu_us;
    int64_t peak_kib;
    int64_t read_bytes;
    int64_t written_bytes;
    char command[16];
};

struct exit_records;

struct exit_records *exit_records_open(GError **error);
void exit_records_close(struct exit_records *source);

int exit_records_fd(const struct exit_records *source);
/* Whether its records name their process, as they do from Linux 5.19. */
bool exit_records_name_processes(const struct exit_records *source);

/* Appends those that have come, but not more than a few thousand. False if there may be more. */
bool exit_records_drain(struct exit_records *source, GArray *records);
/* How many were lost since the last call. */
int64_t exit_records_take_lost(struct exit_records *source);

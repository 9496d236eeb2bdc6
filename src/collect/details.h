/* The files of a process whose reading takes its locks, and so can hang with it. A helper reads them. */
#pragma once

#include "collect/policy.h"

struct details;

/* Borrows the root. */
struct details *details_new(struct sysroot *root, bool has_helper);
/* As for helper_start(). */
void details_start(struct details *details);
void details_free(struct details *details);

/* The text lasts until the next call. */
bool details_read(struct details *details, int64_t pid, const char *name, struct cursor *text);
/* The paths of its open files, each ending in NUL. */
bool details_list_files(struct details *details, int64_t pid, struct cursor *paths);
/* These two take any path below the root that may hang. */
bool details_read_path(struct details *details, const char *path, struct cursor *text);

struct space {
    int64_t used_kib, size_kib;
};

bool details_read_space(struct details *details, const char *path, struct space *space);
/* How many reads were given up, or left out after that. */
int64_t details_unanswered(const struct details *details);

/* Sets the arguments and environment of a process, as far as the settings ask for them. */
void details_read_launch(struct details *details, const struct policy *policy, struct process *process);
/* Whether it is an interpreter that runs a sensitive script. */
bool details_show_sensitive_script(struct details *details, const struct policy *policy,
                                   struct process *process);

/* What a program was started with, as far as the census looks: its script, and a few variables. */
#pragma once

#include "base/cursor.h"
#include "base/settings.h"

/* Texts may be NULL, and numbers 0. */
struct launch_facts {
    char *script;
    char *modules; /* a list */
    char *container;
    char *project;
    int64_t threads, cpus, cards;
    int64_t tasks;
    int64_t launcher; /* which variable told the tasks */
    uint64_t hash;
    bool is_kept;
};

/* Sets all that the variables (each ending in NUL) tell, apart from those that are dropped. Returns the rank,
 * or 0. */
int64_t launch_read_variables(struct launch_facts *launch, struct cursor entries, char *const *dropped);
/* The script among a program's arguments, as a path where the directory is given. The caller frees it. May be
 * NULL. */
char *launch_find_script(const char *program, struct cursor arguments, const char *directory);
/* The name of a container runtime, if the program is one that starts others inside. */
const char *launch_runtime_of(const char *program);
/* The directory that is mounted as a process's root, by its mountinfo, or NULL. The caller frees it. */
char *launch_root_source(struct cursor mounts);
void launch_facts_clear(struct launch_facts *launch);
typedef struct launch_facts LaunchFacts;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LaunchFacts, launch_facts_clear)

/* A set in which equal launches are one. */
GHashTable *launches_new(void);
struct launch_facts *launches_intern(GHashTable *launches, const struct launch_facts *launch);
/* Frees those that have not been marked as kept since the last time. */
void launches_sweep(GHashTable *launches);

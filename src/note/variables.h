/* The only environment variables that the census reads. docs/software.md lists them too. */
#pragma once

#include <stddef.h>

enum variable_use {
    VARIABLE_MODULES,
    VARIABLE_THREADS,
    VARIABLE_CONTAINER,
    VARIABLE_PROJECT,
    VARIABLE_CPUS,
    VARIABLE_CARDS,
    VARIABLE_TASKS,
    VARIABLE_RANK,
    VARIABLE_USES,
};

/* Of those with one use, the first that is set counts. A launcher's rank comes right after its size. */
extern const struct variable {
    char name[24];
    enum variable_use use;
} variables[];
extern const size_t variable_count;

/* The variable that an entry NAME=VALUE sets, or NULL. */
const struct variable *variable_of(const char *entry, size_t length);

/*
 * The files of code that processes have mapped or imported. A process holds a chain of them, and processes
 * that load the same files in the same order hold the same chain. So a fork copies a pointer, and a library
 * costs one lookup.
 */
#pragma once

#include "base/cursor.h"

#include <glib.h>

enum file_role {
    FILE_PROGRAM,
    FILE_SCRIPT,
    FILE_LIBRARY,
    FILE_PYTHON_PATH,
    FILE_PACKAGE, /* the path is a whole item, as in software/packages.h */
};

/* The numbers are 0 where they are not known. */
struct file_key {
    enum file_role role;
    uint64_t inode, generation;
    struct cursor path; /* as the process saw it */
};

/* The texts that a reader finds for a file. */
enum file_fact {
    FACT_REAL_PATH,
    FACT_BINARY_ID,
    FACT_BUILD_ID,
    FACT_COMPILER,
    FACT_LANGUAGE,
    FACT_BUILDER,
    FACT_FILE_SYSTEM,
    FACT_PACKAGES,
    FACT_ARCHIVES,
    FACT_FUNCTIONS,
    FILE_FACTS,
};

/* What one user's reader has found. Users are kept apart, since each can make a path lead anywhere. */
struct file_facts {
    struct file_facts *next;
    int64_t uid;
    bool is_awaited;
    int64_t checked_ms; /* on the monotonic clock */
    uint64_t version;   /* changes with the file; 0 if it could not be read */
    int64_t owner;      /* negative if it is not known */
    char **texts;       /* FILE_FACTS of them, or NULL */
};

struct code_file {
    struct file_key key; /* its path ends in NUL */
    struct file_facts *facts;
    int64_t used_ms;
};

struct chain {
    struct chain *before; /* NULL for the program */
    struct code_file *file;
    const struct code_file *program;
    uint64_t hash; /* of all its files */
    unsigned length;
    bool has_mpi;
    int64_t used_ms;
    /* The last user for whom all its files were asked about, and when: */
    int64_t asked_uid, asked_ms;
};

struct mappings;

struct mappings *mappings_new(void);
void mappings_free(struct mappings *mappings);

/* With NULL, the file is a program. Gives the same chain back if it has the path already, or there is no
 * room. */
struct chain *mappings_extend(struct mappings *mappings, struct chain *chain, const struct file_key *key);

/* A chain lasts only until the next sweep, unless it is kept before each. chain may be NULL. */
void mappings_keep(struct mappings *mappings, struct chain *chain);
bool mappings_need_sweep(const struct mappings *mappings);
void mappings_sweep(struct mappings *mappings);

/* NULL if nobody has asked. */
struct file_facts *file_facts_of(const struct code_file *file, int64_t uid);
/* NULL if it is not known. facts may be NULL. */
const char *file_fact(const struct file_facts *facts, enum file_fact fact);

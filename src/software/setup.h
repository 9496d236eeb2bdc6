/* A setup is all that is known of what a run was. Runs that are alike share one. */
#pragma once

#include "model/record.h"

/* docs/format.md says what each means. Any may be NULL. */
enum setup_part {
    SETUP_NAME,
    SETUP_PROGRAM,
    SETUP_SCRIPT,
    SETUP_BINARY,
    SETUP_BUILD,
    SETUP_COMPILER,
    SETUP_LANGUAGE,
    SETUP_BUILDER,
    SETUP_CONTAINER,
    SETUP_FILE_SYSTEM,
    /* These are lists. */
    SETUP_FIRST_LIST,
    SETUP_LIBRARIES = SETUP_FIRST_LIST,
    SETUP_PACKAGES,
    SETUP_MODULES,
    SETUP_FUNCTIONS,
    SETUP_PARTS,
};

extern const enum metric setup_metrics[SETUP_PARTS];

/* The name of the programs that a filter leaves out. */
#define OTHER_PROGRAMS "(other)"
/* The builder of a file that belongs to root or a system account. */
#define BUILT_BY_SYSTEM "(system)"

void setup_describe(char *const parts[SETUP_PARTS], struct record *record);
void setup_clear(char *parts[SETUP_PARTS]);
/* Names some texts, any of which may be NULL, by a number above 0 that nobody can give to other texts. */
int64_t texts_digest(const char *const *texts, size_t count);

/* Whether a file of mapped code is a library, and not a program, a compiler's scratch or our own hook. */
bool path_is_library(const char *path);
/* Whether it is in a directory of the operating system's own. */
bool path_is_system(const char *path);

/* What a linker wrapper knows of a build: ours, or XALT's. */
#pragma once

#include "model/record.h"
#include "software/elf_file.h"

#define STAMP_SECTION ".note.jobsight"
#define STAMP_OWNER "jobsight"
#define STAMP_TYPE 1

enum build_part {
    BUILD_ID,
    BUILD_PATH,
    BUILD_HOST,
    BUILD_DIRECTORY,
    BUILD_COMPILER,
    /* These are lists. */
    BUILD_FIRST_LIST,
    BUILD_MODULES = BUILD_FIRST_LIST,
    BUILD_LIBRARIES,
    BUILD_FUNCTIONS,
    BUILD_PARTS,
};

/* It owns its texts, any of which may be NULL. */
struct build {
    char *parts[BUILD_PARTS];
    char *user;
    int64_t time_ms; /* 0 if it is not known */
};

extern const enum metric build_metrics[BUILD_PARTS];

void build_clear(struct build *build);
typedef struct build Build;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Build, build_clear)

void build_describe(const struct build *build, struct record *record);

/* The parts as a list of KEY=VALUE, with a list's key once for each of its items. The caller frees it. */
char *build_to_text(const struct build *build);
void build_from_text(struct build *build, struct cursor text);

enum stamp_kind {
    STAMP_NONE,
    STAMP_OURS,
    STAMP_OF_XALT,
};

/* xalt_pairs, which may be NULL, gets each key and each value of XALT's stamp in turn. */
enum stamp_kind stamp_read(struct elf_file *file, struct build *build, GPtrArray *xalt_pairs);

/* Rule files as they are written: sections of keys and values, each with its place. */
#pragma once

#include "base/error.h"

#define RULE_FILE_MAX_BYTES (1 << 20)

struct rule_entry {
    const char *key;   /* in lower case */
    const char *value; /* continued lines are joined with a space */
    const char *file;
    size_t line;
};

/* [rule NAME], perhaps with "cluster NAME" and "partition NAME" after it; or [software NAME]. */
struct rule_section {
    const char *name;                /* "*" for all rules */
    const char *cluster, *partition; /* may be NULL */
    const char *file;
    size_t line;
    GArray *entries;
    bool is_of_software;
};

/* Where mistakes go. Each is told with its file and rule, and a caret below its text. */
struct rule_critic {
    const struct warner *warner;
    size_t mistakes;
};

struct rule_place {
    const char *file;
    size_t line;
    const char *rule; /* may be NULL */
    const char *text;
    size_t column; /* in bytes */
};

void rule_complain(struct rule_critic *critic, struct rule_place place, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

void rule_section_free(gpointer section);
/* Appends its sections. Their texts go into the chunk. */
void rule_file_parse(const char *name, const char *text, GStringChunk *texts, GPtrArray *sections,
                     struct rule_critic *critic);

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

/* [rule NAME], perhaps with "cluster NAME", "partition NAME" and "during DAY..DAY" after it; or [software
 * NAME]. */
struct rule_section {
    const char *name;                /* "*" for all rules */
    const char *cluster, *partition; /* may be NULL */
    const char *file;
    size_t line;
    GArray *entries;
    bool is_of_software;
    int64_t first_day, last_day; /* as 20250615, or as 615 for each year; 0 if it holds always */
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
bool rule_section_holds_at(const struct rule_section *section, int64_t time_ms);
/* One at which it holds. */
int64_t rule_section_time(const struct rule_section *section);
/* Appends its sections. Their texts go into the chunk. */
void rule_file_parse(const char *name, const char *text, GStringChunk *texts, GPtrArray *sections,
                     struct rule_critic *critic);

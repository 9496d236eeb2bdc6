/* Options are declared in tables, and parsed and checked against them. */
#pragma once

#include "base/error.h"

#include <stdint.h>

enum option_type {
    OPTION_FLAG,
    OPTION_TEXT,     /* the last one given counts */
    OPTION_LIST,     /* repeatable, with commas between items */
    OPTION_REPEATED, /* repeatable, each value kept whole */
    OPTION_NATURAL,
    OPTION_NUMBER, /* not negative; read back in millionths */
    OPTION_DURATION,
    OPTION_LOCAL, /* a text that names a file or a server, and so is not taken from afar */
};

struct option_spec {
    const char *name;
    const char *aliases; /* separated by spaces */
    enum option_type type;
    const char *value_name;
    const char *help; /* NULL leaves it out of the help */
};

/* Tables end in a row with no name, and lists of tables in NULL. */
typedef const struct option_spec *const *option_tables;

struct options;

struct options *options_new(option_tables tables);
void options_free(struct options *options);
typedef struct options Options;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Options, options_free)

/* Sets one option from its text, which is NULL for a bare flag. */
bool options_set(struct options *options, const char *name, const char *value, GError **error);

/*
 * A flag takes one dash or two, and its value follows "=" or is the next word. Flags end at "--" and,
 * unless they may be mixed with operands, at the first operand.
 */
bool options_parse(struct options *options, char **words, bool mixed, GError **error);

void options_add_operand(struct options *options, const char *operand);
/* The first OPTION_LOCAL that was given, or NULL. */
const char *options_first_local(const struct options *options);

bool options_has(const struct options *options, const char *name);
bool options_flag(const struct options *options, const char *name);
/* NULL if it was not given. */
const char *options_text(const struct options *options, const char *name);
const GPtrArray *options_list(const struct options *options, const char *name);
/* A natural, number or duration. */
int64_t options_number(const struct options *options, const char *name, int64_t otherwise);
const GPtrArray *options_operands(const struct options *options);

void options_append_help(GString *out, option_tables tables);

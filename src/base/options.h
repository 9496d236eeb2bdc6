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

/* A program that has no verbs and takes no operands. Its tables have the flags "help" and "version". */
struct program_help {
    const char *name;
    const char *synopsis; /* what follows the name */
    const char *summary;
};

/* Parses its command line. If that asks for the help or the version, appends it to answer. */
bool options_parse_program(struct options *options, char **words, const struct program_help *help,
                           GString *answer, GError **error);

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

/* What is wrong with a call is said in one way. The names have no dashes. */
#define fail_value(error, name, expected, given)                                                             \
    fail_usage(error, "--%s takes %s, not '%s'", name, expected, given)
#define fail_conflict(error, name, other) fail_usage(error, "--%s does not go with --%s", name, other)
/* Fails if two of these flags, which spaces separate, are set. */
bool options_allow_one(const struct options *options, const char *flags, GError **error);

void options_append_help(GString *out, option_tables tables);

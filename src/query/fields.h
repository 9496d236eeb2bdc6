/* The columns that a verb can answer with. A row of the table gives a field its help, filtering and sorting.
 */
#pragma once

#include "base/error.h"
#include "base/value.h"

enum field_trait {
    FIELD_NEEDS_CAPACITY = 1,
    FIELD_SHORT_HOSTS = 2,    /* a table shows only the first label of each name */
    FIELD_HOST_LIST = 4,      /* --json has a list of names, and not one pattern */
    FIELD_OF_GPUS = 8,        /* a person's default table leaves it out if no row uses a GPU */
    FIELD_DATE = 16,          /* a time of which only the date is shown, */
    FIELD_CLOCK = 32,         /* or only the time of day, */
    FIELD_ISO = 64,           /* or all of it, as sacct has it, with "Unknown" for none */
    FIELD_OF_SCHEDULER = 128, /* sonalyze prints "?" for a job that has no record */
    FIELD_SHORT_TEXT = 256,   /* a table shows its first 30 bytes */
    FIELD_TIME_SPAN = 512,    /* seconds that a person's table shows as a duration */
    FIELD_OF_WHOLE_NODE = 1024,
    FIELD_OF_FACTS = 2048, /* it takes the scheduler's records and nodes' capacity, where there are any */
    FIELD_OF_RULES = 4096,
};

/* A getter may cache what it works out in the row. */
typedef struct value field_getter(void *row, int argument);

/* Their argument is the offset of a member of the row. An empty name is unknown, and an empty text is not. */
field_getter get_member_text, get_member_name, get_member_integer, get_member_number;

struct field_spec {
    const char *names; /* separated by spaces */
    struct value_kind kind;
    field_getter *get;
    int argument;
    unsigned traits;
    const char *help;
};

struct field_alias {
    const char *name;
    const char *words; /* fields and other aliases, separated by commas */
};

/* Both tables end in an empty row. There is always an alias "default". */
struct field_set {
    const struct field_spec *fields;
    const struct field_spec *const *more; /* further tables, ending in NULL; may be NULL */
    const struct field_alias *aliases;
    const char *own_default;   /* for a person */
    const char *facts_default; /* for one who selects or sorts by a field of facts; may be NULL */
    const char *json_default;  /* for --json */
    bool is_csv_by_default;
};

#define KIND_TEXT                                                                                            \
    {                                                                                                        \
        TYPE_TEXT, UNIT_NONE, ROUND_NOT                                                                      \
    }
#define KIND_INTEGER                                                                                         \
    {                                                                                                        \
        TYPE_INTEGER, UNIT_NONE, ROUND_NOT                                                                   \
    }
#define KIND_COUNT_OF(unit)                                                                                  \
    {                                                                                                        \
        TYPE_INTEGER, UNIT_##unit, ROUND_NOT                                                                 \
    }
#define KIND_BOOLEAN                                                                                         \
    {                                                                                                        \
        TYPE_BOOLEAN, UNIT_NONE, ROUND_NOT                                                                   \
    }
#define KIND_TIME                                                                                            \
    {                                                                                                        \
        TYPE_TIME, UNIT_NONE, ROUND_NOT                                                                      \
    }
#define KIND_DURATION                                                                                        \
    {                                                                                                        \
        TYPE_DURATION, UNIT_NONE, ROUND_NOT                                                                  \
    }
#define KIND_GPUS                                                                                            \
    {                                                                                                        \
        TYPE_GPUS, UNIT_NONE, ROUND_NOT                                                                      \
    }
#define KIND_HOSTS                                                                                           \
    {                                                                                                        \
        TYPE_HOSTS, UNIT_NONE, ROUND_NOT                                                                     \
    }
#define KIND_NUMBER(unit, rounding)                                                                          \
    {                                                                                                        \
        TYPE_NUMBER, UNIT_##unit, ROUND_##rounding                                                           \
    }

/* Goes through all the set's tables, from a field of NULL and a table of 0. */
const struct field_spec *field_set_next(const struct field_set *set, const struct field_spec *field,
                                        size_t *table);
/* The error suggests a field that is spelt alike. */
const struct field_spec *field_find(const struct field_set *set, const char *name, GError **error);
const char *field_alias_words(const struct field_set *set, const char *name);

void field_set_append_help(GString *out, const struct field_set *set);

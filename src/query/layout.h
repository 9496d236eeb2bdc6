/* What --fmt and --json ask an answer to look like. */
#pragma once

#include "query/dialect.h"
#include "query/fields.h"

/* If several are named, the first of these wins. */
enum output_format {
    FORMAT_TYPED_JSON, /* --json */
    FORMAT_CSV_NAMED,
    FORMAT_CSV,
    FORMAT_STRING_JSON,
    FORMAT_AWK,
    FORMAT_NATIVE_JSON,
    FORMAT_HTML,
    FORMAT_FIXED,
    FORMAT_NOT_NAMED, /* only while the words are read */
};

enum modifier {
    MODIFIER_NONE,
    MODIFIER_SECONDS,
    MODIFIER_ISO,
    MODIFIER_FIRST_30,
};

enum layout_control {
    CONTROL_HEADER = 1,
    CONTROL_NO_HEADER = 2,
    CONTROL_NO_DEFAULTS = 4,
    CONTROL_SEPARATOR = 8,
    CONTROL_NO_MEMORY = 16,
    CONTROL_LINES = 32, /* of JSON: an object on each line, in no array */
};

struct shown_field {
    const struct field_spec *spec;
    char *label;
    enum modifier modifier;
};

struct layout {
    const struct dialect *dialect;
    enum output_format format;
    unsigned controls;
    GArray *fields; /* of struct shown_field */
    bool has_default_fields;
    bool is_matrix; /* of a profile, whose header follows other rules */
    char *tag;
    int64_t time_step_ms; /* times are shown to this: a minute, a second or a millisecond */
};

/* words may be NULL. If they name no field, the defaults apply. */
bool layout_parse(struct layout *layout, const struct field_set *set, const char *words, bool json,
                  const struct dialect *dialect, GError **error);
void layout_clear(struct layout *layout);

/* Replaces the fields by those of a list of words that is known to be good. */
void layout_set_fields(struct layout *layout, const struct field_set *set, const char *words);
/* Takes the label. */
void layout_add_field(struct layout *layout, const struct field_spec *spec, char *label,
                      enum modifier modifier);

bool layout_has_header(const struct layout *layout);
/* Makes the times fine enough to tell two rows apart. */
void layout_tell_times_apart(struct layout *layout, int64_t earlier_ms, int64_t later_ms);
/* traits are a field's. */
void layout_append_time(GString *out, const struct layout *layout, unsigned traits, int64_t time_ms);

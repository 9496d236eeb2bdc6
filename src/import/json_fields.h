/* Copies the members of a JSON object into a record, as a table says. */
#pragma once

#include "base/json_read.h"
#include "model/record.h"

enum json_field_form {
    FIELD_NATURAL,
    FIELD_SIGNED,
    FIELD_DECIMAL,  /* kept in millionths */
    FIELD_LESS_ONE, /* a count from which the writer took one */
    FIELD_EXTENDED, /* Sonar's code: 0 is unset, 1 is unlimited, and any other is the value plus 2 */
    FIELD_BOOLEAN,
    FIELD_TEXT,
    FIELD_TIME,
};

/* Tables end in a row with no key. */
struct json_field {
    const char *key;
    enum metric metric;
    enum json_field_form form;
    int64_t scale;       /* 0 is 1 */
    int64_t when_absent; /* as it is stored */
};

/* The record borrows texts from the object. Fails if it is no object, or a member has the wrong form. */
bool json_fields_copy(const struct json *object, const struct json_field *fields, struct record *record,
                      GError **error);

/* The number that a record has for a metric, or UNKNOWN. */
int64_t record_number(const struct record *record, enum metric metric);

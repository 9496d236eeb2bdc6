/* Private to the expression language: the parsed form. */
#pragma once

#include "base/cursor.h"
#include "expr/pattern.h"

/* The order matters: arithmetic comes before OP_MATCH, and the comparisons after it. */
enum operation {
    OP_CONSTANT,
    OP_FIELD,
    OP_OR,
    OP_AND,
    OP_NOT,
    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE,
    OP_MATCH,
    OP_EQUAL,
    OP_NOT_EQUAL,
    OP_LESS,
    OP_LESS_OR_EQUAL,
    OP_GREATER,
    OP_GREATER_OR_EQUAL,
};

struct term {
    enum operation operation;
    struct value_kind kind;
    struct term *left, *right;
    const char *start;  /* in the text, while it is parsed */
    double right_scale; /* brings the right side to the left side's unit */
    const void *field;
    struct value constant;
    struct pattern *pattern;
};

struct expr {
    struct expr_scope scope;
    struct term *root;
    GPtrArray *terms; /* owns them */
};

/* Whether it takes part in arithmetic, in which durations are seconds. */
static inline bool kind_is_numeric(struct value_kind kind)
{
    return kind.type == TYPE_INTEGER || kind.type == TYPE_NUMBER || kind.type == TYPE_DURATION;
}

/* Such as "12", "-0.5", "30m", "4G" or "5%". */
bool literal_read_number(struct cursor text, struct term *term, GError **error);
/* Makes a constant of the type that it is compared with. */
bool literal_convert(const char *text, enum value_type type, int64_t now_ms, struct term *term,
                     GError **error);

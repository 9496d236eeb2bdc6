/* The expression language of -q and of rules. docs/queries.md describes it. */
#pragma once

#include "base/error.h"
#include "base/value.h"

#define EXPR_MAX_BYTES 65536
#define EXPR_MAX_DEPTH 100

struct expr_field {
    const void *handle;
    struct value_kind kind;
};

/* The fields that an expression may name. */
struct expr_scope {
    void *context;
    bool (*find)(void *context, const char *name, struct expr_field *field, GError **error);
    struct value (*get)(void *context, const void *handle, void *row);
    int64_t now_ms;
};

enum truth {
    TRUTH_NO,
    TRUTH_UNKNOWN,
    TRUTH_YES,
};

struct expr;

/* Parses a condition and checks its types. */
struct expr *expr_compile(const char *text, const struct expr_scope *scope, GError **error);

enum expr_sort {
    EXPR_CONDITION,
    EXPR_NUMBER,
    EXPR_VALUE /* of any type */
};

/* The same for any sort. On failure, place is the offset of the mistake. */
struct expr *expr_compile_at(const char *text, const struct expr_scope *scope, enum expr_sort sort,
                             size_t *place, GError **error);
void expr_free(struct expr *expr);
typedef struct expr Expr;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Expr, expr_free)

enum truth expr_test(const struct expr *expr, void *row);

struct value_kind expr_kind(const struct expr *expr);
struct value expr_value(const struct expr *expr, void *row);
/* In the unit of its kind, and a duration in seconds. NaN if it is unknown. */
double expr_number(const struct expr *expr, void *row);

/* The limit is in the field's unit, and a duration in seconds. */
typedef void expr_bound_handler(void *context, const void *field, bool is_lower, double limit);

/* Tells of the limits on single fields that every row keeps to for which the condition is true. */
void expr_find_bounds(const struct expr *expr, expr_bound_handler *handler, void *context);

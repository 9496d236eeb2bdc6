#include "expr/tree.h"

#include "base/hostlist.h"
#include "base/order.h"
#include "base/text.h"
#include "base/times.h"

static struct value evaluate(const struct expr *expr, const struct term *term, void *row);

/* NaN if it is unknown, which arithmetic then carries along. */
static double number_of(const struct expr *expr, const struct term *term, void *row)
{
    struct value value = evaluate(expr, term, row);
    if (value.state != VALUE_KNOWN)
        return NAN;
    if (term->kind.type == TYPE_NUMBER)
        return value.number;
    return (double)value.integer / (term->kind.type == TYPE_DURATION ? (double)SECOND_MS : 1);
}

static enum truth truth_of(const struct expr *expr, const struct term *term, void *row)
{
    struct value value = evaluate(expr, term, row);
    return value.state != VALUE_KNOWN ? TRUTH_UNKNOWN : value.integer ? TRUTH_YES : TRUTH_NO;
}

static struct value value_of_truth(enum truth truth)
{
    return truth == TRUTH_UNKNOWN ? (struct value){0} : value_of_integer(truth == TRUTH_YES);
}

/* Two sets may each have members that the other lacks, so both can be false. */
static struct value decide(enum operation operation, bool at_most, bool at_least)
{
    switch (operation) {
    case OP_EQUAL:
        return value_of_integer(at_most && at_least);
    case OP_NOT_EQUAL:
        return value_of_integer(!(at_most && at_least));
    case OP_LESS:
        return value_of_integer(at_most && !at_least);
    case OP_LESS_OR_EQUAL:
        return value_of_integer(at_most);
    case OP_GREATER:
        return value_of_integer(at_least && !at_most);
    default:
        return value_of_integer(at_least);
    }
}

static struct value compare_hosts(enum operation operation, const GPtrArray *hosts, const GPtrArray *patterns)
{
    g_autofree bool *pattern_used = g_new0(bool, patterns->len + 1);
    bool all_hosts_named = true, all_patterns_used = true;
    for (guint h = 0; h < hosts->len; h++) {
        bool named = false;
        for (guint p = 0; p < patterns->len; p++)
            if (hostlist_matches(patterns->pdata[p], hosts->pdata[h]))
                named = pattern_used[p] = true;
        all_hosts_named = all_hosts_named && named;
    }
    for (guint p = 0; p < patterns->len; p++)
        all_patterns_used = all_patterns_used && pattern_used[p];
    return decide(operation, all_hosts_named, all_patterns_used);
}

static struct value compare_gpus(enum operation operation, int64_t left, int64_t right)
{
    if (left >= 0 && right >= 0)
        return decide(operation, (left & ~right) == 0, (right & ~left) == 0);
    bool asks_equality = operation == OP_EQUAL || operation == OP_NOT_EQUAL;
    return value_of_integer(asks_equality && (left == right) == (operation == OP_EQUAL));
}

static struct value compare(const struct expr *expr, const struct term *term, void *row)
{
    if (kind_is_numeric(term->left->kind)) {
        double left = number_of(expr, term->left, row),
               right = number_of(expr, term->right, row) * term->right_scale;
        /* A figure that prints as the same decimal is equal, whatever its last bits. */
        double hair = fmin(fabs(left), fabs(right)) * 1e-13;
        return isnan(left) || isnan(right)
                   ? (struct value){0}
                   : decide(term->operation, left <= right + hair, left >= right - hair);
    }
    struct value left = evaluate(expr, term->left, row);
    const struct value *right = &term->right->constant;
    enum value_type type = term->left->kind.type;
    if (left.state != VALUE_KNOWN)
        return (struct value){0};
    if (type == TYPE_HOSTS)
        return compare_hosts(term->operation, left.names, right->names);
    if (type == TYPE_GPUS)
        return compare_gpus(term->operation, left.integer, right->integer);
    int order = type == TYPE_TEXT ? strcmp(left.text, right->text) : ORDER(left.integer, right->integer);
    return decide(term->operation, order <= 0, order >= 0);
}

static struct value match(const struct expr *expr, const struct term *term, void *row)
{
    struct value subject = evaluate(expr, term->left, row);
    if (subject.state != VALUE_KNOWN)
        return (struct value){0};
    g_autoptr(GString) raw = g_string_new(NULL);
    value_append(raw, term->left->kind, &subject);
    return value_of_truth(pattern_test(term->right->pattern, raw->str));
}

static struct value calculate(const struct expr *expr, const struct term *term, void *row)
{
    double left = number_of(expr, term->left, row),
           right = number_of(expr, term->right, row) * term->right_scale;
    switch (term->operation) {
    case OP_ADD:
        return value_of_number(left + right);
    case OP_SUBTRACT:
        return value_of_number(left - right);
    case OP_MULTIPLY:
        return value_of_number(left * right);
    default:
        return value_of_number(right == 0 ? NAN : left / right);
    }
}

/* With no < unknown < yes, "and" is the least and "or" the greatest. */
static struct value join(const struct expr *expr, const struct term *term, void *row)
{
    enum truth left = truth_of(expr, term->left, row);
    if (left == (term->operation == OP_AND ? TRUTH_NO : TRUTH_YES))
        return value_of_truth(left);
    enum truth right = truth_of(expr, term->right, row);
    return value_of_truth(term->operation == OP_AND ? MIN(left, right) : MAX(left, right));
}

static struct value evaluate(const struct expr *expr, const struct term *term, void *row)
{
    switch (term->operation) {
    case OP_CONSTANT:
        return term->constant;
    case OP_FIELD:
        return expr->scope.get(expr->scope.context, term->field, row);
    case OP_OR:
    case OP_AND:
        return join(expr, term, row);
    case OP_NOT:
        return value_of_truth(TRUTH_YES - truth_of(expr, term->left, row));
    case OP_ADD:
    case OP_SUBTRACT:
    case OP_MULTIPLY:
    case OP_DIVIDE:
        return calculate(expr, term, row);
    case OP_MATCH:
        return match(expr, term, row);
    default:
        return compare(expr, term, row);
    }
}

enum truth expr_test(const struct expr *expr, void *row)
{
    return truth_of(expr, expr->root, row);
}

struct value_kind expr_kind(const struct expr *expr)
{
    return expr->root->kind;
}

struct value expr_value(const struct expr *expr, void *row)
{
    return evaluate(expr, expr->root, row);
}

double expr_number(const struct expr *expr, void *row)
{
    return number_of(expr, expr->root, row);
}

static void find_bounds(const struct expr *expr, const struct term *term, expr_bound_handler *handler,
                        void *context)
{
    /* A long chain leans to the left. */
    for (; term->operation == OP_AND; term = term->left)
        find_bounds(expr, term->right, handler, context);
    if (term->operation < OP_EQUAL || term->operation == OP_NOT_EQUAL || term->left->operation != OP_FIELD ||
        term->right->operation != OP_CONSTANT || !kind_is_numeric(term->left->kind))
        return;
    double limit = number_of(expr, term->right, NULL) * term->right_scale;
    if (term->operation != OP_LESS && term->operation != OP_LESS_OR_EQUAL)
        handler(context, term->left->field, true, limit);
    if (term->operation != OP_GREATER && term->operation != OP_GREATER_OR_EQUAL)
        handler(context, term->left->field, false, limit);
}

void expr_find_bounds(const struct expr *expr, expr_bound_handler *handler, void *context)
{
    find_bounds(expr, expr->root, handler, context);
}

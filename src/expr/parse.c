#include "expr/tree.h"

/* Long chains of "and" or "+" are evaluated by recursion. */
#define MAX_TERMS 4000

struct parser {
    struct expr *expr;
    struct cursor in;
    int depth;
    GError **error;
    const char *mistake; /* where it is, if that is before the cursor */
};

static void term_free(gpointer data)
{
    struct term *term = data;
    g_free((char *)term->constant.text);
    if (term->constant.names)
        g_ptr_array_unref((GPtrArray *)term->constant.names);
    pattern_free(term->pattern);
    g_free(term);
}

void expr_free(struct expr *expr)
{
    if (!expr)
        return;
    g_ptr_array_unref(expr->terms);
    g_free(expr);
}

static struct term *add_term(struct parser *parser, enum operation operation, struct term *left,
                             struct term *right)
{
    struct term *term = g_new(struct term, 1);
    *term = (struct term){.operation = operation,
                          .kind.type = TYPE_BOOLEAN,
                          .left = left,
                          .right = right,
                          .right_scale = 1,
                          .start = left ? left->start : NULL};
    g_ptr_array_add(parser->expr->terms, term);
    return term;
}

static struct term *expected(const struct parser *parser, const char *what)
{
    if (cursor_done(parser->in))
        (void)fail_usage(parser->error, "expected %s at the end", what);
    else
        (void)fail_usage(parser->error, "expected %s at '%.30s'", what, parser->in.at);
    return NULL;
}

static void skip_space(struct parser *parser)
{
    while (g_ascii_isspace(*parser->in.at))
        parser->in.at++;
}

static bool is_name_letter(char letter)
{
    return g_ascii_isalnum(letter) || letter == '_';
}

static bool take(struct parser *parser, const char *token)
{
    skip_space(parser);
    struct cursor rest = parser->in;
    if (!cursor_literal(&rest, token) || (is_name_letter(token[0]) && is_name_letter(*rest.at)))
        return false;
    parser->in = rest;
    return true;
}

static bool at_quote(const struct parser *parser)
{
    return *parser->in.at && strchr("'\"`/", *parser->in.at);
}

/* Quoted text, or a word up to a space or a parenthesis. The caller frees it. */
static char *read_literal(struct parser *parser)
{
    skip_space(parser);
    const char *start = parser->in.at;
    bool quoted = at_quote(parser);
    const char *end = quoted ? strchr(start + 1, *start) : start + strcspn(start, " \t\r\n()");
    if (!end || end == start) {
        expected(parser, quoted ? "a closing quote for the text" : "a value");
        return NULL;
    }
    parser->in.at = end + quoted;
    return g_strndup(start + quoted, (size_t)(end - start) - quoted);
}

/* A short name may have a hyphen, as in cpu-peak, so the longest name that is a field's counts. */
static struct term *parse_field(struct parser *parser)
{
    const struct expr_scope *scope = &parser->expr->scope;
    const char *end = parser->in.at;
    while (is_name_letter(*end) || *end == '%' || (*end == '-' && g_ascii_isalpha(end[1])))
        end++;
    g_autofree char *whole = g_strndup(parser->in.at, (size_t)MIN(end - parser->in.at, 200));
    g_autofree char *name = g_strdup(whole);
    struct expr_field field;
    while (!scope->find(scope->context, name, &field, NULL)) {
        char *hyphen = strrchr(name, '-');
        if (!hyphen) {
            scope->find(scope->context, whole, &field, parser->error);
            return NULL;
        }
        *hyphen = '\0';
    }
    parser->in.at += strlen(name);
    struct term *term = add_term(parser, OP_FIELD, NULL, NULL);
    term->start = parser->in.at - strlen(name);
    term->field = field.handle;
    term->kind = field.kind;
    term->kind.unit = field.kind.type == TYPE_DURATION ? UNIT_SECONDS : field.kind.unit;
    return term;
}

static struct term *parse_or(struct parser *parser);

static struct term *parse_operand(struct parser *parser)
{
    if (parser->expr->terms->len > MAX_TERMS) {
        (void)fail_usage(parser->error, "the query has more than %d terms", MAX_TERMS);
        return NULL;
    }
    if (take(parser, "(")) {
        struct term *inner = parse_or(parser);
        return !inner || take(parser, ")") ? inner : expected(parser, "')'");
    }
    const char *start = parser->in.at;
    struct cursor number = {parser->in.at, parser->in.at + (*parser->in.at == '-')};
    g_autofree char *quoted = NULL;
    if (at_quote(parser)) {
        if (!(quoted = read_literal(parser)))
            return NULL;
        number = cursor_of(quoted);
    } else if (g_ascii_isdigit(*number.end)) {
        while (is_name_letter(*number.end) || *number.end == '.' || *number.end == '%')
            number.end++;
        parser->in.at = number.end;
    } else {
        return is_name_letter(*parser->in.at) ? parse_field(parser) : expected(parser, "a field or a number");
    }
    struct term *term = add_term(parser, OP_CONSTANT, NULL, NULL);
    term->start = start;
    parser->mistake = literal_read_number(number, term, parser->error) ? NULL : start;
    return parser->mistake ? NULL : term;
}

static const char *dimension_of(enum unit unit)
{
    switch (unit) {
    case UNIT_NONE:
        return NULL;
    case UNIT_PERCENT:
    case UNIT_RATIO:
        return "a percentage";
    case UNIT_SECONDS:
        return "a duration";
    default:
        return "a size";
    }
}

/* A bare number is in the unit of the other side. */
static struct term *combine_numbers(struct parser *parser, enum operation operation, struct term *left,
                                    struct term *right)
{
    if (!left || !right)
        return NULL;
    if (!kind_is_numeric(left->kind) || !kind_is_numeric(right->kind)) {
        parser->mistake = (kind_is_numeric(left->kind) ? right : left)->start;
        (void)fail_usage(parser->error, "a number is combined with something that is not one");
        return NULL;
    }
    struct term *term = add_term(parser, operation, left, right);
    enum unit unit = left->kind.unit ? left->kind.unit : right->kind.unit;
    const char *ours = dimension_of(left->kind.unit), *theirs = dimension_of(right->kind.unit);
    bool alike = ours && g_strcmp0(ours, theirs) == 0;
    bool scales = operation == OP_MULTIPLY || operation == OP_DIVIDE;
    if (alike && operation != OP_MULTIPLY) {
        term->right_scale = unit_scale(right->kind.unit) / unit_scale(left->kind.unit);
        unit = operation == OP_DIVIDE ? UNIT_RATIO : unit;
    } else if (scales && (ours || left->operation != OP_CONSTANT) &&
               (right->kind.unit == UNIT_PERCENT || right->kind.unit == UNIT_RATIO)) {
        /* A share of a count is a count. */
        term->right_scale = unit_scale(right->kind.unit);
        unit = left->kind.unit;
    } else if (operation == OP_MULTIPLY && theirs &&
               (left->kind.unit == UNIT_PERCENT || left->kind.unit == UNIT_RATIO)) {
        term->right_scale = unit_scale(left->kind.unit);
        unit = right->kind.unit;
    } else if (scales && theirs && (ours || operation == OP_DIVIDE)) {
        unit = UNIT_NONE;
    } else if (ours && theirs) {
        parser->mistake = right->start;
        (void)fail_usage(parser->error, "%s does not go with %s", ours, theirs);
        return NULL;
    }
    if (operation < OP_MATCH)
        term->kind = (struct value_kind){TYPE_NUMBER, unit, ROUND_NOT};
    return term;
}

static struct term *parse_product(struct parser *parser)
{
    struct term *term = parse_operand(parser);
    for (bool times; term && ((times = take(parser, "*")) || take(parser, "/"));)
        term = combine_numbers(parser, times ? OP_MULTIPLY : OP_DIVIDE, term, parse_operand(parser));
    return term;
}

static struct term *parse_sum(struct parser *parser)
{
    struct term *term = parse_product(parser);
    for (bool plus; term && ((plus = take(parser, "+")) || take(parser, "-"));)
        term = combine_numbers(parser, plus ? OP_ADD : OP_SUBTRACT, term, parse_product(parser));
    return term;
}

static struct term *parse_comparison(struct parser *parser)
{
    static const struct {
        const char *token;
        enum operation operation;
    } operators[] = {
        {"=~", OP_MATCH},
        {"==", OP_EQUAL},
        {"=", OP_EQUAL},
        {"!=", OP_NOT_EQUAL},
        {"<=", OP_LESS_OR_EQUAL},
        {"<", OP_LESS},
        {">=", OP_GREATER_OR_EQUAL},
        {">", OP_GREATER},
    };
    struct term *left = parse_sum(parser);
    for (size_t i = 0; left && i < G_N_ELEMENTS(operators); i++) {
        if (!take(parser, operators[i].token))
            continue;
        enum operation operation = operators[i].operation;
        if (operation != OP_MATCH && kind_is_numeric(left->kind))
            return combine_numbers(parser, operation, left, parse_sum(parser));
        /* Here a bare word is text, even if some field has that name. */
        skip_space(parser);
        parser->mistake = parser->in.at;
        g_autofree char *text = read_literal(parser);
        struct term *right = add_term(parser, OP_CONSTANT, NULL, NULL);
        if (!text ||
            !(operation == OP_MATCH
                  ? (right->pattern = pattern_new(text, false, parser->error)) != NULL
                  : literal_convert(text, left->kind.type, parser->expr->scope.now_ms, right, parser->error)))
            return NULL;
        parser->mistake = NULL;
        return add_term(parser, operation, left, right);
    }
    return left;
}

static struct term *as_condition(const struct parser *parser, struct term *term)
{
    return !term || term->kind.type == TYPE_BOOLEAN ? term : expected(parser, "one of = != < <= > >= =~");
}

static struct term *parse_not(struct parser *parser)
{
    if (++parser->depth > EXPR_MAX_DEPTH) {
        (void)fail_usage(parser->error, "the query is nested more than %d deep", EXPR_MAX_DEPTH);
        return NULL;
    }
    bool negated = take(parser, "not");
    struct term *term = negated ? as_condition(parser, parse_not(parser)) : parse_comparison(parser);
    parser->depth--;
    return term && negated ? add_term(parser, OP_NOT, term, NULL) : term;
}

static struct term *parse_chain(struct parser *parser, const char *word, enum operation operation,
                                struct term *(*parse_part)(struct parser *parser))
{
    struct term *term = parse_part(parser);
    for (struct cursor before = parser->in; term && take(parser, word); before = parser->in) {
        if (term->kind.type != TYPE_BOOLEAN) {
            parser->in = before;
            return as_condition(parser, term);
        }
        struct term *right = as_condition(parser, parse_part(parser));
        term = right ? add_term(parser, operation, term, right) : NULL;
    }
    return term;
}

static struct term *parse_and(struct parser *parser)
{
    return parse_chain(parser, "and", OP_AND, parse_not);
}

static struct term *parse_or(struct parser *parser)
{
    return parse_chain(parser, "or", OP_OR, parse_and);
}

struct expr *expr_compile_at(const char *text, const struct expr_scope *scope, enum expr_sort sort,
                             size_t *place, GError **error)
{
    if (strlen(text) > EXPR_MAX_BYTES) {
        (void)fail_usage(error, "the query is longer than %d bytes", EXPR_MAX_BYTES);
        return NULL;
    }
    g_autoptr(Expr) expr = g_new0(struct expr, 1);
    expr->scope = *scope;
    expr->terms = g_ptr_array_new_with_free_func(term_free);
    struct parser parser = {.expr = expr, .in = cursor_of(text), .error = error};
    expr->root = parse_or(&parser);
    if (sort == EXPR_CONDITION)
        expr->root = as_condition(&parser, expr->root);
    if (sort == EXPR_NUMBER && expr->root && !kind_is_numeric(expr->root->kind)) {
        parser.in.at = text;
        expr->root = expected(&parser, "a number");
    }
    skip_space(&parser);
    if (expr->root && !cursor_done(parser.in))
        expr->root = expected(&parser, "'and', 'or' or the end");
    *place = (size_t)((parser.mistake ? parser.mistake : parser.in.at) - text);
    return expr->root ? g_steal_pointer(&expr) : NULL;
}

struct expr *expr_compile(const char *text, const struct expr_scope *scope, GError **error)
{
    return expr_compile_at(text, scope, EXPR_CONDITION, &(size_t){0}, error);
}

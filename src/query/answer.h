/* A verb's rows on their way to the sink: -q, --sort, --fmt and --json. */
#pragma once

#include "expr/expr.h"
#include "query/verb.h"

struct answer {
    const struct request *request;
    const struct field_set *fields;
    struct layout layout;
    struct expr *condition; /* may be NULL */
    GArray *sort_keys;
    bool is_about_facts; /* its sorting or condition has chosen the fields of efficiency */
    unsigned traits;     /* of all fields that are shown, tested or sorted by */
    struct value *values;
};

extern const struct option_spec answer_options[];

bool answer_prepare(struct answer *answer, const struct request *request, GError **error);
/* For a verb that has a second kind of row. */
bool answer_prepare_fields(struct answer *answer, const struct request *request,
                           const struct field_set *fields, GError **error);
void answer_clear(struct answer *answer);
typedef struct answer Answer;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Answer, answer_clear)

/* Whether rows can be shown as they come. */
bool answer_streams(const struct answer *answer);

struct value answer_value(const struct answer *answer, const struct field_spec *field, void *row);
/* Whether a row passes -q. */
bool answer_takes(const struct answer *answer, void *row);
/* Rows that --sort does not tell apart keep their order. */
void answer_sort(const struct answer *answer, GPtrArray *rows);

/* Leaves the GPU fields out of a person's default table. */
void answer_drop_gpu_fields(struct answer *answer);

void answer_begin(struct answer *answer);
/* NULL for the only one. */
void answer_section(const struct answer *answer, const struct table_section *section);
void answer_row(const struct answer *answer, void *row);
void answer_end(const struct answer *answer);
/* Tests, sorts and shows the rows of an array, in a section that has begun. Returns how many it showed. */
guint answer_rows(const struct answer *answer, const GArray *rows);
/* The same as the whole answer. */
guint answer_list(struct answer *answer, const GArray *rows);
/* The whole answer, from rows that are already tested and sorted. */
void answer_table(struct answer *answer, const GPtrArray *rows);

/* Rows that are too large to hold all at once. */
struct row_source {
    void *context;
    void *(*open)(void *context, guint index);
    GDestroyNotify close;
};

/* Sorts the rows with these indexes (guint), and shows them as one table. */
void answer_table_of(struct answer *answer, GArray *indexes, const struct row_source *source);

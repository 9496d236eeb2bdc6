/* A rule's text, in which {EXPRESSION} stands for its value. */
#pragma once

#include "expr/expr.h"

enum template_style {
    FOR_PEOPLE, /* "1.50G", "2h10m" */
    FOR_SLURM,  /* rounded up: "1536M", "02:10:00" */
};

struct template;

/* On failure, place is the offset of the mistake. */
struct template *template_compile(const char *text, const struct expr_scope *scope, size_t *place,
                                  GError **error);
void template_free(struct template *template);

/* The caller frees it. For Slurm it is NULL if a value is unknown. */
char *template_fill(const struct template *template, void *row, enum template_style style);
/* NaN if it has none. */
double template_first_number(const struct template *template, void *row);

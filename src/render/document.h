/* A report as headings, paragraphs, tables and charts, which can be written as HTML or as text. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum part_kind {
    PART_HEADING,
    PART_PARAGRAPH,
    PART_NOTE,    /* small print */
    PART_FIGURES, /* rows of a value and what it is */
    PART_TABLE,   /* its first row is the header */
    PART_CHART,   /* its first row names the series, after an empty cell. The rest are a label each */
};

struct part {
    enum part_kind kind;
    char *text; /* or its caption; may be NULL */
    GPtrArray *rows;
    /* Of double, which may be NaN. A table has one for each row after the header, or none: the length of its
     * bar, up to 1. A chart has one for each row and series, in percent. */
    GArray *values;
    guint text_columns; /* those after them hold numbers */
};

struct document {
    char *title, *subtitle;
    GPtrArray *parts;
};

/* Takes the texts. */
struct document *document_new(char *title, char *subtitle);
void document_free(struct document *document);
typedef struct document Document;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Document, document_free)

/* The format may be NULL. */
struct part *document_add(struct document *document, enum part_kind kind, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
/* The cells end in NULL, and are copied. */
void part_add_row(struct part *part, const char *const *cells);
void part_add_value(struct part *part, double value);
/* Makes the longest bar 1. */
void part_scale_bars(struct part *part);
#define PART_ROW(part, ...) part_add_row(part, (const char *const[]){__VA_ARGS__, NULL})

void document_append_html(GString *out, const struct document *document);
void document_append_text(GString *out, const struct document *document);
/* Printable text that no browser takes for markup. */
void html_append_text(GString *out, const char *text);

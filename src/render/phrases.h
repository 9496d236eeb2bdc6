/* A labelled line of a report, which goes on below itself when it is full. */
#pragma once

#include <glib.h>

#define REPORT_LABEL "%-9s"
#define REPORT_INDENT 9

struct phrases {
    GString *out;
    const char *label; /* until the first phrase has been added */
    size_t column;
};

/* The joiner, such as ",", comes before any phrase but the first. Users' text in it is made printable. */
void phrases_add(struct phrases *line, const char *joiner, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* Ends the line, if it has begun. Further phrases go on below it. */
void phrases_end(struct phrases *line);

void paragraph_append(GString *out, const char *label, const char *text);

/* Such as "1.50G", for use within one call. */
struct short_text {
    char text[24];
};

struct short_text size_text(double bytes);
struct short_text duration_text(double ms);
/* People count it in hours, however many. */
struct short_text cpu_time_text(double ms);

/* Where an answer goes: a terminal, a file or a reply. */
#pragma once

#include "query/layout.h"

struct array_view;
struct job_view;

/* One of the tables of an answer that has several. */
struct table_section {
    const char *title; /* shown above a fixed table; may be NULL */
    /* Pairs of key and value, ending in NULL, that sonalyze's JSON puts beside the rows; may be NULL. */
    const char *const *system;
    bool is_stream;  /* of parse: it may follow a line "*", and is an array of its own in sonalyze's JSON */
    bool titles_csv; /* as sonalyze's arrays are */
};

struct sink {
    void *context;
    /* The layout lasts until the end. */
    void (*begin)(void *context, const struct layout *layout);
    /* Comes before any row. */
    void (*section)(void *context, const struct table_section *section);
    /* A value for each of the layout's fields. */
    void (*row)(void *context, const struct value *values);
    void (*end)(void *context);

    /* These three are whole answers. */
    void (*text)(void *context, const char *text);
    void (*report)(void *context, const struct job_view *view, bool json);
    void (*array)(void *context, const struct array_view *view, bool json);

    /* False once nobody takes what is sent. */
    bool (*is_open)(void *context);
    bool is_terminal;
};

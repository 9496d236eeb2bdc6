/* What a linker's command line asks for. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct link_line {
    char *output;     /* absolute */
    bool is_recorded; /* it makes a program or a shared library, and is no probe of a build system */
    GPtrArray *words; /* with response files read in */
    /* The real paths of its inputs, once they are found: */
    GPtrArray *objects, *libraries;
};

struct link_line link_line_parse(char *const *words);
void link_line_find_libraries(struct link_line *line);
void link_line_clear(struct link_line *line);
typedef struct link_line LinkLine;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LinkLine, link_line_clear)

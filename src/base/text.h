/* Text for people. Names that users choose are arbitrary bytes until they pass through here. */
#pragma once

#include "base/cursor.h"

#include <glib.h>
#include <stdbool.h>

/* Appends valid UTF-8 that cannot steer a terminal: anything else is spelt \xNN. */
void text_append_printable(GString *out, const char *text);
char *text_printable(const char *text);

/* The terminal columns that printable text takes. */
size_t text_width(const char *text);
/* Appends printable text padded to a width, or cut to it and ending in "~". */
void text_append_fitted(GString *out, const char *text, size_t width);

/* Appends it as printable lines of at most 80 columns. The first goes on from a column, and the rest are
 * indented. */
void text_append_wrapped(GString *out, const char *text, size_t column, size_t indent);

/* Such as "512K" or "1.50G", in powers of 1024. */
void text_append_size(GString *out, double bytes);

/* Past the byte-order mark that some editors put first. */
const char *text_skip_bom(const char *text);
/* A copy of a text that was typed or pasted, with no such mark, and with plain blanks for no-break ones. */
char *text_as_typed(const char *text);

/* The plural ending for a count. */
const char *text_plural(guint64 count);

/* Whether a word is in a list whose items are separated by single spaces. */
bool words_contain(const char *words, const char *word);

/* "*" stands for any bytes. Unlike GLib's patterns, neither need be UTF-8. */
bool text_matches(struct cursor pattern, struct cursor text);

/* What the kernel puts after the path of a file or cgroup that is removed. */
#define DELETED_MARK " (deleted)"
/* The path without that. */
struct cursor path_undeleted(const char *path);
/* A pattern without a slash is for the file's name, and one that ends in a slash takes all below it. */
bool path_matches(const char *path, char *const *patterns);
/* Where the part of such a pattern ends in which links can be resolved. NULL if it has none. */
const char *pattern_after_fixed_path(const char *pattern);

/* A set of interned strings, kept in bytewise order. */
void names_add(GPtrArray *names, const char *interned);
char *names_join(const GPtrArray *names);
/* For g_ptr_array_sort() over strings. */
int names_compare(gconstpointer left, gconstpointer right);

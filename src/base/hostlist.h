/* Host patterns such as "c[1,3]-[08-10].hpc,gpu*". Leading zeros count. */
#pragma once

#include "base/error.h"

#define HOSTLIST_MAX_NAMES 200000

/* Appends the names that a list of patterns spells, for the array to free. "*" is kept as it is. */
bool hostlist_expand(const char *patterns, GPtrArray *names, GError **error);

/*
 * Whether an expanded pattern selects a host. "*" stands for any text within a label. A pattern with
 * fewer labels than the host selects it, and so does a qualified pattern a short name.
 */
bool hostlist_matches(const char *pattern, const char *host);
bool hostlist_any_matches(char *const *patterns, const char *host);

/* Whether any of them does. NULL selects all. */
bool hostlist_selects(const GPtrArray *patterns, const char *host);

/* Joins names that differ in the last number of their first label. The caller frees the result. */
char *hostlist_compress(const GPtrArray *names, bool first_label_only);

/* The length of a name's first label. An IP address is one label. */
size_t host_short_length(const char *host);

/* Private to the packages: what the files for each kind of metadata share. */
#pragma once

#include "software/packages.h"

struct package_finder {
    GHashTable *python_sites; /* by directory: tables of items by the names that are imported */
    GHashTable *prefixes;     /* by directory */
};

/* A regular file of up to 64 MiB, for the caller to free, or NULL. */
char *metadata_read(const char *directory, const char *name);
/* What follows a key at the start of a line, without blanks and quotes around it. The caller frees it. Takes
 * and may give NULL. */
char *metadata_value(const char *text, const char *key);
/* The names in a directory, up to a limit. Never NULL. */
GPtrArray *metadata_list(const char *directory);

/* python_packages.c. The path is inside the package or module whose name begins at top. */
void python_package_find(const struct package_search *search, const char *top, GPtrArray *items);

/* prefixes.c: the conda environment, or the installation of Spack or EasyBuild, that has the file. */
void prefix_package_find(const struct package_search *search, GPtrArray *items);
void prefix_free(gpointer data);

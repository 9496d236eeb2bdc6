/*
 * The packages that a file belongs to. Each is an item of a list, with the fields kind, name, version and
 * directory. The kinds are python, r, julia, matlab, conda, spack and easybuild.
 */
#pragma once

#include "software/list.h"

struct package {
    struct cursor kind, name, version, directory;
};

struct package package_parse(struct cursor item);
/* A list of them, which may be NULL, as NAME/VERSION with commas between. The caller frees it. */
char *packages_spell(const char *list);
/* version may be NULL. */
void package_add(GPtrArray *items, const char *kind, struct cursor name, const char *version,
                 struct cursor directory);

/* Remembers the metadata that it has read. */
struct package_finder;

struct package_finder *package_finder_new(void);
void package_finder_free(struct package_finder *finder);
typedef struct package_finder PackageFinder;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PackageFinder, package_finder_free)

/* A path as a process saw it. */
struct package_search {
    struct package_finder *finder; /* with NULL no file is read, and only the path tells */
    const char *root;              /* of that process: "", or a directory */
    const char *path;
};

/* Of a program or library. */
void packages_of_file(const struct package_search *search, GPtrArray *items);
/* Of what Python has imported: a top-level package's directory, or a module's path without its suffix. */
void packages_of_python_path(const struct package_search *search, GPtrArray *items);

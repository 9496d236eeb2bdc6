/* What libjobsight-hook.so offers the hooks for other languages, which are in hooks/. */
#pragma once

#define EXPORTED __attribute__((visibility("default")))

/* Takes a package's language, name, version and directory, with tabs between. */
EXPORTED void jobsight_hook_package(const char *line);
/* The same in the form of R's .C(). */
EXPORTED void jobsight_hook_packages(char *const *lines, const int *count);

/* Does nothing unless the program is CPython 3.8 or later, which must not have started yet. */
void python_watch_imports(const char *program, int argc, char **argv);

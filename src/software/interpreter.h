/* The programs that run scripts, and where on their command lines the script is. */
#pragma once

#include "base/cursor.h"

struct interpreter;

/* By a program's path or name. NULL for any other program. */
const struct interpreter *interpreter_of(const char *program);
const char *interpreter_language(const struct interpreter *interpreter);
bool interpreter_is_shell(const struct interpreter *interpreter);

/*
 * Takes all arguments, each ending in NUL. Returns the script as it was given, or a Python module as "-m
 * NAME", for the caller to free. NULL if there is none, or if that word might be anything else.
 */
char *interpreter_find_script(const struct interpreter *interpreter, struct cursor arguments);

/* What the census calls a run: a shell's script or one without a suffix is a program of its own. script may
 * be NULL. */
const char *program_name(const char *program, const char *script);

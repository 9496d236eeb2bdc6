/* What the names of a job's processes say about it. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Whether it is a shell, or something else that only holds a session open. */
bool is_session_command(const char *command);
/* The first of a job's commands that is none of those, or else the first. NULL if it has none. */
const char *main_command(const GPtrArray *commands);

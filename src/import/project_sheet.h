/* A site's spreadsheet of projects. docs/reports.md describes it. */
#pragma once

#include "base/error.h"
#include "model/project.h"

/* A new array of struct project, or NULL. The warner hears of columns that are not read. */
GArray *projects_parse(const char *name, const char *text, const struct warner *warner, GError **error);

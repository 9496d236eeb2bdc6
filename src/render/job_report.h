/* The reports on one job and on an array, for people and for programs. */
#pragma once

#include "query/array_view.h"

/* One screen of 80 columns, without colour. */
void job_report_append_text(GString *out, const struct job_view *view);
void job_report_append_json(GString *out, const struct job_view *view);

void array_report_append_text(GString *out, const struct array_view *view);
void array_report_append_json(GString *out, const struct array_view *view);

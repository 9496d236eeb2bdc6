/* The report on one job, for people and for programs. */
#pragma once

#include "analysis/job_report.h"

/* One screen of 80 columns, without colour. */
void job_report_append_text(GString *out, const struct job_report *report);
void job_report_append_json(GString *out, const struct job_report *report);

/* The parts of a job's report that are of cards, networks, storage and energy. */
#pragma once

#include "analysis/job_report.h"
#include "base/json_write.h"

void job_devices_append_text(GString *out, const struct job_report *report);
/* Adds keys to the report's object. */
void job_devices_put_json(struct json_writer *json, const struct job_report *report);

/* The parts of a job's report. Those for JSON add keys to its object. */
#pragma once

#include "base/json_write.h"
#include "query/job_view.h"

/* Who, where, when, and how it ended. */
void job_heading_append_text(GString *out, const struct job_view *view);
/* "completed", "timed out" and the like. */
const char *outcome_in_words(const char *outcome);

/* Its request against its use, and its balance. */
void job_use_append_text(GString *out, const struct job_view *view);
void job_use_put_json(struct json_writer *json, const struct job_view *view);
/* Why seff's figure for memory is another, or NULL if it is not. The caller frees it. */
char *job_seff_difference(struct job_facts *facts);

/* Cards, networks, storage and energy. */
void job_devices_append_text(GString *out, const struct job_report *report);
void job_devices_put_json(struct json_writer *json, const struct job_report *report);

void job_charts_append_text(GString *out, const struct job_view *view);

void job_now_append_text(GString *out, const struct job_view *view);
void job_now_put_json(struct json_writer *json, const struct job_now *now);

/* tasks is 0 unless it is of an array. */
void advice_append_text(GString *out, const struct advice_list *list, size_t tasks);
void advice_put_json(struct json_writer *json, const struct advice_list *list, size_t tasks);

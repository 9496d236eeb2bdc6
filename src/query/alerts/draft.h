/* What is written to the user whom an alert is about. */
#pragma once

#include "base/settings.h"
#include "store/alerts.h"

/* These are for the caller to free. */
char *alert_place(const struct alert *alert);
/* "" if it is not known. */
char *alert_waiting_text(const struct alert *alert);
/* NULL if it is about nobody. */
char *alert_draft(const struct settings *settings, const struct alert *alert);

/* Wraps a text after its lead, unless it is empty. */
void alert_paragraph_append(GString *out, const char *lead, const char *text);

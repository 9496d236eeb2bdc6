/* A site's own metrics, from a command that prints a name and a number on each line. */
#pragma once

#include "model/builder.h"

struct site_metrics;

struct site_metrics *site_metrics_new(void);
void site_metrics_free(struct site_metrics *metrics);

/* Starts the command, as this user if we are root. */
void site_metrics_start(struct site_metrics *metrics, const char *command, int64_t uid, int64_t gid);
bool site_metrics_is_out(const struct site_metrics *metrics);
/* Also if none is out. */
bool site_metrics_is_done(const struct site_metrics *metrics);
/* Adds what the command that is out printed, or kills it if it is still running. Adds the good lines even
 * when it fails. */
bool site_metrics_take(struct site_metrics *metrics, int64_t time_ms, struct builder *builder,
                       GError **error);

/* The part of that which reads the output. */
bool site_metrics_parse(struct cursor text, int64_t time_ms, struct builder *builder, GError **error);

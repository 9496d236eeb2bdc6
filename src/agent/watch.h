/* The agent at work: samples, events, signals, and the settings as they change. */
#pragma once

#include "base/options.h"
#include "collect/sampler.h"

/* Returns on SIGTERM or SIGINT, or with --once after one sample. */
bool watch_node(const struct options *options, struct sysroot *root, const struct warner *warner,
                GError **error);

/* jobsight-agent --check: what the agent can see on this node, and what would let it see more. */
#pragma once

#include "base/options.h"
#include "collect/sysroot.h"

/* Appends the findings. Fails only on bad settings. */
bool check_node(const struct options *options, struct sysroot *root, const struct warner *warner,
                GString *out, GError **error);

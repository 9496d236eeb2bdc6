/* The node itself: what it is, and how busy. What cannot be read is left unknown. */
#pragma once

#include "collect/sysroot.h"
#include "model/builder.h"

/* The caller frees it. */
char *node_name(struct sysroot *root);

/* The time that all its cores have been busy, or UNKNOWN, and how many are online. */
int64_t node_busy_ms(struct sysroot *root, int64_t *cores);

void node_describe(struct sysroot *root, int64_t now_ms, struct builder *builder);
/* Always adds a node sample, which is the heartbeat. */
void node_sample(struct sysroot *root, int64_t now_ms, int64_t interval_ms, struct builder *builder);

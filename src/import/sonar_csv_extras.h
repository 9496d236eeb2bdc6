/* The two fields of Sonar's CSV that speak of the node and not of the line's process. */
#pragma once

#include "model/builder.h"

/* Decodes "load" into each core's busy milliseconds (int64_t). */
bool sonar_load_decode(struct cursor text, GArray *busy_ms);

/* Adds a sample of each card in "gpuinfo". With no builder, it only checks the text. */
bool sonar_gpuinfo_read(struct cursor text, int64_t time_ms, struct builder *builder);

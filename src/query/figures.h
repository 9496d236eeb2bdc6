/* The figures that jobs, load and profile share: a level in its field's unit, or as a share of capacity. */
#pragma once

#include "analysis/nodes.h"
#include "analysis/point.h"

/* Memory in GiB, and the rest as they are. */
double level_in_field_unit(enum level level, double value);

/* Percent of the capacity. NaN if that is unknown, and 0 if it is zero. */
double level_relative(enum level level, double value, const struct capacity *capacity);

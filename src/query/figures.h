/* The figures that jobs, load and profile share: a level in its field's unit, or as a share of capacity. */
#pragma once

#include "analysis/nodes.h"
#include "base/options.h"
#include "base/value.h"
#include "model/point.h"

/* Percent of the capacity. NaN if that is unknown, and 0 if it is zero. */
double level_relative(enum level level, double value, const struct capacity *capacity);

/* A whole number, or unknown for NaN. */
struct value value_of_count(double count);

/* To a tenth, since a chart shows no more. */
struct value value_to_chart(double number);

#define WIDTH_OPTION                                                                                         \
    {                                                                                                        \
        "width", NULL, OPTION_NATURAL, "N", "At most about N rows for each curve (720)"                      \
    }
bool parse_width(const struct options *options, int64_t *width, GError **error);

/* Bytes a second, or watts. */
struct value rate_in_field_unit(enum amount amount, double per_second);

/* For a verb whose rows are stretches of time. The getter's argument is the amount. */
#define RATE_FIELDS(get)                                                                                       \
    {"read", KIND_COUNT_OF(BYTES), get, AMOUNT_READ_BYTES, 0, "Bytes a second read from storage"},             \
        {"written", KIND_COUNT_OF(BYTES), get, AMOUNT_WRITTEN_BYTES, 0, "Bytes a second written to storage"},  \
        {"sent", KIND_COUNT_OF(BYTES), get, AMOUNT_SENT_BYTES, 0, "Bytes a second sent over TCP"},             \
        {"received", KIND_COUNT_OF(BYTES), get, AMOUNT_RECEIVED_BYTES, 0, "Bytes a second received over TCP"}, \
        {"cpupower", KIND_NUMBER(NONE, NEAREST),                                                               \
         get,        AMOUNT_CPU_MJ,                                                                            \
         0,          "A share of the CPUs' and memory's watts"},                                               \
    {                                                                                                          \
        "gpupower", KIND_NUMBER(NONE, NEAREST), get, AMOUNT_GPU_MJ, 0, "A share of the cards' watts"           \
    }
#define RATE_NAMES "read,written,sent,received,cpupower,gpupower"

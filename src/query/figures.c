#include "query/figures.h"

#include <math.h>

double level_relative(enum level level, double value, const struct capacity *capacity)
{
    const double whole[LEVEL_COUNT] = {
        [LEVEL_CPU_PCT] = capacity->cores,
        [LEVEL_VIRTUAL_KIB] = capacity->memory_gib * KIB_PER_GIB / 100,
        [LEVEL_RESIDENT_KIB] = capacity->memory_gib * KIB_PER_GIB / 100,
        [LEVEL_GPU_PCT] = capacity->cards,
        [LEVEL_GPU_KIB] = capacity->gpu_memory_gib * KIB_PER_GIB / 100,
    };
    if (!capacity->description || isnan(value))
        return NAN;
    return whole[level] > 0 ? value / whole[level] : 0;
}

struct value value_of_count(double count)
{
    return value_of_integer(isnan(count) ? UNKNOWN : llround(fmin(fmax(count, 0), 1e18)));
}

struct value rate_in_field_unit(enum amount amount, double per_second)
{
    return amount == AMOUNT_CPU_MJ || amount == AMOUNT_GPU_MJ ? value_of_number(per_second / 1000)
                                                              : value_of_count(per_second);
}

struct value value_to_chart(double number)
{
    return value_of_number(round(number * 10) / 10);
}

bool parse_width(const struct options *options, int64_t *width, GError **error)
{
    *width = options_number(options, "width", 720);
    return (*width >= 1 && *width <= 4000) || fail_usage(error, "--width takes a number from 1 to 4000");
}

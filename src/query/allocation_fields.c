#include "query/allocation_fields.h"

struct value allocation_value(struct analysis *analysis, const struct allocation *allocation, int argument)
{
    int metric = argument & ~IN_SECONDS;
    if (metric == ALLOCATION_TIME)
        return value_of_integer(allocation->time_ms);
    if (metric == ALLOCATION_GPUS)
        return value_of_text(allocation_gpus(analysis, allocation));
    if (metric_is_text(metric)) {
        const char *text = metric == METRIC_USER            ? allocation->user
                           : metric == METRIC_SONAR_VERSION ? allocation->sonar_version
                           : metric == METRIC_JOB_STEP      ? NULL
                                                            : allocation_text(allocation, metric);
        return value_of_text(text ? text : "");
    }
    /* Both of Sonar's formats leave out a number that is zero, and a time that is not known. */
    int64_t number = metric == METRIC_JOB ? allocation->id : allocation_number(allocation, metric);
    if (number == UNKNOWN && (metric < METRIC_SUBMITTED_AT_MS || metric > METRIC_ENDED_AT_MS))
        number = 0;
    return value_of_integer(argument & IN_SECONDS ? number / SECOND_MS : number);
}

static const struct {
    const char *option;
    enum metric metric;
} list_flags[] = {
    {"partition", METRIC_PARTITION},
    {"account", METRIC_ACCOUNT},
    {"reservation", METRIC_RESERVATION},
    {"state", METRIC_JOB_STATE},
};

bool allocation_flags_given(const struct options *options)
{
    for (size_t i = 0; i < G_N_ELEMENTS(list_flags); i++)
        if (options_has(options, list_flags[i].option))
            return true;
    return options_has(options, "gpu-type");
}

static bool has_gpu_type(const char *cards, const GPtrArray *types)
{
    for (struct cursor items = cursor_of(cards); !cursor_done(items);) {
        struct cursor item = cursor_until(&items, ',');
        for (guint i = 0; i < types->len; i++)
            if (cursor_literal(&item, types->pdata[i]))
                return true;
    }
    return false;
}

bool allocation_passes_flags(struct analysis *analysis, const struct allocation *allocation,
                             const struct options *options)
{
    if (!allocation)
        return !allocation_flags_given(options);
    for (size_t f = 0; f < G_N_ELEMENTS(list_flags); f++) {
        const GPtrArray *wanted = options_list(options, list_flags[f].option);
        const char *text = allocation_text(allocation, list_flags[f].metric);
        bool found = !wanted;
        for (guint i = 0; wanted && text && i < wanted->len; i++)
            found = found || (list_flags[f].metric == METRIC_JOB_STATE ? g_ascii_strcasecmp
                                                                       : strcmp)(wanted->pdata[i], text) == 0;
        if (!found)
            return false;
    }
    const GPtrArray *types = options_list(options, "gpu-type");
    return !types || has_gpu_type(allocation_gpus(analysis, allocation), types);
}

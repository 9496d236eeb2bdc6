#include "model/metric.h"

#include <stddef.h>

const char *metric_name(enum metric metric)
{
    switch (metric) {
#define X(id, name, shape)                                                                                   \
    case METRIC_##name:                                                                                      \
        return #name;
        METRICS(X)
#undef X
    default:
        return NULL;
    }
}

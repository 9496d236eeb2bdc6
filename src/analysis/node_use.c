#include "analysis/node_use.h"

#include <math.h>

void add_known(double *sum, double part)
{
    *sum = isnan(*sum) ? part : *sum + (isnan(part) ? 0 : part);
}

struct node_use node_use_unknown(void)
{
    struct node_use use;
    for (int i = 0; i < USE_FIGURES; i++)
        use.of[i] = NAN;
    return use;
}

void node_use_add(struct node_use *use, const struct node_use *later)
{
    for (int i = 0; i < USE_FIGURES; i++) {
        if (i < USE_FIRST_GREATEST)
            add_known(&use->of[i], later->of[i]);
        else if (!isnan(later->of[i]) && (i >= USE_FIRST_LATEST || !(use->of[i] > later->of[i])))
            use->of[i] = later->of[i];
    }
}

void node_use_add_cgroup(struct node_use *use, const struct record_ref *record)
{
    struct node_use reading = node_use_unknown();
    reading.of[USE_CGROUP_CPU_MS] = ref_figure(record, METRIC_CPU_MS);
    reading.of[USE_CGROUP_RESIDENT_KIB] = ref_figure(record, METRIC_RESIDENT_KIB);
    reading.of[USE_CGROUP_CACHE_KIB] = ref_figure(record, METRIC_CACHE_KIB);
    reading.of[USE_CGROUP_KERNEL_PEAK_KIB] = ref_figure(record, METRIC_KERNEL_PEAK_KIB);
    reading.of[USE_OOM_KILLS] = ref_figure(record, METRIC_OOM_KILLS);
    reading.of[USE_MEMORY_LIMIT_KIB] = ref_figure(record, METRIC_MEMORY_LIMIT_KIB);
    reading.of[USE_CPU_LIMIT_CORES] =
        fmin(ref_figure(record, METRIC_CPU_LIMIT_MICRO) / MICRO, ref_figure(record, METRIC_ALLOWED_CPUS));
    node_use_add(use, &reading);
}

double node_use_need_kib(const struct node_use *use)
{
    /* The kernel's peak catches a spike between samples, but has the cache in it. */
    double spike_kib = use->of[USE_CGROUP_KERNEL_PEAK_KIB] - use->of[USE_CGROUP_CACHE_KIB];
    return fmax(fmax(use->of[USE_PEAK_KIB], use->of[USE_CGROUP_RESIDENT_KIB]),
                spike_kib > 0 ? spike_kib : NAN);
}

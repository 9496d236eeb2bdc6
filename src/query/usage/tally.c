#include "query/usage/tally.h"

#include "analysis/node_use.h"

struct tally tally_unknown(void)
{
    struct tally tally;
    for (int i = 0; i < TALLY_FIGURES; i++)
        tally.of[i] = NAN;
    return tally;
}

void tally_add(struct tally *sum, const struct tally *part)
{
    for (int i = 0; i < TALLY_FIGURES; i++)
        add_known(&sum->of[i], part->of[i]);
}

double tally_efficiency_pct(const struct tally *tally, enum resource resource)
{
    double allocated = tally->of[TALLY_ALLOCATED_OF_BOTH + resource];
    return allocated > 0 ? tally->of[TALLY_USED_OF_BOTH + resource] / allocated * 100 : NAN;
}

double tally_wasted(const struct tally *tally, enum resource resource)
{
    double left = tally->of[TALLY_ALLOCATED_OF_BOTH + resource] - tally->of[TALLY_USED_OF_BOTH + resource];
    return left < 0 ? 0 : left;
}

static struct value get_figure(void *tally, int figure)
{
    return value_of_number(((const struct tally *)tally)->of[figure]);
}

/* Work that used no card has none to tell of. */
static struct value get_or_zero(void *tally, int figure)
{
    return value_of_number(fmax(0, ((const struct tally *)tally)->of[figure]));
}

static struct value get_efficiency(void *tally, int resource)
{
    return value_of_number(tally_efficiency_pct(tally, (enum resource)resource));
}

static struct value get_wasted(void *tally, int resource)
{
    return value_of_number(tally_wasted(tally, (enum resource)resource));
}

#define HOURS KIND_NUMBER(NONE, HUNDREDTHS)
#define SHARE KIND_NUMBER(PERCENT, NEAREST)

const struct field_spec tally_fields[] = {
    {"cpu_hours", HOURS, get_figure, TALLY_USED + RESOURCE_CPU, 0, "Core-hours that were used"},
    {"gpu_hours", HOURS, get_or_zero, TALLY_USED + RESOURCE_GPU, FIELD_OF_GPUS, "Hours that cards were busy"},
    {"mem_hours", HOURS, get_figure, TALLY_USED + RESOURCE_MEMORY, 0, "Resident GiB times hours"},
    {"alloc_cpu_hours", HOURS, get_figure, TALLY_ALLOCATED + RESOURCE_CPU, 0,
     "Core-hours that a queue allocated"},
    {"alloc_gpu_hours", HOURS, get_figure, TALLY_ALLOCATED + RESOURCE_GPU, FIELD_OF_GPUS,
     "Hours that cards were allocated, or held without a queue"},
    {"alloc_mem_hours", HOURS, get_figure, TALLY_ALLOCATED + RESOURCE_MEMORY, 0, "Allocated GiB times hours"},
    {"cpu_eff", SHARE, get_efficiency, RESOURCE_CPU, 0, "Used in percent of allocated, where both are known"},
    {"gpu_eff", SHARE, get_efficiency, RESOURCE_GPU, FIELD_OF_GPUS, "The same for cards"},
    {"mem_eff", SHARE, get_efficiency, RESOURCE_MEMORY, 0, "The same for memory"},
    {"wasted_cpu_hours", HOURS, get_wasted, RESOURCE_CPU, 0, "Allocated less used, where both are known"},
    {"wasted_gpu_hours", HOURS, get_wasted, RESOURCE_GPU, FIELD_OF_GPUS, "The same for cards"},
    {"wasted_mem_hours", HOURS, get_wasted, RESOURCE_MEMORY, 0, "The same for memory"},
    {"node_hours", HOURS, get_figure, TALLY_NODE_HOURS, 0,
     "Each job's nodes times its hours, also on nodes that it shared"},
    {"energy_kwh", HOURS, get_figure, TALLY_KWH, 0,
     "What CPUs, memory and cards drew for it, where that is measured"},
    {"jobs_begun", KIND_NUMBER(NONE, NEAREST), get_or_zero, TALLY_JOBS_BEGUN, 0, "Jobs that started"},
    {0},
};

#include "collect/sums.h"

#include "base/order.h"
#include "collect/memory_shares.h"
#include "model/metric.h"

static guint sum_hash(gconstpointer key)
{
    const struct sum *sum = key;
    return (guint)hash_step(g_str_hash(sum->name), (uint64_t)sum->owner.job.id);
}

static gboolean sum_equal(gconstpointer a, gconstpointer b)
{
    const struct sum *left = a, *right = b;
    return owner_equal(&left->owner, &right->owner) && strcmp(left->name, right->name) == 0;
}

static void sum_free(gpointer sum)
{
    g_free(((struct sum *)sum)->name);
    g_free(sum);
}

GHashTable *sums_new(void)
{
    return g_hash_table_new_full(sum_hash, sum_equal, sum_free, NULL);
}

struct sum *sums_reach(GHashTable *sums, const struct owner *owner, const char *name, int64_t from_us,
                       int64_t until_us)
{
    struct sum *sum = g_hash_table_lookup(sums, &(struct sum){.owner = *owner, .name = (char *)name});
    if (!sum) {
        sum = g_new(struct sum, 1);
        *sum = (struct sum){*owner, g_strdup(name), from_us, until_us, .used = {UNKNOWN, UNKNOWN, UNKNOWN}};
        sum->peak_kib = sum->threads = sum->virtual_kib = sum->resident_kib = sum->shared_kib =
            sum->proportional_kib = UNKNOWN;
        sum->cpu_us = sum->each_resident_kib = (struct range){UNKNOWN, UNKNOWN};
        charges_forget(&sum->charges, 0, CHARGE_COUNT);
        g_hash_table_add(sums, sum);
    }
    sum->from_us = MIN(sum->from_us, from_us);
    sum->until_us = MAX(sum->until_us, until_us);
    return sum;
}

static void add_known(int64_t *sum, int64_t part)
{
    if (part != UNKNOWN && __builtin_add_overflow(MAX(0, *sum), part, sum))
        *sum = INT64_MAX / 2;
}

void sum_add_usage(struct sum *sum, const int64_t used[INHERITED_COUNT], int64_t peak_kib)
{
    for (int i = 0; i < INHERITED_COUNT; i++)
        add_known(&sum->used[i], used[i]);
    sum->peak_kib = MAX(sum->peak_kib, peak_kib);
}

static void widen(struct range *range, int64_t value)
{
    if (value != UNKNOWN)
        *range = (struct range){range->least == UNKNOWN ? value : MIN(range->least, value),
                                MAX(range->most, value)};
}

void sum_add_living(struct sum *sum, const struct process *process, int64_t fresh_cpu_us)
{
    const struct process_reading *now = &process->now;
    sum->living++;
    charges_add_all(&sum->charges, &process->charges);
    add_known(&sum->threads, now->threads);
    add_known(&sum->virtual_kib, now->virtual_kib);
    add_known(&sum->resident_kib, now->resident_kib);
    add_known(&sum->proportional_kib, memory_share_kib(process));
    sum->shared_kib = MAX(sum->shared_kib, now->shared_kib);
    widen(&sum->cpu_us, fresh_cpu_us);
    widen(&sum->each_resident_kib,
          now->resident_kib == UNKNOWN ? UNKNOWN : now->resident_kib + MAX(0, now->shared_kib));
}

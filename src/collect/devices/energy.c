#include "collect/devices/energy.h"

#include "collect/node.h"

#include <math.h>

enum {
    /* A counter's range is 65 kJ or more. */
    LONGEST_GAP_MS = 40 * SECOND_MS,
    /* More than this in one domain is a reset that looks like a wrap. */
    MOST_WATTS = 2000,
};

struct domain {
    char *directory, *name;
    int64_t range_uj, counter_uj;
    int64_t total_uj; /* since we began */
};

struct energy {
    struct sysroot *root;
    GArray *domains;
    int64_t read_us; /* since boot; these three are UNKNOWN at first */
    int64_t sampled_us;
    int64_t busy_ms;
    int64_t fresh_uj; /* since the sample before; UNKNOWN if some is missing */
};

static void domain_clear(gpointer domain)
{
    g_free(((struct domain *)domain)->directory);
    g_free(((struct domain *)domain)->name);
}

struct energy *energy_new(struct sysroot *root)
{
    struct energy *energy = g_new(struct energy, 1);
    *energy = (struct energy){
        root, g_array_new(FALSE, FALSE, sizeof(struct domain)), UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN};
    g_array_set_clear_func(energy->domains, domain_clear);
    g_autoptr(GPtrArray) zones = sysroot_list_directories(root->fd, "sys/class/powercap");
    for (guint i = 0; i < zones->len; i++) {
        struct cursor id = cursor_of(strrchr(zones->pdata[i], '/') + 1),
                      text = sysroot_text_in(root, zones->pdata[i], "name");
        struct cursor name = cursor_until(&text, '\n'), kind = name;
        /* The cores are inside their package, and the platform's zone and those read by MMIO repeat them all.
         */
        if (!cursor_literal(&id, "intel-rapl:") ||
            !(cursor_literal(&kind, "package-") || cursor_equals(kind, "dram")))
            continue;
        struct cursor package = cursor_until(&id, ':');
        struct domain domain = {g_strdup(zones->pdata[i]),
                                cursor_equals(name, "dram")
                                    ? g_strdup_printf("dram-%.*s", (int)cursor_left(package), package.at)
                                    : g_strndup(name.at, cursor_left(name)),
                                0, UNKNOWN, 0};
        domain.range_uj = sysroot_number_in(root, domain.directory, "max_energy_range_uj");
        if (sysroot_number_in(root, domain.directory, "energy_uj") != UNKNOWN)
            g_array_append_val(energy->domains, domain);
        else
            domain_clear(&domain);
    }
    return energy;
}

void energy_free(struct energy *energy)
{
    if (energy)
        g_array_unref(energy->domains);
    g_free(energy);
}

static void read_domains(struct energy *energy)
{
    int64_t now_us = sysroot_uptime_us(energy->root),
            span_us = energy->read_us == UNKNOWN || now_us == UNKNOWN ? 0 : now_us - energy->read_us;
    energy->read_us = now_us;
    for (guint i = 0; i < energy->domains->len; i++) {
        struct domain *domain = &g_array_index(energy->domains, struct domain, i);
        int64_t before_uj = domain->counter_uj,
                now_uj = domain->counter_uj = sysroot_number_in(energy->root, domain->directory, "energy_uj");
        bool is_known =
            before_uj != UNKNOWN && now_uj != UNKNOWN && MAX(before_uj, now_uj) <= domain->range_uj;
        int64_t gain_uj = !is_known             ? 0
                          : now_uj >= before_uj ? now_uj - before_uj
                                                : domain->range_uj - before_uj + now_uj;
        is_known = is_known && gain_uj / MOST_WATTS <= MAX(span_us, 0) + 10000;
        domain->total_uj += is_known ? gain_uj : 0;
        energy->fresh_uj = is_known && energy->fresh_uj != UNKNOWN ? energy->fresh_uj + gain_uj : UNKNOWN;
    }
}

int64_t energy_go_on(struct energy *energy)
{
    if (energy->domains->len == 0 || !energy->root->live || energy->read_us == UNKNOWN)
        return HOUR_MS;
    if (time_since_boot_us() - energy->read_us >= LONGEST_GAP_MS * 1000)
        read_domains(energy);
    return MAX(1, LONGEST_GAP_MS - (time_since_boot_us() - energy->read_us) / 1000);
}

double energy_sample(struct energy *energy, const struct flow_moment *moment, struct builder *builder)
{
    if (energy->domains->len == 0)
        return NAN;
    read_domains(energy);
    int64_t cores = 0, busy_ms = node_busy_ms(energy->root, &cores);
    double rate = NAN;
    if (energy->fresh_uj != UNKNOWN && energy->sampled_us != UNKNOWN &&
        energy->read_us > energy->sampled_us && energy->busy_ms != UNKNOWN && busy_ms != UNKNOWN) {
        /* A node that is less than half busy counts as half busy, so that a light job is not charged for the
         * idle cores. */
        double least_us = (double)cores * (double)(energy->read_us - energy->sampled_us) / 2;
        rate = (double)energy->fresh_uj / 1000 / fmax(least_us, (double)(busy_ms - energy->busy_ms) * 1000);
    }
    for (guint i = 0; i < energy->domains->len; i++) {
        const struct domain *domain = &g_array_index(energy->domains, struct domain, i);
        struct record record;
        flow_record_begin(&record, moment, FLOW_ENERGY, cursor_of(domain->name));
        /* A stretch with a part missing must give no rate. */
        record_set(&record, METRIC_CPU_ENERGY_MJ,
                   energy->fresh_uj == UNKNOWN && energy->sampled_us != UNKNOWN ? UNKNOWN
                                                                                : domain->total_uj / 1000);
        builder_add(builder, &record);
    }
    energy->sampled_us = energy->read_us;
    energy->busy_ms = busy_ms;
    energy->fresh_uj = 0;
    return rate;
}

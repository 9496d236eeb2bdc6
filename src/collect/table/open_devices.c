/* Which cards and RDMA adapters each process has open. */
#include "collect/table/private.h"

#include "collect/descriptors.h"

struct device_search {
    struct process_table *table;
    struct process *process;
};

static void note_adapter(struct device_search *search, const char *file)
{
    g_autofree char *directory = g_build_filename("sys/class/infiniband_verbs", file, NULL);
    struct cursor text = sysroot_text_in(search->table->root, directory, "ibdev"),
                  name = cursor_until(&text, '\n');
    name = cursor_done(name) ? cursor_of(file) : name;
    g_snprintf(search->process->devices->adapter, sizeof search->process->devices->adapter, "%.*s",
               (int)cursor_left(name), name.at);
}

static void note_descriptor(void *context, int fd, const char *target)
{
    struct device_search *search = context;
    struct open_devices *devices = search->process->devices;
    struct cursor path = cursor_of(target);
    int64_t minor = 0;
    if (!cursor_find(&path, "/dev/"))
        return;
    const char *file = strrchr(target, '/') + 1;
    if (cursor_literal(&path, "nvidia")) {
        devices->has_nvidia = true;
        devices->nvidia_minors |= parse_natural(path, &minor) && minor < 64 ? UINT64_C(1) << minor : 0;
    } else if (cursor_literal(&path, "dri/") && devices->drm_count < G_N_ELEMENTS(devices->drm_fds)) {
        devices->drm_fds[devices->drm_count++] = fd;
    } else if (cursor_literal(&path, "infiniband/uverbs") || cursor_literal(&path, "hfi1_") ||
               cursor_literal(&path, "cxi")) {
        note_adapter(search, file);
    }
}

const struct open_devices *table_open_devices(struct process_table *table, struct process *process)
{
    if (!process->devices)
        process->devices = g_new0(struct open_devices, 1);
    else if (process->devices->read_at_sample == table->sample_count || process->end.is_gone)
        return process->devices;
    *process->devices = (struct open_devices){.read_at_sample = table->sample_count};
    process->devices->is_known =
        !process->end.is_gone && descriptors_walk(table->root, process->now.pid, note_descriptor,
                                                  &(struct device_search){table, process}) >= 0;
    return process->devices;
}

/* A program opens its devices early, so the looks grow further apart. */
static bool is_due(const struct process_table *table, struct process *process)
{
    if (!process->is_fresh && process->devices)
        return false;
    unsigned count = ++process->fresh_samples;
    return !table->root->live || (count & (count - 1)) == 0 || count % SLOW_ROUND == 0;
}

static bool has_rdma(const struct sysroot *root)
{
    return sysroot_has(root, "sys/class/infiniband_verbs/uverbs0") || sysroot_has(root, "sys/class/cxi");
}

GArray *table_survey_devices(struct process_table *table, const GPtrArray *living, bool wants_descriptors)
{
    GArray *descriptors = g_array_new(FALSE, FALSE, sizeof(struct card_descriptor));
    if (table->sample_count % SLOW_ROUND == 0)
        table->has_rdma = has_rdma(table->root);
    for (guint i = 0; (table->has_rdma || wants_descriptors) && i < living->len; i++) {
        struct process *process = living->pdata[i];
        const struct open_devices *devices =
            is_due(table, process) ? table_open_devices(table, process) : process->devices;
        if (!devices || !devices->is_known)
            continue;
        for (size_t d = 0; d < devices->drm_count; d++)
            g_array_append_vals(descriptors,
                                &(struct card_descriptor){(int32_t)process->now.pid, devices->drm_fds[d]}, 1);
        if (table->has_rdma)
            process->charges.of[CHARGE_USES_VERBS] = devices->adapter[0] != '\0';
        if (devices->adapter[0] && process_is_recorded(process))
            links_add_verbs(table->links, &process->history.owner, devices->adapter);
    }
    return descriptors;
}

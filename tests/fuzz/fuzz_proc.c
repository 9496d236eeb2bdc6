/* The kernel's files. The input is all of them, with a form feed between two, and then an agent's saved
 * state. */
#include "fuzz.h"

#include "collect/gpu/drm.h"
#include "collect/sampler.h"
#include "collect/site_metrics.h"

static const char *const files[] = {
    "proc/7/stat",
    "proc/7/status",
    "proc/7/cmdline",
    "proc/7/cgroup",
    "proc/7/io",
    "proc/8/stat",
    "proc/8/status",
    "proc/uptime",
    "proc/stat",
    "proc/cpuinfo",
    "proc/meminfo",
    "proc/loadavg",
    "etc/passwd",
    "proc/sys/kernel/hostname",
    "proc/7/environ",
    "proc/7/syscall",
    "proc/self/mountinfo",
    "slurm/job_5/cpu.stat",
    "slurm/job_5/memory.stat",
    "slurm/job_5/cpu.max",
    "proc/sys/kernel/random/boot_id",
    "metrics",
    "proc/net/dev",
    "sys/class/net/e0/type",
    "proc/diskstats",
    "sys/block/d0/device",
    "proc/self/mountstats",
    "proc/fs/lustre/llite/l-0/stats",
    "sys/class/infiniband/a/ports/1/counters/port_rcv_data",
    "sys/class/powercap/intel-rapl:0/name",
    "sys/class/powercap/intel-rapl:0/energy_uj",
    "sys/class/powercap/intel-rapl:0/max_energy_range_uj",
    "sys/class/drm/card0/device/gpu_busy_percent",
    "proc/7/fdinfo/4",
};

/* Here, and not in a helper, so that a fault is seen. Like a helper's, the card stays from one report to the
 * next. */
static void read_card(struct sysroot *root)
{
    static const char facts[] = "DRIVER=amdgpu\nPCI_SLOT_NAME=0\n";
    static struct drm *drm;
    fuzz_write("sys/class/drm/card0/device/uevent", facts, strlen(facts));
    drm = drm ? drm : gpu_amd.open(root, "", NULL);
    drm->root = root;
    g_autoptr(GArray) cards = g_array_new(FALSE, FALSE, sizeof(struct card));
    g_autoptr(GArray) clients = g_array_new(FALSE, FALSE, sizeof(struct card_client));
    gpu_amd.report(drm, (struct card_descriptors){&(struct card_descriptor){7, 4}, 1},
                   &(struct gpu_report){cards, clients});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor rest = cursor_over(size ? (const char *)data : "", size);
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        struct cursor text = cursor_until(&rest, '\f');
        fuzz_write(files[i], text.at, cursor_left(text));
    }
    struct sysroot *root = sysroot_open(".", NULL);
    struct users *users = users_new(root, false);
    g_auto(Settings) settings = {0};
    g_auto(Policy) policy = {0};
    settings_load(&settings, NULL);
    settings.metrics = ~0U;
    settings.roll_up = 2;
    settings.gpus = false;
    settings.arguments.record = settings.environment.record = true;
    policy_init(&policy, &settings, NULL, users, false, NULL, NULL);
    struct sampler *sampler = sampler_new(root, &(struct process_scope){0}, &policy, users);
    g_autoptr(GBytes) saved = g_bytes_new(rest.at, cursor_left(rest));
    process_table_restore(sampler_processes(sampler), saved);
    for (int i = 0; i < 2; i++)
        g_ptr_array_unref(sampler_sample(sampler, &(struct sample_request){SECOND_MS, 0, 0, false}));
    g_bytes_unref(process_table_save(sampler_processes(sampler)));

    read_card(root);

    int64_t time_ms = 0;
    g_autoptr(Builder) builder = sampler_add_to_latest(sampler, &time_ms);
    struct cursor metrics;
    if (sysroot_read(root, root->fd, "metrics", &metrics))
        site_metrics_parse(metrics, time_ms, builder, NULL);
    sampler_free(sampler);
    users_free(users);
    sysroot_close(root);
    return 0;
}

#include "collect/cgroup.h"

#include "collect/process_reading.h"
#include "model/metric.h"

#include <fcntl.h>

enum {
    DEEPEST_LEVEL = 32
};

static const char *const controllers[HIERARCHY_COUNT] = {"", "cpuacct", "memory", "cpu", "cpuset"};

static bool list_has(struct cursor list, const char *name)
{
    while (!cursor_done(list))
        if (cursor_equals(cursor_until(&list, ','), name))
            return true;
    return false;
}

/* A line of mountinfo is: ID PARENT DEVICE ROOT POINT OPTIONS... - TYPE SOURCE OPTIONS */
static char *find_directory(struct cursor mounts, enum hierarchy hierarchy, struct cursor path)
{
    while (!cursor_done(mounts)) {
        struct cursor line = cursor_until(&mounts, '\n'), fields[5], below = path;
        for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
            fields[i] = cursor_until(&line, ' ');
        if (!cursor_find(&line, hierarchy == HIERARCHY_UNIFIED ? " - cgroup2 " : " - cgroup "))
            continue;
        cursor_until(&line, ' ');
        g_autofree char *top = g_strndup(fields[3].at, cursor_left(fields[3]));
        if ((hierarchy == HIERARCHY_UNIFIED || list_has(line, controllers[hierarchy])) &&
            (strcmp(top, "/") == 0 || cursor_literal(&below, top)))
            return g_strdup_printf(".%.*s%.*s", (int)cursor_left(fields[4]), fields[4].at,
                                   (int)cursor_left(below), below.at);
    }
    return NULL;
}

bool cgroup_find(struct sysroot *root, int64_t pid, const struct job_label *job,
                 struct cgroup_directories *directories)
{
    struct cursor text, mounts;
    if (!process_read_file(root, pid, "cgroup", &text))
        return false;
    g_autofree char *copy = g_strndup(text.at, cursor_left(text));
    if (!sysroot_read(root, root->proc_fd, "self/mountinfo", &mounts))
        mounts = cursor_of("");
    bool is_member = false;
    for (text = cursor_of(copy); !cursor_done(text);) {
        struct cursor path = cursor_until(&text, '\n');
        cursor_until(&path, ':');
        struct cursor names = cursor_until(&path, ':');
        struct placement placement;
        path = cursor_over(path.at, placement_of_path(path, &placement));
        if (cursor_done(path) || !job_label_same_cgroup(&placement.job, job))
            continue;
        is_member = true;
        for (enum hierarchy i = 0; i < HIERARCHY_COUNT; i++)
            if (!directories->of[i] &&
                (i == HIERARCHY_UNIFIED ? cursor_done(names) : list_has(names, controllers[i])))
                directories->of[i] = find_directory(mounts, i, path);
    }
    return is_member;
}

void cgroup_directories_clear(struct cgroup_directories *directories)
{
    for (int i = 0; i < HIERARCHY_COUNT; i++)
        g_clear_pointer(&directories->of[i], g_free);
}

static int64_t divided(int64_t number, int64_t divisor)
{
    /* Version 1 says "no limit" with a huge number. */
    return number == UNKNOWN || number >= INT64_C(1) << 62 ? UNKNOWN : number / divisor;
}

/* The kernel counts shared memory as cache, although it cannot drop it. */
static void split_memory(struct cursor stat, const char *anonymous, const char *cache, const char *shared,
                         struct cgroup_totals *totals)
{
    int64_t shared_kib = MAX(0, divided(keyed_number(stat, shared), 1024));
    int64_t anonymous_kib = divided(keyed_number(stat, anonymous), 1024),
            cache_kib = divided(keyed_number(stat, cache), 1024);
    totals->resident_kib = anonymous_kib == UNKNOWN ? UNKNOWN : anonymous_kib + shared_kib;
    totals->cache_kib = cache_kib == UNKNOWN ? UNKNOWN : MAX(0, cache_kib - shared_kib);
}

/* Version 1 counts a kill only in the victim's own cgroup, which is that of its step or task. */
static int64_t count_kills_below(struct sysroot *root, const char *directory, int levels_left)
{
    int64_t kills = keyed_number(sysroot_text_in(root, directory, "memory.oom_control"), "oom_kill ");
    g_autoptr(GPtrArray) below =
        kills != UNKNOWN && levels_left > 0 ? sysroot_list_directories(root->fd, directory) : NULL;
    for (guint i = 0; below && i < below->len; i++)
        kills = MIN(kills, INT32_MAX) +
                CLAMP(count_kills_below(root, below->pdata[i], levels_left - 1), 0, INT32_MAX);
    return kills;
}

static void read_memory(struct sysroot *root, const char *unified, const char *memory,
                        struct cgroup_totals *totals)
{
    if (memory) {
        split_memory(sysroot_text_in(root, memory, "memory.stat"), "total_rss ", "total_cache ",
                     "total_shmem ", totals);
        totals->kernel_peak_kib = divided(sysroot_number_in(root, memory, "memory.max_usage_in_bytes"), 1024);
        totals->memory_limit_kib = divided(sysroot_number_in(root, memory, "memory.limit_in_bytes"), 1024);
        totals->oom_kills = count_kills_below(root, memory, 2);
    } else {
        split_memory(sysroot_text_in(root, unified, "memory.stat"), "anon ", "file ", "shmem ", totals);
        totals->kernel_peak_kib = divided(sysroot_number_in(root, unified, "memory.peak"), 1024);
        totals->memory_limit_kib = divided(sysroot_number_in(root, unified, "memory.max"), 1024);
        totals->oom_kills = keyed_number(sysroot_text_in(root, unified, "memory.events"), "oom_kill ");
    }
}

static int64_t read_quota(struct sysroot *root, const char *unified, const char *cpu)
{
    int64_t quota = sysroot_number_in(root, cpu, "cpu.cfs_quota_us"),
            period = sysroot_number_in(root, cpu, "cpu.cfs_period_us");
    struct cursor both = sysroot_text_in(root, cpu ? NULL : unified, "cpu.max");
    if (cursor_natural(&both, &quota) && cursor_char(&both, ' '))
        cursor_natural(&both, &period);
    return quota > 0 && quota < INT64_MAX / MICRO && period > 0 ? quota * MICRO / period : UNKNOWN;
}

bool cgroup_read(struct sysroot *root, const struct cgroup_directories *directories,
                 struct cgroup_totals *totals)
{
    const char *unified = directories->of[HIERARCHY_UNIFIED], *cpuset = directories->of[HIERARCHY_CPUSET];
    struct cgroup_totals now = {
        .cpu_us = divided(keyed_number(sysroot_text_in(root, unified, "cpu.stat"), "usage_usec "), 1)};
    if (now.cpu_us == UNKNOWN)
        now.cpu_us =
            divided(sysroot_number_in(root, directories->of[HIERARCHY_CPUACCT], "cpuacct.usage"), 1000);
    read_memory(root, unified, directories->of[HIERARCHY_MEMORY], &now);
    now.cpu_limit_micro = read_quota(root, unified, directories->of[HIERARCHY_CPU]);
    now.allowed_cpus = cpu_list_count(cpuset ? sysroot_text_in(root, cpuset, "cpuset.cpus")
                                             : sysroot_text_in(root, unified, "cpuset.cpus.effective"));
    if (now.cpu_us == UNKNOWN && now.resident_kib == UNKNOWN && now.allowed_cpus == UNKNOWN)
        return false;
    *totals = now;
    return true;
}

static bool list_processes(struct sysroot *root, const char *directory, GArray *pids, int levels_left)
{
    g_autofree char *path = g_build_filename(directory, "cgroup.procs", NULL);
    struct cursor text;
    if (!sysroot_read(root, AT_FDCWD, path, &text))
        return false;
    for (int64_t pid = 0; cursor_natural(&text, &pid); cursor_char(&text, '\n'))
        g_array_append_val(pids, pid);
    g_autoptr(GPtrArray) below = sysroot_list_directories(AT_FDCWD, directory);
    for (guint i = 0; levels_left > 0 && i < below->len; i++)
        list_processes(root, below->pdata[i], pids, levels_left - 1);
    return true;
}

bool cgroup_list_processes(struct sysroot *root, const char *directory, GArray *pids)
{
    return list_processes(root, directory, pids, DEEPEST_LEVEL);
}

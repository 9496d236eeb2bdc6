#include "collect/node.h"

#include "collect/process_reading.h"

#include <sys/utsname.h>

char *node_name(struct sysroot *root)
{
    char *name = sysroot_read_line(root, "proc/sys/kernel/hostname");
    return name ? name : g_strdup(g_get_host_name());
}

/* The rest of a line of /proc/stat, after "cpuN". Guest time is already inside user time. */
static int64_t busy_ticks(struct cursor line)
{
    enum {
        IDLE = 3,
        IOWAIT = 4,
        STEAL = 7
    };
    int64_t busy = 0, ticks = 0;
    for (int field = 0; field < STEAL; field++) {
        cursor_skip_blanks(&line);
        if (!cursor_natural(&line, &ticks) || ticks > INT64_MAX / SECOND_MS / STEAL)
            return UNKNOWN;
        busy += field == IDLE || field == IOWAIT ? 0 : ticks;
    }
    return busy;
}

/* Counts the cores that are online, and adds a sample of each if there is a builder. */
static int64_t read_cores(struct sysroot *root, int64_t now_ms, struct builder *builder)
{
    struct cursor text;
    if (!sysroot_read(root, root->proc_fd, "stat", &text))
        return UNKNOWN;
    int64_t count = 0;
    while (cursor_literal(&text, "cpu")) {
        struct cursor line = cursor_until(&text, '\n');
        int64_t index = 0;
        if (!cursor_natural(&line, &index))
            continue;
        count++;
        int64_t ticks = busy_ticks(line);
        if (!builder || ticks == UNKNOWN)
            continue;
        struct record record;
        record_begin(&record, KIND_CORE_SAMPLE, now_ms);
        record_set(&record, METRIC_INDEX, index);
        record_set(&record, METRIC_CPU_MS, ticks * SECOND_MS / root->ticks_per_second);
        builder_add(builder, &record);
    }
    return count > 0 ? count : UNKNOWN;
}

int64_t node_busy_ms(struct sysroot *root, int64_t *cores)
{
    *cores = read_cores(root, 0, NULL);
    struct cursor text = sysroot_text_in(root, "proc", "stat");
    int64_t ticks = *cores != UNKNOWN && cursor_literal(&text, "cpu ") ? busy_ticks(text) : UNKNOWN;
    return ticks == UNKNOWN ? UNKNOWN : ticks * SECOND_MS / root->ticks_per_second;
}

/* Splits a line of /proc/cpuinfo such as "cpu cores\t: 8". */
static bool cpuinfo_value(struct cursor line, const char *key, struct cursor *value)
{
    if (!cursor_literal(&line, key))
        return false;
    cursor_skip_blanks(&line);
    if (!cursor_char(&line, ':'))
        return false;
    cursor_skip_blanks(&line);
    *value = line;
    return true;
}

/* The record borrows the model's name from the read buffer, so this must be the last read. */
static void describe_processors(struct sysroot *root, int64_t cores, struct record *record)
{
    /* On ARM, cpuinfo has no topology. */
    const char *topology = "sys/devices/system/cpu/cpu0/topology";
    int64_t in_socket = cpu_list_count(sysroot_text_in(root, topology, "core_siblings_list")),
            in_core = cpu_list_count(sysroot_text_in(root, topology, "thread_siblings_list"));
    struct cursor text, value, model = {0};
    if (!sysroot_read(root, root->proc_fd, "cpuinfo", &text))
        return;
    g_autoptr(GHashTable) sockets = g_hash_table_new(NULL, NULL);
    int64_t cores_per_socket = 0, socket = 0;
    while (!cursor_done(text)) {
        struct cursor line = cursor_until(&text, '\n');
        if (cpuinfo_value(line, "model name", &value))
            model = value;
        else if (cpuinfo_value(line, "cpu cores", &value))
            parse_natural(value, &cores_per_socket);
        else if (cpuinfo_value(line, "physical id", &value) && parse_natural(value, &socket))
            g_hash_table_add(sockets, GUINT_TO_POINTER(socket));
    }
    if (model.at)
        record_set_span(record, METRIC_CPU_MODEL, model);
    int64_t socket_count = g_hash_table_size(sockets);
    if (socket_count == 0 && in_socket > 0 && in_core > 0 && cores > 0) {
        socket_count = (cores + in_socket - 1) / in_socket;
        cores_per_socket = in_socket / in_core;
    }
    if (socket_count == 0 || cores_per_socket == 0 || cores_per_socket > cores)
        return;
    record_set(record, METRIC_SOCKETS, socket_count);
    record_set(record, METRIC_CORES_PER_SOCKET, cores_per_socket);
    record_set(record, METRIC_THREADS_PER_CORE, MAX(1, cores / (socket_count * cores_per_socket)));
}

void node_describe(struct sysroot *root, int64_t now_ms, struct builder *builder)
{
    struct record record;
    record_begin(&record, KIND_NODE_INFO, now_ms);
    int64_t cores = read_cores(root, now_ms, NULL);
    record_set(&record, METRIC_CORES, cores);
    struct cursor text;
    if (sysroot_read(root, root->proc_fd, "meminfo", &text))
        record_set(&record, METRIC_MEMORY_KIB, keyed_number(text, "MemTotal:"));
    g_autoptr(GArray) numa_nodes = g_array_new(FALSE, FALSE, sizeof(int64_t));
    if (sysroot_list_numbers(root->fd, "sys/devices/system/node", "node", numa_nodes))
        record_set(&record, METRIC_NUMA_NODES, numa_nodes->len);

    g_autofree char *os_name = sysroot_read_line(root, "proc/sys/kernel/ostype");
    g_autofree char *os_release = sysroot_read_line(root, "proc/sys/kernel/osrelease");
    record_set_text(&record, METRIC_OS_NAME, os_name);
    record_set_text(&record, METRIC_OS_RELEASE, os_release);
    struct utsname system;
    if (root->live && uname(&system) == 0)
        record_set_text(&record, METRIC_ARCHITECTURE, system.machine);
    describe_processors(root, cores, &record);
    builder_add(builder, &record);
}

static void sample_memory(struct sysroot *root, struct record *record)
{
    struct cursor text;
    if (!sysroot_read(root, root->proc_fd, "meminfo", &text))
        return;
    int64_t total = keyed_number(text, "MemTotal:"), available = keyed_number(text, "MemAvailable:");
    if (total != UNKNOWN && available != UNKNOWN)
        record_set(record, METRIC_USED_MEMORY_KIB, total - available);
}

/* /proc/loadavg is like "0.52 0.58 0.59 2/613 30611". */
static void sample_load(struct sysroot *root, struct record *record)
{
    static const enum metric averages[] = {METRIC_LOAD1_MICRO, METRIC_LOAD5_MICRO, METRIC_LOAD15_MICRO};
    struct cursor text;
    if (!sysroot_read(root, root->proc_fd, "loadavg", &text))
        return;
    int64_t value = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(averages); i++)
        if (parse_micro(cursor_until(&text, ' '), &value))
            record_set(record, averages[i], value);
    if (parse_natural(cursor_until(&text, '/'), &value))
        record_set(record, METRIC_RUNNABLE_TASKS, value);
    if (cursor_natural(&text, &value))
        record_set(record, METRIC_EXISTING_TASKS, value);
}

void node_sample(struct sysroot *root, int64_t now_ms, int64_t interval_ms, struct builder *builder)
{
    struct record record;
    record_begin(&record, KIND_NODE_SAMPLE, now_ms);
    record_set(&record, METRIC_INTERVAL_MS, interval_ms);
    sample_memory(root, &record);
    sample_load(root, &record);
    builder_add(builder, &record);
    read_cores(root, now_ms, builder);
}

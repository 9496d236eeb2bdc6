#include "collect/devices/flows.h"

#include "base/text.h"
#include "collect/devices/addresses.h"

#include <inttypes.h>
#include <linux/if_arp.h>

/* Devices and mounts seldom come and go. */
#define SURVEY_AGE_MS MINUTE_MS

struct rdma_port {
    char *name, *directory;
    const char *class;
};

struct flows {
    struct sysroot *root;
    struct details *details;
    int64_t surveyed_ms;
    GHashTable *interfaces; /* the class of each that counts, by name */
    GHashTable *disks;
    GArray *rdma_ports;
    GPtrArray *lustre_clients;
    bool has_nfs;
};

struct sampling {
    struct flows *flows;
    const struct flow_moment *moment;
    struct builder *builder;
};

static void port_clear(gpointer port)
{
    g_free(((struct rdma_port *)port)->name);
    g_free(((struct rdma_port *)port)->directory);
}

struct flows *flows_new(struct sysroot *root, bool starts_helper)
{
    struct flows *flows = g_new(struct flows, 1);
    *flows = (struct flows){root,
                            details_new(root, root->live),
                            INT64_MIN / 2,
                            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                            g_array_new(FALSE, FALSE, sizeof(struct rdma_port)),
                            g_ptr_array_new(),
                            false};
    g_array_set_clear_func(flows->rdma_ports, port_clear);
    if (starts_helper)
        details_start(flows->details);
    return flows;
}

void flows_free(struct flows *flows)
{
    if (!flows)
        return;
    g_hash_table_unref(flows->interfaces);
    g_hash_table_unref(flows->disks);
    g_array_unref(flows->rdma_ports);
    g_ptr_array_unref(flows->lustre_clients);
    details_free(flows->details);
    g_free(flows);
}

static bool has_entry(const struct sysroot *root, const char *directory, const char *name)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    return sysroot_has(root, path);
}

static const char *class_of_link(int64_t type)
{
    return type == ARPHRD_ETHER ? FLOW_ETHERNET : type == ARPHRD_INFINIBAND ? FLOW_IPOIB : NULL;
}

/* Bonds, bridges, VLANs and tunnels repeat the traffic of real ports. A container has only such ones. */
static void survey_interfaces(struct flows *flows)
{
    g_autoptr(GPtrArray) all = sysroot_list_directories(flows->root->fd, "sys/class/net");
    g_hash_table_remove_all(flows->interfaces);
    for (int takes_any = 0; takes_any < 2 && g_hash_table_size(flows->interfaces) == 0; takes_any++) {
        for (guint i = 0; i < all->len; i++) {
            int64_t type = takes_any || has_entry(flows->root, all->pdata[i], "device")
                               ? sysroot_number_in(flows->root, all->pdata[i], "type")
                               : UNKNOWN;
            if (class_of_link(type))
                g_hash_table_insert(flows->interfaces, g_path_get_basename(all->pdata[i]),
                                    (gpointer)class_of_link(type));
        }
    }
}

static void survey_rdma_ports(struct flows *flows)
{
    g_autoptr(GPtrArray) adapters = sysroot_list_directories(flows->root->fd, "sys/class/infiniband");
    g_array_set_size(flows->rdma_ports, 0);
    for (guint a = 0; a < adapters->len; a++) {
        g_autofree char *below = g_build_filename(adapters->pdata[a], "ports", NULL);
        g_autoptr(GPtrArray) ports = sysroot_list_directories(flows->root->fd, below);
        for (guint p = 0; p < ports->len; p++) {
            struct cursor layer = sysroot_text_in(flows->root, ports->pdata[p], "link_layer");
            struct rdma_port port = {g_strdup_printf("%s:%s", strrchr(adapters->pdata[a], '/') + 1,
                                                     strrchr(ports->pdata[p], '/') + 1),
                                     g_strdup(ports->pdata[p]),
                                     cursor_literal(&layer, "InfiniBand") ? FLOW_INFINIBAND : FLOW_RDMA};
            g_array_append_val(flows->rdma_ports, port);
        }
    }
}

/* Before Linux 6.2, an NVMe disk that can have several paths counts nothing. Only those do: nvme0c1n2 for
 * nvme0n2. */
static bool stands_for_its_disk(struct sysroot *root, struct cursor path)
{
    int64_t subsystem = 0, controller = 0, reads = 0;
    if (!cursor_literal(&path, "sys/block/nvme") || !cursor_natural(&path, &subsystem) ||
        !cursor_char(&path, 'c') || !cursor_natural(&path, &controller))
        return false;
    g_autofree char *disk = g_strdup_printf("sys/block/nvme%" PRId64 "%s", subsystem, path.at);
    struct cursor counters = sysroot_text_in(root, disk, "stat");
    cursor_skip_blanks(&counters);
    return cursor_natural(&counters, &reads) && reads == 0;
}

/* Partitions, RAID, mapped devices and the hidden paths to a disk repeat its counts. */
static void survey_disks(struct flows *flows)
{
    g_autoptr(GPtrArray) disks = sysroot_list_directories(flows->root->fd, "sys/block");
    g_hash_table_remove_all(flows->disks);
    for (guint i = 0; i < disks->len; i++)
        if (has_entry(flows->root, disks->pdata[i], "device") &&
            (sysroot_number_in(flows->root, disks->pdata[i], "hidden") != 1 ||
             stands_for_its_disk(flows->root, cursor_of(disks->pdata[i]))))
            g_hash_table_add(flows->disks, g_path_get_basename(disks->pdata[i]));
}

static void survey(struct flows *flows)
{
    struct sysroot *root = flows->root;
    if (root->live && time_monotonic() - flows->surveyed_ms < SURVEY_AGE_MS)
        return;
    flows->surveyed_ms = time_monotonic();
    survey_interfaces(flows);
    survey_rdma_ports(flows);
    survey_disks(flows);
    g_ptr_array_unref(flows->lustre_clients);
    flows->lustre_clients = sysroot_list_directories(
        root->fd, has_entry(root, "sys/kernel/debug", "lustre/llite") ? "sys/kernel/debug/lustre/llite"
                                                                      : "proc/fs/lustre/llite");
    flows->has_nfs = has_entry(root, "proc", "fs/nfsfs") || !root->live;
}

void flow_record_begin(struct record *record, const struct flow_moment *moment, const char *class,
                       struct cursor device)
{
    record_begin(record, KIND_FLOW, moment->now_ms);
    record_set_text(record, METRIC_BOOT_ID, moment->boot_id);
    record_set_text(record, METRIC_DEVICE_CLASS, class);
    record_set_span(record, METRIC_DEVICE, device);
    record_set(record, METRIC_UPTIME_MS, moment->uptime_ms);
}

static void add_flow(const struct sampling *sampling, const char *class, struct cursor name, int64_t received,
                     int64_t sent)
{
    struct record record;
    flow_record_begin(&record, sampling->moment, class, name);
    record_set(&record, METRIC_RECEIVED_BYTES, received);
    record_set(&record, METRIC_SENT_BYTES, sent);
    builder_add(sampling->builder, &record);
}

/* Those that are missing are UNKNOWN. */
static void read_numbers(struct cursor text, int64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        cursor_skip_blanks(&text);
        if (!cursor_natural(&text, &numbers[i]))
            numbers[i] = UNKNOWN;
    }
}

static int64_t times(int64_t count, int64_t unit)
{
    return count == UNKNOWN || count > INT64_MAX / unit ? UNKNOWN : count * unit;
}

static void sample_interfaces(const struct sampling *sampling)
{
    enum {
        RECEIVED = 0,
        SENT = 8
    };
    for (struct cursor text = sysroot_text_in(sampling->flows->root, "proc", "net/dev");
         !cursor_done(text);) {
        struct cursor line = cursor_until(&text, '\n');
        cursor_skip_blanks(&line);
        struct cursor name = cursor_until(&line, ':');
        g_autofree char *key = g_strndup(name.at, cursor_left(name));
        const char *class = g_hash_table_lookup(sampling->flows->interfaces, key);
        int64_t numbers[SENT + 1];
        read_numbers(line, numbers, G_N_ELEMENTS(numbers));
        if (class)
            add_flow(sampling, class, name, numbers[RECEIVED], numbers[SENT]);
    }
}

/* Each read asks the adapter's firmware, which may not answer. */
static int64_t port_bytes(struct flows *flows, const struct rdma_port *port, const char *words_file,
                          const char *bytes_file)
{
    bool has_words = has_entry(flows->root, port->directory, words_file);
    g_autofree char *path = g_build_filename(port->directory, has_words ? words_file : bytes_file, NULL);
    struct cursor text;
    int64_t count = 0;
    /* An old adapter's counter sticks at its highest value. */
    if (!details_read_path(flows->details, path, &text) || !cursor_natural(&text, &count) ||
        count == UINT32_MAX)
        return UNKNOWN;
    return times(count, has_words ? 4 : 1);
}

static void sample_rdma_ports(const struct sampling *sampling)
{
    for (guint i = 0; i < sampling->flows->rdma_ports->len; i++) {
        const struct rdma_port *port = &g_array_index(sampling->flows->rdma_ports, struct rdma_port, i);
        int64_t received =
            port_bytes(sampling->flows, port, "counters/port_rcv_data", "hw_counters/rx_bytes");
        add_flow(sampling, port->class, cursor_of(port->name), received,
                 port_bytes(sampling->flows, port, "counters/port_xmit_data", "hw_counters/tx_bytes"));
    }
}

static void sample_disks(const struct sampling *sampling)
{
    enum {
        COUNTERS = (METRIC_DISK_FLUSHING_MS - METRIC_DISK_READS) / METRIC_SHAPES + 1,
        SECTORS_READ = 2,
        SECTORS_WRITTEN = 6,
        SECTOR_BYTES = 512
    };
    for (struct cursor text = sysroot_text_in(sampling->flows->root, "proc", "diskstats");
         !cursor_done(text);) {
        struct cursor line = cursor_until(&text, '\n'), words[3];
        for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
            cursor_skip_blanks(&line);
            words[i] = cursor_until(&line, ' ');
        }
        g_autofree char *name = g_strndup(words[2].at, cursor_left(words[2]));
        int64_t major = 0, minor = 0, counters[COUNTERS];
        if (!g_hash_table_contains(sampling->flows->disks, name) || !parse_natural(words[0], &major) ||
            !parse_natural(words[1], &minor))
            continue;
        read_numbers(line, counters, COUNTERS);
        add_flow(sampling, FLOW_DISK, words[2], times(counters[SECTORS_READ], SECTOR_BYTES),
                 times(counters[SECTORS_WRITTEN], SECTOR_BYTES));
        struct record record;
        record_begin(&record, KIND_DISK_SAMPLE, sampling->moment->now_ms);
        record_set_text(&record, METRIC_DEVICE, name);
        record_set(&record, METRIC_DEVICE_MAJOR, major);
        record_set(&record, METRIC_DEVICE_MINOR, minor);
        for (int i = 0; i < COUNTERS; i++)
            record_set(&record, (enum metric)(METRIC_DISK_READS + i * METRIC_SHAPES), counters[i]);
        builder_add(sampling->builder, &record);
    }
}

/* The mounts of one file system on a server share their counters, and have one device number. */
static GHashTable *name_nfs_mounts(struct sysroot *root)
{
    GHashTable *names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) devices = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (struct cursor text = sysroot_text_in(root, "proc", "self/mountinfo"); !cursor_done(text);) {
        struct cursor line = cursor_until(&text, '\n'), fields[5];
        for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
            fields[i] = cursor_until(&line, ' ');
        if (cursor_find(&line, " - nfs") &&
            g_hash_table_add(devices, g_strndup(fields[2].at, cursor_left(fields[2]))))
            g_hash_table_add(names, g_strndup(fields[4].at, cursor_left(fields[4])));
    }
    return names;
}

static void sample_nfs(const struct sampling *sampling)
{
    enum {
        FROM_SERVER = 4,
        TO_SERVER = 5
    };
    g_autoptr(GHashTable) first_mounts = name_nfs_mounts(sampling->flows->root);
    struct cursor text = g_hash_table_size(first_mounts) > 0
                             ? sysroot_text_in(sampling->flows->root, "proc", "self/mountstats")
                             : cursor_of(""),
                  export = {0}, point = {0};
    g_autoptr(GHashTable) exports = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    while (!cursor_done(text)) {
        struct cursor line = cursor_until(&text, '\n');
        int64_t numbers[TO_SERVER + 1];
        if (cursor_literal(&line, "device ")) {
            export = cursor_until(&line, ' ');
            point = cursor_literal(&line, "mounted on ") ? cursor_until(&line, ' ') : line;
            g_autofree char *key = g_strndup(point.at, cursor_left(point));
            export.at = cursor_literal(&line, "with fstype nfs") && g_hash_table_remove(first_mounts, key)
                            ? export.at
                            : NULL;
        } else if (export.at && cursor_literal(&line, "\tbytes:")) {
            read_numbers(line, numbers, G_N_ELEMENTS(numbers));
            /* With other options, an export is mounted anew and has counters of its own. */
            bool is_first = g_hash_table_add(exports, g_strndup(export.at, cursor_left(export)));
            add_flow(sampling, FLOW_NFS, is_first ? export : (struct cursor){export.at, point.end},
                     numbers[FROM_SERVER], numbers[TO_SERVER]);
        }
    }
}

/* A line is "NAME COUNT samples [UNIT] MIN MAX SUM", and is left out until it has a count. */
static int64_t lustre_bytes(struct cursor stats, const char *name)
{
    int64_t numbers[3] = {0};
    if (cursor_find(&stats, name)) {
        struct cursor line = cursor_until(&stats, '\n');
        cursor_until(&line, ']');
        read_numbers(line, numbers, G_N_ELEMENTS(numbers));
    }
    return numbers[2];
}

static void sample_lustre(const struct sampling *sampling)
{
    const GPtrArray *clients = sampling->flows->lustre_clients;
    for (guint i = 0; i < clients->len; i++) {
        struct cursor stats = sysroot_text_in(sampling->flows->root, clients->pdata[i], "stats");
        /* The name is the file system's, a dash, and an id of this mount. */
        if (!cursor_done(stats))
            add_flow(sampling, FLOW_LUSTRE, cursor_of(strrchr(clients->pdata[i], '/') + 1),
                     lustre_bytes(stats, "\nread_bytes "), lustre_bytes(stats, "\nwrite_bytes "));
    }
}

static void sample_scratch(const struct sampling *sampling, char **paths)
{
    for (struct space space; *paths; paths++) {
        if (!details_read_space(sampling->flows->details, *paths, &space))
            continue;
        struct record record;
        flow_record_begin(&record, sampling->moment, FLOW_SCRATCH, cursor_of(*paths));
        record_set(&record, METRIC_USED_KIB, space.used_kib);
        record_set(&record, METRIC_SIZE_KIB, space.size_kib);
        builder_add(sampling->builder, &record);
    }
}

void flows_sample(struct flows *flows, char **scratch_paths, const struct flow_moment *moment,
                  struct builder *builder)
{
    const struct sampling sampling = {flows, moment, builder};
    survey(flows);
    sample_interfaces(&sampling);
    sample_rdma_ports(&sampling);
    sample_disks(&sampling);
    if (flows->has_nfs)
        sample_nfs(&sampling);
    sample_lustre(&sampling);
    sample_scratch(&sampling, scratch_paths);
}

void flows_describe(struct flows *flows, int64_t now_ms, struct builder *builder)
{
    g_autoptr(GArray) addresses = flows->root->live ? addresses_list() : NULL;
    for (guint i = 0; addresses && i < addresses->len; i++) {
        const struct own_address *own = &g_array_index(addresses, struct own_address, i);
        char text[ADDRESS_TEXT_BYTES];
        if (!own->is_reachable)
            continue;
        g_autofree char *directory = g_build_filename("sys/class/net", own->interface, NULL);
        struct record record;
        record_begin(&record, KIND_ADDRESS, now_ms);
        record_set_text(&record, METRIC_DEVICE, own->interface);
        record_set_text(&record, METRIC_PEER, address_text(&own->address, text));
        record_set_text(&record, METRIC_DEVICE_CLASS, class_of_link(own->link_type));
        record_set(&record, METRIC_SPEED_MBIT_S, sysroot_number_in(flows->root, directory, "speed"));
        builder_add(builder, &record);
    }
}

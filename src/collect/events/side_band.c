#include "collect/events/side_band.h"

#include "base/cursor.h"
#include "base/files.h"
#include "base/order.h"
#include "base/times.h"
#include "collect/events/tcp_tracepoint.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

enum {
    /* A process writes about 760 bytes, and a CPU can start 2,000 a second. */
    NODE_RING_BYTES = 256 << 10,
    /* An ordinary user may lock 512 KiB for each CPU, for all their runs together. */
    OWN_RING_BYTES = 64 << 10,
};

struct ring {
    int fd;
    int tcp_fd; /* which writes to the same ring; may be -1 */
    struct perf_event_mmap_page *control;
    const uint8_t *data;
    uint64_t read_until;
};

struct waiting_record {
    int64_t time_ns;
    uint32_t ring;
    uint32_t offset;
};

struct side_band {
    GArray *rings;
    size_t ring_bytes;
    size_t page_bytes;
    int epoll_fd;
    GArray *waiting;
    bool has_tcp;
    struct tcp_tracepoint tcp;
    uint64_t unwrapped[(UINT16_MAX + 1) / sizeof(uint64_t)];
};

/* What follows the header of one of the tracepoint's records. */
struct tcp_record {
    uint32_t pid, thread;
    int64_t time_ns;
    uint32_t size;
    uint8_t data[];
};

struct map_record {
    uint32_t pid, thread;
    uint64_t address, length, offset;
    uint32_t major, minor;
    uint64_t inode, generation;
    uint32_t protection, flags;
    char path[];
};

static int trace_tcp(struct side_band *band, const struct ring *ring, int pid, int cpu, unsigned long flags,
                     bool is_inherited)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_TRACEPOINT,
        .size = sizeof attributes,
        .config = (uint64_t)band->tcp.id,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_RAW,
        .sample_id_all = 1,
        .inherit = is_inherited,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
    int fd = (int)syscall(SYS_perf_event_open, &attributes, pid, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC);
    band->has_tcp = fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_FILTER, TCP_TRACEPOINT_FILTER) == 0 &&
                    ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0;
    return fd;
}

static bool add_ring(struct side_band *band, int pid, int cpu, unsigned long flags, bool is_inherited)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attributes,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TIME,
        .sample_id_all = 1,
        .inherit = is_inherited,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .task = 1,
        .comm = 1,
        .comm_exec = 1,
        .mmap = 1,
        .mmap2 = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .watermark = 1,
        .wakeup_watermark = (uint32_t)band->ring_bytes / 2,
    };
    struct ring ring = {
        .fd = (int)syscall(SYS_perf_event_open, &attributes, pid, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC)};
    /* The CPU is offline. */
    if (ring.fd < 0)
        return errno == ENODEV;
    ring.control =
        mmap(NULL, band->page_bytes + band->ring_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, ring.fd, 0);
    if (ring.control == MAP_FAILED) {
        close(ring.fd);
        errno = ENOMEM;
        return false;
    }
    ring.data = (const uint8_t *)ring.control + band->page_bytes;
    ring.tcp_fd = band->has_tcp ? trace_tcp(band, &ring, pid, cpu, flags, is_inherited) : -1;
    g_array_append_val(band->rings, ring);
    /* By the edge, since a ring whose processes are gone is ready for ever. */
    return epoll_ctl(band->epoll_fd, EPOLL_CTL_ADD, ring.fd,
                     &(struct epoll_event){.events = EPOLLIN | EPOLLET}) == 0;
}

/* Newer C libraries count the CPUs that could be plugged in, of which a virtual machine can have hundreds. A
 * process's events would get a ring on each, and only those that are online add to what a user may lock. */
static long count_present_cpus(void)
{
    g_autofree char *list = NULL;
    int64_t last = -1;
    g_file_get_contents("/sys/devices/system/cpu/present", &list, NULL, NULL);
    for (struct cursor rest = cursor_of(list ? list : ""); cursor_natural(&rest, &last);)
        (void)(cursor_char(&rest, '-') || cursor_char(&rest, ','));
    return last >= 0 ? last + 1 : sysconf(_SC_NPROCESSORS_CONF);
}

struct side_band *side_band_open(struct side_band_target target, GError **error)
{
    struct side_band *band = g_new(struct side_band, 1);
    band->rings = g_array_new(FALSE, FALSE, sizeof(struct ring));
    band->waiting = g_array_new(FALSE, FALSE, sizeof(struct waiting_record));
    band->page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    band->ring_bytes = MAX(band->page_bytes, target.ancestor ? OWN_RING_BYTES : NODE_RING_BYTES);
    band->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    band->has_tcp = target.wants_tcp && tcp_tracepoint_find(&band->tcp);
    g_auto(FileDescriptor) cgroup =
        target.cgroup ? open(target.cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    bool is_open = band->epoll_fd >= 0 && (!target.cgroup || cgroup >= 0);
    for (long cpu = 0, count = count_present_cpus(); is_open && cpu < count; cpu++)
        is_open = add_ring(band, target.ancestor ? (int)target.ancestor : cgroup, (int)cpu,
                           target.cgroup ? PERF_FLAG_PID_CGROUP : 0, target.ancestor != 0);
    if (is_open && band->rings->len > 0)
        return band;
    (void)fail_errno(error, "perf_event_open");
    side_band_close(band);
    return NULL;
}

void side_band_close(struct side_band *band)
{
    if (!band)
        return;
    for (guint i = 0; i < band->rings->len; i++) {
        const struct ring *ring = &g_array_index(band->rings, struct ring, i);
        if (ring->tcp_fd >= 0)
            close(ring->tcp_fd);
        munmap(ring->control, band->page_bytes + band->ring_bytes);
        close(ring->fd);
    }
    if (band->epoll_fd >= 0)
        close(band->epoll_fd);
    g_array_unref(band->rings);
    g_array_unref(band->waiting);
    g_free(band);
}

bool side_band_has_tcp(const struct side_band *band)
{
    return band && band->has_tcp;
}

int side_band_fd(const struct side_band *band)
{
    return band->epoll_fd;
}

/* Records are whole words, so a word never wraps around the ring's end. */
static const void *word_at(const struct side_band *band, const struct ring *ring, uint64_t position)
{
    return ring->data + (position & (band->ring_bytes - 1));
}

static void list_records(struct side_band *band, uint32_t index, int64_t until_ns)
{
    struct ring *ring = &g_array_index(band->rings, struct ring, index);
    uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    while (ring->read_until < head) {
        const struct perf_event_header *header = word_at(band, ring, ring->read_until);
        size_t time_at = header->type == PERF_RECORD_SAMPLE
                             ? sizeof *header + offsetof(struct tcp_record, time_ns)
                             : header->size - sizeof(int64_t);
        struct waiting_record record = {*(const int64_t *)word_at(band, ring, ring->read_until + time_at),
                                        index, (uint32_t)(ring->read_until & (band->ring_bytes - 1))};
        if (record.time_ns > until_ns)
            return;
        g_array_append_val(band->waiting, record);
        ring->read_until += header->size;
    }
}

static const struct perf_event_header *whole_record(struct side_band *band,
                                                    const struct waiting_record *record)
{
    const struct ring *ring = &g_array_index(band->rings, struct ring, record->ring);
    const struct perf_event_header *header = word_at(band, ring, record->offset);
    size_t before_end = band->ring_bytes - record->offset;
    if (header->size <= before_end)
        return header;
    memcpy(band->unwrapped, header, before_end);
    memcpy((uint8_t *)band->unwrapped + before_end, ring->data, header->size - before_end);
    return (const struct perf_event_header *)band->unwrapped;
}

/* The layouts are in linux/perf_event.h. False for a record of another type. */
static bool decode(const struct side_band *band, const struct perf_event_header *header,
                   struct side_band_event *event)
{
    const uint32_t *ids = (const uint32_t *)(header + 1);
    const struct tcp_record *tcp = (const void *)(header + 1);
    const struct map_record *map = (const void *)(header + 1);
    event->pid = ids[0];
    event->thread = ids[1];
    switch (header->type) {
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        event->type = header->type == PERF_RECORD_FORK ? SIDE_BAND_FORK : SIDE_BAND_EXIT;
        event->parent_pid = ids[1];
        event->thread = ids[2];
        return true;
    case PERF_RECORD_COMM:
        event->type = header->misc & PERF_RECORD_MISC_COMM_EXEC ? SIDE_BAND_EXEC : SIDE_BAND_RENAME;
        event->text = (const char *)(ids + 2);
        return true;
    case PERF_RECORD_MMAP2:
        event->type = SIDE_BAND_MAP;
        event->inode = map->inode;
        event->generation = map->generation;
        event->text = map->path;
        return true;
    case PERF_RECORD_SAMPLE:
        event->type = SIDE_BAND_TCP;
        return tcp_tracepoint_decode(&band->tcp, tcp->data, tcp->size, &event->endpoints);
    default:
        return false;
    }
}

int64_t side_band_drain(struct side_band *band, side_band_handler *handler, void *context)
{
    struct epoll_event ready[64];
    while (epoll_wait(band->epoll_fd, ready, G_N_ELEMENTS(ready), 0) == G_N_ELEMENTS(ready))
        continue;
    /* With one limit for all rings, no event is taken without those on other CPUs that led to it. */
    int64_t until_ns = (g_get_monotonic_time() + 1) * 1000, lost = 0;
    /* A tracepoint cannot use the clock that counts a suspension. */
    int64_t since_boot_us = time_since_boot_us(), suspended_us = since_boot_us - g_get_monotonic_time();
    for (uint32_t i = 0; i < band->rings->len; i++)
        list_records(band, i, until_ns);
    g_array_sort(band->waiting, order_int64);
    for (guint i = 0; i < band->waiting->len; i++) {
        const struct waiting_record *record = &g_array_index(band->waiting, struct waiting_record, i);
        const struct perf_event_header *header = whole_record(band, record);
        struct side_band_event event = {.time_us = record->time_ns / 1000 + MAX(0, suspended_us)};
        if (header->type == PERF_RECORD_LOST)
            lost += ((const int64_t *)(const void *)(header + 1))[1];
        /* A process in another PID namespace has no pid here. */
        else if (decode(band, header, &event) && event.pid > 0)
            handler(context, &event);
    }
    g_array_set_size(band->waiting, 0);
    for (guint i = 0; i < band->rings->len; i++) {
        const struct ring *ring = &g_array_index(band->rings, struct ring, i);
        __atomic_store_n(&ring->control->data_tail, ring->read_until, __ATOMIC_RELEASE);
    }
    return lost;
}

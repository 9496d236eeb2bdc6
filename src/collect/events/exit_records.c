#include "collect/events/exit_records.h"

#include <linux/genetlink.h>
#include <linux/sock_diag.h>
#include <linux/taskstats.h>
#include <stddef.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum {
    /* Kernel memory, and taken only as records wait. One takes about 2 KiB there. */
    SOCKET_BYTES = 16 << 20,
    MESSAGE_BYTES = 2048,
    MESSAGES_PER_CALL = 32,
    RECORDS_PER_DRAIN = 4096,
    /* Older headers lack these. */
    VERSION_WITH_PROCESS = 12,
    PROCESS_ID_OFFSET = 368,
    PROCESS_ELAPSED_OFFSET = 376,
    FLAG_LAST_OF_PROCESS = 0x20,
    /* This version alone moved the fields about, so neither its records nor its headers serve. */
    MISLAID_VERSION = 15,
};

#if TASKSTATS_VERSION >= 12 && TASKSTATS_VERSION != 15
G_STATIC_ASSERT(offsetof(struct taskstats, ac_tgid) == PROCESS_ID_OFFSET &&
                offsetof(struct taskstats, ac_tgetime) == PROCESS_ELAPSED_OFFSET);
#endif

struct exit_records {
    int fd;
    bool names_processes;
    uint32_t drops;
    uint32_t messages[MESSAGES_PER_CALL][MESSAGE_BYTES / sizeof(uint32_t)];
};

/*
 * The scheduler's count lacks the thread's last slice of time, which is most of a short thread's. For one
 * that never slept, that slice is what remains of its life after the time that it waited for a CPU.
 */
static int64_t cpu_time_us(const struct taskstats *stats)
{
    static int64_t tick_us;
    struct timespec tick = {0};
    if (tick_us == 0 && clock_getres(CLOCK_MONOTONIC_COARSE, &tick) == 0)
        tick_us = tick.tv_nsec / 1000;
    int64_t counted_us = (int64_t)(stats->cpu_run_virtual_total / 1000);
    if (stats->cpu_count == 0)
        return counted_us > 0 ? counted_us : (int64_t)(stats->ac_utime + stats->ac_stime);
    int64_t awake_us = (int64_t)(stats->ac_etime - stats->cpu_delay_total / 1000);
    return stats->nvcsw == 0 ? CLAMP(awake_us, counted_us, counted_us + tick_us) : counted_us;
}

/* Takes a struct taskstats of any version. False if it is of one that is not understood. */
static bool decode_record(const void *data, size_t length, struct exit_record *record)
{
    struct taskstats stats = {0};
    memcpy(&stats, data, MIN(length, sizeof stats));
    if (length < offsetof(struct taskstats, nivcsw) || stats.version == MISLAID_VERSION ||
        TASKSTATS_VERSION == MISLAID_VERSION)
        return false;
    *record = (struct exit_record){
        .thread = stats.ac_pid,
        .reaper_pid = stats.ac_ppid,
        .uid = stats.ac_uid,
        .gid = stats.ac_gid,
        .wait_status = stats.ac_exitcode,
        .elapsed_us = (int64_t)stats.ac_etime,
        .cpu_us = cpu_time_us(&stats),
        .peak_kib = (int64_t)stats.hiwater_rss,
        .read_bytes = (int64_t)stats.read_bytes,
        .written_bytes = (int64_t)stats.write_bytes,
    };
    memcpy(record->command, stats.ac_comm, sizeof record->command - 1);
    if (stats.version >= VERSION_WITH_PROCESS && length >= PROCESS_ELAPSED_OFFSET + sizeof(int64_t)) {
        uint32_t pid = 0;
        memcpy(&pid, (const char *)data + PROCESS_ID_OFFSET, sizeof pid);
        memcpy(&record->process_elapsed_us, (const char *)data + PROCESS_ELAPSED_OFFSET, sizeof(int64_t));
        record->pid = pid;
        record->is_last = stats.ac_flag & FLAG_LAST_OF_PROCESS;
    }
    return true;
}

struct payload {
    const uint8_t *data; /* NULL if there is none */
    size_t length;
};

static struct payload find_attribute(struct payload all, uint16_t type)
{
    for (struct nlattr head; all.data && all.length >= sizeof(struct nlattr);) {
        memcpy(&head, all.data, sizeof head);
        if (head.nla_len < sizeof(struct nlattr) || head.nla_len > all.length)
            break;
        if ((head.nla_type & ~NLA_F_NESTED) == type)
            return (struct payload){all.data + sizeof(struct nlattr), head.nla_len - sizeof(struct nlattr)};
        size_t step = MIN((head.nla_len + 3U) & ~3U, all.length);
        all = (struct payload){all.data + step, all.length - step};
    }
    return (struct payload){0};
}

static struct payload attributes_of(const void *message, size_t length)
{
    const size_t heads = sizeof(struct nlmsghdr) + sizeof(struct genlmsghdr);
    if (length < heads || ((const struct nlmsghdr *)message)->nlmsg_type == NLMSG_ERROR)
        return (struct payload){0};
    return (struct payload){(const uint8_t *)message + heads, length - heads};
}

static bool decode_message(struct payload attributes, struct exit_record *record)
{
    struct payload stats =
        find_attribute(find_attribute(attributes, TASKSTATS_TYPE_AGGR_PID), TASKSTATS_TYPE_STATS);
    return stats.data && decode_record(stats.data, stats.length, record);
}

/* Sends one attribute. With no reply wanted, it waits for the acknowledgement. Sets errno on failure. */
static bool ask(struct exit_records *source, uint16_t family, uint8_t command, uint16_t type,
                struct payload value, struct payload *reply)
{
    struct {
        struct nlmsghdr head;
        struct genlmsghdr command;
        struct nlattr attribute;
        char value[32];
    } request = {{sizeof request - sizeof request.value + (((uint32_t)value.length + 3) & ~3U), family,
                  NLM_F_REQUEST | (reply ? 0 : NLM_F_ACK), 0, 0},
                 {command, 1, 0},
                 {(uint16_t)(sizeof(struct nlattr) + value.length), type},
                 ""};
    memcpy(request.value, value.data, value.length);
    if (send(source->fd, &request, request.head.nlmsg_len, 0) < 0)
        return false;
    for (const struct nlmsghdr *answer = (const void *)source->messages[0];;) {
        ssize_t length = recv(source->fd, source->messages[0], MESSAGE_BYTES, 0);
        if (length < (ssize_t)sizeof *answer)
            return false;
        if (answer->nlmsg_type == NLMSG_ERROR)
            return (errno = -((const struct nlmsgerr *)(answer + 1))->error) == 0 && !reply;
        if (reply) {
            *reply = attributes_of(answer, (size_t)length);
            return true;
        }
    }
}

static gpointer end_at_once(gpointer unused)
{
    return unused;
}

/* From another network namespace, registering succeeds and nothing ever comes. */
static bool hears_an_end(struct exit_records *source)
{
    GThread *thread = g_thread_try_new("probe", end_at_once, NULL, NULL);
    if (thread)
        g_thread_join(thread);
    return !thread || recv(source->fd, source->messages[0], MESSAGE_BYTES, MSG_DONTWAIT) > 0;
}

static bool begin_listening(struct exit_records *source, GError **error)
{
    struct payload reply = {0};
    uint16_t family = 0;
    if (source->fd < 0 ||
        !ask(source, GENL_ID_CTRL, CTRL_CMD_GETFAMILY, CTRL_ATTR_FAMILY_NAME,
             (struct payload){(const uint8_t *)TASKSTATS_GENL_NAME, sizeof TASKSTATS_GENL_NAME}, &reply) ||
        (reply = find_attribute(reply, CTRL_ATTR_FAMILY_ID)).length != sizeof family)
        return fail_errno(error, "taskstats");
    memcpy(&family, reply.data, sizeof family);

    /* Our own account shows which version the kernel sends. */
    uint32_t pid = (uint32_t)getpid();
    struct exit_record own;
    if (!ask(source, family, TASKSTATS_CMD_GET, TASKSTATS_CMD_ATTR_PID,
             (struct payload){(const uint8_t *)&pid, sizeof pid}, &reply))
        return fail_errno(error, "taskstats");
    if (!decode_message(reply, &own))
        return fail(error, "this kernel's version of taskstats is not supported");
    source->names_processes = own.pid != 0;

    char cpus[32];
    size_t length = (size_t)g_snprintf(cpus, sizeof cpus, "0-%ld", sysconf(_SC_NPROCESSORS_CONF) - 1);
    (void)setsockopt(source->fd, SOL_SOCKET, SO_RCVBUFFORCE, &(int){SOCKET_BYTES / 2}, sizeof(int));
    if (!ask(source, family, TASKSTATS_CMD_GET, TASKSTATS_CMD_ATTR_REGISTER_CPUMASK,
             (struct payload){(const uint8_t *)cpus, length + 1}, NULL))
        return fail_errno(error, "taskstats");
    return hears_an_end(source) || fail(error, "taskstats tells only the node's own network namespace");
}

struct exit_records *exit_records_open(GError **error)
{
    struct exit_records *source = g_new0(struct exit_records, 1);
    source->fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_GENERIC);
    if (begin_listening(source, error))
        return source;
    exit_records_close(source);
    return NULL;
}

/* The kernel forgets a listener whose socket is closed. */
void exit_records_close(struct exit_records *source)
{
    if (source && source->fd >= 0)
        close(source->fd);
    g_free(source);
}

int exit_records_fd(const struct exit_records *source)
{
    return source->fd;
}

bool exit_records_name_processes(const struct exit_records *source)
{
    return source->names_processes;
}

bool exit_records_drain(struct exit_records *source, GArray *records)
{
    struct iovec buffers[MESSAGES_PER_CALL];
    struct sockaddr_nl senders[MESSAGES_PER_CALL];
    struct mmsghdr messages[MESSAGES_PER_CALL];
    for (size_t taken = 0; taken < RECORDS_PER_DRAIN; taken += MESSAGES_PER_CALL) {
        for (int i = 0; i < MESSAGES_PER_CALL; i++) {
            buffers[i] = (struct iovec){source->messages[i], MESSAGE_BYTES};
            messages[i].msg_hdr = (struct msghdr){.msg_name = &senders[i],
                                                  .msg_namelen = sizeof *senders,
                                                  .msg_iov = &buffers[i],
                                                  .msg_iovlen = 1};
        }
        int count = recvmmsg(source->fd, messages, MESSAGES_PER_CALL, MSG_DONTWAIT, NULL);
        if (count < 0 && errno != ENOBUFS)
            return true;
        struct exit_record record;
        for (int i = 0; i < count; i++)
            if (senders[i].nl_pid == 0 &&
                decode_message(attributes_of(source->messages[i], messages[i].msg_len), &record))
                g_array_append_val(records, record);
    }
    return false;
}

int64_t exit_records_take_lost(struct exit_records *source)
{
    uint32_t counts[SK_MEMINFO_VARS] = {0};
    if (getsockopt(source->fd, SOL_SOCKET, SO_MEMINFO, counts, &(socklen_t){sizeof counts}) != 0)
        return 0;
    uint32_t lost = counts[SK_MEMINFO_DROPS] - source->drops;
    source->drops = counts[SK_MEMINFO_DROPS];
    return lost;
}

#include "collect/process.h"

#include "base/files.h"
#include "base/times.h"
#include "model/metric.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/kcmp.h>
#include <sys/syscall.h>
#include <time.h>

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum {
    STAT_PARENT = 4,
    STAT_GROUP = 5,
    STAT_TERMINAL = 7,
    STAT_FLAGS = 9,
    STAT_USER_TICKS = 14,
    STAT_SYSTEM_TICKS = 15,
    STAT_CHILD_USER_TICKS = 16,
    STAT_CHILD_SYSTEM_TICKS = 17,
    STAT_THREADS = 20,
    STAT_START_TICKS = 22,
};

enum {
    FLAG_FORKED_WITHOUT_EXEC = 0x40,
    FLAG_KERNEL_THREAD = 0x200000,
    PATH_BYTES = 64,
};

static int64_t ticks_to_ms(const struct sysroot *root, int64_t ticks)
{
    return CLAMP(ticks, 0, INT64_MAX / SECOND_MS / 4) * SECOND_MS / root->ticks_per_second;
}

static bool parse_stat(const struct sysroot *root, struct cursor text, struct process_reading *reading)
{
    /* The name can hold anything, so it ends at the last parenthesis. */
    cursor_until(&text, '(');
    const char *name_end = memrchr(text.at, ')', cursor_left(text));
    if (!name_end)
        return false;
    size_t name_length = MIN((size_t)(name_end - text.at), COMMAND_BYTES - 1);
    memcpy(reading->command, text.at, name_length);
    reading->command[name_length] = '\0';
    text.at = name_end;
    if (!cursor_literal(&text, ") ") || cursor_done(text))
        return false;
    reading->state = *text.at++;

    int64_t fields[STAT_START_TICKS + 1] = {0};
    for (int field = STAT_PARENT; field <= STAT_START_TICKS; field++)
        if (!cursor_char(&text, ' ') || !cursor_integer(&text, &fields[field]))
            return false;
    reading->parent_pid = fields[STAT_PARENT];
    reading->group = fields[STAT_GROUP];
    reading->has_terminal = fields[STAT_TERMINAL] != 0;
    reading->forked_without_exec = fields[STAT_FLAGS] & FLAG_FORKED_WITHOUT_EXEC;
    reading->threads = fields[STAT_THREADS];
    reading->birth_ms = ticks_to_ms(root, fields[STAT_START_TICKS]);
    reading->cpu_ms =
        ticks_to_ms(root, fields[STAT_USER_TICKS]) + ticks_to_ms(root, fields[STAT_SYSTEM_TICKS]);
    reading->inherited[INHERITED_CPU_MS] =
        ticks_to_ms(root, fields[STAT_CHILD_USER_TICKS]) + ticks_to_ms(root, fields[STAT_CHILD_SYSTEM_TICKS]);
    return !(fields[STAT_FLAGS] & FLAG_KERNEL_THREAD);
}

static int64_t sum_of_known(int64_t left, int64_t right)
{
    int64_t sum = 0;
    return left == UNKNOWN || __builtin_add_overflow(left, MAX(right, 0), &sum) ? UNKNOWN : sum;
}

/* A zombie has no memory lines. */
static void parse_status(struct cursor text, struct process_reading *reading)
{
    reading->uid = keyed_number(text, "Uid:");
    reading->virtual_kib = sum_of_known(keyed_number(text, "VmData:"), keyed_number(text, "VmStk:"));
    reading->resident_kib = keyed_number(text, "RssAnon:");
    reading->shared_kib = sum_of_known(keyed_number(text, "RssFile:"), keyed_number(text, "RssShmem:"));
    reading->peak_resident_kib = keyed_number(text, "VmHWM:");
}

static void parse_io(struct cursor text, struct process_reading *reading)
{
    reading->inherited[INHERITED_READ_BYTES] = keyed_number(text, "read_bytes:");
    reading->inherited[INHERITED_WRITTEN_BYTES] = keyed_number(text, "write_bytes:");
    reading->cancelled_bytes = keyed_number(text, "cancelled_write_bytes:");
}

/* Finer than the ticks in stat, whose steps would be a tenth of a short interval. */
static int64_t exact_cpu_ms(int64_t pid)
{
    clockid_t clock = 0;
    struct timespec used;
    if (clock_getcpuclockid((pid_t)pid, &clock) != 0 || clock_gettime(clock, &used) != 0)
        return UNKNOWN;
    return used.tv_sec * SECOND_MS + used.tv_nsec / 1000000;
}

static int open_process(const struct sysroot *root, int64_t pid)
{
    char name[PATH_BYTES];
    g_snprintf(name, sizeof name, "%" PRId64, pid);
    return openat(root->proc_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* When the first thread has left and others run on, only their files tell the process's memory. */
static void read_status_of_other_thread(struct sysroot *root, int directory, struct process_reading *reading)
{
    g_autoptr(GArray) threads = g_array_new(FALSE, FALSE, sizeof(int64_t));
    sysroot_list_numbers(directory, "task", "", threads);
    for (guint i = 0; i < threads->len && reading->resident_kib == UNKNOWN; i++) {
        char path[PATH_BYTES];
        g_snprintf(path, sizeof path, "task/%" PRId64 "/status", g_array_index(threads, int64_t, i));
        struct cursor text;
        if (sysroot_read(root, directory, path, &text))
            parse_status(text, reading);
    }
}

bool process_read(struct sysroot *root, int64_t pid, struct process_reading *reading)
{
    g_auto(FileDescriptor) directory = open_process(root, pid);
    *reading = (struct process_reading){.pid = pid, .wait_status = UNKNOWN};
    struct cursor text;
    if (directory < 0 || !sysroot_read(root, directory, "stat", &text) || !parse_stat(root, text, reading))
        return false;
    int64_t cpu_ms = root->live ? exact_cpu_ms(pid) : reading->cpu_ms;
    /* Another user's io is not readable without privilege. */
    parse_io(sysroot_read(root, directory, "io", &text) ? text : cursor_of(""), reading);
    if (sysroot_read(root, directory, "cgroup", &text))
        reading->batch_job.scheduler = scheduler_from_cgroups(text, &reading->batch_job.id);
    /* The directory stays tied to its process, so this last read shows that all were of the same one. */
    if (!sysroot_read(root, directory, "status", &text))
        return false;
    parse_status(text, reading);
    if (reading->resident_kib == UNKNOWN && reading->threads > 1)
        read_status_of_other_thread(root, directory, reading);
    reading->cpu_ms = MAX(reading->cpu_ms, cpu_ms);
    return reading->uid != UNKNOWN;
}

void process_add_exit(struct process_reading *reading, int wait_status, const struct rusage *usage)
{
    enum {
        RUSAGE_BLOCK_BYTES = 512
    };
    int64_t total_us = (usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * G_USEC_PER_SEC +
                       usage->ru_utime.tv_usec + usage->ru_stime.tv_usec;
    reading->inherited[INHERITED_CPU_MS] = MAX(0, (total_us + 500) / 1000 - reading->cpu_ms);
    reading->inherited[INHERITED_READ_BYTES] = usage->ru_inblock * RUSAGE_BLOCK_BYTES;
    reading->inherited[INHERITED_WRITTEN_BYTES] = usage->ru_oublock * RUSAGE_BLOCK_BYTES;
    reading->peak_resident_kib = usage->ru_maxrss;
    reading->threads = UNKNOWN;
    reading->wait_status = wait_status;
}

void process_list_children(struct sysroot *root, int64_t pid, GArray *pids)
{
    g_auto(FileDescriptor) directory = open_process(root, pid);
    g_autoptr(GArray) threads = g_array_new(FALSE, FALSE, sizeof(int64_t));
    if (directory < 0 || !sysroot_list_numbers(directory, "task", "", threads))
        return;
    /* A child is listed under the thread that forked it. */
    for (guint i = 0; i < threads->len; i++) {
        char path[PATH_BYTES];
        g_snprintf(path, sizeof path, "task/%" PRId64 "/children", g_array_index(threads, int64_t, i));
        struct cursor text;
        if (!sysroot_read(root, directory, path, &text))
            continue;
        for (int64_t child = 0; cursor_natural(&text, &child); cursor_skip_blanks(&text))
            g_array_append_val(pids, child);
    }
}

char *process_list_ancestors(struct sysroot *root, int64_t pid, int most)
{
    GString *pids = g_string_new(NULL);
    for (int count = 0; count < most && pid > 0; count++) {
        g_string_append_printf(pids, "%s%" PRId64, count ? " " : "", pid);
        g_auto(FileDescriptor) directory = getsid((pid_t)pid) == getsid(0) ? open_process(root, pid) : -1;
        struct process_reading reading;
        struct cursor text;
        pid =
            directory >= 0 && sysroot_read(root, directory, "stat", &text) && parse_stat(root, text, &reading)
                ? reading.parent_pid
                : 0;
    }
    return g_string_free(pids, FALSE);
}

int64_t process_read_proportional_kib(struct sysroot *root, int64_t pid)
{
    g_auto(FileDescriptor) directory = open_process(root, pid);
    struct cursor text;
    return directory >= 0 && sysroot_read(root, directory, "smaps_rollup", &text) ? keyed_number(text, "Pss:")
                                                                                  : UNKNOWN;
}

bool process_shares_address_space(const struct sysroot *root, int64_t pid, int64_t other_pid)
{
    return root->live && syscall(SYS_kcmp, (pid_t)pid, (pid_t)other_pid, KCMP_VM, 0, 0) == 0;
}

bool process_read_arguments(struct sysroot *root, int64_t pid, struct cursor *arguments)
{
    g_auto(FileDescriptor) directory = open_process(root, pid);
    return directory >= 0 && sysroot_read(root, directory, "cmdline", arguments);
}

bool job_label_equal(const struct job_label *left, const struct job_label *right)
{
    return left->scheduler == right->scheduler && left->id == right->id && left->birth_ms == right->birth_ms;
}

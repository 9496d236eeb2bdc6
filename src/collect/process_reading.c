#include "collect/process_reading.h"

#include "base/files.h"
#include "base/times.h"
#include "model/metric.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/kcmp.h>
#include <sys/syscall.h>
#include <time.h>

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum {
    STAT_PARENT = 4,
    STAT_GROUP = 5,
    STAT_TERMINAL = 7,
    STAT_FLAGS = 9,
    STAT_MINOR_FAULTS = 10,
    STAT_MAJOR_FAULTS = 12,
    STAT_USER_TICKS = 14,
    STAT_SYSTEM_TICKS = 15,
    STAT_CHILD_USER_TICKS = 16,
    STAT_CHILD_SYSTEM_TICKS = 17,
    STAT_THREADS = 20,
    STAT_START_TICKS = 22,
};

enum {
    FLAG_EXITING = 0x4,
    FLAG_FORKED_WITHOUT_EXEC = 0x40,
    FLAG_KERNEL_THREAD = 0x200000,
    PATH_BYTES = 96,
};

struct process_reading process_reading_blank(int64_t pid)
{
    struct process_reading blank = {.pid = pid, .command = "_unknown_", .state = 'Z'};
    blank.group = blank.threads = blank.uid = blank.gid = blank.cancelled_bytes = UNKNOWN;
    blank.virtual_kib = blank.resident_kib = blank.shared_kib = blank.peak_resident_kib = blank.swap_kib =
        UNKNOWN;
    blank.minor_faults = blank.major_faults = blank.allowed_cpus = UNKNOWN;
    blank.inherited[INHERITED_READ_BYTES] = blank.inherited[INHERITED_WRITTEN_BYTES] = UNKNOWN;
    return blank;
}

/* Far more than any process uses, and little enough that sums of many do not overflow. */
static int64_t bounded(int64_t count)
{
    return MIN(count, INT64_C(1) << 52);
}

static int64_t ticks_to_us(const struct sysroot *root, int64_t ticks)
{
    return bounded(CLAMP(ticks, 0, INT64_MAX / MICRO) * MICRO / root->ticks_per_second);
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
    reading->is_kernel_thread = fields[STAT_FLAGS] & FLAG_KERNEL_THREAD;
    reading->is_exiting = fields[STAT_FLAGS] & FLAG_EXITING;
    reading->minor_faults = bounded(MAX(0, fields[STAT_MINOR_FAULTS]));
    reading->major_faults = bounded(MAX(0, fields[STAT_MAJOR_FAULTS]));
    reading->threads = bounded(MAX(0, fields[STAT_THREADS]));
    reading->birth_ms = ticks_to_us(root, fields[STAT_START_TICKS]) / 1000;
    reading->cpu_us =
        ticks_to_us(root, fields[STAT_USER_TICKS]) + ticks_to_us(root, fields[STAT_SYSTEM_TICKS]);
    reading->inherited[INHERITED_CPU_US] =
        ticks_to_us(root, fields[STAT_CHILD_USER_TICKS]) + ticks_to_us(root, fields[STAT_CHILD_SYSTEM_TICKS]);
    return true;
}

int64_t cpu_list_count(struct cursor list)
{
    int64_t count = 0;
    for (int64_t first = 0, last = 0; cursor_natural(&list, &first); cursor_char(&list, ',')) {
        last = first;
        if ((cursor_char(&list, '-') && !cursor_natural(&list, &last)) || last < first || last > INT32_MAX)
            return UNKNOWN;
        count += last - first + 1;
    }
    return count > 0 ? count : UNKNOWN;
}

static int64_t sum_of_known(int64_t left, int64_t right)
{
    return left == UNKNOWN ? UNKNOWN : left + MAX(right, 0);
}

static void take_cpu_list(struct cursor list, struct process_reading *reading)
{
    cursor_skip_blanks(&list);
    reading->allowed_cpus = cpu_list_count(list);
    size_t length = cursor_left(list) < CPU_LIST_BYTES ? cursor_left(list) : 0;
    memcpy(reading->allowed_cpu_list, list.at, length);
    reading->allowed_cpu_list[length] = '\0';
}

/* A zombie has no memory lines. False while exec has made a new address space, and mapped no code into it. */
static bool parse_status(struct cursor text, struct process_reading *reading)
{
    int64_t data = UNKNOWN, stack = UNKNOWN, file = UNKNOWN, shmem = UNKNOWN, code = UNKNOWN,
            libraries = UNKNOWN;
    while (!cursor_done(text)) {
        struct cursor line = cursor_until(&text, '\n');
        int64_t *number = NULL;
        if (cursor_literal(&line, "Vm"))
            number = cursor_literal(&line, "HWM:")    ? &reading->peak_resident_kib
                     : cursor_literal(&line, "Data:") ? &data
                     : cursor_literal(&line, "Stk:")  ? &stack
                     : cursor_literal(&line, "Exe:")  ? &code
                     : cursor_literal(&line, "Lib:")  ? &libraries
                     : cursor_literal(&line, "Swap:") ? &reading->swap_kib
                                                      : NULL;
        else if (cursor_literal(&line, "Rss"))
            number = cursor_literal(&line, "Anon:")    ? &reading->resident_kib
                     : cursor_literal(&line, "File:")  ? &file
                     : cursor_literal(&line, "Shmem:") ? &shmem
                                                       : NULL;
        else if (cursor_literal(&line, "Cpus_allowed_list:"))
            take_cpu_list(line, reading);
        else
            number = cursor_literal(&line, "Uid:")       ? &reading->uid
                     : cursor_literal(&line, "Gid:")     ? &reading->gid
                     : cursor_literal(&line, "Threads:") ? &reading->threads
                                                         : NULL;
        if (!number)
            continue;
        cursor_skip_blanks(&line);
        if (cursor_natural(&line, number))
            *number = bounded(*number);
    }
    reading->virtual_kib = sum_of_known(data, stack);
    reading->shared_kib = sum_of_known(file, shmem);
    reading->library_kib = MAX(0, libraries);
    return code != 0 || libraries != 0;
}

static void parse_io(struct cursor text, struct process_reading *reading)
{
    reading->inherited[INHERITED_READ_BYTES] = bounded(keyed_number(text, "read_bytes:"));
    reading->inherited[INHERITED_WRITTEN_BYTES] = bounded(keyed_number(text, "write_bytes:"));
    reading->cancelled_bytes = bounded(keyed_number(text, "cancelled_write_bytes:"));
}

int64_t process_cpu_clock_ns(int64_t pid)
{
    /* This is clock_getcpuclockid(), without the system call in which that checks the pid. */
    enum {
        SCHEDULER_CLOCK = 2
    };
    clockid_t clock = (clockid_t)(~(unsigned)pid << 3 | SCHEDULER_CLOCK);
    struct timespec used;
    return clock_gettime(clock, &used) == 0 ? used.tv_sec * INT64_C(1000000000) + used.tv_nsec : UNKNOWN;
}

static const char *path_of(char path[PATH_BYTES], int64_t pid, const char *name)
{
    g_snprintf(path, PATH_BYTES, "%" PRId64 "/%s", pid, name);
    return path;
}

bool process_read_file(struct sysroot *root, int64_t pid, const char *name, struct cursor *text)
{
    char path[PATH_BYTES];
    return sysroot_read(root, root->proc_fd, path_of(path, pid, name), text);
}

static void close_kept(struct sysroot *root, int *fd)
{
    if (*fd > 0) {
        close(*fd);
        root->spare_fds++;
    }
    *fd = 0;
}

void kept_files_close(struct sysroot *root, struct kept_files *kept)
{
    close_kept(root, &kept->status);
    close_kept(root, &kept->statm);
    close_kept(root, &kept->stat);
    close_kept(root, &kept->io);
}

static bool read_kept(struct sysroot *root, int64_t pid, const char *name, int *fd, struct cursor *text)
{
    if (!*fd) {
        char path[PATH_BYTES];
        *fd = openat(root->proc_fd, path_of(path, pid, name), O_RDONLY | O_CLOEXEC);
        root->spare_fds -= *fd > 0;
    }
    bool is_read = *fd > 0 && sysroot_read_again(root, *fd, text);
    if (!is_read)
        close_kept(root, fd);
    return is_read;
}

/* When the first thread has left and others run on, only their files tell the process's memory. */
static void read_status_of_other_thread(struct sysroot *root, struct process_reading *reading)
{
    g_autoptr(GArray) threads = g_array_new(FALSE, FALSE, sizeof(int64_t));
    process_list_threads(root, reading->pid, threads);
    for (guint i = 0; i < threads->len && reading->resident_kib == UNKNOWN; i++) {
        char name[PATH_BYTES];
        g_snprintf(name, sizeof name, "task/%" PRId64 "/status", g_array_index(threads, int64_t, i));
        struct cursor text;
        if (process_read_file(root, reading->pid, name, &text))
            parse_status(text, reading);
    }
}

static enum read_outcome read_counters(struct sysroot *root, struct kept_files *files,
                                       struct process_reading *reading)
{
    struct cursor text;
    int64_t pid = reading->pid, clock_ns = root->live ? process_cpu_clock_ns(pid) : UNKNOWN;
    /* Another user's io is not readable without privilege. */
    parse_io(read_kept(root, pid, "io", &files->io, &text) ? text : cursor_of(""), reading);
    /* This comes last, since its birth shows whether the pid has passed to another process meanwhile. */
    if (!read_kept(root, pid, "stat", &files->stat, &text) || !parse_stat(root, text, reading))
        return PROCESS_GONE;
    /* The clock is finer than the ticks in stat, whose steps would be a tenth of a short interval. */
    reading->cpu_us = MAX(reading->cpu_us, clock_ns / 1000);
    return PROCESS_READ;
}

static enum read_outcome read_status(struct sysroot *root, struct kept_files *files,
                                     struct process_reading *reading)
{
    struct cursor text;
    if (!read_kept(root, reading->pid, "status", &files->status, &text))
        return PROCESS_GONE;
    if (!parse_status(text, reading))
        return PROCESS_IN_EXEC;
    if (reading->resident_kib == UNKNOWN && reading->threads > 1)
        read_status_of_other_thread(root, reading);
    return reading->uid == UNKNOWN ? PROCESS_GONE : PROCESS_READ;
}

enum read_outcome process_read(struct sysroot *root, int64_t pid, struct kept_files *kept,
                               struct process_reading *reading)
{
    struct kept_files passing = {0}, *files = kept ? kept : &passing;
    *reading = process_reading_blank(pid);
    enum read_outcome outcome = read_status(root, files, reading);
    outcome = outcome == PROCESS_READ ? read_counters(root, files, reading) : outcome;
    if (!kept || root->spare_fds < 0)
        kept_files_close(root, files);
    return outcome;
}

/* Also false for a process in exec, which has no code, and for a zombie. */
static bool statm_agrees(struct cursor text, const struct process_reading *reading)
{
    enum {
        RESIDENT = 1,
        SHARED,
        CODE,
        DATA = 5
    };
    int64_t pages[DATA + 1] = {0}, page_kib = sysconf(_SC_PAGESIZE) / 1024;
    for (int i = 0; i <= DATA && cursor_natural(&text, &pages[i]); i++)
        cursor_char(&text, ' ');
    return pages[CODE] > 0 && pages[RESIDENT] - pages[SHARED] == reading->resident_kib / page_kib &&
           pages[SHARED] == reading->shared_kib / page_kib && pages[DATA] == reading->virtual_kib / page_kib;
}

bool process_has_lost_pages(struct sysroot *root, const struct process_reading *reading)
{
    struct cursor text;
    return reading->resident_kib != UNKNOWN &&
           !(process_read_file(root, reading->pid, "statm", &text) && statm_agrees(text, reading));
}

enum read_outcome process_read_again(struct sysroot *root, struct kept_files *kept,
                                     struct process_reading *reading)
{
    struct cursor text;
    if (root->spare_fds <= 0 && !kept->stat)
        return process_read(root, reading->pid, NULL, reading);
    int64_t faults = reading->minor_faults + reading->major_faults;
    bool is_steady = !reading->was_faulting && read_kept(root, reading->pid, "statm", &kept->statm, &text) &&
                     statm_agrees(text, reading);
    enum read_outcome outcome =
        is_steady ? read_counters(root, kept, reading) : process_read(root, reading->pid, kept, reading);
    /* Without a page fault, its memory cannot have risen to a new peak and fallen again. */
    reading->was_faulting =
        outcome == PROCESS_READ && reading->minor_faults + reading->major_faults != faults;
    return is_steady && reading->was_faulting ? read_status(root, kept, reading) : outcome;
}

char *process_read_program(const struct sysroot *root, int64_t pid)
{
    char path[PATH_BYTES], target[PATH_MAX];
    ssize_t length = readlinkat(root->proc_fd, path_of(path, pid, "exe"), target, sizeof target);
    return length > 0 ? g_strndup(target, (size_t)length) : NULL;
}

void process_add_usage(struct process_reading *reading, const struct rusage *usage)
{
    enum {
        RUSAGE_BLOCK_BYTES = 512
    };
    int64_t total_us = (usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * G_USEC_PER_SEC +
                       usage->ru_utime.tv_usec + usage->ru_stime.tv_usec;
    reading->inherited[INHERITED_CPU_US] = MAX(0, total_us - reading->cpu_us);
    reading->inherited[INHERITED_READ_BYTES] = usage->ru_inblock * RUSAGE_BLOCK_BYTES;
    reading->inherited[INHERITED_WRITTEN_BYTES] = usage->ru_oublock * RUSAGE_BLOCK_BYTES;
    reading->peak_resident_kib = usage->ru_maxrss;
    reading->threads = UNKNOWN;
}

void process_list_threads(const struct sysroot *root, int64_t pid, GArray *threads)
{
    char path[PATH_BYTES];
    sysroot_list_numbers(root->proc_fd, path_of(path, pid, "task"), "", threads);
}

void process_list_children(struct sysroot *root, int64_t pid, GArray *pids)
{
    g_autoptr(GArray) threads = g_array_new(FALSE, FALSE, sizeof(int64_t));
    process_list_threads(root, pid, threads);
    /* A child is listed under the thread that forked it. */
    for (guint i = 0; i < threads->len; i++) {
        char name[PATH_BYTES];
        g_snprintf(name, sizeof name, "task/%" PRId64 "/children", g_array_index(threads, int64_t, i));
        struct cursor text;
        if (!process_read_file(root, pid, name, &text))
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
        struct process_reading reading;
        struct cursor text;
        bool is_read = getsid((pid_t)pid) == getsid(0) && process_read_file(root, pid, "stat", &text) &&
                       parse_stat(root, text, &reading);
        pid = is_read ? reading.parent_pid : 0;
    }
    return g_string_free(pids, FALSE);
}

bool process_shares_address_space(const struct sysroot *root, int64_t pid, int64_t other_pid)
{
    return root->live && syscall(SYS_kcmp, (pid_t)pid, (pid_t)other_pid, KCMP_VM, 0, 0) == 0;
}

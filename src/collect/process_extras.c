#include "collect/process_extras.h"

#include "collect/descriptors.h"

#include <inttypes.h>
#include <sys/syscall.h>

struct process_extras {
    int64_t voluntary_switches;
    int64_t forced_switches;
    int64_t runnable_threads;
    int64_t oom_score;
    int64_t open_files;
    char system_call[32];
    GHashTable *files; /* by path, whether it is deleted; may be NULL */
};

static struct process_extras *extras_of(struct process *process)
{
    if (!process->extras) {
        process->extras = g_new(struct process_extras, 1);
        *process->extras = (struct process_extras){UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, "", NULL};
    }
    return process->extras;
}

void process_extras_free(struct process_extras *extras)
{
    if (extras && extras->files)
        g_hash_table_unref(extras->files);
    g_free(extras);
}

/* The kernel has these only for each thread, and forgets those of a thread that ends. */
static void read_threads(struct process_extras *extras, struct sysroot *root, int64_t pid)
{
    g_autoptr(GArray) threads = g_array_new(FALSE, FALSE, sizeof(int64_t));
    process_list_threads(root, pid, threads);
    int64_t voluntary = 0, forced = 0, runnable = 0;
    for (guint i = 0; i < threads->len; i++) {
        g_autofree char *name =
            g_strdup_printf("task/%" PRId64 "/status", g_array_index(threads, int64_t, i));
        struct cursor text;
        if (!process_read_file(root, pid, name, &text))
            continue;
        voluntary += CLAMP(keyed_number(text, "voluntary_ctxt_switches:"), 0, INT64_C(1) << 40);
        forced += CLAMP(keyed_number(text, "nonvoluntary_ctxt_switches:"), 0, INT64_C(1) << 40);
        runnable += cursor_find(&text, "\nState:\tR");
    }
    if (threads->len == 0)
        return;
    extras->voluntary_switches = MAX(extras->voluntary_switches, voluntary);
    extras->forced_switches = MAX(extras->forced_switches, forced);
    extras->runnable_threads = runnable;
}

/* Of a process with very many threads, evenly spread ones stand for all. One that has hardly run is not
 * looked into. */
static int64_t count_runnable(struct sysroot *root, const struct process *process)
{
    enum {
        MOST_READ = 256,
        NOTICEABLE_CPU_US = 20000
    };
    g_autoptr(GArray) threads = g_array_new(FALSE, FALSE, sizeof(int64_t));
    if (process->fresh_cpu_us >= NOTICEABLE_CPU_US || !root->live)
        process_list_threads(root, process->now.pid, threads);
    int64_t runnable = 0, step = threads->len / MOST_READ + 1;
    for (guint i = 0; i < threads->len; i += (guint)step) {
        char name[48];
        struct cursor text;
        g_snprintf(name, sizeof name, "task/%" PRId64 "/stat", g_array_index(threads, int64_t, i));
        const char *end = process_read_file(root, process->now.pid, name, &text)
                              ? memrchr(text.at, ')', cursor_left(text))
                              : NULL;
        runnable += end && cursor_literal(&(struct cursor){end, text.end}, ") R") ? step : 0;
    }
    return threads->len > 0 ? runnable : process->now.state == 'R';
}

int64_t process_runnable_threads(const struct process *process)
{
    /* One that has not run since it was last read is asleep, or still waits for a CPU as it did. */
    if (process->now.threads <= 1 || (!process->is_fresh && (process->now.state != 'R' || !process->extras)))
        return process->now.state == 'R';
    return process->extras ? process->extras->runnable_threads : UNKNOWN;
}

static void read_system_call(struct process_extras *extras, struct details *details,
                             const struct process_reading *now)
{
    static const char *const names[] = {
#include "system_call_names.inc"
    };
    struct cursor text;
    int64_t number = 0;
    extras->system_call[0] = '\0';
    if (now->state == 'R' || !details_read(details, now->pid, "syscall", &text) ||
        !cursor_natural(&text, &number))
        return;
    if (number < (int64_t)G_N_ELEMENTS(names) && names[number])
        g_strlcpy(extras->system_call, names[number], sizeof extras->system_call);
    else
        g_snprintf(extras->system_call, sizeof extras->system_call, "%" PRId64, number);
}

void process_extras_read(struct process *process, struct sysroot *root, struct details *details,
                         unsigned wanted)
{
    int64_t pid = process->now.pid;
    struct cursor text;
    if (wanted & WANTS_SWITCHES)
        read_threads(extras_of(process), root, pid);
    else if (wanted & WANTS_RUNNABLE && process->now.threads > 1)
        extras_of(process)->runnable_threads = count_runnable(root, process);
    if (wanted & WANTS_OOM_SCORE && !(process_read_file(root, pid, "oom_score", &text) &&
                                      cursor_natural(&text, &extras_of(process)->oom_score)))
        extras_of(process)->oom_score = UNKNOWN;
    if (wanted & WANTS_OPEN_FILES) {
        int64_t count = descriptors_walk(root, pid, NULL, NULL);
        extras_of(process)->open_files = count < 0 ? UNKNOWN : count;
    }
    if (wanted & WANTS_SYSTEM_CALL)
        read_system_call(extras_of(process), details, &process->now);
}

void process_extras_record(const struct process *process, unsigned wanted, struct record *record)
{
    const struct process_reading *now = &process->now;
    if (wanted & WANTS_FAULTS) {
        record_set(record, METRIC_MINOR_FAULTS, now->minor_faults);
        record_set(record, METRIC_MAJOR_FAULTS, now->major_faults);
    }
    if (wanted & WANTS_CPUS) {
        record_set(record, METRIC_ALLOWED_CPUS, now->allowed_cpus);
        record_set_text(record, METRIC_ALLOWED_CPU_LIST,
                        *now->allowed_cpu_list ? now->allowed_cpu_list : NULL);
    }
    if (wanted & WANTS_SWAP)
        record_set(record, METRIC_SWAP_KIB, now->swap_kib);
    if (wanted & WANTS_RUNNABLE)
        record_set(record, METRIC_RUNNABLE_TASKS, process_runnable_threads(process));
    const struct process_extras *extras = process->extras;
    if (!extras)
        return;
    record_set(record, METRIC_VOLUNTARY_SWITCHES,
               wanted & WANTS_SWITCHES ? extras->voluntary_switches : UNKNOWN);
    record_set(record, METRIC_FORCED_SWITCHES, wanted & WANTS_SWITCHES ? extras->forced_switches : UNKNOWN);

    record_set(record, METRIC_OOM_SCORE, wanted & WANTS_OOM_SCORE ? extras->oom_score : UNKNOWN);
    record_set(record, METRIC_OPEN_FILES, wanted & WANTS_OPEN_FILES ? extras->open_files : UNKNOWN);
    record_set_text(record, METRIC_SYSTEM_CALL,
                    wanted & WANTS_SYSTEM_CALL && *extras->system_call ? extras->system_call : NULL);
}

static GHashTable *kept_paths(const struct detail_settings *settings, struct cursor paths)
{
    GHashTable *files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    while (!cursor_done(paths)) {
        struct cursor listed = cursor_until(&paths, '\0'), path = path_undeleted(listed.at);
        bool is_deleted = path.end != listed.end;
        if (detail_is_kept(settings, path))
            g_hash_table_insert(files, g_strndup(path.at, cursor_left(path)), GINT_TO_POINTER(is_deleted));
    }
    return files;
}

void process_extras_follow_files(struct process *process, struct details *details,
                                 const struct detail_settings *settings, file_change_handler *handler,
                                 void *context)
{
    struct cursor paths = cursor_of("");
    if (process->end.is_gone ? !process->extras : !details_list_files(details, process->now.pid, &paths))
        return;
    g_autoptr(GHashTable) before = extras_of(process)->files;
    GHashTable *now = process->extras->files = kept_paths(settings, paths);
    GHashTableIter all;
    g_hash_table_iter_init(&all, now);
    for (gpointer path, is_deleted, was_deleted; g_hash_table_iter_next(&all, &path, &is_deleted);)
        if (!before || !g_hash_table_lookup_extended(before, path, NULL, &was_deleted) ||
            was_deleted != is_deleted)
            handler(context, process, path, is_deleted ? "deleted" : "opened");
    if (!before)
        return;
    g_hash_table_iter_init(&all, before);
    for (gpointer path; g_hash_table_iter_next(&all, &path, NULL);)
        if (!g_hash_table_contains(now, path) && detail_is_kept(settings, cursor_of(path)))
            handler(context, process, path, "closed");
}

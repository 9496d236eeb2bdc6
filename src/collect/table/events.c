/* Joins the side-band records, which say what ran, with the exit records, which say as whom and at what cost.
 */
#include "collect/table/private.h"

#include "software/setup.h"

enum {
    /* Taking events in batches costs a tenth of waking for each. */
    BUSY_DRAIN_MS = 100,
    CROWDED_DRAIN_MS = 20,
    IDLE_DRAIN_MS = SECOND_MS,
    /* A parent is read again this often, since a short child's job is told by where the parent is. */
    PARENT_STALE_US = MICRO,
    LATEST_FORK_REPORT_US = MICRO,
};

void process_table_listen(struct process_table *table, struct side_band *band, struct exit_records *exits)
{
    side_band_close(table->band);
    exit_records_close(table->exits);
    table->band = band;
    table->exits = exits;
    table->needs_search = true;
}

void process_table_take_notes(struct process_table *table, struct notes *notes)
{
    notes_free(table->notes);
    table->notes = notes;
}

static bool has_sources(const struct process_table *table)
{
    return table->band || table->exits || table->notes;
}

int64_t process_table_prepare_poll(const struct process_table *table, struct pollfd fds[EVENT_FDS])
{
    bool is_busy = table->event_count > 0;
    fds[0] = (struct pollfd){.fd = table->band ? side_band_fd(table->band) : -1, .events = POLLIN};
    fds[1] = (struct pollfd){.fd = table->exits && !is_busy ? exit_records_fd(table->exits) : -1,
                             .events = POLLIN};
    fds[2] = (struct pollfd){.fd = table->notes && !is_busy ? notes_fd(table->notes) : -1, .events = POLLIN};
    return notes_are_many(table->notes)      ? CROWDED_DRAIN_MS
           : is_busy || table->follows_noted ? BUSY_DRAIN_MS
           : has_sources(table)              ? IDLE_DRAIN_MS
                                             : INT32_MAX;
}

static bool exits_name_processes(const struct process_table *table)
{
    return table->exits && exit_records_name_processes(table->exits);
}

/* One that began before we listened, is not watched, or was moved into our cgroup. */
static struct process *find_or_read(struct process_table *table, int64_t pid)
{
    struct process *process = table_find(table, pid);
    struct process_reading reading;
    if (process || pid <= 0 || (table_is_of_run(table) && pid == table->own_pid) ||
        process_read(table->root, pid, NULL, &reading) != PROCESS_READ)
        return process;
    return table_admit(table, &reading);
}

/* Its events come no later than its exit record, so that was not taken in before, even if it is a zombie. */
static struct process *find_actor(struct process_table *table, int64_t pid)
{
    struct process *process = find_or_read(table, pid);
    if (process)
        process->history.is_remnant = false;
    return process;
}

static void take_thread_start(struct process_table *table, const struct side_band_event *event)
{
    if (!table->policy->settings->threads && (!table->exits || exits_name_processes(table)))
        return;
    struct thread *thread = g_new(struct thread, 1);
    *thread = (struct thread){event->thread, event->pid, event->time_us, .end.wait_status = UNKNOWN};
    g_hash_table_insert(table->threads, GSIZE_TO_POINTER(thread->id), thread);
}

static void take_fork(struct process_table *table, const struct side_band_event *event)
{
    struct process *parent = find_actor(table, event->parent_pid), *child = table_find(table, event->pid);
    if (parent && (!parent->is_watched || parent->needs_label || process_awaits_script(parent) ||
                   table->now_us - parent->read_us > PARENT_STALE_US))
        table_queue(table, parent);
    /* A search may have found it first. */
    bool is_known = child && !child->saw_fork && !child->end.is_gone &&
                    child->history.born_us > event->time_us - LATEST_FORK_REPORT_US;
    if (!is_known) {
        child = table_add(table, event->pid, event->time_us);
        child->now.parent_pid = event->parent_pid;
        child->now.forked_without_exec = true;
    }
    if (!is_known && parent) {
        memcpy(child->now.command, parent->now.command, COMMAND_BYTES);
        child->program = g_strdup(parent->program);
    }
    child->history.is_sensitive |= parent && parent->history.is_sensitive;
    child->history.first_parent_pid = event->parent_pid;
    child->history.born_us = event->time_us;
    child->saw_fork = true;
    image_begin(child, parent, event->time_us);
    table_queue(table, child);
}

static void take_name(struct process_table *table, const struct side_band_event *event)
{
    struct process *process = find_actor(table, event->pid);
    if (!process && event->type != SIDE_BAND_EXEC)
        return;
    process = process ? process : table_add(table, event->pid, event->time_us);
    /* A program that it is about to leave behind may be the sensitive one. */
    process->history.is_sensitive |= process_matches(process, table->policy->sensitive_programs);
    g_strlcpy(process->now.command, event->text, COMMAND_BYTES);
    if (event->type == SIDE_BAND_EXEC) {
        process->now.forked_without_exec = false;
        process->awaits_program = true;
        image_replace(process, event->text, event->time_us);
        process->share = (struct process_share){.shared_out_kib = MIN(process->share.shared_out_kib, 0)};
        process->history.announced_day = MIN(process->history.announced_day, 1);
        g_clear_pointer(&process->program, g_free);
        process_forget_launch(process);
    }
    process->needs_label = true;
    table_queue(table, process);
}

static void take_mapping(struct process_table *table, const struct side_band_event *event)
{
    struct process *process = table_find(table, event->pid);
    /* Memory that is no file has a name like "//anon" or "[vdso]". */
    if (!process || event->text[0] != '/' || event->text[1] == '/')
        return;
    if (!process->awaits_program) {
        if (path_is_library(event->text) &&
            image_add_file(table, process,
                           &(struct file_key){FILE_LIBRARY, event->inode, 0, path_undeleted(event->text)}))
            table_queue(table, process);
        return;
    }
    image_add_file(
        table, process,
        &(struct file_key){FILE_PROGRAM, event->inode, event->generation, path_undeleted(event->text)});
    process->software.image.has_events = true;
    process->awaits_program = false;
    g_free(process->program);
    process->program = g_strdup(event->text);
    process->history.is_sensitive |= process_matches(process, table->policy->sensitive_programs);
}

struct draining {
    struct process_table *table;
    GArray *ended_threads;
    GArray *connections; /* of struct side_band_event */
    GArray *notes;       /* may be NULL */
    guint taken_notes;
};

/* Each in its place among the kernel's events. */
static void take_notes(struct draining *draining, int64_t until_us)
{
    for (const GArray *notes = draining->notes;
         notes && draining->taken_notes < notes->len &&
         g_array_index(notes, struct heard_note, draining->taken_notes).time_us < until_us;
         draining->taken_notes++)
        table_take_note(draining->table, &g_array_index(notes, struct heard_note, draining->taken_notes));
}

static void take_exit_notice(struct draining *draining, const struct side_band_event *event)
{
    struct process_table *table = draining->table;
    struct process *process = table_find(table, event->pid);
    struct thread *thread =
        table->exits ? NULL : g_hash_table_lookup(table->threads, GSIZE_TO_POINTER(event->thread));
    if (thread) {
        thread->end.at_us = event->time_us;
        g_array_append_val(draining->ended_threads, *thread);
        g_hash_table_remove(table->threads, GSIZE_TO_POINTER(event->thread));
    }
    if (!process)
        return;
    process->end.at_us = event->time_us;
    /* Only /proc can tell whether that thread was the last. */
    if (!exits_name_processes(table))
        table_queue(table, process);
}

/* Its process may have no job until the batch is done. */
static void take_connection(struct draining *draining, const struct side_band_event *event)
{
    if (!address_is_loopback(&event->endpoints.peer))
        g_array_append_vals(draining->connections, event, 1);
}

static void take_event(void *context, const struct side_band_event *event)
{
    struct draining *draining = context;
    struct process_table *table = draining->table;
    table->event_count++;
    take_notes(draining, event->time_us);
    if (event->type == SIDE_BAND_FORK)
        (event->thread == event->pid ? take_fork : take_thread_start)(table, event);
    else if (event->type == SIDE_BAND_TCP)
        take_connection(draining, event);
    else if (event->type == SIDE_BAND_MAP)
        take_mapping(table, event);
    else if (event->type == SIDE_BAND_EXIT)
        take_exit_notice(draining, event);
    else if (event->thread == event->pid)
        take_name(table, event);
}

/* A process of which there is nothing but its last exit record. */
static void admit_ended(struct process_table *table, const struct exit_record *record)
{
    if (!record->is_last || table_find(table, record->pid))
        return;
    if (table->scope.cgroup ? !table_find(table, record->reaper_pid)
                            : !policy_watches(table->policy, record->uid, true))
        return;
    table_search_upwards(table, record->reaper_pid);
    find_or_read(table, record->reaper_pid);
    struct process *process =
        table_add(table, record->pid, MAX(0, table->now_us - record->process_elapsed_us));
    g_strlcpy(process->now.command, record->command, COMMAND_BYTES);
    table_queue(table, process);
}

static void add_thread_usage(struct process_end *end, const struct exit_record *record)
{
    end->used[INHERITED_CPU_US] += record->cpu_us;
    end->used[INHERITED_READ_BYTES] += record->read_bytes;
    end->used[INHERITED_WRITTEN_BYTES] += record->written_bytes;
    end->peak_kib = MAX(end->peak_kib, record->peak_kib > 0 ? record->peak_kib : UNKNOWN);
}

static void take_exit_record(struct draining *draining, const struct exit_record *record)
{
    struct process_table *table = draining->table;
    const struct thread *known = g_hash_table_lookup(table->threads, GSIZE_TO_POINTER(record->thread));
    struct process *process = table_find(table, record->pid ? record->pid
                                                : known     ? known->pid
                                                            : record->thread);
    if (process && record->thread != process->now.pid && table->policy->settings->threads) {
        struct thread ended = {record->thread, process->now.pid,
                               known ? known->born_us : MAX(0, table->now_us - record->elapsed_us),
                               .end.wait_status = UNKNOWN};
        ended.end.at_us = ended.born_us + record->elapsed_us;
        ended.end.has_usage = true;
        add_thread_usage(&ended.end, record);
        g_array_append_val(draining->ended_threads, ended);
    }
    g_hash_table_remove(table->threads, GSIZE_TO_POINTER(record->thread));
    if (!process || process->history.is_remnant)
        return;
    struct process_end *end = &process->end;
    add_thread_usage(end, record);
    /* Older kernels do not say which thread is the last, and tell a status only for the first. */
    if (record->pid ? !record->is_last : record->thread != process->now.pid && record->wait_status == 0)
        return;
    end->wait_status = record->wait_status;
    end->has_usage = true;
    end->at_us = MAX(end->at_us, MIN(process->history.born_us +
                                         (record->pid ? record->process_elapsed_us : record->elapsed_us),
                                     table->now_us));
    if (!process->history.first_parent_pid)
        process->history.first_parent_pid = record->reaper_pid;

    process->now.parent_pid = record->reaper_pid;
    process->now.uid = record->uid;
    process->now.gid = record->gid;
    table_queue(table, process);
    if (record->is_last)
        table_mark_gone(table, process);
}

/* Whether nothing more will be heard of it. One that was found gone may have events that came after the
 * drain. */
static bool is_finished(const struct process_table *table, const struct process *process,
                        bool was_gone_before)
{
    if (table->exits)
        return was_gone_before || (process->end.has_usage && exits_name_processes(table));
    /* A sampled one may have sampled children, which only a sample finds gone. */
    return was_gone_before && !process->history.is_sampled && !process->end.is_waited_for;
}

static void read_wanted_cgroup(gpointer cgroup, gpointer unused, gpointer root)
{
    (void)unused;
    if (((struct job_cgroup *)cgroup)->wants_reading)
        job_cgroup_read(cgroup, root);
}

/* Exit records and notes come first, so that the fork and exec of each are then in the rings. False if there
 * may be more. */
static bool drain_batch(struct process_table *table)
{
    g_autoptr(GArray) records = g_array_new(FALSE, FALSE, sizeof(struct exit_record));
    g_autoptr(GArray) ended_threads = g_array_new(FALSE, FALSE, sizeof(struct thread));
    g_autoptr(GArray) connections = g_array_new(FALSE, FALSE, sizeof(struct side_band_event));

    guint gone_before = table->dying->len;
    table->drained_us = time_since_boot_us();
    bool is_all = !table->exits || exit_records_drain(table->exits, records);
    g_autoptr(GArray) notes = table->notes ? notes_drain(table->notes) : NULL;
    struct draining draining = {table, ended_threads, connections, notes, 0};
    int64_t lost = table->exits ? exit_records_take_lost(table->exits) : 0;
    lost += table->band ? side_band_drain(table->band, take_event, &draining) : 0;
    table->lost_events += lost;
    table->needs_search |= lost > 0;
    table->event_count += records->len + (notes ? notes->len : 0);
    table_set_clock(table, time_now());
    take_notes(&draining, INT64_MAX);
    table->follows_noted = table->notes && !table->band && table_follow_noted(table);
    if (lost > 0)
        FOR_EACH_PROCESS (process, table)
            process->software.image.has_events = false;

    /* Parents end after their children. */
    for (guint i = records->len; i-- > 0;)
        admit_ended(table, &g_array_index(records, struct exit_record, i));
    for (guint i = 0; i < records->len; i++)
        take_exit_record(&draining, &g_array_index(records, struct exit_record, i));
    for (guint i = 0; i < table->pending->len; i++) {
        struct process *process = table->pending->pdata[i];
        if (!process->end.is_gone)
            table_refresh(table, process, false);
        if (!process->end.is_gone)
            table_read_placement(table, process);
    }
    table_label_pending(table);
    traffic_take_events(table->traffic, connections);
    for (guint i = 0; i < ended_threads->len; i++)
        table_record_thread(table, &g_array_index(ended_threads, struct thread, i));
    if (table_retire(table, is_finished, is_all ? gone_before : 0) > 0)
        g_hash_table_foreach(table->cgroups, read_wanted_cgroup, table->root);
    return is_all;
}

void process_table_drain(struct process_table *table)
{
    enum {
        MOST_BATCHES = 8
    };
    table->event_count = 0;
    if (!has_sources(table))
        table_set_clock(table, time_now());
    for (int batches = 0; has_sources(table) && batches < MOST_BATCHES && !drain_batch(table); batches++)
        continue;
}

/* Counts what each program of a process has used, for the census. */
#include "collect/table/private.h"

#include "software/interpreter.h"

/* A process that is older when we first meet it may have been counted by an earlier agent. */
#define LONGEST_LOOK_BACK_US (HOUR_MS * 1000)
#define RUNNING_PERIOD_US (5 * MINUTE_MS * 1000)
/* An interpreter is not counted while it is still importing what tells its application. */
#define SETTLED_US (2 * (int64_t)MICRO)
#define INTERPRETER_SETTLED_US (MINUTE_MS * 1000)

static int64_t overlap_us(const struct image *image, int64_t from_us, int64_t until_us)
{
    return MAX(0, MIN(image->until_us ? image->until_us : until_us, until_us) - MAX(image->from_us, from_us));
}

/* What it used since the reading before goes to its images by their times. The time after that reading is
 * unread. */
static void share_cpu(const struct process_table *table, struct process *process)
{
    struct process_software *software = &process->software;
    const struct process_end *end = &process->end;
    int64_t cpu_us = MAX(process->now.cpu_us, end->has_usage ? end->used[INHERITED_CPU_US] : 0);
    int64_t at_us = end->has_usage ? table->now_us : process->read_us;
    at_us = end->is_gone && end->at_us ? MIN(at_us, end->at_us) : at_us;
    int64_t left_us = MAX(0, cpu_us - software->cpu_us), gain_us = left_us,
            span_us = at_us - software->cpu_at_us;
    for (struct image *image = software->image.earlier; image && !image->is_spent; image = image->earlier) {
        int64_t part_us =
            span_us > 0 ? (int64_t)((double)gain_us * (double)overlap_us(image, software->cpu_at_us, at_us) /
                                    (double)span_us)
                        : 0;
        image->used[USE_CPU_US] += MIN(part_us, left_us);
        image->used[USE_UNREAD_US] = overlap_us(image, MAX(at_us, software->cpu_at_us), image->until_us);
        left_us -= MIN(part_us, left_us);
    }
    software->image.used[USE_CPU_US] += left_us;
    software->image.threads = MAX(software->image.threads, process->now.threads);
    software->cpu_us += gain_us;
    software->cpu_at_us = MAX(software->cpu_at_us, at_us);
}

static void begin(const struct process_table *table, struct process *process)
{
    struct process_software *software = &process->software;
    int64_t born_us = process->history.born_us;
    software->is_met = true;
    software->cpu_at_us = born_us;
    if (!software->image.from_us && table->now_us - born_us > LONGEST_LOOK_BACK_US) {
        software->image.from_us = software->cpu_at_us = table->now_us;
        software->cpu_us = process->now.cpu_us;
        software->skips_booking = true;
    }
    struct image *first = &software->image;
    while (first->earlier)
        first = first->earlier;
    first->from_us = first->from_us ? first->from_us : born_us;
}

static void count(struct process_table *table, struct process *process, struct image *image, int64_t until_us)
{
    /* The moment between a fork and its exec is no use of the parent's program. */
    bool is_passing = image->is_copy && image != &process->software.image && !image->was_counted &&
                      until_us - image->from_us < MICRO / 10;
    if (is_passing) {
        process->software.image.used[USE_CPU_US] += image->used[USE_CPU_US];
        process->software.image.used[USE_BOOKED_CPU_US] += image->used[USE_BOOKED_CPU_US];
    }
    if (is_passing || !image->chain || !image->launch)
        return;
    if (image != &process->software.image)
        readers_want(table->census->readers, image->chain,
                     &(struct file_user){process->history.owner.uid, process->now.gid, process->now.pid,
                                         process->now.parent_pid},
                     table->census->sampled_ms);
    census_count(table->census, &process->history.owner, image, until_us);
}

static bool is_in_census(const struct process_table *table, const struct process *process)
{
    return table->takes_census && process_is_recorded(process) && !process->history.is_remnant;
}

void software_meet(struct process_table *table, struct process *process)
{
    if (process_awaits_script(process) && !process->end.is_gone)
        return;
    if (is_in_census(table, process)) {
        if (!process->software.is_met)
            begin(table, process);
        image_complete(table, process);
        share_cpu(table, process);
    }

    /* A script that was just read may have made it sensitive. */
    for (struct image *image = process->software.image.earlier; image && is_in_census(table, process);
         image = image->earlier) {
        if (!image->is_spent)
            count(table, process, image, image->until_us);
        image->is_spent = true;
    }
    if (process->software.image.launch || !is_in_census(table, process))
        image_forget_earlier(process);
}

void software_book(struct process *process, int64_t fresh_cpu_us)
{
    struct process_software *software = &process->software;
    software->image.used[USE_BOOKED_CPU_US] += software->skips_booking ? 0 : MAX(0, fresh_cpu_us);
    software->skips_booking = false;
}

static bool is_due(const struct process_table *table, const struct image *image)
{
    if (table->now_us - image->from_us >= RUNNING_PERIOD_US || image->was_counted)
        return table->now_us / RUNNING_PERIOD_US != image->from_us / RUNNING_PERIOD_US;
    const struct interpreter *interpreter = interpreter_of(image->chain->program->key.path.at);
    return table->now_us - image->changed_us >=
           (interpreter && !interpreter_is_shell(interpreter) ? INTERPRETER_SETTLED_US : SETTLED_US);
}

void software_sample(struct process_table *table, struct process *process, bool is_last)
{
    struct image *image = &process->software.image;
    if (!is_in_census(table, process))
        return;
    if (!image->launch || image->earlier ||
        (!image->has_events && process->now.library_kib > 0 &&
         process->now.library_kib != image->library_kib))
        software_meet(table, process);
    else if (process->is_fresh)
        share_cpu(table, process);
    int64_t gpu_pct_micro = process->charges.of[CHARGE_GPU_PCT_MICRO];
    image->has_gpu |= gpu_pct_micro != UNKNOWN;
    if (gpu_pct_micro > 0)
        image->used[USE_GPU_US] +=
            (int64_t)MIN((double)gpu_pct_micro / MICRO / 100 *
                             (double)MAX(0, table->now_us - MAX(table->sampled_us, process->history.born_us)),
                         1e15);
    if (image->launch && is_in_census(table, process) && (is_last || is_due(table, image)))
        count(table, process, image,
              process->now.state == 'Z' && process->end.at_us ? process->end.at_us : table->now_us);
}

void software_end(struct process_table *table, struct process *process, int64_t until_us)
{
    struct process_software *software = &process->software;
    struct image *image = &software->image;
    if (!is_in_census(table, process))
        return;
    bool was_idle = process->read_us && process->now.state != 'R' && process->now.state != 'D';
    image->until_us = MAX(until_us, image->from_us + 1);
    image->used[USE_UNREAD_US] =
        process->end.has_usage || was_idle ? 0 : overlap_us(image, software->cpu_at_us, image->until_us);
    count(table, process, image, image->until_us);
}

void software_describe_run(struct process_table *table, struct process *process, char id[SETUP_ID_BYTES],
                           struct record *record)
{
    const struct image *image = &process->software.image;
    if (!is_in_census(table, process) || !image->chain || !image->launch)
        return;
    census_name_setup(table->census, &process->history.owner, image, id);
    int64_t threads = MAX(image->threads, image->launch->threads);
    record_set_text(record, METRIC_SETUP, id);
    record_set(record, METRIC_TASKS, image_tasks(image));
    record_set(record, METRIC_THREADS, threads > 0 ? threads : UNKNOWN);
}

static void describe_owner(const void *table, const struct owner *owner, struct record *record)
{
    table_describe_owner(table, owner, record);
}

static struct census_output output_of(const struct process_table *table, int64_t now_ms)
{
    return (struct census_output){table->software, table->policy, now_ms, MAX(0, table->booted_at_ms),
                                  describe_owner,  table};
}

int64_t process_table_follow_software(struct process_table *table)
{
    int64_t wait_ms = readers_go_on(table->census->readers);
    struct census_output output = output_of(table, time_now());
    census_write_setups(table->census, &output);
    return wait_ms;
}

void software_record(struct process_table *table, int64_t now_ms, bool is_last)
{
    struct census_output output = output_of(table, now_ms);
    readers_go_on(table->census->readers);
    census_write(table->census, &output, is_last);
    if (!census_needs_sweep(table->census))
        return;
    FOR_EACH_PROCESS (process, table)
        census_keep(table->census, &process->software.image);
    census_sweep(table->census);
}

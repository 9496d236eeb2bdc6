#include "collect/scheduler/scheduler.h"

#include "base/job_ids.h"
#include "base/text.h"

#include <glib.h>

static const struct scheduler *const schedulers[] = {&scheduler_slurm, &scheduler_pbs, &scheduler_lsf,
                                                     &scheduler_flux};

bool job_label_read_id(struct cursor *text, struct job_label *label)
{
    if (!cursor_natural(text, &label->id))
        return false;
    int64_t task = -1;
    if (cursor_char(text, '[') &&
        !(cursor_natural(text, &task) && task < INT64_MAX && cursor_char(text, ']')))
        return false;
    label->task_plus_one = task + 1;
    return true;
}

void job_label_set_name(struct job_label *label, const char *prefix, struct cursor name)
{
    g_snprintf(label->name, sizeof label->name, "%s%.*s", prefix, (int)MIN(cursor_left(name), JOB_NAME_BYTES),
               name.at);
}

static bool match_scheduler(struct cursor above, struct cursor name, struct placement *placement)
{
    /* What lies below a user's own systemd is the user's to name. */
    bool is_users = memmem(above.at, cursor_left(above), "/user@", strlen("/user@"));
    for (size_t i = 0; i < G_N_ELEMENTS(schedulers); i++) {
        struct job_label label = {.scheduler = schedulers[i]};
        enum cgroup_match match = is_users && !schedulers[i]->is_below_users
                                      ? CGROUP_IS_NO_JOB
                                      : schedulers[i]->match(above, name, &label);
        placement->is_unmapped |= match == CGROUP_IS_UNMAPPED;
        if (match == CGROUP_IS_JOB) {
            placement->job = label;
            return true;
        }
    }
    return false;
}

size_t placement_of_path(struct cursor path, struct placement *placement)
{
    *placement = (struct placement){0};
    /* The kernel adds this for a zombie whose cgroup is gone. */
    const char *mark = memmem(path.at, cursor_left(path), DELETED_MARK, strlen(DELETED_MARK));
    path.end = mark ? mark : path.end;
    size_t length = 0;
    for (struct cursor rest = path; !cursor_done(rest);) {
        struct cursor name = cursor_until(&rest, '/'), above = {path.at, name.at};
        struct job_label container = {0};
        if (cursor_done(name))
            continue;
        if (!placement->job.scheduler && match_scheduler(above, name, placement)) {
            length = (size_t)(name.end - path.at);
        } else if (container_match(above, name, &container)) {
            placement->in_container = true;
            placement->job = length ? placement->job : container;
            length = length ? length : (size_t)(name.end - path.at);
        }
    }
    return length;
}

struct placement placement_of(struct cursor cgroups)
{
    struct placement all = {0};
    /* On a node with both versions of cgroups, only some of the lines name the job. */
    while (!cursor_done(cgroups)) {
        struct cursor line = cursor_until(&cgroups, '\n');
        cursor_until(&line, ':');
        cursor_until(&line, ':');
        struct placement one;
        if (placement_of_path(line, &one) && !all.job.scheduler && (one.job.scheduler || !all.job.name[0]))
            all.job = one.job;
        all.in_container |= one.in_container;
        all.is_unmapped |= one.is_unmapped;
    }
    all.is_unmapped &= !all.job.scheduler;
    return all;
}

bool job_label_from_environment(struct job_label *label)
{
    for (size_t i = 0; i < G_N_ELEMENTS(schedulers); i++) {
        const char *value = g_getenv(schedulers[i]->job_variable);
        struct cursor text = cursor_of(value ? value : "");
        *label = (struct job_label){.scheduler = schedulers[i]};
        /* PBS adds its server's name. */
        if (job_id_parse(text, &label->id) ? label->id > 0
                                           : job_label_read_id(&text, label) && cursor_char(&text, '.'))
            return true;
    }
    *label = (struct job_label){0};
    return false;
}

bool job_label_equal(const struct job_label *left, const struct job_label *right)
{
    return left->scheduler == right->scheduler && left->id == right->id &&
           left->birth_ms == right->birth_ms && left->task_plus_one == right->task_plus_one;
}

bool job_label_same_cgroup(const struct job_label *left, const struct job_label *right)
{
    return left->scheduler || right->scheduler ? job_label_equal(left, right)
                                               : strcmp(left->name, right->name) == 0;
}

unsigned scheduler_number(const struct scheduler *scheduler)
{
    unsigned number = G_N_ELEMENTS(schedulers);
    while (number > 0 && schedulers[number - 1] != scheduler)
        number--;
    return number;
}

const struct scheduler *scheduler_numbered(unsigned number)
{
    return number > 0 && number <= G_N_ELEMENTS(schedulers) ? schedulers[number - 1] : NULL;
}

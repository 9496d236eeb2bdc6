/* The cards that a batch job or a container was given, which only its processes' environment tells. */
#include "collect/table/private.h"

static char *value_of(struct cursor environment, const char *name)
{
    while (!cursor_done(environment)) {
        struct cursor entry = cursor_until(&environment, '\0');
        if (cursor_literal(&entry, name) && cursor_char(&entry, '=') && !cursor_done(entry))
            return g_strndup(entry.at, MIN(cursor_left(entry), 4096));
    }
    return NULL;
}

/* Inside a job, cards are numbered among those that it may open. So only a UUID or Slurm's own number is of
 * use. */
static char *list_given(struct cursor environment, bool is_inside_job)
{
    static const char *const names[] = {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES",
                                        "NVIDIA_VISIBLE_DEVICES", "SLURM_STEP_GPUS", "SLURM_JOB_GPUS"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *value = value_of(environment, names[i]);
        bool is_of_node = g_str_has_prefix(names[i], "SLURM") || g_str_has_prefix(names[i], "NVIDIA");
        if (value && (g_str_has_prefix(value, "GPU-") || g_str_has_prefix(value, "MIG-") ||
                      (g_ascii_isdigit(*value) && is_of_node != is_inside_job)))
            return g_steal_pointer(&value);
    }
    return g_strdup("");
}

bool table_was_given(struct process_table *table, struct process *process, const struct placed_card *placed)
{
    const struct process_history *history = &process->history;
    struct cursor text;
    if (!history->heads_job || !job_label_has_cgroup(&history->owner.job))
        return false;
    /* A scheduler sets it between fork and exec, and during the exec it is empty. */
    if (!process->given_cards && !process->now.forked_without_exec &&
        details_read(table->details, process->now.pid, "environ", &text) && !cursor_done(text))
        process->given_cards = list_given(text, table_is_of_run(table));
    for (struct cursor list = cursor_of(process->given_cards ? process->given_cards : "");
         !cursor_done(list);) {
        struct cursor item = cursor_until(&list, ',');
        int64_t index = 0;
        /* A UUID may be cut short. */
        if (parse_natural(item, &index) ? index == placed->index && placed->card.whole < 0
                                        : cursor_left(item) > strlen("GPU-") &&
                                              strncmp(placed->card.uuid, item.at, cursor_left(item)) == 0)
            return true;
    }
    return false;
}

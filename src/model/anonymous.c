#include "model/anonymous.h"

#include "base/order.h"
#include "model/commands.h"
#include "model/rewrite.h"

struct editing {
    const struct forgetting *forgetting;
    const char *cluster;
    GHashTable *jobs;
    char stand_in[sizeof FORGOTTEN_NAME "ffff"];
};

/* Also notes their jobs. */
static bool find_forgotten(struct block *block, const struct forgetting *forgetting, GHashTable *jobs)
{
    const char *cluster = block->head.origin.cluster;
    bool is_named = false;
    for (struct table *table = block->tables; table < block->tables + block->table_count; table++) {
        const int64_t *users = block_column(block, table, METRIC_USER),
                      *builders = block_column(block, table, METRIC_BUILDER);
        const int64_t *ids = table->kind == KIND_ALLOCATION ? block_column(block, table, METRIC_JOB) : NULL;
        for (size_t s = 0; (users || ids) && s < table->series_count; s++) {
            const char *user = column_text(block, users, s);
            bool is_theirs = user
                                 ? forgetting->is_forgotten(forgetting->context, cluster, user)
                                 : ids && forgetting->is_their_job(forgetting->context, &block->head, ids[s]);
            if (is_theirs && ids && jobs)
                g_hash_table_add(jobs, GSIZE_TO_POINTER(ids[s]));
            is_named |= is_theirs;
        }
        for (size_t row = 0; builders && row < table->row_count; row++)
            is_named |= builders[row] != UNKNOWN &&
                        forgetting->is_forgotten(forgetting->context, cluster, block->texts[builders[row]]);
    }
    return is_named;
}

bool block_names_forgotten(struct block *block, const struct forgetting *forgetting)
{
    return find_forgotten(block, forgetting, NULL);
}

/* Any other text goes, also one of a later release. */
static bool is_impersonal(enum metric metric)
{
    static const enum metric kept[] = {
        METRIC_SCHEDULER,    METRIC_BOOT_ID,        METRIC_SONAR_VERSION,  METRIC_RUN_CALLERS,
        METRIC_DEVICE,       METRIC_WHOLE_DEVICE,   METRIC_MODEL,          METRIC_PEER,
        METRIC_DEVICE_CLASS, METRIC_JOB_STEP,       METRIC_JOB_STATE,      METRIC_PARTITION,
        METRIC_NODE_LIST,    METRIC_REQUESTED_TRES, METRIC_ALLOCATED_TRES, METRIC_SETUP};
    for (size_t i = 0; i < G_N_ELEMENTS(kept); i++)
        if (kept[i] == metric)
            return true;
    return !metric_is_text(metric) && metric != METRIC_UID && metric != METRIC_GID;
}

/* Sums have no pid, and would fall together under one name. Shells count differently. */
static const char *command_for(struct editing *editing, struct record *record, const char *command)
{
    const struct field *pid = record_field(record, METRIC_PID);
    if (is_session_command(command) && !g_str_has_prefix(command, "tmux: "))
        return command;
    if (g_str_has_prefix(command, "tmux: ") || (pid && pid->number > 0))
        return g_str_has_prefix(command, "tmux: ") ? "tmux" : FORGOTTEN_NAME;
    g_snprintf(editing->stand_in, sizeof editing->stand_in, FORGOTTEN_NAME "%04x",
               (unsigned)(hash_step(1, g_str_hash(command)) >> 48));
    return editing->stand_in;
}

static bool names_them(const struct editing *editing, const struct field *field)
{
    return field &&
           editing->forgetting->is_forgotten(editing->forgetting->context, editing->cluster, field->text.at);
}

static bool edit(void *context, struct record *record)
{
    struct editing *editing = context;
    struct field *user = record_field(record, METRIC_USER), *builder = record_field(record, METRIC_BUILDER);
    const struct field *job = record_field(record, METRIC_JOB);
    if (names_them(editing, builder))
        builder->text = cursor_of(FORGOTTEN_NAME);
    if (user ? !names_them(editing, user)
             : record->kind != KIND_ALLOCATION || !job ||
                   !g_hash_table_contains(editing->jobs, GSIZE_TO_POINTER(job->number)))
        return true;
    if (record->kind == KIND_RUN || record->kind == KIND_FILE || record->kind == KIND_BUILD)
        return false;
    struct record kept = *record;
    kept.count = 0;
    for (const struct field *field = record->fields; field < record->fields + record->count; field++) {
        if (field->metric == METRIC_USER || field->metric == METRIC_PROGRAM_NAME)
            record_set_text(&kept, field->metric, FORGOTTEN_NAME);
        else if (field->metric == METRIC_COMMAND)
            record_set_text(&kept, field->metric, command_for(editing, record, field->text.at));
        else if (is_impersonal(field->metric))
            kept.fields[kept.count++] = *field;
    }
    *record = kept;
    return true;
}

struct block *block_anonymise(struct block *block, const struct forgetting *forgetting)
{
    g_autoptr(GHashTable) jobs = g_hash_table_new(NULL, NULL);
    find_forgotten(block, forgetting, jobs);
    return block_rewrite(block, edit, &(struct editing){forgetting, block->head.origin.cluster, jobs, ""});
}

#include "store/software_tables.h"

#include "store/backend.h"
#include "store/tables.h"

struct listing {
    int64_t job; /* or UNKNOWN for all */
    software_row_handler *handler;
    void *context;
};

static enum row_verdict hand_on(void *context, void *found)
{
    const struct listing *listing = context;
    const struct software_row *row = &((const struct software_day_row *)found)->row;
    if (listing->job == UNKNOWN || row->job == listing->job)
        listing->handler(listing->context, row);
    return ROW_NEXT;
}

bool software_rows_list(struct database *database, struct window window, software_row_handler *handler,
                        void *context, GError **error)
{
    return rows_scan(database, &software_days_table,
                     &(struct row_filter){.days = &window, .order = "day, node, job, serial"}, hand_on,
                     &(struct listing){UNKNOWN, handler, context}, error);
}

bool software_rows_of_job(struct database *database, struct node_day day, int64_t job,
                          software_row_handler *handler, void *context, GError **error)
{
    /* What is read ahead for one job must serve the next, which SQLite has no need of. */
    struct row_filter filter = {
        LOOK_UP("node", TEXT_CELL(day.node)), &(struct window){day.day_ms, day.day_ms},
        WHERE(database_is_shared(database) ? NULL : "job = ?", NUMBER_CELL(job)), "job, serial"};
    return rows_scan(database, &software_days_table, &filter, hand_on,
                     &(struct listing){job, handler, context}, error);
}

bool software_rows_put(struct database *database, const struct software_row *row, int64_t serial,
                       GError **error)
{
    return rows_put(database, &software_days_table, &(struct software_day_row){*row, serial}, error);
}

bool software_rows_delete(struct database *database, struct node_day day, GError **error)
{
    const struct row_filter filter = {LOOK_UP("node", TEXT_CELL(day.node)),
                                      &(struct window){day.day_ms, day.day_ms}};
    return rows_delete(database, &software_days_table, &filter, error) &&
           rows_delete(database, &builds_table, &filter, error);
}

static bool put_lists(struct database *database, const char *const *lists, int64_t *ids, size_t count,
                      GError **error)
{
    for (size_t i = 0; i < count; i++)
        if ((ids[i] = lists[i] ? texts_digest(&lists[i], 1) : 0) &&
            !rows_put(database, &lists_table, &(struct list_row){ids[i], lists[i]}, error))
            return false;
    return true;
}

static enum row_verdict copy_items(void *items, void *row)
{
    *(char **)items = g_strdup(((const struct list_row *)row)->items);
    return ROW_STOP;
}

static bool get_lists(struct database *database, const int64_t *ids, char **lists, size_t count,
                      GError **error)
{
    for (size_t i = 0; i < count; i++)
        if (ids[i] &&
            !rows_scan(database, &lists_table, &(struct row_filter){LOOK_UP("id", NUMBER_CELL(ids[i]))},
                       copy_items, &lists[i], error))
            return false;
    return true;
}

bool software_setup_put(struct database *database, int64_t id, const char *const parts[SETUP_PARTS],
                        GError **error)
{
    struct setup_row row = {.id = id};
    memcpy(row.parts, parts, sizeof row.parts);
    return put_lists(database, parts + SETUP_FIRST_LIST, row.lists, G_N_ELEMENTS(row.lists), error) &&
           rows_put(database, &setups_table, &row, error);
}

struct getting {
    struct database *database;
    void *result;
    GError *failure;
};

static enum row_verdict copy_setup(void *context, void *found)
{
    struct getting *getting = context;
    const struct setup_row *row = found;
    char **parts = getting->result;
    for (int i = 0; i < SETUP_FIRST_LIST; i++)
        parts[i] = g_strdup(row->parts[i]);
    get_lists(getting->database, row->lists, parts + SETUP_FIRST_LIST, G_N_ELEMENTS(row->lists),
              &getting->failure);
    return ROW_STOP;
}

bool software_setup_get(struct database *database, int64_t id, char *parts[SETUP_PARTS], GError **error)
{
    struct getting getting = {database, parts, NULL};
    return rows_scan(database, &setups_table, &(struct row_filter){LOOK_UP("id", NUMBER_CELL(id))},
                     copy_setup, &getting, error) &&
           error_pass_on(getting.failure, error);
}

bool software_build_put(struct database *database, const char *node, const struct build *build,
                        int64_t serial, GError **error)
{
    struct build_row row = {{node, build->time_ms}, serial, build->time_ms, .user = build->user};
    memcpy(row.parts, build->parts, sizeof row.parts);
    return put_lists(database, (const char *const *)build->parts + BUILD_FIRST_LIST, row.lists,
                     G_N_ELEMENTS(row.lists), error) &&
           rows_put(database, &builds_table, &row, error);
}

static enum row_verdict copy_build(void *context, void *found)
{
    struct getting *getting = context;
    const struct build_row *row = found;
    struct build *build = g_new0(struct build, 1);
    g_ptr_array_add(getting->result, build);
    for (int i = 0; i < BUILD_FIRST_LIST; i++)
        build->parts[i] = g_strdup(row->parts[i]);
    build->user = g_strdup(row->user);
    build->time_ms = CLAMP(row->time_ms, 0, TIME_MAX_MS);
    return get_lists(getting->database, row->lists, build->parts + BUILD_FIRST_LIST, G_N_ELEMENTS(row->lists),
                     &getting->failure)
               ? ROW_NEXT
               : ROW_STOP;
}

bool software_builds_get(struct database *database, const char *id, GPtrArray *builds, GError **error)
{
    struct getting getting = {database, builds, NULL};
    return rows_scan(database, &builds_table,
                     &(struct row_filter){LOOK_UP("build_id", TEXT_CELL(id)), .order = "day, node, serial"},
                     copy_build, &getting, error) &&
           error_pass_on(getting.failure, error);
}

static enum row_verdict note_id(void *used, void *id)
{
    g_hash_table_add(used, GSIZE_TO_POINTER(*(const int64_t *)id));
    return ROW_NEXT;
}

static enum row_verdict note_lists_of_build(void *used, void *found)
{
    struct build_row *row = found;
    for (size_t i = 0; i < G_N_ELEMENTS(row->lists); i++)
        note_id(used, &row->lists[i]);
    return ROW_NEXT;
}

static enum row_verdict keep_setup_if_used(void *used, void *found)
{
    struct setup_row *row = found;
    if (!g_hash_table_contains(used, GSIZE_TO_POINTER(row->id)))
        return ROW_DELETE;
    for (size_t i = 0; i < G_N_ELEMENTS(row->lists); i++)
        note_id(used, &row->lists[i]);
    return ROW_NEXT;
}

static enum row_verdict keep_list_if_used(void *used, void *row)
{
    return g_hash_table_contains(used, GSIZE_TO_POINTER(((const struct list_row *)row)->id)) ? ROW_NEXT
                                                                                             : ROW_DELETE;
}

bool software_drop_unused(struct database *database, GError **error)
{
    g_autoptr(GHashTable) used = g_hash_table_new(NULL, NULL);
    return database_settle(database, error) && database_begin(database, error) &&
           rows_scan(database, &used_setups_view, NULL, note_id, used, error) &&
           rows_revise(database, &setups_table, NULL, keep_setup_if_used, used, error) &&
           rows_scan(database, &builds_table, NULL, note_lists_of_build, used, error) &&
           rows_revise(database, &lists_table, &(struct row_filter){.only_keys = true}, keep_list_if_used,
                       used, error);
}

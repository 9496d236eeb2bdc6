/* jobsight projects: list, import and remove. */
#include "actions/actions.h"

#include "base/text.h"
#include "import/project_sheet.h"
#include "import/sheet.h"
#include "query/answer.h"
#include "store/projects.h"

static const struct option_spec projects_options[] = {
    {"replace", NULL, OPTION_FLAG, NULL, "With import, drop all that the file lacks"},
    {0},
};

static struct value get_day(void *row, int offset)
{
    int64_t time_ms = G_STRUCT_MEMBER(int64_t, row, offset);
    return value_of_integer(time_ms == 0 || time_ms == TIME_MAX_MS ? UNKNOWN : time_floor(time_ms, DAY_MS));
}

static struct value get_denied(void *row, int unused)
{
    (void)unused;
    return value_of_integer(((const struct project *)row)->is_denied);
}

#define AT(member) ((int)offsetof(struct project, member))

static const struct field_spec fields[] = {
    {"project", KIND_TEXT, get_member_name, AT(name), 0, "Slurm's account"},
    {"leader", KIND_TEXT, get_member_name, AT(leader), 0, "Who leads it"},
    {"discipline", KIND_TEXT, get_member_name, AT(discipline), 0, "Its field"},
    {"cluster", KIND_TEXT, get_member_name, AT(cluster), 0, "The one that it is granted, or none for all"},
    {"start", KIND_TIME, get_day, AT(period.from_ms), FIELD_DATE, "The first day of the grant"},
    {"end", KIND_TIME, get_day, AT(period.to_ms), FIELD_DATE, "Its last"},
    {"cpu_hours", KIND_NUMBER(NONE, NEAREST), get_member_number, AT(cpu_hours), 0, "Core-hours granted"},
    {"gpu_hours", KIND_NUMBER(NONE, NEAREST), get_member_number, AT(gpu_hours), 0, "GPU-hours granted"},
    {"denied", KIND_BOOLEAN, get_denied, 0, 0, "The application was denied"},
    {"publications", KIND_NUMBER(NONE, NEAREST), get_member_number, AT(publications), 0, "How many"},
    {0},
};

static const struct field_alias aliases[] = {
    {"default", "project,leader,discipline,cluster,start,end,cpu_hours,gpu_hours,denied,publications"}, {0}};

static bool import(const struct request *request, const char *path, GError **error)
{
    g_autofree char *text =
        viewer_may(&request->viewer, PRIVACY_OWNER, "import", error) ? sheet_file_text(path, error) : NULL;
    g_autoptr(GArray) all = text ? projects_parse(path, text, request->warner, error) : NULL;
    g_autoptr(Database) database =
        all && (all->len > 0 || fail(error, "%s has a header and no project", path))
            ? database_open_to_write(request_store(request), error)
            : NULL;
    bool is_done =
        database && (!options_flag(request->options, "replace") || projects_delete(database, NULL, error));
    for (guint i = 0; is_done && i < all->len; i++)
        is_done = projects_put(database, &g_array_index(all, struct project, i), error);
    if (!is_done || !database_commit(database, error))
        return false;
    request_say(request, "Imported %u row%s of projects.", all->len, text_plural(all->len));
    return true;
}

static bool remove_project(const struct request *request, const char *name, GError **error)
{
    g_autoptr(Database) database = viewer_may(&request->viewer, PRIVACY_ADMIN, "remove", error)
                                       ? database_open_to_write(request_store(request), error)
                                       : NULL;
    if (!database || !projects_delete(database, name, error) || !database_commit(database, error))
        return false;
    request_say(request, "Removed the project %s.", name);
    return true;
}

static bool run_projects(const struct request *request, GError **error)
{
    const GPtrArray *words = options_operands(request->options);
    if (words->len > 0 && (words->len != 2 || !words_contain("import remove", words->pdata[0])))
        return fail_usage(error, "say import FILE, or remove PROJECT");
    if (words->len > 0)
        return (strcmp(words->pdata[0], "import") == 0 ? import : remove_project)(request, words->pdata[1],
                                                                                  error);
    g_auto(Answer) answer = {0};
    g_autoptr(Database) database =
        answer_prepare(&answer, request, error) ? database_open_to_read(request_store(request), error) : NULL;
    if (!database)
        return false;
    g_autoptr(GArray) all = projects_read(database, request->failure);
    for (guint i = all->len; i-- > 0;)
        if (!viewer_sees_cluster(&request->viewer, g_array_index(all, struct project, i).cluster))
            g_array_remove_index(all, i);
    if (answer_list(&answer, all) == 0)
        warn_user(request->warner,
                  "no projects; 'jobsight projects import FILE' reads a spreadsheet of them");
    return true;
}

const struct verb verb_projects = {
    .name = "projects",
    .operands = "[import FILE|remove PROJECT]",
    .summary = "List or import projects and their grants",
    .options = (const struct option_spec *const[]){projects_options, answer_options, common_options, NULL},
    .fields = &(const struct field_set){.fields = fields, .aliases = aliases},
    .privacy = PRIVACY_STAFF,
    .operands_are_no_logs = true,
    .acts = true,
    .lists_too = true,
    .run = run_projects,
};

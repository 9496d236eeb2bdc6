/* jobsight settings: what the settings files say, here or on a server. */
#include "query/answer.h"

static struct value get_source(void *row, int unused)
{
    (void)unused;
    return value_of_text(((const struct setting_text *)row)->is_default ? "default" : "file");
}

static const struct field_spec fields[] = {
    {"section", KIND_TEXT, get_member_text, offsetof(struct setting_text, section), 0, "Its heading"},
    {"key", KIND_TEXT, get_member_text, offsetof(struct setting_text, key), 0, "Its name"},
    {"source", KIND_TEXT, get_source, 0, 0, "file or default"},
    {"value", KIND_TEXT, get_member_text, offsetof(struct setting_text, value), 0, "As it is written"},
    {0},
};

static bool run_settings(const struct request *request, GError **error)
{
    g_auto(Answer) answer = {0};
    g_autoptr(GArray) all = settings_list(request->settings);
    if (!answer_prepare(&answer, request, error))
        return false;
    answer_list(&answer, all);
    return true;
}

const struct verb verb_settings = {
    .name = "settings",
    .summary = "List the settings",
    .options = (const struct option_spec *const[]){answer_options, common_options, NULL},
    .fields =
        &(const struct field_set){
            .fields = fields,
            .aliases = (const struct field_alias[]){{"default", "section,key,source,value"}, {0}}},
    .privacy = PRIVACY_ADMIN,
    .run = run_settings,
};

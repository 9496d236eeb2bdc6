/* jobsight builds: what the linker wrapper has recorded. */
#include "query/listing.h"
#include "software/list.h"

static struct value get_list(void *row, int metric)
{
    const struct record_ref *record = row;
    const char *list = ref_text(record, (enum metric)metric);
    g_autofree char *names = list ? list_spell(list) : NULL;
    return value_of_text(names ? g_intern_string(names) : NULL);
}

static const struct field_spec fields[] = {
    {"time", KIND_TIME, get_record_time, 0, 0, "When it was linked"},
    {"host", KIND_TEXT, get_record_text, METRIC_NODE_LIST, 0, "Where"},
    {"user", KIND_TEXT, get_record_text, METRIC_USER, 0, "By whom"},
    {"directory", KIND_TEXT, get_record_text, METRIC_DIRECTORY, 0, "In which directory"},
    {"path", KIND_TEXT, get_record_text, METRIC_PATH, 0, "The binary"},
    {"build-id", KIND_TEXT, get_record_text, METRIC_BUILD_ID, 0, "Its build id, or XALT's UUID"},
    {"compiler", KIND_TEXT, get_record_text, METRIC_COMPILER, 0, "The compiler, inside any wrapper of MPI's"},
    {"modules", KIND_TEXT, get_list, METRIC_MODULES, 0, "Those that were loaded"},
    {"libraries", KIND_TEXT, get_list, METRIC_LIBRARIES, 0,
     "The archives and shared libraries on its link line"},
    {"functions", KIND_TEXT, get_list, METRIC_FUNCTIONS, 0, "What it calls in the chosen ones"},
    {0},
};

static const struct field_alias aliases[] = {
    {"default", "time,host,user,compiler,path"},
    {"all", "time,host,user,directory,path,build-id,compiler,modules,libraries,functions"},
    {0},
};

static bool is_chosen(const struct selection *selection, const struct record_ref *record)
{
    const char *user = ref_text(record, METRIC_USER);
    return filter_takes_user(&selection->filter, record->node, user ? user : "", (struct batch_job){0}) &&
           (*record->node->name ||
            filter_takes_any_host(&selection->filter, ref_text(record, METRIC_NODE_LIST)));
}

static bool run_builds(const struct request *request, GError **error)
{
    static const struct listing listing = {.what = "builds",
                                           .topic = TOPIC_SOFTWARE,
                                           .kind = KIND_BUILD,
                                           .is_by_time = true,
                                           .takes = is_chosen,
                                           .defaults = {.all_history = true}};
    return listing_run(request, &listing, error);
}

const struct verb verb_builds = {
    .name = "builds",
    .summary = "List what was linked through jobsight-ld, or XALT",
    .options =
        (const struct option_spec *const[]){
            window_options,
            (const struct option_spec[]){{"user", "u", OPTION_LIST, "NAME,...", "Only these users"}, {0}},
            answer_options, common_options, NULL},
    .fields = &(const struct field_set){.fields = fields, .aliases = aliases, .json_default = "all"},
    .privacy = PRIVACY_PERSONAL,
    .run = run_builds,
};

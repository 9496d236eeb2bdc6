/* jobsight metrics: the site's own numbers. */
#include "base/text.h"
#include "query/listing.h"

static const struct option_spec metric_options[] = {
    {"name", NULL, OPTION_REPEATED, "PATTERN", "Only these metrics, such as 'fan*'"},
    {0},
};

static const struct field_spec metric_fields[] = {
    {"time", KIND_TIME, get_record_time, 0, 0, "The sample's time"},
    {"host", KIND_TEXT, get_record_host, 0, 0, "The node"},
    {"name", KIND_TEXT, get_record_text, METRIC_DEVICE, 0, "The metric"},
    {"value", KIND_NUMBER(NONE, NOT), get_record_micro, METRIC_READING_MICRO, 0, "Its value"},
    {0},
};

static const struct field_alias metric_aliases[] = {
    {"default", "time,host,name,value"},
    {0},
};

static bool is_chosen_metric(const struct selection *selection, const struct record_ref *record)
{
    const GPtrArray *patterns = options_list(selection->request->options, "name");
    const char *name = ref_text(record, METRIC_DEVICE);
    for (guint i = 0; patterns && name && i < patterns->len; i++)
        if (text_matches(cursor_of(patterns->pdata[i]), cursor_of(name)))
            return true;
    return !patterns;
}

static bool run_metrics(const struct request *request, GError **error)
{
    static const struct listing listing = {.what = "metrics of the site's own",
                                           .topic = TOPIC_SAMPLES,
                                           .kind = KIND_SITE_METRIC,
                                           .takes = is_chosen_metric};
    return listing_run(request, &listing, error);
}

const struct verb verb_metrics = {
    .name = "metrics",
    .summary = "List the site's own metrics",
    .options = (const struct option_spec *const[]){window_options, metric_options, answer_options,
                                                   common_options, NULL},
    .fields = &(const struct field_set){.fields = metric_fields,
                                        .aliases = metric_aliases,
                                        .json_default = "default"},
    .privacy = PRIVACY_STAFF,
    .run = run_metrics,
};

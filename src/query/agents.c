/* jobsight agents: what each agent says of itself. */
#include "query/listing.h"

static const struct field_spec agent_fields[] = {
    {"host", KIND_TEXT, get_record_host, 0, 0, "The node"},
    {"start", KIND_TIME, get_record_integer, METRIC_STARTED_AT_MS, 0, "When the agent started"},
    {"time", KIND_TIME, get_record_time, 0, 0, "Its last sample"},
    {"events", KIND_TEXT, get_record_text, METRIC_EVENT_SOURCES, 0, "Its sources of process events"},
    {"lost", KIND_INTEGER, get_record_integer, METRIC_LOST_EVENTS, 0,
     "Events that the kernel had no room for"},
    {"dropped", KIND_INTEGER, get_record_integer, METRIC_DROPPED_BLOCKS, 0,
     "Blocks that the inbox had no room for"},
    {"unanswered", KIND_INTEGER, get_record_integer, METRIC_UNANSWERED_READS, 0,
     "Reads of /proc that hung, or were left out after one had"},
    {"unmapped", KIND_INTEGER, get_record_integer, METRIC_UNMAPPED_PROCESSES, 0,
     "Processes in a scheduler's cgroup of an unknown form"},
    {"refused", KIND_INTEGER, get_record_integer, METRIC_REFUSED_NOTES, 0,
     "Notes of hooks that were malformed, or beyond a user's limit"},
    {"gpufailures", KIND_INTEGER, get_record_integer, METRIC_GPU_FAILURES, 0,
     "Times that a GPU driver failed, hung or crashed"},
    {"gpufailure", KIND_TEXT, get_record_text, METRIC_GPU_FAILURE, 0, "What happened the last time"},
    {0},
};

static const struct field_alias agent_aliases[] = {
    {"default", "host,start,time,events,lost,dropped,unanswered,unmapped,gpufailures"},
    {0},
};

static bool is_of_agent(const struct selection *selection, const struct record_ref *record)
{
    (void)selection;
    size_t end_row = (size_t)record->table->starts[record->series + 1];
    /* Of each block, only an agent's last record can be its latest. */
    return record->block->head.origin.source == SOURCE_AGENT &&
           (record->row + 1 == end_row ||
            record->block->times[record->table->ticks[record->row + 1]] > selection->window.to_ms);
}

static bool run_agents(const struct request *request, GError **error)
{
    static const struct listing listing = {.what = "agents",
                                           .topic = TOPIC_SAMPLES,
                                           .kind = KIND_WATCH,
                                           .takes = is_of_agent,
                                           .latest_by = METRIC_STARTED_AT_MS};
    return listing_run(request, &listing, error);
}

const struct verb verb_agents = {
    .name = "agents",
    .summary = "List the agents, with what each has missed",
    .options = (const struct option_spec *const[]){window_options, answer_options, common_options, NULL},
    .fields = &(const struct field_set){.fields = agent_fields,
                                        .aliases = agent_aliases,
                                        .json_default = "default,refused,gpufailure"},
    .privacy = PRIVACY_STAFF,
    .run = run_agents,
};

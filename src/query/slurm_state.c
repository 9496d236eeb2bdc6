/* jobsight snode and jobsight spart: Slurm's nodes and partitions. */
#include "query/listing.h"

static bool has_selected_host(const struct selection *selection, const struct record_ref *record)
{
    return filter_takes_any_host(&selection->filter, ref_text(record, METRIC_NODE_LIST));
}

static const struct field_spec snode_fields[] = {
    {"Timestamp timestamp", KIND_TEXT, get_record_text, METRIC_TIME_AS_WRITTEN, 0, "When Slurm was asked"},
    {"Nodes nodes", KIND_TEXT, get_record_text, METRIC_NODE_LIST, 0, "Host patterns"},
    {"States states", KIND_TEXT, get_record_text, METRIC_NODE_STATES, 0, "Their states"},
    {0},
};

static const struct field_alias snode_aliases[] = {
    {"default", "nodes,states"},
    {"Default", "Nodes,States"},
    {"all", "timestamp,nodes,states"},
    {"All", "Timestamp,Nodes,States"},
    {0},
};

static bool run_snode(const struct request *request, GError **error)
{
    static const struct listing listing = {.what = "node states",
                                           .topic = TOPIC_CLUSTER_STATE,
                                           .kind = KIND_NODE_STATE,
                                           .needs = NEED_CLUSTER_STATE,
                                           .is_by_time = true,
                                           .takes = has_selected_host};
    return listing_run(request, &listing, error);
}

const struct verb verb_snode = {
    .name = "snode",
    .operands = "[LOG...]",
    .summary = "List the states of Slurm's nodes",
    .options = listing_options,
    .fields =
        &(const struct field_set){.fields = snode_fields, .aliases = snode_aliases, .json_default = "All"},
    .privacy = PRIVACY_MACHINE,
    .run = run_snode,
};

static const struct field_spec spart_fields[] = {
    {"Timestamp timestamp", KIND_TEXT, get_record_text, METRIC_TIME_AS_WRITTEN, 0, "When Slurm was asked"},
    {"Partition part", KIND_TEXT, get_record_text, METRIC_PARTITION, 0, "Its name"},
    {"Nodes nodes", KIND_TEXT, get_record_text, METRIC_NODE_LIST, 0, "Host patterns"},
    {0},
};

static const struct field_alias spart_aliases[] = {
    {"default", "part,nodes"},
    {"Default", "Partition,Nodes"},
    {"all", "timestamp,part,nodes"},
    {"All", "Timestamp,Partition,Nodes"},
    {0},
};

static bool run_spart(const struct request *request, GError **error)
{
    static const struct listing listing = {.what = "partitions",
                                           .topic = TOPIC_CLUSTER_STATE,
                                           .kind = KIND_PARTITION,
                                           .needs = NEED_CLUSTER_STATE,
                                           .is_by_time = true,
                                           .takes = has_selected_host};
    return listing_run(request, &listing, error);
}

const struct verb verb_spart = {
    .name = "spart",
    .operands = "[LOG...]",
    .summary = "List Slurm's partitions",
    .options = listing_options,
    .fields =
        &(const struct field_set){.fields = spart_fields, .aliases = spart_aliases, .json_default = "All"},
    .privacy = PRIVACY_MACHINE,
    .run = run_spart,
};

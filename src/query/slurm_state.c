/* jobsight snode, spart and queue: Slurm's nodes, partitions and queue. */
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

static struct value get_cluster(void *row, int unused)
{
    (void)unused;
    const char *cluster = ((const struct record_ref *)row)->node->cluster;
    return value_of_text(*cluster ? cluster : NULL);
}

static const struct field_spec queue_fields[] = {
    {"time", KIND_TIME, get_record_time, 0, 0, "When Slurm was asked"},
    {"cluster", KIND_TEXT, get_cluster, 0, 0, "The cluster"},
    {"partition", KIND_TEXT, get_record_text, METRIC_DEVICE, 0, "The partition; none for the whole cluster"},
    {"pending", KIND_INTEGER, get_record_integer, METRIC_PENDING_JOBS, 0, "Jobs that wait"},
    {"running", KIND_INTEGER, get_record_integer, METRIC_RUNNING_JOBS, 0, "Jobs that run"},
    {"nodes", KIND_INTEGER, get_record_integer, METRIC_NODES, 0, "Its nodes"},
    {"cpus", KIND_INTEGER, get_record_integer, METRIC_CORES, 0, "Their CPUs"},
    {"used-cpus", KIND_INTEGER, get_record_integer, METRIC_ALLOCATED_CPUS, 0, "Those that jobs have"},
    {"free-cpus", KIND_INTEGER, get_record_integer, METRIC_FREE_CPUS, 0, "Those that a job could get"},
    {"gpus", KIND_INTEGER, get_record_integer, METRIC_GPUS, 0, "Their cards"},
    {"used-gpus", KIND_INTEGER, get_record_integer, METRIC_ALLOCATED_GPUS, 0, "Those that jobs have"},
    {"free-gpus", KIND_INTEGER, get_record_integer, METRIC_FREE_GPUS, 0, "Those that a job could get"},
    {0},
};

static const struct field_alias queue_aliases[] = {
    {"default", "time,partition,pending,running,nodes,cpus,free-cpus,gpus,free-gpus"},
    {"all", "time,cluster,partition,pending,running,nodes,cpus,used-cpus,free-cpus,gpus,used-gpus,free-gpus"},
    {0},
};

static bool run_queue(const struct request *request, GError **error)
{
    static const struct listing listing = {
        .what = "readings of the queue", .topic = TOPIC_CLUSTER_STATE, .kind = KIND_QUEUE};
    return listing_run(request, &listing, error);
}

const struct verb verb_queue = {
    .name = "queue",
    .summary = "List Slurm's queue lengths and free capacity",
    .options = (const struct option_spec *const[]){window_options, answer_options, common_options, NULL},
    .fields =
        &(const struct field_set){.fields = queue_fields, .aliases = queue_aliases, .json_default = "all"},
    .privacy = PRIVACY_PUBLIC,
    .run = run_queue,
};

/* jobsight nodeprof and jobsight diskprof: readings of a node as a whole. */
#include "query/listing.h"

static const struct field_spec nodeprof_fields[] = {
    {"Timestamp timestamp", KIND_TIME, get_record_time, 0, 0, "The sample's time"},
    {"Hostname host", KIND_TEXT, get_record_host, 0, 0, "The node"},
    {"UsedMemory usedmem", KIND_COUNT_OF(KIB), get_record_integer, METRIC_USED_MEMORY_KIB, 0, "KiB in use"},
    {"Load1 load1", KIND_NUMBER(NONE, NOT), get_record_micro, METRIC_LOAD1_MICRO, 0,
     "Load average over a minute"},
    {"Load5 load5", KIND_NUMBER(NONE, NOT), get_record_micro, METRIC_LOAD5_MICRO, 0, "Over five"},
    {"Load15 load15", KIND_NUMBER(NONE, NOT), get_record_micro, METRIC_LOAD15_MICRO, 0, "Over fifteen"},
    {"RunnableEntities runnable", KIND_INTEGER, get_record_integer, METRIC_RUNNABLE_TASKS, 0,
     "Threads that can run"},
    {"ExistingEntities entities entitites", KIND_INTEGER, get_record_integer, METRIC_EXISTING_TASKS, 0,
     "All threads"},
    {0},
};

static const struct field_alias nodeprof_aliases[] = {
    {"default", "Timestamp,Hostname,UsedMemory,Load1,Load5,RunnableEntities"},
    {"Default", "default"},
    {"all", "All"},
    {"All", "Timestamp,Hostname,UsedMemory,Load1,Load5,Load15,RunnableEntities,ExistingEntities"},
    {0},
};

static bool run_nodeprof(const struct request *request, GError **error)
{
    static const struct listing listing = {
        .what = "node samples", .topic = TOPIC_SAMPLES, .kind = KIND_NODE_SAMPLE, .needs = NEED_NODE_SAMPLES};
    return listing_run(request, &listing, error);
}

const struct verb verb_nodeprof = {
    .name = "nodeprof",
    .operands = "[LOG...]",
    .summary = "List nodes' memory and load averages",
    .options = listing_options,
    .fields = &(const struct field_set){.fields = nodeprof_fields,
                                        .aliases = nodeprof_aliases,
                                        .json_default = "All"},
    .privacy = PRIVACY_MACHINE,
    .run = run_nodeprof,
};

static const struct field_spec diskprof_fields[] = {
    {"Timestamp timestamp", KIND_TIME, get_record_time, 0, 0, "The sample's time"},
    {"Hostname host", KIND_TEXT, get_record_host, 0, 0, "The node"},
    {"Name name", KIND_TEXT, get_record_text, METRIC_DEVICE, 0, "The disk"},
    {"Major major", KIND_INTEGER, get_record_integer, METRIC_DEVICE_MAJOR, 0, "Its major number"},
    {"Minor minor", KIND_INTEGER, get_record_integer, METRIC_DEVICE_MINOR, 0, "Its minor number"},
    {"MsReading ms-reading", KIND_INTEGER, get_record_integer, METRIC_DISK_READING_MS, 0,
     "Milliseconds spent reading since boot"},
    {"MsWriting ms-writing", KIND_INTEGER, get_record_integer, METRIC_DISK_WRITING_MS, 0,
     "Milliseconds spent writing since boot"},
    {"Reads", KIND_INTEGER, get_record_integer, METRIC_DISK_READS, 0, "Reads since boot"},
    {"Writes", KIND_INTEGER, get_record_integer, METRIC_DISK_WRITES, 0, "Writes since boot"},
    {"SectorsRead", KIND_INTEGER, get_record_integer, METRIC_DISK_SECTORS_READ, 0,
     "Sectors of 512 bytes read since boot"},
    {"SectorsWritten", KIND_INTEGER, get_record_integer, METRIC_DISK_SECTORS_WRITTEN, 0,
     "Sectors written since boot"},
    {0},
};

static const struct field_alias diskprof_aliases[] = {
    {"default", "Timestamp,Hostname,Name,MsReading,MsWriting"},
    {"Default", "default"},
    {"all", "All"},
    {"All", "Timestamp,Hostname,Name,Major,Minor,MsReading,MsWriting"},
    {0},
};

static bool run_diskprof(const struct request *request, GError **error)
{
    static const struct listing listing = {
        .what = "disk samples", .topic = TOPIC_SAMPLES, .kind = KIND_DISK_SAMPLE, .needs = NEED_NODE_SAMPLES};
    return listing_run(request, &listing, error);
}

const struct verb verb_diskprof = {
    .name = "diskprof",
    .operands = "[LOG...]",
    .summary = "List disks' counters",
    .options = listing_options,
    .fields = &(const struct field_set){.fields = diskprof_fields,
                                        .aliases = diskprof_aliases,
                                        .json_default = "All"},
    .privacy = PRIVACY_MACHINE,
    .run = run_diskprof,
};

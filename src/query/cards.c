/* jobsight gpu and jobsight card: cards' readings, and their descriptions. */
#include "query/listing.h"

static const struct option_spec gpu_options[] = {
    {"gpu", NULL, OPTION_NATURAL, "N", "Only the card with this number"},
    {0},
};

static bool is_chosen_card(const struct selection *selection, const struct record_ref *record)
{
    int64_t index = ref_number(record, METRIC_INDEX);
    return options_number(selection->request->options, "gpu", index) == index;
}

static const struct field_spec gpu_fields[] = {
    {"Timestamp timestamp", KIND_TIME, get_record_time, 0, 0, "The sample's time"},
    {"Hostname host", KIND_TEXT, get_record_host, 0, 0, "The node"},
    {"Index", KIND_INTEGER, get_record_integer, METRIC_INDEX, 0, "The card's number on its node"},
    {"UUID", KIND_TEXT, get_record_text, METRIC_DEVICE, 0, "The card's own name"},
    {"Utilization", KIND_NUMBER(PERCENT, NOT), get_record_micro, METRIC_GPU_PCT_MICRO, 0,
     "Percent of the time that it was busy"},
    {"Memory", KIND_COUNT_OF(KIB), get_record_integer, METRIC_GPU_KIB, 0, "KiB in use"},
    {"Fan", KIND_COUNT_OF(PERCENT), get_record_integer, METRIC_FAN_PCT, 0, "Fan speed in percent"},
    {"Temperature", KIND_INTEGER, get_record_integer, METRIC_TEMPERATURE_C, 0, "Degrees Celsius"},
    {"Power", KIND_INTEGER, get_record_thousands, METRIC_POWER_MW, 0, "Watts"},
    {"PowerLimit", KIND_INTEGER, get_record_thousands, METRIC_POWER_LIMIT_MW, 0, "Its limit in watts"},
    {"CEClock", KIND_INTEGER, get_record_integer, METRIC_CLOCK_MHZ, 0, "Compute clock in MHz"},
    {"MemoryClock", KIND_INTEGER, get_record_integer, METRIC_MEMORY_CLOCK_MHZ, 0, "Memory clock in MHz"},
    {"SliceOf", KIND_TEXT, get_record_text, METRIC_WHOLE_DEVICE, 0, "The card that it is a MIG slice of"},
    {"SM", KIND_NUMBER(PERCENT, NOT), get_record_micro, METRIC_GPU_SM_PCT_MICRO, 0,
     "Percent of its multiprocessors that were at work"},
    {"Tensor", KIND_NUMBER(PERCENT, NOT), get_record_micro, METRIC_GPU_TENSOR_PCT_MICRO, 0,
     "The same of its tensor cores"},
    {"Double", KIND_NUMBER(PERCENT, NOT), get_record_micro, METRIC_GPU_DOUBLE_PCT_MICRO, 0,
     "The same of its double-precision units"},
    {"Energy", KIND_INTEGER, get_record_thousands, METRIC_GPU_ENERGY_MJ, 0, "Joules since the sample before"},
    {"PcieIn", KIND_COUNT_OF(KIB), get_record_integer, METRIC_PCIE_RECEIVED_KIB_S, 0,
     "KiB a second that it received"},
    {"PcieOut", KIND_COUNT_OF(KIB), get_record_integer, METRIC_PCIE_SENT_KIB_S, 0,
     "KiB a second that it sent"},
    {"Failing", KIND_BOOLEAN, get_record_integer, METRIC_GPU_FAILING, 0, "Its driver has lost it"},
    {"Unattributed", KIND_NUMBER(PERCENT, NOT), get_record_micro, METRIC_UNATTRIBUTED_PCT_MICRO, 0,
     "The part of its use that no job is charged for"},
    {"UnattributedMemory", KIND_COUNT_OF(KIB), get_record_integer, METRIC_UNATTRIBUTED_KIB, 0,
     "The same of its memory, in KiB"},
    {"OrphanedMemory", KIND_COUNT_OF(KIB), get_record_integer, METRIC_ORPHANED_KIB, 0,
     "KiB of that, held for processes that are gone"},
    {0},
};

static const struct field_alias gpu_aliases[] = {
    {"default", "Hostname,Index,Timestamp,Memory,Power"},
    {"more",
     "SliceOf,SM,Tensor,Double,Energy,PcieIn,PcieOut,Failing,Unattributed,UnattributedMemory,OrphanedMemory"},
    {"Default", "default"},
    {"all", "All"},
    {"All",
     "Timestamp,Hostname,Index,UUID,Utilization,Memory,Fan,Temperature,Power,PowerLimit,CEClock,MemoryClock"},
    {0},
};

static bool run_gpu(const struct request *request, GError **error)
{
    static const struct listing listing = {.what = "GPU readings",
                                           .topic = TOPIC_SAMPLES,
                                           .kind = KIND_CARD_SAMPLE,
                                           .needs = NEED_NODE_SAMPLES,
                                           .takes = is_chosen_card};
    return listing_run(request, &listing, error);
}

const struct verb verb_gpu = {
    .name = "gpu",
    .operands = "[LOG...]",
    .summary = "List each GPU's readings",
    .options = (const struct option_spec *const[]){window_options, gpu_options, answer_options,
                                                   source_options, common_options, NULL},
    .fields = &(const struct field_set){.fields = gpu_fields,
                                        .aliases = gpu_aliases,
                                        .own_default = "Hostname,Index,Timestamp,Utilization,SM,Memory,Power",
                                        .json_default = "All,more"},
    .privacy = PRIVACY_MACHINE,
    .run = run_gpu,
};

static const struct field_spec card_fields[] = {
    {"Time", KIND_TEXT, get_record_text, METRIC_TIME_AS_WRITTEN, 0, "When it was described"},
    {"Node", KIND_TEXT, get_record_host, 0, 0, "Its node"},
    {"Index", KIND_INTEGER, get_record_integer, METRIC_INDEX, 0, "Its number there"},
    {"UUID", KIND_TEXT, get_record_text, METRIC_DEVICE, 0, "Its own name"},
    {"Address", KIND_TEXT, get_record_text, METRIC_BUS_ADDRESS, 0, "Its bus address"},
    {"Manufacturer", KIND_TEXT, get_record_text, METRIC_MANUFACTURER, 0, "Its maker"},
    {"Model", KIND_TEXT, get_record_text, METRIC_MODEL, 0, "Its model"},
    {"Architecture", KIND_TEXT, get_record_text, METRIC_ARCHITECTURE, 0, "Its architecture"},
    {"Driver", KIND_TEXT, get_record_text, METRIC_DRIVER, 0, "Its driver's version"},
    {"Firmware", KIND_TEXT, get_record_text, METRIC_FIRMWARE, 0, "Its firmware's version"},
    {"Memory", KIND_COUNT_OF(KIB), get_record_integer, METRIC_MEMORY_KIB, 0, "Its KiB"},
    {"PowerLimit", KIND_INTEGER, get_record_thousands, METRIC_POWER_LIMIT_MW, 0, "Its limit in watts"},
    {"MaxPowerLimit", KIND_INTEGER, get_record_thousands, METRIC_MAX_POWER_LIMIT_MW, 0,
     "The highest that can be set"},
    {"MinPowerLimit", KIND_INTEGER, get_record_thousands, METRIC_MIN_POWER_LIMIT_MW, 0, "The lowest"},
    {"MaxCEClock", KIND_INTEGER, get_record_integer, METRIC_MAX_CLOCK_MHZ, 0,
     "Its highest compute clock in MHz"},
    {"MaxMemoryClock", KIND_INTEGER, get_record_integer, METRIC_MAX_MEMORY_CLOCK_MHZ, 0,
     "Its highest memory clock in MHz"},
    {"SliceOf", KIND_TEXT, get_record_text, METRIC_WHOLE_DEVICE, 0, "The card that it is a MIG slice of"},
    {"HasSM", KIND_BOOLEAN, get_record_integer, METRIC_HAS_SM_FIGURES, 0, "It tells its SM activity"},
    {0},
};

static const struct field_alias card_aliases[] = {
    {"default", "Node,Index,Manufacturer,Model,Memory"},
    {"Default", "default"},
    {"all", "All"},
    {"All", "Time,Node,Index,UUID,Address,Manufacturer,Model,Architecture,Driver,Firmware,Memory,PowerLimit,"
            "MaxPowerLimit,MinPowerLimit,MaxCEClock,MaxMemoryClock"},
    {0},
};

static bool run_card(const struct request *request, GError **error)
{
    static const struct listing listing = {.what = "cards",
                                           .topic = TOPIC_INVENTORY,
                                           .kind = KIND_CARD_INFO,
                                           .needs = NEED_INVENTORY,
                                           .is_by_time = true};
    return listing_run(request, &listing, error);
}

const struct verb verb_card = {
    .name = "card",
    .operands = "[LOG...]",
    .summary = "List the GPUs that nodes have",
    .options = listing_options,
    .fields = &(const struct field_set){.fields = card_fields,
                                        .aliases = card_aliases,
                                        .json_default = "All,SliceOf,HasSM"},
    .privacy = PRIVACY_MACHINE,
    .run = run_card,
};

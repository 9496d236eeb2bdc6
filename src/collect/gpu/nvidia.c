#include "collect/gpu/nvml.h"
#include "collect/gpu/vendor.h"

#include "base/times.h"
#include "model/metric.h"

#include <dlfcn.h>

#include <math.h>

enum {
    MOST_CARDS = 64,
    MOST_ROWS = 4096,
    /* The counters behind GPM are refreshed this often. */
    SHORTEST_GPM_MS = 100,
};

static struct {
#define X(name, parameters) unsigned(*name) parameters;
    NVML_CALLS(X, NV_TYPE)
#undef X
} nvml;

/* The bytes from one row of a list of processes to the next. */
static size_t process_stride;

/* An older library lacks some of the calls. */
#define CALL(name, ...) (nvml.name ? nvml.name(__VA_ARGS__) : (unsigned)NV_NOT_SUPPORTED)

struct board {
    nv_device device; /* NULL if it could not be reached */
    struct card fixed;
    nv_gpm_sample gpm[2]; /* the earlier first; NULL without GPM */
    int64_t gpm_ms;       /* when the earlier was taken, or 0 */
    struct mean busy_pct;
    unsigned long long busy_seen_us;
    GArray *workers; /* struct card_client */
    bool knows_work;
    int64_t polled_ms;
    int64_t energy_mj;
    int64_t reported_ms;
};

static bool is_present(struct sysroot *root, const char *library)
{
    return *library || (root->live && (sysroot_has(root, "proc/driver/nvidia/version") ||
                                       sysroot_has(root, "dev/nvidiactl")));
}

static bool load(const char *path, GError **error)
{
    void *library = dlopen(*path ? path : "libnvidia-ml.so.1", RTLD_NOW);
    if (!library)
        return fail(error, "%s", dlerror());
#define X(name, parameters) *(void **)&nvml.name = dlsym(library, "nvml" #name);
    NVML_CALLS(X, NV_TYPE)
#undef X
    /* The first drivers of series 535 widened the rows and kept the calls' names. The wide rows then got a
     * call of their own. */
    bool has_wide_rows = nvml.DeviceGetComputeRunningProcesses_v3 &&
                         dlsym(library, "nvmlDeviceGetConfComputeMemSizeInfo") &&
                         !dlsym(library, "nvmlDeviceGetRunningProcessDetailList");
    process_stride = has_wide_rows ? sizeof(nv_wide_process) : sizeof(nv_process);
    unsigned result = nvml.Init_v2 ? nvml.Init_v2() : NV_NOT_SUPPORTED;
    return result == NV_SUCCESS || fail(error, "NVML does not start, with error %u", result);
}

/* The number is read only after the call has filled it in. */
static int64_t if_known(unsigned result, const unsigned *number)
{
    return result == NV_SUCCESS ? (int64_t)*number : UNKNOWN;
}

static void name_device(nv_device device, struct card *card)
{
    if (CALL(DeviceGetUUID, device, card->uuid, CARD_TEXT_BYTES) != NV_SUCCESS)
        card->uuid[0] = '\0';
    if (CALL(DeviceGetName, device, card->model, CARD_TEXT_BYTES) != NV_SUCCESS)
        card->model[0] = '\0';
}

static void describe(nv_device device, struct card *card)
{
    static const char *const architectures[] = {"Kepler", "Maxwell", "Pascal", "Volta",    "Turing",
                                                "Ampere", "Ada",     "Hopper", "Blackwell"};
    unsigned number = 0;
    nv_pci pci = {0};
    name_device(device, card);
    (void)CALL(SystemGetDriverVersion, card->driver, CARD_TEXT_BYTES);
    (void)CALL(DeviceGetVbiosVersion, device, card->firmware, CARD_TEXT_BYTES);
    if (CALL(DeviceGetPciInfo_v3, device, &pci) == NV_SUCCESS)
        g_snprintf(card->bus_address, CARD_TEXT_BYTES, "%.*s", (int)sizeof pci.address, pci.address);
    if (CALL(DeviceGetArchitecture, device, &number) == NV_SUCCESS &&
        number - NV_FIRST_ARCHITECTURE < G_N_ELEMENTS(architectures))
        g_strlcpy(card->architecture, architectures[number - NV_FIRST_ARCHITECTURE], CARD_TEXT_BYTES);
    card->minor = if_known(CALL(DeviceGetMinorNumber, device, &number), &number);
    card->figures[CARD_MAX_CLOCK_MHZ] =
        if_known(CALL(DeviceGetMaxClockInfo, device, NV_CLOCK_SM, &number), &number);
    card->figures[CARD_MAX_MEMORY_CLOCK_MHZ] =
        if_known(CALL(DeviceGetMaxClockInfo, device, NV_CLOCK_MEMORY, &number), &number);
}

/* False for a card that is not ours to see, as in a job that was given others. */
static bool reach(struct board *board, unsigned index)
{
    unsigned result = CALL(DeviceGetHandleByIndex_v2, index, &board->device);
    if (result != NV_SUCCESS) {
        board->device = NULL;
        return result != NV_NO_PERMISSION;
    }
    describe(board->device, &board->fixed);
    nv_gpm_support support = {NV_GPM_VERSION, 0};
    board->fixed.has_sm_figures = CALL(GpmQueryDeviceSupport, board->device, &support) == NV_SUCCESS &&
                                  support.is_supported &&
                                  CALL(GpmSampleAlloc, &board->gpm[0]) == NV_SUCCESS &&
                                  CALL(GpmSampleAlloc, &board->gpm[1]) == NV_SUCCESS;
    return true;
}

static unsigned count_boards(GArray *boards)
{
    unsigned count = 0, result = CALL(DeviceGetCount_v2, &count);
    while (result == NV_SUCCESS && boards->len < MIN(count, MOST_CARDS))
        g_array_append_vals(boards,
                            &(struct board){.fixed = card_blank(),
                                            .workers = g_array_new(FALSE, FALSE, sizeof(struct card_client)),
                                            .energy_mj = UNKNOWN},
                            1);
    return result;
}

static void *open_boards(struct sysroot *root, const char *library, GError **error)
{
    (void)root;
    if (!load(library, error))
        return NULL;
    g_autoptr(GArray) boards = g_array_new(FALSE, FALSE, sizeof(struct board));
    unsigned result = count_boards(boards);
    return result == NV_SUCCESS || fail(error, "NVML cannot count the cards, with error %u", result)
               ? g_steal_pointer(&boards)
               : NULL;
}

/* The driver keeps a reading for each fifth of the last 14 seconds. */
static void drain_readings(struct board *board)
{
    static nv_sample samples[MOST_ROWS];
    unsigned type = 0, count = MOST_ROWS;
    unsigned long long seen_us = board->busy_seen_us;
    if (CALL(DeviceGetSamples, board->device, NV_UTILIZATION_SAMPLES, seen_us, &type, &count, samples) !=
        NV_SUCCESS) {
        /* After the clock is set back, nothing would ever be newer. */
        board->busy_seen_us = MIN(seen_us, (unsigned long long)time_now() * 1000);
        return;
    }
    for (const nv_sample *sample = samples; sample < samples + MIN(count, MOST_ROWS); sample++) {
        if (sample->time_us > seen_us && seen_us > 0)
            mean_add(&board->busy_pct, MIN(sample->value.natural, 100));
        board->busy_seen_us = MAX(board->busy_seen_us, sample->time_us);
    }
}

static void drain_work(struct board *board)
{
    static nv_process_use rows[MOST_ROWS];
    unsigned count = MOST_ROWS;
    int64_t now_ms = time_monotonic(),
            span_ms = board->polled_ms ? MAX(1, now_ms - board->polled_ms) : SECOND_MS;
    unsigned result = CALL(DeviceGetProcessUtilization, board->device, rows, &count,
                           (unsigned long long)(time_now() - span_ms) * 1000);
    board->polled_ms = now_ms;
    board->knows_work = result == NV_SUCCESS || result == NV_NOT_FOUND;
    for (unsigned i = 0; result == NV_SUCCESS && i < MIN(count, MOST_ROWS); i++) {
        struct card_client *worker =
            rows[i].pid && rows[i].sm_pct ? card_client_of(board->workers, 0, rows[i].pid) : NULL;
        if (worker)
            worker->work = MAX(0, worker->work) + MIN(rows[i].sm_pct, 100) * span_ms;
    }
}

static void poll_board(struct board *board)
{
    drain_readings(board);
    drain_work(board);
}

static void poll_boards(void *boards)
{
    for (guint i = 0; i < ((GArray *)boards)->len; i++)
        if (g_array_index((GArray *)boards, struct board, i).device)
            poll_board(&g_array_index((GArray *)boards, struct board, i));
}

static void read_gpm(struct board *board, int64_t *figures)
{
    static const struct {
        unsigned id;
        enum card_figure figure;
        double scale, most;
    } wanted[] = {
        {NV_GPM_GRAPHICS, CARD_BUSY_PCT_MICRO, MICRO, 100},
        {NV_GPM_SM, CARD_SM_PCT_MICRO, MICRO, 100},
        {NV_GPM_TENSOR, CARD_TENSOR_PCT_MICRO, MICRO, 100},
        /* Matrix products in double precision run on the tensor cores, where the first of these misses them.
         */
        {NV_GPM_DOUBLE, CARD_DOUBLE_PCT_MICRO, MICRO, 100},
        {NV_GPM_DOUBLE_TENSOR, CARD_DOUBLE_PCT_MICRO, MICRO, 100},
        {NV_GPM_PCIE_SENT, CARD_PCIE_SENT_KIB_S, 1024, 1e9},
        {NV_GPM_PCIE_RECEIVED, CARD_PCIE_RECEIVED_KIB_S, 1024, 1e9},
    };
    static nv_gpm_metrics request;
    int64_t earlier_ms = board->gpm_ms, now_ms = time_monotonic();
    if (!board->fixed.has_sm_figures || (earlier_ms && now_ms - earlier_ms <= SHORTEST_GPM_MS))
        return;
    request.version = NV_GPM_VERSION;
    request.count = G_N_ELEMENTS(wanted);
    request.earlier = board->gpm[0];
    request.later = board->gpm[1];
    for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++)
        request.metrics[i] = (nv_gpm_metric){.id = wanted[i].id};
    /* It fails while a profiler has the counters. */
    board->gpm_ms = CALL(GpmSampleGet, board->device, request.later) == NV_SUCCESS ? now_ms : 0;

    board->gpm[0] = request.later;
    board->gpm[1] = request.earlier;
    if (!earlier_ms || !board->gpm_ms || CALL(GpmMetricsGet, &request) != NV_SUCCESS)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++) {
        double value = request.metrics[i].value + (double)MAX(0, figures[wanted[i].figure]) / wanted[i].scale;
        if (request.metrics[i].result == NV_SUCCESS && value >= 0)
            figures[wanted[i].figure] =
                llround(fmin(value, wanted[i].most) * 100) * (int64_t)wanted[i].scale / 100;
    }
}

/* A card that shares the host's memory has no figures for it. */
static void read_memory(nv_device device, struct card *card)
{
    nv_memory memory = {.version = NV_MEMORY_VERSION};
    nv_old_memory old = {0};
    unsigned result = CALL(DeviceGetMemoryInfo_v2, device, &memory);
    if (result != NV_SUCCESS && result != NV_GPU_IS_LOST &&
        (result = CALL(DeviceGetMemoryInfo, device, &old)) == NV_SUCCESS)
        memory = (nv_memory){.total = old.total, .used = old.used};
    card->is_failing |= result == NV_GPU_IS_LOST || result == NV_RESET_REQUIRED || result == NV_UNKNOWN_ERROR;
    if (result == NV_SUCCESS && memory.total > 0) {
        card->figures[CARD_TOTAL_KIB] = (int64_t)(memory.total / 1024);
        card->figures[CARD_USED_KIB] = (int64_t)(memory.used / 1024);
    }
}

static void read_power(struct board *board, int64_t *figures)
{
    unsigned number = 0;
    unsigned long long total_mj = 0;
    int64_t earlier_mj = board->energy_mj,
            span_ms = board->reported_ms ? time_monotonic() - board->reported_ms : 0;
    board->reported_ms = time_monotonic();
    board->energy_mj = CALL(DeviceGetTotalEnergyConsumption, board->device, &total_mj) == NV_SUCCESS
                           ? (int64_t)(total_mj & INT64_MAX >> 10)
                           : UNKNOWN;
    figures[CARD_POWER_MW] = if_known(CALL(DeviceGetPowerUsage, board->device, &number), &number);
    figures[CARD_POWER_LIMIT_MW] =
        if_known(CALL(DeviceGetPowerManagementLimit, board->device, &number), &number);
    if (span_ms > 0 && earlier_mj != UNKNOWN && board->energy_mj >= earlier_mj) {
        figures[CARD_ENERGY_MJ] = board->energy_mj - earlier_mj;
        /* The counter moves in steps, which would show in a mean over less than this. */
        figures[CARD_POWER_MW] =
            span_ms >= 2 * SECOND_MS ? figures[CARD_ENERGY_MJ] * SECOND_MS / span_ms : figures[CARD_POWER_MW];
    } else if (span_ms > 0 && board->energy_mj == UNKNOWN && figures[CARD_POWER_MW] != UNKNOWN) {
        figures[CARD_ENERGY_MJ] = figures[CARD_POWER_MW] * span_ms / SECOND_MS;
    }
}

static void list_clients(nv_device device, struct card *card, struct gpu_report *report)
{
    static nv_wide_process rows[MOST_ROWS];
    /* The third versions also list the clients of MPS. */
    unsigned (*const lists[])(nv_device, unsigned *, nv_process *) = {
        nvml.DeviceGetComputeRunningProcesses_v3 ? nvml.DeviceGetComputeRunningProcesses_v3
                                                 : nvml.DeviceGetComputeRunningProcesses_v2,
        nvml.DeviceGetGraphicsRunningProcesses_v3 ? nvml.DeviceGetGraphicsRunningProcesses_v3
                                                  : nvml.DeviceGetGraphicsRunningProcesses_v2};
    for (size_t list = 0; list < G_N_ELEMENTS(lists); list++) {
        unsigned count = MOST_ROWS,
                 result = lists[list] ? lists[list](device, &count, &rows->process) : NV_NOT_SUPPORTED;
        card->hides_clients |= list == 0 && result != NV_SUCCESS;
        for (unsigned i = 0; result == NV_SUCCESS && i < MIN(count, MOST_ROWS); i++) {
            nv_process row;
            memcpy(&row, (const char *)rows + i * process_stride, sizeof row);
            struct card_client *client = card_client_of(report->clients, report->cards->len, row.pid);
            client->is_present = true;
            client->kib = MAX(client->kib, row.bytes == ~0ULL ? UNKNOWN : (int64_t)(row.bytes / 1024));
        }
    }
}

static void report_slices(const struct board *board, struct gpu_report *report)
{
    int64_t whole = (int64_t)report->cards->len - 1;
    unsigned count = 0;
    (void)CALL(DeviceGetMaxMigDeviceCount, board->device, &count);
    for (unsigned i = 0; i < MIN(count, MOST_CARDS); i++) {
        nv_device device = NULL;
        struct card slice = card_blank();
        if (CALL(DeviceGetMigDeviceHandleByIndex, board->device, i, &device) != NV_SUCCESS)
            continue;
        slice.whole = whole;
        name_device(device, &slice);
        read_memory(device, &slice);
        list_clients(device, &slice, report);
        g_array_append_val(report->cards, slice);
    }
}

static void report_use(struct board *board, struct card *card, struct gpu_report *report)
{
    int64_t *figures = card->figures;
    guint first_client = report->clients->len;
    poll_board(board);
    int64_t by_readings = mean_take(&board->busy_pct, 100);
    read_gpm(board, figures);
    /* The readings are the figure that people know. Unlike GPM's, it counts copying as work. */
    if (by_readings != UNKNOWN)
        figures[CARD_BUSY_PCT_MICRO] = by_readings * (MICRO / 100);
    nv_utilization moment = {0};
    if (figures[CARD_BUSY_PCT_MICRO] == UNKNOWN &&
        CALL(DeviceGetUtilizationRates, board->device, &moment) == NV_SUCCESS)
        figures[CARD_BUSY_PCT_MICRO] = (int64_t)MIN(moment.gpu, 100) * MICRO;

    list_clients(board->device, card, report);
    for (guint i = first_client; board->knows_work && i < report->clients->len; i++)
        g_array_index(report->clients, struct card_client, i).work = 0;
    for (guint i = 0; i < board->workers->len; i++) {
        const struct card_client *worker = &g_array_index(board->workers, struct card_client, i);
        card_client_of(report->clients, report->cards->len, worker->pid)->work = worker->work;
    }
    g_array_set_size(board->workers, 0);
    /* These two each take 20 ms, and tell only of those. */
    unsigned kib_s = 0;
    if (figures[CARD_PCIE_SENT_KIB_S] == UNKNOWN && report->clients->len > first_client) {
        figures[CARD_PCIE_SENT_KIB_S] =
            if_known(CALL(DeviceGetPcieThroughput, board->device, NV_PCIE_SENT, &kib_s), &kib_s);
        figures[CARD_PCIE_RECEIVED_KIB_S] =
            if_known(CALL(DeviceGetPcieThroughput, board->device, NV_PCIE_RECEIVED, &kib_s), &kib_s);
    }
}

static void report_board(struct board *board, struct gpu_report *report)
{
    struct card card = board->fixed;
    unsigned number = 0, pending = 0;
    card.is_failing = !board->device;
    if (board->device)
        read_memory(board->device, &card);
    if (card.is_failing) {
        g_array_append_val(report->cards, card);
        return;
    }
    bool is_split =
        CALL(DeviceGetMigMode, board->device, &number, &pending) == NV_SUCCESS && number == NV_MIG_ENABLED;
    read_power(board, card.figures);
    card.figures[CARD_TEMPERATURE_C] =
        if_known(CALL(DeviceGetTemperature, board->device, NV_TEMPERATURE_OF_DIE, &number), &number);
    card.figures[CARD_CLOCK_MHZ] =
        if_known(CALL(DeviceGetClockInfo, board->device, NV_CLOCK_SM, &number), &number);
    card.figures[CARD_MEMORY_CLOCK_MHZ] =
        if_known(CALL(DeviceGetClockInfo, board->device, NV_CLOCK_MEMORY, &number), &number);
    card.figures[CARD_FAN_PCT] = if_known(CALL(DeviceGetFanSpeed, board->device, &number), &number);
    card.has_sm_figures &= !is_split;
    if (!is_split)
        report_use(board, &card, report);
    g_array_append_val(report->cards, card);
    if (is_split)
        report_slices(board, report);
}

static void report_boards(void *boards, struct card_descriptors unused, struct gpu_report *report)
{
    (void)unused;
    count_boards(boards);
    for (guint i = 0; i < ((GArray *)boards)->len; i++) {
        struct board *board = &g_array_index((GArray *)boards, struct board, i);
        if (board->device || reach(board, i))
            report_board(board, report);
    }
}

const struct gpu_vendor gpu_nvidia = {
    .manufacturer = "NVIDIA",
    .poll_ms = 10 * SECOND_MS,
    .is_present = is_present,
    .open = open_boards,
    .poll = poll_boards,
    .report = report_boards,
};

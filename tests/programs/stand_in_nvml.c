/*
 * Stands in for NVIDIA's library. It replays, over and over, the script that STAND_IN_NVML names, which it
 * reads anew for each call. tests/e2e/gpu_node.py writes such scripts, and says what their lines are.
 */
#include "collect/gpu/nvml.h"

#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define X(name, parameters) unsigned nvml##name parameters;
NVML_CALLS(X, NV_TYPE)
#undef X

enum {
    MOST_DEVICES = 16,
    MOST_ROWS = 64,
    MOST_READINGS = 512,
    MOST_PROCESSES = 4,
    MEMORY_US = 14000000, /* of the driver's readings */
};

enum column {
    END_US,
    MOMENT,
    GRAPHICS,
    SM,
    TENSOR,
    DOUBLE,
    DOUBLE_TENSOR,
    PCIE_SENT,
    PCIE_RECEIVED,
    POWER_MW,
    TEMPERATURE,
    CLOCK,
    USED,
    PROCESSES
};
enum process_column {
    PID,
    BYTES,
    PCT,
    PROCESS_COLUMNS
};
enum fact {
    WHOLE,
    TOTAL,
    HAS_GPM,
    IS_LOST,
    FACTS
};

struct nv_device_state {
    double facts[FACTS]; /* WHOLE is -1, or the place of a slice's card */
    double rows[MOST_ROWS][PROCESSES + MOST_PROCESSES * PROCESS_COLUMNS];
    double readings[MOST_READINGS][2];
    int row_count, reading_count;
};

struct nv_gpm_state {
    nv_device device;
    double at_us;
};

static struct nv_device_state devices[MOST_DEVICES];
static int device_count;
static double start_us;

static void read_numbers(char *text, double *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        numbers[i] = strtod(text, &text);
}

/* Returns the error that the script has for a call, unless that is to hang or crash. */
static unsigned enter(const char *call)
{
    const char *path = getenv("STAND_IN_NVML");
    FILE *script = path ? fopen(path, "re") : NULL;
    char line[1024], fault[32] = "0";
    nv_device device = devices;
    device_count = 0;
    while (script && fgets(line, sizeof line, script)) {
        char *rest = NULL;
        const char *word = strtok_r(line, " \n", &rest);
        if (strcmp(word, "start") == 0)
            read_numbers(rest, &start_us, 1);
        else if (strcmp(word, "device") == 0)
            read_numbers(rest, (device = memset(&devices[device_count++], 0, sizeof *device))->facts, FACTS);
        else if (strcmp(word, "row") == 0)
            read_numbers(rest, device->rows[device->row_count++], sizeof *device->rows / sizeof(double));
        else if (strcmp(word, "reading") == 0)
            read_numbers(rest, device->readings[device->reading_count++], 2);
        else if (strcmp(word, call + strlen("nvml")) == 0)
            (void)snprintf(fault, sizeof fault, "%s", rest);
    }
    if (!script || fclose(script) != 0 || strcmp(fault, "crash\n") == 0)
        (void)raise(SIGKILL);
    while (strcmp(fault, "hang\n") == 0)
        pause();
    return (unsigned)strtoul(fault, NULL, 10);
}

#define ENTER(device, is_supported)                                                                          \
    do {                                                                                                     \
        unsigned error = enter(__func__);                                                                    \
        if (error || (device)->facts[IS_LOST] != 0 || !(is_supported))                                       \
            return error ? error : (device)->facts[IS_LOST] != 0 ? NV_GPU_IS_LOST : NV_NOT_SUPPORTED;        \
    } while (0)

static double elapsed_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3 - start_us;
}

static double wall_us(void)
{
    struct timeval now;
    gettimeofday(&now, NULL);
    return (double)now.tv_sec * 1e6 + (double)now.tv_usec;
}

static double period_us(nv_device device)
{
    return device->rows[device->row_count - 1][END_US];
}

static long rounds_by(nv_device device, double at_us)
{
    return (long)(at_us / period_us(device));
}

static const double *row_now(nv_device device)
{
    double at_us = elapsed_us();
    int row = 0;
    at_us -= (double)rounds_by(device, at_us) * period_us(device);
    while (row + 1 < device->row_count && device->rows[row][END_US] < at_us)
        row++;
    return device->rows[row];
}

/* Of a column over time, from the start. */
static double integral(nv_device device, int column, double until_us)
{
    double sum = 0, rounds = (double)rounds_by(device, until_us);
    until_us -= rounds * period_us(device);
    for (int row = 0; row < device->row_count; row++) {
        double from_us = row > 0 ? device->rows[row - 1][END_US] : 0, to_us = device->rows[row][END_US];
        double last_part_us = until_us < from_us ? 0 : (until_us < to_us ? until_us : to_us) - from_us;
        sum += device->rows[row][column] * (rounds * (to_us - from_us) + last_part_us);
    }
    return sum;
}

static double mean(nv_device device, int column, double from_us, double to_us)
{
    from_us = from_us < 0 ? 0 : from_us;
    return (integral(device, column, to_us) - integral(device, column, from_us)) / (to_us - from_us);
}

/* The index-th of the cards, or of one's slices. */
static nv_device find(double whole, unsigned index)
{
    for (int i = 0; i < device_count; i++)
        if (devices[i].facts[WHOLE] == whole && index-- == 0)
            return &devices[i];
    return NULL;
}

static bool is_plain(nv_device device)
{
    return device->facts[WHOLE] < 0 && !find((double)(device - devices), 0);
}

unsigned nvmlInit_v2(void)
{
    return enter(__func__);
}

unsigned nvmlDeviceGetCount_v2(unsigned *count)
{
    unsigned error = enter(__func__);
    for (*count = 0; find(-1, *count);)
        ++*count;
    return error;
}

unsigned nvmlDeviceGetHandleByIndex_v2(unsigned index, nv_device *device)
{
    ENTER(*device = find(-1, index), true);
    return NV_SUCCESS;
}

unsigned nvmlDeviceGetUUID(nv_device device, char *text, unsigned room)
{
    ENTER(device, true);
    (void)snprintf(text, room, "%s-%08d", device->facts[WHOLE] < 0 ? "GPU" : "MIG", (int)(device - devices));
    return NV_SUCCESS;
}

unsigned nvmlDeviceGetName(nv_device device, char *text, unsigned room)
{
    ENTER(device, true);
    (void)snprintf(text, room, "NVIDIA H100 80GB HBM3%s", device->facts[WHOLE] < 0 ? "" : " MIG");
    return NV_SUCCESS;
}

#define NUMBER_CALL(name, parameters, value)                                                                 \
    unsigned nvml##name parameters                                                                           \
    {                                                                                                        \
        ENTER(device, true);                                                                                 \
        *number = (unsigned)(value);                                                                         \
        return NV_SUCCESS;                                                                                   \
    }

/* The minor numbers run against the indexes, as they may. */
NUMBER_CALL(DeviceGetMinorNumber, (nv_device device, unsigned *number), MOST_DEVICES - (device - devices))
NUMBER_CALL(DeviceGetArchitecture, (nv_device device, unsigned *number), 9)
NUMBER_CALL(DeviceGetPowerUsage, (nv_device device, unsigned *number), row_now(device)[POWER_MW])
NUMBER_CALL(DeviceGetPowerManagementLimit, (nv_device device, unsigned *number), 700000)
NUMBER_CALL(DeviceGetTemperature, (nv_device device, unsigned sensor, unsigned *number),
            sensor == NV_TEMPERATURE_OF_DIE ? row_now(device)[TEMPERATURE] : 0)
NUMBER_CALL(DeviceGetClockInfo, (nv_device device, unsigned clock, unsigned *number),
            clock == NV_CLOCK_SM ? row_now(device)[CLOCK] : 2619)
NUMBER_CALL(DeviceGetPcieThroughput, (nv_device device, unsigned way, unsigned *number),
            row_now(device)[way == NV_PCIE_SENT ? PCIE_SENT : PCIE_RECEIVED] * 1024)
NUMBER_CALL(DeviceGetMaxMigDeviceCount, (nv_device device, unsigned *number), 7)

unsigned nvmlDeviceGetMigMode(nv_device device, unsigned *current, unsigned *pending)
{
    ENTER(device, true);
    *current = *pending = !is_plain(device);
    return NV_SUCCESS;
}

unsigned nvmlDeviceGetMigDeviceHandleByIndex(nv_device device, unsigned index, nv_device *slice)
{
    ENTER(device, true);
    return (*slice = find((double)(device - devices), index)) ? NV_SUCCESS : NV_NOT_FOUND;
}

unsigned nvmlDeviceGetMemoryInfo_v2(nv_device device, nv_memory *memory)
{
    ENTER(device, device->facts[TOTAL] > 0 && memory->version == NV_MEMORY_VERSION);
    memory->total = (unsigned long long)device->facts[TOTAL];
    memory->used = (unsigned long long)row_now(device)[USED];
    return NV_SUCCESS;
}

unsigned nvmlDeviceGetUtilizationRates(nv_device device, nv_utilization *utilization)
{
    ENTER(device, is_plain(device));
    utilization->gpu = (unsigned)row_now(device)[MOMENT];
    return NV_SUCCESS;
}

unsigned nvmlDeviceGetTotalEnergyConsumption(nv_device device, unsigned long long *mj)
{
    ENTER(device, true);
    *mj = (unsigned long long)(integral(device, POWER_MW, elapsed_us()) / 1e6);
    return NV_SUCCESS;
}

unsigned nvmlDeviceGetSamples(nv_device device, unsigned kind, unsigned long long seen_us, unsigned *type,
                              unsigned *count, nv_sample *samples)
{
    static double wall_at_start_us;
    ENTER(device, is_plain(device) && kind == NV_UTILIZATION_SAMPLES);
    double now_us = elapsed_us();
    unsigned room = *count;
    wall_at_start_us = wall_at_start_us != 0 ? wall_at_start_us : wall_us() - now_us;
    *type = 1;
    *count = 0;
    for (long round = rounds_by(device, now_us - MEMORY_US) - 1; round <= rounds_by(device, now_us);
         round++) {
        for (int i = 0; i < device->reading_count && *count < room; i++) {
            double at_us = (double)round * period_us(device) + device->readings[i][0];
            nv_sample sample = {(unsigned long long)(wall_at_start_us + at_us),
                                {(unsigned)device->readings[i][1]}};
            if (at_us > now_us - MEMORY_US && at_us <= now_us && sample.time_us > seen_us)
                samples[(*count)++] = sample;
        }
    }
    return *count > 0 ? NV_SUCCESS : NV_NOT_FOUND;
}

#ifdef EARLY_535
/* Only its presence matters. */
const char nvmlDeviceGetConfComputeMemSizeInfo = 0;
typedef nv_wide_process process_row;
#else
typedef nv_process process_row;
#endif

unsigned nvmlDeviceGetComputeRunningProcesses_v3(nv_device device, unsigned *count, nv_process *processes)
{
    ENTER(device, true);
    *count = 0;
    const double *first = row_now(device) + PROCESSES;
    /* One with no bytes has ended, and only its work is remembered. */
    for (const double *process = first; process < first + MOST_PROCESSES * PROCESS_COLUMNS;
         process += PROCESS_COLUMNS)
        if (process[PID] > 0 && process[BYTES] != 0)
            *(nv_process *)((process_row *)processes + (*count)++) =
                (nv_process){(unsigned)process[PID],
                             process[BYTES] < 0 ? ~0ULL : (unsigned long long)process[BYTES], ~0U, ~0U};
    return NV_SUCCESS;
}

unsigned nvmlDeviceGetProcessUtilization(nv_device device, nv_process_use *uses, unsigned *count,
                                         unsigned long long since_us)
{
    ENTER(device, is_plain(device));
    double now_us = elapsed_us(), span_us = wall_us() - (double)since_us;
    *count = 0;
    for (int column = PROCESSES; column < PROCESSES + MOST_PROCESSES * PROCESS_COLUMNS;
         column += PROCESS_COLUMNS) {
        double pct = mean(device, column + PCT, now_us - (span_us < MEMORY_US ? span_us : MEMORY_US), now_us);
        if (pct >= 0.5)
            uses[(*count)++] = (nv_process_use){.pid = (unsigned)row_now(device)[column + PID],
                                                .sm_pct = (unsigned)(pct + 0.5)};
    }
    return *count > 0 ? NV_SUCCESS : NV_NOT_FOUND;
}

unsigned nvmlGpmQueryDeviceSupport(nv_device device, nv_gpm_support *support)
{
    ENTER(device, support->version == NV_GPM_VERSION);
    support->is_supported = device->facts[HAS_GPM] != 0;
    return NV_SUCCESS;
}

unsigned nvmlGpmSampleAlloc(nv_gpm_sample *sample)
{
    return (*sample = calloc(1, sizeof **sample)) ? NV_SUCCESS : NV_UNKNOWN_ERROR;
}

unsigned nvmlGpmSampleGet(nv_device device, nv_gpm_sample sample)
{
    ENTER(device, is_plain(device));
    *sample = (struct nv_gpm_state){device, elapsed_us()};
    return NV_SUCCESS;
}

unsigned nvmlGpmMetricsGet(nv_gpm_metrics *request)
{
    static const int columns[] = {
        [NV_GPM_GRAPHICS] = GRAPHICS,           [NV_GPM_SM] = SM,         [NV_GPM_TENSOR] = TENSOR,
        [NV_GPM_DOUBLE_TENSOR] = DOUBLE_TENSOR, [NV_GPM_DOUBLE] = DOUBLE, [NV_GPM_PCIE_SENT] = PCIE_SENT,
        [NV_GPM_PCIE_RECEIVED] = PCIE_RECEIVED};
    nv_device device = request->later->device;
    ENTER(device, request->version == NV_GPM_VERSION && request->earlier->device == device &&
                      request->earlier->at_us < request->later->at_us);
    for (nv_gpm_metric *metric = request->metrics; metric < request->metrics + request->count; metric++) {
        metric->result = NV_SUCCESS;
        metric->value = mean(device, columns[metric->id], request->earlier->at_us, request->later->at_us);
    }
    return NV_SUCCESS;
}

/* The part of NVIDIA's management library that is used. tests/programs/check_nvml.c holds it against their
 * header. */
#pragma once

enum {
    NV_SUCCESS = 0,
    NV_NOT_SUPPORTED = 3,
    NV_NO_PERMISSION = 4,
    NV_NOT_FOUND = 6,

    NV_GPU_IS_LOST = 15,
    NV_RESET_REQUIRED = 16,
    NV_UNKNOWN_ERROR = 999,
};

enum {
    NV_UTILIZATION_SAMPLES = 1,
    NV_CLOCK_SM = 1,
    NV_CLOCK_MEMORY = 2,
    NV_TEMPERATURE_OF_DIE = 0,
    NV_PCIE_SENT = 0,
    NV_PCIE_RECEIVED = 1,
    NV_MIG_ENABLED = 1,
    NV_FIRST_ARCHITECTURE = 2,
    NV_GPM_VERSION = 1,
    NV_MEMORY_VERSION = 0x2000028,
    /* Their array grows from release to release. */
    NV_GPM_ROOM = 1024,
};

enum {
    NV_GPM_GRAPHICS = 1,
    NV_GPM_SM = 2,
    NV_GPM_TENSOR = 5,
    NV_GPM_DOUBLE_TENSOR = 6,
    NV_GPM_DOUBLE = 11,
    NV_GPM_PCIE_SENT = 20,
    NV_GPM_PCIE_RECEIVED = 21,
};

typedef struct nv_device_state *nv_device;
typedef struct nv_gpm_state *nv_gpm_sample;

typedef struct {
    char short_address[16];
    unsigned domain, bus, device, device_id, subsystem_id;
    char address[32];
} nv_pci;

typedef struct {
    unsigned gpu, memory;
} nv_utilization;

typedef struct {
    unsigned long long total, free, used;
} nv_old_memory;

typedef struct {
    unsigned version;
    unsigned long long total, reserved, free, used;
} nv_memory;

typedef struct {
    unsigned pid;
    unsigned long long bytes; /* all ones if it is not known */
    unsigned gpu_instance, compute_instance;
} nv_process;

typedef struct {
    nv_process process;
    unsigned long long protected_bytes;
} nv_wide_process;

typedef struct {
    unsigned pid;
    unsigned long long time_us;
    unsigned sm_pct, memory_pct, encoder_pct, decoder_pct;
} nv_process_use;

typedef struct {
    unsigned long long time_us;
    union {
        unsigned natural;
        double number;
    } value;
} nv_sample;

typedef struct {
    unsigned version, is_supported;
} nv_gpm_support;

typedef struct {
    unsigned id, result;
    double value;
    char *names[3];
} nv_gpm_metric;

typedef struct {
    unsigned version, count;
    nv_gpm_sample earlier, later;
    nv_gpm_metric metrics[NV_GPM_ROOM];
} nv_gpm_metrics;

/* Each is "nvml" and this name, and returns one of the first numbers above. T names one of the types. */
#define NVML_CALLS(X, T)                                                                                     \
    X(Init_v2, (void))                                                                                       \
    X(SystemGetDriverVersion, (char *, unsigned))                                                            \
    X(DeviceGetCount_v2, (unsigned *))                                                                       \
    X(DeviceGetHandleByIndex_v2, (unsigned, T(device) *))                                                    \
    X(DeviceGetUUID, (T(device), char *, unsigned))                                                          \
    X(DeviceGetName, (T(device), char *, unsigned))                                                          \
    X(DeviceGetVbiosVersion, (T(device), char *, unsigned))                                                  \
    X(DeviceGetMinorNumber, (T(device), unsigned *))                                                         \
    X(DeviceGetArchitecture, (T(device), unsigned *))                                                        \
    X(DeviceGetPciInfo_v3, (T(device), T(pci) *))                                                            \
    X(DeviceGetMemoryInfo, (T(device), T(old_memory) *))                                                     \
    X(DeviceGetMemoryInfo_v2, (T(device), T(memory) *))                                                      \
    X(DeviceGetUtilizationRates, (T(device), T(utilization) *))                                              \
    X(DeviceGetSamples, (T(device), unsigned, unsigned long long, unsigned *, unsigned *, T(sample) *))      \
    X(DeviceGetPowerUsage, (T(device), unsigned *))                                                          \
    X(DeviceGetPowerManagementLimit, (T(device), unsigned *))                                                \
    X(DeviceGetTotalEnergyConsumption, (T(device), unsigned long long *))                                    \
    X(DeviceGetTemperature, (T(device), unsigned, unsigned *))                                               \
    X(DeviceGetClockInfo, (T(device), unsigned, unsigned *))                                                 \
    X(DeviceGetMaxClockInfo, (T(device), unsigned, unsigned *))                                              \
    X(DeviceGetFanSpeed, (T(device), unsigned *))                                                            \
    X(DeviceGetPcieThroughput, (T(device), unsigned, unsigned *))                                            \
    X(DeviceGetComputeRunningProcesses_v2, (T(device), unsigned *, T(process) *))                            \
    X(DeviceGetGraphicsRunningProcesses_v2, (T(device), unsigned *, T(process) *))                           \
    X(DeviceGetComputeRunningProcesses_v3, (T(device), unsigned *, T(process) *))                            \
    X(DeviceGetGraphicsRunningProcesses_v3, (T(device), unsigned *, T(process) *))                           \
    X(DeviceGetProcessUtilization, (T(device), T(process_use) *, unsigned *, unsigned long long))            \
    X(DeviceGetMigMode, (T(device), unsigned *, unsigned *))                                                 \
    X(DeviceGetMaxMigDeviceCount, (T(device), unsigned *))                                                   \
    X(DeviceGetMigDeviceHandleByIndex, (T(device), unsigned, T(device) *))                                   \
    X(GpmQueryDeviceSupport, (T(device), T(gpm_support) *))                                                  \
    X(GpmSampleAlloc, (T(gpm_sample) *))                                                                     \
    X(GpmSampleGet, (T(device), T(gpm_sample)))                                                              \
    X(GpmMetricsGet, (T(gpm_metrics) *))

#define NV_TYPE(name) nv_##name

/* Compiles only if our declarations agree with NVIDIA's. A test gives it their header. */
#include "collect/gpu/nvml.h"

#ifdef NVIDIA_HEADER
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include NVIDIA_HEADER

#include <stddef.h>

#define SAME(ours, theirs) _Static_assert((long long)(ours) == (long long)(theirs), #ours)

SAME(NV_SUCCESS, NVML_SUCCESS);
SAME(NV_NOT_SUPPORTED, NVML_ERROR_NOT_SUPPORTED);
SAME(NV_NO_PERMISSION, NVML_ERROR_NO_PERMISSION);
SAME(NV_NOT_FOUND, NVML_ERROR_NOT_FOUND);
SAME(NV_GPU_IS_LOST, NVML_ERROR_GPU_IS_LOST);
SAME(NV_RESET_REQUIRED, NVML_ERROR_RESET_REQUIRED);
SAME(NV_UNKNOWN_ERROR, NVML_ERROR_UNKNOWN);
SAME(NV_UTILIZATION_SAMPLES, NVML_GPU_UTILIZATION_SAMPLES);
SAME(NV_CLOCK_SM, NVML_CLOCK_SM);
SAME(NV_CLOCK_MEMORY, NVML_CLOCK_MEM);
SAME(NV_TEMPERATURE_OF_DIE, NVML_TEMPERATURE_GPU);
SAME(NV_PCIE_SENT, NVML_PCIE_UTIL_TX_BYTES);
SAME(NV_PCIE_RECEIVED, NVML_PCIE_UTIL_RX_BYTES);
SAME(NV_MIG_ENABLED, NVML_DEVICE_MIG_ENABLE);
SAME(NV_FIRST_ARCHITECTURE, NVML_DEVICE_ARCH_KEPLER);
SAME(NV_FIRST_ARCHITECTURE + 7, NVML_DEVICE_ARCH_HOPPER);
SAME(NV_GPM_VERSION, NVML_GPM_METRICS_GET_VERSION);
SAME(NV_GPM_VERSION, NVML_GPM_SUPPORT_VERSION);
SAME(NV_MEMORY_VERSION, nvmlMemory_v2);
SAME(NV_GPM_GRAPHICS, NVML_GPM_METRIC_GRAPHICS_UTIL);
SAME(NV_GPM_SM, NVML_GPM_METRIC_SM_UTIL);
SAME(NV_GPM_TENSOR, NVML_GPM_METRIC_ANY_TENSOR_UTIL);
SAME(NV_GPM_DOUBLE_TENSOR, NVML_GPM_METRIC_DFMA_TENSOR_UTIL);
SAME(NV_GPM_DOUBLE, NVML_GPM_METRIC_FP64_UTIL);
SAME(NV_GPM_PCIE_SENT, NVML_GPM_METRIC_PCIE_TX_PER_SEC);
SAME(NV_GPM_PCIE_RECEIVED, NVML_GPM_METRIC_PCIE_RX_PER_SEC);

typedef nvmlDevice_t their_device;
typedef nvmlGpmSample_t their_gpm_sample;
typedef nvmlPciInfo_t their_pci;
typedef nvmlUtilization_t their_utilization;
typedef nvmlMemory_t their_old_memory;
typedef nvmlMemory_v2_t their_memory;
typedef nvmlProcessInfo_t their_process;
typedef nvmlProcessUtilizationSample_t their_process_use;
typedef nvmlSample_t their_sample;
typedef nvmlGpmSupport_t their_gpm_support;
typedef nvmlGpmMetric_t their_gpm_metric;
typedef nvmlGpmMetricsGet_t their_gpm_metrics;

#define SAME_PLACE(type, ours, theirs) SAME(offsetof(nv_##type, ours), offsetof(their_##type, theirs))
#define SAME_FIELD(type, ours, theirs)                                                                       \
    SAME_PLACE(type, ours, theirs);                                                                          \
    SAME(sizeof(nv_##type), sizeof(their_##type));                                                           \
    SAME(sizeof((nv_##type *)0)->ours, sizeof((their_##type *)0)->theirs)

SAME_FIELD(pci, address, busId);
SAME_FIELD(utilization, gpu, gpu);
SAME_FIELD(old_memory, total, total);
SAME_FIELD(old_memory, used, used);
SAME_FIELD(memory, version, version);
SAME_FIELD(memory, total, total);
SAME_FIELD(memory, used, used);
SAME_FIELD(process, pid, pid);
SAME_FIELD(process, bytes, usedGpuMemory);
SAME_FIELD(process_use, pid, pid);
SAME_FIELD(process_use, sm_pct, smUtil);
SAME_FIELD(sample, time_us, timeStamp);
SAME_FIELD(sample, value.natural, sampleValue.uiVal);
SAME_FIELD(gpm_support, version, version);
SAME_FIELD(gpm_support, is_supported, isSupportedDevice);
SAME_FIELD(gpm_metric, id, metricId);
SAME_FIELD(gpm_metric, result, nvmlReturn);
SAME_FIELD(gpm_metric, value, value);
SAME_PLACE(gpm_metrics, count, numMetrics);
SAME_PLACE(gpm_metrics, earlier, sample1);
SAME_PLACE(gpm_metrics, later, sample2);
SAME_PLACE(gpm_metrics, metrics, metrics);
_Static_assert(sizeof(nv_gpm_metrics) >= sizeof(their_gpm_metrics), "room for their metrics");

#define THEIR_TYPE(name) their_##name
#define X(name, parameters)                                                                                  \
    _Static_assert(__builtin_types_compatible_p(__typeof__(nvml##name), nvmlReturn_t parameters), #name);
NVML_CALLS(X, THEIR_TYPE)
#endif

/* The kinds of record and their metrics. Every number here is stored on disk: add, and never change. */
#pragma once

#include <stdint.h>

/* A reading that does not exist. */
#define UNKNOWN INT64_MIN

enum record_kind {
    KIND_NODE_INFO = 1,
    KIND_CARD_INFO = 2,
    KIND_NODE_SAMPLE = 3,
    KIND_CORE_SAMPLE = 4,
    KIND_PROCESS_SAMPLE = 5,
    KIND_CARD_SAMPLE = 6,
    KIND_DISK_SAMPLE = 7,
    KIND_ALLOCATION = 8,
    KIND_NODE_STATE = 9,
    KIND_PARTITION = 10,
    KIND_CONFIGURATION = 11,
    KIND_CLUSTER_ALIASES = 12,
    KIND_RUN = 13,
    KIND_JOB_SAMPLE = 14,
    KIND_FILE = 15,
    KIND_SITE_METRIC = 16,
    KIND_WATCH = 17,
    KIND_CARD_USE = 18,
    KIND_TRAFFIC = 19,
    KIND_FLOW = 20,
    KIND_ADDRESS = 21,
    KIND_QUEUE = 22,
    KIND_NODE_TYPE = 23,
    KIND_USE = 24,
    KIND_SETUP = 25,
    KIND_BUILD = 26,
    KIND_PACKAGE = 27,
    KIND_MODULE_MAP = 28,
};

/* Keys name a series. Values are the series' readings at one time. */
enum metric_shape {
    VALUE_NUMBER_SHAPE = 0,
    VALUE_TEXT_SHAPE = 1,
    KEY_NUMBER_SHAPE = 2,
    KEY_TEXT_SHAPE = 3,
};

/*
 * id, name, shape. docs/format.md says what each one means. "MICRO" is millionths, and a percentage
 * is of one core or card.
 */
#define METRICS(X)                                                                                           \
    X(1, VERSION, VALUE_NUMBER)                                                                              \
    /* Who a process is */                                                                                   \
    X(2, SCHEDULER, KEY_TEXT)                                                                                \
    X(3, JOB, KEY_NUMBER)                                                                                    \
    X(4, SONAR_EPOCH, KEY_NUMBER)                                                                            \
    X(5, BOOT_ID, KEY_TEXT)                                                                                  \
    X(6, JOB_BIRTH_MS, KEY_NUMBER)                                                                           \
    X(7, PID, KEY_NUMBER)                                                                                    \
    X(8, BIRTH_MS, KEY_NUMBER)                                                                               \
    X(9, COMMAND, KEY_TEXT)                                                                                  \
    X(10, USER, KEY_TEXT)                                                                                    \
    X(11, UID, KEY_NUMBER)                                                                                   \
    X(12, PARENT_PID, KEY_NUMBER)                                                                            \
    X(13, STARTED_AT_MS, KEY_NUMBER)                                                                         \
    X(14, RUN_ROOT, KEY_NUMBER)                                                                              \
    X(15, RUN_BIRTH_MS, KEY_NUMBER)                                                                          \
    X(16, RECORDED_BY, KEY_NUMBER)                                                                           \
    X(17, SONAR_VERSION, KEY_TEXT)                                                                           \
    X(18, RUN_CALLERS, KEY_TEXT)                                                                             \
    X(19, SEQUENCE, KEY_NUMBER)                                                                              \
    /* What it used */                                                                                       \
    X(20, CPU_MS, VALUE_NUMBER)                                                                              \
    X(21, CHILD_CPU_MS, VALUE_NUMBER)                                                                        \
    X(22, CHILD_CPU_SEEN_MS, VALUE_NUMBER)                                                                   \
    X(23, VIRTUAL_KIB, VALUE_NUMBER)                                                                         \
    X(24, RESIDENT_KIB, VALUE_NUMBER)                                                                        \
    X(25, SHARED_KIB, VALUE_NUMBER)                                                                          \
    X(26, PEAK_RESIDENT_KIB, VALUE_NUMBER)                                                                   \
    X(27, THREADS, VALUE_NUMBER)                                                                             \
    X(28, STATE, VALUE_NUMBER)                                                                               \
    X(29, READ_BYTES, VALUE_NUMBER)                                                                          \
    X(30, READ_SEEN_BYTES, VALUE_NUMBER)                                                                     \
    X(31, WRITTEN_BYTES, VALUE_NUMBER)                                                                       \
    X(32, WRITTEN_SEEN_BYTES, VALUE_NUMBER)                                                                  \
    X(33, CANCELLED_BYTES, VALUE_NUMBER)                                                                     \
    X(34, WAIT_STATUS, VALUE_NUMBER)                                                                         \
    X(35, CPU_LIFE_PCT_MICRO, VALUE_NUMBER)                                                                  \
    X(36, CPU_MOMENT_PCT_MICRO, VALUE_NUMBER)                                                                \
    X(37, ROLLED_UP, VALUE_NUMBER)                                                                           \
    X(38, IN_CONTAINER, VALUE_NUMBER)                                                                        \
    X(39, GPU_SET, VALUE_NUMBER)                                                                             \
    X(40, GPU_PCT_MICRO, VALUE_NUMBER)                                                                       \
    X(41, GPU_MEMORY_PCT_MICRO, VALUE_NUMBER)                                                                \
    X(42, GPU_KIB, VALUE_NUMBER)                                                                             \
    X(43, GPU_FAILING, VALUE_NUMBER)                                                                         \
    X(44, FIRST_SIGHT, VALUE_NUMBER)                                                                         \
    X(45, PROPORTIONAL_KIB, VALUE_NUMBER)                                                                    \
    /* A node's description */                                                                               \
    X(50, CORES, VALUE_NUMBER)                                                                               \
    X(51, MEMORY_KIB, VALUE_NUMBER)                                                                          \
    X(52, SOCKETS, VALUE_NUMBER)                                                                             \
    X(53, CORES_PER_SOCKET, VALUE_NUMBER)                                                                    \
    X(54, THREADS_PER_CORE, VALUE_NUMBER)                                                                    \
    X(55, NUMA_NODES, VALUE_NUMBER)                                                                          \
    X(56, CPU_MODEL, VALUE_TEXT)                                                                             \
    X(57, OS_NAME, VALUE_TEXT)                                                                               \
    X(58, OS_RELEASE, VALUE_TEXT)                                                                            \
    X(59, ARCHITECTURE, VALUE_TEXT)                                                                          \
    X(60, NUMA_DISTANCES, VALUE_TEXT)                                                                        \
    X(61, TOPOLOGY_SVG, VALUE_TEXT)                                                                          \
    X(62, TOPOLOGY_TEXT, VALUE_TEXT)                                                                         \
    X(63, TIME_AS_WRITTEN, VALUE_TEXT)                                                                       \
    /* A node's state */                                                                                     \
    X(70, BOOTED_AT_MS, VALUE_NUMBER)                                                                        \
    X(71, USED_MEMORY_KIB, VALUE_NUMBER)                                                                     \
    X(72, LOAD1_MICRO, VALUE_NUMBER)                                                                         \
    X(73, LOAD5_MICRO, VALUE_NUMBER)                                                                         \
    X(74, LOAD15_MICRO, VALUE_NUMBER)                                                                        \
    X(75, RUNNABLE_TASKS, VALUE_NUMBER)                                                                      \
    X(76, EXISTING_TASKS, VALUE_NUMBER)                                                                      \
    X(77, INTERVAL_MS, VALUE_NUMBER)                                                                         \
    /* A core, card or disk */                                                                               \
    X(80, INDEX, KEY_NUMBER)                                                                                 \
    X(81, DEVICE, KEY_TEXT)                                                                                  \
    X(82, MANUFACTURER, VALUE_TEXT)                                                                          \
    X(83, MODEL, VALUE_TEXT)                                                                                 \
    X(84, BUS_ADDRESS, VALUE_TEXT)                                                                           \
    X(85, DRIVER, VALUE_TEXT)                                                                                \
    X(86, FIRMWARE, VALUE_TEXT)                                                                              \
    X(87, POWER_LIMIT_MW, VALUE_NUMBER)                                                                      \
    X(88, MAX_POWER_LIMIT_MW, VALUE_NUMBER)                                                                  \
    X(89, MIN_POWER_LIMIT_MW, VALUE_NUMBER)                                                                  \
    X(90, MAX_CLOCK_MHZ, VALUE_NUMBER)                                                                       \
    X(91, MAX_MEMORY_CLOCK_MHZ, VALUE_NUMBER)                                                                \
    X(92, FAN_PCT, VALUE_NUMBER)                                                                             \
    X(93, COMPUTE_MODE, VALUE_TEXT)                                                                          \
    X(94, PERFORMANCE_STATE, VALUE_NUMBER)                                                                   \
    X(95, TEMPERATURE_C, VALUE_NUMBER)                                                                       \
    X(96, POWER_MW, VALUE_NUMBER)                                                                            \
    X(97, CLOCK_MHZ, VALUE_NUMBER)                                                                           \
    X(98, MEMORY_CLOCK_MHZ, VALUE_NUMBER)                                                                    \
    X(100, DEVICE_MAJOR, KEY_NUMBER)                                                                         \
    X(101, DEVICE_MINOR, KEY_NUMBER)                                                                         \
    /* The counters of /proc/diskstats, in its order */                                                      \
    X(102, DISK_READS, VALUE_NUMBER)                                                                         \
    X(103, DISK_READS_MERGED, VALUE_NUMBER)                                                                  \
    X(104, DISK_SECTORS_READ, VALUE_NUMBER)                                                                  \
    X(105, DISK_READING_MS, VALUE_NUMBER)                                                                    \
    X(106, DISK_WRITES, VALUE_NUMBER)                                                                        \
    X(107, DISK_WRITES_MERGED, VALUE_NUMBER)                                                                 \
    X(108, DISK_SECTORS_WRITTEN, VALUE_NUMBER)                                                               \
    X(109, DISK_WRITING_MS, VALUE_NUMBER)                                                                    \
    X(110, DISK_IN_PROGRESS, VALUE_NUMBER)                                                                   \
    X(111, DISK_BUSY_MS, VALUE_NUMBER)                                                                       \
    X(112, DISK_WEIGHTED_MS, VALUE_NUMBER)                                                                   \
    X(113, DISK_DISCARDS, VALUE_NUMBER)                                                                      \
    X(114, DISK_DISCARDS_MERGED, VALUE_NUMBER)                                                               \
    X(115, DISK_SECTORS_DISCARDED, VALUE_NUMBER)                                                             \
    X(116, DISK_DISCARDING_MS, VALUE_NUMBER)                                                                 \
    X(117, DISK_FLUSHES, VALUE_NUMBER)                                                                       \
    X(118, DISK_FLUSHING_MS, VALUE_NUMBER)                                                                   \
    /* A cluster */                                                                                          \
    X(120, NODE_STATES, VALUE_TEXT)                                                                          \
    X(121, DOCUMENT, VALUE_TEXT)                                                                             \
    /* A scheduler's account of a job or step */                                                             \
    X(129, JOB_STEP, KEY_TEXT)                                                                               \
    X(130, JOB_STATE, VALUE_TEXT)                                                                            \
    X(131, JOB_NAME, VALUE_TEXT)                                                                             \
    X(132, ACCOUNT, VALUE_TEXT)                                                                              \
    X(133, PARTITION, VALUE_TEXT)                                                                            \
    X(134, RESERVATION, VALUE_TEXT)                                                                          \
    X(135, LAYOUT, VALUE_TEXT)                                                                               \
    X(136, NODE_LIST, VALUE_TEXT)                                                                            \
    X(137, REQUESTED_TRES, VALUE_TEXT)                                                                       \
    X(138, ALLOCATED_TRES, VALUE_TEXT)                                                                       \
    X(139, ARRAY_JOB, VALUE_NUMBER)                                                                          \
    X(140, ARRAY_TASK, VALUE_NUMBER)                                                                         \
    X(141, HET_JOB, VALUE_NUMBER)                                                                            \
    X(142, HET_OFFSET, VALUE_NUMBER)                                                                         \
    X(143, SUBMITTED_AT_MS, VALUE_NUMBER)                                                                    \
    X(144, BEGAN_AT_MS, VALUE_NUMBER)                                                                        \
    X(145, ENDED_AT_MS, VALUE_NUMBER)                                                                        \
    X(146, TIME_LIMIT_MS, VALUE_NUMBER)                                                                      \
    X(147, PRIORITY, VALUE_NUMBER)                                                                           \
    X(148, SUSPENDED_MS, VALUE_NUMBER)                                                                       \
    X(149, EXIT_CODE, VALUE_NUMBER)                                                                          \
    X(150, EXIT_SIGNAL, VALUE_NUMBER)                                                                        \
    X(151, REQUESTED_CPUS, VALUE_NUMBER)                                                                     \
    X(152, REQUESTED_NODES, VALUE_NUMBER)                                                                    \
    X(153, REQUESTED_KIB, VALUE_NUMBER)                                                                      \
    X(154, ELAPSED_MS, VALUE_NUMBER)                                                                         \
    X(155, USER_CPU_MS, VALUE_NUMBER)                                                                        \
    X(156, SYSTEM_CPU_MS, VALUE_NUMBER)                                                                      \
    X(157, AVERAGE_CPU_MS, VALUE_NUMBER)                                                                     \
    X(158, MIN_CPU_MS, VALUE_NUMBER)                                                                         \
    X(159, MAX_RESIDENT_KIB, VALUE_NUMBER)                                                                   \
    X(160, AVERAGE_RESIDENT_KIB, VALUE_NUMBER)                                                               \
    X(161, MAX_VIRTUAL_KIB, VALUE_NUMBER)                                                                    \
    X(162, AVERAGE_VIRTUAL_KIB, VALUE_NUMBER)                                                                \
    X(163, AVERAGE_READ_KIB, VALUE_NUMBER)                                                                   \
    X(164, AVERAGE_WRITTEN_KIB, VALUE_NUMBER)                                                                \
    X(165, REPORTED_AT_MS, VALUE_NUMBER)                                                                     \
    /* More of who a process is */                                                                           \
    X(170, JOB_LABEL, KEY_TEXT)                                                                              \
    X(171, JOB_TASK, KEY_NUMBER)                                                                             \
    X(172, THREAD_ID, KEY_NUMBER)                                                                            \
    X(173, PATH, KEY_TEXT)                                                                                   \
    /* More of what it used */                                                                               \
    X(174, MINOR_FAULTS, VALUE_NUMBER)                                                                       \
    X(175, MAJOR_FAULTS, VALUE_NUMBER)                                                                       \
    X(176, VOLUNTARY_SWITCHES, VALUE_NUMBER)                                                                 \
    X(177, FORCED_SWITCHES, VALUE_NUMBER)                                                                    \
    X(178, ALLOWED_CPUS, VALUE_NUMBER)                                                                       \
    X(179, ALLOWED_CPU_LIST, VALUE_TEXT)                                                                     \
    X(180, SWAP_KIB, VALUE_NUMBER)                                                                           \
    X(181, OOM_SCORE, VALUE_NUMBER)                                                                          \
    X(182, OPEN_FILES, VALUE_NUMBER)                                                                         \
    X(183, SYSTEM_CALL, VALUE_TEXT)                                                                          \
    /* Of processes that are added up */                                                                     \
    X(184, JOINED, VALUE_NUMBER)                                                                             \
    X(185, FAILED, VALUE_NUMBER)                                                                             \
    X(186, LEAST_CPU_MS, VALUE_NUMBER)                                                                       \
    X(187, MOST_CPU_MS, VALUE_NUMBER)                                                                        \
    X(188, LEAST_RESIDENT_KIB, VALUE_NUMBER)                                                                 \
    X(189, MOST_RESIDENT_KIB, VALUE_NUMBER)                                                                  \
    /* Of a run */                                                                                           \
    X(190, PROGRAM, VALUE_TEXT)                                                                              \
    X(191, GID, VALUE_NUMBER)                                                                                \
    X(192, ELAPSED_US, VALUE_NUMBER)                                                                         \
    X(193, CPU_US, VALUE_NUMBER)                                                                             \
    X(194, IS_RUNNING, VALUE_NUMBER)                                                                         \
    X(195, ARGUMENTS, VALUE_TEXT)                                                                            \
    X(196, ENVIRONMENT, VALUE_TEXT)                                                                          \
    X(197, FILE_STATE, VALUE_TEXT)                                                                           \
    /* Of a job's cgroup */                                                                                  \
    X(198, CACHE_KIB, VALUE_NUMBER)                                                                          \
    X(199, KERNEL_PEAK_KIB, VALUE_NUMBER)                                                                    \
    X(200, MEMORY_LIMIT_KIB, VALUE_NUMBER)                                                                   \
    X(201, CPU_LIMIT_MICRO, VALUE_NUMBER)                                                                    \
    X(202, OOM_KILLS, VALUE_NUMBER)                                                                          \
    /* Of the recording itself, and of the site */                                                           \
    X(203, EVENT_SOURCES, VALUE_TEXT)                                                                        \
    X(204, LOST_EVENTS, VALUE_NUMBER)                                                                        \
    X(205, DROPPED_BLOCKS, VALUE_NUMBER)                                                                     \
    X(206, UNANSWERED_READS, VALUE_NUMBER)                                                                   \
    X(207, UNMAPPED_PROCESSES, VALUE_NUMBER)                                                                 \
    X(208, READING_MICRO, VALUE_NUMBER)                                                                      \
    /* More of cards */                                                                                      \
    X(209, GPU_SM_PCT_MICRO, VALUE_NUMBER)                                                                   \
    X(210, GPU_TENSOR_PCT_MICRO, VALUE_NUMBER)                                                               \
    X(211, GPU_DOUBLE_PCT_MICRO, VALUE_NUMBER)                                                               \
    X(212, GPU_ENERGY_MJ, VALUE_NUMBER)                                                                      \
    X(213, PCIE_SENT_KIB_S, VALUE_NUMBER)                                                                    \
    X(214, PCIE_RECEIVED_KIB_S, VALUE_NUMBER)                                                                \
    X(215, WHOLE_DEVICE, KEY_TEXT)                                                                           \
    X(216, UNATTRIBUTED_KIB, VALUE_NUMBER)                                                                   \
    X(217, UNATTRIBUTED_PCT_MICRO, VALUE_NUMBER)                                                             \
    X(218, ORPHANED_KIB, VALUE_NUMBER)                                                                       \
    X(219, CARD_PCT_MICRO, VALUE_NUMBER)                                                                     \
    X(220, IS_SHARED, VALUE_NUMBER)                                                                          \
    X(221, IS_OPENED, VALUE_NUMBER)                                                                          \
    X(222, IS_GIVEN, VALUE_NUMBER)                                                                           \
    X(223, HAS_SM_FIGURES, VALUE_NUMBER)                                                                     \
    X(224, GPU_FAILURES, VALUE_NUMBER)                                                                       \
    X(225, GPU_FAILURE, VALUE_TEXT)                                                                          \
    /* Networks, storage and energy */                                                                       \
    X(226, CPU_ENERGY_MJ, VALUE_NUMBER)                                                                      \
    X(227, SENT_BYTES, VALUE_NUMBER)                                                                         \
    X(228, RECEIVED_BYTES, VALUE_NUMBER)                                                                     \
    X(229, USES_VERBS, VALUE_NUMBER)                                                                         \
    X(230, PEER, KEY_TEXT)                                                                                   \
    X(231, DEVICE_CLASS, KEY_TEXT)                                                                           \
    X(232, SPEED_MBIT_S, VALUE_NUMBER)                                                                       \
    X(233, USED_KIB, VALUE_NUMBER)                                                                           \
    X(234, SIZE_KIB, VALUE_NUMBER)                                                                           \
    X(235, UPTIME_MS, VALUE_NUMBER)                                                                          \
    X(236, TRACES_TCP, VALUE_NUMBER)                                                                         \
    /* More of the scheduler's */                                                                            \
    X(240, TOTAL_CPU_MS, VALUE_NUMBER)                                                                       \
    X(241, TASKS, VALUE_NUMBER)                                                                              \
    X(242, TASKS_RESIDENT_KIB, VALUE_NUMBER)                                                                 \
    X(243, QOS, VALUE_TEXT)                                                                                  \
    X(244, SLUID, VALUE_NUMBER)                                                                              \
    X(245, NODES, VALUE_NUMBER)                                                                              \
    X(246, ALLOCATED_CPUS, VALUE_NUMBER)                                                                     \
    X(247, FREE_CPUS, VALUE_NUMBER)                                                                          \
    X(248, GPUS, VALUE_NUMBER)                                                                               \
    X(249, ALLOCATED_GPUS, VALUE_NUMBER)                                                                     \
    X(250, FREE_GPUS, VALUE_NUMBER)                                                                          \
    X(251, PENDING_JOBS, VALUE_NUMBER)                                                                       \
    X(252, RUNNING_JOBS, VALUE_NUMBER)                                                                       \
    X(253, TASKS_CPU_MS, VALUE_NUMBER)                                                                       \
    /* Software */                                                                                           \
    X(260, SETUP, KEY_TEXT)                                                                                  \
    X(261, PROGRAM_NAME, VALUE_TEXT)                                                                         \
    X(262, SCRIPT, VALUE_TEXT)                                                                               \
    X(263, BINARY_ID, VALUE_TEXT)                                                                            \
    X(264, BUILD_ID, VALUE_TEXT)                                                                             \
    X(265, COMPILER, VALUE_TEXT)                                                                             \
    X(266, LANGUAGE, VALUE_TEXT)                                                                             \
    X(267, BUILDER, VALUE_TEXT)                                                                              \
    X(268, CONTAINER, VALUE_TEXT)                                                                            \
    X(269, FILE_SYSTEM, VALUE_TEXT)                                                                          \
    X(270, LIBRARIES, VALUE_TEXT)                                                                            \
    X(271, PACKAGES, VALUE_TEXT)                                                                             \
    X(272, MODULES, VALUE_TEXT)                                                                              \
    X(273, FUNCTIONS, VALUE_TEXT)                                                                            \
    X(274, DIRECTORY, VALUE_TEXT)                                                                            \
    X(275, PROCESSES, VALUE_NUMBER)                                                                          \
    X(276, HELD_US, VALUE_NUMBER)                                                                            \
    X(277, ALIVE_US, VALUE_NUMBER)                                                                           \
    X(278, BOOKED_CPU_US, VALUE_NUMBER)                                                                      \
    X(279, UNREAD_US, VALUE_NUMBER)                                                                          \
    X(280, GPU_US, VALUE_NUMBER)                                                                             \
    X(281, WEIGHT_MICRO, VALUE_NUMBER)                                                                       \
    X(282, REFUSED_NOTES, VALUE_NUMBER)

/*
 * A metric is its id times four plus its shape, so that a program can merge the columns of metrics
 * that it has never heard of.
 */
#define METRIC_SHAPES 4
#define METRIC_MAX (1 << 20)

enum metric {
    METRIC_NONE = 0,
#define X(id, name, shape) METRIC_##name = (id)*METRIC_SHAPES + shape##_SHAPE,
    METRICS(X)
#undef X
};

#define metric_is_key(metric) (((metric)&KEY_NUMBER_SHAPE) != 0)
#define metric_is_text(metric) (((metric)&VALUE_TEXT_SHAPE) != 0)

/* METRIC_GPU_SET has a bit for each card below this index, or is GPU_SET_UNNAMED. */
#define GPU_SET_SIZE 63
/* Some card is in use, and the driver does not say which. All bits are set, so unions keep it. */
#define GPU_SET_UNNAMED INT64_C(-1)

/* A sample of Sonar's without processes is kept as its CSV has it: as a record of this user and command. */
#define SONAR_HEARTBEAT_USER "_sonar_"
#define SONAR_HEARTBEAT_COMMAND "_heartbeat_"

/* The command of the sum that holds what a job's cgroup counted and no process explains. */
#define UNATTRIBUTED_COMMAND "(unattributed)"

/* The values of METRIC_DEVICE_CLASS. */
#define FLOW_ETHERNET "ethernet"
#define FLOW_IPOIB "ipoib"
#define FLOW_INFINIBAND "infiniband"
#define FLOW_RDMA "rdma"
#define FLOW_DISK "disk"
#define FLOW_NFS "nfs"
#define FLOW_LUSTRE "lustre"
#define FLOW_ENERGY "energy"
#define FLOW_SCRATCH "scratch"

/* The METRIC_PEER of a job's traffic with more peers than a sample has room for. */
#define OTHER_PEERS "others"

/* METRIC_RUN_CALLERS has at most this many pids. */
#define MAX_RUN_CALLERS 12

/* The name in the table above, or NULL for a metric of a later release. */
const char *metric_name(enum metric metric);

/* simulate: write the Sonar data directory of an imaginary cluster.
 *
 * The run has two stages. Planning decides every job and outage. Sampling then
 * walks each node through time and prints what Sonar would have seen there.
 *
 * The model uses integers only, and no expression draws two random numbers, so
 * the output depends on the flags alone. Printing never draws a random number,
 * so both formats describe the same cluster.
 */
#pragma once

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

typedef long long i64;
typedef unsigned long long u64;

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))
#define CLUSTER "sim.example.org"
#define SONAR_CSV_VERSION "0.14.0"
#define SONAR_JSON_VERSION "0.18.0"
#define SONAR_EPOCH_BASE 1577836800LL /* Sonar counts boot epochs from 2020. */

enum {
    MINUTE = 60,
    HOUR = 3600,
    DAY = 86400
};
enum {
    MIB = 1024,
    GIB = 1024 * 1024
}; /* All memory is counted in KiB. */

enum {
    CORES = 64,
    SLOTS = 4, /* Slurm hands out quarter nodes. */
    SLOT_CORES = CORES / SLOTS,
    SLURM_NODE_GIB = 256,
    SLOT_GIB = 60,
    GPU_NODE_GIB = 512,
    CARDS = 4,
    SMALL_CARD_GIB = 24,
    LARGE_CARD_GIB = 80,
    GPU_GROUP = 4, /* GPU nodes come in fours; the last has the large cards. */
    ISLAND_NODES = 56,
    MAX_JOB_NODES = 16,
    MAX_PROCESSES = 512,
};

#define APPEND(list, item)                                                                                   \
    ((list).items = grow((list).items, (list).count, sizeof *(list).items),                                  \
     (list).items[(list).count++] = (item))

/* A short string that can be returned by value. */
typedef struct {
    char s[64];
} Text;

typedef struct {
    i64 start, end;
} Span;
typedef struct {
    Span *items;
    int count;
} Spans;

typedef enum {
    MEMORY_STEADY,
    MEMORY_DRIFTING,
    MEMORY_CHURNING
} MemoryHabit;

typedef struct {
    int id, user;
    const char *command;
    Span span;
    int nodes[MAX_JOB_NODES], node_count;
    int ranks, threads; /* Processes per node, and busy threads in each. */
    int busy, unrest;   /* Mean and largest swing of a thread's load, per mille. */
    i64 rank_kib;       /* Resident memory that each process settles at. */
    MemoryHabit habit;
    unsigned cards; /* Bit set of cards; the first process holds them. */
    int card_busy;  /* Percent. */
    i64 card_kib;   /* Per card. */
    bool defunct;

    /* Slurm jobs only. */
    int first_slot, slots, array_id, array_task;
    i64 submitted, time_limit;
    const char *state;
    i64 used_cpu_ms, peak_rank_kib; /* Gathered while sampling. */
} Job;

typedef struct {
    char name[16];
    int card_gib; /* Zero on Slurm nodes, which have no cards. */
    Spans outages, planted, card_planted[CARDS];
    i64 slot_free_at[SLOTS];
    struct {
        int *items;
        int count;
    } jobs;
} Node;

/* One entry of truth.json. Its jobs are consecutive in the job list. */
typedef struct {
    const char *kind, *story;
    bool guilty;
    int first_job, job_count;
} Verdict;

typedef struct {
    Job *job;
    int rank; /* LAUNCHER for the idle shell above the workers. */
    int pid, ppid;
    i64 updated, cpu_ms, load; /* Load is per mille of one core, just now. */
    i64 settled_kib, resident_kib, virtual_kib, read_kib, written_kib;
    i64 card_busy[CARDS], card_kib;
} Process;

enum {
    LAUNCHER = -1
};

typedef struct {
    i64 busy, kib, celsius, watts, mhz;
} Card;

/* One node at one moment. The processes of a job are adjacent. */
typedef struct {
    const Node *node;
    i64 now, boot, core_ms[CORES], used_kib, load_average[3];
    Card cards[CARDS];
    Process processes[MAX_PROCESSES];
    int process_count, next_pid;
} Machine;

typedef struct {
    i64 seed, nodes, days, interval;
    const char *start, *directory;
    i64 until; /* may be 0 */
    bool json;
} Options;
typedef struct {
    Job *items;
    int count;
} Jobs;
typedef struct {
    Verdict *items;
    int count;
} Verdicts;

/* A run of Slurm nodes with a queue of its own. No job spans two islands. */
typedef struct {
    int first, count;
} Island;

extern Options options;
extern Span window;
extern Node *nodes; /* Slurm nodes first, then GPU nodes. */
extern int node_count, slurm_node_count, user_count;
extern Jobs jobs;
extern Verdicts verdicts;
extern i64 process_samples, node_samples;
extern u64 random_state;

/* basics.c */
_Noreturn void die(const char *format, ...);
i64 min(i64 a, i64 b);
i64 max(i64 a, i64 b);
i64 clamp(i64 x, i64 low, i64 high);
void *grow(void *items, int count, size_t item_size);
Text format_time(i64 when, const char *format);
Text timestamp(i64 when);
u64 scramble(u64 x);
i64 between(i64 low, i64 high);
bool chance(int percent);
i64 noise(i64 limit);
i64 heavy_tail(i64 scale, int doubling_percent, i64 limit);
int zipf(int n);

/* plan.c */
bool is_slurm(const Job *job);
int memory_gib(const Node *node);
const Span *first_overlap(const Spans *spans, Span span);
void build_cluster(void);
void plant_scenes(void);
void plan_outages(void);
void plan_slurm_jobs(Island island);
void plan_card_jobs(int node, int card);

/* machine.c */
unsigned cards_of(const Process *p);
const char *command_of(const Process *p);
i64 epoch_of(const Machine *m);
i64 average_load(const Process *p);
void sample_node(Node *node);

/* logs.c */
FILE *create(const char *format, ...);
void finish(FILE *file);
Text day_directory(i64 day);
const char *comma(int index);
Text user_name(int user);
void put_nonzero(FILE *out, const char *prefix, i64 value);
void put_csv_sample(FILE *out, const Machine *m);
void open_envelope(FILE *out, const char *type, i64 when);
void put_json_sample(FILE *out, const Machine *m);
void write_sysinfo(const Node *node, i64 when);
void write_config(void);

/* truth.c */
void write_slurm_day(i64 day);
void write_truth(void);

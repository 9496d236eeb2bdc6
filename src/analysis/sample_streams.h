/* Processes' samples with all their fields: as they were recorded, as streams, or summed by job. */
#pragma once

#include "analysis/jobs.h"
#include "analysis/records.h"

/* Those before SAMPLE_FIRST_SUMMED are of one process or node. */
enum sample_number {
    SAMPLE_JOB,
    SAMPLE_PID,
    SAMPLE_PARENT_PID,
    SAMPLE_CORES,
    SAMPLE_NODE_KIB,
    SAMPLE_IS_HEARTBEAT,
    SAMPLE_ALLOWED_CPUS,
    SAMPLE_OOM_SCORE,
    SAMPLE_LEAST_CPU_MS,
    SAMPLE_MOST_CPU_MS,
    SAMPLE_LEAST_RESIDENT_KIB,
    SAMPLE_MOST_RESIDENT_KIB,
    SAMPLE_IN_CONTAINER,
    SAMPLE_GPU_SET,
    SAMPLE_GPU_FAILING,
    SAMPLE_ROLLED_UP,
    SAMPLE_FIRST_SUMMED,
    SAMPLE_THREADS = SAMPLE_FIRST_SUMMED,
    SAMPLE_CPU_MS,
    SAMPLE_CPU_PCT_MICRO, /* since the sample before */
    SAMPLE_LIFE_PCT_MICRO,
    SAMPLE_MOMENT_PCT_MICRO,
    SAMPLE_VIRTUAL_KIB,
    SAMPLE_RESIDENT_KIB,
    SAMPLE_GPU_PCT_MICRO,
    SAMPLE_GPU_MEMORY_PCT_MICRO,
    SAMPLE_GPU_KIB,
    SAMPLE_READ_BYTES,
    SAMPLE_WRITTEN_BYTES,
    SAMPLE_CANCELLED_BYTES,
    SAMPLE_MINOR_FAULTS,
    SAMPLE_MAJOR_FAULTS,
    SAMPLE_VOLUNTARY_SWITCHES,
    SAMPLE_FORCED_SWITCHES,
    SAMPLE_RUNNABLE_TASKS,
    SAMPLE_SWAP_KIB,
    SAMPLE_PROPORTIONAL_KIB,
    SAMPLE_OPEN_FILES,
    SAMPLE_JOINED,
    SAMPLE_NUMBERS,
};

enum sample_text {
    SAMPLE_VERSION,
    SAMPLE_CPU_LIST,
    SAMPLE_SYSTEM_CALL,
    SAMPLE_TEXTS,
};

struct sample {
    int64_t time_ms;
    const char *texts[SAMPLE_TEXTS]; /* any may be NULL */
    int64_t numbers[SAMPLE_NUMBERS]; /* any may be UNKNOWN */
};

/* Borrows the texts from the record's block, */
void sample_read(struct sample *sample, const struct record_ref *record);
/* until they are swapped for the analysis's own. */
void sample_keep_texts(struct sample *sample, struct analysis *analysis);

struct sample_stream {
    const char *host; /* a pattern, if it is of several */
    const char *user;
    const char *command;
    int64_t job;
    GArray *samples;
};

typedef void sample_stream_handler(void *context, const struct sample_stream *stream);

/*
 * Hands on the streams by host, first time, job and command, holding only some at a time. Unless they are
 * summed, there is one for each process.
 */
void sample_streams_walk(struct analysis *analysis, const struct scan_plan *plan, bool summed,
                         sample_stream_handler *handler, void *context);

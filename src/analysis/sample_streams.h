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
    SAMPLE_NUMBERS,
};

struct sample {
    int64_t time_ms;
    const char *version;
    int64_t numbers[SAMPLE_NUMBERS]; /* any may be UNKNOWN */
};

/* Borrows the version from the record's block. */
void sample_read(struct sample *sample, const struct record_ref *record);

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

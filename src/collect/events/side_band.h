/* perf's side-band records: the kernel notes each fork, exec and exit, and the path of the program, as it
 * happens. */
#pragma once

#include "base/error.h"
#include "collect/devices/addresses.h"

#include <stdint.h>

enum side_band_type {
    SIDE_BAND_FORK,
    SIDE_BAND_EXEC,   /* the text is the new name */
    SIDE_BAND_RENAME, /* likewise */
    SIDE_BAND_MAP,  /* the text is the path of code that was mapped: after an exec, the program comes first */
    SIDE_BAND_EXIT, /* of a thread. Exec of a program that cannot be read gives a false one */
    SIDE_BAND_TCP,  /* it opened or closed a connection */
};

struct side_band_event {
    enum side_band_type type;
    int64_t time_us; /* since boot */
    int64_t pid;
    int64_t thread;
    int64_t parent_pid; /* of a fork */
    const char *text;
    uint64_t inode, generation; /* of what was mapped */
    struct endpoints endpoints;
};

/* One of these, or with neither the whole node. Only the first needs no privilege. */
struct side_band_target {
    int64_t ancestor;   /* a process that has yet to start its descendants */
    const char *cgroup; /* a directory */
    bool wants_tcp;     /* which takes privilege, and is left out without it */
};

struct side_band;

struct side_band *side_band_open(struct side_band_target target, GError **error);
void side_band_close(struct side_band *band);

bool side_band_has_tcp(const struct side_band *band);
/* Readable when a ring is half full. */
int side_band_fd(const struct side_band *band);

typedef void side_band_handler(void *context, const struct side_band_event *event);

/* Hands on all events up to now, in the order of time. Returns how many were lost. */
int64_t side_band_drain(struct side_band *band, side_band_handler *handler, void *context);

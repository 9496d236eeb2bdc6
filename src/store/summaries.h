/* Rows that analysis derives from blocks. Only job_columns.c looks into their data. */
#pragma once

#include "store/index.h"

struct job_summary {
    int64_t job;
    struct window time;
    const char *user; /* "" for a job of several users */
    const uint8_t *data;
    size_t length;
};

/* Borrows the summary. False ends the listing. */
typedef bool job_summary_handler(void *context, const struct job_summary *summary);

/* A limit that a field of `jobs` must keep to, or reach. */
struct figure_bound {
    const char *field;
    bool is_lower;
    double limit; /* in the field's unit, and a duration in seconds */
};

/* Lets a shared database leave out jobs that the reader would drop anyway. Each array may be NULL. */
struct job_narrowing {
    const GPtrArray *clusters, *users, *commands, *hosts; /* of each list, a job must have one */
    const GArray *bounds;                                 /* struct figure_bound */
    struct window uncut;                                  /* they hold for the jobs within this */
};

struct job_summary_search {
    struct window window;                  /* which a job must overlap */
    const int64_t *job;                    /* NULL for any */
    const char *user;                      /* NULL for any */
    bool may_stop;                         /* the handler is likely to want only the first few */
    const struct job_narrowing *narrowing; /* may be NULL */
};

/* The last to end come first. */
bool job_summaries_list(struct database *database, const struct job_summary_search *search,
                        job_summary_handler *handler, void *context, GError **error);
/* serial tells apart the jobs that have one id. */
bool job_summaries_put(struct database *database, const struct job_summary *summary, int64_t serial,
                       GError **error);
/* Not those that are frozen. */
bool job_summaries_delete(struct database *database, int64_t job, GError **error);
/* The new one has the same id and times. */
bool job_summaries_replace(struct database *database, const struct job_summary *old,
                           const struct job_summary *summary, GError **error);

enum summary_kind {
    SUMMARY_TOTALS,
    /* Of a node's activity: */
    SUMMARY_HOURS,
    SUMMARY_SO_FAR, /* finer, in a piece for each hour, of a server's today and yesterday */
};

struct load_summary {
    const char *cluster;
    const char *name;
    int64_t day_ms;
    const uint8_t *data;
    size_t length;
    enum summary_kind kind;
    int64_t piece; /* of the day */
};

typedef void load_summary_handler(void *context, const struct load_summary *summary);

/* Those of the days that a window touches, in their order. */
bool load_summaries_list(struct database *database, enum summary_kind kind, const char *cluster,
                         const char *name, struct window window, load_summary_handler *handler, void *context,
                         GError **error);

/* They wait here during a scan, since the database serves one thread at a time. It starts as zeros. */
struct made_summaries {
    GArray *all;
    GStringChunk *data;
};

/* A load_summary_handler for such a context. It copies the data. */
void made_summaries_add(void *context, const struct load_summary *summary);
/* Leaves it empty, even if it fails. */
bool made_summaries_write(struct made_summaries *made, struct database *database, GError **error);

bool load_summaries_drop_so_far(struct database *database, const char *name, int64_t before_ms,
                                GError **error);
/* Not those so far. */
bool load_summaries_delete(struct database *database, struct node_day day, GError **error);

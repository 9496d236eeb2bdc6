/* Sonar's logs, when a query reads them in place and not from a store. */
#pragma once

#include "import/log_batch.h"
#include "import/site_config.h"
#include "query/verb.h"
#include "store/catalog.h"

enum log_need {
    NEED_PROCESSES = 1,
    NEED_NODE_SAMPLES = 2, /* of the node, and its cores, cards and disks */
    NEED_INVENTORY = 4,    /* in the window, */
    NEED_CAPACITY = 8,     /* and in the 14 days before */
    NEED_ALLOCATIONS = 16,
    NEED_CLUSTER_STATE = 32,
    NEED_LATE_SAMPLES = 64, /* which lie in the files of the days on either side */
};

struct log_source {
    const struct request *request;
    bool is_used;
    const GPtrArray *files;     /* NULL unless they were named */
    char *tree;                 /* NULL unless it is one */
    const char *cluster;        /* of the tree */
    struct site_config *config; /* also for a store; may be NULL */
};

extern const struct option_spec source_options[];

bool log_source_parse(struct log_source *source, const struct request *request, GError **error);
void log_source_clear(struct log_source *source);

/* The files (struct log_path) that may hold such records. hosts are expanded patterns, or NULL for all. */
GArray *log_source_list(const struct log_source *source, struct window window, const GPtrArray *hosts,
                        unsigned needs, GError **error);
/* Fails if a file that was named cannot be read. */
bool log_source_run(const struct log_source *source, struct log_batch *batch, const GArray *logs,
                    GError **error);
struct catalog *log_source_read(const struct log_source *source, struct window window, const GPtrArray *hosts,
                                unsigned needs, GError **error);

/* The configuration (struct site_config) of each cluster of a site's directory, by name. */
GPtrArray *site_clusters(const char *site, GError **error);

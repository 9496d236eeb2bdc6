/* A block in memory: one source's records for one node and stretch of time, in columns. */
#pragma once

#include "base/error.h"
#include "model/metric.h"

/* Limits, checked before anything is allocated. */
#define BLOCK_MAX_BYTES (64 << 20)
#define BLOCK_MAX_CELLS (1 << 25)
#define BLOCK_MAX_TABLES 64
#define BLOCK_MAX_COLUMNS 256
#define BLOCK_MAX_NAME 255

/* Stored on disk, like the two enums' numbers in metric.h. */
enum source {
    SOURCE_RUN = 1,
    SOURCE_AGENT = 2,
    SOURCE_SONAR = 3,
    SOURCE_LDMS = 4,  /* has only runs */
    SOURCE_SLURM = 5, /* has only allocations and the cluster's state */
    SOURCE_XALT = 6,  /* has only runs and software, of no node */
    LAST_SOURCE = SOURCE_XALT,
};

/* Records that are looked up together. Blocks of different topics are never merged. */
enum topic {
    TOPIC_SAMPLES = 1,
    TOPIC_INVENTORY = 2,
    /* Of a whole cluster, with no node: */
    TOPIC_ALLOCATIONS = 3,
    TOPIC_CLUSTER_STATE = 4,
    TOPIC_CONFIGURATION = 5,
    /* Of a node again: */
    TOPIC_RUNS = 6,
    TOPIC_SOFTWARE = 7,
    /* Of a cluster: */
    TOPIC_MODULES = 8,
};

/* Blocks with equal origins may be merged. The strings are interned, and "" is none. */
struct origin {
    enum source source;
    enum topic topic;
    const char *cluster;
    const char *node;
    const char *owner; /* of a block that a user uploaded; the site's own have none */
};

struct block_head {
    struct origin origin;
    int64_t first_ms;
    int64_t last_ms;
};

/* Bytes inside an encoded block, compressed if they are fewer than full_length. */
struct section {
    const uint8_t *data;
    size_t length;
    size_t full_length;
};

struct column {
    enum metric metric;
    int64_t *values; /* NULL until it is unpacked */
    struct section packed;
};

/* Series are in the order of their keys, and a series' rows in the order of time, one to a tick. */
struct table {
    enum record_kind kind;
    size_t series_count;
    size_t row_count;
    size_t column_count;
    struct column *columns; /* in the order of their metrics */
    int64_t *starts;        /* each series' first row, then row_count; NULL until unpacked */
    int64_t *ticks;         /* each row's index into the block's times; NULL until unpacked */
    struct section packed_starts, packed_ticks;
};

struct block {
    struct block_head head;
    char *writer; /* "" once blocks are merged */
    char *name;   /* where it came from, for messages; may be NULL */
    size_t time_count;
    int64_t *times; /* ascending */
    size_t text_count;
    const char **texts; /* ascending; a text metric's value is an index into these */
    char *text_data;
    size_t table_count;
    struct table *tables; /* in the order of their kinds */
    GBytes *encoded;      /* if it was decoded */
    unsigned extra_references;
    bool damaged; /* set when something fails to unpack */
};

/* One more block_free() is then needed to free it. */
struct block *block_keep(struct block *block);
void block_free(struct block *block);
typedef struct block Block;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Block, block_free)

bool origin_equal(const struct origin *left, const struct origin *right);
int origin_compare(const struct origin *left, const struct origin *right);
const char *source_name(enum source source);

/*
 * These unpack on first use, and return NULL for what the block lacks. What is malformed is also NULL,
 * and marks the block as damaged: fetch the columns, then check.
 */
struct table *block_table(struct block *block, enum record_kind kind);
/* A value for each series if the metric is a key, otherwise for each row. */
const int64_t *block_column(struct block *block, struct table *table, enum metric metric);
bool block_unpack_all(struct block *block, GError **error);

/* Only for a block that is read and not stored: its times and its encoded form stay as they are. */
void block_drop_table(struct block *block, struct table *table);

size_t block_row_count(const struct block *block);

static inline int64_t column_value(const int64_t *column, size_t index)
{
    return column ? column[index] : UNKNOWN;
}

/* NULL if it is unknown. */
static inline const char *column_text(const struct block *block, const int64_t *column, size_t index)
{
    return column && column[index] != UNKNOWN ? block->texts[column[index]] : NULL;
}

/* Private to the store: its tables, and the structs of their rows. docs/format.md describes them. */
#pragma once

#include "model/project.h"
#include "store/alerts.h"
#include "store/figures.h"
#include "store/imported_files.h"
#include "store/mail_addresses.h"
#include "store/outbox.h"
#include "store/software_tables.h"
#include "store/summaries.h"
#include "store/table.h"
#include "store/tokens.h"

/* ClickHouse's partitions are this long. */
#define PARTITION_OF(day) "intDiv(" day ", 32)"

struct head_row {
    struct stored_block stored;
    int64_t day_ms;
    struct cursor data; /* only of blocks_table */
};

struct stored_block head_row_block(const struct head_row *row);

/* SQLite finds a day's blocks by their grains. */
#define ANY_GRAIN "grain IN (0, 1, 2, 3)"

/* Of struct head_row. SQLite has a table of its own by that name, which the views fit. */
extern const struct table_spec blocks_table, heads_view, origin_days_view, bounds_view;
/* Of int64_t. */
extern const struct table_spec block_days_view;
/* Of struct origin. */
extern const struct table_spec origins_table;

/* Each of these tables has some of the members. */
struct day_row {
    struct node_day at;
    int64_t job;
    const char *name;
    int64_t until_ms;
    bool is_claimed;
};

/* Appends a row's struct node_day to an array. */
enum row_verdict append_node_day(void *found, void *row);

extern const struct table_spec job_days_table, user_days_table, users_view, allocation_days_table,
    forgotten_jobs_table, stale_days_table, stale_software_table, stale_figures_table;

struct job_summary_row {
    int64_t end_ms, job, serial, length_ms;
    const char *user;
    struct cursor data;
};

struct load_summary_row {
    enum summary_kind kind;
    struct node_day at;
    const char *cluster, *name;
    int64_t piece;
    struct cursor data;
};

extern const struct table_spec job_summaries_table, load_summaries_table;

struct software_day_row {
    struct software_row row;
    int64_t serial;
};

/* The lists go by their ids, of which 0 is none. */
struct setup_row {
    int64_t id;
    const char *parts[SETUP_FIRST_LIST];
    int64_t lists[SETUP_PARTS - SETUP_FIRST_LIST];
};

struct build_row {
    struct node_day at;
    int64_t serial, time_ms;
    const char *user;
    const char *parts[BUILD_FIRST_LIST];
    int64_t lists[BUILD_PARTS - BUILD_FIRST_LIST];
};

struct list_row {
    int64_t id;
    const char *items;
};

extern const struct table_spec software_days_table, setups_table, builds_table, lists_table;
/* Of int64_t. */
extern const struct table_spec used_setups_view;

/* A name and a number: the last id of a kind, a mark's time, or whether a digest is lifted. */
struct counter_row {
    const char *name;
    int64_t number;
};

extern const struct table_spec counters_table, marks_table, forgotten_table;

struct horizon_row {
    int64_t thinned_before_ms, deleted_before_ms;
};

struct token_row {
    struct token token;
    const char *digest;
};

struct letter_row {
    struct letter letter;
    const char *users;
    int64_t due_ms;
};

struct imported_file_row {
    const char *path, *cluster;
    struct imported_file file;
};

extern const struct table_spec horizons_table, tokens_table, outbox_table, imported_files_table;
/* Of the structs of those names. What a person does with an alert is apart from what the rules say. */
extern const struct table_spec addresses_table, projects_table, subscriptions_table, alerts_table,
    handlings_table;

struct turn_row {
    const char *work, *holder;
    int64_t until_ms;
};

extern const struct table_spec turns_table, job_usage_table, node_hours_table;

/* All that both back ends have but for the blocks, ending in NULL. */
extern const struct table_spec *const common_tables[];
/* All that a shared one has, in the order in which a commit writes them. */
extern const struct table_spec *const shared_tables[];

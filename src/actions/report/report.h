/* What a periodic report is made from, and its chapters. */
#pragma once

#include "query/usage/table.h"
#include "render/document.h"

#define EARLIER_PERIODS 3
#define FEWEST_PUBLIC_USERS 3

/* How node-hours are spread over a figure of jobs. */
enum spread_kind {
    SPREAD_MEMORY,
    SPREAD_GPU_MEMORY,
    SPREAD_SIZE,
    SPREAD_NETWORK,
    SPREAD_IO,
    SPREADS,
};

#define SPREAD_BINS 8

struct spreads {
    double node_hours[SPREADS][SPREAD_BINS + 1]; /* the last is for what was not measured */
    size_t job_number;
    int bins[SPREADS]; /* of that job; negative leaves it out */
    double node_share;
};

struct report {
    const struct selection *selection;
    struct job_context *jobs;
    struct document *document;
    bool is_public;
    enum period period, step; /* the report's own, and that of its charts */
    struct window window;     /* the part of the period that has passed and has data */
    struct window with_earlier;
    struct usage_table *by[USAGE_BY_NOTHING + 1]; /* but for nodes */
    struct usage_table *steps, *earlier;          /* by cluster */
    struct spreads spreads;
    GArray *hosts; /* of struct report_host */
    GPtrArray *clusters;
};

struct report_host {
    const char *cluster;
    struct capacity capacity;
    struct window life;    /* from its first sign of life to its last */
    const GArray *outages; /* of struct outage */
};

/* What a cluster had, or with NULL all of them. */
struct supply {
    double nodes, cores, cards;
    double hours[RESOURCE_MEMORY];
    double node_ms, down_ms;
};

/* Sets the hosts and clusters. They borrow from the result, which the caller frees. */
GArray *report_find_hosts(struct report *report);
struct supply report_supply(const struct report *report, const char *cluster, struct window window);

void spreads_add(struct spreads *spreads, const struct usage_part *part);

/* These are interned. What is unknown is a dash. */
const char *say_number(double number);
const char *say_percent(double pct);
const char *say_share(double part, double whole);
const char *say_duration(double ms);
const char *say_cluster(const char *cluster);
/* Whether so few did that work that a public report must not name it. */
bool report_hides(const struct report *report, const struct usage_group *group);
/* All of the work in the window. */
struct usage_group *report_total(const struct report *report);

void report_add_summary(struct report *report);
void report_add_utilisation(struct report *report);
void report_add_accelerators(struct report *report);
void report_add_demand(struct report *report);
void report_add_users(struct report *report);
void report_add_grants(struct report *report);
void report_add_fields(struct report *report);
void report_add_waste(struct report *report);
void report_add_sizing(struct report *report);
/* For the chapter on demand. */
void report_add_denials(struct report *report);

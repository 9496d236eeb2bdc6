/* What the surveys of the several scopes share. */
#pragma once

#include "analysis/job_fit.h"
#include "query/alerts/scopes.h"
#include "query/alerts/survey.h"
#include "rules/rules.h"

struct survey {
    const struct selection *selection;
    struct job_context *jobs;
    struct rules *rules;
    struct window window;
    GArray *sightings;
    GHashTable *streaks;
    GHashTable *hosts;        /* struct host_notes, by node */
    GHashTable *held_by_user; /* struct held_points */
    GHashTable *pools;        /* arrays of struct pool, by hour */
    GArray *ended_jobs;
    GPtrArray *waiters; /* the allocations that waited for long; NULL until they are needed */
};

/* How many samples of a user's jobs a search may have to hold at once. */
struct held_points {
    int64_t day_ms;
    size_t of_day, most;
};

struct host_notes {
    int64_t steps; /* the moments that have been judged */
    GArray *crowds;
};

/* A stretch in which a host was full, and several were at work on it. */
struct crowd {
    struct window time;
    int64_t users;
};

/* One of a subject's rows, which come in the order of time. */
struct judged_step {
    int64_t serial; /* one more than that of the subject's row before, unless it was absent meanwhile */
    struct window time;
    int64_t widest_gap_ms; /* to the row before, for a condition to have held all along */
};

/* A new array of the enabled rules of a scope that raise alerts. */
GPtrArray *survey_rules(struct survey *survey, enum rule_scope scope, struct rule_setting setting);
/* Whether there is any such rule, in any cluster or at any time. It sets the longest time that one looks
 * back. */
bool survey_has_scope(struct survey *survey, enum rule_scope scope, int64_t *longest_ms);

GHashTable *streaks_new(void);
/* Notes whether the rule holds for the row, and makes a sighting of it once it has done so for long enough.
 */
void streaks_judge(struct survey *survey, struct rule *rule, struct judged *row,
                   const struct judged_step *step);
void streaks_end_all(struct survey *survey);

/* The texts that are not set become "". It sets evidence and advice from the row. */
void survey_add_sighting(struct survey *survey, struct alert alert, struct rule *rule, void *row);

void survey_hosts(struct survey *survey);
/* After survey_hosts(), as are the next two. */
void survey_jobs(struct survey *survey);
void survey_pools(struct survey *survey);
void survey_periods(struct survey *survey);
/* For a cluster that has no readings of its queue. */
void pools_add_load(struct survey *survey, const struct moment *of_node);

/* How many others were held up: on a host that was full, or in a job's partition. May be UNKNOWN. */
int64_t others_on_host(const struct survey *survey, const struct node *node, struct window time);
int64_t others_in_queue(struct survey *survey, const struct allocation *allocation);
/* Where work from a node would fit better. It is interned, and "" if nowhere. */
const char *better_place(const struct survey *survey, const struct node *node, const struct need *need,
                         bool needs_queue);

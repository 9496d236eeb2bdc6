/* A job as a row of an answer. All but the job itself is worked out when it is first asked for. */
#pragma once

#include "analysis/job_facts.h"
#include "query/project_book.h"
#include "query/selection.h"
#include "query/software_names.h"

/* What the rows of one answer have in common. */
struct job_context {
    struct job_site site;
    const struct warner *warner;
    const char *sole_user; /* the viewer, unless they see others */
    /* These are NULL until they are needed. */
    struct rules *rules;
    struct census *census;
    struct namer *namer;
    struct project_book *projects;
};

/* For the jobs of an open selection. traits are those of the fields that will be asked for. */
struct job_context job_context_of(const struct selection *selection, unsigned traits);
void job_context_clear(struct job_context *context);
typedef struct job_context JobContext;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JobContext, job_context_clear)

struct rules *job_context_rules(struct job_context *context);
struct census *job_context_census(struct job_context *context);
struct namer *job_context_namer(struct job_context *context);
const struct project_book *job_context_projects(struct job_context *context);

struct job_row {
    struct job_context *context;
    struct analysis *analysis;
    struct job *job;
    bool owns_job;
    struct job_row *baseline; /* that it is compared with; may be NULL */
    bool has_allocation, has_capacity;
    const struct allocation *allocation;
    struct allocation *estimate; /* owned, and then the allocation */
    struct capacity capacity;
    struct job_facts *facts;
    GArray *findings;
    struct job_software *software;
    char *marked_id, *users, *commands, *finding_names;
    GPtrArray *hosts;
};

struct job_row *job_row_new(struct job_context *context, struct job *job);
/* Takes the job. */
struct job_row *job_row_with(struct job_context *context, struct job *job);
void job_row_free(gpointer data);
typedef struct job_row JobRow;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JobRow, job_row_free)

/* May be NULL. */
const struct allocation *job_row_allocation(struct job_row *row);
const struct capacity *job_row_capacity(struct job_row *row);
struct job_facts *job_row_facts(struct job_row *row);
struct rule_subject job_row_subject(struct job_row *row);
/* As rules_judge() gives them. They are the row's. */
const GArray *job_row_findings(struct job_row *row);

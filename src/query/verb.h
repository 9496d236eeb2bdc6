/* A verb is declared once. The command line, its help and the manual's check are made from this. */
#pragma once

#include "base/options.h"
#include "base/settings.h"
#include "query/sink.h"
#include "query/viewer.h"

struct request {
    const struct verb *verb;
    const struct options *options;
    const struct dialect *dialect;
    const struct settings *settings;
    struct viewer viewer;
    int64_t now_ms;
    const struct sink *sink;
    const struct warner *warner;
    GError **failure; /* of the database, in a call that has no way to fail */
    int *wait_status; /* of a command that the verb ran, which the program then passes on */
    bool *has_more;   /* is set if --limit held rows back; may be NULL */
};

struct verb {
    const char *name;
    const char *aliases;  /* separated by spaces */
    const char *operands; /* for the usage line; NULL if it takes none */
    const char *summary;
    option_tables options;
    const struct field_set *fields; /* NULL if it answers with no table */
    enum privacy privacy;
    bool operands_are_no_logs;
    bool acts;          /* it changes something, and so takes a POST, */
    bool lists_too;     /* but without operands it only reads */
    bool takes_command; /* its flags end at the first operand */
    bool checks_set_up; /* it runs on wrong settings too, and never on a server */
    bool (*run)(const struct request *request, GError **error);
};

/* Checks that the viewer may, and runs the request's verb. */
bool verb_run(const struct request *request, GError **error);

static inline bool verb_acts(const struct verb *verb, bool has_operands)
{
    return verb->acts && (has_operands || !verb->lists_too);
}

/* Whether its operands name files. */
bool verb_takes_logs(const struct verb *verb);
const char *request_store(const struct request *request);

/* Prints a line of the answer. */
void request_say(const struct request *request, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* For every verb, and in their place for those that work on a store's files. */
extern const struct option_spec common_options[], owner_options[];

extern const struct verb verb_agents, verb_builds, verb_software, verb_card, verb_cluster, verb_compare,
    verb_fit, verb_rules, verb_config, verb_devices, verb_diskprof, verb_gpu, verb_job, verb_jobs, verb_load,
    verb_metadata, verb_metrics, verb_node, verb_nodeprof, verb_parse, verb_profile, verb_queue, verb_runs,
    verb_sacct, verb_settings, verb_snode, verb_spart, verb_top, verb_uptime, verb_usage, verb_overview,
    verb_curves, verb_search;

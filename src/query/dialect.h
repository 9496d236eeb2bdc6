/* Every way in which the program differs under its two names. */
#pragma once

#include <stdbool.h>

struct dialect {
    const char *name;
    bool shows_resident_by_default; /* the default fields are a person's, and not the alias "default" */
    bool scales_tables;             /* "512M" and "3m05s" */
    bool unknown_is_zero;
    bool drops_shells; /* and otherwise only idle sessions */
    bool drops_nodes_without_capacity;
    bool has_one_run_for_each_id;
    bool searches_all_history;    /* for -n and a job id */
    bool profile_is_by_minute;    /* and has all jobs with the id */
    bool last_load_is_bucket;     /* and not the latest sample */
    bool trusts_logname;          /* even if it names another account, as after su */
    bool drops_root_from_job_ids; /* and zabbix, unless they are named */
    bool needs_uptime_interval;
    bool reads_sonalyze_defaults; /* ~/.sonalyze */
    bool flags_end_at_operand;
    bool help_is_on_stderr;
};

extern const struct dialect dialect_jobsight;
extern const struct dialect dialect_sonalyze;

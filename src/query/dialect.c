#include "query/dialect.h"

const struct dialect dialect_jobsight = {
    .name = "jobsight",
    .shows_resident_by_default = true,
    .scales_tables = true,
    .searches_all_history = true,
};

const struct dialect dialect_sonalyze = {
    .name = "sonalyze",
    .unknown_is_zero = true,
    .drops_shells = true,
    .drops_nodes_without_capacity = true,
    .has_one_run_for_each_id = true,
    .profile_is_by_minute = true,
    .last_load_is_bucket = true,
    .trusts_logname = true,
    .drops_root_from_job_ids = true,
    .needs_uptime_interval = true,
    .reads_sonalyze_defaults = true,
    .flags_end_at_operand = true,
    .help_is_on_stderr = true,
};

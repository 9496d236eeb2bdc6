/* The verbs that change something. */
#pragma once

#include "query/verb.h"

extern const struct verb verb_backup, verb_export, verb_forget, verb_restore, verb_ship, verb_token,
    verb_check, verb_compact, verb_import, verb_inspect, verb_run_command, verb_slurm, verb_alerts,
    verb_projects, verb_report, verb_subscribe, verb_login, verb_address, verb_migrate, verb_doctor;

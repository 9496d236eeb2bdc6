/* One round: try the rules, keep the alerts, and tell those who have asked. */
#pragma once

#include "query/alerts/survey.h"
#include "store/outbox.h"

#define ROUND_TURN "alerts"

#define JOB_END_RULE "job-end"

bool alerts_run_round(const struct request *request, GError **error);

/* Its steps. Each puts a message into the outbox in one transaction with the note that it has done so. */
bool announce_alerts(const struct request *request, struct database *database, const GArray *alerts,
                     GError **error);
/* Call it for an alert that has just got its id. */
bool announce_to_user(const struct request *request, struct database *database, const struct alert *alert,
                      GError **error);
bool announce_job_ends(const struct request *request, struct database *database, const GArray *ended_jobs,
                       GError **error);
bool announce_reports(const struct request *request, struct database *database, GError **error);
/* What fails is said, and tried again in a later round. */
bool outbox_send(const struct request *request, struct database *database, size_t *sent, GError **error);
/* Someone who has left the staff must hear no more of other people. The error is then ERROR_DENIED. */
bool subscription_is_entitled(const struct request *request, struct database *database,
                              const struct subscription *subscription, GError **error);

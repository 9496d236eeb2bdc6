/* What the checks of `jobsight doctor` share. */
#pragma once

#include "query/verb.h"

#include <sys/stat.h>

enum verdict {
    VERDICT_OK,
    VERDICT_NOTE, /* it works, and could work better */
    VERDICT_FAULT,
};

struct checkup {
    const struct request *request;
    GPtrArray *results;
    bool has_agent;          /* one has written to a store that was checked */
    bool has_server;         /* one is running on such a store, or it is in ClickHouse */
    bool is_servers_machine; /* also where it is down, or has never started */
};

void checkup_pass(struct checkup *checkup, const char *topic, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* Takes the remedy, which is a whole sentence. */
void checkup_flag(struct checkup *checkup, enum verdict verdict, const char *topic, char *remedy,
                  const char *format, ...) G_GNUC_PRINTF(5, 6);
/* For a store that cannot be read. */
void checkup_flag_store(struct checkup *checkup, const GError *error);
#define MEND(...) g_strdup_printf(__VA_ARGS__)

/* Such as "3m20s". It lasts as long as the process. */
const char *checkup_duration(int64_t duration_ms);

void check_settings(struct checkup *checkup);
/* Tells by its files whether it is a user's, an agent's or a server's. */
void check_store(struct checkup *checkup, const char *store);
/* These take the status of the service's store. */
void check_servers_files(struct checkup *checkup, const struct stat *store);
void check_shippers_files(struct checkup *checkup, const struct stat *store);
/* For a store that an agent or a server fills. */
void check_agents(struct checkup *checkup, const char *store);
void check_silent_nodes(struct checkup *checkup, const char *store);
void check_clock(struct checkup *checkup);
void check_gpus(struct checkup *checkup);
void check_scheduler(struct checkup *checkup);
/* These come after the stores. */
void check_services_settings(struct checkup *checkup);
void check_server(struct checkup *checkup);
void check_mail(struct checkup *checkup);

/* The settings files: the site's, then the user's. JOBSIGHT_SETTINGS names one to read instead. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* Of something that is recorded only on request. Lists here and below are never NULL. */
struct detail_settings {
    bool record;
    char **keep; /* empty keeps all */
    char **drop;
};

/* The bits of [processes] metrics, in the order of their names in setting_values.c. */
enum process_metric {
    WANTS_FAULTS = 1,
    WANTS_SWITCHES = 2,
    WANTS_RUNNABLE = 4,
    WANTS_CPUS = 8,
    WANTS_SWAP = 16,
    WANTS_PSS = 32,
    WANTS_OOM_SCORE = 64,
    WANTS_OPEN_FILES = 128,
    WANTS_SYSTEM_CALL = 256,
};

/* The chance that a run has a record of its own, by its duration. With no steps it is certain. */
struct sampling_rule {
    size_t count;
    struct {
        int64_t from_ms, chance_micro;
    } steps[16];
};

/* docs/settings.md says what each means. */
struct settings {
    char *store;   /* [store] path, unless JOBSIGHT_STORE is set; never NULL */
    char *cluster; /* [site] cluster; "" if the site has not named it */
    int64_t user_share_pct;
    char **slow_storage;
    char *fast_storage;
    char *benchmarks;
    char *site_name;
    char **login_nodes;
    char *remote, *munge, *ca_file, *token_file;
    /* [findings] */
    char **rules;
    int64_t least_samples;
    int64_t least_ms;
    int64_t enough_ms;
    /* [agent] */
    int64_t interval_ms;
    int64_t least_uid;
    char **excluded_users;
    int64_t inbox_bytes;
    int64_t roll_up;
    char *metrics_command;
    char *metrics_user;
    /* [processes] */
    bool events;
    bool threads;
    unsigned metrics;
    int64_t short_ms;
    char **short_programs;
    char **summed_programs;
    char **sensitive_programs;
    char **sensitive_users;
    struct sampling_rule serial_sampling, mpi_sampling;
    int64_t always_tasks;
    struct detail_settings arguments, environment, files;
    /* [software] */
    bool software;
    bool notes;
    char **software_hosts, **skipped_hosts;
    char **software_programs, **skipped_programs;
    char **packages, **skipped_packages;
    char **function_libraries;
    char **reverse_maps;
    /* [devices] */
    bool gpus, tcp;
    char *nvml_library;
    int64_t gpu_timeout_ms;
    char **scratch;
    /* [server] */
    char **listen;
    char *certificate, *key, *url, *access_log;
    bool is_public;
    char **staff, **admins, **leaders, **same_users, **open_clusters;
    char **trusted_proxies;
    char *proxy_header;
    char *server_name, *rules_server;
    char **compactors;
    int64_t body_bytes, connections, query_ms, query_bytes, upkeep_pct;
    /* [alerts] */
    int64_t alert_interval_ms, quiet_ms, look_back_ms;
    char *alert_command;
    /* [mail] */
    char *smtp, *smtp_login, *sendmail, *mail_from, *mail_domain;
    bool mails_users, mails_job_ends;
    /* [reports] */
    bool reports_are_public;
    char **report_periods, **report_readers;
    /* [retention] */
    int64_t thin_after_ms, delete_after_ms;
    /* [kafka] */
    char *kafka_brokers, *kafka_prefix, *kafka_group, *kafka_properties;
    char **kafka_clusters;
    GHashTable *given; /* the text of each that a file sets, by its row in settings.c */
};

/* Fills in the defaults even when it fails. */
bool settings_load(struct settings *settings, GError **error);
void settings_clear(struct settings *settings);

/* The one that JOBSIGHT_SETTINGS names; else for root the site's, and for others their own. The caller frees
 * it. */
char *settings_path_to_write(void);
/* It is beside that file. The caller frees it. */
char *settings_node_token_path(void);

struct setting_text {
    const char *section, *key, *value;
    bool is_default;
};

/* A new array of all of them. */
GArray *settings_list(const struct settings *settings);

typedef struct settings Settings;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Settings, settings_clear)

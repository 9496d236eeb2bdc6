/* sonalyze's cluster configuration, of both versions, and its list of cluster aliases. */
#pragma once

#include "import/harvest.h"

#define SITE_CONFIG_MAX_BYTES (16 << 20)

/* What one pattern's nodes have in common. */
struct configured_nodes {
    char *description;
    char *timestamp;
    int64_t cores;
    int64_t memory_gib;
    int64_t cards;
    int64_t gpu_memory_gib;
    bool trusts_gpu_memory_pct;
    bool has_cross_node_jobs;
};

struct site_config {
    const char *cluster; /* interned; "" if it is not named */
    char *description;
    GPtrArray *aliases;
    GPtrArray *excluded_users;
    GPtrArray *hosts; /* in bytewise order */
    GHashTable
        *by_host; /* struct configured_nodes, by whole name, and by short name where that is of one host */
    GPtrArray *node_kinds; /* owns them */
};

/* An empty one. */
struct site_config *site_config_new(const char *cluster);
struct site_config *site_config_parse(const char *text, GError **error);
/* The error names the file. */
struct site_config *site_config_load(const char *path, GError **error);
void site_config_free(struct site_config *config);
typedef struct site_config SiteConfig;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SiteConfig, site_config_free)

/* NULL if it does not name the host. */
const struct configured_nodes *site_config_find(const struct site_config *config, const char *host);

/* Adds each alias in a list to its cluster's configuration (struct site_config), which is made if need be. */
bool site_aliases_apply(const char *text, GPtrArray *configs, GError **error);
/* The text of such a file. The error names it. */
char *site_file_read(const char *path, GError **error);

/* Whether a file that is no log looks like either kind, valid or not. */
bool site_config_is_meant(const char *path);
/* Checks it, and adds a record that holds its text, dated when the file was changed or moved in. */
bool site_config_harvest(const char *path, struct harvest *harvest, GError **error);

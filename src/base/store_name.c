#include "base/store_name.h"

#include <string.h>

bool store_is_shared(const char *store)
{
    return g_ascii_strncasecmp(store, "clickhouse:", strlen("clickhouse:")) == 0 ||
           g_ascii_strncasecmp(store, "clickhouses:", strlen("clickhouses:")) == 0;
}

bool store_has_inbox(const char *store, GError **error)
{
    return !store_is_shared(store) ||
           fail_usage(error, "a store in ClickHouse has no inbox; record into a directory, and send that to "
                             "a server with 'jobsight ship'");
}

char *store_directory(const char *store)
{
    return store_is_shared(store) ? g_build_filename(g_get_user_data_dir(), "jobsight-clickhouse", NULL)
                                  : g_strdup(store);
}

#include "import/log_tree.h"

#include "base/files.h"
#include "base/text.h"
#include "import/harvest.h"

#include <stdlib.h>
#include <sys/stat.h>

/* What a site keeps beside its logs. */
static const char not_logs[] = "cluster-config reports cpuhog.csv bughunt.csv";

static void log_path_clear(gpointer data)
{
    g_free(((struct log_path *)data)->path);
}

GArray *log_paths_new(void)
{
    GArray *found = g_array_new(FALSE, FALSE, sizeof(struct log_path));
    g_array_set_clear_func(found, log_path_clear);
    return found;
}

static bool is_digits(const char *name, size_t count)
{
    return strlen(name) == count && strspn(name, "0123456789") == count;
}

static const char *cluster_of_directory(const char *directory)
{
    g_autofree char *absolute = realpath(directory, NULL);
    g_auto(GStrv) parts = g_strsplit(absolute ? absolute : directory, "/", -1);
    guint count = g_strv_length(parts);
    if (count < 5)
        return NULL;
    char **tail = parts + count - 5;
    bool in_site = strcmp(tail[0], "data") == 0 && harvest_accepts_name(cursor_of(tail[1])) &&
                   is_digits(tail[2], 4) && is_digits(tail[3], 2) && is_digits(tail[4], 2);
    return in_site ? g_intern_string(tail[1]) : NULL;
}

static bool add_directory(GArray *found, const char *directory, const struct stat *status,
                          GHashTable *visited, GError **error)
{
    /* Links can make circles. */
    if (!g_hash_table_add(visited,
                          g_strdup_printf("%ju %ju", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino)))
        return true;
    g_autoptr(GPtrArray) names = directory_list(directory, error);
    if (!names)
        return false;
    const char *cluster = cluster_of_directory(directory);
    for (guint i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        g_autofree char *path = g_build_filename(directory, name, NULL);
        struct stat entry;
        if (name[0] == '.' || words_contain(not_logs, name) || stat(path, &entry) != 0)
            continue;
        if (S_ISDIR(entry.st_mode) && !add_directory(found, path, &entry, visited, error))
            return false;
        if (S_ISREG(entry.st_mode)) {
            struct log_path log = {g_steal_pointer(&path), (size_t)entry.st_size, cluster, false};
            g_array_append_val(found, log);
        }
    }
    return true;
}

bool log_paths_add(GArray *found, const char *path, GError **error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return fail_errno(error, "%s", path);
    if (S_ISDIR(status.st_mode)) {
        g_autoptr(GHashTable) visited = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        return add_directory(found, path, &status, visited, error);
    }
    g_autofree char *directory = g_path_get_dirname(path);
    struct log_path log = {g_strdup(path), (size_t)status.st_size, cluster_of_directory(directory), true};
    g_array_append_val(found, log);
    return true;
}

#include "import/log_tree.h"

#include "base/files.h"
#include "base/text.h"
#include "import/harvest.h"

#include <stdlib.h>
#include <sys/stat.h>

/* What a site keeps beside its logs. */
static const char not_logs[] = "reports cpuhog.csv bughunt.csv";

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

/* What the last parts of a directory's path say of the files in it. */
static struct log_path describe_directory(const char *directory)
{
    struct log_path log = {.day_ms = UNKNOWN};
    g_autofree char *absolute = realpath(directory, NULL);
    g_auto(GStrv) parts = g_strsplit(absolute ? absolute : directory, "/", -1);
    guint count = g_strv_length(parts);
    char **end = parts + count;
    g_autofree char *midnight =
        count >= 3 ? g_strdup_printf("%s-%s-%s 00:00", end[-3], end[-2], end[-1]) : NULL;
    int64_t day_ms = 0;
    if (!midnight || !time_parse(cursor_of(midnight), &day_ms))
        return log;
    log.day_ms = day_ms;
    if (count >= 5 && strcmp(end[-5], "data") == 0 && harvest_accepts_name(cursor_of(end[-4])))
        log.cluster = g_intern_string(end[-4]);
    return log;
}

static void add_file(GArray *found, struct log_path log, const char *path, const struct stat *status)
{
    log.path = g_strdup(path);
    log.bytes = (size_t)status->st_size;
    log.modified_ns = status->st_mtim.tv_sec * 1000000000 + status->st_mtim.tv_nsec;
    g_array_append_val(found, log);
}

struct walk {
    GArray *found;
    struct window window;
    GHashTable *visited; /* links can make circles */
};

static bool add_directory(struct walk *walk, const char *directory, const struct stat *status, GError **error)
{
    struct log_path place = describe_directory(directory);
    if ((place.day_ms != UNKNOWN &&
         (place.day_ms + DAY_MS <= walk->window.from_ms || place.day_ms > walk->window.to_ms)) ||
        !g_hash_table_add(walk->visited,
                          g_strdup_printf("%ju %ju", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino)))
        return true;
    g_autoptr(GPtrArray) names = directory_list(directory, error);
    for (guint i = 0; names && i < names->len; i++) {
        const char *name = names->pdata[i];
        g_autofree char *path = g_build_filename(directory, name, NULL);
        struct stat entry;
        if (name[0] == '.' || words_contain(not_logs, name) || stat(path, &entry) != 0)
            continue;
        if (S_ISDIR(entry.st_mode) && !add_directory(walk, path, &entry, error))
            return false;
        if (S_ISREG(entry.st_mode))
            add_file(walk->found, place, path, &entry);
    }
    return names != NULL;
}

bool log_paths_add(GArray *found, const char *path, struct window window, GError **error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return fail_errno(error, "%s", path);
    if (S_ISDIR(status.st_mode)) {
        g_autoptr(GHashTable) visited = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        return add_directory(&(struct walk){found, window, visited}, path, &status, error);
    }
    g_autofree char *directory = g_path_get_dirname(path);
    struct log_path log = describe_directory(directory);
    log.named = true;
    add_file(found, log, path, &status);
    return true;
}

static bool drop_suffix(struct cursor *name, const char *suffix)
{
    bool has_it = cursor_left(*name) >= strlen(suffix) &&
                  memcmp(name->end - strlen(suffix), suffix, strlen(suffix)) == 0;
    name->end -= has_it ? strlen(suffix) : 0;
    return has_it;
}

bool log_name_parse(const char *path, enum topic *topic, char **node)
{
    static const struct {
        const char *prefix, *suffix;
        enum topic topic;
    } names[] = {
        {"0+sample-", ".json", TOPIC_SAMPLES},
        {"0+sysinfo-", ".json", TOPIC_INVENTORY},
        {"sysinfo-", ".json", TOPIC_INVENTORY},
        {"0+job-", ".json", TOPIC_ALLOCATIONS},
        {"0+cluzter-", ".json", TOPIC_CLUSTER_STATE},
        {"slurm-sacct", ".csv", TOPIC_ALLOCATIONS},
        {"", ".csv", TOPIC_SAMPLES},
    };
    struct cursor whole = cursor_of(strrchr(path, '/') ? strrchr(path, '/') + 1 : path);
    (void)(drop_suffix(&whole, ".gz") || drop_suffix(&whole, ".zst"));
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        struct cursor name = whole;
        if (!cursor_literal(&name, names[i].prefix) || !drop_suffix(&name, names[i].suffix))
            continue;
        *topic = names[i].topic;
        *node = *topic <= TOPIC_INVENTORY ? g_strndup(name.at, cursor_left(name)) : NULL;
        return true;
    }
    return false;
}

/* The distribution that a Python package came in, by the *.dist-info and *.egg-info beside it. */
#include "software/package_metadata.h"

/* In a table of one site's packages, the entry that says that all distributions are in it. */
#define ALL_ARE_READ "/"

static bool is_distribution(const char *name)
{
    return g_str_has_suffix(name, ".dist-info") || g_str_has_suffix(name, ".egg-info");
}

/* Its name and version with a tab between, or NULL. An egg's may be one file. */
static char *describe(const char *site, const char *distribution)
{
    g_autofree char *directory = g_build_filename(site, distribution, NULL);
    g_autofree char *text =
        g_file_test(directory, G_FILE_TEST_IS_DIR)
            ? metadata_read(directory, g_str_has_suffix(distribution, ".dist-info") ? "METADATA" : "PKG-INFO")
            : metadata_read(site, distribution);
    g_autofree char *name = metadata_value(text, "Name:"), *version = metadata_value(text, "Version:");
    return name && *name ? g_strconcat(g_strdelimit(name, "\t", ' '), "\t", version, NULL) : NULL;
}

static char *find_namesake(const char *site, const GPtrArray *names, const char *imported)
{
    size_t length = strlen(imported);
    for (guint i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        if (is_distribution(name) && g_ascii_strncasecmp(name, imported, length) == 0 &&
            (name[length] == '-' || strcmp(name + length, ".egg-info") == 0))
            return describe(site, name);
    }
    return NULL;
}

/* A name that several distributions share, as "google" and "nvidia" are shared, gets "". */
static void read_distribution(GHashTable *known, const char *site, const char *distribution)
{
    g_autofree char *directory = g_build_filename(site, distribution, NULL),
                    *description = describe(site, distribution);
    g_autofree char *files = description ? metadata_read(directory, "top_level.txt") : NULL;
    files = files || !description ? files : metadata_read(directory, "RECORD");
    FOR_EACH_ITEM (line, files) {
        g_autofree char *top = g_strndup(line.at, MIN(strcspn(line.at, "/.,\r\n"), cursor_left(line)));
        const char *earlier = g_hash_table_lookup(known, top);
        if (g_strcmp0(earlier, description) != 0)
            g_hash_table_insert(known, g_steal_pointer(&top), g_strdup(earlier ? "" : description));
    }
}

static char *find_distribution(struct package_finder *finder, const char *site, const char *imported)
{
    GHashTable *known = g_hash_table_lookup(finder->python_sites, site);
    if (!known)
        g_hash_table_insert(finder->python_sites, g_strdup(site),
                            known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free));
    g_autofree char *key = g_strconcat("/", imported, NULL);
    if (g_hash_table_contains(known, key))
        return g_strdup(g_hash_table_lookup(known, key));
    g_autoptr(GPtrArray) names = metadata_list(site);
    char *found = find_namesake(site, names, imported);
    if (!found && !g_hash_table_contains(known, ALL_ARE_READ)) {
        for (guint i = 0; i < names->len; i++)
            if (is_distribution(names->pdata[i]))
                read_distribution(known, site, names->pdata[i]);
        g_hash_table_insert(known, g_strdup(ALL_ARE_READ), NULL);
    }
    found = found ? found : g_strdup(g_hash_table_lookup(known, imported));
    g_hash_table_insert(known, g_steal_pointer(&key), g_strdup(found));
    return found;
}

void python_package_find(const struct package_search *search, const char *top, GPtrArray *items)
{
    /* A wheel keeps the libraries that it brings in NAME.libs. */
    g_autofree char *imported = g_strndup(top, strcspn(top, "/."));
    g_autofree char *site = g_strdup_printf("%s%.*s", search->root, (int)(top - search->path), search->path);
    g_autofree char *found =
        search->finder && *imported ? find_distribution(search->finder, site, imported) : NULL;
    struct cursor version = cursor_of(found && *found ? found : imported),
                  name = cursor_until(&version, '\t');
    package_add(items, "python", name, version.at, (struct cursor){search->path, top + strlen(imported)});
}

/* The directories into which conda, Spack and EasyBuild install, each known by the metadata that it has. */
#include "base/json_read.h"
#include "software/package_metadata.h"
#include "software/setup.h"

/* How far above a file its prefix may be. */
#define MOST_LEVELS 12

struct prefix {
    const char *kind; /* NULL for any other directory */
    char *name, *version;
    GHashTable
        *owners; /* in a conda environment: the name of its package's metadata, by a file's relative path */
    GPtrArray *metadata_names;
};

void prefix_free(gpointer data)
{
    struct prefix *prefix = data;
    g_free(prefix->name);
    g_free(prefix->version);
    g_clear_pointer(&prefix->owners, g_hash_table_unref);
    g_clear_pointer(&prefix->metadata_names, g_ptr_array_unref);
    g_free(prefix);
}

static const struct json *read_json(struct json_reader *reader, const char *directory, const char *name)
{
    g_autofree char *text = metadata_read(directory, name);
    struct cursor rest = cursor_of(text ? text : "");
    json_reader_reset(reader);
    return text && json_reader_feed(reader, &rest, NULL) == JSON_COMPLETE ? json_reader_value(reader) : NULL;
}

/* Only what can be run or mapped is kept, of the many files that an environment has. */
static void read_conda(struct prefix *prefix, const char *metadata)
{
    g_autoptr(JsonReader) reader = json_reader_new();
    prefix->owners = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    prefix->metadata_names = metadata_list(metadata);
    for (guint i = 0; i < prefix->metadata_names->len; i++) {
        char *name = prefix->metadata_names->pdata[i];
        const struct json *package =
            g_str_has_suffix(name, ".json") ? read_json(reader, metadata, name) : NULL;
        for (const struct json *file = json_items(json_member(package, "files")); file; file = file->next)
            if (json_string(file) && (strstr(file->text, ".so") || strstr(file->text, "bin/") ||
                                      g_str_has_prefix(file->text, "libexec/")))
                g_hash_table_insert(prefix->owners, g_strdup(file->text), name);
    }
}

/* Takes NAME-VERSION-REST apart. */
static void split_triple(const char *triple, char **name, char **version)
{
    const char *rest = strrchr(triple, '-'),
               *dash = rest ? memrchr(triple, '-', (size_t)(rest - triple)) : NULL;
    *name = dash ? g_strndup(triple, (size_t)(dash - triple)) : NULL;
    *version = dash ? g_strndup(dash + 1, (size_t)(rest - dash - 1)) : NULL;
}

/* The first node of a spec is the package itself. Before 0.17 Spack wrote YAML, and the prefix's name serves.
 */
static void read_spack(struct prefix *prefix, const char *metadata)
{
    g_autoptr(JsonReader) reader = json_reader_new();
    const struct json *own =
        json_items(json_member(json_member(read_json(reader, metadata, "spec.json"), "spec"), "nodes"));
    g_autofree char *directory = g_path_get_dirname(metadata);
    if (!own) {
        split_triple(file_name(directory), &prefix->name, &prefix->version);
        return;
    }
    prefix->name = g_strdup(json_string(json_member(own, "name")));
    prefix->version = g_strdup(json_string(json_member(own, "version")));
}

/* The recipe is kept as NAME-VERSION.eb, where the version goes on with the toolchain's. */
static void read_easybuild(struct prefix *prefix, const char *metadata)
{
    g_autoptr(GPtrArray) names = metadata_list(metadata);
    for (guint i = 0; i < names->len && !prefix->name; i++) {
        const char *file = names->pdata[i];
        g_autofree char *recipe = g_str_has_suffix(file, ".eb") ? metadata_read(metadata, file) : NULL;
        g_autofree char *name = metadata_value(recipe, "name =");
        size_t length = name ? strlen(name) : 0;
        if (!name || !g_str_has_prefix(file, name) || file[length] != '-')
            continue;
        prefix->version = g_strndup(file + length + 1, strlen(file) - length - strlen("-.eb"));
        prefix->name = g_steal_pointer(&name);
    }
}

static const struct prefix *prefix_at(struct package_finder *finder, const char *directory)
{
    static const struct {
        const char *kind, *metadata;
        void (*read)(struct prefix *prefix, const char *metadata);
    } kinds[] = {{"conda", "conda-meta", read_conda},
                 {"spack", ".spack", read_spack},
                 {"easybuild", "easybuild", read_easybuild}};
    struct prefix *prefix = g_hash_table_lookup(finder->prefixes, directory);
    if (prefix)
        return prefix;
    g_hash_table_insert(finder->prefixes, g_strdup(directory), prefix = g_new0(struct prefix, 1));
    for (size_t i = 0; i < G_N_ELEMENTS(kinds) && !prefix->kind; i++) {
        g_autofree char *metadata = g_build_filename(directory, kinds[i].metadata, NULL);
        /* A home directory has a .spack too, with settings. */
        g_autofree char *spec = g_build_filename(metadata, "spec.json", NULL),
                        *old_spec = g_build_filename(metadata, "spec.yaml", NULL);
        if (!g_file_test(metadata, G_FILE_TEST_IS_DIR) ||
            (kinds[i].read == read_spack && !g_file_test(spec, G_FILE_TEST_EXISTS) &&
             !g_file_test(old_spec, G_FILE_TEST_EXISTS)))
            continue;
        kinds[i].read(prefix, metadata);
        prefix->kind = prefix->name || prefix->owners ? kinds[i].kind : NULL;
    }
    return prefix;
}

void prefix_package_find(const struct package_search *search, GPtrArray *items)
{
    const char *path = search->path, *end = path + strlen(path);
    /* The top directory is left alone: a missing name there can set off an automounter. */
    for (int levels = 0; levels < MOST_LEVELS && (end = memrchr(path, '/', (size_t)(end - path))) &&
                         end > path && memchr(path + 1, '/', (size_t)(end - path - 1));
         levels++) {
        g_autofree char *directory = g_strdup_printf("%s%.*s", search->root, (int)(end - path), path);
        const struct prefix *prefix = prefix_at(search->finder, directory);
        if (!prefix->kind)
            continue;
        g_autofree char *name = g_strdup(prefix->name), *version = g_strdup(prefix->version);
        const char *owner = prefix->owners ? g_hash_table_lookup(prefix->owners, end + 1) : NULL;
        if (owner)
            split_triple(owner, &name, &version);
        if (name)
            package_add(items, prefix->kind, cursor_of(name), version, (struct cursor){path, end});
        return;
    }
}

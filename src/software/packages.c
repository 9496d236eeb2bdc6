#include "base/files.h"
#include "software/elf_file.h"
#include "software/package_metadata.h"

#include <sys/stat.h>

enum {
    LARGEST_METADATA = 64 << 20,
    MOST_NAMES = 50000,
    LONGEST_VALUE = 200,
};

struct package package_parse(struct cursor item)
{
    struct package package;
    package.kind = cursor_until(&item, '\t');
    package.name = cursor_until(&item, '\t');
    package.version = cursor_until(&item, '\t');
    package.directory = item;
    return package;
}

char *packages_spell(const char *list)
{
    g_autoptr(GPtrArray) names = list_new();
    FOR_EACH_ITEM (item, list) {
        struct package package = package_parse(item);
        g_ptr_array_add(names, g_strdup_printf("%.*s%s%.*s", (int)cursor_left(package.name), package.name.at,
                                               cursor_done(package.version) ? "" : "/",
                                               (int)cursor_left(package.version), package.version.at));
    }
    g_autofree char *joined = list_join(names);
    return list_spell(joined);
}

void package_add(GPtrArray *items, const char *kind, struct cursor name, const char *version,
                 struct cursor directory)
{
    const struct cursor fields[] = {name, cursor_of(version ? version : ""), directory};
    if (cursor_done(name))
        return;
    GString *item = g_string_new(kind);
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        g_string_append_c(item, '\t');
        for (const char *at = fields[i].at; at < fields[i].end; at++)
            g_string_append_c(item, g_ascii_iscntrl(*at) ? '?' : *at);
    }
    g_ptr_array_add(items, g_string_free(item, FALSE));
}

struct package_finder *package_finder_new(void)
{
    struct package_finder *finder = g_new(struct package_finder, 1);
    *finder = (struct package_finder){
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_hash_table_unref),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, prefix_free)};
    return finder;
}

void package_finder_free(struct package_finder *finder)
{
    if (!finder)
        return;
    g_hash_table_unref(finder->python_sites);
    g_hash_table_unref(finder->prefixes);
    g_free(finder);
}

char *metadata_read(const char *directory, const char *name)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    g_auto(FileDescriptor) fd = regular_file_open(path);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 || status.st_size > LARGEST_METADATA)
        return NULL;
    char *text = g_malloc((size_t)status.st_size + 1);
    ssize_t length = read(fd, text, (size_t)status.st_size);
    text[MAX(0, length)] = '\0';
    return text;
}

char *metadata_value(const char *text, const char *key)
{
    FOR_EACH_ITEM (line, text)
        if (cursor_literal(&line, key))
            return g_strstrip(
                g_strdelimit(g_strndup(line.at, MIN(cursor_left(line), LONGEST_VALUE)), "'\"", ' '));
    return NULL;
}

GPtrArray *metadata_list(const char *directory)
{
    GPtrArray *names = list_new();
    g_autoptr(GDir) listing = g_dir_open(directory, 0, NULL);
    for (const char *name; listing && names->len < MOST_NAMES && (name = g_dir_read_name(listing));)
        g_ptr_array_add(names, g_strdup(name));
    return names;
}

/* The component that begins there. */
static struct cursor component_at(const char *at)
{
    return cursor_over(at, strcspn(at, "/"));
}

/* LIBRARY/PACKAGE/libs/NAME.so */
static void find_r_package(const struct package_search *search, GPtrArray *items)
{
    g_autofree char *libs = g_path_get_dirname(search->path), *directory = g_path_get_dirname(libs);
    if (strcmp(file_name(libs), "libs") != 0)
        return;
    g_autofree char *rooted = g_strconcat(search->root, directory, NULL);
    g_autofree char *description = search->finder ? metadata_read(rooted, "DESCRIPTION") : NULL;
    g_autofree char *version = metadata_value(description, "Version:"),
                    *priority = metadata_value(description, "Priority:");
    g_autofree char *usual = g_strconcat(file_name(directory), ".so", NULL);
    if ((version || strcmp(file_name(search->path), usual) == 0) && g_strcmp0(priority, "base") != 0)
        package_add(items, "r", cursor_of(file_name(directory)), version, cursor_of(directory));
}

/* DEPOT/compiled/v1.10/PACKAGE/SLUG.so. Those that come with Julia are under share/julia. */
static void find_julia_package(const char *path, GPtrArray *items)
{
    const char *compiled = strstr(path, "/compiled/v1."),
               *name = compiled ? strchr(compiled + strlen("/compiled/"), '/') : NULL;
    if (name && strchr(name + 1, '/') && !strstr(path, "/share/julia/"))
        package_add(items, "julia", component_at(name + 1), NULL, cursor_of(""));
}

/* .../R2024b/toolbox/NAME/... */
static void find_matlab_toolbox(const char *path, GPtrArray *items)
{
    const char *toolbox = strstr(path, "/toolbox/");
    for (const char *at = path; toolbox && at + strlen("2024b") <= toolbox; at++) {
        if (at[0] != '2' || at[1] != '0' || !g_ascii_isdigit(at[2]) || !g_ascii_isdigit(at[3]) ||
            (at[4] != 'a' && at[4] != 'b'))
            continue;
        g_autofree char *release = g_strdup_printf("R%.5s", at);
        struct cursor name = component_at(toolbox + strlen("/toolbox/"));
        package_add(items, "matlab", name, release, (struct cursor){path, name.end});
        return;
    }
}

void packages_of_file(const struct package_search *search, GPtrArray *items)
{
    const char *site = strstr(search->path, "/site-packages/");
    site = site ? site : strstr(search->path, "/dist-packages/");
    if (site)
        python_package_find(search, site + strlen("/site-packages/"), items);
    find_r_package(search, items);
    find_julia_package(search->path, items);
    find_matlab_toolbox(search->path, items);
    if (search->finder)
        prefix_package_find(search, items);
}

void packages_of_python_path(const struct package_search *search, GPtrArray *items)
{
    python_package_find(search, file_name(search->path), items);
    /* Spack and EasyBuild give each package a prefix of its own. */
    if (search->finder)
        prefix_package_find(search, items);
}

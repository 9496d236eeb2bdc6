#include "ld/functions.h"

#include "base/files.h"
#include "base/text.h"
#include "software/elf_file.h"
#include "software/list.h"
#include "software/setup.h"

struct search {
    GHashTable *undefined;
    GPtrArray *found;
    const char *library;
};

static void list_symbols(const char *path, enum elf_symbols which, void (*take)(void *, const char *),
                         struct search *search)
{
    g_auto(FileDescriptor) fd = regular_file_open(path);
    g_autoptr(ElfFile) file = elf_file_open(fd);
    if (file)
        elf_file_list_symbols(file, which, take, search);
}

static void take_undefined(void *search, const char *name)
{
    g_hash_table_add(((struct search *)search)->undefined, g_strdup(name));
}

static void take_offered(void *context, const char *name)
{
    struct search *search = context;
    if (!g_hash_table_remove(search->undefined, name))
        return;
    g_autofree char *item = g_strconcat(name, "\t", file_name(search->library), NULL);
    list_add_all(search->found, item);
}

char *functions_used(const struct link_line *line, char *const *patterns)
{
    g_autoptr(GPtrArray) chosen = g_ptr_array_new(), found = list_new();
    for (guint i = 0; i < line->libraries->len; i++)
        if (path_matches(line->libraries->pdata[i], patterns) &&
            !g_ptr_array_find_with_equal_func(chosen, line->libraries->pdata[i], g_str_equal, NULL))
            g_ptr_array_add(chosen, line->libraries->pdata[i]);
    if (chosen->len == 0)
        return NULL;
    g_autoptr(GHashTable) undefined = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct search search = {undefined, found, NULL};
    for (guint i = 0; i < line->objects->len; i++)
        list_symbols(line->objects->pdata[i], SYMBOLS_UNDEFINED, take_undefined, &search);
    for (guint i = 0; i < line->libraries->len; i++) {
        const char *path = line->libraries->pdata[i];
        /* Each compiler brings archives of its own. */
        if (g_str_has_suffix(path, ".a") && !path_matches(path, patterns) && !path_is_system(path) &&
            !strstr(path, "/lib/gcc/"))
            list_symbols(path, SYMBOLS_UNDEFINED, take_undefined, &search);
    }
    for (guint i = 0; i < chosen->len; i++)
        list_symbols(search.library = chosen->pdata[i], SYMBOLS_OF_FUNCTIONS, take_offered, &search);
    return list_join(found);
}

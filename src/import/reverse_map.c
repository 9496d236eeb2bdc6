#include "import/reverse_map.h"

#include "base/files.h"
#include "import/lines.h"
#include "software/list.h"

#include <stdlib.h>

bool reverse_map_matches(const struct json *value)
{
    return json_member(value, "reverseMapT") != NULL;
}

/* As XALT spells it: NAME/VERSION(PARENT:PARENT). */
static char *module_of(const struct json *entry)
{
    const char *name = json_string(json_member(entry, "pkg")),
               *flavor = json_string(json_items(json_member(entry, "flavor")));
    if (!name)
        return g_strdup(json_string(entry));
    struct cursor parents = cursor_of(flavor ? flavor : "");
    if (cursor_literal(&parents, "default"))
        cursor_char(&parents, ':');
    return cursor_done(parents) ? g_strdup(name) : g_strdup_printf("%s(%s)", name, parents.at);
}

/* The kernel tells real paths. Sites link the top of a tree, and looking at all directories would be slow. */
static char *with_top_resolved(const char *directory, GHashTable *tops)
{
    const char *end = strchr(directory + 1, '/');
    end = end ? end + 1 + strcspn(end + 1, "/") : directory + strlen(directory);
    g_autofree char *top = g_strndup(directory, (size_t)(end - directory));
    if (!g_hash_table_contains(tops, top))
        g_hash_table_insert(tops, g_strdup(top), realpath(top, NULL));
    const char *real = g_hash_table_lookup(tops, top);
    return g_strconcat(real ? real : top, end, NULL);
}

static char *list_of(const struct json *value, GError **error)
{
    const struct json *map = json_member(value, "reverseMapT");
    g_autoptr(GPtrArray) items = list_new();
    g_autoptr(GHashTable) tops = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (const struct json *entry = map && map->type == JSON_OBJECT ? map->first : NULL; entry;
         entry = entry->next) {
        g_autofree char *module = module_of(entry);
        if (!module || *entry->key != '/')
            continue;
        g_autofree char *given = path_tidy("", entry->key), *real = with_top_resolved(given, tops);
        g_autofree char *both =
            g_strconcat(g_strdelimit(given, "\t\n", '?'), "\t", g_strdelimit(module, "\t\n", '?'), "\n",
                        g_strdelimit(real, "\t\n", '?'), "\t", module, NULL);
        list_add_all(items, both);
    }
    if (items->len == 0)
        (void)fail(error, "this is no reverse map with any module; Lmod's 'spider -o xalt_rmapT' writes one");
    return list_join(items);
}

bool reverse_map_read(const struct json *value, struct log_context *log, GError **error)
{
    g_autofree char *list = list_of(value, error);
    struct record record;
    if (!list)
        return false;
    record_begin(&record, KIND_MODULE_MAP, CLAMP(log->modified_ms, 0, time_now()));
    record_set_text(&record, METRIC_DOCUMENT, list);
    builder_add(
        harvest_builder_of(log->harvest, SOURCE_XALT, NULL, cursor_of(""), TOPIC_MODULES, record.time_ms),
        &record);
    log->counts.module_maps++;
    return true;
}

char *reverse_map_load(const char *path, GError **error)
{
    g_autofree char *file =
        g_build_filename(path, g_file_test(path, G_FILE_TEST_IS_DIR) ? "xalt_rmapT.json" : NULL, NULL);
    g_autoptr(JsonReader) reader = json_reader_new();
    g_autoptr(GError) failure = NULL;
    g_autoptr(Lines) lines = lines_open(file, (struct line_mark){0}, &failure);
    enum json_progress progress = JSON_INCOMPLETE;
    for (struct line line; lines && progress == JSON_INCOMPLETE && lines_next(lines, &line, &failure);)
        progress = json_reader_feed(reader, &(struct cursor){line.text, line.text + line.length}, &failure);
    char *list = progress == JSON_COMPLETE ? list_of(json_reader_value(reader), &failure) : NULL;
    if (!list)
        (void)fail(error, "%s: %s", file, failure ? failure->message : "the JSON is cut short");
    return list;
}

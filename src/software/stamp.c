#include "software/stamp.h"

#include "software/list.h"

#define XALT_NOTE_TYPE 0x746c6158
#define LARGEST_STAMP (1 << 20)

const enum metric build_metrics[BUILD_PARTS] = {
    [BUILD_ID] = METRIC_BUILD_ID,         [BUILD_PATH] = METRIC_PATH,
    [BUILD_HOST] = METRIC_NODE_LIST,      [BUILD_DIRECTORY] = METRIC_DIRECTORY,
    [BUILD_COMPILER] = METRIC_COMPILER,   [BUILD_MODULES] = METRIC_MODULES,
    [BUILD_LIBRARIES] = METRIC_LIBRARIES, [BUILD_FUNCTIONS] = METRIC_FUNCTIONS,
};

static const char *const keys[BUILD_PARTS] = {
    [BUILD_ID] = "id=",
    [BUILD_PATH] = "path=",
    [BUILD_HOST] = "host=",
    [BUILD_DIRECTORY] = "directory=",
    [BUILD_COMPILER] = "compiler=",
    [BUILD_MODULES] = "module=",
    [BUILD_LIBRARIES] = "library=",
    [BUILD_FUNCTIONS] = "function=",
};

void build_clear(struct build *build)
{
    for (int i = 0; i < BUILD_PARTS; i++)
        g_clear_pointer(&build->parts[i], g_free);
    g_clear_pointer(&build->user, g_free);
}

void build_describe(const struct build *build, struct record *record)
{
    record_begin(record, KIND_BUILD, build->time_ms);
    record_set_text(record, METRIC_USER, build->user);
    for (int i = 0; i < BUILD_PARTS; i++)
        record_set_text(record, build_metrics[i], build->parts[i]);
}

char *build_to_text(const struct build *build)
{
    GString *text = g_string_new(NULL);
    for (int i = 0; i < BUILD_PARTS; i++) {
        g_autofree char *value = g_strdup(build->parts[i]);
        if (value && i < BUILD_FIRST_LIST)
            g_strdelimit(value, "\n", '?');
        FOR_EACH_ITEM (item, value)
            g_string_append_printf(text, "%s%.*s\n", keys[i], (int)cursor_left(item), item.at);
    }
    return g_string_free(text, FALSE);
}

void build_from_text(struct build *build, struct cursor text)
{
    for (int i = 0; i < BUILD_PARTS; i++) {
        g_autoptr(GPtrArray) items = list_new();
        for (struct cursor rest = text; !cursor_done(rest) && (i >= BUILD_FIRST_LIST || items->len == 0);) {
            struct cursor line = cursor_until(&rest, '\n');
            if (cursor_literal(&line, keys[i]))
                list_add_fields(items, line);
        }
        build->parts[i] = list_join(items);
    }
}

static void take_xalt_entry(struct build *build, const char *key, const char *value)
{
    static const struct {
        const char *key;
        enum build_part part;
    } parts[] = {{"Build_UUID", BUILD_ID},
                 {"Build_host", BUILD_HOST},
                 {"Build_CWD", BUILD_DIRECTORY},
                 {"Build_compiler", BUILD_COMPILER},
                 {"Build_LOADEDMODULES", BUILD_MODULES}};
    int64_t time_us = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        g_autoptr(GPtrArray) items = list_new();
        if (strcmp(key, parts[i].key) != 0 || build->parts[parts[i].part])
            continue;
        list_add_split(items, value, parts[i].part == BUILD_MODULES ? ':' : '\0');
        build->parts[parts[i].part] = list_join(items);
    }
    if (strcmp(key, "Build_User") == 0 && !build->user && *value)
        build->user = g_strdup(value);
    if (strcmp(key, "Build_Epoch") == 0 && parse_micro(cursor_of(value), &time_us))
        build->time_ms = time_us / 1000;
}

/* Each entry is <KEY>%%VALUE%% and a NUL. */
static bool read_xalt(struct cursor text, struct build *build, GPtrArray *pairs)
{
    bool has_entries = false;
    while (!cursor_done(text)) {
        struct cursor entry = cursor_until(&text, '\0');
        if (!cursor_char(&entry, '<'))
            continue;
        struct cursor name = cursor_until(&entry, '>');
        if (!cursor_literal(&entry, "%%") || cursor_left(entry) < 2 || memcmp(entry.end - 2, "%%", 2) != 0)
            continue;
        g_autofree char *key = g_strdelimit(g_strndup(name.at, cursor_left(name)), ".", '_');
        g_autofree char *raw = g_strndup(entry.at, cursor_left(entry) - 2);
        g_auto(GStrv) words = g_strsplit(raw, "_%_%_", -1);
        g_autofree char *value = g_strjoinv(" ", words);
        take_xalt_entry(build, key, value);
        has_entries = true;
        if (pairs) {
            g_ptr_array_add(pairs, g_steal_pointer(&key));
            g_ptr_array_add(pairs, g_steal_pointer(&value));
        }
    }
    return has_entries;
}

enum stamp_kind stamp_read(struct elf_file *file, struct build *build, GPtrArray *xalt_pairs)
{
    struct cursor text = elf_file_note(file, STAMP_OWNER, STAMP_TYPE);
    if (!cursor_done(text) && cursor_left(text) <= LARGEST_STAMP) {
        build_from_text(build, text);
        return STAMP_OURS;
    }
    text = elf_file_note(file, "XALT", XALT_NOTE_TYPE);
    text = cursor_done(text) ? elf_file_section(file, ".xalt") : text;
    return cursor_left(text) <= LARGEST_STAMP && read_xalt(text, build, xalt_pairs) ? STAMP_OF_XALT
                                                                                    : STAMP_NONE;
}

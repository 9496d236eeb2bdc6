#include "software/setup.h"

#include "base/text.h"
#include "software/list.h"

const enum metric setup_metrics[SETUP_PARTS] = {
    [SETUP_NAME] = METRIC_PROGRAM_NAME,   [SETUP_PROGRAM] = METRIC_PROGRAM,
    [SETUP_SCRIPT] = METRIC_SCRIPT,       [SETUP_BINARY] = METRIC_BINARY_ID,
    [SETUP_BUILD] = METRIC_BUILD_ID,      [SETUP_COMPILER] = METRIC_COMPILER,
    [SETUP_LANGUAGE] = METRIC_LANGUAGE,   [SETUP_BUILDER] = METRIC_BUILDER,
    [SETUP_CONTAINER] = METRIC_CONTAINER, [SETUP_FILE_SYSTEM] = METRIC_FILE_SYSTEM,
    [SETUP_LIBRARIES] = METRIC_LIBRARIES, [SETUP_PACKAGES] = METRIC_PACKAGES,
    [SETUP_MODULES] = METRIC_MODULES,     [SETUP_FUNCTIONS] = METRIC_FUNCTIONS,
};

void setup_describe(char *const parts[SETUP_PARTS], struct record *record)
{
    for (int i = 0; i < SETUP_PARTS; i++)
        record_set_text(record, setup_metrics[i], parts[i] && *parts[i] ? parts[i] : NULL);
}

void setup_clear(char *parts[SETUP_PARTS])
{
    for (int i = 0; i < SETUP_PARTS; i++)
        g_clear_pointer(&parts[i], g_free);
}

int64_t texts_digest(const char *const *texts, size_t count)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    for (size_t i = 0; i < count; i++)
        g_checksum_update(checksum, (const uint8_t *)(texts[i] ? texts[i] : ""),
                          texts[i] ? (gssize)strlen(texts[i]) + 1 : 1);
    uint64_t words[4];
    g_checksum_get_digest(checksum, (uint8_t *)words, &(gsize){sizeof words});
    return (int64_t)(GUINT64_FROM_LE(words[0]) >> 1 | 1);
}

bool path_is_library(const char *path)
{
    const char *name = file_name(path);
    return *path == '/' && !g_str_has_prefix(path, "/memfd:") && strcmp(name, "libjobsight-hook.so") != 0 &&
           !g_str_has_prefix(name, "libxalt_init") &&
           (g_str_has_suffix(name, ".so") || strstr(name, ".so.") || strstr(name, ".mex") ||
            g_str_has_suffix(name, ".oct") || g_str_has_suffix(name, ".node"));
}

bool path_is_system(const char *path)
{
    struct cursor rest = cursor_of(path);
    if (!cursor_char(&rest, '/') || cursor_literal(&rest, "usr/local/"))
        return false;
    struct cursor top = cursor_until(&rest, '/');
    g_autofree char *name = g_strndup(top.at, cursor_left(top));
    return words_contain("usr bin sbin lib lib64 etc snap", name);
}

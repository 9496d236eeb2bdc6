/* jobsight inspect: what a binary says of its build, and what the store has to add. */
#include "actions/actions.h"

#include "analysis/software/census.h"
#include "base/files.h"
#include "base/json_write.h"
#include "base/text.h"
#include "software/list.h"
#include "software/toolchain.h"

static const struct option_spec inspect_options[] = {
    {"json", NULL, OPTION_FLAG, NULL, "Print JSON"},
    {0},
};

/* One line of the text, and one key of the JSON. Lists are arrays there. */
struct output {
    GString *text;
    struct json_writer *json; /* NULL for text */
};

static void put_line(const struct output *output, const char *label, const char *value)
{
    g_autofree char *name = text_printable(label);
    g_string_append_printf(output->text, "%-*s ", (int)strlen("Build_LOADEDMODULES"), name);
    text_append_printable(output->text, value);
    g_string_append_c(output->text, '\n');
}

static void put_text(const struct output *output, const char *key, const char *label, const char *value)
{
    if (output->json)
        json_put_string(json_key(output->json, key), value);
    else if (value)
        put_line(output, label, value);
}

/* Only the items that match a pattern, or with wants_match false the others. */
static void put_list(const struct output *output, const char *key, const char *label, const char *list,
                     const char *pattern, bool wants_match)
{
    g_autoptr(GPtrArray) items = list_new();
    FOR_EACH_ITEM (item, list)
        if (text_matches(cursor_of(pattern), item) == wants_match)
            list_add(items, cursor_until(&item, '\t'));
    if (output->json)
        json_put_strings(json_key(output->json, key), items);
    for (guint i = 0; !output->json && i < items->len; i++)
        put_line(output, i == 0 ? label : "", items->pdata[i]);
}

static void put_build(const struct output *output, const struct build *build)
{
    g_autoptr(GString) time = g_string_new(NULL);
    time_append_iso(time, build->time_ms);
    put_text(output, "user", "Built by", build->user);
    put_text(output, "time", "At", build->time_ms ? time->str : NULL);
    put_text(output, "host", "On", build->parts[BUILD_HOST]);
    put_text(output, "directory", "In", build->parts[BUILD_DIRECTORY]);
    put_list(output, "modules", "Modules", build->parts[BUILD_MODULES], "*", true);
    put_list(output, "static_libraries", "Static libraries", build->parts[BUILD_LIBRARIES], "*.a", true);
    put_list(output, "shared_libraries", "Shared libraries", build->parts[BUILD_LIBRARIES], "*.a", false);
    put_list(output, "functions", "Functions", build->parts[BUILD_FUNCTIONS], "*", true);
}

static void put_xalt_pairs(const struct output *output, const GPtrArray *pairs)
{
    if (output->json)
        json_open_object(json_key(output->json, "xalt"));
    for (guint i = 0; i < pairs->len; i += 2)
        put_text(output, pairs->pdata[i], pairs->pdata[i], pairs->pdata[i + 1]);
    if (output->json)
        json_close_object(output->json);
}

static bool inspect(const struct request *request, const char *path, struct census *census,
                    const struct output *output, GError **error)
{
    g_auto(FileDescriptor) fd = regular_file_open(path);
    g_autoptr(ElfFile) file = elf_file_open(fd);
    if (fd < 0 && errno != EINVAL)
        return fail_errno(error, "%s", path);
    if (!file || elf_file_is_archive(file))
        return fail(error, "%s is no ELF program or shared library", path);
    g_auto(Build) stamped = {0};
    g_autoptr(GPtrArray) pairs = list_new();
    enum stamp_kind kind = stamp_read(file, &stamped, pairs);
    g_autofree char *real = realpath(path, NULL);
    const struct build *recorded =
        census && stamped.parts[BUILD_ID]
            ? census_build(census, stamped.parts[BUILD_ID], real, request->viewer.user)
            : NULL;
    struct build both = recorded ? *recorded : stamped;
    for (int i = 0; i < BUILD_PARTS; i++)
        both.parts[i] = both.parts[i] ? both.parts[i] : stamped.parts[i];
    g_autofree char *id = elf_file_id(file),
                    *compiler = toolchain_compiler(file, stamped.parts[BUILD_COMPILER]);
    put_text(output, "path", "File", path);
    put_text(output, "stamp", "Stamp",
             kind == STAMP_OURS      ? "jobsight"
             : kind == STAMP_OF_XALT ? "xalt"
                                     : NULL);
    put_text(output, "build_id", "Build id", id);
    put_text(output, "compiler", "Compiler", compiler);
    put_text(output, "language", "Language", toolchain_language(file));
    put_build(output, &both);
    put_xalt_pairs(output, pairs);
    if (kind == STAMP_NONE)
        warn_user(request->warner, "%s has no stamp; it gets one when it is linked through jobsight-ld",
                  path);
    return true;
}

static bool run_inspect(const struct request *request, GError **error)
{
    const GPtrArray *paths = options_operands(request->options);
    if (paths->len == 0)
        return fail_usage(error, "name a program or a shared library");
    struct catalog *catalog = catalog_open_store(request_store(request), NULL,
                                                 (struct catalog_trouble){request->warner, NULL}, NULL);
    g_autoptr(Analysis) analysis = catalog ? analysis_new(catalog, ALL_TIME, request->now_ms) : NULL;
    g_autoptr(Census) census = analysis ? census_new(analysis) : NULL;
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(JsonWriter) json = options_flag(request->options, "json") ? json_writer_new(text) : NULL;
    if (json)
        json_open_array(json);
    for (guint i = 0; i < paths->len; i++) {
        if (json)
            json_open_object(json);
        if (!inspect(request, paths->pdata[i], census, &(struct output){text, json}, error))
            return false;
        if (json)
            json_close_object(json);
        else if (i + 1 < paths->len)
            g_string_append_c(text, '\n');
    }
    if (json)
        json_close_array(json);
    request->sink->text(request->sink->context, g_string_append(text, json ? "\n" : "")->str);
    return true;
}

const struct verb verb_inspect = {
    .name = "inspect",
    .operands = "BINARY...",
    .summary = "Print a binary's stamp, ours or XALT's",
    .options = (const struct option_spec *const[]){inspect_options, owner_options, NULL},
    .privacy = PRIVACY_OWNER,
    .run = run_inspect,
};

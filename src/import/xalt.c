#include "import/xalt.h"

#include "base/files.h"
#include "base/text.h"
#include "software/interpreter.h"
#include "software/packages.h"
#include "software/setup.h"
#include "software/stamp.h"
#include "software/toolchain.h"

#include <math.h>

enum {
    MOST_WAITING_PACKAGES = 100000,
    MOST_TASKS = 1 << 24,
    UUID_LENGTH = 36,
};
#define LONGEST_RUN_US (3660 * DAY_MS * 1000)

/* What is kept from one record of a file to the next. */
struct xalt_memory {
    GHashTable *starts; /* in ms, by the runs' UUIDs where those have no time */
    GPtrArray *waiting; /* each pkg record's UUID, cluster and item in turn */
};

bool xalt_matches(const struct json *value)
{
    return json_member(value, "userT") || json_member(value, "resultT") ||
           json_member(value, "xalt_run_uuid");
}

/* XALT has a NUL for a byte that is not UTF-8, and "unknown" for what is absent. The caller frees it. May be
 * NULL. */
static char *copy_of(const struct json *value)
{
    if (!json_string(value) || value->length == 0 || strcmp(value->text, "unknown") == 0)
        return NULL;
    char *text = g_malloc0(value->length + 1);
    for (size_t i = 0; i < value->length; i++)
        text[i] = (char)(g_ascii_iscntrl(value->text[i]) ? '?' : value->text[i]);
    return text;
}

static char *text_at(const struct json *object, const char *key)
{
    return copy_of(json_member(object, key));
}

static int64_t micro_at(const struct json *object, const char *key, int64_t otherwise)
{
    const struct json *value = json_member(object, key);
    int64_t micro = 0;
    return !value ? otherwise
           : (json_string(value) ? parse_micro(cursor_of(value->text), &micro) : json_micro(value, &micro)) &&
                   micro >= 0
               ? micro
               : UNKNOWN;
}

static int64_t count_at(const struct json *object, const char *key)
{
    return CLAMP(micro_at(object, key, MICRO) / MICRO, 1, MOST_TASKS);
}

static bool is_plausible(int64_t time_ms)
{
    return time_ms > 0 && time_ms < time_now() + 366 * DAY_MS;
}

/* Takes pairs of a path and its hash. Archives count only in a link. */
static char *list_paths(const struct json *pairs, bool has_archives)
{
    g_autoptr(GPtrArray) paths = list_new();
    for (const struct json *pair = json_items(pairs); pair; pair = pair->next) {
        g_autofree char *path = copy_of(json_items(pair) ? json_items(pair) : pair);
        if (path && (path_is_library(path) || (has_archives && g_str_has_suffix(path, ".a"))))
            list_add(paths, cursor_of(path));
    }
    return list_join(paths);
}

static char *list_modules(const struct json *object, const char *key)
{
    g_autoptr(GPtrArray) modules = list_new();
    g_autofree char *text = text_at(object, key);
    list_add_split(modules, text, ':');
    return list_join(modules);
}

static char *find_script(const struct json *run, const char *program)
{
    const struct interpreter *interpreter = interpreter_of(program);
    g_autoptr(GString) arguments = g_string_new(NULL);
    for (const struct json *word = json_items(json_member(run, "cmdlineA")); interpreter && json_string(word);
         word = word->next)
        g_string_append_len(arguments, word->text, (gssize)strlen(word->text) + 1);
    g_autofree char *script =
        interpreter ? interpreter_find_script(interpreter, cursor_over(arguments->str, arguments->len))
                    : NULL;
    g_autofree char *directory = text_at(json_member(run, "userT"), "cwd");
    return script && *script != '-' && *script != '/' && directory ? path_tidy(directory, script)
                                                                   : g_steal_pointer(&script);
}

/* Only the path tells. */
static char *guess_file_system(const char *path)
{
    return *path != '/'                                     ? NULL
           : path_is_system(path) || !strchr(path + 1, '/') ? g_strdup("/")
                                                            : g_strndup(path, 1 + strcspn(path + 1, "/"));
}

static void describe_setup(const struct json *run, char *parts[SETUP_PARTS])
{
    const struct json *texts = json_member(run, "userT"), *stamp = json_member(run, "xaltLinkT");
    g_autofree char *given = text_at(texts, "exec_path");
    char *program = parts[SETUP_PROGRAM] =
        given ? g_strndup(given, cursor_left(path_undeleted(given))) : NULL;
    const char *compiler = parts[SETUP_COMPILER] = text_at(stamp, "Build_compiler");
    const struct interpreter *interpreter = program ? interpreter_of(program) : NULL;
    parts[SETUP_SCRIPT] = program ? find_script(run, program) : NULL;
    parts[SETUP_NAME] = program ? g_strdup(program_name(program, parts[SETUP_SCRIPT])) : NULL;
    parts[SETUP_BINARY] = text_at(run, "hash_id");
    parts[SETUP_BUILD] = text_at(stamp, "Build_UUID");
    parts[SETUP_BUILDER] = text_at(stamp, "Build_User");
    parts[SETUP_LANGUAGE] = g_strdup(
        interpreter ? interpreter_language(interpreter)
        : compiler
            ? language_prefer(language_hinted_by(compiler),
                              strchr(compiler, '(') ? language_hinted_by(strchr(compiler, '(') + 1) : NULL)
            : NULL);
    parts[SETUP_CONTAINER] = text_at(texts, "container");
    parts[SETUP_FILE_SYSTEM] =
        program ? guess_file_system(parts[SETUP_NAME] && strcmp(parts[SETUP_NAME], file_name(program)) != 0
                                        ? parts[SETUP_SCRIPT]
                                        : program)
                : NULL;
    parts[SETUP_LIBRARIES] = list_paths(json_member(run, "libA"), false);
    parts[SETUP_MODULES] = list_modules(json_member(run, "envT"), "LOADEDMODULES");
    g_autoptr(GPtrArray) packages = list_new();
    FOR_EACH_ITEM (item, parts[SETUP_LIBRARIES]) {
        g_autofree char *path = g_strndup(item.at, cursor_left(item));
        packages_of_file(&(struct package_search){NULL, "", path}, packages);
    }
    parts[SETUP_PACKAGES] = list_join(packages);
}

/* The texts are borrowed by the records of one run. */
struct run_keys {
    char *cluster, *user, *uuid, *scheduler, *account;
    int64_t job, task;
    int64_t start_ms, elapsed_us, tasks, threads;
    bool has_ended;
};

static void run_keys_clear(struct run_keys *keys)
{
    g_free(keys->cluster);
    g_free(keys->user);
    g_free(keys->uuid);
    g_free(keys->scheduler);
    g_free(keys->account);
}
typedef struct run_keys RunKeys;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RunKeys, run_keys_clear)

static bool read_keys(const struct json *run, struct run_keys *keys, GError **error)
{
    const struct json *texts = json_member(run, "userT"), *numbers = json_member(run, "userDT");
    g_autofree char *id = text_at(texts, "job_id"), *scheduler = text_at(texts, "scheduler");
    struct cursor rest = cursor_of(id ? id : "");
    *keys =
        (struct run_keys){text_at(texts, "syshost"),
                          text_at(texts, "user"),
                          text_at(texts, "run_uuid"),
                          NULL,
                          text_at(texts, "account"),
                          UNKNOWN,
                          UNKNOWN,
                          micro_at(numbers, "start_time", UNKNOWN) / 1000,
                          micro_at(numbers, "run_time", 0),
                          count_at(numbers, json_member(numbers, "num_tasks") ? "num_tasks" : "num_cores"),
                          count_at(numbers, "num_threads"),
                          micro_at(numbers, "end_time", 0) > 0};
    if (cursor_natural(&rest, &keys->job))
        keys->scheduler = g_ascii_strdown(scheduler ? scheduler : "slurm", -1);
    if (cursor_char(&rest, '['))
        cursor_natural(&rest, &keys->task);
    if (!keys->uuid || strlen(keys->uuid) > BLOCK_MAX_NAME)
        return fail(error, "this run record of XALT's has no 'run_uuid'");
    return (is_plausible(keys->start_ms) && keys->elapsed_us >= 0 && keys->elapsed_us <= LONGEST_RUN_US) ||
           fail(error, "this run record of XALT's has no valid 'start_time' and 'run_time'");
}

static void begin(struct record *record, enum record_kind kind, int64_t time_ms, const struct run_keys *keys)
{
    record_begin(record, kind, time_ms);
    record_set(record, METRIC_VERSION, keys->has_ended ? 1 : UNKNOWN);
    record_set_text(record, METRIC_USER, keys->user);
    record_set_text(record, METRIC_SETUP, keys->uuid);
    if (kind == KIND_SETUP)
        return;
    record_set_text(record, METRIC_SCHEDULER, keys->scheduler);
    record_set(record, METRIC_JOB, keys->job);
    record_set(record, METRIC_JOB_TASK, keys->task);
    record_set(record, METRIC_TASKS, keys->tasks);
    record_set(record, METRIC_THREADS, keys->threads);
}

static void add(struct log_context *log, const char *cluster, enum topic topic, const struct record *record)
{
    builder_add(harvest_builder_of(log->harvest, SOURCE_XALT, cluster, cursor_of(""), topic, record->time_ms),
                record);
}

static int64_t times(int64_t elapsed_us, int64_t count)
{
    return (int64_t)fmin((double)elapsed_us * (double)count, 1e18);
}

/* A version 7 UUID begins with its time. 0 for any other. */
static int64_t time_in_uuid(const char *uuid)
{
    int64_t time_ms = 0;
    for (int i = 0; strlen(uuid) == UUID_LENGTH && uuid[14] == '7' && i < 13; i++)
        time_ms = i == 8 ? time_ms : time_ms << 4 | (g_ascii_xdigit_value(uuid[i]) & 15);
    return is_plausible(time_ms) ? time_ms : 0;
}

static struct xalt_memory *memory_of(struct log_context *log)
{
    if (!log->xalt) {
        log->xalt = g_new(struct xalt_memory, 1);
        *log->xalt =
            (struct xalt_memory){g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL), list_new()};
    }
    return log->xalt;
}

/* Either may be NULL. */
static bool is_sensitive(const struct log_context *log, const char *user, const char *path)
{
    return log->settings &&
           ((user && g_strv_contains((const char *const *)log->settings->sensitive_users, user)) ||
            (path && path_matches(path, log->settings->sensitive_programs)));
}

static bool read_run(const struct json *run, struct log_context *log, GError **error)
{
    const struct json *numbers = json_member(run, "userDT");
    g_auto(RunKeys) keys = {0};
    int64_t chance_micro = micro_at(numbers, "probability", MICRO),
            cards = micro_at(numbers, "num_gpus", 0) / MICRO;
    if (!read_keys(run, &keys, error))
        return false;
    if (chance_micro < 0 || chance_micro > MICRO)
        return fail(error, "the 'probability' of this run record of XALT's is not between 0 and 1");
    char *parts[SETUP_PARTS] = {0};
    describe_setup(run, parts);
    if (is_sensitive(log, keys.user, parts[SETUP_PROGRAM]) || is_sensitive(log, NULL, parts[SETUP_SCRIPT])) {
        setup_clear(parts);
        return true;
    }
    struct record record;
    begin(&record, KIND_SETUP, keys.start_ms, &keys);
    setup_describe(parts, &record);
    add(log, keys.cluster, TOPIC_SOFTWARE, &record);

    begin(&record, KIND_USE, keys.start_ms, &keys);
    record_set(&record, METRIC_JOINED, 1);
    record_set(&record, METRIC_PROCESSES, keys.tasks);
    record_set(&record, METRIC_HELD_US, times(keys.elapsed_us, keys.tasks));
    record_set(&record, METRIC_ALIVE_US,
               times(keys.elapsed_us, MIN(keys.tasks, count_at(numbers, "num_nodes"))));
    record_set(&record, METRIC_ELAPSED_US, keys.elapsed_us);
    record_set(&record, METRIC_ALLOCATED_GPUS, cards > 0 ? MIN(cards, MOST_TASKS) : UNKNOWN);
    record_set(&record, METRIC_WEIGHT_MICRO,
               chance_micro ? llround((double)MICRO * MICRO / (double)chance_micro) : MICRO);
    record_set_text(&record, METRIC_ACCOUNT, keys.account);
    add(log, keys.cluster, TOPIC_SOFTWARE, &record);

    begin(&record, KIND_RUN, keys.start_ms + keys.elapsed_us / 1000, &keys);
    record_set_text(&record, METRIC_PROGRAM, parts[SETUP_PROGRAM]);
    record_set(&record, METRIC_ELAPSED_US, keys.elapsed_us);
    if (keys.has_ended)
        add(log, keys.cluster, TOPIC_RUNS, &record);
    setup_clear(parts);
    if (!time_in_uuid(keys.uuid))
        g_hash_table_insert(memory_of(log)->starts, g_strdup(keys.uuid), GSIZE_TO_POINTER(keys.start_ms));
    log->counts.weightless_runs += chance_micro == 0;
    return true;
}

static bool read_link(const struct json *link, struct log_context *log, GError **error)
{
    const struct json *texts = json_member(link, "resultT");
    g_auto(Build) build = {{[BUILD_ID] = text_at(texts, "uuid"),
                            [BUILD_PATH] = text_at(texts, "exec_path"),
                            [BUILD_HOST] = text_at(texts, "build_host"),
                            [BUILD_DIRECTORY] = text_at(texts, "wd"),
                            [BUILD_COMPILER] = text_at(texts, "link_program"),
                            [BUILD_LIBRARIES] = list_paths(json_member(link, "linkA"), true)},
                           text_at(texts, "build_user"),
                           micro_at(texts, "build_epoch", UNKNOWN) / 1000};
    if (!build.parts[BUILD_ID] || !is_plausible(build.time_ms))
        return fail(error, "this link record of XALT's has no valid 'uuid' and 'build_epoch'");
    if (is_sensitive(log, build.user, build.parts[BUILD_PATH]))
        return true;
    g_autoptr(GPtrArray) functions = list_new();
    for (const struct json *name = json_items(json_member(link, "function")); json_string(name);
         name = name->next)
        list_add(functions, cursor_over(name->text, name->length));
    build.parts[BUILD_FUNCTIONS] = list_join(functions);
    g_autofree char *cluster = text_at(texts, "build_syshost");
    struct record record;
    build_describe(&build, &record);
    add(log, cluster, TOPIC_SOFTWARE, &record);
    return true;
}

/* A pkg file is named pkg.CLUSTER.YYYY_M_D_h_m_s_f.USER..., in local time. Returns the cluster, for the
 * caller to free. */
static char *read_file_name(const char *path, int64_t *noon_ms)
{
    struct cursor rest = cursor_of(file_name(path));
    for (const char *cluster = cursor_literal(&rest, "pkg.") ? rest.at : NULL;
         cluster && cursor_find(&rest, ".");) {
        struct cursor stamp = rest;
        int64_t year = 0, month = 0, day = 0;
        if (!cursor_natural(&stamp, &year) || !cursor_char(&stamp, '_') || !cursor_natural(&stamp, &month) ||
            !cursor_char(&stamp, '_') || !cursor_natural(&stamp, &day) || !cursor_char(&stamp, '_'))
            continue;
        g_autofree char *noon = g_strdup_printf("%04d-%02d-%02d 12:00", (int)MIN(year, 9999),
                                                (int)MIN(month, 99), (int)MIN(day, 99));
        time_parse(cursor_of(noon), noon_ms);
        return g_strndup(cluster, (size_t)(rest.at - 1 - cluster));
    }
    return NULL;
}

static void add_package(struct log_context *log, const char *uuid, const char *cluster, const char *item,
                        int64_t time_ms)
{
    struct record record;
    record_begin(&record, KIND_PACKAGE, time_ms);
    record_set_text(&record, METRIC_SETUP, uuid);
    record_set_text(&record, METRIC_PATH, item);
    record_set(&record, METRIC_JOINED, 1);
    add(log, cluster, TOPIC_SOFTWARE, &record);
}

static bool read_package(const struct json *package, const char *cluster, struct log_context *log,
                         GError **error)
{
    g_autofree char *uuid = text_at(package, "xalt_run_uuid"), *language = text_at(package, "program"),
                    *name = text_at(package, "package_name");
    g_autofree char *version = text_at(package, "package_version"), *path = text_at(package, "package_path");
    if (!uuid || !language || !name)
        return fail(error, "this pkg record of XALT's has no 'xalt_run_uuid', 'program' or 'package_name'");
    if (is_sensitive(log, NULL, path))
        return true;
    g_autofree char *kind = g_ascii_strdown(language, -1);
    bool is_python = strcmp(kind, "python") == 0;
    struct cursor directory = cursor_of(path ? path : "");
    directory.end -= path && g_str_has_suffix(path, "/__init__.py") ? strlen("/__init__.py") : 0;
    g_autoptr(GPtrArray) items = list_new();
    /* For Python the version is the interpreter's. */
    package_add(items, kind, cursor_of(name), is_python ? NULL : version, directory);
    int64_t noon_ms = 0;
    g_autofree char *named = cluster || !log->path ? g_strdup(cluster) : read_file_name(log->path, &noon_ms);
    if (time_in_uuid(uuid) || is_plausible(noon_ms)) {
        add_package(log, uuid, named, items->pdata[0], time_in_uuid(uuid) ? time_in_uuid(uuid) : noon_ms);
        return true;
    }
    GPtrArray *waiting = memory_of(log)->waiting;
    if (waiting->len >= 3 * MOST_WAITING_PACKAGES)
        log->counts.timeless_packages += xalt_finish(log);
    waiting = memory_of(log)->waiting;
    g_ptr_array_add(waiting, g_steal_pointer(&uuid));
    g_ptr_array_add(waiting, g_steal_pointer(&named));
    g_ptr_array_add(waiting, g_strdup(items->pdata[0]));
    return true;
}

bool xalt_read(const struct json *value, const char *cluster, struct log_context *log, GError **error)
{
    bool is_read = json_member(value, "userT")     ? read_run(value, log, error)
                   : json_member(value, "resultT") ? read_link(value, log, error)
                                                   : read_package(value, cluster, log, error);
    log->counts.xalt_records += is_read;
    return is_read;
}

size_t xalt_finish(struct log_context *log)
{
    g_autofree struct xalt_memory *memory = g_steal_pointer(&log->xalt);
    size_t timeless = 0;
    for (guint i = 0; memory && i < memory->waiting->len; i += 3) {
        char **texts = (char **)memory->waiting->pdata + i;
        int64_t start_ms = (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(memory->starts, texts[0]));
        timeless += start_ms == 0;
        if (start_ms)
            add_package(log, texts[0], texts[1], texts[2], start_ms);
    }
    if (memory) {
        g_hash_table_unref(memory->starts);
        g_ptr_array_unref(memory->waiting);
    }
    return timeless;
}

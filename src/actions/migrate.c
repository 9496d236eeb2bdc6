/* jobsight migrate. It copies, and then reads both stores whole until a pass finds them alike. */
#include "actions/actions.h"

#include "actions/upkeep.h"
#include "analysis/filter.h"
#include "base/files.h"
#include "base/store_name.h"
#include "base/text.h"
#include "render/progress.h"
#include "software/setup.h"
#include "store/copy.h"
#include "store/figures.h"
#include "store/mirror.h"
#include "store/verify.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>

enum {
    MOST_CHECKS = 3,
    /* Without a terminal. */
    REPORT_PERIOD_MS = 30 * SECOND_MS,
};

static const struct option_spec migrate_options[] = {
    {"from-store", NULL, OPTION_LOCAL, "STORE", "A directory, or clickhouse://HOST:PORT/DATABASE"},
    {"to-store", NULL, OPTION_LOCAL, "STORE", "The same; it must be new or empty"},
    {"help", "h", OPTION_FLAG, NULL, "Print this help"},
    {0},
};

/* The days on which either has blocks, from one on. */
static GArray *list_days(const struct mirror *mirror, int64_t from_ms, GError **error)
{
    g_autoptr(GArray) days = database_list_days(mirror->from, error),
                      more = days ? database_list_days(mirror->to, error) : NULL;
    if (!more)
        return NULL;
    ids_sort(g_array_append_vals(days, more->data, more->len));
    guint past = 0;
    while (past < days->len && g_array_index(days, int64_t, past) < from_ms)
        past++;
    return past ? g_array_remove_range(g_steal_pointer(&days), 0, past) : g_steal_pointer(&days);
}

/* With a note, it copies from where that says, and keeps it up. Without, it checks. */
static bool make_pass(struct mirror *mirror, struct migration_note *note, GError **error)
{
    *mirror = (struct mirror){mirror->from, mirror->to, .warner = mirror->warner};
    g_autoptr(GArray) days = list_days(mirror, note ? note->day_ms : 0, error);
    if (!days)
        return false;
    struct progress progress = {0};
    progress_begin(&progress, days->len);
    progress.unit = note ? "days copied" : "days checked";
    bool is_done = true;
    for (int64_t i = 0, told_ms = time_monotonic(); is_done && i < days->len; i++) {
        progress_show(&progress, (size_t)i);
        if (!progress.is_enabled && time_monotonic() - told_ms > REPORT_PERIOD_MS) {
            told_ms = time_monotonic();
            warn_user(mirror->warner, "%" PRId64 " of %u %s", i, days->len, progress.unit);
        }
        is_done = mirror_day(mirror, g_array_index(days, int64_t, i), error);
        if (is_done && note) {
            note->day_ms = g_array_index(days, int64_t, i) + DAY_MS;
            is_done = migration_note_write(mirror->to, note, error);
        }
    }
    is_done = is_done && mirror_tables(mirror, error);
    progress_erase(&progress);
    return is_done;
}

/* The caller frees it. */
static char *name_of(const char *store)
{
    g_autofree char *here = g_get_current_dir();
    return store_is_shared(store) ? g_strndup(store, strcspn(store, "?"))
                                  : path_tidy(*store == '/' ? "" : here, store);
}

/* Sets a descriptor, or -1, that keeps servers off a directory. Those of a shared store see the migration's
 * note. */
static bool lock_out_servers(const char *store, FileDescriptor *lock, GError **error)
{
    g_autofree char *path = g_build_filename(store, SERVER_LOCK_FILE, NULL);
    *lock = store_is_shared(store) ? -1 : open(path, O_RDONLY | O_CLOEXEC);
    return *lock < 0 || flock(*lock, LOCK_EX | LOCK_NB) == 0 ||
           fail(error, "a server has the store %s; stop it first. The nodes keep their data meanwhile",
                store);
}

static bool begin(const struct mirror *mirror, const char *name, struct migration_note *note, GError **error)
{
    int64_t digest = texts_digest((const char *[]){name}, 1);
    bool is_in_use = false;
    if (!migration_note_read(mirror->to, note, error) ||
        (!note->source && !database_is_in_use(mirror->to, &is_in_use, error)))
        return false;
    if (is_in_use)
        return fail(
            error, "the store to migrate to is in use; name a new one, or add to it with 'jobsight restore'");
    if (note->source && note->source != digest)
        return fail(
            error,
            "the store to migrate to has a part of another store; finish that migration, or name a new one");
    if (note->source)
        warn_user(mirror->warner, "going on from where an earlier migration stopped");
    note->source = digest;
    return migration_note_write(mirror->to, note, error);
}

static bool copy_and_check(struct mirror *mirror, struct migration_note *note, GError **error)
{
    if (!make_pass(mirror, note, error))
        return false;
    for (int checks = 0; checks < MOST_CHECKS; checks++) {
        if (!make_pass(mirror, NULL, error))
            return false;
        if (mirror->changes == 0)
            return true;
    }
    return fail(error, "the two stores keep differing; stop all that writes to either, and run this again");
}

static bool run_migrate(const struct request *request, GError **error)
{
    const char *source = options_text(request->options, "from-store"),
               *target = options_text(request->options, "to-store");
    if (!source || !target)
        return fail_usage(error, "give --from-store and --to-store");
    g_autofree char *source_name = name_of(source), *target_name = name_of(target);
    if (strcmp(source_name, target_name) == 0)
        return fail_usage(error, "--from-store and --to-store are the same");
    g_auto(FileDescriptor) source_lock = -1, target_lock = -1;
    if (!store_exists(source, error) || !lock_out_servers(source, &source_lock, error) ||
        !lock_out_servers(target, &target_lock, error))
        return false;
    g_autoptr(Database) to = database_open_to_migrate_into(target, error),
                        from = to ? database_open_to_read(source, error) : NULL;
    struct mirror mirror = {from, to, .warner = request->warner};
    struct migration_note note = {0};
    if (!from || !begin(&mirror, source_name, &note, error) || !copy_and_check(&mirror, &note, error))
        return false;
    if (!copy_inbox_into(to, target, source, request->warner, error) ||
        !figures_mark_stale(to, ALL_TIME, error) || !upkeep_refresh(request, to, error) ||
        !migration_note_write(to, NULL, error))
        return false;
    g_autoptr(GString) size = g_string_new(NULL);
    text_append_size(size, (double)mirror.bytes);
    request_say(request,
                "Both stores have %zu block%s in %s and %zu row%s, with the checksums %016" PRIx64
                " and %016" PRIx64 ".",
                mirror.blocks.count, text_plural(mirror.blocks.count), size->str, mirror.rows.count,
                text_plural(mirror.rows.count), mirror.blocks.sum, mirror.rows.sum);
    return true;
}

const struct verb verb_migrate = {
    .name = "migrate",
    .summary = "Copy a whole store into a new one, in SQLite or ClickHouse",
    .options = (const struct option_spec *const[]){migrate_options, NULL},
    .privacy = PRIVACY_OWNER,
    .run = run_migrate,
};

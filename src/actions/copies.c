/* jobsight backup, restore and export. */
#include "actions/actions.h"

#include "actions/upkeep.h"
#include "analysis/forget.h"
#include "base/files.h"
#include "base/store_name.h"
#include "base/text.h"
#include "store/compact.h"
#include "store/copy.h"
#include "store/restore.h"
#include "store/retention.h"
#include "store/verify.h"

#include <fcntl.h>

static const struct option_spec *const copy_options[] = {owner_options, NULL};

static const char *only_operand(const struct request *request, GError **error)
{
    const GPtrArray *paths = options_operands(request->options);
    if (paths->len != 1)
        (void)fail_usage(error, "give one %s", request->verb->operands);
    return paths->len == 1 ? paths->pdata[0] : NULL;
}

static bool run_backup(const struct request *request, GError **error)
{
    const char *given = only_operand(request, error);
    g_autofree char *here = g_get_current_dir(),
                    *backup = given ? path_tidy(*given == '/' ? "" : here, given) : NULL;
    if (given && store_is_shared(given))
        return fail_usage(error, "a backup is a directory; 'jobsight migrate' copies into ClickHouse");
    if (!backup || !store_exists(request_store(request), error) ||
        !store_back_up(request_store(request), backup, request->warner, error))
        return false;
    request_say(request, "%s is a whole copy, and a store of its own.", given);
    return true;
}

static bool run_restore(const struct request *request, GError **error)
{
    const char *backup = only_operand(request, error), *store = request_store(request);
    g_autoptr(Database) database =
        backup && store_exists(backup, error) ? database_open_to_write(store, error) : NULL;
    struct compaction compaction = {store, database, request->warner, {0}};
    if (!database || !store_restore(database, store, backup, request->warner, error) ||
        !compact_inbox(&compaction, error) || !compact_blocks(&compaction, request->now_ms, error) ||
        (database_retention(database)->forgotten && !forget_in_blocks(database, &(size_t){0}, error)) ||
        !forget_in_summaries(database, request->warner, error) || !upkeep_refresh(request, database, error) ||
        !(database_retention(database)->forgotten ? database_erase : database_shrink)(database, error))
        return false;
    request_say(request, "Added %s to the store.", backup);
    return true;
}

struct export
{
    int fd;
    const char *path;
    size_t blocks;
};

static bool write_block(void *context, GBytes *block, GError **error)
{
    struct export *export = context;
    export->blocks++;
    return write_all(export->fd, g_bytes_get_data(block, NULL), g_bytes_get_size(block)) ||
           fail_errno(error, "cannot write %s", export->path);
}

static bool run_export(const struct request *request, GError **error)
{
    const char *path = only_operand(request, error);
    if (!path || !store_exists(request_store(request), error))
        return false;
    g_auto(FileDescriptor) fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    struct export export = {fd, path, 0};
    if (fd < 0)
        return fail_errno(error, "cannot create %s", path);
    if (!copy_all_blocks(request_store(request), write_block, &export, request->warner, error) ||
        !(fsync(fd) == 0 || fail_errno(error, "cannot write %s", path))) {
        (void)unlink(path);
        return false;
    }
    request_say(request, "Wrote %zu block%s. Send them with: jobsight ship --to URL %s", export.blocks,
                text_plural(export.blocks), path);
    return true;
}

const struct verb verb_backup = {
    .name = "backup",
    .operands = "DIRECTORY",
    .summary = "Copy the store into a new directory, also while it is served",
    .options = copy_options,
    .privacy = PRIVACY_OWNER,
    .run = run_backup,
};

const struct verb verb_restore = {
    .name = "restore",
    .operands = "DIRECTORY",
    .summary = "Add what a backup has to the store",
    .options = copy_options,
    .privacy = PRIVACY_OWNER,
    .run = run_restore,
};

const struct verb verb_export = {
    .name = "export",
    .operands = "FILE",
    .summary = "Write all recordings into one file, to be shipped from elsewhere",
    .options = copy_options,
    .privacy = PRIVACY_OWNER,
    .run = run_export,
};

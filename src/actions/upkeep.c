/* jobsight compact and jobsight check. */
#include "actions/upkeep.h"

#include "actions/actions.h"

#include "analysis/summarise.h"
#include "base/store_name.h"
#include "base/text.h"
#include "query/usage/shared_figures.h"
#include "store/compact.h"
#include "store/verify.h"

static const struct option_spec *const upkeep_options[] = {owner_options, NULL};

bool upkeep_refresh(const struct request *request, struct database *database, GError **error)
{
    return summaries_refresh(database, request->warner, error) &&
           figures_publish(request, database, TIME_MAX_MS + 1, error);
}

static bool run_compact(const struct request *request, GError **error)
{
    const char *store = request_store(request);
    /* Opening a shared one to write is what migrates it. */
    if (!store_is_shared(store) && !store_exists(store, error))
        return false;
    g_autoptr(Database) database = database_open_to_write(store, error);
    struct compaction compaction = {.store = store, .database = database, .warner = request->warner};
    if (!database || !compact_inbox(&compaction, error) ||
        !compact_blocks(&compaction, request->now_ms, error) || !upkeep_refresh(request, database, error))
        return false;
    const struct compact_counts *counts = &compaction.counts;
    request_say(request, "Moved %zu block%s from %zu inbox file%s, and merged %zu stored block%s.",
                counts->blocks_moved, text_plural(counts->blocks_moved), counts->files,
                text_plural(counts->files), counts->blocks_merged, text_plural(counts->blocks_merged));
    return true;
}

static bool run_check(const struct request *request, GError **error)
{
    struct verify_counts counts = {0};
    g_autoptr(GError) failure = NULL;
    if (!store_exists(request_store(request), error))
        return false;
    if (!store_verify(request_store(request), request->warner, &counts, &failure))
        return fail(
            error, "%s%s", failure->message,
            store_is_shared(request_store(request))
                ? ""
                : "; if the file is damaged, restore a copy, or move it away and import the logs again");
    g_autoptr(GString) size = g_string_new(NULL);
    text_append_size(size, (double)counts.bytes);
    request_say(request, "%zu good block%s with %zu record%s in %s.", counts.blocks,
                text_plural(counts.blocks), counts.records, text_plural(counts.records), size->str);
    if (counts.cut_files > 0)
        request_say(request, "Inbox files that end in an unfinished block, which does no harm: %zu.",
                    counts.cut_files);
    if (counts.set_aside > 0)
        request_say(request, "Damaged blocks that were set aside in inbox/refused: %zu.", counts.set_aside);
    return counts.faults == 0 || fail(error, "found %zu fault%s; queries skip what is damaged", counts.faults,
                                      text_plural(counts.faults));
}

const struct verb verb_compact = {
    .name = "compact",
    .summary = "Move the inbox into the database, and merge blocks there",
    .options = upkeep_options,
    .privacy = PRIVACY_OWNER,
    .run = run_compact,
};

const struct verb verb_check = {
    .name = "check",
    .summary = "Verify every block of the store",
    .options = upkeep_options,
    .privacy = PRIVACY_OWNER,
    .run = run_check,
};

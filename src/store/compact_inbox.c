#include "store/compact.h"

#include "base/order.h"
#include "base/store_name.h"
#include "inbox/inbox_reader.h"
#include "model/block_codec.h"
#include "model/builder.h"
#include "model/merger.h"

#include <unistd.h>

enum {
    BYTES_PER_BATCH = 32 << 20
};

struct arrival {
    struct block_head head;
    GBytes *bytes;
    char *name;
};

/* The files that are committed, and then deleted, together. */
struct batch {
    struct compaction *compaction;
    GArray *arrivals;
    GPtrArray *paths;
    size_t bytes;
    bool keep_file;
};

static void arrival_clear(gpointer data)
{
    struct arrival *arrival = data;
    g_bytes_unref(arrival->bytes);
    g_free(arrival->name);
}

bool compact_set_aside(struct compaction *compaction, const char *name, const char *reason, GBytes *bytes,
                       GError **error)
{
    g_autofree char *path = NULL, *directory = store_directory(compaction->store);
    if (!inbox_set_aside(directory, bytes, &path, error))
        return false;
    warn_user(compaction->warner, "%s: %s; set aside as %s", name, reason, path);
    compaction->counts.set_aside++;
    return true;
}

static bool take_item(void *context, const struct inbox_item *item, GError **error)
{
    struct batch *batch = context;
    /* The file is sealed, so this is where its writer was stopped. */
    if (item->state == FRAME_CUT)
        return true;
    g_autofree char *name = inbox_item_name(item);
    if (item->state == FRAME_TOO_NEW) {
        if (!batch->keep_file)
            warn_user(batch->compaction->warner, "%s: %s", name, frame_state_text(item->state));
        batch->keep_file = true;
        return true;
    }
    g_autoptr(GError) failure = NULL;
    struct arrival arrival = {0};
    if (item->state != FRAME_WHOLE || !block_peek(item->bytes, &arrival.head, &failure))
        return compact_set_aside(batch->compaction, name,
                                 failure ? failure->message : frame_state_text(item->state), item->bytes,
                                 error);
    arrival.bytes = g_bytes_ref(item->bytes);
    arrival.name = g_steal_pointer(&name);
    g_array_append_val(batch->arrivals, arrival);
    batch->bytes += g_bytes_get_size(item->bytes);
    return true;
}

static bool put_by_day(void *context, struct block *block, GError **error)
{
    struct database *database = context;
    if (block->head.first_ms / DAY_MS == block->head.last_ms / DAY_MS)
        return database_put(database, block, GRAIN_ARRIVAL, NULL, error);
    for (size_t tick = 0; tick < block->time_count;) {
        int64_t day_ms = time_floor(block->times[tick], DAY_MS);
        g_autoptr(Builder) builder = builder_new(&block->head.origin, "");
        builder_add_block(builder, block, (struct window){day_ms, day_ms + DAY_MS - 1});
        g_autoptr(Block) day = builder_finish(builder);
        if (day && !database_put(database, day, GRAIN_ARRIVAL, NULL, error))
            return false;
        while (tick < block->time_count && block->times[tick] < day_ms + DAY_MS)
            tick++;
    }
    return true;
}

static bool store_merged(struct compaction *compaction, const struct arrival *arrivals, size_t count,
                         GError **error)
{
    g_autoptr(Merger) merger = merger_new(MERGED_BLOCK_ROWS, put_by_day, compaction->database, NULL);
    for (const struct arrival *arrival = arrivals; arrival < arrivals + count; arrival++) {
        g_autoptr(GError) failure = NULL;
        g_autoptr(Block) block = block_decode(arrival->bytes, &failure);
        bool usable = block && block_unpack_all(block, &failure);
        if (usable ? !merger_add(merger, g_steal_pointer(&block), error)
                   : !compact_set_aside(compaction, arrival->name, failure->message, arrival->bytes, error))
            return false;
        compaction->counts.blocks_moved += usable;
    }
    return merger_finish(merger, error);
}

/* Blocks that each keep to the format's limits may pass them together. Repeating a part does no harm. */
static bool store_origin(struct compaction *compaction, const struct arrival *arrivals, size_t count,
                         GError **error)
{
    g_autoptr(GError) failure = NULL;
    if (store_merged(compaction, arrivals, count, &failure))
        return true;
    if (!g_error_matches(failure, JOBSIGHT_ERROR, ERROR_PAST_LIMIT))
        return fail(error, "%s", failure->message);
    return count == 1
               ? compact_set_aside(compaction, arrivals->name, failure->message, arrivals->bytes, error)
               : store_origin(compaction, arrivals, count / 2, error) &&
                     store_origin(compaction, arrivals + count / 2, count - count / 2, error);
}

static gint compare_arrivals(gconstpointer a, gconstpointer b)
{
    const struct arrival *left = a, *right = b;
    int order = origin_compare(&left->head.origin, &right->head.origin);
    return order ? order : ORDER(left->head.first_ms, right->head.first_ms);
}

static bool finish_batch(struct batch *batch, GError **error)
{
    g_array_sort(batch->arrivals, compare_arrivals);
    const struct arrival *arrivals = (const struct arrival *)(void *)batch->arrivals->data;
    for (guint first = 0, end = 0; first < batch->arrivals->len; first = end) {
        while (end < batch->arrivals->len &&
               origin_equal(&arrivals[first].head.origin, &arrivals[end].head.origin))
            end++;
        if (!store_origin(batch->compaction, arrivals + first, end - first, error))
            return false;
    }
    if (!database_commit(batch->compaction->database, error))
        return false;
    for (guint i = 0; i < batch->paths->len; i++)
        if (unlink(batch->paths->pdata[i]) != 0 && errno != ENOENT)
            return fail_errno(error, "cannot remove %s", (const char *)batch->paths->pdata[i]);
    batch->compaction->counts.files += batch->paths->len;
    g_array_set_size(batch->arrivals, 0);
    g_ptr_array_set_size(batch->paths, 0);
    batch->bytes = 0;
    return true;
}

bool compact_received(struct compaction *compaction, GBytes *blocks, GError **error)
{
    g_autoptr(GArray) arrivals = g_array_new(FALSE, FALSE, sizeof(struct arrival));
    g_array_set_clear_func(arrivals, arrival_clear);
    g_autoptr(GPtrArray) no_paths = g_ptr_array_new();
    struct batch batch = {.compaction = compaction, .arrivals = arrivals, .paths = no_paths};
    return inbox_split("an upload", blocks, take_item, &batch, error) && finish_batch(&batch, error);
}

bool compact_inbox(struct compaction *compaction, GError **error)
{
    if (database_is_shared(compaction->database))
        return true;
    g_autoptr(GPtrArray) sealed = inbox_claim_sealed(compaction->store, error);
    if (!sealed)
        return false;
    g_autoptr(GArray) arrivals = g_array_new(FALSE, FALSE, sizeof(struct arrival));
    g_array_set_clear_func(arrivals, arrival_clear);
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    struct batch batch = {.compaction = compaction, .arrivals = arrivals, .paths = paths};
    for (guint i = 0; i < sealed->len; i++) {
        g_autoptr(GError) failure = NULL;
        g_autoptr(GBytes) contents = inbox_file_contents(sealed->pdata[i], &failure);
        if (failure)
            warn_user(compaction->warner, "%s; left in the inbox", failure->message);
        if (!contents)
            continue;
        batch.keep_file = false;
        if (!inbox_split(sealed->pdata[i], contents, take_item, &batch, error))
            return false;
        if (!batch.keep_file)
            g_ptr_array_add(paths, sealed->pdata[i]);
        if (batch.bytes >= BYTES_PER_BATCH && !finish_batch(&batch, error))
            return false;
    }
    return finish_batch(&batch, error);
}

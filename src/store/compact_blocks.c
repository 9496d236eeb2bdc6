#include "store/compact.h"

#include "base/order.h"
#include "model/block_codec.h"
#include "model/frame.h"
#include "model/merger.h"

struct merge {
    struct compaction *compaction;
    enum grain grain;
    int64_t end_ms;          /* of the period; an input that begins in it may go on past that */
    GArray *inputs;          /* the struct stored_block that were read */
    GArray *outputs;         /* and written, some of which may be inputs */
    guint outputs_in_period; /* they come first */
};

static bool put_output(void *context, struct block *block, GError **error)
{
    struct merge *merge = context;
    struct stored_block stored;
    if (!database_put(merge->compaction->database, block, merge->grain, &stored, error))
        return false;
    g_array_append_val(merge->outputs, stored);
    merge->outputs_in_period += block->head.first_ms < merge->end_ms;
    return true;
}

static bool is_too_new(GBytes *bytes)
{
    size_t size = 0, length = 0;
    const uint8_t *data = g_bytes_get_data(bytes, &size);
    return frame_check(data, size, &length) == FRAME_TOO_NEW;
}

static bool add_input(struct merge *merge, struct merger *merger, const struct stored_block *stored,
                      GError **error)
{
    struct compaction *compaction = merge->compaction;
    g_autoptr(GError) failure = NULL;
    g_autoptr(GBytes) bytes = database_read(compaction->database, stored, &failure);
    if (failure)
        return fail(error, "%s", failure->message);
    if (!bytes || is_too_new(bytes))
        return true;
    g_array_append_val(merge->inputs, *stored);
    g_autoptr(Block) block = block_decode(bytes, &failure);
    if (block && block_unpack_all(block, &failure) &&
        origin_equal(&block->head.origin, &stored->head.origin) &&
        block->head.first_ms == stored->head.first_ms &&
        block->head.last_ms / DAY_MS == block->head.first_ms / DAY_MS)
        return merger_add(merger, g_steal_pointer(&block), error);
    g_autofree char *name = database_block_name(compaction->database, stored);
    return compact_set_aside(compaction, name,
                             failure ? failure->message : "the block is not the one that is listed", bytes,
                             error);
}

static bool contains(const GArray *blocks, int64_t id)
{
    for (guint i = 0; i < blocks->len; i++)
        if (g_array_index(blocks, struct stored_block, i).id == id)
            return true;
    return false;
}

static bool write_merged(struct merge *merge, const struct stored_block *group, size_t count, GError **error)
{
    g_autoptr(Merger) merger = merger_new(MERGED_BLOCK_ROWS, put_output, merge, NULL);
    for (size_t i = 0; i < count; i++)
        if (!add_input(merge, merger, &group[i], error))
            return false;
    return merger_finish(merger, error);
}

static bool leave_unmerged(struct merge *merge, const struct stored_block *group, size_t count,
                           GError **error)
{
    for (size_t i = 0; i < count; i++)
        if (!database_promote(merge->compaction->database, &group[i], merge->grain, group[i].covers, error))
            return false;
    return true;
}

static bool merge_group(struct compaction *compaction, const struct stored_block *group, size_t count,
                        enum grain grain, GArray *spent, GError **error)
{
    bool settled = true;
    int64_t newest = 0;
    for (size_t i = 0; i < count; i++) {
        settled = settled && group[i].grain >= grain;
        newest = MAX(newest, group[i].id);
    }
    if (settled || (count == 1 && !group->is_in_slice))
        return settled || database_promote(compaction->database, group, grain, 0, error);

    g_autoptr(GArray) inputs = g_array_new(FALSE, FALSE, sizeof *group);
    g_autoptr(GArray) outputs = g_array_new(FALSE, FALSE, sizeof *group);
    int64_t period_ms = grain == GRAIN_DAY ? DAY_MS : HOUR_MS;
    struct merge merge = {compaction, grain,   time_floor(group->head.first_ms, period_ms) + period_ms,
                          inputs,     outputs, 0};
    g_autoptr(GError) failure = NULL;
    /* Blocks that each keep to the format's limits may pass them together. */
    if (!write_merged(&merge, group, count, &failure))
        return g_error_matches(failure, JOBSIGHT_ERROR, ERROR_PAST_LIMIT)
                   ? leave_unmerged(&merge, group, count, error)
                   : fail(error, "%s", failure->message);
    /* One that could not be read must stay in sight. */
    for (guint i = 0; i < merge.outputs_in_period && inputs->len == count; i++)
        if (!database_promote(compaction->database, &g_array_index(outputs, struct stored_block, i), grain,
                              newest, error))
            return false;
    for (guint i = 0; i < inputs->len; i++) {
        const struct stored_block *input = &g_array_index(inputs, struct stored_block, i);
        if (!contains(outputs, input->id) && !database_retire(compaction->database, input, spent, error))
            return false;
    }
    compaction->counts.blocks_merged += inputs->len;
    return true;
}

static gint compare_starts(gconstpointer a, gconstpointer b)
{
    return ORDER(((const struct stored_block *)a)->head.first_ms,
                 ((const struct stored_block *)b)->head.first_ms);
}

bool compact_day(struct compaction *compaction, const struct block_head *day, int64_t now_ms, GArray *spent,
                 GError **error)
{
    g_autoptr(GArray) all = database_list(compaction->database, &day->origin,
                                          (struct window){day->first_ms, day->first_ms}, spent, error);
    if (!all)
        return false;
    g_array_sort(all, compare_starts);
    const struct stored_block *blocks = (const struct stored_block *)(void *)all->data;
    bool day_is_over = day->first_ms < time_floor(now_ms, DAY_MS);
    int64_t period_ms = day_is_over ? DAY_MS : HOUR_MS;
    for (guint first = 0, end = 0; first < all->len; first = end) {
        int64_t first_ms = blocks[first].head.first_ms;
        while (end < all->len && blocks[end].head.first_ms / period_ms == first_ms / period_ms)
            end++;
        if (first_ms < time_floor(now_ms, period_ms) &&
            !merge_group(compaction, blocks + first, end - first, day_is_over ? GRAIN_DAY : GRAIN_HOUR, spent,
                         error))
            return false;
    }
    return true;
}

bool compact_blocks(struct compaction *compaction, int64_t now_ms, GError **error)
{
    struct database *database = compaction->database;
    g_autoptr(GArray) days = database_list_unmerged(database, now_ms, error),
                      spent = g_array_new(FALSE, FALSE, sizeof(int64_t));
    for (guint d = 0; days && d < days->len; d++) {
        if (!compact_day(compaction, &g_array_index(days, struct block_head, d), now_ms,
                         g_array_set_size(spent, 0), error))
            return false;
        for (guint i = 0; i < spent->len; i++)
            if (!database_delete_retired(database, g_array_index(spent, int64_t, i), error))
                return false;
        if (!database_commit_if_due(database, error))
            return false;
    }
    return days && database_commit(database, error) &&
           (compaction->counts.blocks_merged == 0 || database_shrink(database, error));
}

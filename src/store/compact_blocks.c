#include "store/compact.h"

#include "model/block_codec.h"
#include "model/frame.h"
#include "model/merger.h"

struct merge {
    struct compaction *compaction;
    enum grain grain;
    GArray *inputs;  /* the ids that were read */
    GArray *outputs; /* the ids that were written, some of which may be inputs */
};

static bool put_output(void *context, struct block *block, GError **error)
{
    struct merge *merge = context;
    int64_t id = 0;
    if (!database_put(merge->compaction->database, block, merge->grain, &id, error))
        return false;
    g_array_append_val(merge->outputs, id);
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
    g_autofree char *name = database_block_name(compaction->database, stored);
    g_autoptr(GError) failure = NULL;
    g_autoptr(GBytes) bytes = database_read(compaction->database, stored->id, &failure);
    if (failure)
        return fail(error, "%s", failure->message);
    /* Another compaction may have merged it since it was listed. */
    if (!bytes || is_too_new(bytes))
        return true;
    g_array_append_val(merge->inputs, stored->id);
    g_autoptr(Block) block = block_decode(bytes, &failure);
    if (!block || !block_unpack_all(block, &failure))
        return compact_set_aside(compaction, name, failure->message, bytes, error);
    if (!origin_equal(&block->head.origin, &stored->head.origin) ||
        block->head.first_ms != stored->head.first_ms ||
        block->head.last_ms / DAY_MS != block->head.first_ms / DAY_MS)
        return compact_set_aside(compaction, name, "the block is not the one that is listed", bytes, error);
    return merger_add(merger, g_steal_pointer(&block), error);
}

static bool contains(const GArray *ids, int64_t id)
{
    for (guint i = 0; i < ids->len; i++)
        if (g_array_index(ids, int64_t, i) == id)
            return true;
    return false;
}

static bool merge_group(struct compaction *compaction, const struct stored_block *group, size_t count,
                        enum grain grain, GError **error)
{
    bool settled = true;
    for (size_t i = 0; i < count; i++)
        settled = settled && group[i].grain >= grain;
    if (settled || count < 2)
        return true;

    g_autoptr(GArray) inputs = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(GArray) outputs = g_array_new(FALSE, FALSE, sizeof(int64_t));
    struct merge merge = {compaction, grain, inputs, outputs};
    g_autoptr(Merger) merger = merger_new(MERGED_BLOCK_ROWS, put_output, &merge, NULL);
    for (size_t i = 0; i < count; i++)
        if (!add_input(&merge, merger, &group[i], error))
            return false;
    if (!merger_finish(merger, error))
        return false;
    for (guint i = 0; i < inputs->len; i++) {
        int64_t id = g_array_index(inputs, int64_t, i);
        if (!contains(outputs, id) && !database_delete(compaction->database, id, error))
            return false;
    }
    compaction->counts.blocks_merged += inputs->len;
    return database_commit_if_due(compaction->database, error);
}

bool compact_blocks(struct compaction *compaction, int64_t now_ms, GError **error)
{
    g_autoptr(GArray) unmerged = database_list_unmerged(compaction->database, error);
    if (!unmerged)
        return false;
    const struct stored_block *blocks = (const struct stored_block *)(void *)unmerged->data;
    for (guint first = 0, end = 0; first < unmerged->len; first = end) {
        const struct block_head *head = &blocks[first].head;
        bool day_is_over = head->first_ms < time_floor(now_ms, DAY_MS);
        int64_t period_ms = day_is_over ? DAY_MS : HOUR_MS;
        while (end < unmerged->len && origin_equal(&head->origin, &blocks[end].head.origin) &&
               blocks[end].head.first_ms / period_ms == head->first_ms / period_ms)
            end++;
        if (head->first_ms < time_floor(now_ms, period_ms) &&
            !merge_group(compaction, blocks + first, end - first, day_is_over ? GRAIN_DAY : GRAIN_HOUR,
                         error))
            return false;
    }
    return database_commit(compaction->database, error) &&
           (compaction->counts.blocks_merged == 0 || database_shrink(compaction->database, error));
}

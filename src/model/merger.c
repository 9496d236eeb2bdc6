#include "model/merger.h"

#include "model/builder.h"

struct merger {
    size_t max_rows;
    merged_block_handler *handler;
    void *context;
    const struct warner *warner;
    struct block *single;    /* the one input that is waiting, */
    struct builder *several; /* or else all that are */
    size_t rows_added;       /* since the last flush */
};

struct merger *merger_new(size_t max_rows, merged_block_handler *handler, void *context,
                          const struct warner *warner)
{
    struct merger *merger = g_new0(struct merger, 1);
    *merger = (struct merger){.max_rows = max_rows, .handler = handler, .context = context, .warner = warner};
    return merger;
}

void merger_free(struct merger *merger)
{
    if (!merger)
        return;
    block_free(merger->single);
    builder_free(merger->several);
    g_free(merger);
}

static bool unpack_or_warn(const struct merger *merger, struct block *block)
{
    g_autoptr(GError) error = NULL;
    if (block_unpack_all(block, &error))
        return true;
    warn_user(merger->warner, "%s: %s; skipped", block->name ? block->name : "a block", error->message);
    return false;
}

static void pour(struct merger *merger, struct block *taken)
{
    g_autoptr(Block) block = taken;
    if (!block || !unpack_or_warn(merger, block))
        return;
    if (!merger->several)
        merger->several = builder_new(&block->head.origin, "");
    builder_add_block(merger->several, block, ALL_TIME);
}

static struct block *slice(const struct block *block, struct window window)
{
    g_autoptr(Builder) builder = builder_new(&block->head.origin, "");
    builder_add_block(builder, block, window);
    return builder_finish(builder);
}

/* Hands on the rows before a time. The rows of one moment always stay together. */
static bool emit_slices(struct merger *merger, const struct block *block, int64_t before_ms, GError **error)
{
    g_autofree size_t *rows_at = g_new0(size_t, block->time_count + 1);
    for (size_t t = 0; t < block->table_count; t++)
        for (size_t row = 0; row < block->tables[t].row_count; row++)
            rows_at[block->tables[t].ticks[row]]++;

    for (size_t first = 0, end = 0; first < block->time_count && block->times[first] < before_ms;
         first = end) {
        size_t rows = rows_at[end++];
        while (end < block->time_count && block->times[end] < before_ms &&
               rows + rows_at[end] <= merger->max_rows)
            rows += rows_at[end++];
        g_autoptr(Block) piece = slice(block, (struct window){block->times[first], block->times[end - 1]});
        if (piece && !merger->handler(merger->context, piece, error))
            return false;
    }
    return true;
}

/* No later input has rows before this time, so those are final. */
static bool flush(struct merger *merger, int64_t before_ms, GError **error)
{
    g_autoptr(Block) block =
        merger->several ? builder_finish(merger->several) : g_steal_pointer(&merger->single);
    g_clear_pointer(&merger->several, builder_free);
    merger->rows_added = 0;
    if (!block)
        return true;
    if (block->head.last_ms < before_ms && block_row_count(block) <= merger->max_rows)
        return merger->handler(merger->context, block, error);
    if (!unpack_or_warn(merger, block))
        return true;
    merger->single = slice(block, (struct window){before_ms, TIME_MAX_MS});
    return emit_slices(merger, block, before_ms, error);
}

bool merger_add(struct merger *merger, struct block *taken, GError **error)
{
    g_autoptr(Block) block = taken;
    size_t rows = block_row_count(block);
    if (merger->rows_added + rows > merger->max_rows && !flush(merger, block->head.first_ms, error))
        return false;
    merger->rows_added += rows;
    if (!merger->single && !merger->several) {
        merger->single = g_steal_pointer(&block);
        return true;
    }
    pour(merger, g_steal_pointer(&merger->single));
    pour(merger, g_steal_pointer(&block));
    return true;
}

bool merger_finish(struct merger *merger, GError **error)
{
    return flush(merger, TIME_MAX_MS + 1, error);
}

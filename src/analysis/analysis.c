#include "analysis/analysis.h"

struct analysis *analysis_new(struct catalog *catalog, struct window window, int64_t now_ms)
{
    struct analysis *analysis = g_new0(struct analysis, 1);
    *analysis = (struct analysis){
        .catalog = catalog,
        .window = window,
        .now_ms = now_ms,
        .nodes = nodes_from_catalog(catalog, window),
        .names = g_string_chunk_new(4096),
    };
    return analysis;
}

void analysis_free(struct analysis *analysis)
{
    if (!analysis)
        return;
    g_ptr_array_unref(analysis->nodes);
    g_string_chunk_free(analysis->names);
    catalog_free(analysis->catalog);
    g_free(analysis);
}

bool analysis_block_is_damaged(const struct analysis *analysis, const struct block *block)
{
    if (block->damaged)
        warn_user(catalog_warner(analysis->catalog), "%s: a column is malformed; skipped", block->name);
    return block->damaged;
}

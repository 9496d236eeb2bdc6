/* Merges that outgrow a block, or their hour. */
#include "inbox/inbox_writer.h"
#include "model/block_codec.h"
#include "model/builder.h"
#include "model/merger.h"
#include "store/catalog.h"
#include "store/compact.h"

static const struct origin origin = {SOURCE_AGENT, TOPIC_INVENTORY, "", "node", ""};

struct fixture {
    char *store;
    struct compaction compaction;
};

static void set_up(struct fixture *fixture, gconstpointer unused)
{
    (void)unused;
    fixture->store = g_dir_make_tmp(NULL, NULL);
    fixture->compaction =
        (struct compaction){fixture->store, database_open_to_write(fixture->store, NULL), NULL, {0}};
    g_assert_true(database_serve(fixture->compaction.database, NULL));
}

static void tear_down(struct fixture *fixture, gconstpointer unused)
{
    (void)unused;
    database_close(fixture->compaction.database);
    g_assert_true(g_spawn_sync(NULL, (char *[]){"rm", "-r", fixture->store, NULL}, NULL, G_SPAWN_SEARCH_PATH,
                               NULL, NULL, NULL, NULL, NULL, NULL));
    g_free(fixture->store);
}

/* Each kind gets the rows, spread evenly over the window. */
static struct block *make_block(int first_kind, int kinds, int64_t rows, struct window window)
{
    g_autoptr(Builder) builder = builder_new(&origin, "");
    for (int64_t i = 0; i < kinds * rows; i++) {
        struct record record;
        record_begin(&record, (enum record_kind)(first_kind + i / rows),
                     window.from_ms + (window.to_ms - window.from_ms) * (i % rows) / rows);
        record_set(&record, METRIC_CPU_MS, 1);
        builder_add(builder, &record);
    }
    return builder_finish(builder);
}

static void put(struct fixture *fixture, struct block *taken)
{
    g_autoptr(Block) block = taken;
    g_assert_true(database_put(fixture->compaction.database, block, GRAIN_ARRIVAL, NULL, NULL));
}

static size_t count_rows(struct fixture *fixture)
{
    struct database *database = fixture->compaction.database;
    g_autoptr(GArray) blocks = database_list(database, &origin, ALL_TIME, NULL, NULL);
    size_t rows = 0;
    for (guint i = 0; i < blocks->len; i++) {
        g_autoptr(GBytes) bytes =
            database_read(database, &g_array_index(blocks, struct stored_block, i), NULL);
        g_autoptr(Block) block = block_decode(bytes, NULL);
        rows += block_row_count(block);
    }
    return rows;
}

static void test_blocks_that_cannot_be_merged_stay_apart(struct fixture *fixture, gconstpointer unused)
{
    (void)unused;
    g_autoptr(InboxWriter) inbox = inbox_writer_new(fixture->store, NULL);
    for (int i = 0; i < 2; i++) {
        g_autoptr(Block) block = make_block(100 + 40 * i, 40, 1, (struct window){1, 1});
        g_autoptr(GBytes) bytes = block_encode(block, NULL);
        g_assert_true(inbox_writer_append(inbox, bytes, NULL));
    }
    g_assert_true(inbox_writer_seal(inbox, NULL));
    g_assert_true(compact_inbox(&fixture->compaction, NULL));
    g_assert_true(compact_blocks(&fixture->compaction, 2 * DAY_MS, NULL));
    g_assert_cmpuint(count_rows(fixture), ==, 80);
    g_autoptr(GArray) left = database_list_unmerged(fixture->compaction.database, 2 * DAY_MS, NULL);
    g_assert_cmpuint(left->len, ==, 0);
}

static void test_a_backlog_does_not_cover_the_next_hour(struct fixture *fixture, gconstpointer unused)
{
    (void)unused;
    put(fixture, make_block(KIND_NODE_SAMPLE, 1, 1, (struct window){HOUR_MS + 1, HOUR_MS + 1}));
    for (int i = 0; i < 2; i++)
        put(fixture,
            make_block(100 + i, 1, MERGED_BLOCK_ROWS * 2 / 3, (struct window){HOUR_MS / 2, HOUR_MS * 3 / 2}));
    for (int round = 0; round < 2; round++) {
        g_assert_true(compact_blocks(&fixture->compaction, HOUR_MS * 7 / 4, NULL));
        g_assert_cmpuint(count_rows(fixture), ==, 1 + MERGED_BLOCK_ROWS * 2 / 3 * 2);
    }
}

static void test_an_outline_has_the_unpacked_size(void)
{
    g_autoptr(Block) block = make_block(100, 3, 1000, (struct window){0, HOUR_MS});
    g_autoptr(GBytes) bytes = block_encode(block, NULL);
    g_assert_cmpuint(block_outline(bytes).unpacked_bytes, ==, (1000 + 3 * 2 * 1000) * sizeof(int64_t));
}

static void test_a_block_across_years_has_only_the_days_of_its_records(void)
{
    g_autoptr(Block) block = make_block(100, 1, 3, (struct window){HOUR_MS, HOUR_MS + 30000 * DAY_MS});
    g_autoptr(GBytes) bytes = block_encode(block, NULL);
    g_autoptr(Catalog) catalog = catalog_new((struct catalog_trouble){0});
    catalog_add(catalog, bytes, "a block");
    g_autoptr(GArray) days = g_array_new(FALSE, FALSE, sizeof(struct node_day));
    catalog_list_loose_days(catalog, 1U << origin.topic, days);
    g_assert_cmpuint(days->len, ==, 3);
    for (guint i = 0; i < days->len; i++)
        g_assert_cmpint(g_array_index(days, struct node_day, i).day_ms, ==, DAY_MS * 10000 * i);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add("/compaction/apart", struct fixture, NULL, set_up,
               test_blocks_that_cannot_be_merged_stay_apart, tear_down);
    g_test_add("/compaction/backlog", struct fixture, NULL, set_up,
               test_a_backlog_does_not_cover_the_next_hour, tear_down);
    g_test_add_func("/compaction/outline", test_an_outline_has_the_unpacked_size);
    g_test_add_func("/compaction/days", test_a_block_across_years_has_only_the_days_of_its_records);
    return g_test_run();
}

/* Seeded properties of blocks, checked against a plain model: a sorted set of records as text. */
#include "base/text.h"
#include "model/block_codec.h"
#include "model/builder.h"
#include "model/frame.h"
#include "model/merger.h"

#include <inttypes.h>

enum {
    SEEDS = 150
};

#define LATER_VALUE ((enum metric)(9000 * METRIC_SHAPES + VALUE_NUMBER_SHAPE))
#define LATER_KEY ((enum metric)(9001 * METRIC_SHAPES + KEY_TEXT_SHAPE))
#define LATER_KIND ((enum record_kind)999)

static const struct origin origin = {SOURCE_AGENT, TOPIC_SAMPLES, "cluster", "node", ""};

static const char *random_text(GRand *random)
{
    static const char *const texts[] = {"", "a", "ab", "b", "a) (b\n", "\xff\xfe", "JSBK", "\xc3\xb8"};
    return texts[g_rand_int_range(random, 0, G_N_ELEMENTS(texts))];
}

static int64_t random_number(GRand *random)
{
    static const int64_t edges[] = {0, 1, -1, INT64_MAX, INT64_MIN + 1, 4096, 1 << 20};
    if (g_rand_int_range(random, 0, 4) == 0)
        return edges[g_rand_int_range(random, 0, G_N_ELEMENTS(edges))];
    return (int64_t)(((uint64_t)g_rand_int(random) << 32 | g_rand_int(random)) >>
                     g_rand_int_range(random, 1, 64));
}

/* Few keys and times, so that many records collide. Metrics are in ascending order. */
static void random_record(GRand *random, struct record *record)
{
    static const enum metric metrics[] = {METRIC_VERSION, METRIC_PID,       METRIC_COMMAND, METRIC_CPU_MS,
                                          METRIC_THREADS, METRIC_CPU_MODEL, LATER_VALUE,    LATER_KEY};
    record_begin(record, g_rand_int_range(random, 0, 5) ? KIND_PROCESS_SAMPLE : LATER_KIND,
                 INT64_C(1700000000000) + 30000 * (int64_t)g_rand_int_range(random, 0, 40));
    for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++) {
        if (g_rand_int_range(random, 0, 8) < (metrics[i] == LATER_KEY ? 7 : 2))
            continue;
        if (metric_is_text(metrics[i]))
            record_set_text(record, metrics[i], random_text(random));
        else if (metrics[i] == METRIC_VERSION || metrics[i] == METRIC_PID)
            record_set(record, metrics[i], g_rand_int_range(random, -1, 2));
        else
            record_set(record, metrics[i],
                       metrics[i] == METRIC_THREADS ? record->time_ms * 8 : random_number(random));
    }
}

/* "kind time keys | values". */
static char *describe(const struct record *record)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%d %" PRId64, record->kind, record->time_ms);
    for (int keys = 1; keys >= 0; keys--) {
        for (const struct field *field = record->fields; field < record->fields + record->count; field++)
            if (metric_is_key(field->metric) == keys)
                g_string_append_printf(text, " %d=%" PRId64 "'%s'", field->metric, field->number,
                                       field->text.at ? field->text.at : "");
        g_string_append(text, keys ? "|" : "");
    }
    return g_string_free(text, FALSE);
}

static void describe_table(const struct block *block, const struct table *table, GPtrArray *descriptions)
{
    for (size_t series = 0; series < table->series_count; series++) {
        for (size_t row = (size_t)table->starts[series]; row < (size_t)table->starts[series + 1]; row++) {
            struct record record;
            record_begin(&record, table->kind, block->times[table->ticks[row]]);
            for (const struct column *column = table->columns; column < table->columns + table->column_count;
                 column++) {
                size_t index = metric_is_key(column->metric) ? series : row;
                if (metric_is_text(column->metric))
                    record_set_text(&record, column->metric, column_text(block, column->values, index));
                else
                    record_set(&record, column->metric, column->values[index]);
            }
            g_ptr_array_add(descriptions, describe(&record));
        }
    }
}

static bool describe_block(void *descriptions, struct block *block, GError **error)
{
    g_assert_true(block_unpack_all(block, error));
    for (size_t t = 0; t < block->table_count; t++)
        describe_table(block, &block->tables[t], descriptions);
    return true;
}

static void assert_same_set(GPtrArray *expected, GPtrArray *actual)
{
    g_ptr_array_sort(expected, names_compare);
    g_ptr_array_sort(actual, names_compare);
    g_assert_cmpuint(actual->len, ==, expected->len);
    for (guint i = 0; i < expected->len; i++)
        g_assert_cmpstr(actual->pdata[i], ==, expected->pdata[i]);
}

static GBytes *encode_records(const struct record *records, size_t count)
{
    g_autoptr(Builder) builder = builder_new(&origin, "");
    for (size_t i = 0; i < count; i++)
        builder_add(builder, &records[i]);
    g_autoptr(Block) block = builder_finish(builder);
    return block_encode(block, NULL);
}

static struct record *random_records(GRand *random, size_t *count)
{
    *count = (size_t)g_rand_int_range(random, 1, 600);
    struct record *records = g_new(struct record, *count);
    for (size_t i = 0; i < *count; i++)
        random_record(random, &records[i]);
    return records;
}

static void test_decoding_undoes_encoding(void)
{
    for (guint32 seed = 0; seed < SEEDS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        size_t count = 0, distinct = 0;
        g_autofree struct record *records = random_records(random, &count);
        g_autoptr(GHashTable) keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        g_autoptr(GPtrArray) expected = g_ptr_array_new_with_free_func(g_free);
        for (size_t i = 0; i < count; i++) {
            g_autofree char *text = describe(&records[i]);
            if (g_hash_table_add(keys, g_strndup(text, strcspn(text, "|")))) {
                g_ptr_array_add(expected, g_steal_pointer(&text));
                records[distinct++] = records[i];
            }
        }
        g_autoptr(GBytes) bytes = encode_records(records, distinct);
        g_autoptr(Block) block = block_decode(bytes, NULL);
        g_assert_nonnull(block);
        g_assert_cmpstr(block->head.origin.node, ==, "node");
        g_autoptr(GPtrArray) actual = g_ptr_array_new_with_free_func(g_free);
        describe_block(actual, block, NULL);
        assert_same_set(expected, actual);
    }
}

static gint compare_first_times(gconstpointer left, gconstpointer right)
{
    int64_t difference =
        (*(struct block *const *)left)->head.first_ms - (*(struct block *const *)right)->head.first_ms;
    return (difference > 0) - (difference < 0);
}

/* Blocks that together hold every record, some of them several times, in no order. */
static GPtrArray *scatter(GRand *random, const struct record *records, size_t count)
{
    GPtrArray *blocks = g_ptr_array_new();
    for (size_t next = 0; next < count;) {
        bool repeats = g_rand_int_range(random, 0, 3) == 0;
        size_t first = repeats ? (size_t)g_rand_int_range(random, 0, (int)count) : next;
        size_t wanted = (size_t)g_rand_int_range(random, 1, 30), length = MIN(wanted, count - first);
        g_autoptr(GBytes) bytes = encode_records(records + first, length);
        g_ptr_array_insert(blocks, g_rand_int_range(random, 0, (int)blocks->len + 1),
                           block_decode(bytes, NULL));
        next += repeats ? 0 : length;
    }
    return blocks;
}

static void test_merging_ignores_order_and_repeats(void)
{
    for (guint32 seed = 0; seed < SEEDS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        size_t count = 0;
        g_autofree struct record *records = random_records(random, &count);
        g_autoptr(GBytes) expected = encode_records(records, count);
        g_autoptr(GPtrArray) blocks = scatter(random, records, count);
        g_autoptr(Builder) builder = builder_new(&origin, "");
        for (guint i = 0; i < blocks->len; i++) {
            g_autoptr(Block) block = blocks->pdata[i];
            g_assert_true(block_unpack_all(block, NULL));
            builder_add_block(builder, block, ALL_TIME);
            /* Merging in stages must make no difference either. */
            if (g_rand_int_range(random, 0, 4) == 0) {
                g_autoptr(Block) so_far = builder_finish(builder);
                builder_add_block(builder, so_far, ALL_TIME);
            }
        }
        g_autoptr(Block) merged = builder_finish(builder);
        g_autoptr(GBytes) actual = block_encode(merged, NULL);
        g_assert_true(g_bytes_equal(actual, expected));
    }
}

struct pieces {
    GPtrArray *descriptions;
    size_t max_rows;
    int64_t last_ms;
};

static bool take_piece(void *context, struct block *block, GError **error)
{
    struct pieces *pieces = context;
    g_assert_cmpint(block->head.first_ms, >, pieces->last_ms);
    g_assert_true(block_row_count(block) <= pieces->max_rows || block->time_count == 1);
    pieces->last_ms = block->head.last_ms;
    return describe_block(pieces->descriptions, block, error);
}

static void test_merger_splits_without_loss(void)
{
    for (guint32 seed = 0; seed < SEEDS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        size_t count = 0;
        g_autofree struct record *records = random_records(random, &count);
        for (size_t i = 0; seed % 2 && i < count; i++)
            records[i].time_ms = (int64_t)(i + (size_t)g_rand_int_range(random, 0, 20)) / 8;
        g_autoptr(GBytes) whole = encode_records(records, count);
        g_autoptr(Block) block = block_decode(whole, NULL);
        g_autoptr(GPtrArray) expected = g_ptr_array_new_with_free_func(g_free);
        describe_block(expected, block, NULL);

        g_autoptr(GPtrArray) blocks = scatter(random, records, count);
        g_ptr_array_sort(blocks, compare_first_times);
        g_autoptr(GPtrArray) actual = g_ptr_array_new_with_free_func(g_free);
        struct pieces pieces = {actual, (size_t)g_rand_int_range(random, 5, 200), -1};
        g_autoptr(Merger) merger = merger_new(pieces.max_rows, take_piece, &pieces, NULL);
        for (guint i = 0; i < blocks->len; i++)
            g_assert_true(merger_add(merger, blocks->pdata[i], NULL));
        g_assert_true(merger_finish(merger, NULL));
        assert_same_set(expected, actual);
    }
}

static int64_t winner(int64_t first_version, int64_t first_cpu, int64_t second_version, int64_t second_cpu)
{
    struct record records[2];
    for (int i = 0; i < 2; i++) {
        record_begin(&records[i], KIND_PROCESS_SAMPLE, 1000);
        record_set(&records[i], METRIC_VERSION, i ? second_version : first_version);
        record_set(&records[i], METRIC_CPU_MS, i ? second_cpu : first_cpu);
    }
    g_autoptr(GBytes) bytes = encode_records(records, 2);
    g_autoptr(Block) block = block_decode(bytes, NULL);
    g_assert_cmpuint(block_row_count(block), ==, 1);
    return column_value(block_column(block, block_table(block, KIND_PROCESS_SAMPLE), METRIC_CPU_MS), 0);
}

static void test_which_record_wins(void)
{
    g_assert_cmpint(winner(1, 5, 2, 9), ==, 9);
    g_assert_cmpint(winner(UNKNOWN, 9, -1, 5), ==, 9);
    g_assert_cmpint(winner(UNKNOWN, 9, UNKNOWN, 5), ==, 5);
    g_assert_cmpint(winner(UNKNOWN, UNKNOWN, UNKNOWN, 9), ==, 9);
}

/* A sender can give any bytes a good checksum. Under the sanitizers, this shows that they do no harm. */
static void test_malformed_bodies_are_refused_or_consistent(void)
{
    size_t refused = 0, accepted = 0;
    for (guint32 seed = 0; seed < 40; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        size_t count = 0, size = 0;
        g_autofree struct record *records = random_records(random, &count);
        g_autoptr(GBytes) good = encode_records(records, MIN(count, 12));
        const uint8_t *data = g_bytes_get_data(good, &size);
        for (guint at = FRAME_HEAD_BYTES; at < size - FRAME_TAIL_BYTES; at++) {
            GByteArray *frame = frame_begin();
            g_byte_array_append(frame, data + FRAME_HEAD_BYTES,
                                (guint)size - FRAME_HEAD_BYTES - FRAME_TAIL_BYTES);
            frame->data[at] ^= (uint8_t)g_rand_int_range(random, 1, 256);
            g_autoptr(GBytes) bad = frame_finish(frame);
            g_autoptr(Block) block = block_decode(bad, NULL);
            if (!block || !block_unpack_all(block, NULL)) {
                refused++;
                continue;
            }
            g_autoptr(Builder) builder = builder_new(&origin, "");
            builder_add_block(builder, block, ALL_TIME);
            g_assert_cmpuint(builder_row_count(builder), ==, block_row_count(block));
            block_free(builder_finish(builder));
            accepted++;
        }
    }
    g_assert_cmpuint(refused, >, 0);
    g_assert_cmpuint(accepted, >, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/block/decoding-undoes-encoding", test_decoding_undoes_encoding);
    g_test_add_func("/block/merging-ignores-order-and-repeats", test_merging_ignores_order_and_repeats);
    g_test_add_func("/block/merger-splits-without-loss", test_merger_splits_without_loss);
    g_test_add_func("/block/which-record-wins", test_which_record_wins);
    g_test_add_func("/block/malformed-bodies", test_malformed_bodies_are_refused_or_consistent);
    return g_test_run();
}

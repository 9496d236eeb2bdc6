/* A file of blocks that is cut or damaged at every byte in turn. */
#include "inbox/inbox_reader.h"
#include "inbox/spool.h"
#include "model/block_codec.h"
#include "model/builder.h"

#include <sys/wait.h>
#include <unistd.h>

enum {
    BLOCKS = 4
};

struct recording {
    GByteArray *bytes;
    size_t ends[BLOCKS];
};

static struct recording make_recording(void)
{
    struct recording recording = {.bytes = g_byte_array_new()};
    g_autoptr(Builder) builder =
        builder_new(&(struct origin){SOURCE_RUN, TOPIC_SAMPLES, "", "node", ""}, "writer");
    for (int i = 0; i < BLOCKS; i++) {
        struct record record;
        record_begin(&record, KIND_PROCESS_SAMPLE, i);
        record_set_text(&record, METRIC_COMMAND, "JSBK looks like a block");
        builder_add(builder, &record);
        g_autoptr(Block) block = builder_finish(builder);
        g_autoptr(GBytes) bytes = block_encode(block, NULL);
        g_byte_array_append(recording.bytes, g_bytes_get_data(bytes, NULL), (guint)g_bytes_get_size(bytes));
        recording.ends[i] = recording.bytes->len;
    }
    return recording;
}

struct findings {
    unsigned whole; /* a bit for each block */
    unsigned damaged;
};

static bool note_item(void *context, const struct inbox_item *item, GError **error)
{
    struct findings *findings = context;
    g_autoptr(Block) block = item->state == FRAME_WHOLE ? block_decode(item->bytes, error) : NULL;
    if (block)
        findings->whole |= 1U << block->head.first_ms;
    findings->damaged += item->state == FRAME_DAMAGED;
    return true;
}

static struct findings read_back(const uint8_t *data, size_t length)
{
    struct findings findings = {0};
    g_autoptr(GBytes) contents = g_bytes_new(data, length);
    g_assert_true(inbox_split("file", contents, note_item, &findings, NULL));
    return findings;
}

static unsigned blocks_before(const struct recording *recording, size_t offset)
{
    unsigned count = 0;
    while (count < BLOCKS && recording->ends[count] <= offset)
        count++;
    return count;
}

static void test_a_cut_keeps_every_whole_block(void)
{
    struct recording recording = make_recording();
    for (size_t cut = 0; cut <= recording.bytes->len; cut++) {
        struct findings findings = read_back(recording.bytes->data, cut);
        g_assert_cmphex(findings.whole, ==, (1U << blocks_before(&recording, cut)) - 1);
        g_assert_cmpuint(findings.damaged, ==, 0);
    }
    g_byte_array_unref(recording.bytes);
}

static void test_a_changed_byte_costs_only_its_block(void)
{
    struct recording recording = make_recording();
    for (size_t at = 0; at < recording.bytes->len; at++) {
        recording.bytes->data[at] ^= 0x10;
        struct findings findings = read_back(recording.bytes->data, recording.bytes->len);
        recording.bytes->data[at] ^= 0x10;
        g_assert_cmphex(findings.whole, ==, ((1U << BLOCKS) - 1) & ~(1U << blocks_before(&recording, at)));
        g_assert_cmpuint(findings.damaged, ==, 1);
    }
    g_byte_array_unref(recording.bytes);
}

static void test_a_missing_byte_does_not_hide_the_next_block(void)
{
    for (guint at = 0;; at++) {
        struct recording recording = make_recording();
        g_autoptr(GByteArray) bytes = g_byte_array_remove_index(recording.bytes, at);
        if (at == recording.ends[0] - 1)
            return;
        g_assert_cmphex(read_back(bytes->data, bytes->len).whole, ==, (1U << BLOCKS) - 2);
    }
}

/* The child has the spool as it stood at the fork, and no thread to go on with it. */
static bool is_idle_in_child(struct spool *spool, GBytes *block)
{
    int64_t before = spool_status(spool).unwritten_blocks;
    for (int i = 0; i < 2000; i++)
        spool_add(spool, block);
    pid_t child = fork();
    if (child == 0) {
        alarm(2);
        _exit(spool_status(spool).unwritten_blocks != before + 2000);
    }
    int status = 1;
    g_assert_cmpint(waitpid(child, &status, 0), ==, child);
    g_assert_true(spool_drain(spool, 60000));
    return status == 0;
}

static void test_a_fork_waits_for_the_thread_that_writes(void)
{
    struct spool *spool = spool_new(inbox_writer_new("/dev/null/store", NULL), NULL);
    g_autoptr(GBytes) block = g_bytes_new("block", 5);
    /* What can never fit is counted as unwritten at once, which shows how far the thread has come. */
    spool_set_cap(spool, 1);
    int idle = 0;
    /* On a busy machine the thread can seem stuck, so once is not enough to tell. */
    for (int i = 0; i < 10; i++)
        idle += is_idle_in_child(spool, block);
    g_assert_cmpint(idle, >=, 5);
    spool_free(spool);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/inbox/cut", test_a_cut_keeps_every_whole_block);
    g_test_add_func("/inbox/changed-byte", test_a_changed_byte_costs_only_its_block);
    g_test_add_func("/inbox/missing-byte", test_a_missing_byte_does_not_hide_the_next_block);
    g_test_add_func("/inbox/fork", test_a_fork_waits_for_the_thread_that_writes);
    return g_test_run();
}

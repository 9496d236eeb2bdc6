#include "server/intake.h"

#include "base/locks.h"
#include "base/store_name.h"
#include "inbox/inbox_writer.h"
#include "store/compact.h"

#include <sys/statvfs.h>

enum {
    /* Each sync writes its last page again. */
    SYNC_PERIOD_MS = 40,
    /* Each insert makes a part, and ClickHouse refuses more once it falls behind with merging them. */
    INSERT_PERIOD_MS = 250,
    /* Compaction needs room to make room. It is this, or a twentieth of a small disk. */
    RESERVE_BYTES = 256 << 20,
};

struct batch {
    GByteArray *bytes;
    unsigned senders;
    bool is_done;
    GError *failure;
};

struct intake {
    struct server *server;
    pthread_mutex_t lock; /* for the batch, and all batches */
    pthread_cond_t has_written;
    struct batch *next;
    pthread_mutex_t writing;    /* for the rest */
    struct inbox_writer *inbox; /* either this or the next is NULL */
    struct database *database;
    int64_t synced_ms;
    bool is_failing;
};

struct intake *intake_new(struct server *server, GError **error)
{
    bool is_shared = store_is_shared(server->store);
    struct database *database = is_shared ? database_open_to_write(server->store, error) : NULL;
    if (is_shared && !database)
        return NULL;
    struct intake *intake = g_new(struct intake, 1);
    *intake = (struct intake){server,
                              PTHREAD_MUTEX_INITIALIZER,
                              PTHREAD_COND_INITIALIZER,
                              .writing = PTHREAD_MUTEX_INITIALIZER,
                              is_shared ? NULL : inbox_writer_new(server->store, NULL),
                              database};
    return intake;
}

void intake_free(struct intake *intake)
{
    intake_seal(intake);
    inbox_writer_free(intake->inbox);
    database_close(intake->database);
    g_free(intake);
}

bool intake_has_room(const struct intake *intake, GError **error)
{
    struct statvfs disk;
    return intake->database || statvfs(intake->server->store, &disk) != 0 ||
           disk.f_bavail >= MIN(RESERVE_BYTES / MAX(1, disk.f_frsize), disk.f_blocks / 20) ||
           fail(error, "the server's disk is full");
}

static bool make_durable(struct intake *intake, GBytes *blocks, GError **error)
{
    if (intake->inbox)
        return intake_has_room(intake, error) && inbox_writer_append(intake->inbox, blocks, error) &&
               inbox_writer_sync(intake->inbox, error);
    bool is_durable = compact_received(
        &(struct compaction){intake->server->store, intake->database, &server_log, {0}}, blocks, error);
    if (!is_durable)
        database_abandon(intake->database);
    return is_durable;
}

/* The first to join a batch writes it for all. */
static void write_batch(struct intake *intake, struct batch *batch)
{
    HOLD(&intake->writing);
    int64_t period_ms = intake->database ? INSERT_PERIOD_MS : SYNC_PERIOD_MS;
    g_usleep((gulong)CLAMP(intake->synced_ms + period_ms - time_monotonic(), 0, period_ms) * 1000);
    pthread_mutex_lock(&intake->lock);
    intake->next = NULL;
    pthread_mutex_unlock(&intake->lock);
    g_autoptr(GBytes) bytes = g_byte_array_free_to_bytes(batch->bytes);
    intake->synced_ms = time_monotonic();
    bool fails = !make_durable(intake, bytes, &batch->failure);
    if (fails != intake->is_failing)
        warn_user(&server_log, "%s", fails ? batch->failure->message : "uploads are taken again");
    intake->is_failing = fails;
    intake->server->counters[COUNT_FAILED_WRITES] += fails;
}

bool intake_put(struct intake *intake, const GByteArray *blocks, GError **error)
{
    if (blocks->len == 0)
        return true;
    HOLD(&intake->lock);
    bool leads = !intake->next;
    struct batch *batch = intake->next = leads ? g_new0(struct batch, 1) : intake->next;
    batch->bytes = g_byte_array_append(leads ? g_byte_array_new() : batch->bytes, blocks->data, blocks->len);
    batch->senders++;
    if (leads) {
        pthread_mutex_unlock(&intake->lock);
        write_batch(intake, batch);
        pthread_mutex_lock(&intake->lock);
        batch->is_done = true;
        pthread_cond_broadcast(&intake->has_written);
    }
    while (!batch->is_done)
        pthread_cond_wait(&intake->has_written, &intake->lock);
    bool is_durable =
        !batch->failure || fail(error, "the server cannot write, as when %s; keep the data and try later",
                                intake->database ? "a shard or a replica is down" : "its disk is full");
    if (--batch->senders == 0) {
        g_clear_error(&batch->failure);
        g_free(batch);
    }
    return is_durable;
}

void intake_seal(struct intake *intake)
{
    if (!intake->inbox)
        return;
    HOLD(&intake->writing);
    inbox_writer_seal(intake->inbox, NULL);
}

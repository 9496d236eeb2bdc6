#include "actions/run/spool.h"

#include "inbox/inbox_writer.h"

enum {
    MAX_WAITING_BYTES = 64 << 20
};

struct spool {
    struct inbox_writer *inbox;
    GThreadPool *thread;
    GBytes *seal_request;
    GMutex lock; /* for the rest */
    GCond is_idle;
    size_t waiting;
    size_t waiting_bytes;
    bool has_failed;
    char *failure;
};

static void note_failure(struct spool *spool, const char *message)
{
    if (!spool->has_failed)
        spool->failure = g_strdup(message);
    spool->has_failed = true;
}

static void write_one(gpointer data, gpointer context)
{
    struct spool *spool = context;
    g_autoptr(GBytes) block = data;
    g_autoptr(GError) error = NULL;
    if (block == spool->seal_request)
        inbox_writer_seal(spool->inbox, &error);
    else
        inbox_writer_append(spool->inbox, block, &error);
    g_mutex_lock(&spool->lock);
    if (error)
        note_failure(spool, error->message);
    spool->waiting--;
    spool->waiting_bytes -= g_bytes_get_size(block);
    g_cond_signal(&spool->is_idle);
    g_mutex_unlock(&spool->lock);
}

struct spool *spool_new(const char *store, GError **error)
{
    struct spool *spool = g_new0(struct spool, 1);
    g_mutex_init(&spool->lock);
    g_cond_init(&spool->is_idle);
    spool->inbox = inbox_writer_new(store);
    spool->seal_request = g_bytes_new(NULL, 0);
    GError *failure = NULL;
    spool->thread = g_thread_pool_new(write_one, spool, 1, TRUE, &failure);
    if (!failure)
        return spool;
    g_propagate_error(error, failure);
    spool_free(spool);
    return NULL;
}

void spool_free(struct spool *spool)
{
    if (!spool)
        return;
    if (spool->thread)
        g_thread_pool_free(spool->thread, TRUE, TRUE);
    inbox_writer_free(spool->inbox);
    g_bytes_unref(spool->seal_request);
    g_mutex_clear(&spool->lock);
    g_cond_clear(&spool->is_idle);
    g_free(spool->failure);
    g_free(spool);
}

void spool_add(struct spool *spool, GBytes *block)
{
    g_mutex_lock(&spool->lock);
    if (spool->waiting_bytes < MAX_WAITING_BYTES) {
        spool->waiting++;
        spool->waiting_bytes += g_bytes_get_size(block);
        g_thread_pool_push(spool->thread, g_bytes_ref(block), NULL);
    } else {
        note_failure(spool, "the store's file system does not answer");
    }
    g_mutex_unlock(&spool->lock);
}

bool spool_drain(struct spool *spool, int64_t timeout_ms)
{
    spool_add(spool, spool->seal_request);
    int64_t deadline_us = g_get_monotonic_time() + timeout_ms * 1000;
    g_mutex_lock(&spool->lock);
    while (spool->waiting > 0 && g_cond_wait_until(&spool->is_idle, &spool->lock, deadline_us))
        continue;
    bool drained = spool->waiting == 0;
    if (!drained)
        note_failure(spool, "the store's file system does not answer");
    g_mutex_unlock(&spool->lock);
    return drained;
}

char *spool_take_failure(struct spool *spool)
{
    g_mutex_lock(&spool->lock);
    char *failure = g_steal_pointer(&spool->failure);
    g_mutex_unlock(&spool->lock);
    return failure;
}

#include "inbox/spool.h"

#include "base/files.h"

#include <pthread.h>

enum {
    MAX_WAITING_BYTES = 64 << 20,
    MAX_REFUSED_BYTES = 16 << 20,
    STUCK_AFTER_US = 200000,
};

struct spool {
    struct inbox_writer *inbox;
    GThreadPool *thread;
    GBytes *seal_request;
    GQueue refused; /* blocks to try again, as after a full disk. These two are the thread's */
    size_t refused_bytes;
    GMutex lock; /* for the rest */
    GCond is_idle;
    size_t waiting;
    size_t waiting_bytes;
    int64_t moved_us; /* when the thread was last given work or finished some */
    int64_t most_bytes;
    char *file_path;
    GBytes *file_contents;
    struct spool_status status;
    char *failure;
};

static void note_failure(struct spool *spool, const char *message)
{
    if (!spool->status.is_failing && !spool->failure)
        spool->failure = g_strdup(message);
    spool->status.is_failing = true;
}

/* Writes what was refused before, and then this block, if any. Returns how many it gave up on. */
static int64_t write_in_order(struct spool *spool, GBytes *block, GError **error)
{
    int64_t dropped = 0;
    if (block) {
        g_queue_push_tail(&spool->refused, g_bytes_ref(block));
        spool->refused_bytes += g_bytes_get_size(block);
    }
    for (GBytes *oldest; (oldest = g_queue_peek_head(&spool->refused));) {
        size_t length = g_bytes_get_size(oldest);
        bool is_written = !*error && inbox_writer_append(spool->inbox, oldest, error);
        /* No block comes after a seal, so that is the last try. */
        if (!is_written && block && spool->refused_bytes <= MAX_REFUSED_BYTES &&
            inbox_writer_can_hold(spool->inbox, length))
            break;
        dropped += !is_written;
        spool->refused_bytes -= length;
        g_bytes_unref(g_queue_pop_head(&spool->refused));
    }
    return dropped;
}

static void write_one(struct spool *spool, GBytes *block)
{
    g_mutex_lock(&spool->lock);
    g_autofree char *path = g_steal_pointer(&spool->file_path);
    g_autoptr(GBytes) contents = g_steal_pointer(&spool->file_contents);
    inbox_writer_set_cap(spool->inbox, spool->most_bytes);
    g_mutex_unlock(&spool->lock);

    if (path)
        file_replace_private(path, contents);
    g_autoptr(GError) error = NULL;
    bool is_block = block != spool->seal_request;
    int64_t dropped = write_in_order(spool, is_block ? block : NULL, &error);
    if (!is_block)
        inbox_writer_seal(spool->inbox, error ? NULL : &error);

    g_mutex_lock(&spool->lock);
    if (error)
        note_failure(spool, error->message);
    else if (is_block)
        spool->status.is_failing = false;
    spool->status.unwritten_blocks += dropped;
    spool->status.displaced_blocks = inbox_writer_displaced(spool->inbox);
    spool->status.is_half_full = inbox_writer_is_half_full(spool->inbox);
    spool->waiting_bytes -= g_bytes_get_size(block);
    g_mutex_unlock(&spool->lock);
}

static void work(gpointer block, gpointer context)
{
    struct spool *spool = context;
    write_one(spool, block);
    g_bytes_unref(block);
    g_mutex_lock(&spool->lock);
    spool->waiting--;
    spool->moved_us = g_get_monotonic_time();
    g_cond_signal(&spool->is_idle);
    g_mutex_unlock(&spool->lock);
}

/* A program has one at a time. */
static struct spool *running;

/*
 * A child that is forked while the thread holds one of the allocator's or GLib's locks hangs on it. A thread
 * that is stuck is so in a system call, where it holds none.
 */
static void wait_before_fork(void)
{
    if (!running)
        return;
    g_mutex_lock(&running->lock);
    while (running->waiting > 0 && g_get_monotonic_time() < running->moved_us + STUCK_AFTER_US)
        g_cond_wait_until(&running->is_idle, &running->lock, running->moved_us + STUCK_AFTER_US);
    g_mutex_unlock(&running->lock);
}

static void forget_in_child(void)
{
    running = NULL;
}

struct spool *spool_new(struct inbox_writer *inbox, GError **error)
{
    struct spool *spool = g_new0(struct spool, 1);
    g_mutex_init(&spool->lock);
    g_cond_init(&spool->is_idle);
    spool->inbox = inbox;
    spool->seal_request = g_bytes_new(NULL, 0);
    GError *failure = NULL;
    spool->thread = g_thread_pool_new(work, spool, 1, TRUE, &failure);
    static bool has_fork_handlers;
    has_fork_handlers = has_fork_handlers || pthread_atfork(wait_before_fork, NULL, forget_in_child) == 0;
    if (!failure) {
        /* This does nothing, but the thread is not idle until it has started. */
        spool_add(running = spool, spool->seal_request);
        return spool;
    }
    g_propagate_error(error, failure);
    spool_free(spool);
    return NULL;
}

void spool_free(struct spool *spool)
{
    if (!spool)
        return;
    running = running == spool ? NULL : running;
    if (spool->thread)
        g_thread_pool_free(spool->thread, TRUE, TRUE);
    inbox_writer_free(spool->inbox);
    g_list_free_full(spool->refused.head, (GDestroyNotify)g_bytes_unref);
    g_bytes_unref(spool->seal_request);
    g_mutex_clear(&spool->lock);
    g_cond_clear(&spool->is_idle);
    g_free(spool->file_path);
    g_bytes_unref(spool->file_contents);
    g_free(spool->failure);
    g_free(spool);
}

void spool_add(struct spool *spool, GBytes *block)
{
    g_mutex_lock(&spool->lock);
    if (spool->waiting_bytes < MAX_WAITING_BYTES) {
        spool->moved_us = spool->waiting++ > 0 ? spool->moved_us : g_get_monotonic_time();
        spool->waiting_bytes += g_bytes_get_size(block);
        g_thread_pool_push(spool->thread, g_bytes_ref(block), NULL);
    } else {
        spool->status.unwritten_blocks += block != spool->seal_request;
        note_failure(spool, "the store's file system does not answer");
    }
    g_mutex_unlock(&spool->lock);
}

void spool_replace_file(struct spool *spool, const char *path, GBytes *contents)
{
    g_mutex_lock(&spool->lock);
    g_free(spool->file_path);
    g_bytes_unref(spool->file_contents);
    spool->file_path = g_strdup(path);
    spool->file_contents = g_bytes_ref(contents);
    g_mutex_unlock(&spool->lock);
}

void spool_set_cap(struct spool *spool, int64_t most_bytes)
{
    g_mutex_lock(&spool->lock);
    spool->most_bytes = most_bytes;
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

struct spool_status spool_status(struct spool *spool)
{
    g_mutex_lock(&spool->lock);
    struct spool_status status = spool->status;
    g_mutex_unlock(&spool->lock);
    return status;
}

char *spool_take_failure(struct spool *spool)
{
    g_mutex_lock(&spool->lock);
    char *failure = g_steal_pointer(&spool->failure);
    g_mutex_unlock(&spool->lock);
    return failure;
}

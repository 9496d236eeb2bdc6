#include "inbox/inbox_reader.h"

#include "base/files.h"
#include "inbox/inbox_names.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

enum {
    /* Long enough for the clocks of a file server and its clients to disagree by an hour. */
    ABANDONED_AFTER_MS = 3 * INBOX_SEAL_AGE_MS,
    MAX_FILE_BYTES = 4 * BLOCK_MAX_BYTES,
};

char *inbox_item_name(const struct inbox_item *item)
{
    return g_strdup_printf("%s, at byte %zu", item->path, item->offset);
}

/* The first offset after this one at which a frame's head is good. */
static size_t next_frame(const uint8_t *data, size_t size, size_t offset)
{
    for (const uint8_t *at = data + offset + 1;; at++) {
        at = memmem(at, (size_t)(data + size - at), FRAME_MAGIC, FRAME_MAGIC_BYTES);
        if (!at)
            return size;
        size_t length = 0;
        frame_check(at, MIN((size_t)(data + size - at), FRAME_HEAD_BYTES), &length);
        if (length > 0)
            return (size_t)(at - data);
    }
}

bool inbox_split(const char *path, GBytes *contents, inbox_item_handler *handler, void *context,
                 GError **error)
{
    size_t size = 0;
    const uint8_t *data = g_bytes_get_data(contents, &size);
    for (size_t offset = 0, length = 0; offset < size; offset += length) {
        enum frame_state state = frame_check(data + offset, size - offset, &length);
        if (state == FRAME_DAMAGED || state == FRAME_CUT) {
            /* Bytes may be missing, so the length that it claims could hide the next block. */
            length = next_frame(data, size, offset) - offset;
            state = offset + length < size ? FRAME_DAMAGED : state;
        }
        g_autoptr(GBytes) bytes = g_bytes_new(data + offset, length);
        if (!handler(context, &(struct inbox_item){path, offset, state, bytes}, error))
            return false;
    }
    return true;
}

GBytes *inbox_file_contents(const char *path, GError **error)
{
    struct stat status;
    if (stat(path, &status) == 0 && (!S_ISREG(status.st_mode) || status.st_size > MAX_FILE_BYTES)) {
        (void)fail(error, "%s is not a file of at most %d MiB", path, MAX_FILE_BYTES >> 20);
        return NULL;
    }
    char *data = NULL;
    size_t size = 0;
    g_autoptr(GError) failure = NULL;
    if (g_file_get_contents(path, &data, &size, &failure))
        return g_bytes_new_take(data, size);
    if (g_file_test(path, G_FILE_TEST_EXISTS) && !g_error_matches(failure, G_FILE_ERROR, G_FILE_ERROR_NOENT))
        g_propagate_error(error, g_steal_pointer(&failure));
    return NULL;
}

static GPtrArray *list_paths(const char *store, const char *subdirectory, GError **error)
{
    g_autofree char *directory = g_build_filename(store, INBOX_DIRECTORY, subdirectory, NULL);
    if (access(directory, F_OK) != 0 && errno == ENOENT)
        return g_ptr_array_new_with_free_func(g_free);
    GPtrArray *paths = directory_list(directory, error);
    for (guint i = 0; paths && i < paths->len; i++) {
        g_autofree char *name = paths->pdata[i];
        paths->pdata[i] = g_build_filename(directory, name, NULL);
    }
    return paths;
}

/* Reads the files of one listing that are not yet in the set, which has them by their sealed paths. */
static bool read_unread(const GPtrArray *paths, GHashTable *read, inbox_item_handler *handler, void *context,
                        const struct warner *warner, GError **error)
{
    for (guint i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        bool is_open = g_str_has_suffix(path, INBOX_OPEN);
        g_autofree char *sealed = is_open ? inbox_sealed_path(path) : g_strdup(path);
        if (!g_str_has_suffix(sealed, INBOX_SEALED) || g_hash_table_contains(read, sealed))
            continue;
        g_autoptr(GError) failure = NULL;
        g_autoptr(GBytes) contents = inbox_file_contents(path, &failure);
        if (!contents && !failure && is_open)
            contents = inbox_file_contents(path = sealed, &failure);
        if (failure)
            warn_user(warner, "%s; skipped", failure->message);
        if (contents && !inbox_split(path, contents, handler, context, error))
            return false;
        g_hash_table_add(read, g_steal_pointer(&sealed));
    }
    return true;
}

bool inbox_read_all(const char *store, inbox_item_handler *handler, void *context,
                    const struct warner *warner, GError **error)
{
    g_autoptr(GHashTable) read = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    /* A listing can miss a file that is renamed while it runs. A file is renamed once, so two cannot. */
    for (int listing = 0; listing < 2; listing++) {
        g_autoptr(GPtrArray) paths = list_paths(store, NULL, error);
        if (!paths || !read_unread(paths, read, handler, context, warner, error))
            return false;
    }
    return true;
}

static bool is_abandoned(const char *path, const char *own_ending)
{
    g_auto(FileDescriptor) fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return false;
    /* A writer locks its file before it writes, so an empty one may be just made. */
    bool unlocked_here =
        g_str_has_suffix(path, own_ending) && status.st_size > 0 && flock(fd, LOCK_SH | LOCK_NB) == 0;
    return unlocked_here || time_now() - (int64_t)status.st_mtime * SECOND_MS > ABANDONED_AFTER_MS;
}

static GPtrArray *claim(const char *store, bool takes_open, GError **error)
{
    g_autoptr(GPtrArray) paths = list_paths(store, NULL, error);
    if (!paths)
        return NULL;
    g_autofree char *machine = inbox_machine_name();
    g_autofree char *own_ending = g_strconcat("@", machine, INBOX_OPEN, NULL);
    GPtrArray *claimed = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        bool is_open = g_str_has_suffix(path, INBOX_OPEN);
        if (is_open && is_abandoned(path, own_ending)) {
            g_autofree char *sealed = inbox_sealed_path(path);
            if (rename(path, sealed) == 0)
                g_ptr_array_add(claimed, g_steal_pointer(&sealed));
        } else if (is_open ? takes_open : g_str_has_suffix(path, INBOX_SEALED)) {
            g_ptr_array_add(claimed, g_strdup(path));
        }
    }
    return claimed;
}

GPtrArray *inbox_claim_sealed(const char *store, GError **error)
{
    return claim(store, false, error);
}

GPtrArray *inbox_claim_all(const char *store, GError **error)
{
    return claim(store, true, error);
}

bool inbox_set_aside(const char *store, GBytes *bytes, char **path, GError **error)
{
    g_autofree char *directory = g_build_filename(store, INBOX_DIRECTORY, INBOX_REFUSED_DIRECTORY, NULL);
    /* Named by content, so that doing it again after a crash makes no second copy. */
    g_autofree char *digest = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, bytes);
    *path = g_strdup_printf("%s/%.16s" INBOX_SEALED, directory, digest);
    if (!directory_make_inside(directory, error))
        return false;
    size_t size = 0;
    const void *data = g_bytes_get_data(bytes, &size);
    g_auto(FileDescriptor) fd = open(*path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0 || !write_all(fd, data, size) || fsync(fd) != 0)
        return fail_errno(error, "cannot write %s", *path);
    return directory_sync(directory, error);
}

GPtrArray *inbox_list_refused(const char *store, GError **error)
{
    return list_paths(store, INBOX_REFUSED_DIRECTORY, error);
}

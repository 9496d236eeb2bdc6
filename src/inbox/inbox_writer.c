#include "inbox/inbox_writer.h"

#include "base/files.h"
#include "base/store_name.h"
#include "inbox/inbox_cap.h"
#include "inbox/inbox_names.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

struct inbox_writer {
    char *directory;
    char *path; /* NULL when no file is open */
    int fd;
    int64_t opened_ms;
    size_t length;
    unsigned file_count;
    bool is_listed_durably;
    char *mark;
    int64_t most_bytes;
    int64_t held_bytes; /* in the files with its mark; consumers may have taken some */
    int64_t counted_ms; /* when that was last true, on the monotonic clock */
    int64_t displaced_blocks;
};

/* Room is made a file at a time, so a file is at most one part in this many of the cap. */
#define FILES_IN_CAP 8

struct inbox_writer *inbox_writer_new(const char *store, const char *mark)
{
    struct inbox_writer *writer = g_new0(struct inbox_writer, 1);
    writer->directory = g_build_filename(store, INBOX_DIRECTORY, NULL);
    writer->mark = g_strdup(mark);
    writer->counted_ms = -MINUTE_MS;
    return writer;
}

static void let_go(struct inbox_writer *writer)
{
    if (writer->path)
        close(writer->fd);
    g_clear_pointer(&writer->path, g_free);
}

void inbox_writer_free(struct inbox_writer *writer)
{
    if (!writer)
        return;
    let_go(writer);
    g_free(writer->directory);
    g_free(writer->mark);
    g_free(writer);
}

static bool open_file(struct inbox_writer *writer, GError **error)
{
    if (!store_has_inbox(writer->directory, error) || !directory_make_inside(writer->directory, error))
        return false;
    writer->opened_ms = time_now();
    g_autofree char *machine = inbox_machine_name();
    g_autoptr(GString) path = g_string_new(writer->directory);
    time_append(path, "/%Y%m%dT%H%M%S", writer->opened_ms);
    g_string_append_printf(path, "-%04x%08x%08x%s%s@%s" INBOX_OPEN, writer->file_count++ % 0x10000,
                           g_random_int(), g_random_int(), writer->mark ? "." : "",
                           writer->mark ? writer->mark : "", machine);
    writer->fd = open(path->str, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (writer->fd < 0)
        return fail_errno(error, "cannot create a file in %s", writer->directory);
    file_give_to_directory_owner(writer->fd, writer->directory);
    /* The lock only tells consumers that the writer lives. Without one, they go by the file's age. */
    (void)flock(writer->fd, LOCK_EX | LOCK_NB);
    writer->path = g_strdup(path->str);
    writer->length = 0;
    writer->is_listed_durably = false;
    return true;
}

bool inbox_writer_seal(struct inbox_writer *writer, GError **error)
{
    if (!writer->path)
        return true;
    g_autofree char *sealed = inbox_sealed_path(writer->path);
    bool done = writer->length == 0 ? unlink(writer->path) == 0
                                    : fsync(writer->fd) == 0 && rename(writer->path, sealed) == 0;
    /* A consumer seals a file that has been silent for long, as when this process was stopped. */
    done = done || errno == ENOENT || fail_errno(error, "cannot seal %s", writer->path);
    let_go(writer);
    return done && directory_sync(writer->directory, error);
}

bool inbox_writer_sync(struct inbox_writer *writer, GError **error)
{
    bool is_done =
        !writer->path ||
        ((fdatasync(writer->fd) == 0 || fail_errno(error, "cannot write to %s", writer->directory)) &&
         (writer->is_listed_durably || directory_sync(writer->directory, error)));
    writer->is_listed_durably = is_done;
    /* After a failure, a later success would say nothing of what is before it in the file. */
    if (!is_done)
        inbox_writer_seal(writer, NULL);
    return is_done;
}

static bool file_is_spent(const struct inbox_writer *writer)
{
    struct stat status;
    return writer->length >= INBOX_SEAL_BYTES ||
           (writer->most_bytes && (int64_t)writer->length >= writer->most_bytes / FILES_IN_CAP) ||
           ABS(time_now() - writer->opened_ms) >= INBOX_SEAL_AGE_MS || stat(writer->path, &status) != 0;
}

bool inbox_writer_prepare(struct inbox_writer *writer, GError **error)
{
    /* A file that cannot be sealed is still read, so go on with a new one. */
    if (writer->path && file_is_spent(writer))
        inbox_writer_seal(writer, NULL);
    return writer->path || open_file(writer, error);
}

void inbox_writer_set_cap(struct inbox_writer *writer, int64_t most_bytes)
{
    writer->most_bytes = most_bytes;
}

int64_t inbox_writer_displaced(const struct inbox_writer *writer)
{
    return writer->displaced_blocks;
}

bool inbox_writer_is_half_full(const struct inbox_writer *writer)
{
    return writer->most_bytes && writer->held_bytes > writer->most_bytes / 2;
}

bool inbox_writer_can_hold(const struct inbox_writer *writer, size_t length)
{
    return !writer->most_bytes || writer->most_bytes - (int64_t)length >= writer->most_bytes / FILES_IN_CAP;
}

static bool make_room(struct inbox_writer *writer, int64_t length, GError **error)
{
    int64_t room = writer->most_bytes - length;
    if (!inbox_writer_can_hold(writer, (size_t)length))
        return fail(error, "a block of %" PRId64 " bytes does not fit in the inbox's size", length);
    bool is_stale = time_monotonic() - writer->counted_ms >= MINUTE_MS &&
                    (writer->counted_ms < 0 || inbox_writer_is_half_full(writer));
    if (writer->held_bytes > room || is_stale) {
        writer->held_bytes =
            inbox_trim(writer->directory, writer->mark, writer->path, room, &writer->displaced_blocks);
        writer->counted_ms = time_monotonic();
    }
    writer->held_bytes += length;
    return true;
}

bool inbox_writer_append(struct inbox_writer *writer, GBytes *block, GError **error)
{
    size_t length = 0;
    const void *data = g_bytes_get_data(block, &length);
    if (!inbox_writer_prepare(writer, error) ||
        (writer->most_bytes && !make_room(writer, (int64_t)length, error)))
        return false;
    if (write_all(writer->fd, data, length)) {
        writer->length += length;
        return true;
    }
    (void)fail_errno(error, "cannot write to %s", writer->directory);
    /* Part of the block may be there, and a cut block must be the last thing in its file. */
    inbox_writer_seal(writer, NULL);
    return false;
}

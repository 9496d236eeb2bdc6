#include "inbox/inbox_writer.h"

#include "base/files.h"
#include "inbox/inbox_names.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

struct inbox_writer {
    char *directory;
    char *path; /* NULL when no file is open */
    int fd;
    int64_t opened_ms;
    size_t length;
};

struct inbox_writer *inbox_writer_new(const char *store)
{
    struct inbox_writer *writer = g_new0(struct inbox_writer, 1);
    writer->directory = g_build_filename(store, INBOX_DIRECTORY, NULL);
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
    g_free(writer);
}

static bool open_file(struct inbox_writer *writer, GError **error)
{
    if (!directory_make_inside(writer->directory, error))
        return false;
    writer->opened_ms = time_now();
    g_autofree char *machine = inbox_machine_name();
    g_autoptr(GString) path = g_string_new(writer->directory);
    time_append(path, "/%Y%m%dT%H%M%S", writer->opened_ms);
    g_string_append_printf(path, "-%08x%08x@%s" INBOX_OPEN, g_random_int(), g_random_int(), machine);
    writer->fd = open(path->str, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (writer->fd < 0)
        return fail_errno(error, "cannot create a file in %s", writer->directory);
    file_give_to_directory_owner(writer->fd, writer->directory);
    /* The lock only tells consumers that the writer lives. Without one, they go by the file's age. */
    (void)flock(writer->fd, LOCK_EX | LOCK_NB);
    writer->path = g_strdup(path->str);
    writer->length = 0;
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

static bool file_is_spent(const struct inbox_writer *writer)
{
    struct stat status;
    return writer->length >= INBOX_SEAL_BYTES || ABS(time_now() - writer->opened_ms) >= INBOX_SEAL_AGE_MS ||
           stat(writer->path, &status) != 0;
}

bool inbox_writer_prepare(struct inbox_writer *writer, GError **error)
{
    /* A file that cannot be sealed is still read, so go on with a new one. */
    if (writer->path && file_is_spent(writer))
        inbox_writer_seal(writer, NULL);
    return writer->path || open_file(writer, error);
}

bool inbox_writer_append(struct inbox_writer *writer, GBytes *block, GError **error)
{
    if (!inbox_writer_prepare(writer, error))
        return false;
    size_t length = 0;
    const void *data = g_bytes_get_data(block, &length);
    if (write_all(writer->fd, data, length)) {
        writer->length += length;
        return true;
    }
    (void)fail_errno(error, "cannot write to %s", writer->directory);
    /* Part of the block may be there, and a cut block must be the last thing in its file. */
    inbox_writer_seal(writer, NULL);
    return false;
}

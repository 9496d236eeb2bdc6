#include "collect/sysroot.h"

#include "base/files.h"
#include "base/times.h"
#include "model/metric.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <time.h>

enum {
    FIRST_BUFFER_BYTES = 16 << 10,
    MAX_FILE_BYTES = 4 << 20,
    /* Each holds a page of the kernel's memory. */
    MOST_KEPT_FDS = 4096,
};

struct sysroot *sysroot_open(const char *path, GError **error)
{
    struct sysroot *root = g_new0(struct sysroot, 1);
    root->path = g_strdup(path);
    root->live = !path;
    struct rlimit files = {0};
    if (root->live && getrlimit(RLIMIT_NOFILE, &files) == 0)
        root->spare_fds = (int64_t)MIN(files.rlim_cur / 4, MOST_KEPT_FDS);
    root->ticks_per_second = sysconf(_SC_CLK_TCK);
    root->buffer = g_byte_array_set_size(g_byte_array_new(), FIRST_BUFFER_BYTES);
    root->fd = open(path ? path : "/", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    root->proc_fd = root->fd < 0 ? -1 : openat(root->fd, "proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (root->proc_fd >= 0)
        return root;
    (void)fail_errno(error, "cannot open %s/proc", path ? path : "");
    sysroot_close(root);
    return NULL;
}

void sysroot_close(struct sysroot *root)
{
    if (!root)
        return;
    if (root->fd >= 0)
        close(root->fd);
    if (root->proc_fd >= 0)
        close(root->proc_fd);
    g_byte_array_unref(root->buffer);
    g_free(root->path);
    g_free(root);
}

bool sysroot_read(struct sysroot *root, int directory_fd, const char *path, struct cursor *text)
{
    g_auto(FileDescriptor) fd = openat(directory_fd, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    size_t length = 0;
    while (length < MAX_FILE_BYTES) {
        if (length == root->buffer->len)
            g_byte_array_set_size(root->buffer, 2 * root->buffer->len);
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, root->buffer->data + length, root->buffer->len - length));
        if (got < 0)
            return false;
        if (got == 0)
            break;
        length += (size_t)got;
    }
    *text = cursor_over((const char *)root->buffer->data, length);
    return true;
}

bool sysroot_read_again(struct sysroot *root, int fd, struct cursor *text)
{
    ssize_t length = pread(fd, root->buffer->data, root->buffer->len, 0);
    while (length == (ssize_t)root->buffer->len && length < MAX_FILE_BYTES) {
        g_byte_array_set_size(root->buffer, 2 * root->buffer->len);
        length = pread(fd, root->buffer->data, root->buffer->len, 0);
    }
    *text = cursor_over((const char *)root->buffer->data, (size_t)MAX(0, length));
    return length >= 0;
}

char *sysroot_read_line(struct sysroot *root, const char *path)
{
    struct cursor text;
    if (!sysroot_read(root, root->fd, path, &text))
        return NULL;
    struct cursor line = cursor_until(&text, '\n');
    return cursor_done(line) ? NULL : g_strndup(line.at, cursor_left(line));
}

struct cursor sysroot_text_in(struct sysroot *root, const char *directory, const char *name)
{
    g_autofree char *path = directory ? g_build_filename(directory, name, NULL) : NULL;
    struct cursor text;
    return path && sysroot_read(root, root->fd, path, &text) ? text : cursor_of("");
}

int64_t sysroot_number_in(struct sysroot *root, const char *directory, const char *name)
{
    struct cursor text = sysroot_text_in(root, directory, name);
    int64_t number = 0;
    return cursor_natural(&text, &number) ? number : UNKNOWN;
}

bool sysroot_has(const struct sysroot *root, const char *path)
{
    return faccessat(root->fd, path, F_OK, 0) == 0;
}

static DIR *open_directory(int directory_fd, const char *path)
{
    int fd = openat(directory_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (fd >= 0 && !directory)
        close(fd);
    return directory;
}

GPtrArray *sysroot_list_directories(int directory_fd, const char *path)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    DIR *directory = open_directory(directory_fd, path);
    if (!directory)
        return paths;
    for (const struct dirent *entry; (entry = readdir(directory));)
        if ((entry->d_type == DT_DIR || entry->d_type == DT_LNK) && strcmp(entry->d_name, ".") != 0 &&
            strcmp(entry->d_name, "..") != 0)
            g_ptr_array_add(paths, g_build_filename(path, entry->d_name, NULL));
    closedir(directory);
    return paths;
}

bool sysroot_list_numbers(int directory_fd, const char *path, const char *prefix, GArray *numbers)
{
    DIR *directory = open_directory(directory_fd, path);
    if (!directory)
        return false;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        struct cursor name = cursor_of(entry->d_name);
        int64_t number = 0;
        if (cursor_literal(&name, prefix) && parse_natural(name, &number))
            g_array_append_val(numbers, number);
    }
    closedir(directory);
    return true;
}

int64_t keyed_number(struct cursor text, const char *key)
{
    /* Only the start of a line counts, since a process can put a key into its own name. */
    for (const char *start = text.at; cursor_find(&text, key);) {
        const char *found = text.at - strlen(key);
        if (found != start && found[-1] != '\n')
            continue;
        int64_t number = 0;
        cursor_skip_blanks(&text);
        return cursor_natural(&text, &number) ? number : UNKNOWN;
    }
    return UNKNOWN;
}

int64_t sysroot_uptime_us(struct sysroot *root)
{
    /* In a container /proc/uptime may be made up, while processes' start times are not. */
    if (root->live)
        return time_since_boot_us();
    struct cursor text;
    int64_t seconds_micro = 0;
    if (sysroot_read(root, root->proc_fd, "uptime", &text) && cursor_micro(&text, &seconds_micro))
        return MIN(seconds_micro, INT64_C(1) << 52);
    return UNKNOWN;
}

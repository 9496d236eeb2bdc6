#include "base/files.h"

#include "base/text.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

void file_give_to_directory_owner(int fd, const char *directory)
{
    struct stat owner, own;
    if (geteuid() == 0 && stat(directory, &owner) == 0 && owner.st_uid != 0 && fstat(fd, &own) == 0 &&
        own.st_uid == 0)
        (void)!fchown(fd, owner.st_uid, owner.st_gid);
}

bool directory_make_private(const char *path, GError **error)
{
    return g_mkdir_with_parents(path, 0700) == 0 || fail_errno(error, "cannot create %s", path);
}

bool directory_make_inside(const char *path, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(path);
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return true;
    if (!directory_make_private(path, error))
        return false;
    g_auto(FileDescriptor) fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    file_give_to_directory_owner(fd, parent);
    return true;
}

bool directory_sync(const char *path, GError **error)
{
    g_auto(FileDescriptor) fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* Some network file systems refuse, because their directory changes are synchronous anyway. */
    return (fd >= 0 && (fsync(fd) == 0 || errno == EINVAL)) || fail_errno(error, "cannot sync %s", path);
}

GPtrArray *directory_list(const char *path, GError **error)
{
    g_autoptr(GDir) directory = g_dir_open(path, 0, error);
    if (!directory)
        return NULL;
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; (name = g_dir_read_name(directory));)
        g_ptr_array_add(names, g_strdup(name));
    g_ptr_array_sort(names, names_compare);
    return names;
}

char *path_tidy(const char *directory, const char *path)
{
    g_autofree char *joined = g_strconcat(directory, "/", path, NULL);
    g_auto(GStrv) parts = g_strsplit(joined, "/", -1);
    GString *tidy = g_string_new(NULL);
    for (char **part = parts; *part; part++) {
        if (strcmp(*part, "..") == 0 && tidy->len > 0)
            g_string_truncate(tidy, (size_t)(strrchr(tidy->str, '/') - tidy->str));
        else if (**part && strcmp(*part, ".") != 0 && strcmp(*part, "..") != 0)
            g_string_append(g_string_append_c(tidy, '/'), *part);
    }
    return g_string_free(tidy, FALSE);
}

bool write_all(int fd, const void *data, size_t length)
{
    for (const char *at = data; length > 0;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, at, length));
        if (written < 0)
            return false;
        at += written;
        length -= (size_t)written;
    }
    return true;
}

bool file_replace_private(const char *path, GBytes *contents)
{
    g_autofree char *directory = g_path_get_dirname(path);
    g_autofree char *draft = g_strconcat(path, ".new", NULL);
    (void)unlink(draft);
    g_auto(FileDescriptor) fd = directory_make_inside(directory, NULL)
                                    ? open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)
                                    : -1;
    if (fd >= 0)
        file_give_to_directory_owner(fd, directory);
    bool is_whole = fd >= 0 && write_all(fd, g_bytes_get_data(contents, NULL), g_bytes_get_size(contents));
    if (is_whole && rename(draft, path) == 0)
        return true;
    /* An old one would be worse than none. */
    (void)unlink(draft);
    (void)unlink(path);
    return false;
}

GBytes *file_read_own(const char *path)
{
    g_auto(FileDescriptor) fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid() ||
        status.st_mode & (S_IWGRP | S_IWOTH))
        return NULL;
    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(fd, FALSE, NULL);
    return file ? g_mapped_file_get_bytes(file) : NULL;
}

int temporary_file_open(void)
{
    g_autofree char *path = NULL;
    int fd = g_file_open_tmp("jobsight-XXXXXX", &path, NULL);
    if (fd >= 0)
        unlink(path);
    return fd;
}

#include "collect/descriptors.h"

#include "base/files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>

int64_t descriptors_walk_path(int above_fd, const char *directory, descriptor_handler *handler, void *context)
{
    g_autoptr(GArray) fds = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_auto(FileDescriptor) links = openat(above_fd, directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (links < 0 || !sysroot_list_numbers(links, ".", "", fds))
        return -1;
    for (guint i = 0; handler && i < MIN(fds->len, MOST_DESCRIPTORS_READ); i++) {
        char name[24], target[PATH_MAX + 1];
        g_snprintf(name, sizeof name, "%" PRId64, g_array_index(fds, int64_t, i));
        ssize_t length = readlinkat(links, name, target, PATH_MAX);
        if (length < 0 && errno == EACCES)
            return -1;
        target[MAX(0, length)] = '\0';
        handler(context, (int)g_array_index(fds, int64_t, i), target);
    }
    return fds->len;
}

int64_t descriptors_walk(const struct sysroot *root, int64_t pid, descriptor_handler *handler, void *context)
{
    char directory[32];
    g_snprintf(directory, sizeof directory, "%" PRId64 "/fd", pid);
    return descriptors_walk_path(root->proc_fd, directory, handler, context);
}

#include "inbox/inbox_cap.h"

#include "base/files.h"
#include "inbox/inbox_reader.h"

#include <string.h>
#include <sys/stat.h>

static bool count_block(void *count, const struct inbox_item *item, GError **error)
{
    (void)error;
    *(int64_t *)count += item->state == FRAME_WHOLE;
    return true;
}

static bool delete_counting(const char *path, int64_t *displaced_blocks)
{
    g_autoptr(GBytes) contents = inbox_file_contents(path, NULL);
    /* A consumer that got there first has kept them. */
    if (unlink(path) != 0)
        return errno == ENOENT;
    if (contents)
        inbox_split(path, contents, count_block, displaced_blocks, NULL);
    return true;
}

int64_t inbox_trim(const char *directory, const char *mark, const char *spared_path, int64_t most_bytes,
                   int64_t *displaced_blocks)
{
    g_autoptr(GPtrArray) names = directory_list(directory, NULL);
    g_autofree char *infix = g_strconcat(".", mark, "@", NULL);
    int64_t kept_bytes = 0;
    bool is_full = false;
    /* Names begin with a time. */
    for (guint i = names ? names->len : 0; i-- > 0;) {
        g_autofree char *path = g_build_filename(directory, names->pdata[i], NULL);
        struct stat status;
        if (!strstr(names->pdata[i], infix) || stat(path, &status) != 0)
            continue;
        is_full = is_full || kept_bytes + status.st_size > most_bytes;
        if (!is_full || g_strcmp0(path, spared_path) == 0 || !delete_counting(path, displaced_blocks))
            kept_bytes += status.st_size;
    }
    return kept_bytes;
}

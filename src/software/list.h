/* A list is one text: its items, sorted and each once, with newlines between. Tabs separate an item's fields.
 */
#pragma once

#include "base/cursor.h"

#include <glib.h>

/* An array of items, which owns them. */
GPtrArray *list_new(void);
/* Control characters become "?". An empty item is left out. */
void list_add(GPtrArray *items, struct cursor item);
/* The same, but its tabs stay. */
void list_add_fields(GPtrArray *items, struct cursor item);
/* Takes a list, or NULL. */
void list_add_all(GPtrArray *items, const char *list);
/* Takes items with another separator, or NULL. */
void list_add_split(GPtrArray *items, const char *text, char separator);
/* NULL if there are no items. The caller frees it. */
char *list_join(GPtrArray *items);
/* The first field of each item of a list, which may be NULL, with commas between. The caller frees it. */
char *list_spell(const char *list);

static inline struct cursor list_cursor(const char *list)
{
    return cursor_of(list ? list : "");
}

#define FOR_EACH_ITEM(item, list)                                                                            \
    for (struct cursor item##_rest = list_cursor(list), item;                                                \
         !cursor_done(item##_rest) && (item = cursor_until(&item##_rest, '\n'), true);)

/* What follows a path's last slash. */
static inline const char *file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

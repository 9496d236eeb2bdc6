#include "software/list.h"

#include "base/text.h"

GPtrArray *list_new(void)
{
    return g_ptr_array_new_with_free_func(g_free);
}

static void add(GPtrArray *items, struct cursor item, bool has_fields)
{
    if (cursor_done(item))
        return;
    char *copy = g_malloc0(cursor_left(item) + 1);
    for (size_t i = 0; i < cursor_left(item); i++)
        copy[i] =
            (char)(g_ascii_iscntrl(item.at[i]) && !(has_fields && item.at[i] == '\t') ? '?' : item.at[i]);
    g_ptr_array_add(items, copy);
}

void list_add(GPtrArray *items, struct cursor item)
{
    add(items, item, false);
}

void list_add_fields(GPtrArray *items, struct cursor item)
{
    add(items, item, true);
}

void list_add_all(GPtrArray *items, const char *list)
{
    FOR_EACH_ITEM (item, list)
        list_add_fields(items, item);
}

void list_add_split(GPtrArray *items, const char *text, char separator)
{
    for (struct cursor rest = cursor_of(text ? text : ""); !cursor_done(rest);)
        list_add(items, cursor_until(&rest, separator));
}

char *list_join(GPtrArray *items)
{
    if (items->len == 0)
        return NULL;
    g_ptr_array_sort(items, names_compare);
    GString *list = g_string_new(items->pdata[0]);
    for (guint i = 1; i < items->len; i++)
        if (strcmp(items->pdata[i - 1], items->pdata[i]) != 0)
            g_string_append(g_string_append_c(list, '\n'), items->pdata[i]);
    return g_string_free(list, FALSE);
}

char *list_spell(const char *list)
{
    GString *text = g_string_new(NULL);
    FOR_EACH_ITEM (item, list) {
        struct cursor first = cursor_until(&item, '\t');
        g_string_append_len(g_string_append(text, text->len ? "," : ""), first.at,
                            (gssize)cursor_left(first));
    }
    return g_string_free(text, FALSE);
}

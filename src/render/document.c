#include "render/document.h"

#include <math.h>

static void part_free(gpointer data)
{
    struct part *part = data;
    g_free(part->text);
    g_ptr_array_unref(part->rows);
    g_array_unref(part->values);
    g_free(part);
}

struct document *document_new(char *title, char *subtitle)
{
    struct document *document = g_new(struct document, 1);
    document->title = title;
    document->subtitle = subtitle;
    document->parts = g_ptr_array_new_with_free_func(part_free);
    return document;
}

void document_free(struct document *document)
{
    if (!document)
        return;
    g_free(document->title);
    g_free(document->subtitle);
    g_ptr_array_unref(document->parts);
    g_free(document);
}

struct part *document_add(struct document *document, enum part_kind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct part *part = g_new(struct part, 1);
    *part = (struct part){kind, format ? g_strdup_vprintf(format, arguments) : NULL,
                          g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev),
                          g_array_new(FALSE, FALSE, sizeof(double)), 1};
    va_end(arguments);
    g_ptr_array_add(document->parts, part);
    return part;
}

void part_add_row(struct part *part, const char *const *cells)
{
    g_ptr_array_add(part->rows, g_strdupv((char **)cells));
}

void part_add_value(struct part *part, double value)
{
    g_array_append_val(part->values, value);
}

void part_scale_bars(struct part *part)
{
    double most = 0;
    for (guint i = 0; i < part->values->len; i++)
        most = fmax(most, g_array_index(part->values, double, i));
    for (guint i = 0; i < part->values->len; i++)
        g_array_index(part->values, double, i) /= most;
}

#include "render/phrases.h"

#include "base/text.h"
#include "base/times.h"

#include <math.h>

#define WIDTH 80

void phrases_add(struct phrases *line, const char *joiner, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *phrase = text_printable(raw);
    if (line->column > 0) {
        g_string_append(line->out, joiner);
        line->column += strlen(joiner) + 1;
        /* The last column is kept for the next joiner. */
        if (line->column + text_width(phrase) >= WIDTH)
            phrases_end(line);
        else
            g_string_append_c(line->out, ' ');
    }
    if (line->column == 0) {
        g_string_append_printf(line->out, REPORT_LABEL, line->label ? line->label : "");
        line->column = REPORT_INDENT;
        line->label = NULL;
    }
    g_string_append(line->out, phrase);
    line->column += text_width(phrase);
}

void phrases_end(struct phrases *line)
{
    if (line->column > 0)
        g_string_append_c(line->out, '\n');
    line->column = 0;
}

struct short_text size_text(double bytes)
{
    g_autoptr(GString) text = g_string_new(NULL);
    struct short_text kept;
    text_append_size(text, bytes);
    g_strlcpy(kept.text, text->str, sizeof kept.text);
    return kept;
}

struct short_text cpu_time_text(double ms)
{
    struct short_text hours;
    g_snprintf(hours.text, sizeof hours.text, "%.0fh", fmin(ms / HOUR_MS, 1e15));
    return ms >= DAY_MS ? hours : duration_text(ms);
}

struct short_text duration_text(double ms)
{
    g_autoptr(GString) text = g_string_new(NULL);
    struct short_text kept;
    duration_append(text, (int64_t)fmin(fmax(ms, 0), 1e18));
    g_strlcpy(kept.text, text->str, sizeof kept.text);
    return kept;
}

void paragraph_append(GString *out, const char *label, const char *text)
{
    g_string_append_printf(out, REPORT_LABEL, label);
    text_append_wrapped(out, text, REPORT_INDENT, REPORT_INDENT);
}

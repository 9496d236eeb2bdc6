#include "rules/template.h"

#include "base/text.h"
#include "base/times.h"

#include <inttypes.h>

struct template
{
    GPtrArray *texts; /* one more than there are values */
    GPtrArray *values;
};

void template_free(struct template *template)
{
    if (!template)
        return;
    g_ptr_array_unref(template->texts);
    g_ptr_array_unref(template->values);
    g_free(template);
}

struct template *template_compile(const char *text, const struct expr_scope *scope, size_t *place,
                                  GError **error)
{
    struct template *template = g_new(struct template, 1);
    *template = (struct template){g_ptr_array_new_with_free_func(g_free),
                                  g_ptr_array_new_with_free_func((GDestroyNotify)expr_free)};
    for (const char *at = text;;) {
        const char *open = at + strcspn(at, "{"), *close = strchr(open, '}');
        g_ptr_array_add(template->texts, g_strndup(at, (size_t)(open - at)));
        if (!*open)
            return template;
        g_autofree char *inner = close ? g_strndup(open + 1, (size_t)(close - open - 1)) : NULL;
        size_t inner_place = 0;
        struct expr *value = inner || fail(error, "this { is not closed")
                                 ? expr_compile_at(inner, scope, EXPR_VALUE, &inner_place, error)
                                 : NULL;
        if (!value) {
            *place = (size_t)(open - text) + (inner ? 1 + inner_place : 0);
            template_free(template);
            return NULL;
        }
        g_ptr_array_add(template->values, value);
        at = close + 1;
    }
}

static void append_for_slurm(GString *out, enum unit unit, double number)
{
    number = fmin(fmax(number * (unit == UNIT_PERCENT ? 1 : unit_scale(unit)), 0), 1e17);
    int64_t minutes = MAX(1, (int64_t)ceil(number / 60)), mib = MAX(1, (int64_t)ceil(number / (1 << 20)));
    /* Nobody would type an exact figure. */
    minutes = minutes > 30 ? (minutes + 4) / 5 * 5 : minutes;
    if (unit == UNIT_SECONDS && minutes >= 24 * INT64_C(60))
        g_string_append_printf(out, "%" PRId64 "-", minutes / 1440);
    if (unit == UNIT_SECONDS)
        g_string_append_printf(out, "%02d:%02d:00", (int)(minutes / 60 % 24), (int)(minutes % 60));
    else if (unit < UNIT_BYTES)
        g_string_append_printf(out, "%.0f", fmax(1, ceil(number - 1e-9)));
    else if (mib > 2000)
        g_string_append_printf(out, "%" PRId64 "G", (mib + 1023) / 1024);
    else
        g_string_append_printf(out, "%" PRId64 "M", (mib + 99) / 100 * 100);
}

static void append_for_people(GString *out, enum unit unit, double number)
{
    if (unit == UNIT_SECONDS)
        duration_append(out, (int64_t)fmin(fmax(number * SECOND_MS, 0), 1e18));
    else if (unit >= UNIT_BYTES)
        text_append_size(out, number * unit_scale(unit));
    else if (unit == UNIT_NONE)
        g_string_append_printf(
            out, "%.*f",
            fabs(number - round(number)) <= 1e-9 ? 0 : (fabs(number) < 9.95) + (fabs(number) < 0.995),
            number);
    else
        g_string_append_printf(out, "%.*f%%",
                               number * unit_scale(unit) >= 0.0005 && number * unit_scale(unit) < 0.0195,
                               number * unit_scale(unit) * 100);
}

static bool is_number(struct value_kind kind)
{
    return kind.type == TYPE_INTEGER || kind.type == TYPE_NUMBER || kind.type == TYPE_DURATION;
}

double template_first_number(const struct template *template, void *row)
{
    return template->values->len > 0 && is_number(expr_kind(template->values->pdata[0]))
               ? expr_number(template->values->pdata[0], row)
               : NAN;
}

char *template_fill(const struct template *template, void *row, enum template_style style)
{
    GString *out = g_string_new(template->texts->pdata[0]);
    for (guint i = 0; i < template->values->len; i++) {
        const struct expr *expr = template->values->pdata[i];
        struct value_kind kind = expr_kind(expr);
        struct value value = expr_value(expr, row);
        if (value.state != VALUE_KNOWN && style == FOR_SLURM) {
            g_string_free(out, TRUE);
            return NULL;
        }
        if (value.state != VALUE_KNOWN)
            g_string_append(out, "(unknown)");
        else if (is_number(kind))
            (style == FOR_SLURM ? append_for_slurm : append_for_people)(out, kind.unit,
                                                                        expr_number(expr, row));
        else
            value_append(out, kind, &value);
        g_string_append(out, template->texts->pdata[i + 1]);
    }
    return g_string_free(out, FALSE);
}

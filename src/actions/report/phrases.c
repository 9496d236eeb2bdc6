#include "actions/report/report.h"

#define DASH "\u2013"

/* A long sum is seldom exactly whole. */
static double without_noise(double number)
{
    return round(number * 1e6) / 1e6;
}

const char *say_number(double number)
{
    number = without_noise(number);
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%.*f", number < 9.95 && number != round(number), fmax(number, 0));
    for (gssize place = (gssize)strcspn(text->str, ".") - 3; place > 0; place -= 3)
        g_string_insert_c(text, place, ',');
    return g_intern_string(isfinite(number) ? text->str : DASH);
}

const char *say_percent(double pct)
{
    pct = without_noise(pct);
    /* Nearly all is not all, nor a little nothing. */
    g_autofree char *text = g_strdup_printf("%.*f%%", (pct > 0 && pct < 9.95) || (pct > 99 && pct < 100),
                                            pct > 99.9 && pct < 100 ? 99.9 : pct);
    return g_intern_string(!isfinite(pct) ? DASH : pct > 0 && pct < 0.05 ? "<0.1%" : text);
}

const char *say_share(double part, double whole)
{
    return say_percent(whole > 0 ? part / whole * 100 : NAN);
}

const char *say_duration(double ms)
{
    static const struct {
        int64_t below_ms, unit_ms;
        const char *unit;
    } scales[] = {{2 * MINUTE_MS, SECOND_MS, "s"},
                  {2 * HOUR_MS, MINUTE_MS, "min"},
                  {3 * DAY_MS, HOUR_MS, "h"},
                  {INT64_MAX, DAY_MS, "days"}};
    size_t scale = 0;
    while (scale + 1 < G_N_ELEMENTS(scales) && ms >= (double)scales[scale].below_ms)
        scale++;
    double count = ms / (double)scales[scale].unit_ms;
    g_autofree char *text =
        g_strconcat(say_number(scale < 2 ? round(count) : count), " ", scales[scale].unit, NULL);
    return g_intern_string(isnan(ms) ? DASH : text);
}

const char *say_cluster(const char *cluster)
{
    return cluster && *cluster ? cluster : "This site";
}

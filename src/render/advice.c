/* Findings, the verdict, and the lines for the next job. */
#include "render/job_parts.h"

#include "base/text.h"
#include "render/phrases.h"

static void append_advice(GString *out, const struct advice *advice, size_t tasks)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_autofree char *example = tasks > 0 ? job_display_id(advice->example) : NULL;
    if (example)
        g_string_printf(text, "In %zu of %zu tasks, such as %s: ", advice->tasks, tasks, example);
    g_string_append(text, advice->evidence ? advice->evidence : "");
    if (advice->wasted >= 0.095)
        g_string_append_printf(text, " That wasted %.*f %s hours%s.", advice->wasted < 9.95, advice->wasted,
                               advice->wasted_unit, example ? " in all" : "");
    else if (advice->wasted * 60 >= 0.05)
        g_string_append_printf(text, " That wasted %.1f %s minutes%s.", advice->wasted * 60,
                               advice->wasted_unit, example ? " in all" : "");
    g_string_append_printf(text, "%s%s", advice->change ? " " : "", advice->change ? advice->change : "");
    if (advice->severity != SEVERITY_VERDICT)
        g_string_append_printf(text, " [%s]", advice->rule);
    paragraph_append(out, (const char *const[]){"Scaling", "Note", "Warning"}[advice->severity], text->str);
}

void advice_append_text(GString *out, const struct advice_list *list, size_t tasks)
{
    if (list->findings->len > 0 || list->verdict.rule)
        g_string_append_c(out, '\n');
    if (list->findings->len == 0 && list->verdict.rule)
        paragraph_append(out, "Findings", "none");
    for (guint i = 0; i < list->findings->len; i++)
        append_advice(out, &g_array_index(list->findings, struct advice, i), tasks);
    if (list->verdict.rule)
        append_advice(out, &list->verdict, 0);
    bool sets_memory = false;
    for (guint i = 0; i < list->sbatch->len; i++)
        sets_memory |= g_str_has_prefix(list->sbatch->pdata[i], "--mem=");
    if (list->sbatch->len > 0)
        g_string_append_printf(out, "\nFor the next job, in place of the same options%s:\n",
                               sets_memory ? " and of any --mem-per-cpu" : "");
    for (guint i = 0; i < list->sbatch->len; i++) {
        text_append_printable(g_string_append(out, "#SBATCH "), list->sbatch->pdata[i]);
        g_string_append_c(out, '\n');
    }
}

static void put_advice(struct json_writer *json, const struct advice *advice, size_t tasks)
{
    json_open_object(json);
    json_put_string(json_key(json, "rule"), advice->rule);
    json_put_string(json_key(json, "severity"), severity_name(advice->severity));
    json_put_string(json_key(json, "evidence"), advice->evidence);
    json_put_string(json_key(json, "advice"), advice->change);
    json_put_number(json_key(json, "wasted_hours"), advice->wasted);
    json_put_string(json_key(json, "wasted_unit"), isnan(advice->wasted) ? NULL : advice->wasted_unit);
    if (tasks > 0)
        json_put_integer(json_key(json, "tasks"), (int64_t)advice->tasks);
    json_close_object(json);
}

void advice_put_json(struct json_writer *json, const struct advice_list *list, size_t tasks)
{
    json_open_array(json_key(json, "findings"));
    for (guint i = 0; i < list->findings->len; i++)
        put_advice(json, &g_array_index(list->findings, struct advice, i), tasks);
    json_close_array(json);
    if (list->verdict.rule)
        put_advice(json_key(json, "verdict"), &list->verdict, tasks);
    else
        json_put_null(json_key(json, "verdict"));
    json_put_strings(json_key(json, "sbatch"), list->sbatch);
}

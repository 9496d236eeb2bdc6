#include "render/job_report.h"

#include "base/text.h"
#include "render/job_parts.h"
#include "render/phrases.h"

#include <inttypes.h>

enum {
    LISTED_OUTLIERS = 8
};

static const struct {
    const char *label, *key;
    double scale; /* to the key's unit */
} figures[ARRAY_FIGURES] = {{"Time", "runtime_seconds", 0.001},
                            {"CPUs", "cpu_avg_cores", 1},
                            {"Memory", "memory_need_bytes", 1024},
                            {"GPU use", "gpu_efficiency_pct", 1}};

static struct short_text figure_text(enum array_figure figure, double value)
{
    struct short_text text = {"-"};
    if (isnan(value))
        return text;
    if (figure == ARRAY_RUN_MS || figure == ARRAY_NEED_KIB)
        return figure == ARRAY_RUN_MS ? duration_text(value) : size_text(value * 1024);
    g_snprintf(text.text, sizeof text.text, figure == ARRAY_GPU_PCT ? "%.0f%%" : "%.2f", value);
    return text;
}

static void append_heading(GString *out, const struct array_view *view)
{
    struct job_facts *first = job_row_facts(view->tasks->pdata[0]);
    g_autofree char *title = g_strdup_printf(
        "Array %" PRId64 "%s%s%s of %s: %zu task%s", view->id, job_name(first) ? " (" : "",
        job_name(first) ? job_name(first) : "", job_name(first) ? ")" : "",
        (const char *)first->job->users->pdata[0], view->task_count, text_plural(view->task_count));
    text_append_wrapped(out, title, 0, REPORT_INDENT);
    struct phrases line = {out, "Tasks", 0};
    for (guint i = 0; i < view->outcomes->len; i++)
        phrases_add(&line, ",", "%zu %s", g_array_index(view->outcomes, struct outcome_count, i).tasks,
                    outcome_in_words(g_array_index(view->outcomes, struct outcome_count, i).outcome));
    if (view->unsampled > 0)
        phrases_add(&line, ";", "%zu known from Slurm's accounting alone", view->unsampled);
    phrases_end(&line);
    if (view->time.from_ms > view->time.to_ms)
        return;
    time_append(out, "Time     from %Y-%m-%d %H:%M:%S", view->time.from_ms);
    time_append(out, " to %Y-%m-%d %H:%M:%S UTC\n", view->time.to_ms);
    line.label = "In all";
    if (!isnan(view->cpu_ms))
        phrases_add(&line, "", "%s of CPU time", cpu_time_text(view->cpu_ms).text);
    if (!isnan(view->wasted_cpu_hours))
        phrases_add(&line, ";", "CPUs idle for %s", cpu_time_text(view->wasted_cpu_hours * HOUR_MS).text);
    if (!isnan(view->wasted_gpu_hours))
        phrases_add(&line, ";", "GPUs idle for %s", cpu_time_text(view->wasted_gpu_hours * HOUR_MS).text);
    phrases_end(&line);
}

static void append_outliers(GString *out, const struct array_view *view)
{
    struct phrases line = {out, "Outliers", 0};
    for (guint i = 0; i < MIN(view->outliers->len, LISTED_OUTLIERS); i++) {
        const struct outlier *outlier = &g_array_index(view->outliers, struct outlier, i);
        g_autofree char *id = job_display_id(outlier->task);
        struct job_facts *facts = job_row_facts(outlier->task);
        if (outlier->figure == ARRAY_FIGURES)
            phrases_add(&line, "", "%s %s after %s", id, outcome_in_words(job_outcome(facts)),
                        duration_text(job_fact(facts, FACT_RUN_MS)).text);
        else
            phrases_add(&line, "", "%s %s %s, against a median of %s", id,
                        (const char *const[]){"took", "had a CPU use of", "needed",
                                              "used its GPUs for"}[outlier->figure],
                        figure_text(outlier->figure, outlier->value).text,
                        figure_text(outlier->figure, view->spreads[outlier->figure].median).text);
        phrases_end(&line);
    }
    if (view->outliers->len == 0)
        phrases_add(&line, "", "none");
    else if (view->outliers->len > LISTED_OUTLIERS)
        phrases_add(&line, "", "and %u more, which --json lists", view->outliers->len - LISTED_OUTLIERS);
    phrases_end(&line);
}

void array_report_append_text(GString *out, const struct array_view *view)
{
    append_heading(out, view);
    if (!isnan(view->spreads[ARRAY_RUN_MS].median)) {
        g_string_append_printf(out, "\n" REPORT_LABEL "%10s %10s %10s %10s\n", "Each", "Request", "Least",
                               "Median", "Most");
        for (enum array_figure figure = 0; figure < ARRAY_FIGURES; figure++) {
            const struct spread *spread = &view->spreads[figure];
            if (!isnan(spread->median))
                g_string_append_printf(
                    out, REPORT_LABEL "%10s %10s %10s %10s\n", figures[figure].label,
                    figure_text(figure == ARRAY_GPU_PCT ? ARRAY_BUSY_CORES : figure, spread->given).text,
                    figure_text(figure, spread->least).text, figure_text(figure, spread->median).text,
                    figure_text(figure, spread->most).text);
        }
        append_outliers(g_string_append_c(out, '\n'), view);
    }
    if (view->unjudged > 0)
        g_string_append_printf(
            out, "%zu of its tasks had too few samples and too short a time for advice on use.\n",
            view->unjudged);
    advice_append_text(out, &view->advice, view->tasks->len);
}

static void put_outlier(struct json_writer *json, const struct outlier *outlier)
{
    g_autofree char *id = job_display_id(outlier->task);
    bool has_figure = outlier->figure < ARRAY_FIGURES;
    json_open_object(json);
    json_put_string(json_key(json, "id"), id);
    json_put_string(json_key(json, "outcome"), job_outcome(job_row_facts(outlier->task)));
    json_put_string(json_key(json, "figure"), has_figure ? figures[outlier->figure].key : NULL);
    json_put_number(json_key(json, "value"),
                    has_figure ? outlier->value * figures[outlier->figure].scale : NAN);
    json_close_object(json);
}

void array_report_append_json(GString *out, const struct array_view *view)
{
    g_autoptr(JsonWriter) json = json_writer_new(out);
    json_open_object(json);
    json_put_integer(json_key(json, "array"), view->id);
    json_put_string(json_key(json, "user"),
                    ((const struct job_row *)view->tasks->pdata[0])->job->users->pdata[0]);
    json_put_integer(json_key(json, "tasks"), (int64_t)view->task_count);
    json_open_object(json_key(json, "outcomes"));
    for (guint i = 0; i < view->outcomes->len; i++)
        json_put_integer(json_key(json, g_array_index(view->outcomes, struct outcome_count, i).outcome),
                         (int64_t)g_array_index(view->outcomes, struct outcome_count, i).tasks);
    json_close_object(json);
    json_put_number(json_key(json, "cpu_seconds"), round(view->cpu_ms) / SECOND_MS);
    json_put_number(json_key(json, "wasted_cpu_hours"), view->wasted_cpu_hours);
    json_put_number(json_key(json, "wasted_gpu_hours"), view->wasted_gpu_hours);
    for (enum array_figure figure = 0; figure < ARRAY_FIGURES; figure++) {
        json_open_object(json_key(json, figures[figure].key));
        json_put_number(json_key(json, "least"), view->spreads[figure].least * figures[figure].scale);
        json_put_number(json_key(json, "median"), view->spreads[figure].median * figures[figure].scale);
        json_put_number(json_key(json, "most"), view->spreads[figure].most * figures[figure].scale);
        json_close_object(json);
    }
    json_open_array(json_key(json, "outliers"));
    for (guint i = 0; i < view->outliers->len; i++)
        put_outlier(json, &g_array_index(view->outliers, struct outlier, i));
    json_close_array(json);
    advice_put_json(json, &view->advice, view->tasks->len);
    json_close_object(json);
    g_string_append_c(out, '\n');
}

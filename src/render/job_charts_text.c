#include "render/job_parts.h"

#include "base/text.h"
#include "render/chart.h"
#include "render/phrases.h"

enum {
    CHART_LINES = 2,
    CHARTED_COMMANDS = 12
};

static double highest_of(const struct curve *curve)
{
    double highest = NAN;
    for (size_t i = 0; i < CHART_COLUMNS; i++)
        highest = fmax(highest, curve->mean[i]);
    return highest;
}

static void append_chart(GString *out, const char *label, const struct curve *curve, enum level level,
                         double peak, int lines)
{
    if (isnan(highest_of(curve)))
        return;
    /* A moment above the peak is the kernel's coarse counting, and an idle job's noise must not fill the
     * chart. */
    double highest = fmax(fmin(highest_of(curve), peak), level == LEVEL_RESIDENT_KIB ? 0 : 100);
    for (int line = 0; line < lines; line++) {
        g_string_append_printf(out, REPORT_LABEL, line == 0 ? label : "");
        chart_append_line(out, curve->mean, CHART_COLUMNS, highest, line, lines);
        if (line > 0)
            g_string_append(out, " 0\n");
        else if (level == LEVEL_RESIDENT_KIB)
            g_string_append_printf(out, " %s\n", size_text(highest * 1024).text);
        else
            g_string_append_printf(out, " %.*f %s\n", highest < 99950, highest / 100,
                                   level == LEVEL_CPU_PCT ? "cores" : "cards");
    }
}

static void append_commands(GString *out, const struct job_report *report)
{
    const struct totals *totals = &report->job->totals;
    for (guint i = 0; i < MIN(report->command_curves->len, CHARTED_COMMANDS); i++) {
        const struct command_curves *curves =
            &g_array_index(report->command_curves, struct command_curves, i);
        text_append_printable(out, g_array_index(report->commands, struct command_use, i).name);
        g_string_append_c(out, '\n');
        append_chart(out, "  CPU", &curves->cpu_pct, LEVEL_CPU_PCT, totals_peak(totals, LEVEL_CPU_PCT), 1);
        append_chart(out, "  Memory", &curves->resident_kib, LEVEL_RESIDENT_KIB,
                     totals_peak(totals, LEVEL_RESIDENT_KIB), 1);
    }
}

void job_charts_append_text(GString *out, const struct job_view *view)
{
    static const struct {
        const char *label;
        enum level level;
    } charts[] = {{"CPU", LEVEL_CPU_PCT},
                  {"Memory", LEVEL_RESIDENT_KIB},
                  {"GPU", LEVEL_GPU_PCT},
                  {"GPU SM", LEVEL_GPU_SM_PCT}};
    const struct totals *totals = &view->row->job->totals;
    if (totals->samples < 2)
        return;
    g_string_append_c(out, '\n');
    for (size_t i = 0; i < (totals_use_gpus(totals) ? G_N_ELEMENTS(charts) : 2); i++)
        append_chart(out, charts[i].label, &view->report->curves[charts[i].level], charts[i].level,
                     totals_peak(totals, charts[i].level), CHART_LINES);
    append_commands(out, view->report);
    g_string_append_printf(out, REPORT_LABEL "0%*s\n", "", CHART_COLUMNS - 1,
                           duration_text((double)(totals->end_ms - totals->start_ms)).text);
}

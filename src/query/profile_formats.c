#include "query/profile_formats.h"

#include "base/json_write.h"
#include "query/figures.h"

#include <inttypes.h>

static const struct profile_cell *cell_at(const GPtrArray *rows, guint index)
{
    return ((const struct profile_row *)rows->pdata[index])->cell;
}

static char *column_label(const struct profile *profile, const struct profile_stream *stream, bool for_awk)
{
    bool with_node = profile->has_several_nodes;
    return g_strdup_printf("%s%s(%" PRId64 "%s%s)", stream->command, for_awk ? "" : " ", stream->pid,
                           with_node ? "@" : "", with_node ? stream->node->name : "");
}

bool profile_show_matrix(struct answer *answer, const struct profile *profile, const GPtrArray *rows,
                         GError **error)
{
    struct layout *layout = &answer->layout;
    const struct field_spec *figure = g_array_index(layout->fields, struct shown_field, 0).spec;
    if (layout->fields->len != 1 || (figure->kind.type != TYPE_NUMBER && figure->kind.unit != UNIT_BYTES))
        return fail_usage(
            error, "this format has a column for each process, so name one figure, as in --fmt csv,cpu");
    g_array_set_size(layout->fields, 0);
    layout_add_field(layout, field_find(answer->request->verb->fields, "time", NULL), g_strdup("time"),
                     MODIFIER_NONE);
    for (guint s = 0; s < profile->streams->len; s++)
        layout_add_field(layout, figure,
                         column_label(profile, profile->streams->pdata[s], layout->format == FORMAT_AWK),
                         MODIFIER_NONE);
    layout->is_matrix = true;

    answer_begin(answer);
    g_autofree char *title =
        g_strdup_printf("%s of job %s", figure->help, options_text(answer->request->options, "job"));
    answer_section(answer, &(struct table_section){.title = title});
    for (guint first = 0, end = 0; first < rows->len; first = end) {
        answer->values[0] = value_of_integer(cell_at(rows, first)->row_ms);
        for (guint s = 0; s < profile->streams->len; s++)
            answer->values[s + 1] = (struct value){.state = VALUE_BLANK};
        for (; end < rows->len && cell_at(rows, end)->row_ms == cell_at(rows, first)->row_ms; end++)
            answer->values[cell_at(rows, end)->stream->index + 1] =
                answer_value(answer, figure, rows->pdata[end]);
        answer->request->sink->row(answer->request->sink->context, answer->values);
    }
    answer_end(answer);
    return true;
}

static void put_point(struct json_writer *json, const struct answer *answer, const struct profile *profile,
                      const struct profile_cell *cell)
{
    static const struct {
        const char *key;
        enum level level;
        enum rounding rounding;
    } figures[] = {
        {"cpu", LEVEL_CPU_PCT, ROUND_NEAREST},      {"mem", LEVEL_VIRTUAL_KIB, ROUND_DOWN},
        {"res", LEVEL_RESIDENT_KIB, ROUND_NEAREST}, {"gpu", LEVEL_GPU_PCT, ROUND_NEAREST},
        {"gpumem", LEVEL_GPU_KIB, ROUND_DOWN},
    };
    json_open_object(json);
    json_put_string(json_key(json, "command"), cell->stream->command);
    if (profile->has_several_nodes)
        json_put_string(json_key(json, "host"), cell->stream->node->name);
    json_put_integer(json_key(json, "pid"), cell->stream->pid);
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++) {
        double value = level_in_field_unit(figures[i].level, cell->level[figures[i].level]);
        bool is_zeroed = (isnan(value) && answer->layout.dialect->unknown_is_zero) ||
                         (figures[i].rounding == ROUND_DOWN && answer->layout.controls & CONTROL_NO_MEMORY);
        json_put_number(json_key(json, figures[i].key),
                        is_zeroed ? 0 : value_round(value, figures[i].rounding));
    }
    json_put_integer(json_key(json, "nproc"), cell->processes);
    json_close_object(json);
}

void profile_show_points(const struct answer *answer, const struct profile *profile, const GPtrArray *rows,
                         int64_t job)
{
    g_autoptr(GString) out = g_string_new(NULL);
    g_autoptr(JsonWriter) json = json_writer_new(out);
    json_open_array(json);
    for (guint first = 0, end = 0; first < rows->len; first = end) {
        g_autoptr(GString) time = g_string_new(NULL);
        layout_append_time(time, &answer->layout, 0, cell_at(rows, first)->row_ms);
        json_open_object(json);
        json_put_string(json_key(json, "time"), time->str);
        json_put_integer(json_key(json, "job"), job);
        json_open_array(json_key(json, "points"));
        for (; end < rows->len && cell_at(rows, end)->row_ms == cell_at(rows, first)->row_ms; end++)
            put_point(json, answer, profile, cell_at(rows, end));
        json_close_array(json);
        json_close_object(json);
    }
    json_close_array(json);
    g_string_append_c(out, '\n');
    answer->request->sink->text(answer->request->sink->context, out->str);
}

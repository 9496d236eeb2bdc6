/* --json, and sonalyze's json and native. */
#include "base/times.h"
#include "render/cell.h"
#include "render/format.h"

static void begin(struct table_writer *writer)
{
    if (writer->layout->controls & CONTROL_LINES)
        return;
    writer->json = json_writer_new(writer->out);
    json_open_array(writer->json);
}

static void end(struct table_writer *writer)
{
    if (writer->layout->controls & CONTROL_LINES)
        return;
    json_close_array(writer->json);
    g_clear_pointer(&writer->json, json_writer_free);
    g_string_append_c(writer->out, '\n');
}

static void begin_section(struct table_writer *writer, const struct table_section *section)
{
    if (section->is_stream && writer->sections > 1 && writer->layout->format != FORMAT_TYPED_JSON) {
        end(writer);
        begin(writer);
    }
    writer->has_records_open = section->system && writer->layout->format != FORMAT_TYPED_JSON;
    if (!writer->has_records_open)
        return;
    json_open_object(writer->json);
    json_open_object(json_key(writer->json, "system"));
    for (const char *const *pair = section->system; *pair; pair += 2)
        json_put_string(json_key(writer->json, pair[0]), pair[1]);
    json_close_object(writer->json);
    json_open_array(json_key(writer->json, "records"));
}

static void put_gpus(struct json_writer *json, int64_t set)
{
    if (set < 0) {
        json_put_string(json, "unknown");
        return;
    }
    json_open_array(json);
    for (; set; set &= set - 1)
        json_put_integer(json, __builtin_ctzll((uint64_t)set));
    json_close_array(json);
}

static void put_typed(struct table_writer *writer, guint index, const struct value *value)
{
    const struct shown_field *field = writer_field(writer, index);
    enum value_type type = field->spec->kind.type;
    bool is_native = writer->layout->format == FORMAT_NATIVE_JSON;
    bool is_whole_time = type == TYPE_TIME && !(field->spec->traits & (FIELD_DATE | FIELD_CLOCK));
    if (value->state != VALUE_KNOWN)
        json_put_null(writer->json);
    else if (type == TYPE_INTEGER)
        json_put_integer(writer->json, value->integer);
    else if (type == TYPE_NUMBER)
        json_put_number(writer->json, value->number);
    else if (type == TYPE_BOOLEAN)
        json_put_boolean(writer->json, value->integer);
    else if (type == TYPE_DURATION ||
             (type == TYPE_TIME && (is_native || field->modifier == MODIFIER_SECONDS)))
        json_put_number(writer->json, (double)value->integer / SECOND_MS);
    else if (is_whole_time)
        json_put_time(writer->json, value->integer);
    else if (type == TYPE_GPUS && !is_native)
        put_gpus(writer->json, value->integer);
    else if (field->spec->traits & FIELD_HOST_LIST && !is_native)
        json_put_strings(writer->json, value->names);
    else
        json_put_string(writer->json, writer_cell(writer, index, value));
}

static void add_row(struct table_writer *writer, const struct value *values)
{
    const struct layout *layout = writer->layout;
    bool all_strings = layout->format == FORMAT_STRING_JSON;
    if (layout->controls & CONTROL_LINES)
        writer->json = json_writer_new(writer->out);
    json_open_object(writer->json);
    for (guint i = 0; i < layout->fields->len; i++) {
        const struct shown_field *field = writer_field(writer, i);
        if (layout->controls & CONTROL_NO_DEFAULTS &&
            cell_is_default(field, writer_cell(writer, i, &values[i])))
            continue;
        json_key(writer->json, field->label);
        if (!all_strings) {
            put_typed(writer, i, &values[i]);
            continue;
        }
        writer_cell(writer, i, &values[i]);
        for (char *at = writer->cell->str; *at; at++)
            if (g_ascii_iscntrl(*at))
                *at = ' ';
        json_put_string(writer->json, writer->cell->str);
    }
    if (layout->tag)
        json_put_string(json_key(writer->json, "tag"), layout->tag);
    json_close_object(writer->json);
    if (layout->controls & CONTROL_LINES) {
        g_clear_pointer(&writer->json, json_writer_free);
        g_string_append_c(writer->out, '\n');
    }
}

static void end_section(struct table_writer *writer)
{
    if (!writer->has_records_open)
        return;
    json_close_array(writer->json);
    json_close_object(writer->json);
}

const struct format format_json = {begin, begin_section, add_row, end_section, end};

#include "render/cell.h"

#include "base/hostlist.h"
#include "base/text.h"
#include "base/times.h"

#include <inttypes.h>

static bool append_modified(GString *out, const struct shown_field *field, const struct value *value,
                            bool in_table)
{
    enum {
        SHORT_TEXT_BYTES = 30
    };
    enum value_type type = field->spec->kind.type;
    if (field->modifier == MODIFIER_SECONDS && (type == TYPE_TIME || type == TYPE_DURATION)) {
        bool rounds_up = type == TYPE_DURATION && value->integer % SECOND_MS >= SECOND_MS / 2;
        g_string_append_printf(out, "%" PRId64, value->integer / SECOND_MS + rounds_up);
    } else if (field->modifier == MODIFIER_ISO && type == TYPE_TIME) {
        time_append_iso(out, time_floor(value->integer, SECOND_MS));
    } else if (type == TYPE_TEXT && (field->modifier == MODIFIER_FIRST_30 ||
                                     (in_table && field->spec->traits & FIELD_SHORT_TEXT))) {
        size_t length = strnlen(value->text, SHORT_TEXT_BYTES);
        while (length > 0 && ((unsigned char)value->text[length] & 0xc0) == 0x80)
            length--;
        g_string_append_len(out, value->text, (gssize)length);
    } else {
        return false;
    }
    return true;
}

static bool append_for_table(GString *out, const struct layout *layout, const struct field_spec *spec,
                             const struct value *value)
{
    bool scales = layout->dialect->scales_tables;
    if (spec->kind.type == TYPE_DURATION && scales) {
        duration_append(out, value->integer);
    } else if (spec->kind.type == TYPE_DURATION) {
        int64_t minutes = (value->integer + MINUTE_MS / 2) / MINUTE_MS;
        g_string_append_printf(out, "%2" PRId64 "d%2dh%2dm", minutes / 1440, (int)(minutes / 60 % 24),
                               (int)(minutes % 60));
    } else if (scales && spec->kind.type == TYPE_NUMBER && spec->kind.unit == UNIT_GIB) {
        text_append_size(out, value->number * unit_scale(UNIT_GIB));
    } else if (scales && spec->kind.type == TYPE_INTEGER && spec->kind.unit == UNIT_KIB) {
        text_append_size(out, (double)value->integer * unit_scale(UNIT_KIB));
    } else if (scales && spec->kind.type == TYPE_INTEGER && spec->kind.unit == UNIT_SECONDS) {
        duration_append(out, CLAMP(value->integer, 0, TIME_MAX_MS) * SECOND_MS);
    } else if (scales && spec->kind.type == TYPE_INTEGER && spec->kind.unit == UNIT_BYTES) {
        text_append_size(out, (double)value->integer);
    } else if (scales && spec->traits & FIELD_TIME_SPAN) {
        duration_append(out, llround(fmin(value->number * SECOND_MS, TIME_MAX_MS)));
    } else if (spec->traits & FIELD_SHORT_HOSTS) {
        g_autofree char *hosts = hostlist_compress(value->names, true);
        g_string_append(out, hosts);
    } else {
        return false;
    }
    return true;
}

void cell_append(GString *out, const struct layout *layout, const struct shown_field *field,
                 const struct value *value)
{
    const struct field_spec *spec = field->spec;
    bool in_table = layout->format == FORMAT_FIXED;
    if (value->state != VALUE_KNOWN) {
        bool as_sonalyze = layout->dialect->unknown_is_zero;
        if (value->state == VALUE_UNKNOWN && (in_table || as_sonalyze))
            g_string_append(out, !as_sonalyze ? "-" : spec->traits & FIELD_ISO ? "Unknown" : "?");
        return;
    }
    if (append_modified(out, field, value, in_table) ||
        (in_table && append_for_table(out, layout, spec, value)))
        return;
    if (spec->kind.type == TYPE_TIME)
        layout_append_time(out, layout, spec->traits, value->integer);
    else
        value_append(out, spec->kind, value);
}

bool cell_is_default(const struct shown_field *field, const char *text)
{
    enum value_type type = field->spec->kind.type;
    if (type == TYPE_GPUS)
        return !*text || strcmp(text, "none") == 0;
    return !*text || (type != TYPE_TEXT && type != TYPE_HOSTS && words_contain("0 no 0d0h0m", text));
}

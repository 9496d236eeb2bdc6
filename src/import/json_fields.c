#include "import/json_fields.h"

#include "import/log_context.h"

static bool read_number(const struct json *value, const struct json_field *field, int64_t *number)
{
    switch (field->form) {
    case FIELD_DECIMAL:
        return json_micro(value, number) && *number >= 0;
    case FIELD_BOOLEAN:
        *number = json_is_true(value);
        return value->type == JSON_BOOLEAN;
    case FIELD_TIME:
        *number = UNKNOWN;
        return json_string(value) && (!*value->text || sonar_time_parse(cursor_of(value->text), number));
    default:
        break;
    }
    if (!json_integer(value, number) || (*number < 0 && field->form != FIELD_SIGNED))
        return false;
    if (field->form == FIELD_EXTENDED && (*number -= 2) < 0) {
        *number = UNKNOWN;
        return true;
    }
    return !__builtin_add_overflow(*number, field->form == FIELD_LESS_ONE, number) &&
           !__builtin_mul_overflow(*number, field->scale ? field->scale : 1, number);
}

bool json_fields_copy(const struct json *object, const struct json_field *fields, struct record *record,
                      GError **error)
{
    if (object && object->type != JSON_OBJECT)
        return fail(error, "expected a JSON object");
    for (const struct json_field *field = fields; field->key; field++) {
        const struct json *value = json_member(object, field->key);
        int64_t number = field->when_absent;
        if (value && (field->form == FIELD_TEXT ? !json_string(value) : !read_number(value, field, &number)))
            return fail(error, "'%s' has a value that is not valid", field->key);
        if (field->form != FIELD_TEXT)
            record_set(record, field->metric, number);
        else if (value && value->length > 0)
            record_set_text(record, field->metric, value->text);
    }
    return true;
}

int64_t record_number(const struct record *record, enum metric metric)
{
    for (size_t i = 0; i < record->count; i++)
        if (record->fields[i].metric == metric)
            return record->fields[i].number;
    return UNKNOWN;
}

#include "query/answer.h"

const struct option_spec answer_options[] = {
    {"fmt", NULL, OPTION_TEXT, "WORD,...", "Fields and format; --fmt help lists them"},
    {"json", NULL, OPTION_FLAG, NULL, "Print JSON with real numbers and nulls"},
    {"q", "query", OPTION_TEXT, "EXPR", "Only rows for which this holds"},
    {"sort", NULL, OPTION_LIST, "[-]FIELD,...", "Sort by these fields; - is descending"},
    {0},
};

struct sort_key {
    const struct field_spec *field;
    bool descending;
};

struct value answer_value(const struct answer *answer, const struct field_spec *field, void *row)
{
    struct value value = field->get(row, field->argument);
    enum value_type type = field->kind.type;
    if (value.state == VALUE_UNKNOWN && answer->request->dialect->unknown_is_zero && type != TYPE_HOSTS &&
        !(field->traits & (FIELD_ISO | FIELD_OF_SCHEDULER)))
        return (struct value){.state = VALUE_KNOWN, .text = ""};
    return value;
}

static bool find_for_condition(void *context, const char *name, struct expr_field *found, GError **error)
{
    struct answer *answer = context;
    const struct field_spec *field = field_find(answer->fields, name, error);
    if (!field)
        return false;
    answer->traits |= field->traits;
    *found = (struct expr_field){field, field->kind};
    return true;
}

static struct value get_for_condition(void *answer, const void *field, void *row)
{
    return answer_value(answer, field, row);
}

static bool parse_sort_keys(struct answer *answer, const GPtrArray *words, GError **error)
{
    for (guint i = 0; words && i < words->len; i++) {
        const char *word = words->pdata[i];
        struct sort_key key = {.descending = *word == '-'};
        key.field = field_find(answer->fields, word + (*word == '-' || *word == '+'), error);
        if (!key.field)
            return false;
        answer->traits |= key.field->traits;
        g_array_append_val(answer->sort_keys, key);
    }
    return true;
}

bool answer_prepare(struct answer *answer, const struct request *request, GError **error)
{
    return answer_prepare_fields(answer, request, request->verb->fields, error);
}

bool answer_streams(const struct answer *answer)
{
    return answer->sort_keys->len == 0;
}

bool answer_prepare_fields(struct answer *answer, const struct request *request,
                           const struct field_set *fields, GError **error)
{
    const struct options *options = request->options;
    *answer = (struct answer){.request = request,
                              .fields = fields,
                              .sort_keys = g_array_new(FALSE, FALSE, sizeof(struct sort_key))};
    if (!layout_parse(&answer->layout, fields, options_text(options, "fmt"), options_flag(options, "json"),
                      request->dialect, error) ||
        !parse_sort_keys(answer, options_list(options, "sort"), error))
        return false;
    if (answer->layout.format == FORMAT_HTML && request->verb != &verb_profile)
        return fail_usage(error, "only profile can be printed as html");
    for (guint i = 0; i < answer->layout.fields->len; i++)
        answer->traits |= g_array_index(answer->layout.fields, struct shown_field, i).spec->traits;

    const char *condition = options_text(options, "q");
    struct expr_scope scope = {answer, find_for_condition, get_for_condition, request->now_ms};
    if (condition && !(answer->condition = expr_compile(condition, &scope, error))) {
        g_prefix_error(error, "-q: ");
        return false;
    }
    return true;
}

void answer_clear(struct answer *answer)
{
    layout_clear(&answer->layout);
    g_clear_pointer(&answer->condition, expr_free);
    g_clear_pointer(&answer->sort_keys, g_array_unref);
    g_clear_pointer(&answer->values, g_free);
}

bool answer_takes(const struct answer *answer, void *row)
{
    return !answer->condition || expr_test(answer->condition, row) == TRUTH_YES;
}

static gint compare_rows(gconstpointer a, gconstpointer b, gpointer context)
{
    const struct answer *answer = context;
    for (guint i = 0; i < answer->sort_keys->len; i++) {
        const struct sort_key *key = &g_array_index(answer->sort_keys, struct sort_key, i);
        struct value left = answer_value(answer, key->field, *(void *const *)a);
        struct value right = answer_value(answer, key->field, *(void *const *)b);
        int order = value_compare(key->field->kind.type, &left, &right);
        if (order)
            return key->descending ? -order : order;
    }
    return 0;
}

void answer_sort(const struct answer *answer, GPtrArray *rows)
{
    if (answer->sort_keys->len > 0)
        g_ptr_array_sort_with_data(rows, compare_rows, (gpointer)answer);
}

void answer_drop_gpu_fields(struct answer *answer)
{
    struct layout *layout = &answer->layout;
    if (!layout->has_default_fields || layout->format != FORMAT_FIXED || !layout->dialect->scales_tables)
        return;
    for (guint i = layout->fields->len; i-- > 0;)
        if (g_array_index(layout->fields, struct shown_field, i).spec->traits & FIELD_OF_GPUS)
            g_array_remove_index(layout->fields, i);
}

void answer_begin(struct answer *answer)
{
    const struct sink *sink = answer->request->sink;
    answer->values = g_renew(struct value, answer->values, answer->layout.fields->len);
    sink->begin(sink->context, &answer->layout);
}

void answer_section(const struct answer *answer, const struct table_section *section)
{
    const struct sink *sink = answer->request->sink;
    sink->section(sink->context, section ? section : &(struct table_section){0});
}

void answer_row(const struct answer *answer, void *row)
{
    const GArray *fields = answer->layout.fields;
    for (guint i = 0; i < fields->len; i++)
        answer->values[i] = answer_value(answer, g_array_index(fields, struct shown_field, i).spec, row);
    answer->request->sink->row(answer->request->sink->context, answer->values);
}

void answer_end(const struct answer *answer)
{
    answer->request->sink->end(answer->request->sink->context);
}

guint answer_rows(const struct answer *answer, const GArray *rows)
{
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    size_t size = g_array_get_element_size((GArray *)rows);
    for (guint i = 0; i < rows->len; i++)
        if (answer_takes(answer, rows->data + i * size))
            g_ptr_array_add(shown, rows->data + i * size);
    answer_sort(answer, shown);
    for (guint i = 0; i < shown->len; i++)
        answer_row(answer, shown->pdata[i]);
    return shown->len;
}

void answer_table(struct answer *answer, const GPtrArray *rows)
{
    answer_begin(answer);
    answer_section(answer, NULL);
    for (guint i = 0; i < rows->len; i++)
        answer_row(answer, rows->pdata[i]);
    answer_end(answer);
}

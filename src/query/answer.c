#include "query/answer.h"

const struct option_spec answer_options[] = {
    {"fmt", NULL, OPTION_TEXT, "WORD,...", "Fields and format; --fmt help lists them"},
    {"json", NULL, OPTION_FLAG, NULL, "Print JSON with real numbers and nulls"},
    {"q", "query", OPTION_TEXT, "EXPR", "Only rows for which this holds"},
    {"sort", NULL, OPTION_LIST, "[-]FIELD,...", "Sort by these fields; - is descending"},
    {"offset", NULL, OPTION_NATURAL, "N", "Leave out the first N rows"},
    {"limit", NULL, OPTION_NATURAL, "N", "Show at most N rows"},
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
    struct layout *layout = &answer->layout;
    if (fields->facts_default && answer->traits & FIELD_OF_FACTS && layout->has_default_fields &&
        request->dialect->shows_resident_by_default) {
        g_autofree char *both = g_strconcat(fields->json_default, ",outcome,req,eff,wasted,findings", NULL);
        answer->is_about_facts = true;
        layout_set_fields(layout, fields, layout->format == FORMAT_TYPED_JSON ? both : fields->facts_default);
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

guint answer_list(struct answer *answer, const GArray *rows)
{
    answer_begin(answer);
    answer_section(answer, NULL);
    guint shown = answer_rows(answer, rows);
    answer_end(answer);
    return shown;
}

void answer_table(struct answer *answer, const GPtrArray *rows)
{
    answer_begin(answer);
    answer_section(answer, NULL);
    for (guint i = 0; i < rows->len; i++)
        answer_row(answer, rows->pdata[i]);
    answer_end(answer);
}

/* A row's value for one sort key, with a copy of whatever it borrowed from the row. */
struct keyed_index {
    struct value value;
    guint index;
};

static gint compare_keyed(gconstpointer a, gconstpointer b, gpointer context)
{
    const struct sort_key *key = context;
    int order = value_compare(key->field->kind.type, &((const struct keyed_index *)a)->value,
                              &((const struct keyed_index *)b)->value);
    return key->descending ? -order : order;
}

static void sort_by_key(const struct answer *answer, const struct sort_key *key, GArray *indexes,
                        const struct row_source *source)
{
    g_autoptr(GArray) keyed = g_array_sized_new(FALSE, FALSE, sizeof(struct keyed_index), indexes->len);
    GStringChunk *texts = g_string_chunk_new(4096);
    g_autoptr(GPtrArray) lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    for (guint i = 0; i < indexes->len; i++) {
        struct keyed_index entry = {.index = g_array_index(indexes, guint, i)};
        void *row = source->open(source->context, entry.index);
        entry.value = answer_value(answer, key->field, row);
        if (entry.value.text)
            entry.value.text = g_string_chunk_insert_const(texts, entry.value.text);
        if (entry.value.names)
            g_ptr_array_add(lists, g_ptr_array_ref((GPtrArray *)entry.value.names));
        source->close(row);
        g_array_append_val(keyed, entry);
    }
    g_array_sort_with_data(keyed, compare_keyed, (gpointer)key);
    for (guint i = 0; i < indexes->len; i++)
        g_array_index(indexes, guint, i) = g_array_index(keyed, struct keyed_index, i).index;
    g_string_chunk_free(texts);
}

void answer_table_of(struct answer *answer, GArray *indexes, const struct row_source *source)
{
    /* The sort is stable, so the first key, which comes last, counts most. */
    for (guint k = answer->sort_keys->len; k-- > 0;)
        sort_by_key(answer, &g_array_index(answer->sort_keys, struct sort_key, k), indexes, source);
    answer_begin(answer);
    answer_section(answer, NULL);
    for (guint i = 0; i < indexes->len; i++) {
        void *row = source->open(source->context, g_array_index(indexes, guint, i));
        answer_row(answer, row);
        source->close(row);
    }
    answer_end(answer);
}

#include "query/layout.h"

#include "base/times.h"

static const struct {
    const char *word;
    enum output_format format;
    unsigned controls;
} control_words[] = {
    {"fixed", FORMAT_FIXED, 0},
    {"csv", FORMAT_CSV, 0},
    {"csvnamed", FORMAT_CSV_NAMED, 0},
    {"json", FORMAT_STRING_JSON, 0},
    {"awk", FORMAT_AWK, 0},
    {"native", FORMAT_NATIVE_JSON, 0},
    {"html", FORMAT_HTML, 0},
    {"header", FORMAT_NOT_NAMED, CONTROL_HEADER},
    {"noheader", FORMAT_NOT_NAMED, CONTROL_NO_HEADER},
    {"nodefaults", FORMAT_NOT_NAMED, CONTROL_NO_DEFAULTS},
    {"separator", FORMAT_NOT_NAMED, CONTROL_SEPARATOR},
    {"nomemory", FORMAT_NOT_NAMED, CONTROL_NO_MEMORY},
};

static const char *const modifier_words[] = {
    [MODIFIER_SECONDS] = "sec",
    [MODIFIER_ISO] = "iso",
    [MODIFIER_FIRST_30] = "m30",
};

static void shown_field_clear(gpointer data)
{
    g_free(((struct shown_field *)data)->label);
}

void layout_add_field(struct layout *layout, const struct field_spec *spec, char *label,
                      enum modifier modifier)
{
    struct shown_field field = {.spec = spec, .modifier = modifier};
    field.label = label;
    g_array_append_val(layout->fields, field);
}

static bool take_control(struct layout *layout, const char *word)
{
    if (g_str_has_prefix(word, "tag:")) {
        g_free(layout->tag);
        layout->tag = g_strdup(word + strlen("tag:"));
        return true;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(control_words); i++) {
        if (strcmp(word, control_words[i].word) == 0) {
            layout->format = MIN(layout->format, control_words[i].format);
            layout->controls |= control_words[i].controls;
            return true;
        }
    }
    return false;
}

static bool add_words(struct layout *layout, const struct field_set *set, const char *words, GError **error);

static bool add_word(struct layout *layout, const struct field_set *set, const char *word, GError **error)
{
    g_autofree char *name = g_strndup(word, strcspn(word, "/"));
    const char *alias = field_alias_words(set, name);
    if (alias)
        return add_words(layout, set, alias, error);
    const struct field_spec *spec = field_find(set, name, error);
    if (!spec)
        return false;
    const char *suffix = strchr(word, '/');
    enum modifier modifier = MODIFIER_NONE;
    for (enum modifier known = MODIFIER_SECONDS; suffix && known <= MODIFIER_FIRST_30; known++)
        modifier = strcmp(suffix + 1, modifier_words[known]) == 0 ? known : modifier;
    if (suffix && !modifier)
        return fail_usage(error, "'%s' does not end in /sec, /iso or /m30", word);
    layout_add_field(layout, spec, g_strdup(word), modifier);
    return true;
}

static bool add_words(struct layout *layout, const struct field_set *set, const char *words, GError **error)
{
    g_auto(GStrv) list = g_strsplit(words, ",", -1);
    for (char **word = list; *word; word++)
        if (*g_strstrip(*word) && !take_control(layout, *word) && !add_word(layout, set, *word, error))
            return false;
    return true;
}

void layout_set_fields(struct layout *layout, const struct field_set *set, const char *words)
{
    g_array_set_size(layout->fields, 0);
    if (!add_words(layout, set, words, NULL))
        g_assert_not_reached();
}

bool layout_parse(struct layout *layout, const struct field_set *set, const char *words, bool json,
                  const struct dialect *dialect, GError **error)
{
    *layout = (struct layout){
        .dialect = dialect,
        .format = json ? FORMAT_TYPED_JSON : FORMAT_NOT_NAMED,
        .fields = g_array_new(FALSE, FALSE, sizeof(struct shown_field)),
        .time_step_ms = MINUTE_MS,
    };
    g_array_set_clear_func(layout->fields, shown_field_clear);
    if (words && !add_words(layout, set, words, error))
        return false;
    if (layout->format == FORMAT_NOT_NAMED)
        layout->format = set->is_csv_by_default ? FORMAT_CSV : FORMAT_FIXED;
    layout->has_default_fields = layout->fields->len == 0;
    const char *defaults = json                                 ? set->json_default
                           : dialect->shows_resident_by_default ? set->own_default
                                                                : NULL;
    if (layout->has_default_fields)
        layout_set_fields(layout, set, defaults ? defaults : "default");
    return true;
}

void layout_clear(struct layout *layout)
{
    g_clear_pointer(&layout->fields, g_array_unref);
    g_clear_pointer(&layout->tag, g_free);
}

bool layout_has_header(const struct layout *layout)
{
    if (layout->controls & CONTROL_NO_HEADER)
        return false;
    if (layout->is_matrix)
        return layout->format != FORMAT_AWK || layout->controls & CONTROL_HEADER;
    bool is_csv = layout->format == FORMAT_CSV || layout->format == FORMAT_CSV_NAMED;
    return layout->format == FORMAT_FIXED || (is_csv && layout->controls & CONTROL_HEADER);
}

void layout_tell_times_apart(struct layout *layout, int64_t earlier_ms, int64_t later_ms)
{
    if (earlier_ms != later_ms && earlier_ms / MINUTE_MS == later_ms / MINUTE_MS)
        layout->time_step_ms =
            MIN(layout->time_step_ms, earlier_ms / SECOND_MS == later_ms / SECOND_MS ? 1 : SECOND_MS);
}

void layout_append_time(GString *out, const struct layout *layout, unsigned traits, int64_t time_ms)
{
    if (traits & FIELD_ISO) {
        time_append_iso(out, time_floor(time_ms, SECOND_MS));
        return;
    }
    if (!(traits & FIELD_CLOCK))
        time_append(out, traits & FIELD_DATE ? "%Y-%m-%d" : "%Y-%m-%d ", time_ms);
    if (traits & FIELD_DATE)
        return;
    time_append(out, layout->time_step_ms < MINUTE_MS ? "%H:%M:%S" : "%H:%M", time_ms);
    if (layout->time_step_ms < SECOND_MS)
        g_string_append_printf(out, ".%03d", (int)(time_ms % SECOND_MS));
}

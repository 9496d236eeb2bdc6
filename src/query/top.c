/* jobsight top: a character for each core at each sample. */
#include "base/text.h"
#include "query/listing.h"

struct top_row {
    const char *host;
    int64_t time_ms;
    const char *cores;
};

static struct value get_fact(void *data, int fact)
{
    const struct top_row *row = data;
    return fact == 0 ? value_of_integer(row->time_ms) : value_of_text(fact == 1 ? row->host : row->cores);
}

static const struct field_spec fields[] = {
    {"time Timestamp", KIND_TIME, get_fact, 0, 0, "The sample's time"},
    {"host Hostname", KIND_TEXT, get_fact, 1, 0, "The node"},
    {"cores Cores", KIND_TEXT, get_fact, 2, 0,
     "O for a core that was busy a quarter of the time, o a tenth, else ."},
    {0},
};

struct core_walk {
    struct answer *answer;
    bool is_table;
    const char *host;
    int64_t time_ms, time_before_ms;
    GArray *busy_ms, *busy_before_ms;
    GString *text;
    GArray *rows; /* that wait to be sorted */
    GStringChunk *texts;
    size_t shown;
};

static void show(struct core_walk *walk, struct top_row *row)
{
    if (walk->is_table && answer_streams(walk->answer)) {
        answer_row(walk->answer, row);
    } else if (walk->is_table) {
        row->cores = g_string_chunk_insert(walk->texts, row->cores);
        g_array_append_vals(walk->rows, row, 1);
    } else {
        layout_append_time(g_string_append(walk->text, "  "), &walk->answer->layout, 0, row->time_ms);
        g_string_append_c(g_string_append(g_string_append_c(walk->text, ' '), row->cores), '\n');
    }
    walk->shown++;
}

static void end_reading(struct core_walk *walk)
{
    guint count = walk->busy_ms->len;
    g_autofree char *cores = g_strnfill(count, '.');
    /* Counters that went back, or a change in their number, mean a reboot. */
    bool follows = count > 0 && count == walk->busy_before_ms->len;
    for (guint i = 0; follows && i < count; i++) {
        double gain_ms = (double)g_array_index(walk->busy_ms, int64_t, i) -
                         (double)g_array_index(walk->busy_before_ms, int64_t, i);
        double share = gain_ms / (double)(walk->time_ms - walk->time_before_ms);
        follows = share >= 0;
        cores[i] = (char)(share >= 0.25 ? 'O' : share >= 0.10 ? 'o' : '.');
    }
    struct top_row row = {walk->host, walk->time_ms, cores};
    if (follows && answer_takes(walk->answer, &row))
        show(walk, &row);
    GArray *spare = walk->busy_before_ms;
    walk->busy_before_ms = walk->busy_ms;
    walk->busy_ms = g_array_set_size(spare, 0);
    walk->time_before_ms = walk->time_ms;
}

static bool add_core(void *context, const struct record_ref *record)
{
    struct core_walk *walk = context;
    if (!walk->host && !walk->is_table) {
        text_append_printable(g_string_append(walk->text, "HOST: "), record->node->name);
        g_string_append_c(walk->text, '\n');
    }
    if (walk->host && record->time_ms != walk->time_ms)
        end_reading(walk);
    walk->host = record->node->name;
    walk->time_ms = record->time_ms;
    g_array_append_vals(walk->busy_ms, &(int64_t){ref_number(record, METRIC_CPU_MS)}, 1);
    return true;
}

static bool run_top(const struct request *request, GError **error)
{
    const struct options *options = request->options;
    g_auto(Answer) answer = {0};
    g_auto(Selection) selection = {0};
    if (!answer_prepare(&answer, request, error) ||
        !selection_parse(&selection, request, &(struct selection_defaults){0}, error) ||
        !selection_open(&selection, NEED_NODE_SAMPLES, error))
        return false;
    g_autoptr(GArray) busy = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(GArray) busy_before = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct top_row));
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GStringChunk) texts = g_string_chunk_new(4096);
    struct core_walk walk = {.answer = &answer,
                             .busy_ms = busy,
                             .busy_before_ms = busy_before,
                             .text = text,
                             .rows = rows,
                             .texts = texts};
    walk.is_table = options_has(options, "fmt") || options_flag(options, "json") || !answer_streams(&answer);
    if (walk.is_table) {
        answer_begin(&answer);
        answer_section(&answer, NULL);
    }
    for (guint i = 0; i < selection.analysis->nodes->len; i++) {
        const struct node *node = selection.analysis->nodes->pdata[i];
        if (!filter_takes_node(&selection.filter, node))
            continue;
        walk.host = NULL;
        g_array_set_size(walk.busy_before_ms, 0);
        records_walk(selection.analysis, node, TOPIC_SAMPLES, KIND_CORE_SAMPLE, selection.window, add_core,
                     &walk);
        end_reading(&walk);
        if (text->len > 0)
            request->sink->text(request->sink->context, text->str);
        g_string_truncate(text, 0);
    }
    if (walk.is_table) {
        answer_rows(&answer, rows);
        answer_end(&answer);
    }
    if (walk.shown == 0)
        warn_empty(&selection, "readings of cores");
    return true;
}

const struct verb verb_top = {
    .name = "top",
    .operands = "[LOG...]",
    .summary = "Show how busy each core was, over time",
    .options = listing_options,
    .fields =
        &(const struct field_set){
            .fields = fields, .aliases = (const struct field_alias[]){{"default", "host,time,cores"}, {0}}},
    .privacy = PRIVACY_MACHINE,
    .run = run_top,
};

#include "query/listing.h"

#include "base/order.h"

const struct option_spec *const listing_options[] = {window_options, answer_options, source_options,
                                                     common_options, NULL};

struct value get_record_time(void *row, int unused)
{
    (void)unused;
    return value_of_integer(((const struct record_ref *)row)->time_ms);
}

struct value get_record_host(void *row, int unused)
{
    (void)unused;
    return value_of_text(((const struct record_ref *)row)->node->name);
}

struct value get_record_text(void *row, int metric)
{
    return value_of_text(ref_text(row, (enum metric)metric));
}

struct value get_record_integer(void *row, int metric)
{
    return value_of_integer(ref_number(row, (enum metric)metric));
}

struct value get_record_micro(void *row, int metric)
{
    int64_t number = ref_number(row, (enum metric)metric);
    return value_of_number(number == UNKNOWN ? NAN : (double)number / MICRO);
}

struct value get_record_thousands(void *row, int metric)
{
    int64_t number = ref_number(row, (enum metric)metric);
    return value_of_integer(number == UNKNOWN ? UNKNOWN : number / 1000);
}

/* Shows a stream of records, holding them back only if they must be sorted. */
struct record_output {
    const struct answer *answer;
    bool holds;
    GArray *held;
    size_t shown;
};

static void let_go(gpointer record)
{
    block_free(((struct record_ref *)record)->block);
}

static void record_output_begin(struct record_output *output, struct answer *answer, bool by_time)
{
    *output = (struct record_output){answer, by_time || !answer_streams(answer),
                                     g_array_new(FALSE, FALSE, sizeof(struct record_ref)), 0};
    g_array_set_clear_func(output->held, let_go);
    answer_begin(answer);
    answer_section(answer, NULL);
}

static void record_output_add(struct record_output *output, const struct record_ref *record)
{
    if (!answer_takes(output->answer, (void *)record))
        return;
    output->shown++;
    if (!output->holds) {
        answer_row(output->answer, (void *)record);
        return;
    }
    block_keep(record->block);
    g_array_append_vals(output->held, record, 1);
}

static gint compare_times(gconstpointer a, gconstpointer b)
{
    return ORDER(((const struct record_ref *)a)->time_ms, ((const struct record_ref *)b)->time_ms);
}

static void record_output_end(struct record_output *output, bool by_time)
{
    if (by_time)
        g_array_sort(output->held, compare_times);
    answer_rows(output->answer, output->held);
    answer_end(output->answer);
    g_clear_pointer(&output->held, g_array_unref);
}

struct listing_walk {
    const struct listing *listing;
    const struct selection *selection;
    struct record_output output;
    GArray *latest;
    GHashTable *places; /* in that array, plus one */
};

static bool add_record(void *context, const struct record_ref *record)
{
    struct listing_walk *walk = context;
    if (walk->listing->takes && !walk->listing->takes(walk->selection, record))
        return true;
    if (!walk->listing->latest_by) {
        record_output_add(&walk->output, record);
        return true;
    }
    gpointer key = GSIZE_TO_POINTER(ref_number(record, walk->listing->latest_by));
    guint place = GPOINTER_TO_UINT(g_hash_table_lookup(walk->places, key));
    block_keep(record->block);
    if (place) {
        let_go(&g_array_index(walk->latest, struct record_ref, place - 1));
        g_array_index(walk->latest, struct record_ref, place - 1) = *record;
    } else {
        g_hash_table_insert(walk->places, key,
                            GUINT_TO_POINTER(g_array_append_vals(walk->latest, record, 1)->len));
    }
    return true;
}

static void list_node(struct listing_walk *walk, const struct node *node)
{
    g_autoptr(GArray) latest = walk->latest = g_array_new(FALSE, FALSE, sizeof(struct record_ref));
    G_GNUC_UNUSED g_autoptr(GHashTable) places = walk->places = g_hash_table_new(NULL, NULL);
    g_array_set_clear_func(latest, let_go);
    records_walk(walk->selection->analysis, node, walk->listing->topic, walk->listing->kind,
                 walk->selection->window, add_record, walk);
    for (guint i = 0; i < latest->len; i++)
        record_output_add(&walk->output, &g_array_index(latest, struct record_ref, i));
}

bool listing_run(const struct request *request, const struct listing *listing, GError **error)
{
    g_auto(Answer) answer = {0};
    g_auto(Selection) selection = {0};
    if (!answer_prepare_fields(&answer, request, listing->fields ? listing->fields : request->verb->fields,
                               error) ||
        !selection_parse(&selection, request, &listing->defaults, error) ||
        !selection_open(&selection, listing->needs, error))
        return false;
    struct listing_walk walk = {.listing = listing, .selection = &selection};
    if (request->dialect->scales_tables)
        answer.layout.time_step_ms = SECOND_MS;
    record_output_begin(&walk.output, &answer, listing->is_by_time);
    for (guint i = 0; i < selection.analysis->nodes->len; i++) {
        const struct node *node = selection.analysis->nodes->pdata[i];
        if (filter_takes_node(&selection.filter, node))
            list_node(&walk, node);
    }
    record_output_end(&walk.output, listing->is_by_time);
    if (walk.output.shown == 0)
        warn_empty(&selection, listing->what);
    return true;
}

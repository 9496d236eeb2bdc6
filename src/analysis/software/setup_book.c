#include "analysis/software/setup_book.h"

#include "base/order.h"
#include "software/list.h"
#include "store/software_tables.h"

/* A run can begin on one day, end on another, and have its setup on the next. */
#define KEPT_DAYS 4

struct dated_setup {
    int64_t time_ms;
    const struct setup *setup;
};

struct day_of_setups {
    const struct node *node;
    int64_t day_ms;
    GHashTable *by_name; /* arrays of struct dated_setup */
};

struct setup_book {
    struct analysis *analysis;
    GHashTable *by_parts, *by_id;
    struct day_of_setups days[KEPT_DAYS];
    unsigned next_day;
};

static guint parts_hash(gconstpointer key)
{
    uint64_t hash = 0;
    for (int i = 0; i < SETUP_PARTS; i++)
        hash = hash_step(hash, (uintptr_t)((const struct setup *)key)->parts[i]);
    return (guint)hash;
}

static gboolean parts_equal(gconstpointer left, gconstpointer right)
{
    return memcmp(left, right, sizeof((const struct setup *)left)->parts) == 0;
}

struct setup_book *setup_book_new(struct analysis *analysis)
{
    struct setup_book *book = g_new(struct setup_book, 1);
    *book = (struct setup_book){analysis, g_hash_table_new_full(parts_hash, parts_equal, g_free, NULL),
                                g_hash_table_new(g_int64_hash, g_int64_equal), .next_day = 0};
    return book;
}

void setup_book_free(struct setup_book *book)
{
    for (int i = 0; i < KEPT_DAYS; i++)
        g_clear_pointer(&book->days[i].by_name, g_hash_table_unref);
    g_hash_table_unref(book->by_id);
    g_hash_table_unref(book->by_parts);
    g_free(book);
}

/* id is 0 unless it is known. */
static struct setup *intern(struct setup_book *book, const char *const parts[SETUP_PARTS], int64_t id)
{
    struct setup key = {0};
    for (int i = 0; i < SETUP_PARTS; i++)
        key.parts[i] = parts[i] && *parts[i] ? analysis_name(book->analysis, parts[i]) : NULL;
    struct setup *setup = g_hash_table_lookup(book->by_parts, &key);
    if (setup)
        return setup;
    key.id = id ? id : texts_digest(key.parts, SETUP_PARTS);
    *(setup = g_new(struct setup, 1)) = key;
    g_hash_table_add(book->by_parts, setup);
    g_hash_table_insert(book->by_id, &setup->id, setup);
    return setup;
}

const struct setup *setup_book_blank(struct setup_book *book)
{
    return intern(book, (const char *[SETUP_PARTS]){0}, 0);
}

struct setup *setup_book_get(struct setup_book *book, int64_t id)
{
    struct setup *setup = g_hash_table_lookup(book->by_id, &id);
    if (setup)
        return setup;
    char *parts[SETUP_PARTS] = {0};
    GError *failure = NULL;
    software_setup_get(catalog_database(book->analysis->catalog), id, parts, &failure);
    catalog_note_failure(book->analysis->catalog, failure);
    setup = intern(book, (const char *const *)parts, parts[SETUP_NAME] ? id : 0);
    setup_clear(parts);
    return setup;
}

struct loading {
    struct setup_book *book;
    GHashTable *by_name;
    GHashTable *packages; /* XALT's: arrays of items, by the run */
};

static bool take_package(void *context, const struct record_ref *record)
{
    GHashTable *packages = ((struct loading *)context)->packages;
    const char *run = ref_text(record, METRIC_SETUP);
    if (run && !g_hash_table_contains(packages, run))
        g_hash_table_insert(packages, g_strdup(run), list_new());
    if (run)
        list_add_all(g_hash_table_lookup(packages, run), ref_text(record, METRIC_PATH));
    return true;
}

static char *name_of(const struct record_ref *record)
{
    const char *user = ref_text(record, METRIC_USER), *id = ref_text(record, METRIC_SETUP);
    return g_strconcat(id ? id : "", " ", user, NULL);
}

static bool take_setup(void *context, const struct record_ref *record)
{
    struct loading *loading = context;
    const char *parts[SETUP_PARTS], *id = ref_text(record, METRIC_SETUP);
    for (int i = 0; i < SETUP_PARTS; i++)
        parts[i] = ref_text(record, setup_metrics[i]);
    GPtrArray *imported = id ? g_hash_table_lookup(loading->packages, id) : NULL;
    if (imported)
        list_add_all(imported, parts[SETUP_PACKAGES]);
    g_autofree char *packages = imported ? list_join(imported) : NULL, *name = name_of(record);
    parts[SETUP_PACKAGES] = imported ? packages : parts[SETUP_PACKAGES];
    GArray *versions = g_hash_table_lookup(loading->by_name, name);
    if (!versions)
        g_hash_table_insert(loading->by_name, g_steal_pointer(&name),
                            versions = g_array_new(FALSE, FALSE, sizeof(struct dated_setup)));
    g_array_append_vals(versions, &(struct dated_setup){record->time_ms, intern(loading->book, parts, 0)}, 1);
    return true;
}

static GHashTable *day_of(struct setup_book *book, const struct node *node, int64_t day_ms)
{
    for (int i = 0; i < KEPT_DAYS; i++)
        if (book->days[i].node == node && book->days[i].day_ms == day_ms)
            return book->days[i].by_name;
    struct day_of_setups *day = &book->days[book->next_day++ % KEPT_DAYS];
    g_clear_pointer(&day->by_name, g_hash_table_unref);
    *day = (struct day_of_setups){
        node, day_ms, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref)};
    g_autoptr(GHashTable) packages =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    struct loading loading = {book, day->by_name, packages};
    const GPtrArray *nodes = book->analysis->nodes;
    /* A pkg record may know neither its run's cluster, nor its day for sure. */
    for (guint i = 0; node_is_cluster(node) && i < nodes->len && node_is_cluster(nodes->pdata[i]); i++)
        records_walk(book->analysis, nodes->pdata[i], TOPIC_SOFTWARE, KIND_PACKAGE,
                     (struct window){MAX(0, day_ms - DAY_MS), day_ms + 2 * DAY_MS - 1}, take_package,
                     &loading);
    records_walk(book->analysis, node, TOPIC_SOFTWARE, KIND_SETUP,
                 (struct window){day_ms, day_ms + DAY_MS - 1}, take_setup, &loading);
    return day->by_name;
}

const struct setup *setup_book_find(struct setup_book *book, const struct record_ref *record, int64_t time_ms)
{
    g_autofree char *name = name_of(record);
    const GArray *versions =
        g_hash_table_lookup(day_of(book, record->node, time_floor(time_ms, DAY_MS)), name);
    guint index = versions ? versions->len - 1 : 0;
    while (index > 0 && g_array_index(versions, struct dated_setup, index).time_ms > time_ms)
        index--;
    return versions ? g_array_index(versions, struct dated_setup, index).setup : NULL;
}

#include "store/catalog.h"

#include "base/files.h"
#include "base/locks.h"
#include "base/order.h"
#include "base/store_name.h"
#include "inbox/inbox_reader.h"
#include "model/block_codec.h"
#include "store/retention.h"
#include "store/successors.h"

enum {
    LOOSE_BYTES_IN_MEMORY = 16 << 20
};

struct loose {
    struct block_head head;
    const char *file; /* for messages */
    size_t offset_in_file;
    GBytes *bytes; /* NULL if it is in the temporary file, */
    size_t offset; /* here */
    size_t length;
};

struct holding {
    struct origin origin;
    bool is_stored;
    GPtrArray *loose;
};

struct catalog {
    GArray *origins;
    GHashTable *holdings; /* by origin */
    GStringChunk *file_names;
    size_t bytes_in_memory;
    int spill_fd;
    size_t spill_length;
    struct database *database;
    bool owns_database;
    struct uploader owner;
    struct catalog_trouble trouble;
    struct warner warner;
    pthread_mutex_t database_lock;
    pthread_mutex_t trouble_lock;
    GHashTable *warned; /* a block may be met more than once */
};

static guint origin_hash(gconstpointer key)
{
    const struct origin *origin = key;
    return (guint)hash_step(hash_step(origin->topic, (uintptr_t)origin->node), (uintptr_t)origin->cluster);
}

static gboolean holding_equal(gconstpointer left, gconstpointer right)
{
    return origin_equal(left, right);
}

static void loose_free(gpointer data)
{
    g_clear_pointer(&((struct loose *)data)->bytes, g_bytes_unref);
    g_free(data);
}

static void holding_free(gpointer data)
{
    g_clear_pointer(&((struct holding *)data)->loose, g_ptr_array_unref);
    g_free(data);
}

static void warn_once(void *context, const char *message)
{
    struct catalog *catalog = context;
    pthread_mutex_lock(&catalog->trouble_lock);
    if (g_hash_table_add(catalog->warned, g_strdup(message)))
        warn_user(catalog->trouble.warner, "%s", message);
    pthread_mutex_unlock(&catalog->trouble_lock);
}

void catalog_note_failure(struct catalog *catalog, GError *failure)
{
    pthread_mutex_lock(&catalog->trouble_lock);
    if (failure && catalog->trouble.failure && !*catalog->trouble.failure)
        *catalog->trouble.failure = g_steal_pointer(&failure);
    pthread_mutex_unlock(&catalog->trouble_lock);
    g_clear_error(&failure);
}

struct catalog *catalog_new(struct catalog_trouble trouble)
{
    struct catalog *catalog = g_new0(struct catalog, 1);
    catalog->origins = g_array_new(FALSE, FALSE, sizeof(struct origin));
    catalog->holdings = g_hash_table_new_full(origin_hash, holding_equal, holding_free, NULL);
    catalog->file_names = g_string_chunk_new(1024);
    catalog->spill_fd = -1;
    catalog->trouble = trouble;
    catalog->warner = (struct warner){warn_once, catalog};
    catalog->warned = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    pthread_mutex_init(&catalog->database_lock, NULL);
    pthread_mutex_init(&catalog->trouble_lock, NULL);
    return catalog;
}

void catalog_free(struct catalog *catalog)
{
    if (!catalog)
        return;
    g_array_unref(catalog->origins);
    g_hash_table_unref(catalog->holdings);
    g_hash_table_unref(catalog->warned);
    g_string_chunk_free(catalog->file_names);
    if (catalog->spill_fd >= 0)
        close(catalog->spill_fd);
    if (catalog->owns_database)
        database_close(catalog->database);
    pthread_mutex_destroy(&catalog->database_lock);
    pthread_mutex_destroy(&catalog->trouble_lock);
    g_free(catalog);
}

static bool is_own_upload(const struct uploader *uploader, const char *owner)
{
    g_auto(GStrv) parts = g_strsplit(owner, "/", 2);
    return g_strcmp0(parts[0], uploader->user) == 0 &&
           (!uploader->clusters ||
            (parts[1] && g_strv_contains((const char *const *)uploader->clusters, parts[1])));
}

/* NULL if the origin is someone else's, or of a later release. */
static struct holding *holding_for(struct catalog *catalog, const struct origin *origin)
{
    struct holding *holding = g_hash_table_lookup(catalog->holdings, origin);
    if (holding || (*origin->owner && !is_own_upload(&catalog->owner, origin->owner)) ||
        origin->source < SOURCE_RUN ||
        origin->source > (origin->topic == TOPIC_SAMPLES ? SOURCE_SONAR : LAST_SOURCE))
        return holding;
    holding = g_new0(struct holding, 1);
    holding->origin = *origin;
    g_hash_table_add(catalog->holdings, holding);
    g_array_append_val(catalog->origins, *origin);

    return holding;
}

/* If there is no room in a temporary file either, the block stays in memory. */
static bool spill(struct catalog *catalog, GBytes *bytes)
{
    if (catalog->spill_fd < 0 && (catalog->spill_fd = temporary_file_open()) < 0)
        return false;
    return lseek(catalog->spill_fd, (off_t)catalog->spill_length, SEEK_SET) >= 0 &&
           write_all(catalog->spill_fd, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

static char *loose_name(const struct loose *loose)
{
    return inbox_item_name(&(struct inbox_item){.path = loose->file, .offset = loose->offset_in_file});
}

static void add_loose(struct catalog *catalog, GBytes *bytes, const char *file, size_t offset_in_file)
{
    g_autofree struct loose *loose = g_new0(struct loose, 1);
    *loose = (struct loose){.file = g_string_chunk_insert_const(catalog->file_names, file),
                            .offset_in_file = offset_in_file,
                            .length = g_bytes_get_size(bytes)};
    g_autoptr(GError) failure = NULL;
    if (!block_peek(bytes, &loose->head, &failure)) {
        g_autofree char *name = loose_name(loose);
        warn_user(&catalog->warner, "%s: %s; skipped", name, failure->message);
        return;
    }
    struct holding *holding = holding_for(catalog, &loose->head.origin);
    if (!holding)
        return;
    if (catalog->bytes_in_memory >= LOOSE_BYTES_IN_MEMORY && spill(catalog, bytes)) {
        loose->offset = catalog->spill_length;
        catalog->spill_length += loose->length;
    } else {
        loose->bytes = g_bytes_ref(bytes);
        catalog->bytes_in_memory += loose->length;
    }
    if (!holding->loose)
        holding->loose = g_ptr_array_new_with_free_func(loose_free);
    g_ptr_array_add(holding->loose, g_steal_pointer(&loose));
}

void catalog_add(struct catalog *catalog, GBytes *bytes, const char *name)
{
    add_loose(catalog, bytes, name, 0);
}

static bool add_inbox_item(void *context, const struct inbox_item *item, GError **error)
{
    (void)error;
    struct catalog *catalog = context;
    if (item->state == FRAME_WHOLE) {
        add_loose(catalog, item->bytes, item->path, item->offset);
    } else if (item->state != FRAME_CUT) {
        g_autofree char *name = inbox_item_name(item);
        warn_user(&catalog->warner, "%s: %s; skipped", name, frame_state_text(item->state));
    }
    return true;
}

static bool add_stored(struct catalog *catalog, GError **error)
{
    g_autoptr(GArray) origins = g_array_new(FALSE, FALSE, sizeof(struct origin));
    if (!index_list_origins(catalog->database, origins, error))
        return false;
    for (guint i = 0; i < origins->len; i++) {
        struct holding *holding = holding_for(catalog, &g_array_index(origins, struct origin, i));
        if (holding)
            holding->is_stored = true;
    }
    return true;
}

static void drop_past_loose(struct catalog *catalog)
{
    const struct retention *retention = database_retention(catalog->database);
    for (guint o = 0; retention->thinned_before_ms && o < catalog->origins->len; o++) {
        const struct holding *holding =
            g_hash_table_lookup(catalog->holdings, &g_array_index(catalog->origins, struct origin, o));
        for (guint i = holding->loose ? holding->loose->len : 0; i-- > 0;)
            if (retention_is_past(retention, &((const struct loose *)holding->loose->pdata[i])->head))
                g_ptr_array_remove_index_fast(holding->loose, i);
    }
}

struct catalog *catalog_open_store(const char *store, const struct uploader *owner,
                                   struct catalog_trouble trouble, GError **error)
{
    g_autoptr(Catalog) catalog = catalog_new(trouble);
    catalog->owner = owner ? *owner : (struct uploader){0};
    catalog->owns_database = true;
    if (store_is_shared(store))
        return (catalog->database = database_open_existing(store, error)) && add_stored(catalog, error)
                   ? g_steal_pointer(&catalog)
                   : NULL;
    /* The inbox comes first: a file that is deleted before we get to it is in the database by then. */
    if (!inbox_read_all(store, add_inbox_item, catalog, &catalog->warner, error))
        return NULL;
    GError *failure = NULL;
    catalog->database = database_open_to_read(store, &failure);
    if (catalog->database && !add_stored(catalog, &failure)) {
        g_clear_pointer(&catalog->database, database_close);
        GHashTableIter all;
        g_hash_table_iter_init(&all, catalog->holdings);
        for (gpointer holding; g_hash_table_iter_next(&all, &holding, NULL);)
            ((struct holding *)holding)->is_stored = false;
    }
    drop_past_loose(catalog);
    /* The inbox can still answer. */
    catalog_note_failure(catalog, failure);
    return g_steal_pointer(&catalog);
}

struct catalog *catalog_of_database(struct database *database, struct catalog_trouble trouble, GError **error)
{
    g_autoptr(Catalog) catalog = catalog_new(trouble);
    catalog->database = database;
    return add_stored(catalog, error) ? g_steal_pointer(&catalog) : NULL;
}

const GArray *catalog_origins(const struct catalog *catalog)
{
    return catalog->origins;
}

static bool touches_days(const struct block_head *head, struct window window)
{
    return head->last_ms / DAY_MS >= window.from_ms / DAY_MS &&
           head->first_ms / DAY_MS <= window.to_ms / DAY_MS;
}

void catalog_list(struct catalog *catalog, const struct origin *origin, struct window window, GArray *entries)
{
    const struct holding *holding = g_hash_table_lookup(catalog->holdings, origin);
    for (guint i = 0; holding->loose && i < holding->loose->len; i++) {
        const struct loose *loose = holding->loose->pdata[i];
        if (touches_days(&loose->head, window))
            g_array_append_vals(entries, &(struct catalog_entry){.head = loose->head, .loose = loose}, 1);
    }
    if (!holding->is_stored)
        return;
    GError *failure = NULL;
    pthread_mutex_lock(&catalog->database_lock);
    g_autoptr(GArray) stored = database_list(catalog->database, origin, window, NULL, &failure);
    pthread_mutex_unlock(&catalog->database_lock);
    catalog_note_failure(catalog, failure);
    for (guint i = 0; stored && i < stored->len; i++) {
        const struct stored_block *block = &g_array_index(stored, struct stored_block, i);
        g_array_append_vals(entries, &(struct catalog_entry){.head = block->head, .id = block->id}, 1);
    }
}

void catalog_bounds(struct catalog *catalog, const struct origin *origin, struct window window,
                    struct window *bounds)
{
    const struct holding *holding = g_hash_table_lookup(catalog->holdings, origin);
    for (guint i = 0; holding->loose && i < holding->loose->len; i++) {
        const struct block_head *head = &((const struct loose *)holding->loose->pdata[i])->head;
        if (touches_days(head, window))
            window_widen(bounds, (struct window){head->first_ms, head->last_ms});
    }
    GError *failure = NULL;
    pthread_mutex_lock(&catalog->database_lock);
    if (holding->is_stored)
        database_bounds(catalog->database, origin, window, bounds, &failure);
    pthread_mutex_unlock(&catalog->database_lock);
    catalog_note_failure(catalog, failure);
}

static GBytes *read_loose(const struct catalog *catalog, const struct loose *loose)
{
    if (loose->bytes)
        return g_bytes_ref(loose->bytes);
    void *data = g_malloc(loose->length);
    ssize_t got = pread(catalog->spill_fd, data, loose->length, (off_t)loose->offset);
    return g_bytes_new_take(data, (size_t)MAX(got, 0));
}

static GBytes *read_stored(struct catalog *catalog, const struct stored_block *stored, GError **error)
{
    HOLD(&catalog->database_lock);
    GError *failure = NULL;
    GBytes *bytes = database_read(catalog->database, stored, &failure);
    if (!bytes && !failure && database_is_shared(catalog->database))
        bytes = successors_read(catalog->database, stored, &failure);
    error_pass_on(failure, error);
    return bytes;
}

static struct block *without_forgotten(struct catalog *catalog, struct block *block)
{
    if (!database_retention(catalog->database)->forgotten)
        return block_keep(block);
    HOLD(&catalog->database_lock);
    GError *failure = NULL;
    struct block *rest = retention_filter(catalog->database, block, &failure);
    catalog_note_failure(catalog, failure);
    return rest;
}

struct block *catalog_load(struct catalog *catalog, const struct catalog_entry *entry)
{
    g_autoptr(GError) failure = NULL;
    const struct stored_block stored = {.id = entry->id, .head = entry->head};
    g_autoptr(GBytes) bytes =
        entry->loose ? read_loose(catalog, entry->loose) : read_stored(catalog, &stored, &failure);
    /* That is no damage, which could be skipped. */
    if (!bytes && database_is_shared(catalog->database)) {
        catalog_note_failure(catalog, g_steal_pointer(&failure));
        return NULL;
    }
    g_autofree char *name =
        entry->loose ? loose_name(entry->loose) : database_block_name(catalog->database, &stored);
    g_autoptr(Block) whole = bytes ? block_decode(bytes, &failure) : NULL;
    struct block *block = !whole         ? NULL
                          : entry->loose ? without_forgotten(catalog, whole)
                                         : block_keep(whole);
    if (block)
        block->name = g_steal_pointer(&name);
    else if (!whole)
        warn_user(&catalog->warner, "%s: %s; skipped", name,
                  failure ? failure->message : "its data is missing");
    return block;
}

void catalog_list_unindexed(struct catalog *catalog, unsigned topics, GArray *entries)
{
    for (guint o = 0; o < catalog->origins->len; o++) {
        const struct origin *origin = &g_array_index(catalog->origins, struct origin, o);
        if (origin->topic > TOPIC_MODULES || !(topics & 1U << origin->topic))
            continue;
        const struct holding *holding = g_hash_table_lookup(catalog->holdings, origin);
        if (*origin->owner)
            catalog_list(catalog, origin, ALL_TIME, entries);
        for (guint i = 0; !*origin->owner && holding->loose && i < holding->loose->len; i++) {
            const struct loose *loose = holding->loose->pdata[i];
            g_array_append_vals(entries, &(struct catalog_entry){.head = loose->head, .loose = loose}, 1);
        }
    }
}

void catalog_entry_days(struct catalog *catalog, const struct catalog_entry *entry, GArray *days)
{
    const struct block_head *head = &entry->head;
    /* After a step of the clock, years without a record can lie between a block's ends. */
    g_autoptr(Block) block =
        head->last_ms / DAY_MS > head->first_ms / DAY_MS + 1 ? catalog_load(catalog, entry) : NULL;
    const int64_t ends[] = {head->first_ms, head->last_ms}, *times = block ? block->times : ends;
    for (size_t i = 0; i < (block ? block->time_count : G_N_ELEMENTS(ends)); i++) {
        struct node_day day = node_day_of(head->origin.node, times[i]);
        if (i == 0 || times[i - 1] < day.day_ms)
            g_array_append_val(days, day);
    }
}

void catalog_entry_jobs(struct catalog *catalog, const struct catalog_entry *entry, GArray *ids)
{
    g_autoptr(Block) block = catalog_load(catalog, entry);
    struct table *table = block ? block_table(block, KIND_PROCESS_SAMPLE) : NULL;
    const int64_t *jobs = table ? block_column(block, table, METRIC_JOB) : NULL;
    for (size_t s = 0; table && s < table->series_count; s++)
        if (s == 0 || column_value(jobs, s) != column_value(jobs, s - 1))
            g_array_append_vals(ids, &(int64_t){MAX(0, column_value(jobs, s))}, 1);
}

void catalog_list_loose_days(struct catalog *catalog, unsigned topics, GArray *days)
{
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(struct catalog_entry));
    catalog_list_unindexed(catalog, topics, entries);
    for (guint i = 0; i < entries->len; i++) {
        const struct catalog_entry *entry = &g_array_index(entries, struct catalog_entry, i);
        bool is_as_before = i > 0 && entry[-1].head.origin.node == entry->head.origin.node &&
                            entry[-1].head.last_ms / DAY_MS == entry->head.last_ms / DAY_MS &&
                            entry->head.first_ms / DAY_MS == entry->head.last_ms / DAY_MS;
        if (!is_as_before)
            catalog_entry_days(catalog, entry, days);
    }
}

int64_t catalog_thinned_before(const struct catalog *catalog)
{
    return database_retention(catalog->database)->thinned_before_ms;
}

struct database *catalog_database(const struct catalog *catalog)
{
    return catalog->database;
}

const struct warner *catalog_warner(const struct catalog *catalog)
{
    return &catalog->warner;
}

#include "store/catalog.h"

#include "base/hostlist.h"
#include "inbox/inbox_reader.h"
#include "model/block_codec.h"
#include "store/database.h"

#include <inttypes.h>

struct catalog {
    GArray *entries;
    struct database *database;
    const struct warner *warner;
};

static void entry_clear(gpointer data)
{
    struct catalog_entry *entry = data;
    g_clear_pointer(&entry->bytes, g_bytes_unref);
    g_free(entry->name);
}

struct catalog *catalog_new(const struct warner *warner)
{
    struct catalog *catalog = g_new0(struct catalog, 1);
    catalog->entries = g_array_new(FALSE, FALSE, sizeof(struct catalog_entry));
    g_array_set_clear_func(catalog->entries, entry_clear);
    catalog->warner = warner;
    return catalog;
}

void catalog_free(struct catalog *catalog)
{
    if (!catalog)
        return;
    g_array_unref(catalog->entries);
    database_close(catalog->database);
    g_free(catalog);
}

/* Whole days, because a node's first and last samples in them tell which jobs are still running. */
static struct window window_for(enum topic topic, struct window window)
{
    int64_t look_back_ms = topic == TOPIC_INVENTORY ? INVENTORY_LOOK_BACK_MS : CATALOG_LOOK_BACK_MS;
    return (struct window){time_floor(MAX(0, window.from_ms - look_back_ms), DAY_MS),
                           time_floor(window.to_ms, DAY_MS) + DAY_MS - 1};
}

static bool is_in_scope(const struct catalog_scope *scope, const struct block_head *head)
{
    struct window window = window_for(head->origin.topic, scope->window);
    return head->last_ms >= window.from_ms && head->first_ms <= window.to_ms &&
           (!*head->origin.owner || g_strcmp0(head->origin.owner, scope->owner) == 0);
}

static void add_bytes(struct catalog *catalog, GBytes *bytes, const char *name,
                      const struct catalog_scope *scope)
{
    g_autoptr(GError) failure = NULL;
    struct catalog_entry entry = {0};
    if (!block_peek(bytes, &entry.head, &failure)) {
        warn_user(catalog->warner, "%s: %s; skipped", name, failure->message);
    } else if (!scope || is_in_scope(scope, &entry.head)) {
        entry.bytes = g_bytes_ref(bytes);
        entry.name = g_strdup(name);
        g_array_append_val(catalog->entries, entry);
    }
}

void catalog_add(struct catalog *catalog, GBytes *bytes, const char *name)
{
    add_bytes(catalog, bytes, name, NULL);
}

struct inbox_listing {
    struct catalog *catalog;
    const struct catalog_scope *scope;
};

static bool add_inbox_item(void *context, const struct inbox_item *item, GError **error)
{
    (void)error;
    const struct inbox_listing *listing = context;
    g_autofree char *name = inbox_item_name(item);
    if (item->state == FRAME_WHOLE)
        add_bytes(listing->catalog, item->bytes, name, listing->scope);
    else if (item->state != FRAME_CUT)
        warn_user(listing->catalog->warner, "%s: %s; skipped", name, frame_state_text(item->state));
    return true;
}

static bool add_stored(struct catalog *catalog, enum topic topic, const struct catalog_scope *scope,
                       GError **error)
{
    g_autoptr(GArray) blocks =
        database_list(catalog->database, topic, window_for(topic, scope->window), error);
    for (guint i = 0; blocks && i < blocks->len; i++) {
        const struct stored_block *block = &g_array_index(blocks, struct stored_block, i);
        struct catalog_entry entry = {.head = block->head, .id = block->id};
        if (is_in_scope(scope, &block->head))
            g_array_append_val(catalog->entries, entry);
    }
    return blocks != NULL;
}

/* By the short name and whatever the cluster, since the sources may differ in how they name one node. */
static char *node_day_key(const char *node, int64_t time_ms)
{
    return g_strdup_printf("%" PRId64 " %.*s", time_ms / DAY_MS, (int)host_short_length(node), node);
}

static bool mark_idle(struct catalog *catalog, const struct catalog_scope *scope, GError **error)
{
    g_autoptr(GArray) days = g_array_new(FALSE, FALSE, sizeof(struct node_day));
    for (guint i = 0; scope->jobs && i < scope->jobs->len; i++)
        if (!database_find_job(catalog->database, g_array_index(scope->jobs, int64_t, i), days, error))
            return false;
    for (guint i = 0; !scope->jobs && i < scope->users->len; i++)
        if (!database_find_user(catalog->database, scope->users->pdata[i], days, error))
            return false;

    g_autoptr(GHashTable) busy = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < days->len; i++) {
        const struct node_day *day = &g_array_index(days, struct node_day, i);
        g_hash_table_add(busy, node_day_key(day->node, day->day_ms));
    }
    /* The inbox has no index, so its days are all read. Its entries come first. */
    for (guint i = 0; i < catalog->entries->len; i++) {
        struct catalog_entry *entry = &g_array_index(catalog->entries, struct catalog_entry, i);
        if (entry->head.origin.topic != TOPIC_SAMPLES)
            continue;
        g_autofree char *key = node_day_key(entry->head.origin.node, entry->head.first_ms);
        if (entry->bytes)
            g_hash_table_add(busy, g_steal_pointer(&key));
        else
            entry->is_idle = !g_hash_table_contains(busy, key);
    }
    return true;
}

struct catalog *catalog_open_store(const char *store, const struct catalog_scope *scope,
                                   const struct warner *warner, GError **error)
{
    g_autoptr(Catalog) catalog = catalog_new(warner);
    /* The inbox comes first: a file that is deleted before we get to it is in the database by then. */
    if (!inbox_read_all(store, add_inbox_item, &(struct inbox_listing){catalog, scope}, warner, error))
        return NULL;
    catalog->database = database_open_to_read(store, error);
    if (!catalog->database || !add_stored(catalog, TOPIC_SAMPLES, scope, error) ||
        !add_stored(catalog, TOPIC_INVENTORY, scope, error) ||
        ((scope->jobs || scope->users) && !mark_idle(catalog, scope, error)))
        return NULL;
    return g_steal_pointer(&catalog);
}

const GArray *catalog_entries(const struct catalog *catalog)
{
    return catalog->entries;
}

struct block *catalog_load(struct catalog *catalog, const struct catalog_entry *entry)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(GBytes) bytes =
        entry->bytes ? g_bytes_ref(entry->bytes) : database_read(catalog->database, entry->id, &failure);
    g_autofree char *name =
        entry->bytes ? g_strdup(entry->name)
                     : database_block_name(catalog->database,
                                           &(struct stored_block){.id = entry->id, .head = entry->head});
    struct block *block = bytes ? block_decode(bytes, &failure) : NULL;
    if (block)
        block->name = g_steal_pointer(&name);
    else
        warn_user(catalog->warner, "%s: %s; skipped", name,
                  failure ? failure->message : "its data is missing");
    return block;
}

const struct warner *catalog_warner(const struct catalog *catalog)
{
    return catalog->warner;
}

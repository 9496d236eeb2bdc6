/* Each job's traffic since the sample before, by interface and peer. */
#include "collect/table/private.h"

#include "base/order.h"

#define MOST_LINKS 256

struct link {
    struct owner owner;
    char device[32];
    char peer[ADDRESS_TEXT_BYTES]; /* empty for verbs */
    int64_t sent, received;
};

static guint link_hash(gconstpointer key)
{
    return (guint)hash_step(g_str_hash(((const struct link *)key)->peer),
                            (uint64_t)((const struct link *)key)->owner.job.id);
}

static gboolean link_equal(gconstpointer a, gconstpointer b)
{
    const struct link *left = a, *right = b;
    return owner_equal(&left->owner, &right->owner) && strcmp(left->device, right->device) == 0 &&
           strcmp(left->peer, right->peer) == 0;
}

GHashTable *links_new(void)
{
    return g_hash_table_new_full(link_hash, link_equal, g_free, NULL);
}

static struct link *link_of(GHashTable *links, const struct owner *owner, const char *device,
                            const char *peer)
{
    struct link wanted = {.owner = *owner};
    g_strlcpy(wanted.device, device, sizeof wanted.device);
    g_strlcpy(wanted.peer, peer, sizeof wanted.peer);
    struct link *link = g_hash_table_lookup(links, &wanted);
    if (!link && *peer && g_hash_table_size(links) >= MOST_LINKS) {
        g_strlcpy(wanted.peer, OTHER_PEERS, sizeof wanted.peer);
        link = g_hash_table_lookup(links, &wanted);
    }
    if (!link)
        g_hash_table_add(links, link = memcpy(g_new(struct link, 1), &wanted, sizeof wanted));
    return link;
}

void links_add_verbs(GHashTable *links, const struct owner *owner, const char *adapter)
{
    link_of(links, owner, adapter, "");
}

void links_add_tcp(GHashTable *links, const struct owner *owner, const char *interface,
                   const struct address *peer, int64_t sent, int64_t received)
{
    char text[ADDRESS_TEXT_BYTES];
    struct link *link = link_of(links, owner, interface, address_text(peer, text));
    link->sent += sent;
    link->received += received;
}

void table_record_links(struct process_table *table, int64_t now_ms, struct builder *builder)
{
    GHashTableIter all;
    g_hash_table_iter_init(&all, table->links);
    for (gpointer key; g_hash_table_iter_next(&all, &key, NULL); g_hash_table_iter_remove(&all)) {
        const struct link *link = key;
        struct record record;
        record_begin(&record, KIND_TRAFFIC, now_ms);
        table_describe_owner(table, &link->owner, &record);
        record_set_text(&record, METRIC_DEVICE, *link->device ? link->device : NULL);
        record_set_text(&record, METRIC_PEER, *link->peer ? link->peer : NULL);
        record_set(&record, METRIC_USES_VERBS, *link->peer ? UNKNOWN : 1);
        record_set(&record, METRIC_SENT_BYTES, *link->peer ? link->sent : UNKNOWN);
        record_set(&record, METRIC_RECEIVED_BYTES, *link->peer ? link->received : UNKNOWN);
        builder_add(builder, &record);
    }
}

#include "collect/table/socket_claims.h"

#include "base/order.h"

#define MOST_CLAIMS 32768

struct claim {
    struct endpoints endpoints; /* of a destination, the port is 0 */
    struct device_user owner;
    int count;
    bool is_old;
};

struct socket_claims {
    GHashTable *all;
};

static guint claim_hash(gconstpointer key)
{
    const struct endpoints *endpoints = key;
    uint64_t low = 0;
    memcpy(&low, endpoints->peer.bytes + sizeof low, sizeof low);
    return (guint)hash_step(hash_step(low, endpoints->peer_port), endpoints->port);
}

static gboolean claim_equal(gconstpointer left, gconstpointer right)
{
    return memcmp(left, right, sizeof(struct endpoints)) == 0;
}

struct socket_claims *socket_claims_new(void)
{
    struct socket_claims *claims = g_new(struct socket_claims, 1);
    claims->all = g_hash_table_new_full(claim_hash, claim_equal, g_free, NULL);
    return claims;
}

void socket_claims_free(struct socket_claims *claims)
{
    g_hash_table_unref(claims->all);
    g_free(claims);
}

static struct endpoints destination_of(const struct endpoints *endpoints)
{
    struct endpoints destination = *endpoints;
    destination.port = 0;
    return destination;
}

/* NULL if there is no room for another. */
static struct claim *reach(struct socket_claims *claims, const struct endpoints *endpoints,
                           const struct device_user *owner)
{
    struct claim *claim = g_hash_table_lookup(claims->all, endpoints);
    if (!claim && g_hash_table_size(claims->all) < MOST_CLAIMS) {
        claim = g_new(struct claim, 1);
        *claim = (struct claim){*endpoints, *owner, 0, false};
        g_hash_table_add(claims->all, claim);
    }
    if (claim)
        claim->is_old = false;
    return claim;
}

void socket_claims_add_destination(struct socket_claims *claims, const struct endpoints *endpoints,
                                   const struct device_user *owner, int count)
{
    struct endpoints destination = destination_of(endpoints);
    struct claim *claim = reach(claims, &destination, owner);
    if (!claim)
        return;
    if (claim->count == 0 || (claim->owner.pid && owner_equal(&claim->owner.owner, &owner->owner)))
        claim->owner = *owner;
    else
        claim->owner.pid = 0;
    claim->count = (int)MIN((int64_t)claim->count + count, INT32_MAX);
}

void socket_claims_add(struct socket_claims *claims, const struct endpoints *endpoints,
                       const struct device_user *owner)
{
    if (!g_hash_table_contains(claims->all, endpoints))
        socket_claims_take_destination(claims, endpoints, &(struct device_user){0});
    struct claim *claim = reach(claims, endpoints, owner);
    if (claim)
        claim->owner = *owner;
}

bool socket_claims_take(struct socket_claims *claims, const struct endpoints *endpoints,
                        struct device_user *owner)
{
    const struct claim *claim = endpoints->port ? g_hash_table_lookup(claims->all, endpoints) : NULL;
    if (claim)
        *owner = claim->owner;
    return claim && g_hash_table_remove(claims->all, endpoints);
}

bool socket_claims_take_destination(struct socket_claims *claims, const struct endpoints *endpoints,
                                    struct device_user *owner)
{
    struct endpoints destination = destination_of(endpoints);
    struct claim *claim = g_hash_table_lookup(claims->all, &destination);
    if (!claim || claim->count == 0)
        return false;
    claim->count--;
    *owner = claim->owner;
    return true;
}

static gboolean grows_too_old(gpointer key, gpointer value, gpointer unused)
{
    (void)value;
    (void)unused;
    bool was_old = ((struct claim *)key)->is_old;
    ((struct claim *)key)->is_old = true;
    return was_old;
}

void socket_claims_age(struct socket_claims *claims)
{
    g_hash_table_foreach_remove(claims->all, grows_too_old, NULL);
}

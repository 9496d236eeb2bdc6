#include "server/allowance.h"

#include "base/times.h"

/* All further ones share one allowance. */
#define MOST_SPENDERS 100000

bool allowance_spend(struct allowance *allowance, const char *who, int64_t amount)
{
    return allowance_spend_within(allowance, who, amount, allowance->most);
}

bool allowance_spend_within(struct allowance *allowance, const char *who, int64_t amount, int64_t most)
{
    HOLD(&allowance->lock);
    if (!allowance->used || time_monotonic() - allowance->began_ms >= allowance->period_ms) {
        g_clear_pointer(&allowance->used, g_hash_table_unref);
        allowance->used = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        allowance->began_ms = time_monotonic();
    }
    who = g_hash_table_size(allowance->used) < MOST_SPENDERS || g_hash_table_contains(allowance->used, who)
              ? who
              : "";
    int64_t used = (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(allowance->used, who)) + amount;
    if (used <= 0)
        g_hash_table_remove(allowance->used, who);
    else if (used <= most || amount < 0)
        g_hash_table_insert(allowance->used, g_strdup(who), GSIZE_TO_POINTER(used));
    return used <= most;
}

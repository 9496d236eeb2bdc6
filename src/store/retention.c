#include "store/retention.h"

#include "store/database_private.h"

#define LONGEST_JOB_DAYS 90

char *owner_name(const char *user, const char *cluster)
{
    return g_strconcat(user, cluster ? "/" : NULL, cluster, NULL);
}

static char *digest_of(const char *cluster, const char *user)
{
    g_autofree char *name = owner_name(user, cluster);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, name, -1);
}

bool retention_read(struct database *database, GError **error)
{
    struct retention *retention = &database->retention;
    g_clear_pointer(&retention->forgotten, g_hash_table_unref);
    *retention = (struct retention){0, 0, NULL};
    GError *failure = NULL;
    g_autoptr(Statement) horizons =
        sql_query(&database->sql, &failure, "SELECT thinned_day, deleted_day FROM horizons", "");
    if (sql_next(&database->sql, horizons, &failure)) {
        retention->thinned_before_ms = MAX(0, sqlite3_column_int(horizons, 0)) * DAY_MS;
        retention->deleted_before_ms = MAX(0, sqlite3_column_int(horizons, 1)) * DAY_MS;
    }
    g_autoptr(Statement) people =
        failure ? NULL
                : sql_query(&database->sql, &failure, "SELECT digest FROM forgotten WHERE NOT is_lifted", "");
    while (sql_next(&database->sql, people, &failure)) {
        retention->forgotten =
            retention->forgotten ? retention->forgotten : g_hash_table_new(g_str_hash, g_str_equal);
        g_hash_table_add(retention->forgotten, (gpointer)sql_interned(people, 0));
    }
    return sql_rows_ended(failure, error);
}

const struct retention *database_retention(struct database *database)
{
    static const struct retention none = {0};
    return database ? &database->retention : &none;
}

bool retention_is_past(const struct retention *retention, const struct block_head *head)
{
    enum topic topic = head->origin.topic;
    /* A configuration holds until the next. */
    return topic != TOPIC_CONFIGURATION && topic != TOPIC_MODULES &&
           head->last_ms < ((topic == TOPIC_SAMPLES || topic == TOPIC_RUNS) && !*head->origin.owner
                                ? retention->thinned_before_ms
                                : retention->deleted_before_ms);
}

bool retention_forgets(const struct retention *retention, const char *cluster, const char *user)
{
    if (!retention->forgotten)
        return false;
    g_autofree char *digest = digest_of(cluster, user);
    return g_hash_table_contains(retention->forgotten, digest) ||
           (cluster && retention_forgets(retention, NULL, user));
}

struct verdicts {
    struct database *database;
    GHashTable *by_name; /* by its address in one block */
};

static bool is_forgotten(void *context, const char *cluster, const char *user)
{
    struct verdicts *verdicts = context;
    gpointer verdict = NULL;
    if (!g_hash_table_lookup_extended(verdicts->by_name, user, NULL, &verdict))
        g_hash_table_insert(
            verdicts->by_name, (gpointer)user,
            verdict = GINT_TO_POINTER(retention_forgets(&verdicts->database->retention, cluster, user)));
    return verdict != NULL;
}

static bool is_their_job(void *context, const struct block_head *head, int64_t job)
{
    struct sql *sql = &((struct verdicts *)context)->database->sql;
    g_autoptr(Statement) found = sql_query(
        sql, NULL, "SELECT 1 FROM forgotten_jobs WHERE job = ? AND cluster = ? AND abs(day - ?) < ?", "itii",
        job, head->origin.cluster, head->first_ms / DAY_MS, (int64_t)LONGEST_JOB_DAYS);
    return sql_next(sql, found, NULL);
}

struct block *retention_filter(struct database *database, struct block *block)
{
    const struct retention *retention = database_retention(database);
    if (!retention->forgotten)
        return block_keep(block);
    if (*block->head.origin.owner) {
        g_auto(GStrv) owner = g_strsplit(block->head.origin.owner, "/", 2);
        return retention_forgets(retention, owner[1], owner[0]) ? NULL : block_keep(block);
    }
    g_autoptr(GHashTable) by_name = g_hash_table_new(NULL, NULL);
    const struct forgetting forgetting = {is_forgotten, is_their_job, &(struct verdicts){database, by_name}};
    return block_names_forgotten(block, &forgetting) ? block_anonymise(block, &forgetting)
                                                     : block_keep(block);
}

static bool put_digest(struct database *database, const char *digest, GError **error)
{
    return sql_finish(
        &database->sql,
        sql_query(&database->sql, error, "INSERT OR IGNORE INTO forgotten VALUES (?, 0)", "t", digest),
        error);
}

bool retention_set_forgotten(struct database *database, const char *cluster, const char *user,
                             bool is_forgotten, GError **error)
{
    g_autofree char *digest = digest_of(cluster, user);
    struct sql *sql = &database->sql;
    return database_begin(database, error) &&
           /* A lifted name keeps its row, so that an older backup does not forget it again. */
           sql_finish(sql,
                      sql_query(sql, error, "INSERT OR REPLACE INTO forgotten VALUES (?, ?)", "ti", digest,
                                (int64_t)!is_forgotten),
                      error) &&
           retention_read(database, error);
}

bool retention_adopt_forgotten(struct database *database, const struct retention *other, GError **error)
{
    g_autoptr(GList) digests = other->forgotten ? g_hash_table_get_keys(other->forgotten) : NULL;
    bool is_done = database_begin(database, error);
    for (const GList *digest = digests; is_done && digest; digest = digest->next)
        is_done = put_digest(database, digest->data, error);
    return is_done && retention_read(database, error);
}

bool retention_advance(struct database *database, int64_t thinned_before_ms, int64_t deleted_before_ms,
                       GError **error)
{
    struct sql *sql = &database->sql;
    return database_begin(database, error) &&
           sql_finish(sql,
                      sql_query(sql, error,
                                "UPDATE horizons SET thinned_day = max(thinned_day, ?1, ?2), deleted_day = "
                                "max(deleted_day, ?2)",
                                "ii", thinned_before_ms / DAY_MS, deleted_before_ms / DAY_MS),
                      error) &&
           sql_script(sql, "DELETE FROM stale_days WHERE day < (SELECT thinned_day FROM horizons)", error) &&
           retention_read(database, error);
}

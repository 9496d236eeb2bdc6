#include "store/retention.h"

#include "model/block_codec.h"
#include "store/backend.h"
#include "store/tables.h"

#define LONGEST_JOB_MS (89 * DAY_MS)

char *owner_name(const char *user, const char *cluster)
{
    return g_strconcat(user, cluster ? "/" : NULL, cluster, NULL);
}

static char *digest_of(const char *cluster, const char *user)
{
    g_autofree char *name = owner_name(user, cluster);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, name, -1);
}

static enum row_verdict take_horizons(void *context, void *found)
{
    struct retention *retention = context;
    const struct horizon_row *row = found;
    retention->thinned_before_ms = MAX(retention->thinned_before_ms, row->thinned_before_ms);
    retention->deleted_before_ms = MAX(retention->deleted_before_ms, row->deleted_before_ms);
    return ROW_NEXT;
}

static enum row_verdict take_forgotten(void *context, void *row)
{
    struct retention *retention = context;
    retention->forgotten =
        retention->forgotten ? retention->forgotten : g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_add(retention->forgotten, (gpointer)((const struct counter_row *)row)->name);
    return ROW_NEXT;
}

static bool are_the_same(GHashTable *left, GHashTable *right)
{
    g_autoptr(GList) digests = left ? g_hash_table_get_keys(left) : NULL;
    bool is_same = g_list_length(digests) == (right ? g_hash_table_size(right) : 0);
    for (const GList *digest = digests; is_same && digest; digest = digest->next)
        is_same = g_hash_table_contains(right, digest->data);
    return is_same;
}

bool retention_read(struct database *database, GError **error)
{
    struct retention fresh = {0, 0, NULL};
    bool is_read = rows_scan(database, &horizons_table, NULL, take_horizons, &fresh, error) &&
                   rows_scan(database, &forgotten_table, &(struct row_filter){.where = "is_lifted = 0"},
                             take_forgotten, &fresh, error);
    g_autoptr(GHashTable) spent = is_read ? database->retention.forgotten : fresh.forgotten;
    database->forgotten_changes += is_read && !are_the_same(fresh.forgotten, spent);
    database->retention = is_read ? fresh : database->retention;

    return is_read;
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

bool retention_forgets_owner(const struct retention *retention, const char *owner)
{
    g_auto(GStrv) parts = g_strsplit(owner, "/", 2);
    return parts[0] && retention_forgets(retention, parts[1], parts[0]);
}

struct verdicts {
    struct database *database;
    GError **error;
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
    const struct verdicts *verdicts = context;
    bool is_found = false;
    if (!*verdicts->error)
        rows_has(verdicts->database, &forgotten_jobs_table,
                 &(struct row_filter){LOOK_UP("job", NUMBER_CELL(job)),
                                      &(struct window){MAX(0, head->first_ms - LONGEST_JOB_MS),
                                                       head->first_ms + LONGEST_JOB_MS},
                                      WHERE("cluster = ?", TEXT_CELL(head->origin.cluster))},
                 &is_found, verdicts->error);
    return is_found;
}

struct block *retention_filter(struct database *database, struct block *block, GError **error)
{
    const struct retention *retention = database_retention(database);
    if (!retention->forgotten)
        return block_keep(block);
    if (*block->head.origin.owner)
        return retention_forgets_owner(retention, block->head.origin.owner) ? NULL : block_keep(block);
    g_autoptr(GHashTable) by_name = g_hash_table_new(NULL, NULL);
    GError *failure = NULL;
    const struct forgetting forgetting = {is_forgotten, is_their_job,
                                          &(struct verdicts){database, &failure, by_name}};
    g_autoptr(Block) rest =
        block_names_forgotten(block, &forgetting) ? block_anonymise(block, &forgetting) : block_keep(block);
    return error_pass_on(failure, error) ? g_steal_pointer(&rest) : NULL;
}

bool retention_rewrite(struct database *database, const struct stored_block *stored, GBytes *bytes,
                       size_t *changed, GError **error)
{
    GError *failure = NULL;
    g_autoptr(Block) block = bytes ? block_decode(bytes, NULL) : NULL;
    g_autoptr(Block) rest = block ? retention_filter(database, block, &failure) : NULL;
    *changed += rest != block;
    /* As an arrival it could be too old to be taken back. */
    struct stored_block put = {0};
    return error_pass_on(failure, error) &&
           (rest == block ||
            ((!rest || database_put(database, rest, MAX(stored->grain, GRAIN_HOUR), &put, error)) &&
             (put.id == stored->id || database_delete(database, stored, error))));
}

static bool read_again(struct database *database, GError **error)
{
    return database_settle(database, error) && retention_read(database, error);
}

bool retention_set_forgotten(struct database *database, const char *cluster, const char *user,
                             bool is_forgotten, GError **error)
{
    g_autofree char *digest = digest_of(cluster, user);
    /* A lifted name keeps its row, so that an older backup does not forget it again. */
    return rows_put(database, &forgotten_table, &(struct counter_row){digest, !is_forgotten}, error) &&
           read_again(database, error);
}

bool retention_adopt_forgotten(struct database *database, const struct retention *other, GError **error)
{
    g_autoptr(GList) digests = other->forgotten ? g_hash_table_get_keys(other->forgotten) : NULL;
    bool is_done = database_begin(database, error), is_known = false;
    for (const GList *digest = digests; is_done && digest; digest = digest->next)
        is_done =
            rows_has(database, &forgotten_table,
                     &(struct row_filter){LOOK_UP("digest", TEXT_CELL(digest->data))}, &is_known, error) &&
            (is_known || rows_put(database, &forgotten_table, &(struct counter_row){digest->data, 0}, error));
    return is_done && read_again(database, error);
}

bool retention_advance(struct database *database, int64_t thinned_before_ms, int64_t deleted_before_ms,
                       GError **error)
{
    if (!database_begin(database, error))
        return false;
    const struct retention old = database->retention;
    const struct horizon_row row = {MAX(old.thinned_before_ms, MAX(thinned_before_ms, deleted_before_ms)),
                                    MAX(old.deleted_before_ms, deleted_before_ms)};
    const struct cell days[] = {DAY_CELL(row.thinned_before_ms), DAY_CELL(row.deleted_before_ms),
                                NUMBER_CELL(row.thinned_before_ms / DAY_MS + row.deleted_before_ms / DAY_MS)};
    /* A thinned job is split among months by its time. */
    return figures_mark_stale(database, (struct window){old.thinned_before_ms, row.thinned_before_ms - 1},
                              error) &&
           rows_put(database, &horizons_table, &row, error) && read_again(database, error) &&
           rows_delete(
               database, &horizons_table,
               &(struct row_filter){
                   .where = "thinned_day <= ? AND deleted_day <= ? AND thinned_day + deleted_day < ?", days},
               error) &&
           rows_delete(database, &stale_days_table, &(struct row_filter){.where = "day < ?", days}, error);
}

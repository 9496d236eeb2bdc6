#include "server/admission.h"

#include "base/files.h"
#include "base/hostlist.h"
#include "base/locks.h"
#include "import/log_file.h"
#include "model/block_codec.h"
#include "model/rewrite.h"
#include "server/allowance.h"
#include "server/intake.h"
#include "store/index.h"

#include <sys/mman.h>

enum {
    FURTHEST_AHEAD_MS = DAY_MS,
    /* A request may unpack to this many times the limit on its size. */
    UNPACKING_FACTOR = 4,
    /* What takes more memory than this is worked on one at a time. */
    LARGE_BYTES = 1 << 20,
    ORIGINS_OF_USER = 2000,
};

static pthread_mutex_t large_work = PTHREAD_MUTEX_INITIALIZER;

/* NULL for small work, which need not wait. */
static HeldLock *take_turn(bool is_large)
{
    if (is_large)
        pthread_mutex_lock(&large_work);
    return is_large ? &large_work : NULL;
}

/* Each origin costs every later query a little, and its names are never freed. */
static bool check_origins(const struct admission *admission, struct cursor origin, GError **error)
{
    static struct allowance is_new = ALLOWANCE(1, DAY_MS), of_users = ALLOWANCE(ORIGINS_OF_USER, DAY_MS);
    g_autofree char *owner = identity_as_owner(admission->sender, admission->settings),
                    *digest = g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)origin.at,
                                                          cursor_left(origin)),
                    *key = g_strconcat(owner, "/", digest, "/", admission->cluster, NULL);
    if (!allowance_spend(&is_new, key, 1) || allowance_spend(&of_users, owner, 1))
        return true;
    allowance_spend(&is_new, key, -1);
    return fail(error, "a user may upload %d kinds of record, counted for each node, in a day",
                ORIGINS_OF_USER);
}

static bool check_time(const struct block_head *head, GError **error)
{
    if (head->last_ms <= time_now() + FURTHEST_AHEAD_MS)
        return true;
    g_autoptr(GString) time = g_string_new(NULL);
    time_append_iso(time, head->last_ms);
    return fail(error, "the data of '%s' is stamped %s, more than a day in the future; check its clock",
                *head->origin.node ? head->origin.node : head->origin.cluster, time->str);
}

static bool set_user(void *user, struct record *record)
{
    struct field *field = record_field(record, METRIC_USER);
    if (field && !cursor_equals(field->text, SONAR_HEARTBEAT_USER))
        field->text = cursor_of(user);
    return true;
}

static bool place_upload(const struct admission *admission, struct origin *origin, GError **error)
{
    const struct identity *sender = admission->sender;
    g_autofree char *host = g_strndup(origin->node, host_short_length(origin->node)),
                    *owner = identity_as_owner(sender, admission->settings);
    const char *cluster = admission->cluster && *admission->cluster ? admission->cluster
                          : *origin->cluster                        ? origin->cluster
                                                                    : host;
    if (!*cluster || strlen(cluster) > BLOCK_MAX_NAME || strlen(owner) > BLOCK_MAX_NAME)
        return fail(error, "it names no cluster; give --cluster");
    g_autoptr(GError) failure = NULL;
    g_autoptr(Lookup) database = lookup_begin(admission->server, &failure);
    bool is_of_site = strcmp(cluster, admission->settings->cluster) == 0;
    if (!database || (!is_of_site && !index_has_cluster(database, cluster, &is_of_site, &failure))) {
        warn_user(&server_log, "%s", failure->message);
        return fail_as(error, ERROR_OF_STORE, "the server cannot read its store");
    }
    if (is_of_site)
        return fail_as(error, ERROR_DENIED,
                       "'%s' is a cluster of the site's, for which only a node may send; give another name "
                       "with --cluster",
                       cluster);
    origin->cluster = g_intern_string(cluster);
    origin->owner = g_intern_string(owner);
    return true;
}

static bool place(const struct admission *admission, struct origin *origin, GError **error)
{
    const struct identity *sender = admission->sender;
    /* These hold beyond one cluster. */
    if (origin->topic == TOPIC_CONFIGURATION || origin->topic == TOPIC_MODULES)
        return fail(error, "configurations and maps of modules are imported on the server");
    if (sender->role != VIEWER_NODE)
        return place_upload(admission, origin, error);
    if (*origin->cluster && strcmp(origin->cluster, sender->cluster) != 0)
        return fail_as(error, ERROR_DENIED,
                       "the data is of the cluster '%s', and the credentials are for '%s'", origin->cluster,
                       sender->cluster);
    origin->cluster = g_intern_string(sender->cluster);
    return !*origin->owner || fail(error, "a node cannot send a user's upload");
}

static bool admit(struct admission *admission, struct block *block, GError **error)
{
    struct origin claimed = block->head.origin;
    bool is_upload = admission->sender->role != VIEWER_NODE;
    if (!check_time(&block->head, error) || !place(admission, &block->head.origin, error) ||
        !block_unpack_all(block, error))
        return false;
    /* The name that they had on the other machine means nothing here. */
    g_autoptr(Block) renamed = is_upload ? block_rewrite(block, set_user, admission->sender->user) : NULL;
    g_autoptr(GBytes) bytes = !renamed && block->encoded && origin_equal(&claimed, &block->head.origin)
                                  ? g_bytes_ref(block->encoded)
                                  : block_encode(renamed ? renamed : block, error);
    if (bytes)
        g_byte_array_append(admission->admitted, g_bytes_get_data(bytes, NULL),
                            (guint)g_bytes_get_size(bytes));
    admission->blocks += bytes != NULL;
    return bytes != NULL;
}

bool admit_block(struct admission *admission, GBytes *bytes, GError **error)
{
    struct block_outline outline = block_outline(bytes);
    size_t most_bytes = (size_t)admission->settings->body_bytes * UNPACKING_FACTOR;
    admission->unpacked_bytes += outline.unpacked_bytes;
    if (admission->unpacked_bytes > most_bytes)
        return fail_as(error, ERROR_PAST_LIMIT, "it unpacks to more than the limit of %zu KiB",
                       most_bytes >> 10);
    if (admission->sender->role != VIEWER_NODE && !check_origins(admission, outline.origin, error))
        return false;
    G_GNUC_UNUSED g_autoptr(HeldLock) large = take_turn(outline.unpacked_bytes > LARGE_BYTES);
    g_autoptr(Block) block = block_decode(bytes, error);
    return block && admit(admission, block, error);
}

struct harvesting {
    struct admission *admission;
    struct log_result *result;
    GError *refusal;
};

static bool take_harvested(void *context, struct block *taken, GError **error)
{
    (void)error;
    struct harvesting *harvesting = context;
    g_autoptr(Block) block = taken;
    if (admit(harvesting->admission, block, harvesting->refusal ? NULL : &harvesting->refusal) &&
        !harvesting->result->first.origin.cluster)
        harvesting->result->first = block->head;
    return true;
}

bool admit_log(struct admission *admission, struct cursor text, struct log_result *result, GError **error)
{
    g_auto(FileDescriptor) fd = memfd_create("upload", MFD_CLOEXEC);
    /* An upload is whole, which a log's last line is only known to be by its end. */
    bool is_packed = cursor_literal(&(struct cursor){text.at, text.end}, "\x1f\x8b") ||
                     cursor_literal(&(struct cursor){text.at, text.end}, "\x28\xb5\x2f\xfd");
    if (fd < 0 || !write_all(fd, text.at, cursor_left(text)) || !write_all(fd, "\n", !is_packed))
        return fail_as(error, ERROR_OF_STORE, "the server is short of memory or descriptors");
    G_GNUC_UNUSED g_autoptr(HeldLock) large = take_turn(is_packed || cursor_left(text) > LARGE_BYTES);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    struct harvesting harvesting = {admission, result, NULL};
    g_autoptr(Harvest) harvest = harvest_new(SOURCE_SONAR, take_harvested, &harvesting);
    harvest_set_cluster(harvest, admission->sender->cluster, false);
    struct log_reading reading = {.log = {.harvest = harvest,
                                          .settings = admission->settings,
                                          .modified_ms = time_now(),
                                          .day_ms = UNKNOWN},
                                  .complaints = result->complaints,
                                  .most_bytes = (size_t)admission->settings->body_bytes * UNPACKING_FACTOR,
                                  .name = "the body"};
    bool is_read = log_file_read(&reading, path, error) == LOG_READ;
    result->counts = reading.log.counts;
    if (harvesting.refusal && is_read)
        g_propagate_error(error, harvesting.refusal);
    else if (harvesting.refusal)
        g_error_free(harvesting.refusal);

    return is_read && !harvesting.refusal;
}

bool admission_commit(struct admission *admission, GError **error)
{
    if (!intake_put(admission->server->intake, admission->admitted, error))
        return false;
    admission->server->counters[COUNT_BLOCKS] += (int64_t)admission->blocks;
    g_byte_array_set_size(admission->admitted, 0);
    return true;
}

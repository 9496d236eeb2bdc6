/* jobsight ship: sends a store's inbox to a server. It may be killed at any point, since it deletes last. */
#include "actions/actions.h"

#include "actions/ship/sender.h"
#include "base/files.h"
#include "base/store_name.h"
#include "base/text.h"
#include "inbox/inbox_names.h"
#include "inbox/inbox_reader.h"
#include "store/copy.h"
#include "store/verify.h"

#include <sys/stat.h>

enum {
    LOOK_PERIOD_MS = SECOND_MS,
    /* More than this is no single bad block but a wrong setting, and on a diskless node they would fill
     * memory. */
    MOST_SET_ASIDE = 1000,
    NAMED_REFUSALS = 10,
};

static const struct option_spec ship_options[] = {
    {"to", NULL, OPTION_LIST, "URL,...", "The server, or any of several (the setting 'remote')"},
    {"follow", NULL, OPTION_FLAG, NULL, "Go on, and send each block as it is written"},
    {"cluster", NULL, OPTION_TEXT, "NAME", "What your own recordings are filed under"},
    {"token-file", "auth-file", OPTION_LOCAL, "FILE", "The node's token, or yours ($JOBSIGHT_TOKEN)"},
    {0},
};

struct shipping {
    struct sender sender;
    const char *store;
    char *places_path;
    GKeyFile *places; /* how much of each file is sent, under its sealed name */
    /* Of the file at hand: */
    size_t sent_until;
};

static bool name_refusal(const struct sender *sender, GBytes *block, const char *reason, GError **error)
{
    (void)block;
    (void)error;
    if (sender->refused <= NAMED_REFUSALS || sender->persists)
        warn_user(sender->request->warner, "a block is refused: %s", reason);
    return true;
}

static bool set_aside(const struct sender *sender, GBytes *block, const char *reason, GError **error)
{
    const char *store = request_store(sender->request);
    g_autoptr(GPtrArray) earlier = inbox_list_refused(store, error);
    g_autofree char *path = NULL;
    if (earlier && earlier->len >= MOST_SET_ASIDE)
        return fail(error, "a block is refused: %s; and inbox/refused is full, so the inbox is left as it is",
                    reason);
    if (!earlier || !inbox_set_aside(store, block, &path, error))
        return false;
    g_autofree char *whole = g_strdup_printf("%s; set aside as %s", reason, path);
    return name_refusal(sender, block, whole, error);
}

static bool take_item(void *context, const struct inbox_item *item, GError **error)
{
    struct shipping *shipping = context;
    /* Its writer has yet to finish it, or never will. */
    if (item->state == FRAME_CUT)
        return true;
    shipping->sent_until = item->offset + g_bytes_get_size(item->bytes);
    if (item->state != FRAME_DAMAGED)
        return sender_add(&shipping->sender, item->bytes, error);
    shipping->sender.refused++;
    return shipping->sender.on_refusal(&shipping->sender, item->bytes, frame_state_text(item->state), error);
}

static bool send_from(struct shipping *shipping, const char *path, GBytes *contents, size_t *offset,
                      GError **error)
{
    *offset = MIN(*offset, g_bytes_get_size(contents));
    g_autoptr(GBytes) rest = g_bytes_new_from_bytes(contents, *offset, g_bytes_get_size(contents) - *offset);
    shipping->sent_until = 0;
    bool is_sent =
        inbox_split(path, rest, take_item, shipping, error) && sender_flush(&shipping->sender, error);
    *offset += is_sent ? shipping->sent_until : 0;
    return is_sent;
}

/* Notes its new place in the other table, unless it is deleted. */
static bool ship_file(struct shipping *shipping, const char *path, GKeyFile *places, GError **error)
{
    bool is_open = g_str_has_suffix(path, INBOX_OPEN), deletes = !is_open && !shipping->sender.is_personal;
    g_autofree char *sealed = is_open ? inbox_sealed_path(path) : g_strdup(path),
                    *name = g_path_get_basename(sealed);
    g_autofree char *key = g_compute_checksum_for_string(G_CHECKSUM_SHA1, name, -1);
    size_t offset = g_key_file_get_uint64(shipping->places, "sent", key, NULL);
    struct stat status;
    bool has_more = stat(path, &status) == 0 && (size_t)status.st_size > offset;
    g_autoptr(GError) failure = NULL;
    g_autoptr(GBytes) contents = has_more ? inbox_file_contents(path, &failure) : NULL;
    if (failure)
        warn_user(shipping->sender.request->warner, "%s; left in the inbox", failure->message);
    if (contents && !send_from(shipping, path, contents, &offset, error))
        return false;
    if (deletes && !failure)
        return unlink(path) == 0 || errno == ENOENT || fail_errno(error, "cannot remove %s", path);
    g_key_file_set_uint64(places, "sent", key, offset);
    return true;
}

static bool ship_inbox(struct shipping *shipping, GError **error)
{
    g_autoptr(GPtrArray) paths = inbox_claim_all(shipping->store, error);
    g_autoptr(GKeyFile) places = g_key_file_new();
    for (guint i = 0; paths && i < paths->len; i++)
        if (!ship_file(shipping, paths->pdata[i], places, error))
            return false;
    if (!paths)
        return false;
    g_autofree char *before = g_key_file_to_data(shipping->places, NULL, NULL),
                    *now = g_key_file_to_data(places, NULL, NULL);
    g_autoptr(GBytes) bytes = g_bytes_new(now, strlen(now));
    /* Without it, blocks are only sent twice. */
    if (strcmp(before, now) != 0 && !shipping->sender.is_personal)
        file_replace_private(shipping->places_path, bytes);
    g_key_file_unref(shipping->places);
    shipping->places = g_steal_pointer(&places);
    return true;
}

static bool ship_store(struct shipping *shipping, GError **error)
{
    struct sender *sender = &shipping->sender;
    g_autoptr(GBytes) saved = sender->is_personal ? NULL : file_read_own(shipping->places_path);
    if (saved && g_bytes_get_size(saved) > 0)
        g_key_file_load_from_bytes(shipping->places, saved, G_KEY_FILE_NONE, NULL);
    sender->on_refusal = sender->is_personal ? name_refusal : set_aside;
    if (!ship_inbox(shipping, error))
        return false;
    g_autoptr(Database) database = sender->is_personal ? database_open_to_read(shipping->store, error) : NULL;
    if (sender->is_personal &&
        !(database && copy_stored_blocks(database, sender_add, sender, error) && sender_flush(sender, error)))
        return false;
    g_clear_pointer(&database, database_close);
    while (sender->persists) {
        /* Nodes sample at the same moment, and must not all send then. */
        g_usleep((gulong)g_random_int_range(LOOK_PERIOD_MS / 2, LOOK_PERIOD_MS * 5 / 2) * 1000);
        if (!ship_inbox(shipping, error))
            return false;
    }
    return true;
}

static bool ship_named(struct shipping *shipping, const GPtrArray *paths, GError **error)
{
    shipping->sender.on_refusal = name_refusal;
    for (guint i = 0; i < paths->len; i++) {
        g_autoptr(GMappedFile) file = g_mapped_file_new(paths->pdata[i], FALSE, error);
        g_autoptr(GBytes) contents = file ? g_mapped_file_get_bytes(file) : NULL;
        if (contents && (g_bytes_get_size(contents) < FRAME_MAGIC_BYTES ||
                         memcmp(g_bytes_get_data(contents, NULL), FRAME_MAGIC, FRAME_MAGIC_BYTES) != 0))
            return fail(error, "%s holds no recordings; 'jobsight export' writes such a file",
                        (const char *)paths->pdata[i]);
        size_t offset = 0;
        if (!contents || !send_from(shipping, paths->pdata[i], contents, &offset, error))
            return false;
        if (offset < g_bytes_get_size(contents))
            return fail(error, "%s is cut short; what it has was sent", (const char *)paths->pdata[i]);
    }
    return true;
}

static bool run_ship(const struct request *request, GError **error)
{
    const GPtrArray *paths = options_operands(request->options);
    const char *store = request_store(request);
    g_autofree char *places_path = g_build_filename(store, "state", "shipped", NULL);
    struct shipping shipping = {.store = store, .places_path = places_path, .places = g_key_file_new()};
    bool is_done =
        (paths->len > 0 || store_has_inbox(store, error)) &&
        (paths->len > 0 || options_flag(request->options, "follow") || store_exists(store, error)) &&
        sender_open(&shipping.sender, request, error) &&
        (paths->len > 0 ? ship_named(&shipping, paths, error) : ship_store(&shipping, error));
    const struct sender *sender = &shipping.sender;
    if (is_done)
        request_say(request, "Sent %zu block%s%s.", sender->sent, text_plural(sender->sent),
                    sender->is_personal ? " as your own, and deleted nothing" : "");
    g_autofree char *database = g_build_filename(store, DATABASE_FILE, NULL);
    if (is_done && !sender->is_personal && paths->len == 0 && access(database, F_OK) == 0)
        warn_user(request->warner, "what 'compact' or 'import' has put into the database is not sent; export "
                                   "it, and ship that file");
    is_done = is_done && (sender->refused == 0 || fail(error, "%zu block%s refused", sender->refused,
                                                       sender->refused == 1 ? " was" : "s were"));
    sender_clear(&shipping.sender);
    g_key_file_unref(shipping.places);
    return is_done;
}

const struct verb verb_ship = {
    .name = "ship",
    .operands = "[FILE...]",
    .summary = "Send the inbox, or exported files, to a server",
    .options = (const struct option_spec *const[]){ship_options, owner_options, NULL},
    .privacy = PRIVACY_OWNER,
    .run = run_ship,
};

/* A store's directory, and whether the programs around it are at work. */
#include "actions/doctor/checkup.h"
#include "base/files.h"
#include "base/site_paths.h"
#include "base/store_name.h"
#include "base/text.h"
#include "inbox/inbox_names.h"
#include "inbox/inbox_reader.h"
#include "store/database.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#define TOPIC "Store"
/* The shipper pauses for up to half a minute between tries. */
#define LONGEST_WAIT_MS (5 * MINUTE_MS)
#define MISSED_SAMPLES 3

static bool has(const char *store, const char *name)
{
    g_autofree char *path = g_build_filename(store, name, NULL);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

/* The times at which the files of a directory in the store, with an ending, were last written. */
static struct window times_of_files(const char *store, const char *inside, const char *ending)
{
    g_autofree char *directory = g_build_filename(store, inside, NULL);
    g_autoptr(GPtrArray) names = directory_list(directory, NULL);
    struct window times = NO_TIME;
    for (guint i = 0; names && i < names->len; i++) {
        g_autofree char *path = g_build_filename(directory, names->pdata[i], NULL);
        struct stat status;
        if (g_str_has_suffix(path, ending) && stat(path, &status) == 0 && S_ISREG(status.st_mode))
            window_widen(&times, (struct window){status.st_mtime * SECOND_MS, status.st_mtime * SECOND_MS});
    }
    return times;
}

static void check_owners(struct checkup *checkup, const char *store, uid_t owner)
{
    g_autoptr(GPtrArray) names = directory_list(store, NULL);
    for (guint i = 0; names && i < names->len; i++) {
        g_autofree char *path = g_build_filename(store, names->pdata[i], NULL);
        struct stat status;
        if (lstat(path, &status) != 0 || status.st_uid == owner || owner == 0)
            continue;
        checkup_flag(checkup, VERDICT_FAULT, TOPIC, MEND("Run chown -R --reference=%s %s", store, store),
                     "%s has another owner than its store", path);
        return;
    }
}

static void check_directory(struct checkup *checkup, const char *store, const struct stat *status)
{
    guint results = checkup->results->len;
    struct statvfs disk;
    g_autoptr(GString) room = g_string_new(NULL);
    g_autoptr(GPtrArray) refused = inbox_list_refused(store, NULL);
    bool knows_room = statvfs(store, &disk) == 0;
    text_append_size(room, knows_room ? (double)disk.f_bavail * (double)disk.f_frsize : 0);
    if (status->st_mode & (S_IRWXG | S_IRWXO))
        checkup_flag(checkup, VERDICT_FAULT, TOPIC, MEND("Run chmod 700 %s", store),
                     "%s is open to other users, and its files show everyone's jobs", store);
    if (access(store, W_OK) != 0)
        checkup_flag(checkup, VERDICT_FAULT, TOPIC, MEND("Run this as its owner, or see to its file system."),
                     "%s cannot be written: %s", store, g_strerror(errno));
    check_owners(checkup, store, status->st_uid);
    if (knows_room && disk.f_bavail < disk.f_blocks / 20 && disk.f_bavail * disk.f_frsize < 1U << 30)
        checkup_flag(checkup, VERDICT_FAULT, TOPIC, MEND("Make room, or set an age in [retention]."),
                     "The disk of %s has only %s left", store, room->str);
    if (refused && refused->len > 0)
        checkup_flag(
            checkup, VERDICT_NOTE, TOPIC,
            MEND("The log of the shipper or server says why. Once that is mended, move them up into inbox/ "
                 "to have them tried again. Damaged ones can only be deleted."),
            "%s/inbox/refused has %u block%s that could not be taken", store, refused->len,
            text_plural(refused->len));
    if (checkup->results->len == results)
        checkup_pass(checkup, TOPIC, "%s is private, with %s of room", store, room->str);
}

void checkup_flag_store(struct checkup *checkup, const GError *error)
{
    checkup_flag(checkup, VERDICT_FAULT, TOPIC,
                 MEND("'jobsight check' tells more. If it is damaged, move it away and restore a backup."),
                 "%s", error->message);
}

static void check_database(struct checkup *checkup, const char *store)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Database) database = database_open_to_read(store, &error);
    if (!database)
        checkup_flag_store(checkup, error);
}

static void check_agents_work(struct checkup *checkup, const char *store, int64_t sampled_ms)
{
    const struct request *request = checkup->request;
    int64_t silent_ms = request->now_ms - sampled_ms;
    if (silent_ms > MISSED_SAMPLES * request->settings->interval_ms + 10 * SECOND_MS)
        checkup_flag(
            checkup, VERDICT_FAULT, "Agent",
            MEND("Run systemctl start jobsight-agent, and if that fails journalctl -u jobsight-agent"),
            "It has taken no sample for %s", checkup_duration(silent_ms));
    else
        checkup_pass(checkup, "Agent", "Its last sample is %s old", checkup_duration(MAX(0, silent_ms)));
    struct window sealed = times_of_files(store, INBOX_DIRECTORY, INBOX_SEALED);
    if (*request->settings->remote && sealed.from_ms < request->now_ms - LONGEST_WAIT_MS)
        checkup_flag(
            checkup, VERDICT_FAULT, "Shipper",
            MEND(
                "Run systemctl start jobsight-ship; if it is running, journalctl -u jobsight-ship says why."),
            "Samples have waited %s to be sent", checkup_duration(request->now_ms - sealed.from_ms));
}

static void check_servers_lock(struct checkup *checkup, const char *store)
{
    g_autofree char *path = g_build_filename(store, SERVER_LOCK_FILE, NULL);
    g_auto(FileDescriptor) lock = open(path, O_RDONLY | O_CLOEXEC);
    if (lock >= 0 && flock(lock, LOCK_SH | LOCK_NB) == 0)
        checkup_flag(checkup, VERDICT_FAULT, "Server",
                     MEND("Run systemctl start jobsight-server, and if that fails journalctl -u "
                          "jobsight-server. If this is a server no more, move the store away."),
                     "None is running on %s", store);
    else
        checkup->has_server = true;
}

void check_store(struct checkup *checkup, const char *store)
{
    struct stat status;
    if (store_is_shared(store)) {
        checkup->has_server = checkup->is_servers_machine = true;
        check_silent_nodes(checkup, store);
        check_agents(checkup, store);
        return;
    }
    if (stat(store, &status) != 0 || !S_ISDIR(status.st_mode)) {
        if (!options_has(checkup->request->options, "store") && errno == ENOENT)
            checkup_pass(checkup, TOPIC, "%s is made by your first 'jobsight run'", store);
        else
            checkup_flag(checkup, VERDICT_FAULT, TOPIC, MEND("Name a store's directory with --store."),
                         "%s is no directory that you can read", store);
        return;
    }
    check_directory(checkup, store, &status);
    check_database(checkup, store);
    struct window sampled = times_of_files(store, "state", AGENT_STATE_ENDING);
    bool has_agent = sampled.from_ms <= sampled.to_ms, has_server = has(store, SERVER_LOCK_FILE);
    checkup->has_agent |= has_agent;
    if (has_agent)
        check_agents_work(checkup, store, sampled.to_ms);
    if (has_agent && *checkup->request->settings->remote)
        check_shippers_files(checkup, &status);
    /* A server that cannot read its key has never made its lock. */
    if (has_server || strcmp(store, SERVER_STORE) == 0) {
        checkup->is_servers_machine = true;
        check_servers_files(checkup, &status);
    }
    if (has_server) {
        check_servers_lock(checkup, store);
        check_silent_nodes(checkup, store);
    }
    if (has_agent || has_server)
        check_agents(checkup, store);
}

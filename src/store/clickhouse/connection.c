#include "store/clickhouse/connection.h"

#include "base/curl.h"
#include "base/files.h"
#include "base/times.h"

#include <inttypes.h>
#include <signal.h>

enum {
    CONNECT_SECONDS = 5,
    SILENT_SECONDS = 300,
    /* ClickHouse would wait three minutes for the hosts of a cluster. */
    PATIENT_SECONDS = 3600,
    REPLY_BYTES_IN_MEMORY = 32 << 20,
    LONGEST_COMPLAINT = 400,
    QUORUM_PATIENCE_MS = 20 * SECOND_MS,
    /* ClickHouse's codes: */
    CODE_UNKNOWN_TABLE = 60,
    CODE_UNKNOWN_DATABASE = 81,
    CODE_ALL_TRIES_FAILED = 279,
    CODE_TOO_FEW_REPLICAS = 285,
    CODE_QUORUM_IS_BUSY = 286,
    CODE_ALL_REPLICAS_STALE = 369,
};

/*
 * An answer is whole or an error, and an insert is on the shards when it is answered. One replica is asked as
 * long as it lives, so that reads see earlier writes, and none that is far behind.
 */
#define SETTINGS                                                                                             \
    "wait_end_of_query=1&skip_unavailable_shards=0&insert_distributed_sync=1&load_balancing=in_order"        \
    "&max_replica_delay_for_distributed_queries=" G_STRINGIFY(                                               \
        LONGEST_LAG_SECONDS) "&fallback_to_stale_replicas_for_distributed_queries=0"                         \
                             "&connect_timeout_with_failover_ms=1000&insert_quorum_timeout=20000"
/* A profile may have limits that cut an answer short without a word. */
#define WHOLE_ANSWERS                                                                                        \
    "&read_overflow_mode=throw&result_overflow_mode=throw&timeout_overflow_mode=throw&sort_overflow_mode="   \
    "throw"                                                                                                  \
    "&group_by_overflow_mode=throw&set_overflow_mode=throw&transfer_overflow_mode=throw"
/* By default an insert may have 100. 18.16 has no such limit, and refuses the setting. */
#define PARTITION_LIMIT "max_partitions_per_insert_block"

struct reply {
    GByteArray *bytes;
    int fd; /* of a temporary file, once it is long */
};

static size_t receive(char *data, size_t size, size_t count, void *context)
{
    struct reply *reply = context;
    if (reply->fd < 0 &&
        g_byte_array_append(reply->bytes, (guint8 *)data, (guint)(size * count))->len < REPLY_BYTES_IN_MEMORY)
        return size * count;
    bool is_written = reply->fd >= 0 ? write_all(reply->fd, data, size * count)
                                     : (reply->fd = temporary_file_open()) >= 0 &&
                                           write_all(reply->fd, reply->bytes->data, reply->bytes->len);
    return is_written ? size * count : 0;
}

static GBytes *finish_reply(struct reply *reply, GError **error)
{
    g_autoptr(GBytes) bytes = g_byte_array_free_to_bytes(reply->bytes);
    g_auto(FileDescriptor) fd = reply->fd;
    g_autoptr(GMappedFile) file = fd >= 0 ? g_mapped_file_new_from_fd(fd, FALSE, error) : NULL;
    return fd < 0 ? g_steal_pointer(&bytes) : file ? g_mapped_file_get_bytes(file) : NULL;
}

static void fail_as_server_says(struct connection *connection, long status, GBytes *reply, GError **error)
{
    size_t size = 0;
    const char *data = g_bytes_get_data(reply, &size);
    g_autofree char *text = g_strndup(data ? data : "", MIN(size, LONGEST_COMPLAINT));
    struct cursor in = cursor_of(text);
    int64_t code = 0;
    connection->code =
        cursor_literal(&in, "Code: ") && cursor_natural(&in, &code) ? (int)MIN(code, INT_MAX) : 0;
    const char *meaning = code == CODE_ALL_TRIES_FAILED || code == CODE_ALL_REPLICAS_STALE
                              ? "a shard is down, or has no replica that is up to date: "
                          : code == CODE_TOO_FEW_REPLICAS || code == CODE_QUORUM_IS_BUSY
                              ? "a shard has fewer replicas up than replicas= asks for: "
                              : "";
    error_set(error, ERROR_OF_STORE, 0, "%s: %sClickHouse answers %ld: %s", connection->address.name, meaning,
              status, g_strstrip(g_strdelimit(text, "\r\n", ' ')));
}

/* Without its own handling of signals, which is unsafe for threads, libcurl may raise SIGPIPE. */
static sigset_t hold_sigpipe(void)
{
    sigset_t broken, before;
    sigemptyset(&broken);
    sigaddset(&broken, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken, &before);
    return before;
}

static void drop_sigpipe(const sigset_t *before)
{
    sigset_t broken;
    sigemptyset(&broken);
    sigaddset(&broken, SIGPIPE);
    while (sigtimedwait(&broken, NULL, &(struct timespec){0}) == SIGPIPE)
        continue;
    pthread_sigmask(SIG_SETMASK, before, NULL);
}

/* The caller frees it. insert may be NULL. */
static char *url_of(const struct connection *connection, const char *server, const char *insert)
{
    int64_t replicas = connection->address.replicas;
    GString *url = g_string_new(server);
    g_string_append_printf(url, "/?" SETTINGS WHOLE_ANSWERS "&insert_quorum=%" PRId64,
                           replicas > 1 ? replicas : 0);
    if (connection->is_patient)
        g_string_append_printf(url, "&distributed_ddl_task_timeout=%d", PATIENT_SECONDS);
    if (connection->lifts_partition_limit)
        g_string_append(url, "&" PARTITION_LIMIT "=0");
    if (insert)
        g_string_append_uri_escaped(g_string_append(url, "&query="), insert, NULL, FALSE);
    return g_string_free(url, FALSE);
}

static GBytes *ask_once(struct connection *connection, const char *sql, const GByteArray *rows,
                        GError **error)
{
    const struct address *address = &connection->address;
    const char *server = address->urls->pdata[connection->server];
    g_autofree char *url = url_of(connection, server, rows ? sql : NULL);
    CURL *handle = connection->handle;
    char reason[CURL_ERROR_SIZE] = "";
    struct reply reply = {g_byte_array_new(), -1};
    struct curl_slist *headers = CURL_CALL(curl_slist_append)(NULL, "Expect:");
    SET(handle, URL, url);
    SET(handle, HTTPHEADER, headers);
    SET(handle, NOSIGNAL, 1L);
    SET(handle, NOPROXY, "*");
    SET(handle, USERPWD, address->credentials);
    if (address->ca_file)
        SET(handle, CAINFO, address->ca_file);
    SET(handle, CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    SET(handle, TCP_KEEPALIVE, 1L);
    SET(handle, LOW_SPEED_LIMIT, connection->is_patient ? 0L : 1L);
    SET(handle, LOW_SPEED_TIME, (long)SILENT_SECONDS);
    SET(handle, ERRORBUFFER, reason);
    SET(handle, WRITEFUNCTION, receive);
    SET(handle, WRITEDATA, &reply);
    SET(handle, POSTFIELDSIZE_LARGE, (curl_off_t)(rows ? rows->len : strlen(sql)));
    SET(handle, POSTFIELDS, rows ? (const char *)rows->data : sql);
    sigset_t signals = hold_sigpipe();
    CURLcode result = CURL_CALL(curl_easy_perform)(handle);
    drop_sigpipe(&signals);
    long status = 0;
    CURL_CALL(curl_easy_getinfo)(handle, CURLINFO_RESPONSE_CODE, &status);
    CURL_CALL(curl_easy_reset)(handle);
    CURL_CALL(curl_slist_free_all)(headers);
    connection->code = 0;
    g_autoptr(GBytes) bytes = finish_reply(&reply, result == CURLE_OK ? error : NULL);
    /* An insert has no answer, so any text is an exception that came after the head, or a proxy's page. */
    bool is_refused = bytes && (status != 200 || (rows && g_bytes_get_size(bytes) > 0));
    if (result != CURLE_OK)
        error_set(error, ERROR_OF_STORE, 0, "%s: cannot reach ClickHouse at %s: %s", address->name, server,
                  *reason ? reason : CURL_CALL(curl_easy_strerror)(result));
    else if (is_refused)
        fail_as_server_says(connection, status, bytes, error);
    return result == CURLE_OK && !is_refused ? g_steal_pointer(&bytes) : NULL;
}

static bool is_about_missing_tables(int code)
{
    return code == CODE_UNKNOWN_DATABASE || code == CODE_UNKNOWN_TABLE;
}

GBytes *connection_ask(struct connection *connection, const char *sql, const GByteArray *rows, GError **error)
{
    if (!connection->handle && !(connection->handle = curl_handle_new(error)))
        return NULL;
    g_autoptr(GError) told = NULL;
    int64_t until_ms = time_monotonic() + QUORUM_PATIENCE_MS;
    connection->lacks_tables = true;
    connection->lifts_partition_limit = false;
    for (guint left = connection->address.urls->len, weight = 0; left > 0;) {
        g_autoptr(GError) failure = NULL;
        GBytes *reply = ask_once(connection, sql, rows, &failure);
        if (reply || !failure)
            return reply;
        if (rows && !connection->lifts_partition_limit && strstr(failure->message, PARTITION_LIMIT)) {
            connection->lifts_partition_limit = true;
            continue;
        }
        connection->lacks_tables &= is_about_missing_tables(connection->code);
        /* What a server says of the store tells more than that others are down, or lack it. */
        guint own_weight = is_about_missing_tables(connection->code) ? 1 : connection->code ? 3 : 2;
        if (own_weight == 2 && weight == 2) {
            g_prefix_error(&told, "%s; ", failure->message);
        } else if (own_weight >= weight) {
            g_clear_error(&told);
            told = g_steal_pointer(&failure);
            weight = own_weight;
        }
        /* Before 20.10, a table takes one insert with a quorum at a time. */
        if (connection->code == CODE_QUORUM_IS_BUSY && time_monotonic() < until_ms) {
            g_usleep((gulong)g_random_int_range(10, 150) * 1000);
        } else {
            connection->server = (connection->server + 1) % connection->address.urls->len;
            left--;
        }
    }
    g_propagate_error(error, g_steal_pointer(&told));
    return NULL;
}

bool connection_run(struct connection *connection, GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *sql = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autoptr(GBytes) reply = connection_ask(connection, sql, NULL, error);
    return reply != NULL;
}

void connection_clear(struct connection *connection)
{
    sigset_t signals = hold_sigpipe();
    if (connection->handle)
        CURL_CALL(curl_easy_cleanup)(connection->handle);
    drop_sigpipe(&signals);
    address_clear(&connection->address);
}

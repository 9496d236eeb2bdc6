#include "import/xalt_syslog.h"

#include "base/text.h"
#include "import/xalt.h"

#include <zlib.h>

enum {
    USUAL_CHUNK_BYTES = 512,
    MOST_CHUNKS = 8192,
    LARGEST_RECORD = 16 << 20,
    /* A record whose first chunk is further back is given up. */
    LINES_OF_PATIENCE = 100000,
    MOST_WAITING_BYTES = 64 << 20,
    RECENT_RECORDS = 4096,
};

struct partial {
    GList link;
    char *key;
    struct line_mark first;
    size_t bytes;
    size_t count, missing;
    GString *chunks[];
};

struct xalt_syslog {
    GHashTable *partials;
    GQueue by_age;
    GHashTable *recent[2]; /* the keys of whole records, so that a chunk that comes twice begins no new one */
    size_t waiting_bytes;
    size_t given_up, first_given_up_line;
    struct json_reader *json;
};

static bool has_month(struct cursor line)
{
    char month[4] = "";
    memcpy(month, line.at, MIN(3, cursor_left(line)));
    return cursor_left(line) > strlen("Jan  1 00:00:00") && line.at[3] == ' ' && line.at[9] == ':' &&
           words_contain("Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec", month);
}

bool syslog_matches(struct cursor line)
{
    struct cursor rest = line;
    int64_t number = 0;
    if (cursor_char(&rest, '<'))
        return cursor_natural(&rest, &number) && cursor_char(&rest, '>');
    if (cursor_literal(&rest, "V:") || cursor_literal(&rest, "XALT_LOGGING"))
        return true;
    if (!cursor_at_digit(line))
        return !cursor_done(line) && g_ascii_isupper(*line.at) && has_month(line);
    /* Sonar's oldest lines begin with a time too, and have a comma after it. */
    const size_t date = strlen("2025-01-01T"), shortest = strlen("2025-01-01T00:00:00");
    if (cursor_left(line) <= shortest || (line.at[date - 1] != 'T' && line.at[date - 1] != ' ') ||
        line.at[date + 2] != ':')
        return false;
    const char *end =
        memchr(line.at + shortest, ' ', MIN(cursor_left(line) - shortest, sizeof ".000000+01:00"));
    return end && !memchr(line.at, ',', (size_t)(end - line.at));
}

static void partial_free(gpointer data)
{
    struct partial *partial = data;
    for (size_t i = 0; i < partial->count; i++)
        if (partial->chunks[i])
            g_string_free(partial->chunks[i], TRUE);
    g_free(partial->key);
    g_free(partial);
}

static GHashTable *keys_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

struct xalt_syslog *xalt_syslog_new(void)
{
    struct xalt_syslog *syslog = g_new(struct xalt_syslog, 1);
    *syslog = (struct xalt_syslog){g_hash_table_new_full(g_str_hash, g_str_equal, NULL, partial_free),
                                   .recent = {keys_new(), keys_new()}, .json = json_reader_new()};
    return syslog;
}

static void forget(struct xalt_syslog *syslog, struct partial *partial)
{
    syslog->waiting_bytes -= partial->bytes;
    g_queue_unlink(&syslog->by_age, &partial->link);
    g_hash_table_remove(syslog->partials, partial->key);
}

static void give_up_oldest(struct xalt_syslog *syslog)
{
    struct partial *oldest = g_queue_peek_head(&syslog->by_age);
    if (syslog->given_up++ == 0)
        syslog->first_given_up_line = oldest->first.lines_before + 1;
    forget(syslog, oldest);
}

size_t xalt_syslog_finish(struct xalt_syslog *syslog, struct line_mark *mark, size_t *first_line)
{
    const struct partial *oldest = g_queue_peek_head(&syslog->by_age);
    if (oldest && oldest->first.offset < mark->offset)
        *mark = oldest->first;
    while (syslog->by_age.length > 0)
        give_up_oldest(syslog);
    size_t given_up = syslog->given_up;
    *first_line = syslog->first_given_up_line;
    g_hash_table_unref(syslog->partials);
    g_hash_table_unref(syslog->recent[0]);
    g_hash_table_unref(syslog->recent[1]);
    json_reader_free(syslog->json);
    g_free(syslog);
    return given_up;
}

/* CRC-16/CCITT-FALSE over the object, with FFFF in the place of the checksum. */
static bool has_right_checksum(const GString *text)
{
    const size_t digits_at = strlen("{\"crc\":\"0x");
    const char *end = memrchr(text->str, '}', text->len);
    if (!g_str_has_prefix(text->str, "{\"crc\":\"0x") || !end)
        return true;
    unsigned crc = 0xffff;
    for (size_t i = 0; text->str + i <= end; i++) {
        crc ^= (unsigned)(i >= digits_at && i < digits_at + 4 ? 'F' : (unsigned char)text->str[i]) << 8;
        for (int bit = 0; bit < 8; bit++)
            crc = (crc << 1 ^ (crc & 0x8000 ? 0x1021 : 0)) & 0xffff;
    }
    return g_ascii_strtoull(text->str + digits_at, NULL, 16) == crc;
}

/* The older forms are base64, of the JSON or of its zlib stream. */
static void decode(GString *text)
{
    gsize length = 0;
    if (text->len < 4 || *text->str == '{')
        return;
    g_base64_decode_inplace(text->str, &length);
    g_string_truncate(text, length);
    if (*text->str == '{')
        return;
    uLongf full_length = LARGEST_RECORD;
    g_autofree Bytef *full = g_malloc(LARGEST_RECORD);
    if (uncompress(full, &full_length, (const Bytef *)text->str, text->len) == Z_OK)
        g_string_append_len(g_string_truncate(text, 0), (const char *)full, (gssize)full_length);
}

static bool read_record(struct xalt_syslog *syslog, GString *text, struct cursor syshost,
                        struct log_context *log, GError **error)
{
    decode(text);
    struct cursor rest = cursor_over(text->str, text->len);
    g_autofree char *cluster = cursor_done(syshost) ? NULL : g_strndup(syshost.at, cursor_left(syshost));
    json_reader_reset(syslog->json);
    if (!has_right_checksum(text))
        return fail(error, "the checksum of this record of XALT's is wrong");
    if (json_reader_feed(syslog->json, &rest, NULL) != JSON_COMPLETE ||
        !xalt_matches(json_reader_value(syslog->json)))
        return fail(error, "this message of XALT's holds no whole record");
    return xalt_read(json_reader_value(syslog->json), cluster, log, error);
}

/* A log daemon may have trimmed the blanks at a chunk's end. */
static GString *join(const struct partial *partial, size_t chunk_bytes)
{
    for (size_t i = 0; i + 1 < partial->count; i++)
        chunk_bytes = MAX(chunk_bytes, partial->chunks[i]->len);
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < partial->count && text->len < LARGEST_RECORD; i++) {
        g_string_append_len(text, partial->chunks[i]->str, (gssize)partial->chunks[i]->len);
        while (i + 1 < partial->count && text->len < (i + 1) * chunk_bytes)
            g_string_append_c(text, ' ');
    }
    return text;
}

static bool complete(struct xalt_syslog *syslog, struct partial *partial, struct cursor syshost,
                     struct log_context *log, GError **error)
{
    g_autoptr(GString) text = join(partial, 0);
    if (!has_right_checksum(text)) {
        g_string_free(text, TRUE);
        text = join(partial, USUAL_CHUNK_BYTES);
    }
    if (g_hash_table_size(syslog->recent[0]) >= RECENT_RECORDS) {
        g_hash_table_unref(syslog->recent[1]);
        syslog->recent[1] = syslog->recent[0];
        syslog->recent[0] = keys_new();
    }
    g_hash_table_add(syslog->recent[0], g_strdup(partial->key));
    forget(syslog, partial);
    return read_record(syslog, text, syshost, log, error);
}

static struct cursor field_of(struct cursor head, const char *name)
{
    return cursor_find(&head, name) ? cursor_until(&head, ' ') : cursor_of("");
}

static bool read_chunk(struct xalt_syslog *syslog, struct cursor message, struct line_mark before,
                       struct log_context *log, GError **error)
{
    struct cursor value = message;
    bool has_value = cursor_find(&value, " value:");
    struct cursor head = {message.at, value.at}, name = field_of(head, " key:"),
                  checksum = field_of(head, " crcStr:");
    int64_t count = 0, index = 0;
    if (!has_value || cursor_done(name) || !parse_natural(field_of(head, " nb:"), &count) ||
        !parse_natural(field_of(head, " idx:"), &index) || index >= count || count > MOST_CHUNKS)
        return fail(error, "this message of XALT's has no valid key, nb, idx and value");
    g_autofree char *key = g_strdup_printf("%d %.*s %.*s", (int)count, (int)cursor_left(checksum),
                                           checksum.at, (int)MIN(cursor_left(name), BLOCK_MAX_NAME), name.at);
    if (g_hash_table_contains(syslog->recent[0], key) || g_hash_table_contains(syslog->recent[1], key))
        return true;
    while (syslog->by_age.length > 0 &&
           (syslog->waiting_bytes > MOST_WAITING_BYTES ||
            ((const struct partial *)g_queue_peek_head(&syslog->by_age))->first.lines_before +
                    LINES_OF_PATIENCE <
                before.lines_before))
        give_up_oldest(syslog);
    struct partial *partial = g_hash_table_lookup(syslog->partials, key);
    if (!partial) {
        size_t bytes = sizeof *partial + (size_t)count * sizeof(GString *);
        partial = g_malloc0(bytes);
        *partial = (struct partial){{.data = partial}, g_steal_pointer(&key), before, bytes,
                                    (size_t)count,     (size_t)count};
        syslog->waiting_bytes += bytes;
        g_hash_table_insert(syslog->partials, partial->key, partial);
        g_queue_push_tail_link(&syslog->by_age, &partial->link);
    }
    if (partial->chunks[index])
        return true;
    partial->chunks[index] = g_string_new_len(value.at, (gssize)cursor_left(value));
    partial->bytes += cursor_left(value);
    syslog->waiting_bytes += cursor_left(value);
    return --partial->missing > 0 || complete(syslog, partial, field_of(head, " syshost:"), log, error);
}

bool xalt_syslog_read(struct xalt_syslog *syslog, struct cursor line, struct line_mark before,
                      struct log_context *log, GError **error)
{
    struct cursor rest = line, syshost = cursor_of("");
    bool is_bare = cursor_literal(&rest, "V:");
    if (!is_bare && !cursor_find(&rest, "XALT_LOGGING")) {
        log->counts.others++;
        return true;
    }
    if (!is_bare && cursor_char(&rest, '_'))
        for (syshost = (struct cursor){rest.at, rest.at};
             syshost.end < rest.end && !strchr(":[ ", *syshost.end);)
            syshost.end++;
    /* Between the tag and the message there may be a pid, and the empty fields of RFC 5424. */
    while (!is_bare && !cursor_done(rest)) {
        cursor_until(&rest, ' ');
        if (cursor_literal(&rest, "V:"))
            break;
        if (cursor_literal(&rest, "run:") || cursor_literal(&rest, "link:") ||
            cursor_literal(&rest, "pkg:")) {
            g_autoptr(GString) text = g_string_new_len(rest.at, (gssize)cursor_left(rest));
            return read_record(syslog, text, syshost, log, error);
        }
    }
    return read_chunk(syslog, rest, before, log, error);
}

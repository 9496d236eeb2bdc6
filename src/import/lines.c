#include "import/lines.h"

#include "base/cursor.h"
#include "base/files.h"

#include <fcntl.h>
#include <zlib.h>
#include <zstd.h>

enum {
    CHUNK_BYTES = 128 << 10
};

/* Moves bytes from the input to the text, as far as either goes. False if they are corrupt. */
typedef bool expander(struct lines *lines, ZSTD_outBuffer *text);

struct lines {
    int fd;
    size_t bytes_read;
    size_t text_bytes, most_bytes; /* the latter may be 0 */
    expander *expand;              /* NULL for plain text */
    z_stream gzip;
    ZSTD_DStream *zstd;
    ZSTD_inBuffer input;
    uint8_t *input_bytes;
    bool inside_frame;
    GByteArray *text;
    size_t line_start;
    size_t text_end;
    size_t number;
    char line_end;
};

static bool expand_gzip(struct lines *lines, ZSTD_outBuffer *text)
{
    z_stream *gzip = &lines->gzip;
    gzip->next_in = lines->input_bytes + lines->input.pos;
    gzip->avail_in = (uInt)(lines->input.size - lines->input.pos);
    gzip->next_out = text->dst;
    gzip->avail_out = (uInt)text->size;
    int result = inflate(gzip, Z_NO_FLUSH);
    lines->input.pos = lines->input.size - gzip->avail_in;
    text->pos = text->size - gzip->avail_out;
    lines->inside_frame = result != Z_STREAM_END;
    /* Appending to a compressed log makes several streams in a row. */
    return result == Z_STREAM_END ? inflateReset(gzip) == Z_OK : result == Z_OK || result == Z_BUF_ERROR;
}

static bool expand_zstd(struct lines *lines, ZSTD_outBuffer *text)
{
    size_t result = ZSTD_decompressStream(lines->zstd, text, &lines->input);
    lines->inside_frame = result != 0;
    return !ZSTD_isError(result);
}

static ssize_t read_chunk(struct lines *lines, void *into, GError **error)
{
    ssize_t got = TEMP_FAILURE_RETRY(read(lines->fd, into, CHUNK_BYTES));
    if (got < 0)
        (void)fail_errno(error, "cannot be read");
    else
        lines->bytes_read += (size_t)got;
    return got;
}

static ssize_t expand_chunk(struct lines *lines, void *into, GError **error)
{
    ZSTD_outBuffer text = {into, CHUNK_BYTES, 0};
    while (text.pos == 0) {
        if (lines->input.pos == lines->input.size) {
            ssize_t got = read_chunk(lines, lines->input_bytes, error);
            if (got < 0 || (got == 0 && !lines->inside_frame))
                return got;
            lines->input = (ZSTD_inBuffer){lines->input_bytes, (size_t)got, 0};
        }
        bool intact = lines->expand(lines, &text);
        if (!intact || (text.pos == 0 && lines->input.size == 0)) {
            (void)fail(error, "the compressed data is %s", intact ? "cut short" : "corrupt");
            return -1;
        }
    }
    return (ssize_t)text.pos;
}

/* Reads the first chunk, which tells whether the file is compressed. */
static bool begin_reading(struct lines *lines, GError **error)
{
    enum {
        GZIP_WITH_LARGEST_WINDOW = 16 + MAX_WBITS
    };
    ssize_t got = read_chunk(lines, lines->text->data, error);
    if (got < 0)
        return false;
    struct cursor start = cursor_over((const char *)lines->text->data, (size_t)got);
    if (cursor_literal(&start, "\x1f\x8b")) {
        lines->expand = expand_gzip;
        inflateInit2(&lines->gzip, GZIP_WITH_LARGEST_WINDOW);
    } else if (cursor_literal(&start, "\x28\xb5\x2f\xfd")) {
        lines->expand = expand_zstd;
        lines->zstd = ZSTD_createDStream();
        ZSTD_initDStream(lines->zstd);
    } else if (cursor_literal(&start, "\xff\xfe") || cursor_literal(&start, "\xfe\xff")) {
        return fail(error, "is in UTF-16; save it as UTF-8");
    } else {
        lines->text_end = (size_t)got;
        return true;
    }
    lines->input_bytes = memcpy(g_malloc(CHUNK_BYTES), lines->text->data, (size_t)got);
    lines->input = (ZSTD_inBuffer){lines->input_bytes, (size_t)got, 0};
    return true;
}

struct lines *lines_open(const char *path, struct line_mark from, GError **error)
{
    g_autoptr(Lines) lines = g_new0(struct lines, 1);
    lines->text = g_byte_array_set_size(g_byte_array_new(), 2 * CHUNK_BYTES);
    lines->fd = open(path, O_RDONLY | O_CLOEXEC);
    lines->line_end = '\n';
    lines->bytes_read = from.offset;
    lines->number = from.lines_before;
    if (lines->fd < 0 || (from.offset > 0 && lseek(lines->fd, (off_t)from.offset, SEEK_SET) < 0)) {
        (void)fail_errno(error, "cannot be opened");
        return NULL;
    }
    return begin_reading(lines, error) ? g_steal_pointer(&lines) : NULL;
}

void lines_set_limit(struct lines *lines, size_t most_bytes)
{
    lines->most_bytes = most_bytes;
}

void lines_close(struct lines *lines)
{
    if (!lines)
        return;
    if (lines->fd >= 0)
        close(lines->fd);
    if (lines->expand == expand_gzip)
        inflateEnd(&lines->gzip);
    ZSTD_freeDStream(lines->zstd);
    g_free(lines->input_bytes);
    g_byte_array_unref(lines->text);
    g_free(lines);
}

/* Keeps the unfinished line, and returns how many bytes came after it. */
static ssize_t refill(struct lines *lines, GError **error)
{
    lines->text_end -= lines->line_start;
    if (lines->text_end > MAX_LINE_BYTES) {
        (void)fail(error, "line %zu is longer than the limit of %d MiB", lines->number + 1,
                   MAX_LINE_BYTES >> 20);
        return -1;
    }
    if (lines->line_start > 0)
        memmove(lines->text->data, lines->text->data + lines->line_start, lines->text_end);
    lines->line_start = 0;
    if (lines->text->len < lines->text_end + CHUNK_BYTES)
        g_byte_array_set_size(lines->text, (guint)(lines->text_end + CHUNK_BYTES));
    uint8_t *room = lines->text->data + lines->text_end;
    ssize_t got = lines->expand ? expand_chunk(lines, room, error) : read_chunk(lines, room, error);
    lines->text_end += (size_t)MAX(got, 0);
    lines->text_bytes += (size_t)MAX(got, 0);
    if (got <= 0 || !lines->most_bytes || lines->text_bytes <= lines->most_bytes)
        return got;
    (void)fail_as(error, ERROR_PAST_LIMIT, "it unpacks to more than the limit of %zu KiB",
                  lines->most_bytes >> 10);
    return -1;
}

static const uint8_t *find_line_end(struct lines *lines, size_t from)
{
    /* LDMS's blob_stream_writer ends each message with NUL. */
    static const char blob_magic[] = "blobdat";
    if (lines->number == 0 && from == 0 && lines->text_end >= sizeof blob_magic &&
        memcmp(lines->text->data, blob_magic, sizeof blob_magic) == 0 && lines->line_end) {
        lines->line_end = '\0';
        from = lines->line_start = sizeof blob_magic;
    }
    return memchr(lines->text->data + from, lines->line_end, lines->text_end - from);
}

bool lines_next(struct lines *lines, struct line *line, GError **error)
{
    const uint8_t *end = find_line_end(lines, lines->line_start);
    while (!end) {
        ssize_t got = refill(lines, error);
        if (got < 0 || lines->text_end == 0)
            return false;
        if (got == 0)
            break;
        end = find_line_end(lines, lines->text_end - (size_t)got);
    }
    size_t length = (end ? (size_t)(end - lines->text->data) : lines->text_end) - lines->line_start;
    *line =
        (struct line){(char *)lines->text->data + lines->line_start, length, ++lines->number, end != NULL};
    lines->line_start += length + line->terminated;

    struct cursor text = cursor_over(line->text, length);
    if (cursor_literal(&text, "\xef\xbb\xbf")) {
        line->text += 3;
        line->length -= 3;
    }
    for (; line->length > 0 && (line->text[line->length - 1] == '\r' || line->text[line->length - 1] == '\n');
         line->length--)
        line->terminated = true;
    return true;
}

size_t lines_bytes_read(const struct lines *lines)
{
    return lines->bytes_read;
}

struct line_mark lines_mark(const struct lines *lines)
{
    if (lines->expand || !lines->line_end)
        return (struct line_mark){0};
    return (struct line_mark){lines->bytes_read - (lines->text_end - lines->line_start), lines->number};
}

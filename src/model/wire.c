#include "model/wire.h"

#include <string.h>
#include <zstd.h>

enum {
    /* Higher levels gain about 2% on these columns, at many times the cost. */
    COMPRESSION_LEVEL = 3,
    /* Below this, zstd's own framing outweighs what it saves. */
    WORTH_COMPRESSING = 48,
};

size_t wire_bounded(struct wire *in, uint64_t highest)
{
    uint64_t value = wire_varint(in);
    in->failed = in->failed || value > highest;
    return in->failed ? 0 : (size_t)value;
}

static const uint8_t *take_bytes(struct wire *in, size_t *length)
{
    const uint8_t *start = in->at;
    if (*length > (size_t)(in->end - in->at)) {
        in->failed = true;
        *length = 0;
    }
    in->at += *length;
    return start;
}

char *wire_name(struct wire *in)
{
    size_t length = wire_bounded(in, BLOCK_MAX_NAME);
    const uint8_t *bytes = take_bytes(in, &length);
    in->failed = in->failed || memchr(bytes, '\0', length);
    return g_strndup((const char *)bytes, length);
}

struct section wire_section(struct wire *in)
{
    struct section section = {.full_length = wire_bounded(in, BLOCK_MAX_BYTES)};
    section.length = wire_bounded(in, section.full_length);
    section.data = take_bytes(in, &section.length);
    return section;
}

static void free_expander(gpointer context)
{
    ZSTD_freeDCtx(context);
}

static void free_compressor(gpointer context)
{
    ZSTD_freeCCtx(context);
}

/* A new context costs more than a small column does, so each thread keeps one. */
static GPrivate expander = G_PRIVATE_INIT(free_expander);
static GPrivate compressor = G_PRIVATE_INIT(free_compressor);

uint8_t *section_expand(struct section section)
{
    g_autofree uint8_t *full = g_malloc(section.full_length + 1);
    full[section.full_length] = '\0';
    if (section.length == section.full_length) {
        memcpy(full, section.data, section.length);
        return g_steal_pointer(&full);
    }
    if (!g_private_get(&expander))
        g_private_set(&expander, ZSTD_createDCtx());
    size_t length = ZSTD_decompressDCtx(g_private_get(&expander), full, section.full_length, section.data,
                                        section.length);
    return length == section.full_length ? g_steal_pointer(&full) : NULL;
}

void wire_put_varint(GByteArray *out, uint64_t value)
{
    uint8_t bytes[VARINT_MAX_BYTES];
    g_byte_array_append(out, bytes, (guint)(varint_write(bytes, value) - bytes));
}

void wire_put_name(GByteArray *out, const char *name)
{
    wire_put_varint(out, strlen(name));
    g_byte_array_append(out, (const uint8_t *)name, (guint)strlen(name));
}

void wire_put_section(GByteArray *out, const uint8_t *data, size_t length)
{
    wire_put_varint(out, length);
    g_autofree uint8_t *compressed = NULL;
    if (length >= WORTH_COMPRESSING) {
        if (!g_private_get(&compressor))
            g_private_set(&compressor, ZSTD_createCCtx());
        size_t room = ZSTD_compressBound(length);
        compressed = g_malloc(room);
        size_t shorter =
            ZSTD_compressCCtx(g_private_get(&compressor), compressed, room, data, length, COMPRESSION_LEVEL);
        if (!ZSTD_isError(shorter) && shorter < length) {
            data = compressed;
            length = shorter;
        }
    }
    wire_put_varint(out, length);
    if (length > 0)
        g_byte_array_append(out, data, (guint)length);
}

#include "model/frame.h"

#include <string.h>
#include <zlib.h>

enum {
    VERSION_AT = 4,
    LENGTH_AT = 8,
    HEAD_CHECKSUM_AT = 12,
};

static uint32_t read_u32(const uint8_t *at)
{
    uint32_t value;
    memcpy(&value, at, sizeof value);
    return GUINT32_FROM_LE(value);
}

static void write_u32(uint8_t *at, uint32_t value)
{
    value = GUINT32_TO_LE(value);
    memcpy(at, &value, sizeof value);
}

static uint32_t checksum(const uint8_t *data, size_t length)
{
    return (uint32_t)crc32(0, data, (uInt)length);
}

enum frame_state frame_check(const uint8_t *data, size_t available, size_t *length)
{
    *length = 0;
    if (available > 0 && memcmp(data, FRAME_MAGIC, MIN(available, FRAME_MAGIC_BYTES)) != 0)
        return FRAME_DAMAGED;
    if (available < FRAME_HEAD_BYTES)
        return FRAME_CUT;
    size_t claimed = read_u32(data + LENGTH_AT);
    if (read_u32(data + HEAD_CHECKSUM_AT) != checksum(data, HEAD_CHECKSUM_AT) ||
        claimed < FRAME_HEAD_BYTES + FRAME_TAIL_BYTES || claimed > BLOCK_MAX_BYTES)
        return FRAME_DAMAGED;
    *length = claimed;
    if (available < claimed)
        return FRAME_CUT;
    size_t body_length = claimed - FRAME_HEAD_BYTES - FRAME_TAIL_BYTES;
    if (read_u32(data + claimed - FRAME_TAIL_BYTES) != checksum(data + FRAME_HEAD_BYTES, body_length))
        return FRAME_DAMAGED;
    return read_u32(data + VERSION_AT) > FORMAT_VERSION ? FRAME_TOO_NEW : FRAME_WHOLE;
}

const char *frame_state_text(enum frame_state state)
{
    static const char *const texts[] = {
        [FRAME_WHOLE] = "the block is whole",
        [FRAME_CUT] = "the block is cut short",
        [FRAME_DAMAGED] = "the block is damaged: its checksum is wrong",
        [FRAME_TOO_NEW] = "the block is in a later format: upgrade jobsight to read it",
    };
    return texts[state];
}

GByteArray *frame_begin(void)
{
    return g_byte_array_set_size(g_byte_array_new(), FRAME_HEAD_BYTES);
}

GBytes *frame_finish(GByteArray *frame)
{
    guint body_end = frame->len;
    g_byte_array_set_size(frame, body_end + FRAME_TAIL_BYTES);
    memcpy(frame->data, FRAME_MAGIC, FRAME_MAGIC_BYTES);
    write_u32(frame->data + VERSION_AT, FORMAT_VERSION);
    write_u32(frame->data + LENGTH_AT, frame->len);
    write_u32(frame->data + HEAD_CHECKSUM_AT, checksum(frame->data, HEAD_CHECKSUM_AT));
    write_u32(frame->data + body_end, checksum(frame->data + FRAME_HEAD_BYTES, body_end - FRAME_HEAD_BYTES));
    return g_byte_array_free_to_bytes(frame);
}

/* The primitives of the block format: varints, names and sections. */
#pragma once

#include "model/block.h"

#define VARINT_MAX_BYTES 10

/* A read past the end or out of range sets failed and gives zero, so a caller checks once at the end. */
struct wire {
    const uint8_t *at;
    const uint8_t *end;
    bool failed;
};

static inline uint8_t *varint_write(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

static inline uint64_t wire_varint(struct wire *in)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && in->at < in->end; shift += 7) {
        uint8_t byte = *in->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    in->failed = true;
    return 0;
}

size_t wire_bounded(struct wire *in, uint64_t highest);
/* The caller frees it. It is never NULL. */
char *wire_name(struct wire *in);
struct section wire_section(struct wire *in);
/* The section's full_length bytes and a NUL, for the caller to free, or NULL if it is malformed. */
uint8_t *section_expand(struct section section);

void wire_put_varint(GByteArray *out, uint64_t value);
void wire_put_name(GByteArray *out, const char *name);
/* Compresses the bytes if that makes them fewer. */
void wire_put_section(GByteArray *out, const uint8_t *data, size_t length);

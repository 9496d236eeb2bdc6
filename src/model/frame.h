/* The frame around an encoded block: magic, version, length and checksums. */
#pragma once

#include "model/block.h"

#define FORMAT_VERSION 1
#define FRAME_MAGIC "JSBK"
#define FRAME_MAGIC_BYTES 4
#define FRAME_HEAD_BYTES 16
#define FRAME_TAIL_BYTES 4

enum frame_state {
    FRAME_WHOLE,
    FRAME_CUT, /* right as far as it goes: its writer stopped, or is still writing */
    FRAME_DAMAGED,
    FRAME_TOO_NEW, /* whole, in a later version of the format */
};

/* Checks the frame that data begins with. length is the frame's own, or 0 if its head is cut or damaged. */
enum frame_state frame_check(const uint8_t *data, size_t available, size_t *length);
const char *frame_state_text(enum frame_state state);

/* An empty frame, for the body to be appended to. */
GByteArray *frame_begin(void);
GBytes *frame_finish(GByteArray *frame);

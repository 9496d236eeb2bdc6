#include "net/frames.h"

#define HEAD_BYTES 5

void frames_append(GString *out, enum answer_tag tag, struct cursor body)
{
    uint32_t length = GUINT32_TO_LE((uint32_t)cursor_left(body));
    g_string_append_len(g_string_append_c(out, (char)tag), (const char *)&length, sizeof length);
    g_string_append_len(out, body.at, (gssize)cursor_left(body));
}

bool frames_next(struct cursor *in, enum answer_tag *tag, struct cursor *body)
{
    uint32_t length = 0;
    if (cursor_left(*in) < HEAD_BYTES)
        return false;
    memcpy(&length, in->at + 1, sizeof length);
    length = GUINT32_FROM_LE(length);
    if (cursor_left(*in) - HEAD_BYTES < length)
        return false;
    *tag = (enum answer_tag)(unsigned char)*in->at;
    *body = cursor_over(in->at + HEAD_BYTES, length);
    in->at = body->end;
    return true;
}

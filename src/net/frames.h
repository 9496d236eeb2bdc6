/*
 * An answer with its messages and status, as a server's worker writes it and our own client asks for it. Each
 * frame is a tag, the length in four bytes with the lowest first, and that many bytes.
 */
#pragma once

#include "base/cursor.h"

#include <glib.h>

#define FRAMES_TYPE "application/x-jobsight-frames"

enum answer_tag {
    ANSWER_OUTPUT = 'o',
    ANSWER_WARNING = 'w',
    ANSWER_HAS_MORE = 'm', /* than its limit */
    ANSWER_GOES_ON = 'k',  /* once a second */
    ANSWER_END = 'x',      /* a digit, which is 0 or an enum error_code, and the error's message */
};

void frames_append(GString *out, enum answer_tag tag, struct cursor body);
/* False, with the cursor as it was, if the next is not whole yet. */
bool frames_next(struct cursor *in, enum answer_tag *tag, struct cursor *body);

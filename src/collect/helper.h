/* Answers questions in a process of its own, since they can hang on a file system, a lock or a name service.
 */
#pragma once

#include "base/cursor.h"

#include <glib.h>

struct question {
    int task;
    int64_t number;
    char text[256];
};

/* Appends the answer. False if there is none. */
typedef bool helper_task(void *context, const struct question *question, GByteArray *answer);

struct helper;

/* The process starts with the first question. Without one of its own, the task runs in the caller's. */
struct helper *helper_new(helper_task *task, void *context, bool has_own_process);
/* Starts it now. A fork keeps a copy of our memory, so one made before that has grown is smaller. */
void helper_start(struct helper *helper);
void helper_free(struct helper *helper);

enum helper_outcome {
    HELPER_ANSWERED, /* the answer lasts until the next call */
    HELPER_FAILED,
    HELPER_IS_SILENT, /* wait again, or give up */
};

/* Waits a tenth of a second, or longer while the helper is computing or waiting for a CPU. */
enum helper_outcome helper_ask(struct helper *helper, const struct question *question, struct cursor *answer);
/* Looks, without waiting, for the answer to a question on which it was silent. */
enum helper_outcome helper_look(struct helper *helper, struct cursor *answer);
/* The next question goes to a new process. */
void helper_give_up(struct helper *helper);

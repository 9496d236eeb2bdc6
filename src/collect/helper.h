/* Answers questions in a process of its own, since they can hang on a file system, a lock or a name service.
 */
#pragma once

#include "base/cursor.h"

#include <glib.h>

struct question {
    int task;
    int64_t number;
    const void *data;
    size_t length;
};

static inline struct question question_about(int task, int64_t number, const char *text)
{
    return (struct question){task, number, text, strlen(text) + 1};
}

/* Appends the answer. False if there is none. */
typedef bool helper_task(void *context, const struct question *question, GByteArray *answer);

struct helper;

/* The process starts with the first question. Without one of its own, the task runs in the caller's. */
struct helper *helper_new(helper_task *task, void *context, bool has_own_process);
/* Starts it now. A fork keeps a copy of our memory, so one made before that has grown is smaller. */
void helper_start(struct helper *helper);
void helper_free(struct helper *helper);
/* From now on its process is this program started afresh with these words, which keeps none of our memory. */
void helper_set_program(struct helper *helper, char *const *words);
/* What such a program calls, with its standard input. */
G_GNUC_NORETURN void helper_serve(helper_task *task, void *context, int fd);

enum helper_outcome {
    HELPER_ANSWERED, /* the answer lasts until the next call */
    HELPER_FAILED,
    HELPER_IS_SILENT, /* wait again, or give up */
};

/* Waits a tenth of a second, or longer while the helper is computing or waiting for a CPU. */
enum helper_outcome helper_ask(struct helper *helper, const struct question *question, struct cursor *answer);
/* Asks without waiting. False if there is no process to ask. */
bool helper_send(struct helper *helper, const struct question *question);
/* For the answer to a question that was sent, or on which it was silent. */
enum helper_outcome helper_await(struct helper *helper, int wait_ms, struct cursor *answer);
/* The next question goes to a new process. */
void helper_give_up(struct helper *helper);
/* Whether all of its processes have ended, and are waited for. */
bool helper_has_no_process(struct helper *helper);

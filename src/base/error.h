/* The one way to fail: return false and fill a GError with words that a user can act on. */
#pragma once

#include <errno.h>
#include <glib.h>
#include <stdbool.h>

#define JOBSIGHT_ERROR (jobsight_error_quark())
GQuark jobsight_error_quark(void);

enum error_code {
    ERROR_FAILED = 1, /* exit status 1 */
    ERROR_USAGE = 2,  /* a wrong call: exit status 2 */
    /* These have exit status 1 too, and a server tells them apart. */
    ERROR_DENIED,
    ERROR_NOT_FOUND,
    ERROR_PAST_LIMIT,
    ERROR_OF_STORE,
    ERROR_TOO_OFTEN,
};

void error_set(GError **error, enum error_code code, int errnum, const char *format, ...) G_GNUC_PRINTF(4, 5);

/* Macros, so that static analysis sees that the result is false. */
#define fail(error, ...) (error_set(error, ERROR_FAILED, 0, __VA_ARGS__), false)
#define fail_usage(error, ...) (error_set(error, ERROR_USAGE, 0, __VA_ARGS__), false)
#define fail_as(error, code, ...) (error_set(error, code, 0, __VA_ARGS__), false)
/* Appends the text of errno. */
#define fail_errno(error, ...) (error_set(error, ERROR_FAILED, errno, __VA_ARGS__), false)

int error_exit_status(const GError *error);
/* Takes a failure, which may be NULL. True if it is. */
bool error_pass_on(GError *failure, GError **error);

/* Where a library reports trouble that it went on from, such as a skipped line. */
struct warner {
    void (*warn)(void *context, const char *message);
    void *context;
};

/* A NULL warner drops the message. */
void warn_user(const struct warner *warner, const char *format, ...) G_GNUC_PRINTF(2, 3);

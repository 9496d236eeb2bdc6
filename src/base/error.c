#include "base/error.h"

/* With G_DEFINE_QUARK, the first errors of two threads race. */
GQuark jobsight_error_quark(void)
{
    static _Atomic GQuark quark;
    if (!quark)
        quark = g_quark_from_static_string("jobsight");
    return quark;
}

void error_set(GError **error, enum error_code code, int errnum, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_set_error(error, JOBSIGHT_ERROR, (int)code, "%s%s%s", message, errnum ? ": " : "",
                errnum ? g_strerror(errnum) : "");
}

int error_exit_status(const GError *error)
{
    return g_error_matches(error, JOBSIGHT_ERROR, ERROR_USAGE) ? ERROR_USAGE : ERROR_FAILED;
}

bool error_pass_on(GError *failure, GError **error)
{
    if (failure)
        g_propagate_error(error, failure);
    return !failure;
}

void warn_user(const struct warner *warner, const char *format, ...)
{
    if (!warner)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    warner->warn(warner->context, message);
}

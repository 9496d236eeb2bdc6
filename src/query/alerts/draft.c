#include "query/alerts/draft.h"

#include "base/text.h"

#include <inttypes.h>

void alert_paragraph_append(GString *out, const char *lead, const char *text)
{
    if (*text)
        text_append_wrapped(g_string_append(out, lead), text, strlen(lead), strlen(lead));
}

char *alert_place(const struct alert *alert)
{
    const char *part = *alert->host ? alert->host : alert->partition;
    return g_strconcat(part, *part && *alert->cluster ? " of " : "", alert->cluster, NULL);
}

char *alert_waiting_text(const struct alert *alert)
{
    if (alert->waiting <= 0)
        return g_strdup(alert->waiting == 0 ? "Nobody else was kept waiting." : "");
    return g_strdup_printf(alert->is_of_batch ? "%" PRId64 " other user%s waited in its partition meanwhile."
                                              : "The host was full, with %" PRId64
                                                " other user%s at work on it.",
                           alert->waiting, text_plural((guint64)alert->waiting));
}

char *alert_draft(const struct settings *settings, const struct alert *alert)
{
    if (!*alert->user)
        return NULL;
    g_autofree char *place = alert_place(alert), *waiting = alert_waiting_text(alert),
                    *greeting = g_strconcat("Hello ", alert->user, ",", NULL);
    g_autoptr(GString) lead = g_string_new(NULL), advice = g_string_new(alert->advice);
    g_string_printf(lead, "We noticed this about your work on %s, last on ", place);
    time_append(lead, "%Y-%m-%d at %H:%M UTC:", alert->seen.to_ms);
    if (*alert->fit)
        g_string_append_printf(advice, " There is room for such work on %s.", alert->fit);
    GString *out = g_string_new(NULL);
    alert_paragraph_append(out, "", greeting);
    alert_paragraph_append(g_string_append_c(out, '\n'), "", lead->str);
    alert_paragraph_append(g_string_append_c(out, '\n'), "  ", alert->evidence);
    alert_paragraph_append(out, "  ", alert->waiting > 0 ? waiting : "");
    alert_paragraph_append(g_string_append_c(out, '\n'), "", g_strstrip(advice->str));
    g_string_append(out, "\nIf there is a reason for it, or you would like help, just reply.\n\n");
    alert_paragraph_append(out, "", *settings->site_name ? settings->site_name : "User support");
    return g_string_free(out, FALSE);
}

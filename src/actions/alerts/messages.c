#include "actions/alerts/messages.h"

#include "base/json_write.h"
#include "base/text.h"
#include "query/alerts/alert_fields.h"

#include <inttypes.h>

/* A digest drafts no more messages than this. */
#define MOST_DRAFTS 20

static void append_paragraph(GString *out, const char *lead, const char *text)
{
    if (*text)
        text_append_wrapped(g_string_append(out, lead), text, strlen(lead), strlen(lead));
}

static char *place_of(const struct alert *alert)
{
    const char *part = *alert->host ? alert->host : alert->partition;
    return g_strconcat(part, *part && *alert->cluster ? " of " : "", alert->cluster, NULL);
}

static char *headline_of(const struct alert *alert)
{
    g_autofree char *place = place_of(alert);
    const char *who = *alert->user ? alert->user : alert->project;
    return g_strconcat(alert->rule, ": ", who, *who && *place ? " on " : "", place, NULL);
}

/* "" if it is not known. */
static char *waiting_text(const struct alert *alert)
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
    g_autofree char *place = place_of(alert), *waiting = waiting_text(alert),
                    *greeting = g_strconcat("Hello ", alert->user, ",", NULL);
    g_autoptr(GString) lead = g_string_new(NULL), advice = g_string_new(alert->advice);
    g_string_printf(lead, "We noticed this about your work on %s, last on ", place);
    time_append(lead, "%Y-%m-%d at %H:%M UTC:", alert->seen.to_ms);
    if (*alert->fit)
        g_string_append_printf(advice, " There is room for such work on %s.", alert->fit);
    GString *out = g_string_new(NULL);
    append_paragraph(out, "", greeting);
    append_paragraph(g_string_append_c(out, '\n'), "", lead->str);
    append_paragraph(g_string_append_c(out, '\n'), "  ", alert->evidence);
    append_paragraph(out, "  ", alert->waiting > 0 ? waiting : "");
    append_paragraph(g_string_append_c(out, '\n'), "", g_strstrip(advice->str));
    g_string_append(out, "\nIf there is a reason for it, or you would like help, just reply.\n\n");
    append_paragraph(out, "", *settings->site_name ? settings->site_name : "User support");
    return g_string_free(out, FALSE);
}

char *alerts_subject(const GPtrArray *alerts, const char *digest)
{
    g_autofree char *what = alerts->len == 1 && !*digest
                                ? headline_of(alerts->pdata[0])
                                : g_strdup_printf("%u new alert%s%s%s", alerts->len, text_plural(alerts->len),
                                                  *digest ? " in the last " : "", digest);
    return g_strconcat("[jobsight] ", what, NULL);
}

static void append_for_staff(GString *out, const struct alert *alert, int64_t now_ms)
{
    g_autofree char *headline = headline_of(alert), *waiting = waiting_text(alert);
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "Alert %" PRId64 ", %s", alert->id, headline);
    append_paragraph(out, "", line->str);
    time_append(g_string_truncate(line, 0), "%Y-%m-%d %H:%M", alert->seen.from_ms);
    time_append(line, " to %Y-%m-%d %H:%M UTC; ", alert->seen.to_ms);
    append_paragraph(out, "  Seen      ", g_string_append(line, alert_state(alert, now_ms))->str);
    append_paragraph(out, "  Evidence  ", alert->evidence);
    append_paragraph(out, "  Project   ", *alert->user ? alert->project : "");
    append_paragraph(out, "  Jobs      ", alert->jobs);
    append_paragraph(out, "  Others    ", waiting);
    append_paragraph(out, "  Fits on   ", alert->fit);
    append_paragraph(out, "  Advice    ", *alert->user ? "" : alert->advice);
}

char *alerts_for_staff(const struct settings *settings, const GPtrArray *alerts, int64_t now_ms)
{
    GString *out = g_string_new(NULL);
    for (guint i = 0; i < alerts->len; i++) {
        g_autofree char *draft = alerts->len <= MOST_DRAFTS ? alert_draft(settings, alerts->pdata[i]) : NULL;
        append_for_staff(g_string_append(out, i ? "\n" : ""), alerts->pdata[i], now_ms);
        if (draft)
            g_string_append_printf(
                out, "\n---- A message for the user ----\n%s---- End of the message ----\n", draft);
    }
    return g_string_free(out, FALSE);
}

static void put_alert(struct json_writer *json, struct alert_row *row)
{
    for (const struct field_spec *field = alert_fields.fields; field->names; field++) {
        g_autofree char *name = g_strndup(field->names, strcspn(field->names, " "));
        struct value value = field->get(row, field->argument);
        json_key(json, name);
        if (value.state != VALUE_KNOWN)
            json_put_null(json);
        else if (field->kind.type == TYPE_TEXT)
            json_put_string(json, value.text);
        else
            (field->kind.type == TYPE_TIME ? json_put_time : json_put_integer)(json, value.integer);
    }
}

char *alerts_as_json(const struct settings *settings, const GPtrArray *alerts, int64_t now_ms)
{
    GString *out = g_string_new(NULL);
    g_autoptr(JsonWriter) json = json_writer_new(out);
    json_open_object(json);
    json_open_array(json_key(json, "alerts"));
    for (guint i = 0; i < alerts->len; i++) {
        g_autofree char *draft = alert_draft(settings, alerts->pdata[i]);
        json_open_object(json);
        put_alert(json, &(struct alert_row){alerts->pdata[i], now_ms});
        json_put_string(json_key(json, "draft"), draft);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
    return g_string_free(g_string_append_c(out, '\n'), FALSE);
}

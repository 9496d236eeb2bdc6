#include "actions/alerts/messages.h"

#include "base/json_write.h"
#include "base/text.h"
#include "query/alerts/alert_fields.h"
#include "query/alerts/draft.h"

#include <inttypes.h>

/* A digest drafts no more messages than this. */
#define MOST_DRAFTS 20

static char *headline_of(const struct alert *alert)
{
    g_autofree char *place = alert_place(alert);
    const char *who = *alert->user ? alert->user : alert->project;
    return g_strconcat(alert->rule, ": ", who, *who && *place ? " on " : "", place, NULL);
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
    g_autofree char *headline = headline_of(alert), *waiting = alert_waiting_text(alert);
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "Alert %" PRId64 ", %s", alert->id, headline);
    alert_paragraph_append(out, "", line->str);
    time_append(g_string_truncate(line, 0), "%Y-%m-%d %H:%M", alert->seen.from_ms);
    time_append(line, " to %Y-%m-%d %H:%M UTC; ", alert->seen.to_ms);
    alert_paragraph_append(out, "  Seen      ", g_string_append(line, alert_state(alert, now_ms))->str);
    alert_paragraph_append(out, "  Evidence  ", alert->evidence);
    alert_paragraph_append(out, "  Project   ", *alert->user ? alert->project : "");
    alert_paragraph_append(out, "  Jobs      ", alert->jobs);
    alert_paragraph_append(out, "  Others    ", waiting);
    alert_paragraph_append(out, "  Fits on   ", alert->fit);
    alert_paragraph_append(out, "  Advice    ", *alert->user ? "" : alert->advice);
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
        json_open_object(json);
        put_alert(json, &(struct alert_row){alerts->pdata[i], now_ms, settings});
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
    return g_string_free(g_string_append_c(out, '\n'), FALSE);
}

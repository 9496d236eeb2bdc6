#include "net/mail.h"

#include "base/text.h"
#include "base/times.h"

enum {
    LONGEST_ADDRESS = 254,
    LONGEST_SUBJECT = 200,
    /* Bytes that fit on a line, once they are encoded. */
    WORD_BYTES = 39,
    LINE_BYTES = 57,
};

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

bool mail_is_address(const char *text)
{
    const char *at = text + strspn(text, LETTERS "._+-=");
    return g_ascii_isalnum(*text) && *at == '@' && g_ascii_isalnum(at[1]) &&
           !at[1 + strspn(at + 1, LETTERS ".-")] && strlen(text) <= LONGEST_ADDRESS;
}

char *mail_address_of(const struct settings *settings, const char *user)
{
    g_autofree char *address = g_strconcat(user, "@", settings->mail_domain, NULL);
    return mail_is_address(address) ? g_steal_pointer(&address) : NULL;
}

char *mail_sender(const struct settings *settings)
{
    return mail_is_address(settings->mail_from)
               ? g_strdup(settings->mail_from)
               : g_strconcat("jobsight@", *settings->mail_domain ? settings->mail_domain : g_get_host_name(),
                             NULL);
}

static void append_subject(GString *out, const char *subject)
{
    g_autofree char *whole = text_printable(subject),
                    *text = g_utf8_substring(whole, 0, MIN(g_utf8_strlen(whole, -1), LONGEST_SUBJECT));
    bool is_plain = g_str_is_ascii(text) && !strstr(text, "=?");
    g_string_append_printf(out, "Subject:%s%s", is_plain ? " " : "", is_plain ? text : "");
    for (const char *at = text, *end = at; !is_plain && *at; at = end) {
        while (*end && g_utf8_next_char(end) - at <= WORD_BYTES)
            end = g_utf8_next_char(end);
        g_autofree char *encoded = g_base64_encode((const guchar *)at, (size_t)(end - at));
        g_string_append_printf(out, "%s =?utf-8?b?%s?=", at > text ? "\n" : "", encoded);
    }
    g_string_append_c(out, '\n');
}

/* In Base64 no line can be too long, be a lone dot, or look like a boundary. */
static void append_part(GString *out, const char *type, const char *text)
{
    g_string_append_printf(out, "Content-Type: text/%s; charset=utf-8\nContent-Transfer-Encoding: base64\n\n",
                           type);
    for (size_t done = 0, length = strlen(text); done < length; done += LINE_BYTES) {
        g_autofree char *line = g_base64_encode((const guchar *)text + done, MIN(LINE_BYTES, length - done));
        g_string_append_c(g_string_append(out, line), '\n');
    }
}

static void append_date(GString *out)
{
    g_autoptr(GDateTime) now = g_date_time_new_from_unix_utc(time_now() / SECOND_MS);
    g_string_append_printf(out, "Date: %d %.3s ", g_date_time_get_day_of_month(now),
                           &"JanFebMarAprMayJunJulAugSepOctNovDec"[3 * (g_date_time_get_month(now) - 1)]);
    time_append(out, "%Y %H:%M:%S +0000\n", g_date_time_to_unix(now) * SECOND_MS);
}

char *mail_compose(const struct settings *settings, const struct mail *mail)
{
    g_autofree char *sender = mail_sender(settings), *id = g_uuid_string_random();
    GString *out = g_string_new(NULL);
    g_string_printf(
        out, "From: %s\nTo: %s\nMessage-ID: <%s%s>\nAuto-Submitted: auto-generated\nMIME-Version: 1.0\n",
        sender, mail->to, id, strchr(sender, '@'));
    append_date(out);
    append_subject(out, mail->subject);
    if (mail->html)
        g_string_append(out, "Content-Type: multipart/mixed; boundary=\"-part\"\n\n---part\n");
    append_part(out, "plain", mail->body);
    if (mail->html) {
        g_string_append_printf(out, "---part\nContent-Disposition: attachment; filename=\"%s\"\n",
                               mail->file_name);
        append_part(out, "html", mail->html);
        g_string_append(out, "---part--\n");
    }
    return g_string_free(out, FALSE);
}

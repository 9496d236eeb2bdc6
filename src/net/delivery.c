#include "net/delivery.h"

#include "base/curl.h"
#include "base/files.h"
#include "base/times.h"
#include "net/mail.h"

#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

enum {
    PATIENCE_SECONDS = 30,
};

bool target_is_webhook(const char *target)
{
    return (g_str_has_prefix(target, "http://") || g_str_has_prefix(target, "https://")) &&
           !strpbrk(target, " \t\r\n");
}

static bool await(pid_t child, const char *name, GError **error)
{
    int status = 0;
    for (int64_t until_ms = time_monotonic() + PATIENCE_SECONDS * SECOND_MS;
         waitpid(child, &status, WNOHANG) == 0; g_usleep(2000)) {
        if (time_monotonic() > until_ms) {
            kill(-child, SIGKILL);
            waitpid(child, NULL, 0);
            return fail(error, "%s took more than %d s, and is killed", name, PATIENCE_SECONDS);
        }
    }
    return status == 0 || fail(error, "%s failed with %s %d", name, WIFEXITED(status) ? "status" : "signal",
                               WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
}

/* The text is its input, and never an argument. */
static bool run_with_input(const char *name, char *const *words, const char *text, GError **error)
{
    g_auto(FileDescriptor) input = memfd_create("message", MFD_CLOEXEC);
    if (input < 0 || !write_all(input, text, strlen(text)) || lseek(input, 0, SEEK_SET) != 0)
        return fail_errno(error, "cannot keep the input of %s", name);
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);
    pid_t child = 0;
    errno = posix_spawnp(&child, words[0], &actions, &attributes, words, environ);
    bool is_started = errno == 0 || fail_errno(error, "cannot run %s", words[0]);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return is_started && await(child, name, error);
}

static size_t discard(const char *data, size_t size, size_t count, void *unused)
{
    (void)data;
    (void)unused;
    return size * count;
}

static size_t supply(char *data, size_t size, size_t count, void *context)
{
    struct cursor *rest = context;
    size_t length = MIN(size * count, cursor_left(*rest));
    memcpy(data, rest->at, length);
    rest->at += length;
    return length;
}

/* Frees the handle and the list. A webhook's URL is often its secret, so messages use the name. */
static bool perform(CURL *handle, struct curl_slist *list, const struct settings *settings, const char *name,
                    GError **error)
{
    char reason[CURL_ERROR_SIZE] = "";
    long status = 0;
    SET(handle, TIMEOUT, (long)PATIENCE_SECONDS);
    SET(handle, ERRORBUFFER, reason);
    SET(handle, WRITEFUNCTION, discard);
    if (*settings->ca_file)
        SET(handle, CAINFO, settings->ca_file);
    CURLcode result = CURL_CALL(curl_easy_perform)(handle);
    CURL_CALL(curl_easy_getinfo)(handle, CURLINFO_RESPONSE_CODE, &status);
    bool is_taken = result != CURLE_OK ? fail(error, "%s: %s", name,
                                              *reason ? reason : CURL_CALL(curl_easy_strerror)(result))
                                       : status < 300 || fail(error, "%s answers %ld", name, status);
    CURL_CALL(curl_easy_cleanup)(handle);
    CURL_CALL(curl_slist_free_all)(list);
    return is_taken;
}

static bool post(const struct settings *settings, const char *url, const char *text, GError **error)
{
    CURL *handle = curl_handle_new(error);
    if (!handle)
        return false;
    struct curl_slist *headers = CURL_CALL(curl_slist_append)(NULL, "Content-Type: application/json");
    SET(handle, URL, url);
    SET(handle, USERAGENT, "jobsight/" JOBSIGHT_VERSION);
    SET(handle, HTTPHEADER, headers);
    SET(handle, POSTFIELDS, text);
    return perform(handle, headers, settings, "a webhook", error);
}

static CURL *smtp_handle_new(const struct settings *settings, GError **error)
{
    g_autofree char *login = NULL,
                    *url = g_strconcat(strstr(settings->smtp, "://") ? "" : "smtp://", settings->smtp, NULL);
    CURL *handle = !*settings->smtp_login || g_file_get_contents(settings->smtp_login, &login, NULL, error)
                       ? curl_handle_new(error)
                       : NULL;
    if (!handle)
        return NULL;
    SET(handle, URL, url);
    SET(handle, NOPROXY, "*");
    /* A password never goes in the clear. */
    SET(handle, USE_SSL, (long)(login ? CURLUSESSL_ALL : CURLUSESSL_NONE));
    SET(handle, USERPWD, login ? g_strstrip(login) : NULL);
    return handle;
}

bool smtp_answers(const struct settings *settings, GError **error)
{
    CURL *handle = smtp_handle_new(settings, error);
    if (!handle)
        return false;
    SET(handle, CUSTOMREQUEST, "NOOP");
    return perform(handle, NULL, settings, "the mail server", error);
}

static bool send_by_smtp(const struct settings *settings, const char *sender, const char *address,
                         const char *text, GError **error)
{
    CURL *handle = smtp_handle_new(settings, error);
    if (!handle)
        return false;
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    g_autofree char *wire = g_strjoinv("\r\n", lines);
    struct cursor rest = cursor_of(wire);
    struct curl_slist *recipients = CURL_CALL(curl_slist_append)(NULL, address);
    SET(handle, MAIL_FROM, sender);
    SET(handle, MAIL_RCPT, recipients);
    SET(handle, READFUNCTION, supply);
    SET(handle, READDATA, &rest);
    SET(handle, UPLOAD, 1L);
    return perform(handle, recipients, settings, "the mail server", error);
}

bool deliver(const struct settings *settings, const char *target, const char *text, GError **error)
{
    if (target_is_webhook(target))
        return post(settings, target, text, error);
    if (strcmp(target, COMMAND_TARGET) == 0)
        return *settings->alert_command
                   ? run_with_input("the site's command",
                                    (char *[]){"/bin/sh", "-c", settings->alert_command, NULL}, text, error)
                   : fail(error, "[alerts] names no command");
    g_autofree char *sender = mail_sender(settings);
    return *settings->smtp ? send_by_smtp(settings, sender, target, text, error)
                           : run_with_input("sendmail",
                                            (char *[]){settings->sendmail, "-i", "-f", sender, "--",
                                                       (char *)target, NULL},
                                            text, error);
}

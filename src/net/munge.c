#include "net/munge.h"

#include "base/text.h"

#include <dlfcn.h>
#include <munge.h>
#include <stdlib.h>

/* So that a credential which was made for Slurm is not taken. */
#define PURPOSE "jobsight "
#define LIFE_SECONDS 60

#define CALL(library, name) ((__typeof__(&(name)))dlsym(library, #name))

bool munge_is_on(const struct settings *settings)
{
    return *settings->munge && !words_contain("no false off", settings->munge);
}

static munge_ctx_t open_context(const struct settings *settings, void **library, GError **error)
{
    *library = dlopen("libmunge.so.2", RTLD_NOW);
    munge_ctx_t context = *library ? CALL(*library, munge_ctx_create)() : NULL;
    if (!context)
        (void)fail(error, "the settings turn MUNGE on, and libmunge.so.2 cannot be loaded");
    else if (*settings->munge == '/')
        CALL(*library, munge_ctx_set)(context, MUNGE_OPT_SOCKET, settings->munge);
    return context;
}

static char *payload_for(const char *url)
{
    char *payload = g_strconcat(PURPOSE, url, NULL);
    while (g_str_has_suffix(payload, "/"))
        payload[strlen(payload) - 1] = '\0';
    return payload;
}

char *munge_sign(const struct settings *settings, const char *url, GError **error)
{
    void *library = NULL;
    munge_ctx_t context = open_context(settings, &library, error);
    if (!context)
        return NULL;
    g_autofree char *payload = payload_for(url);
    char *credential = NULL;
    CALL(library, munge_ctx_set)(context, MUNGE_OPT_TTL, LIFE_SECONDS);
    if (CALL(library, munge_encode)(&credential, context, payload, (int)strlen(payload)) != EMUNGE_SUCCESS)
        (void)fail(error, "MUNGE: %s", CALL(library, munge_ctx_strerror)(context));
    CALL(library, munge_ctx_destroy)(context);
    return credential;
}

bool munge_check(const struct settings *settings, const char *credential, uid_t *uid, GError **error)
{
    void *library = NULL;
    munge_ctx_t context = open_context(settings, &library, error);
    if (!context)
        return false;
    g_autofree void *payload = NULL;
    g_autofree char *expected = payload_for(settings->url);
    int length = 0;
    munge_err_t result = CALL(library, munge_decode)(credential, context, &payload, &length, uid, NULL);
    CALL(library, munge_ctx_destroy)(context);
    if (result != EMUNGE_SUCCESS)
        return fail(error, "MUNGE: %s", CALL(library, munge_strerror)(result));
    /* The library ends a payload in NUL. */
    return (payload &&
            (*settings->url ? strcmp(payload, expected) == 0 : g_str_has_prefix(payload, PURPOSE))) ||
           fail(error, "the MUNGE credential is not for this server%s%s", *settings->url ? ", which is " : "",
                settings->url);
}

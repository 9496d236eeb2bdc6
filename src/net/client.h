/* Calls a server by HTTP, as the user who runs this. */
#pragma once

#include "base/cursor.h"
#include "base/options.h"
#include "base/settings.h"

struct client;

/* The URL may be unix:PATH. Of the options it uses --token-file. */
struct client *client_new(const char *url, const struct options *options, const struct settings *settings,
                          GError **error);
void client_free(struct client *client);
typedef struct client Client;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Client, client_free)

struct call {
    const char *path;           /* with any query */
    GBytes *body;               /* makes it a POST */
    const char *const *headers; /* end in NULL; may be NULL */
    /* Gets the reply in parts, if that is frames or a success. False ends the call. With NULL, it goes to the
     * text. */
    bool (*take)(void *context, const struct call *call, struct cursor part);
    void *context;
    /* Of the reply: */
    long status;
    bool is_framed;
    GString *text;     /* the caller's */
    bool is_anonymous; /* no credentials are sent */
    /* May be NULL. Gets the time at which the server's certificate expires, if a new connection shows one. */
    int64_t *expiry_ms;
};

/* Fails if there is no whole reply, or it is a refusal that take() did not get. */
bool client_call(struct client *client, struct call *call, GError **error);

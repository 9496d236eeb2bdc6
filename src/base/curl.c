#include "base/curl.h"

static gpointer load(gpointer unused)
{
    (void)unused;
    void *library = dlopen("libcurl.so.4", RTLD_NOW);
    /* Before 7.84, the first handle would do this unsafely for threads. */
    if (library)
        ((__typeof__(&curl_global_init))dlsym(library, "curl_global_init"))(CURL_GLOBAL_DEFAULT);
    return library;
}

void *curl_library(void)
{
    static GOnce once = G_ONCE_INIT;
    return g_once(&once, load, NULL);
}

CURL *curl_handle_new(GError **error)
{
    CURL *handle = curl_library() ? CURL_CALL(curl_easy_init)() : NULL;
    if (!handle)
        (void)fail(error, "reaching a server takes libcurl.so.4, which cannot be loaded");
    return handle;
}

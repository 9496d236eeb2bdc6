#include "net/curl.h"

void *curl_library(void)
{
    static void *library;
    return library = library ? library : dlopen("libcurl.so.4", RTLD_NOW);
}

CURL *curl_handle_new(GError **error)
{
    CURL *handle = curl_library() ? CURL_CALL(curl_easy_init)() : NULL;
    if (!handle)
        (void)fail(error, "reaching a server takes libcurl.so.4, which cannot be loaded");
    return handle;
}

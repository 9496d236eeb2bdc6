/* Linking libcurl would add its thirty libraries to the start of every command, so it is loaded when needed.
 */
#pragma once

#include "base/error.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <dlfcn.h>

/* NULL if it cannot be loaded. */
void *curl_library(void);
/* NULL if it fails. */
CURL *curl_handle_new(GError **error);

#define CURL_CALL(name) ((__typeof__(&(name)))dlsym(curl_library(), #name))
#undef curl_easy_setopt
#undef curl_easy_getinfo
#define SET(handle, option, value) CURL_CALL(curl_easy_setopt)(handle, CURLOPT_##option, value)

/* libcurl brings some thirty libraries with it, which no other verb should have to wait for. */
#pragma once

#include <curl/curl.h>
#include <glib.h>
#include <stdbool.h>

/* clang-format off */
#define LIBCURL_FUNCTIONS(X) \
    X(easy_cleanup) X(easy_getinfo) X(easy_init) X(easy_setopt) \
    X(easy_strerror) X(multi_add_handle) X(multi_cleanup) X(multi_info_read) \
    X(multi_init) X(multi_perform) X(multi_poll) X(multi_remove_handle) \
    X(multi_wakeup) X(slist_append) X(slist_free_all)
/* clang-format on */

#define DECLARE(name) __typeof__(curl_##name) *(name);
extern struct libcurl {
    LIBCURL_FUNCTIONS(DECLARE)
} curl;
#undef DECLARE

/* Fills in `curl`. */
bool libcurl_load(GError **error);

/*
 * http_options.h: for http.c, puts a request in libcurl's terms.
 */
#ifndef HAUL_NET_HTTP_OPTIONS_H
#define HAUL_NET_HTTP_OPTIONS_H

#include "cli/net/http.h"

#include <curl/curl.h>

/*
 * Sets all of the request but its payload on a new handle, or fails with a worded cause.  The
 * caller frees *headers once the transfer has ended.
 */
bool haul_http_configure(CURL *easy, struct curl_slist **headers, const haul_http_request *request);

#endif

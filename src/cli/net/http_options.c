/*
 * http_options.c: sets a request's address, authorities, credentials and headers.
 */
#include "cli/net/http_options.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* The first libcurl that signs with the payload's hash as a header gives it. */
#define OLDEST_SIGNING_CURL 0x075700

static void
add_header(struct curl_slist **headers, const char *name, const char *value)
{
    char *line = haul_string("%s: %s", name, value);

    *headers = haul_need(curl_slist_append(*headers, line));
    free(line);
}

/* libcurl, unlike the program curl, reads none of these variables itself. */
static void
set_authorities(CURL *easy, const haul_aws *aws)
{
    const char *file = aws != NULL ? aws->ca_bundle : NULL;
    const char *folder = haul_variable("SSL_CERT_DIR");

    file = file != NULL ? file : haul_variable("CURL_CA_BUNDLE");
    file = file != NULL ? file : haul_variable("SSL_CERT_FILE");
    if (file != NULL)
        curl_easy_setopt(easy, CURLOPT_CAINFO, file);
    if (folder != NULL)
        curl_easy_setopt(easy, CURLOPT_CAPATH, folder);
}

/*
 * libcurl signs every header that it is given.  Version 7.88 signs the path and the query just as
 * the URL has them, so they must be in S3's canonical form already; see request.h.
 */
static bool
set_signature(CURL *easy, struct curl_slist **headers, const haul_http_request *request)
{
    char *provider;

    if (curl_version_info(CURLVERSION_NOW)->version_num < OLDEST_SIGNING_CURL)
        return haul_set_cause("signing requests to S3 takes libcurl 7.87 or later");
    provider = haul_string("aws:amz:%s:s3", request->region);
    curl_easy_setopt(easy, CURLOPT_AWS_SIGV4, provider);
    curl_easy_setopt(easy, CURLOPT_USERNAME, request->aws->key_id);
    curl_easy_setopt(easy, CURLOPT_PASSWORD, request->aws->secret);
    free(provider);
    add_header(headers, "x-amz-content-sha256",
               request->payload != NULL ? request->payload->sha256 : HAUL_EMPTY_SHA256);
    if (request->aws->token != NULL)
        add_header(headers, "x-amz-security-token", request->aws->token);
    return true;
}

static bool
has_dot_segment(const char *url)
{
    for (const char *at = url; (at = strstr(at, "/.")) != NULL; at++)
        if (strchr("/?", at[at[2] == '.' ? 3 : 2]) != NULL)
            return true;
    return false;
}

bool
haul_http_configure(CURL *easy, struct curl_slist **headers, const haul_http_request *request)
{
    char range[64];

    set_authorities(easy, request->aws);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(easy, CURLOPT_URL, request->url);

    /*
     * In a key, "." and ".." are names like any other.  A newer libcurl refuses to sign under this
     * option, which is better than that it reads or writes another key.
     */
    if (request->aws != NULL && has_dot_segment(request->url))
        curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    if (request->login != NULL)
    {
        char *login = haul_need(curl_easy_unescape(easy, request->login, 0, NULL));

        curl_easy_setopt(easy, CURLOPT_USERPWD, login);
        curl_free(login);
    }
    if (request->aws != NULL && request->region != NULL && !set_signature(easy, headers, request))
        return false;
    if (request->length > 0)
    {
        (void) snprintf(range, sizeof(range), "%" PRIu64 "-%" PRIu64, request->first,
                        request->first + request->length - 1);
        curl_easy_setopt(easy, CURLOPT_RANGE, range);
    }
    if (request->if_match != NULL)
        add_header(headers, "If-Match", request->if_match);

    /* Without this a server may choose any coding.  S3 does not, and would want it signed. */
    if (request->region == NULL)
        add_header(headers, "Accept-Encoding", "identity");
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, *headers);
    return true;
}

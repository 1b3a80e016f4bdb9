/*
 * http.h: one request at a time, whose response is read as a stream.
 *
 * Nothing here follows a redirect or tries again.  A function that fails words the cause, without
 * the URL.  One thread at a time may use a haul_http.
 */
#ifndef HAUL_NET_HTTP_H
#define HAUL_NET_HTTP_H

#include "cli/net/aws.h"

#include <sys/types.h>

#define HAUL_SHA256_HEX_BYTES 65
#define HAUL_EMPTY_SHA256 "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

/* The body of a request: bytes in memory, and then perhaps more in a file. */
typedef struct haul_payload
{
    haul_buffer memory;
    int spill; /* counts only if `spilled` is not 0 */
    uint64_t spilled;
    char sha256[HAUL_SHA256_HEX_BYTES];
} haul_payload;

typedef struct haul_http_request
{
    const char *method;
    const char *url;
    const char *login;           /* "user:password", percent-encoded; or NULL */
    const haul_aws *aws;         /* for a request to S3, or one that S3 has redirected; or NULL */
    const char *region;          /* to sign for with the keys of `aws`; NULL to send none of them */
    uint64_t first, length;      /* the range; a length of 0 asks for all */
    const char *if_match;        /* or NULL */
    const haul_payload *payload; /* or NULL; must last until the response has been read */
    bool is_cleanup;             /* is sent although the work has failed, and waits only briefly */
} haul_http_request;

/* Whether another attempt might succeed. */
typedef enum haul_http_outlook
{
    HAUL_HTTP_HOPELESS,
    HAUL_HTTP_UNREACHED, /* no connection was made, which is most often a wrong address */
    HAUL_HTTP_PASSING
} haul_http_outlook;

typedef struct haul_http haul_http;

/* Borrows a client, with any connections that it has kept open, and gives it back. */
haul_http *haul_http_borrow(void);
void haul_http_give_back(haul_http *http);

/* Abandons any earlier response, sends a request, and waits for the response's header. */
bool haul_http_start(haul_http *http, const haul_http_request *request);

/* The response's status, and the value of one of its headers or NULL. */
int haul_http_status(const haul_http *http);
const char *haul_http_header(const haul_http *http, const char *name);

/* Reads some of the body, as read() does.  A body that is cut short ends in a failure. */
ssize_t haul_http_read(haul_http *http, char *data, size_t size);

/* The whole URL to which a response redirects, once its body has been read; or NULL. */
const char *haul_http_redirect(const haul_http *http);

/* What the last failure of haul_http_start() or haul_http_read() promises. */
haul_http_outlook haul_http_outlook_of(const haul_http *http);

/*
 * Whether the calling thread should stop waiting, because the work has failed elsewhere.  Call it
 * after each HAUL_FAILURE_POLL_MILLISECONDS in which nothing happened.  If true, sets the cause.
 */
bool haul_wait_is_pointless(void);

#endif

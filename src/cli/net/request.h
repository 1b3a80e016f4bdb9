/*
 * request.h: requests for a file by its name, which follow redirects and outlast passing errors.
 */
#ifndef HAUL_NET_REQUEST_H
#define HAUL_NET_REQUEST_H

#include "cli/net/http.h"

#define HAUL_STATUS_OK 200
#define HAUL_STATUS_PARTIAL 206
#define HAUL_STATUS_FORBIDDEN 403
#define HAUL_STATUS_NOT_FOUND 404
#define HAUL_STATUS_CHANGED 412
#define HAUL_STATUS_BAD_RANGE 416

typedef struct haul_request
{
    const char *name; /* a public name; see haul_public_name() */

    /*
     * For S3, or NULL.  It must be canonical: each parameter has an "=", each value is encoded by
     * haul_put_percent_encoded(), and the parameters are in order of name.
     */
    const char *query;

    haul_http_request http; /* without what the name decides: url, login, aws and region */
    int failures;           /* in a row; the caller zeroes this when a download has got further */
    int status;             /* of the last response; 0 if there was none */
} haul_request;

/*
 * Sends the request until a response has a status of success, and leaves its body to be read.  The
 * cause of a failure is worded, but is ENOENT for a key that is missing from its bucket.
 */
bool haul_request_start(haul_request *request, haul_http *http);

/*
 * After haul_http_read() has failed, decides whether to start the request again, and waits until it
 * is time for that.
 */
bool haul_request_may_repeat(haul_request *request, const haul_http *http);

/*
 * Sends a request to S3, and puts the whole body of its response in `answer`.  The response's
 * headers can then be read from `http`.
 */
bool haul_request_fetch(haul_request *request, haul_http *http, haul_buffer *answer);

/* The key within an s3:// name, which is "" for a bucket. */
const char *haul_s3_key(const char *name);

#endif

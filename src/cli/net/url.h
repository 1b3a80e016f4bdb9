/*
 * url.h: the names of files on other machines, and the secrets within them.
 *
 * The net/ folder speaks HTTP and S3, and knows nothing of rows.  Its files build on each other in
 * this order:
 *
 *     url.c          names that can be printed, and the addresses behind them
 *     ini.c, xml.c   the syntax of AWS's profile files, and of S3's answers
 *     aws.c          credentials, region and endpoint
 *     http_options.c a request in libcurl's terms
 *     http.c         one request and its response, over libcurl
 *     request.c      S3's addresses and errors, redirects, and retries
 *     remote_file.c  the size and the version of each URL or key
 *     copy.c         temporary copies of what cannot be read by ranges
 *     lookup.c       examines a name, and lists a folder
 *     download.c     reads one version of a file, at any offset
 *     upload.c       writes an object to S3, in parts
 *     output.c       opens a local file or an upload, as its name asks
 */
#ifndef HAUL_NET_URL_H
#define HAUL_NET_URL_H

#include "cli/common/text.h"

/* Whether a name starts with http:// or https://, and whether it starts with s3://. */
bool haul_is_http_name(const char *name);
bool haul_is_s3_name(const char *name);

static inline bool
haul_is_remote_name(const char *name)
{
    return haul_is_http_name(name) || haul_is_s3_name(name);
}

/*
 * Returns the name by which the command knows an argument from now on.  That is the argument
 * itself, unless it is a URL with a user, a query or a fragment.  Those parts are then kept here,
 * and left out of the name, which lasts as long as the process.  Of URLs that differ only in those
 * parts, the second is named https://[2]@host/path, and so on.  A URL without a path gets "/".
 * Main thread.
 */
const char *haul_public_name(const char *argument);

/*
 * What tells a URL from others of the same public name, from one run to the next: "?" and a digest
 * of the parameters of its query that are no part of a signature; or "" if there are none, as for
 * any other name.
 */
const char *haul_query_digest(const char *name);

/* What a public name stands for.  The strings are from malloc. */
typedef struct haul_address
{
    char *url;   /* with its query, and without a user */
    char *login; /* "user:password", still percent-encoded; or NULL */
} haul_address;

/*
 * The address of an HTTP name.  A name within which an argument lies, such as that of its archive,
 * has that argument's secrets.  So does the name of its file of reasons.
 */
haul_address haul_address_of(const char *name);

/* Appends text with %XX for each byte that is neither unreserved in a URL nor among `kept`. */
void haul_put_percent_encoded(haul_buffer *buffer, const char *text, const char *kept);

#endif

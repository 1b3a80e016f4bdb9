/*
 * remote_file.c: the table of known files, and the check of a response against one of them.
 */
#include "cli/net/remote_file.h"

#include <inttypes.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <strings.h>

#define CHANGED "the file changed on the server while it was being read"

static pthread_mutex_t table_mutex = PTHREAD_MUTEX_INITIALIZER;
static void *table;
static _Atomic uint64_t last_number;

static int
compare_names(const void *a, const void *b)
{
    return strcmp(((const haul_remote_file *) a)->name, ((const haul_remote_file *) b)->name);
}

haul_remote_file *
haul_remote_known(const char *name)
{
    haul_remote_file **node, *file;

    pthread_mutex_lock(&table_mutex);
    node = tfind(&(haul_remote_file){.name = name}, &table, compare_names);
    file = node != NULL ? *node : NULL;
    pthread_mutex_unlock(&table_mutex);
    return file;
}

static const char *
copy_of(const char *text)
{
    return text != NULL ? haul_string("%s", text) : NULL;
}

haul_remote_file *
haul_remote_remember(const haul_remote_file *file)
{
    haul_remote_file **node, *kept = haul_remote_known(file->name);

    if (kept != NULL)
        return kept;
    kept = haul_alloc(1, sizeof(*kept));
    *kept = *file;
    kept->name = copy_of(file->name);
    kept->etag = copy_of(file->etag);
    kept->modified = copy_of(file->modified);
    kept->number = ++last_number;
    pthread_mutex_lock(&table_mutex);
    node = tsearch(kept, &table, compare_names);
    kept = node != NULL ? *node : NULL;
    pthread_mutex_unlock(&table_mutex);
    return haul_need(kept);
}

/* Reads a number that is followed by the byte `end`, and moves past both. */
static bool
take_number(const char **text, char end, uint64_t *number)
{
    char *after;

    if (**text < '0' || **text > '9')
        return false;
    *number = strtoull(*text, &after, 10);
    *text = after + 1;
    return *after == end && *number < INT64_MAX;
}

bool
haul_is_part(const haul_http *http)
{
    return haul_http_status(http) == HAUL_STATUS_PARTIAL ||
           haul_http_header(http, "Content-Range") != NULL;
}

/* Whether the header tells the body's length. */
static bool
length_of(const haul_http *http, uint64_t *length)
{
    const char *text = haul_http_header(http, "Content-Length");

    return text != NULL && haul_http_header(http, "Transfer-Encoding") == NULL &&
           take_number(&text, '\0', length);
}

bool
haul_extent_of(const haul_http *http, haul_extent *extent)
{
    const char *text = haul_http_header(http, "Content-Range");
    uint64_t first, last, size, length = 0;
    bool has_length = length_of(http, &length);

    *extent = (haul_extent){0};
    if (!haul_is_part(http))
    {
        extent->end = extent->size = has_length ? length : 0;
        return has_length;
    }
    if (text == NULL || strncasecmp(text, "bytes ", strlen("bytes ")) != 0)
        return false;
    text += strlen("bytes ");
    if (!take_number(&text, '-', &first) || !take_number(&text, '/', &last) ||
        !take_number(&text, '\0', &size) || first > last || last >= size)
        return false;

    /* A body that is longer than its range may begin anywhere.  A shorter one fails when read. */
    if (has_length && length > last - first + 1)
        return false;
    *extent = (haul_extent){first, last + 1, size};
    return true;
}

/* Some servers quote an ETag in a header and not in a listing. */
static bool
is_same_tag(const char *known, const char *seen)
{
    size_t length;

    known += *known == '"';
    seen += *seen == '"';
    length = strlen(known);
    length -= length > 0 && known[length - 1] == '"';
    return strncmp(known, seen, length) == 0 &&
           (seen[length] == '\0' || strcmp(seen + length, "\"") == 0);
}

/* Not every server heeds If-Match, and a weak tag cannot go in one, so the response is checked. */
bool
haul_remote_get(const haul_remote_file *file, haul_request *request, haul_http *http,
                haul_extent *extent)
{
    const char *known = file->etag != NULL ? file->etag : file->modified;
    const char *seen;

    request->name = file->name;
    request->http.method = "GET";
    request->http.if_match = file->etag != NULL && *file->etag == '"' ? file->etag : NULL;
    if (!haul_request_start(request, http))
    {
        if (request->status == HAUL_STATUS_CHANGED || request->status == HAUL_STATUS_BAD_RANGE)
            return haul_set_cause(CHANGED);
        return false;
    }
    seen = haul_http_header(http, file->etag != NULL ? "ETag" : "Last-Modified");
    if (known != NULL && (seen == NULL || !is_same_tag(known, seen)))
        return haul_set_cause(CHANGED);

    /* Without a length, the end of the body is checked against the known size as it is read. */
    if (!haul_extent_of(http, extent) && !haul_is_part(http))
        *extent = (haul_extent){0, file->size, file->size};
    if (extent->first > request->http.first || extent->end <= request->http.first)
        return extent->end > 0 && extent->size != file->size
                   ? haul_set_cause(CHANGED)
                   : haul_set_cause("the server sent another range than was asked for");
    return extent->size == file->size || haul_set_cause(CHANGED);
}

/*
 * remote_file.h: what is known of each URL and each key, for as long as the process runs.
 *
 * A name is examined once, or is learnt from a listing.  Every later read is pinned to the version
 * that was seen then, so the passes of a load, and the hash of --once, all see the same bytes.
 *
 * Functions that fail set errno or word the cause.  Any thread may call them.
 */
#ifndef HAUL_NET_REMOTE_FILE_H
#define HAUL_NET_REMOTE_FILE_H

#include "cli/net/request.h"

typedef struct haul_remote_file
{
    const char *name; /* a folder's ends in a slash */
    uint64_t number;  /* unique within the process */
    bool is_folder;
    _Atomic bool is_listed; /* a folder, all of whose entries are known */

    uint64_t size;
    const char *etag;     /* as the header has it; or NULL */
    const char *modified; /* the header Last-Modified, if there is no ETag; or NULL */
    _Atomic bool ignores_ranges;

    /* Whether the file's bytes have been copied to this machine, and where; see copy.h. */
    _Atomic bool is_copied;
    uint64_t copy_offset;
} haul_remote_file;

/* The file or folder of that name if it is known, or else NULL. */
haul_remote_file *haul_remote_known(const char *name);

/* Adds a copy of the entry and its name, unless the name is known.  Returns the known entry. */
haul_remote_file *haul_remote_remember(const haul_remote_file *file);

/* What a response's header says that its body is. */
typedef struct haul_extent
{
    uint64_t first, end; /* the body's place in the file */
    uint64_t size;       /* of the whole file */
} haul_extent;

/* Whether a response is of a range.  Some servers give one the status 200. */
bool haul_is_part(const haul_http *http);

/* False, with all three 0, if the response does not tell all three or contradicts itself. */
bool haul_extent_of(const haul_http *http, haul_extent *extent);

/*
 * Starts a GET, and checks that its response is of the file's known version.  The body may begin
 * before the range that was asked for, and may end before or after it.
 */
bool haul_remote_get(const haul_remote_file *file, haul_request *request, haul_http *http,
                     haul_extent *extent);

#endif

/*
 * library.h: one of libarchive's readers, fed from a location or from a source.
 *
 * Nothing here throws.  A function that fails leaves the cause in `error`, where the first stays.
 */
#ifndef HAUL_ARCHIVE_LIBRARY_H
#define HAUL_ARCHIVE_LIBRARY_H

#include "cli/input/location.h"
#include "core/io/source.h"

/* The most that a decompressor may keep of its earlier output.  "xz -9" keeps 64 MB. */
#define HAUL_MOST_DICTIONARY_MB 256

struct archive;
struct archive_entry;

typedef struct haul_library
{
    /* The caller sets these. */
    const char *what;    /* "zip archive" */
    haul_location *file; /* the input, if it is a file */
    haul_source *source; /* or else */
    uint64_t most_bytes; /* of input, or 0 for any number */

    struct archive *reader;
    haul_error error;

    /* The current entry, with its name and the target of a hard link, either of which may be NULL.
     */
    struct archive_entry *entry;
    const char *name, *link;

    uint64_t position; /* of the next byte of input */
    uint64_t data_end; /* of the input that was read, without any zeros at its end */
    bool has_ended;
    char block[64 << 10];
} haul_library;

/*
 * Makes the reader, for one format and one filter, which may be NULL.  These are functions such as
 * archive_read_support_format_tar().
 */
bool haul_library_open(haul_library *library, int (*format)(struct archive *),
                       int (*filter)(struct archive *));

/* Frees the reader, if there is one.  The type suits haul_resource_remember(). */
void haul_library_close(void *self);

/* Reads the next entry's header.  Returns false after the last entry, and on failure. */
bool haul_library_next(haul_library *library);

/*
 * As read(), for the entry's data, of which `left` bytes are still due.  The call that reaches the
 * end fails unless the data ends there and its checksum is right.
 */
ssize_t haul_library_read_member(haul_library *library, char *data, size_t size, uint64_t left);

/* Reads the next block of input without libarchive.  Returns its size, 0 at the end, or -1. */
ssize_t haul_library_fill(haul_library *library);

/* Says that the input is damaged, in libarchive's words if `detail` is NULL.  Returns false. */
bool haul_library_fail(haul_library *library, const char *detail);

#endif

/*
 * xz.c: an xz or bzip2 stream as a source.
 *
 * libarchive takes bytes that do not start another bzip2 stream for the end of the input.  Those
 * may be a stream with a damaged header, as pbzip2 writes many, so here they are an error.
 */
#include "cli/input/archive/xz.h"

#include "cli/input/archive/library.h"
#include "core/io/filter_thread.h"

#include <archive.h>
#include <stdlib.h>

/* A file that ends within a signature is claimed, as cut short, if it has this much of it. */
#define FEWEST_BYTES 4

/* The compression, and libarchive's own filter for the bytes beneath it. */
#define FILTER_COUNT 2

typedef struct unpacking
{
    haul_source source; /* first, so that a pointer to it leads here */
    int (*filter)(struct archive *);
    haul_library library;
} unpacking;

/* Opens the reader.  That reads input, so it is left to the thread that reads the source. */
static bool
begin(unpacking *self)
{
    haul_library *library = &self->library;

    if (!haul_library_open(library, archive_read_support_format_raw, self->filter))
        return false;
    if (archive_filter_count(library->reader) > FILTER_COUNT)
        return haul_fail(&library->error, HAUL_ERROR_DATA,
                         "the %s holds another, so decompress it first", library->what);
    return (archive_filter_count(library->reader) == FILTER_COUNT && haul_library_next(library)) ||
           haul_library_fail(library, "it has no valid header");
}

static haul_read_result
unpacking_read(haul_source *source, char *data, size_t size, bool wait, size_t *got,
               haul_error *error)
{
    haul_library *library = &((unpacking *) source)->library;
    ssize_t count = library->reader != NULL || begin((unpacking *) source)
                        ? archive_read_data(library->reader, data, size)
                        : -1;

    if (count < 0)
        haul_library_fail(library, NULL);
    else if (count == 0 &&
             (haul_library_fill(library) != 0 ||
              (uint64_t) archive_filter_bytes(library->reader, -1) < library->position))
        haul_library_fail(library, "other bytes follow it");
    if (library->error.kind != HAUL_ERROR_NONE)
    {
        *error = library->error;
        return HAUL_READ_FAILED;
    }
    *got = (size_t) count;
    return count > 0 ? HAUL_READ_DATA : HAUL_READ_END;
}

static void
unpacking_close(haul_source *source)
{
    haul_library_close(&((unpacking *) source)->library);
    free(source);
}

static haul_source *
open_source(haul_source *packed, const char *what, int (*filter)(struct archive *), bool own_thread)
{
    unpacking *self = haul_alloc(1, sizeof(*self));
    haul_source *threaded;

    self->source = (haul_source){unpacking_read, unpacking_close, packed->any_thread};
    self->filter = filter;
    self->library.what = what;
    self->library.source = packed;
    threaded = own_thread ? haul_filter_thread_start(&self->source, &self->library.source) : NULL;
    return threaded != NULL ? threaded : &self->source;
}

/* Whether the bytes agree with a signature as far as both go. */
static bool
agrees(const char *start, size_t length, const char *signature, size_t size)
{
    return memcmp(start, signature, haul_min(length, size)) == 0;
}

static bool
claims_xz(struct haul_input_file *file, const char *start, size_t length)
{
    static const char signature[] = {'\xFD', '7', 'z', 'X', 'Z', '\0'};

    return length >= FEWEST_BYTES && agrees(start, length, signature, sizeof(signature));
}

static haul_source *
open_xz(struct haul_input_file *file, haul_source *packed, bool last_pass)
{
    return open_source(packed, "xz stream", archive_read_support_filter_xz, last_pass);
}

/* After "BZh" and a digit comes the signature of a block, or that of the stream's end. */
static bool
claims_bzip2(struct haul_input_file *file, const char *start, size_t length)
{
    return length >= FEWEST_BYTES && memcmp(start, "BZh", 3) == 0 && start[3] >= '1' &&
           start[3] <= '9' &&
           (agrees(start + 4, length - 4, "1AY&SY", 6) ||
            agrees(start + 4, length - 4, "\x17\x72\x45\x38\x50\x90", 6));
}

static haul_source *
open_bzip2(struct haul_input_file *file, haul_source *packed, bool last_pass)
{
    return open_source(packed, "bzip2 stream", archive_read_support_filter_bzip2, last_pass);
}

const haul_unpacker haul_xz_unpacker = {"xz", claims_xz, open_xz};
const haul_unpacker haul_bzip2_unpacker = {"bzip2", claims_bzip2, open_bzip2};

/*
 * xz.c: an xz or bzip2 stream as a source.
 *
 * xz is decoded by liblzma itself, since libarchive lets a stream ask for any amount of memory.
 * libarchive takes bytes that do not start another bzip2 stream for the end of the input.  Those
 * may be a stream with a damaged header, as pbzip2 writes many, so here they are an error.
 */
#include "cli/input/archive/xz.h"

#include "cli/input/archive/library.h"
#include "core/io/filter_thread.h"

#include <archive.h>
#include <lzma.h>
#include <stdio.h>
#include <stdlib.h>

/* A file that ends within a signature is claimed, as cut short, if it has this much of it. */
#define FEWEST_BYTES 4

/* The compression, and libarchive's own filter for the bytes beneath it. */
#define FILTER_COUNT 2

typedef struct unpacking
{
    haul_source source;   /* first, so that a pointer to it leads here */
    haul_library library; /* for xz, only its input and its error are used */
    lzma_stream xz;
    lzma_ret xz_status;
} unpacking;

/* The result of a source's read() that has made that many bytes, unless it has failed. */
static haul_read_result
result_of(const haul_library *library, size_t count, size_t *got, haul_error *error)
{
    if (library->error.kind != HAUL_ERROR_NONE)
    {
        *error = library->error;
        return HAUL_READ_FAILED;
    }
    *got = count;
    return count > 0 ? HAUL_READ_DATA : HAUL_READ_END;
}

/* Words a status of liblzma's, unless it is a good one. */
static void
check_xz_status(haul_library *library, lzma_ret status)
{
    if (status == LZMA_MEMLIMIT_ERROR)
    {
        haul_fail(&library->error, HAUL_ERROR_DATA,
                  "the xz stream has a dictionary of more than %d MB", HAUL_MOST_DICTIONARY_MB);
        (void) snprintf(library->error.hint, sizeof(library->error.hint),
                        "If you trust it, decompress it first.");
    }
    else if (status == LZMA_MEM_ERROR)
        haul_fail_memory(&library->error);
    else if (status != LZMA_OK && status != LZMA_STREAM_END)
        haul_library_fail(library, status == LZMA_OPTIONS_ERROR ? "Unsupported filter or option"
                                   : status == LZMA_BUF_ERROR   ? "it lacks its end"
                                                                : "its data is not valid");
}

static haul_read_result
xz_read(haul_source *source, char *data, size_t size, bool wait, size_t *got, haul_error *error)
{
    unpacking *self = (unpacking *) source;
    haul_library *library = &self->library;
    lzma_stream *xz = &self->xz;

    xz->next_out = (uint8_t *) data;
    xz->avail_out = size;
    while (self->xz_status == LZMA_OK && xz->avail_out == size)
    {
        if (xz->avail_in == 0)
        {
            ssize_t count = haul_library_fill(library);

            if (count < 0)
                break;
            xz->next_in = (const uint8_t *) library->block;
            xz->avail_in = (size_t) count;
        }
        self->xz_status = lzma_code(xz, library->has_ended ? LZMA_FINISH : LZMA_RUN);
    }
    check_xz_status(library, self->xz_status);
    return result_of(library, size - xz->avail_out, got, error);
}

/* Opens the reader.  That reads input, so it is left to the thread that reads the source. */
static bool
begin_bzip2(haul_library *library)
{
    if (!haul_library_open(library, archive_read_support_format_raw,
                           archive_read_support_filter_bzip2))
        return false;
    if (archive_filter_count(library->reader) > FILTER_COUNT)
        return haul_fail(&library->error, HAUL_ERROR_DATA,
                         "the %s holds another, so decompress it first", library->what);
    return (archive_filter_count(library->reader) == FILTER_COUNT && haul_library_next(library)) ||
           haul_library_fail(library, "it has no valid header");
}

static haul_read_result
bzip2_read(haul_source *source, char *data, size_t size, bool wait, size_t *got, haul_error *error)
{
    haul_library *library = &((unpacking *) source)->library;
    ssize_t count = library->reader != NULL || begin_bzip2(library)
                        ? archive_read_data(library->reader, data, size)
                        : -1;

    if (count < 0)
        haul_library_fail(library, NULL);
    else if (count == 0 &&
             (haul_library_fill(library) != 0 ||
              (uint64_t) archive_filter_bytes(library->reader, -1) < library->position))
        haul_library_fail(library, "other bytes follow it");
    return result_of(library, (size_t) count, got, error);
}

static void
unpacking_close(haul_source *source)
{
    haul_library_close(&((unpacking *) source)->library);
    lzma_end(&((unpacking *) source)->xz);
    free(source);
}

/* Completes a source that has its read(), and starts its thread if it may have one. */
static haul_source *
start_source(unpacking *self, haul_source *packed, const char *what, bool own_thread)
{
    haul_source *threaded;

    self->source.close = unpacking_close;
    self->source.any_thread = packed->any_thread;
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
    unpacking *self = haul_alloc(1, sizeof(*self));

    /* The decoder needs a little more than the dictionary. */
    self->xz_status = lzma_stream_decoder(&self->xz, (uint64_t) (HAUL_MOST_DICTIONARY_MB + 1) << 20,
                                          LZMA_CONCATENATED);
    self->source.read = xz_read;
    return start_source(self, packed, "xz stream", last_pass);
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
    unpacking *self = haul_alloc(1, sizeof(*self));

    self->source.read = bzip2_read;
    return start_source(self, packed, "bzip2 stream", last_pass);
}

const haul_unpacker haul_xz_unpacker = {"xz", claims_xz, open_xz};
const haul_unpacker haul_bzip2_unpacker = {"bzip2", claims_bzip2, open_bzip2};

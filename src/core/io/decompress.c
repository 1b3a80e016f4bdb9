/*
 * decompress.c: a gzip, zstd or lz4 stream as a source.
 *
 * The input may end only where a member does.  Anything else, an empty input and bytes after the
 * last member included, is an error: a load must never take part of a file for the whole.
 */
#include "core/io/compress.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define ZLIB_CONST
#include <lz4frame.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "core/io/filter_thread.h"

/* How much compressed input is read at a time. */
#define INPUT_BYTES ((size_t) 128 << 10)

typedef struct decompressor
{
    haul_source source; /* first, so that a pointer to it leads here */
    haul_source *compressed;
    haul_compression compression;
    z_stream gzip;
    ZSTD_DCtx *zstd;
    LZ4F_dctx *lz4;

    bool at_border;   /* a member has ended, and no byte of another has been seen */
    bool unflushed;   /* the library may have more output for the input that it has had */
    haul_error error; /* why the library has stopped; held back until the good bytes are read */
    size_t offset;    /* how much of input the library has consumed */
    size_t length;    /* and how much there is */
    char input[INPUT_BYTES + HAUL_PADDING];
} decompressor;

/* Sets self->error for a stream that the library finds damaged. */
static void
fail_damaged(decompressor *self, const char *complaint)
{
    const char *name = haul_compression_name(self->compression);

    haul_fail(&self->error, HAUL_ERROR_DATA, "the %s stream is corrupt: %s", name, complaint);
    (void) snprintf(self->error.hint, sizeof(self->error.hint),
                    "The input is damaged, or was not compressed with %s.", name);
}

/* Sets self->error for a stream that may be sound, but is not read here. */
static void
refuse(decompressor *self, const char *message, const char *hint)
{
    haul_fail(&self->error, HAUL_ERROR_DATA, "the %s stream %s",
              haul_compression_name(self->compression), message);
    (void) snprintf(self->error.hint, sizeof(self->error.hint), "%s", hint);
}

/*
 * This and the other two decoders make one call of their library, and return how many bytes it has
 * put in data.  They advance self->offset, and set self->at_border and any self->error.
 */
static size_t
decode_gzip(decompressor *self, char *data, size_t size)
{
    z_stream *stream = &self->gzip;
    int status;

    stream->next_in = (const Bytef *) self->input + self->offset;
    stream->avail_in = (uInt) (self->length - self->offset);
    stream->next_out = (Bytef *) data;
    stream->avail_out = (uInt) haul_min(size, UINT_MAX);
    status = inflate(stream, Z_NO_FLUSH);
    self->offset = self->length - stream->avail_in;
    self->at_border = status == Z_STREAM_END;
    size = (size_t) ((char *) stream->next_out - data);
    if (self->at_border)
        status = inflateReset(stream);
    if (status == Z_MEM_ERROR)
        haul_fail_memory(&self->error);
    else if (status != Z_OK && status != Z_BUF_ERROR)
        fail_damaged(self, stream->msg != NULL ? stream->msg : zError(status));
    return size;
}

static size_t
decode_zstd(decompressor *self, char *data, size_t size)
{
    ZSTD_inBuffer in = {self->input + self->offset, self->length - self->offset, 0};
    ZSTD_outBuffer out = {data, size, 0};
    size_t status = ZSTD_decompressStream(self->zstd, &out, &in);

    self->offset += in.pos;
    self->at_border = status == 0;
    if (!ZSTD_isError(status))
        return out.pos;
    if (ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation)
        haul_fail_memory(&self->error);
    else if (ZSTD_getErrorCode(status) == ZSTD_error_frameParameter_windowTooLarge)
        refuse(self, "needs a window of more than 128 MB",
               "Decompress it first, with zstd -d --long=31.");
    else if (ZSTD_getErrorCode(status) == ZSTD_error_dictionary_wrong)
        refuse(self, "needs a dictionary", "Decompress it first, with zstd -d -D.");
    else
        fail_damaged(self, ZSTD_getErrorName(status));
    return 0;
}

static size_t
decode_lz4(decompressor *self, char *data, size_t size)
{
    const char *in = self->input + self->offset;
    size_t consumed = self->length - self->offset;
    bool looks_legacy = consumed >= sizeof(uint32_t) && haul_read32(in) == HAUL_LZ4_LEGACY_MAGIC;
    size_t status = LZ4F_decompress(self->lz4, data, &size, in, &consumed, NULL);

    self->offset += consumed;
    self->at_border = status == 0;
    if (!LZ4F_isError(status))
        return size;

    /* The shared library tells its errors apart only by name. */
    if (strcmp(LZ4F_getErrorName(status), "ERROR_allocation_failed") == 0)
        haul_fail_memory(&self->error);
    else if (looks_legacy)
        refuse(self, "is in the legacy format, which does not show where it ends",
               "Decompress it first, or compress it without lz4 -l.");
    else
        fail_damaged(self, LZ4F_getErrorName(status));
    return 0;
}

static size_t (*const decoders[])(decompressor *self, char *data, size_t size) = {
    [HAUL_COMPRESSION_GZIP] = decode_gzip,
    [HAUL_COMPRESSION_ZSTD] = decode_zstd,
    [HAUL_COMPRESSION_LZ4] = decode_lz4,
};

/* Sets up the library's state.  Returns false when memory runs out. */
static bool
open_library(decompressor *self)
{
    /* Adding 16 to the window's bits asks zlib for the gzip wrapper, and no other. */
    if (self->compression == HAUL_COMPRESSION_GZIP)
        return inflateInit2(&self->gzip, MAX_WBITS + 16) == Z_OK;
    if (self->compression == HAUL_COMPRESSION_LZ4)
        return !LZ4F_isError(LZ4F_createDecompressionContext(&self->lz4, LZ4F_VERSION));
    self->zstd = ZSTD_createDCtx();
    return self->zstd != NULL;
}

/* Refills self->input.  An end of the input inside a member becomes a failure. */
static haul_read_result
read_input(decompressor *self, bool wait, haul_error *error)
{
    size_t got = 0;
    haul_read_result result =
        self->compressed->read(self->compressed, self->input, INPUT_BYTES, wait, &got, error);

    if (result == HAUL_READ_DATA)
    {
        self->offset = 0;
        self->length = got;
    }
    else if (result == HAUL_READ_END && !self->at_border)
    {
        haul_fail(error, HAUL_ERROR_DATA, "the %s stream is truncated",
                  haul_compression_name(self->compression));
        return HAUL_READ_FAILED;
    }
    return result;
}

/* haul_source.read: runs the decoder until it gives some bytes, reading input as it needs to. */
static haul_read_result
decompressor_read(haul_source *source, char *data, size_t size, bool wait, size_t *got,
                  haul_error *error)
{
    decompressor *self = (decompressor *) source;
    haul_read_result result = HAUL_READ_DATA;

    /* A library may hold output with no input left, so it is asked before more is read. */
    while (result == HAUL_READ_DATA && self->error.kind == HAUL_ERROR_NONE)
    {
        if (self->offset == self->length && !self->unflushed)
            result = read_input(self, wait, error);
        else if (self->at_border && self->input[self->offset] == '\0')
        {
            /* No kind of member starts with a zero byte. */
            refuse(self, "is followed by zero bytes",
                   "They may stand where data was lost.  If they are only padding, decompress "
                   "the input first.");
        }
        else
        {
            *got = decoders[self->compression](self, data, size);
            self->unflushed = *got > 0 && !self->at_border;
            if (*got > 0)
                return HAUL_READ_DATA;
        }
    }
    if (self->error.kind == HAUL_ERROR_NONE)
        return result;
    *error = self->error;
    return HAUL_READ_FAILED;
}

static void
decompressor_close(haul_source *source)
{
    decompressor *self = (decompressor *) source;

    /* Each library ignores a state that was never set up. */
    inflateEnd(&self->gzip);
    ZSTD_freeDCtx(self->zstd);
    LZ4F_freeDecompressionContext(self->lz4);
    free(self);
}

haul_source *
haul_decompress(haul_source *compressed, haul_compression compression, bool own_thread)
{
    decompressor *self = calloc(1, sizeof(*self));
    haul_source *threaded;

    if (self == NULL)
        return NULL;
    self->source = (haul_source){decompressor_read, decompressor_close, compressed->any_thread};
    self->compressed = compressed;
    self->compression = compression;
    if (!open_library(self))
    {
        decompressor_close(&self->source);
        return NULL;
    }
    threaded = own_thread ? haul_filter_thread_start(&self->source, &self->compressed) : NULL;
    return threaded != NULL ? threaded : &self->source;
}

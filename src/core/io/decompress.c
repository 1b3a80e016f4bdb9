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

/* Why a library has stopped.  Only the first of these means that the input is damaged. */
typedef enum cause
{
    CAUSE_DAMAGE,
    CAUSE_MEMORY,
    CAUSE_WINDOW,
    CAUSE_DICTIONARY,
    CAUSE_LEGACY,
    CAUSE_ZEROS
} cause;

/* For each cause but the first two: what follows "the zstd stream" in the message, and a hint. */
static const struct
{
    const char *predicate;
    const char *hint;
} causes[] = {
    [CAUSE_WINDOW] = {"needs a window of more than 128 MB",
                      "Decompress it first, with zstd -d --long=31."},
    [CAUSE_DICTIONARY] = {"needs a dictionary", "Decompress it first, with zstd -d -D."},
    [CAUSE_LEGACY] = {"is in the legacy format, which does not show where it ends",
                      "Decompress it first, or compress it without lz4 -l."},
    [CAUSE_ZEROS] = {"is followed by zero bytes",
                     "They may stand where data was lost.  If they are only padding, decompress "
                     "the input first."},
};

/* One call of a library: what it was offered, and what it did. */
typedef struct step
{
    const char *in;
    size_t in_size;
    char *out;
    size_t out_size;

    size_t consumed;
    size_t produced;
    bool member_ended;
} step;

typedef struct decompressor
{
    haul_source source; /* first, so that a pointer to it leads here */
    haul_source *compressed;
    haul_compression compression;
    z_stream gzip;
    ZSTD_DCtx *zstd;
    LZ4F_dctx *lz4;

    bool at_border;      /* a member has ended, and no byte of another has been seen */
    bool unflushed;      /* the library may have more output for the input that it has had */
    const char *problem; /* the library's complaint, held back until the good bytes are read */
    cause cause;         /* of the problem */
    size_t offset;       /* how much of input the library has consumed */
    size_t length;       /* and how much there is */
    char input[INPUT_BYTES + HAUL_PADDING];
} decompressor;

/* Adding 16 to the window's bits asks zlib for the gzip wrapper, and no other. */
static bool
open_gzip(decompressor *self)
{
    return inflateInit2(&self->gzip, MAX_WBITS + 16) == Z_OK;
}

/*
 * This and the other two decoders make one call of their library, and fill in the step's results.
 * They return the library's complaint, having set self->cause, or NULL.
 */
static const char *
decode_gzip(decompressor *self, step *step)
{
    z_stream *stream = &self->gzip;
    int status;

    stream->next_in = (const Bytef *) step->in;
    stream->avail_in = (uInt) step->in_size;
    stream->next_out = (Bytef *) step->out;
    stream->avail_out = (uInt) haul_min(step->out_size, UINT_MAX);
    status = inflate(stream, Z_NO_FLUSH);
    step->consumed = step->in_size - stream->avail_in;
    step->produced = (size_t) ((char *) stream->next_out - step->out);
    step->member_ended = status == Z_STREAM_END;
    if (step->member_ended)
        status = inflateReset(stream);
    if (status == Z_OK || status == Z_BUF_ERROR)
        return NULL;
    if (status == Z_MEM_ERROR)
        self->cause = CAUSE_MEMORY;
    return stream->msg != NULL ? stream->msg : zError(status);
}

static bool
open_zstd(decompressor *self)
{
    self->zstd = ZSTD_createDCtx();
    return self->zstd != NULL;
}

static const char *
decode_zstd(decompressor *self, step *step)
{
    ZSTD_inBuffer in = {step->in, step->in_size, 0};
    ZSTD_outBuffer out = {step->out, step->out_size, 0};
    size_t status = ZSTD_decompressStream(self->zstd, &out, &in);

    if (ZSTD_isError(status))
    {
        ZSTD_ErrorCode code = ZSTD_getErrorCode(status);

        self->cause = code == ZSTD_error_memory_allocation               ? CAUSE_MEMORY
                      : code == ZSTD_error_frameParameter_windowTooLarge ? CAUSE_WINDOW
                      : code == ZSTD_error_dictionary_wrong              ? CAUSE_DICTIONARY
                                                                         : CAUSE_DAMAGE;
        return ZSTD_getErrorName(status);
    }
    step->consumed = in.pos;
    step->produced = out.pos;
    step->member_ended = status == 0;
    return NULL;
}

static bool
open_lz4(decompressor *self)
{
    return !LZ4F_isError(LZ4F_createDecompressionContext(&self->lz4, LZ4F_VERSION));
}

static const char *
decode_lz4(decompressor *self, step *step)
{
    size_t in = step->in_size;
    size_t out = step->out_size;
    size_t status = LZ4F_decompress(self->lz4, step->out, &out, step->in, &in, NULL);

    if (LZ4F_isError(status))
    {
        /* The shared library tells its errors apart only by name. */
        if (strcmp(LZ4F_getErrorName(status), "ERROR_allocation_failed") == 0)
            self->cause = CAUSE_MEMORY;
        else if (step->in_size >= sizeof(uint32_t) &&
                 haul_read32(step->in) == HAUL_LZ4_LEGACY_MAGIC)
            self->cause = CAUSE_LEGACY;
        return LZ4F_getErrorName(status);
    }
    step->consumed = in;
    step->produced = out;
    step->member_ended = status == 0;
    return NULL;
}

static const struct
{
    bool (*open)(decompressor *self);
    const char *(*decode)(decompressor *self, step *step); /* returns a complaint, or NULL */
} decoders[] = {
    [HAUL_COMPRESSION_GZIP] = {open_gzip, decode_gzip},
    [HAUL_COMPRESSION_ZSTD] = {open_zstd, decode_zstd},
    [HAUL_COMPRESSION_LZ4] = {open_lz4, decode_lz4},
};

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

/* Fills in error for self->problem. */
static void
fail_for_problem(const decompressor *self, haul_error *error)
{
    const char *name = haul_compression_name(self->compression);

    if (self->cause == CAUSE_MEMORY)
        haul_fail_memory(error);
    else if (self->cause == CAUSE_DAMAGE)
    {
        haul_fail(error, HAUL_ERROR_DATA, "the %s stream is corrupt: %s", name, self->problem);
        (void) snprintf(error->hint, sizeof(error->hint),
                        "The input is damaged, or was not compressed with %s.", name);
    }
    else
    {
        haul_fail(error, HAUL_ERROR_DATA, "the %s stream %s", name, causes[self->cause].predicate);
        (void) snprintf(error->hint, sizeof(error->hint), "%s", causes[self->cause].hint);
    }
}

/* haul_source.read: runs the decoder until it gives some bytes, reading input as it needs to. */
static haul_read_result
decompressor_read(haul_source *source, char *data, size_t size, bool wait, size_t *got,
                  haul_error *error)
{
    decompressor *self = (decompressor *) source;
    haul_read_result result = HAUL_READ_DATA;

    /* A library may hold output with no input left, so it is asked before more is read. */
    while (result == HAUL_READ_DATA && self->problem == NULL)
    {
        step step = {.in = self->input + self->offset,
                     .in_size = self->length - self->offset,
                     .out = data,
                     .out_size = size};

        if (self->at_border && step.in_size > 0 && step.in[0] == '\0')
        {
            /* No kind of member starts with a zero byte. */
            self->problem = "";
            self->cause = CAUSE_ZEROS;
        }
        else if (step.in_size > 0 || self->unflushed)
        {
            self->problem = decoders[self->compression].decode(self, &step);
            self->offset += step.consumed;
            self->at_border = step.member_ended;
            self->unflushed = step.produced > 0 && !step.member_ended;
        }
        else
            result = read_input(self, wait, error);
        if (step.produced > 0)
        {
            *got = step.produced;
            return HAUL_READ_DATA;
        }
    }
    if (self->problem == NULL)
        return result;
    fail_for_problem(self, error);
    return HAUL_READ_FAILED;
}

static void
decompressor_close(haul_source *source)
{
    decompressor *self = (decompressor *) source;

    if (self->compression == HAUL_COMPRESSION_GZIP)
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
    if (!decoders[compression].open(self))
    {
        decompressor_close(&self->source);
        return NULL;
    }
    threaded = own_thread ? haul_filter_thread_start(&self->source, &self->compressed) : NULL;
    return threaded != NULL ? threaded : &self->source;
}

/*
 * compress_stream.c: a pipeline whose jobs each compress one member.
 *
 * Every member carries a checksum of its content, so that damage is found when it is read.
 */
#include "core/io/compress_stream.h"

#include <limits.h>
#include <stdlib.h>

#define ZLIB_CONST
#include <lz4frame.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

/* Each library's fastest ordinary level: a higher one would be what the whole COPY waits for. */
#define GZIP_LEVEL 1
#define ZSTD_LEVEL 1

/* zlib's way of asking for the largest window, in a gzip wrapper; and its usual memory level. */
#define GZIP_WINDOW (MAX_WBITS + 16)
#define GZIP_MEMORY 8

/* A job's buffers are kept for reuse unless larger than this plus four times member_bytes. */
#define KEPT_BYTES ((size_t) 2 << 20)

typedef struct member
{
    haul_buffer plain;
    haul_buffer compressed;
    haul_error error;
} member;

/* What one thread keeps from member to member.  It starts zeroed, and is set up on first use. */
typedef struct compressor
{
    z_stream gzip;
    ZSTD_CCtx *zstd;
} compressor;

struct haul_compress_stream
{
    haul_compress_owner owner;
    haul_pipeline *pipeline;
    member *filling; /* claimed, and not yet submitted; or NULL */
    bool submitted_any;
    bool holds_byte; /* a member has been delivered, except for held_byte */
    char held_byte;
    member members[HAUL_MAX_JOBS];
    compressor compressors[HAUL_MAX_HELPERS + 1]; /* by worker */
};

/*
 * Fills in task->compressed with gzip, or returns false with task->error.  The next two functions
 * do the same with zstd and lz4.  zlib counts in 32 bits, so input and output are offered to it in
 * pieces.
 */
static bool
compress_gzip(compressor *self, member *task)
{
    z_stream *gzip = &self->gzip;
    int status = Z_OK;
    size_t room;

    /* Only a stream that is not set up yet cannot be reset. */
    if (deflateReset(gzip) != Z_OK && deflateInit2(gzip, GZIP_LEVEL, Z_DEFLATED, GZIP_WINDOW,
                                                   GZIP_MEMORY, Z_DEFAULT_STRATEGY) != Z_OK)
        return haul_fail_memory(&task->error);
    room = deflateBound(gzip, task->plain.length);
    gzip->next_in = (const Bytef *) task->plain.data;
    gzip->next_out = (Bytef *) haul_buffer_reserve(&task->compressed, room);
    if (gzip->next_out == NULL)
        return haul_fail_memory(&task->error);
    while (status == Z_OK)
    {
        size_t left = task->plain.length - gzip->total_in;

        gzip->avail_in = (uInt) haul_min(left, UINT_MAX);
        gzip->avail_out = (uInt) haul_min(room - gzip->total_out, UINT_MAX);
        status = deflate(gzip, left <= UINT_MAX ? Z_FINISH : Z_NO_FLUSH);
    }
    if (status != Z_STREAM_END)
        return haul_fail(&task->error, HAUL_ERROR_IO, "could not compress with gzip: %s",
                         zError(status));
    task->compressed.length = gzip->total_out;
    return true;
}

static bool
compress_zstd(compressor *self, member *task)
{
    size_t size = ZSTD_compressBound(task->plain.length);
    char *room = haul_buffer_reserve(&task->compressed, size);

    if (self->zstd == NULL)
        self->zstd = ZSTD_createCCtx();
    if (room == NULL || self->zstd == NULL ||
        ZSTD_isError(ZSTD_CCtx_setParameter(self->zstd, ZSTD_c_compressionLevel, ZSTD_LEVEL)) ||
        ZSTD_isError(ZSTD_CCtx_setParameter(self->zstd, ZSTD_c_checksumFlag, 1)))
        return haul_fail_memory(&task->error);
    size = ZSTD_compress2(self->zstd, room, size, task->plain.data, task->plain.length);
    if (ZSTD_getErrorCode(size) == ZSTD_error_memory_allocation)
        return haul_fail_memory(&task->error);
    if (ZSTD_isError(size))
        return haul_fail(&task->error, HAUL_ERROR_IO, "could not compress with zstd: %s",
                         ZSTD_getErrorName(size));
    task->compressed.length = size;
    return true;
}

static bool
compress_lz4(compressor *self, member *task)
{
    const LZ4F_preferences_t preferences = {
        .frameInfo = {.blockSizeID = LZ4F_max256KB,
                      .blockMode = LZ4F_blockIndependent,
                      .contentChecksumFlag = LZ4F_contentChecksumEnabled}};
    size_t size = LZ4F_compressFrameBound(task->plain.length, &preferences);
    char *room = haul_buffer_reserve(&task->compressed, size);

    if (room == NULL)
        return haul_fail_memory(&task->error);
    size = LZ4F_compressFrame(room, size, task->plain.data, task->plain.length, &preferences);
    if (LZ4F_isError(size))
        return haul_fail(&task->error, HAUL_ERROR_IO, "could not compress with lz4: %s",
                         LZ4F_getErrorName(size));
    task->compressed.length = size;
    return true;
}

static bool (*const encoders[])(compressor *self, member *task) = {
    [HAUL_COMPRESSION_GZIP] = compress_gzip,
    [HAUL_COMPRESSION_ZSTD] = compress_zstd,
    [HAUL_COMPRESSION_LZ4] = compress_lz4,
};

/* The pipeline's work.  Any thread. */
static void
compress_member(void *self, int job, int worker)
{
    haul_compress_stream *stream = self;
    member *task = &stream->members[job];

    /* Not every library takes a null pointer for an empty input. */
    if (haul_buffer_reserve(&task->plain, 0) == NULL)
        haul_fail_memory(&task->error);
    else
        (void) encoders[stream->owner.compression](&stream->compressors[worker], task);
}

haul_compress_stream *
haul_compress_stream_create(const haul_compress_owner *owner)
{
    haul_compress_stream *stream = calloc(1, sizeof(*stream));

    if (stream == NULL)
        return NULL;
    stream->owner = *owner;
    stream->pipeline =
        haul_pipeline_create(&(haul_pipeline_owner){.self = stream, .work = compress_member});
    if (stream->pipeline != NULL)
        return stream;
    free(stream);
    return NULL;
}

/*
 * Delivers the byte held back from the previous member, and then all of this member but its last
 * byte.  The held byte goes out together with this member's first, so that no write ends exactly
 * where a member does.
 */
static void
deliver_member(haul_compress_stream *stream, const haul_buffer *bytes)
{
    const haul_compress_owner *owner = &stream->owner;
    const char border[] = {stream->held_byte, bytes->data[0]};
    size_t sent = 0;

    if (stream->holds_byte)
    {
        owner->deliver(owner->self, border, sizeof(border));
        sent = 1;
    }
    else if (owner->signature_sent)
        sent = strlen(haul_compression_signature(owner->compression));
    owner->deliver(owner->self, bytes->data + sent, bytes->length - sent - 1);
    stream->held_byte = bytes->data[bytes->length - 1];
    stream->holds_byte = true;
}

/*
 * Delivers the oldest member if it is finished.  Sets *job to what haul_pipeline_collect()
 * returned; may_wait is as for that function.  Returns false only if the member's compression has
 * failed.
 */
static bool
collect_member(haul_compress_stream *stream, bool may_wait, int *job, haul_error *error)
{
    const size_t keep = KEPT_BYTES + 4 * stream->owner.member_bytes;
    member *task;

    *job = haul_pipeline_collect(stream->pipeline, may_wait);
    if (stream->owner.check_interrupts != NULL)
        stream->owner.check_interrupts(stream->owner.self);
    if (*job < 0)
        return true;
    task = &stream->members[*job];
    if (task->error.kind != HAUL_ERROR_NONE)
    {
        *error = task->error;
        return false;
    }
    deliver_member(stream, &task->compressed);
    haul_buffer_reset(&task->plain, keep);
    haul_buffer_reset(&task->compressed, keep);
    haul_pipeline_release(stream->pipeline);
    return true;
}

/* Sets stream->filling, if it is not set: delivers what is finished, and waits for a free job. */
static bool
claim_member(haul_compress_stream *stream, haul_error *error)
{
    int job = 0;

    if (stream->filling != NULL)
        return true;
    while (job >= 0)
        if (!collect_member(stream, /* may_wait = */ false, &job, error))
            return false;
    while ((job = haul_pipeline_claim(stream->pipeline)) == HAUL_NO_JOB)
        if (!collect_member(stream, /* may_wait = */ true, &job, error))
            return false;
    stream->filling = &stream->members[job];
    return true;
}

/* Ends the member that is being filled, if there is one. */
static void
submit_member(haul_compress_stream *stream, bool is_last)
{
    if (stream->filling == NULL)
        return;
    haul_pipeline_submit(stream->pipeline);
    stream->filling = NULL;
    stream->submitted_any = true;
    if (!is_last)
        stream->owner.adjust_helpers(stream->owner.self, stream->pipeline);
}

bool
haul_compress_stream_write(haul_compress_stream *stream, const char *data, size_t length,
                           haul_error *error)
{
    for (size_t taken; length > 0; data += taken, length -= taken)
    {
        if (!claim_member(stream, error))
            return false;
        taken = haul_min(length, stream->owner.member_bytes - stream->filling->plain.length);
        if (!haul_buffer_append(&stream->filling->plain, data, taken))
            return haul_fail_memory(error);
        if (stream->filling->plain.length == stream->owner.member_bytes)
            submit_member(stream, /* is_last = */ false);
    }
    return true;
}

bool
haul_compress_stream_take(haul_compress_stream *stream, haul_buffer *data, haul_error *error)
{
    haul_buffer empty;

    submit_member(stream, /* is_last = */ false);
    if (!claim_member(stream, error))
        return false;
    empty = stream->filling->plain;
    stream->filling->plain = *data;
    *data = empty;
    submit_member(stream, /* is_last = */ false);
    return true;
}

bool
haul_compress_stream_finish(haul_compress_stream *stream, haul_error *error)
{
    int job = 0;

    if (!stream->submitted_any && !claim_member(stream, error))
        return false;
    submit_member(stream, /* is_last = */ true);
    while (job != HAUL_NO_JOB)
        if (!collect_member(stream, /* may_wait = */ true, &job, error))
            return false;
    stream->owner.deliver(stream->owner.self, &stream->held_byte, 1);
    return true;
}

void
haul_compress_stream_destroy(haul_compress_stream *stream)
{
    if (stream == NULL)
        return;
    haul_pipeline_destroy(stream->pipeline);
    for (size_t i = 0; i < haul_lengthof(stream->members); i++)
    {
        haul_buffer_free(&stream->members[i].plain);
        haul_buffer_free(&stream->members[i].compressed);
    }
    for (size_t i = 0; i < haul_lengthof(stream->compressors); i++)
    {
        deflateEnd(&stream->compressors[i].gzip);
        ZSTD_freeCCtx(stream->compressors[i].zstd);
    }
    free(stream);
}

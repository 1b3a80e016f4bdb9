/*
 * compress_stream.c: a pipeline whose jobs each compress one member.
 */
#include "core/io/compress_stream.h"

#include <stdlib.h>

/* A member's buffers are kept for the next one, unless longer than this plus four members. */
#define KEPT_BYTES ((size_t) 2 << 20)

typedef struct member
{
    haul_buffer plain;
    haul_buffer compressed;
    haul_error error;
} member;

struct haul_compress_stream
{
    haul_compress_owner owner;
    haul_pipeline *pipeline;
    member *filling; /* claimed, and not yet submitted; or NULL */
    bool submitted_any;
    bool holds_byte; /* a member has been delivered, except for held_byte */
    char held_byte;
    member members[HAUL_MAX_JOBS];
    haul_compressor *compressors[HAUL_MAX_HELPERS + 1]; /* by worker */
};

/* The pipeline's work.  Any thread. */
static void
compress_member(void *self, int job, int worker)
{
    haul_compress_stream *stream = self;
    member *task = &stream->members[job];
    haul_compressor **compressor = &stream->compressors[worker];

    if (*compressor == NULL)
        *compressor = haul_compressor_create(stream->owner.compression);
    if (*compressor == NULL)
        haul_fail_memory(&task->error);
    else
        (void) haul_compress(*compressor, task->plain.length > 0 ? task->plain.data : "",
                             task->plain.length, &task->compressed, &task->error);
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
 * Delivers the held byte and a member less its last byte.  The held byte goes out together with
 * the member's first, so that no write ends on the border between two members.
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
 * Delivers the oldest member if it is finished.  *job is what haul_pipeline_collect() returned,
 * and may_wait is as for that function.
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
        if (!collect_member(stream, false, &job, error))
            return false;
    while ((job = haul_pipeline_claim(stream->pipeline)) == HAUL_NO_JOB)
        if (!collect_member(stream, true, &job, error))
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
            submit_member(stream, false);
    }
    return true;
}

bool
haul_compress_stream_take(haul_compress_stream *stream, haul_buffer *data, haul_error *error)
{
    haul_buffer empty;

    submit_member(stream, false);
    if (!claim_member(stream, error))
        return false;
    empty = stream->filling->plain;
    stream->filling->plain = *data;
    *data = empty;
    submit_member(stream, false);
    return true;
}

bool
haul_compress_stream_finish(haul_compress_stream *stream, haul_error *error)
{
    int job = 0;

    if (!stream->submitted_any && !claim_member(stream, error))
        return false;
    submit_member(stream, true);
    while (job != HAUL_NO_JOB)
        if (!collect_member(stream, true, &job, error))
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
        haul_compressor_free(stream->compressors[i]);
    free(stream);
}

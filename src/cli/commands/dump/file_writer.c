/*
 * file_writer.c: passes a file's bytes through disambiguate.c, recode.c and the compressor.
 */
#include "cli/commands/dump/file_writer.h"

#include "cli/commands/dump/disambiguate.h"
#include "core/cpus.h"
#include "core/format/builtin.h"

/* The disk is asked to begin writing after each so many bytes, so that the final sync is short. */
#define WRITEBACK_BYTES ((uint64_t) 8 << 20)

/* Writes bytes to one of the target's files as they are. */
static void
write_to_file(haul_dump_target *target, haul_atomic_file *output, const char *data, size_t length)
{
    haul_atomic_file_write(output, data, length);
    target->bytes += length;
    if (target->bytes % WRITEBACK_BYTES < length)
        haul_atomic_file_start_sync(output);
}

/* The compressor's callback for its output. */
static void
write_compressed(void *owner, const char *data, size_t length)
{
    haul_file_writer *self = owner;

    write_to_file(self->target, self->output, data, length);
}

/* The compressor's callback for choosing its number of helpers. */
static void
use_helpers(void *owner, haul_pipeline *pipeline)
{
    haul_pipeline_set_helpers(pipeline, haul_min(haul_cpu_count(), HAUL_DUMP_MOST_HELPERS));
}

/* Sends a buffer, unless it is empty, towards the file, and leaves the buffer empty. */
static void
write_out(haul_file_writer *self, haul_buffer *data)
{
    const haul_dump_layout *layout = self->target->layout;
    haul_error error = {0};

    if (data->length == 0)
        return;
    if (layout->charset.name != NULL)
        haul_recode(&self->recoder, data);
    if (self->compressor == NULL)
        write_to_file(self->target, self->output, data->data, data->length);
    else if (!haul_compress_stream_take(self->compressor, data, &error))
        haul_throw_error(&error, haul_compression_name(layout->compression));
    haul_buffer_reset(data, HAUL_DUMP_KEPT_BYTES);
}

/*
 * Sends the pending bytes towards the file.  A load will judge the header and the first chunk of
 * text or CSV together, so those are kept from misleading it.  is_last says that nothing follows.
 */
static void
write_pending(haul_file_writer *self, bool is_last)
{
    haul_buffer *pending = &self->pending;
    size_t mark = strlen(HAUL_BYTE_ORDER_MARK);

    if (self->awaits_start && self->has_rows)
        haul_disambiguate_start(self->encoder, pending, is_last);
    if (self->awaits_start && self->target->layout->charset.has_mark)
    {
        haul_need(haul_buffer_reserve(pending, mark));
        memmove(pending->data + mark, pending->data, pending->length);
        memcpy(pending->data, HAUL_BYTE_ORDER_MARK, mark);
        pending->length += mark;
    }
    self->awaits_start = false;
    write_out(self, pending);
}

/* Takes what the format's writer writes: a header, a trailer, or the rows by way of emit(). */
static bool
stream_write(haul_stream *stream, const char *data, size_t size, haul_error *error)
{
    haul_file_writer *self = (haul_file_writer *) stream;

    if (!haul_buffer_append(&self->pending, data, size))
        return haul_fail_memory(error);
    if (self->pending.length >= HAUL_DUMP_CHUNK_BYTES)
        write_pending(self, /* is_last = */ false);
    return true;
}

/* The writer is never told of an interrupt, whose signal handler ends the command. */
static bool
never_interrupted(haul_stream *stream)
{
    (void) stream;
    return false;
}

void
haul_dump_write_signature(haul_dump_target *target)
{
    if (target->layout->compression != HAUL_COMPRESSION_NONE)
    {
        const char *signature = haul_compression_signature(target->layout->compression);

        write_to_file(target, target->output, signature, strlen(signature));
    }
}

size_t
haul_file_writer_begin(haul_file_writer *self)
{
    const haul_format *format = self->encoder->format;
    const haul_dump_layout *layout = self->target->layout;
    haul_compress_owner compression = {.self = self,
                                       .compression = layout->compression,
                                       .member_bytes = HAUL_DUMP_CHUNK_BYTES,
                                       .signature_sent = self->output == self->target->output,
                                       .deliver = write_compressed,
                                       .adjust_helpers = use_helpers};
    haul_error error = {0};

    self->stream =
        (haul_stream){.write = stream_write, .interrupted = never_interrupted, .file = -1};
    self->awaits_start = format == &haul_csv_format || format == &haul_text_format;
    if (layout->charset.name != NULL)
        haul_recoder_open(&self->recoder, layout->charset.name);
    if (layout->compression != HAUL_COMPRESSION_NONE)
        self->compressor = haul_need(haul_compress_stream_create(&compression));
    if (format->writer->begin != NULL && !format->writer->begin(self->state, &self->stream, &error))
        haul_throw_error(&error, format->name);
    return haul_file_writer_measure(self, self->pending.data, self->pending.length);
}

size_t
haul_file_writer_measure(haul_file_writer *self, const char *rows, size_t length)
{
    return self->target->layout->charset.name != NULL && length > 0
               ? haul_recoded_length(&self->recoder, rows, length)
               : length;
}

void
haul_file_writer_add(haul_file_writer *self, haul_buffer *rows, size_t from, size_t to)
{
    const haul_format *format = self->encoder->format;
    haul_error error = {0};

    if (from == to)
        return;
    self->has_rows = true;
    if (format->writer->emit != NULL)
    {
        if (!format->writer->emit(self->state, rows->data + from, to - from, &self->stream, &error))
            haul_throw_error(&error, format->name);
    }
    else if (!self->awaits_start && to - from == rows->length &&
             rows->length >= HAUL_DUMP_CHUNK_BYTES / 2)
    {
        write_out(self, &self->pending);
        write_out(self, rows);
    }
    else if (!stream_write(&self->stream, rows->data + from, to - from, &error))
        haul_throw_error(&error, format->name);
}

void
haul_file_writer_finish(haul_file_writer *self)
{
    const haul_format *format = self->encoder->format;
    haul_error error = {0};

    if (format->writer->finish != NULL &&
        !format->writer->finish(self->state, &self->stream, &error))
        haul_throw_error(&error, format->name);
    write_pending(self, /* is_last = */ true);
    if (self->compressor != NULL && !haul_compress_stream_finish(self->compressor, &error))
        haul_throw_error(&error, haul_compression_name(self->target->layout->compression));
}

void
haul_file_writer_free(haul_file_writer *self)
{
    haul_compress_stream_destroy(self->compressor);
    haul_recoder_close(&self->recoder);
    haul_buffer_free(&self->pending);
    *self = (haul_file_writer){0};
}

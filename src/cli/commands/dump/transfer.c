/*
 * transfer.c: reads the connections' rows in chunks, and passes those on towards the file.
 *
 * Each message has whole rows: one from a stock server, and many from the extension.  So a chunk
 * can end with any message.
 */
#include "cli/commands/dump/transfer.h"

#include "cli/commands/dump/disambiguate.h"
#include "cli/common/progress.h"
#include "core/cpus.h"
#include "core/format/binary.h"
#include "core/format/builtin.h"
#include "core/io/compress_stream.h"
#include "support/bytes.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>

/* The rows that are encoded at once, and that make one member of a compressed file. */
#define CHUNK_BYTES ((size_t) 512 << 10)

/* A buffer that a long row has made larger than this is freed after use. */
#define KEPT_BYTES (8 * CHUNK_BYTES)

/* The disk is asked to begin writing after each so many bytes, so that the final sync is short. */
#define WRITEBACK_BYTES ((uint64_t) 8 << 20)

#define MOST_HELPERS 8
#define BINARY_TRAILER_LENGTH 2

/* One chunk in the pipeline. */
typedef struct job
{
    haul_buffer rows;    /* as the server sent them, and then as the file is to have them */
    haul_buffer scratch; /* what the encoder writes to, before the two change places */
} job;

/* One connection's COPY. */
typedef struct copy_part
{
    PGconn *connection; /* NULL once the COPY has ended */
    haul_buffer rows;   /* the chunk so far */
    size_t header_left; /* bytes of the COPY's own binary header that are yet to be dropped */
} copy_part;

typedef struct transfer
{
    haul_stream stream; /* for the writer; first, so that its address is the transfer's */
    const haul_export *export;
    haul_dump_encoder *encoder;
    haul_dump_file *file;
    bool binary;         /* each COPY has a header and a trailer, which are not rows */
    haul_buffer pending; /* written to the stream, and not yet to the file */
    bool awaits_start;   /* the first rows of a text or CSV file are yet to be written */
    bool is_whole;       /* no rows follow the chunk that was submitted last */
    bool shows_progress;
    uint64_t rows_seen; /* counted only for the progress line */
    copy_part parts[HAUL_MAX_CONNECTIONS];

    int most_helpers;
    haul_compress_stream *compressor; /* or NULL */
    haul_pipeline *pipeline;          /* which encodes */
    int helpers;                      /* of that pipeline */
    job jobs[HAUL_MAX_JOBS];
    haul_batch *batches[MOST_HELPERS + 1]; /* by worker; the main thread is worker 0 */
} transfer;

static void
swap(haul_buffer *a, haul_buffer *b)
{
    haul_buffer held = *a;

    *a = *b;
    *b = held;
}

/* The pipeline's work: puts a job's rows into the file's format, unless the server has. */
static void
encode(void *owner, int job_number, int worker)
{
    transfer *self = owner;
    job *task = &self->jobs[job_number];
    size_t columns = self->encoder->setup.column_count;

    if (self->encoder->wire == HAUL_DUMP_FINAL)
        return;
    if (self->batches[worker] == NULL)
        self->batches[worker] = haul_need(haul_batch_create(columns, haul_batch_capacity(columns)));
    haul_buffer_reset(&task->scratch, KEPT_BYTES);
    haul_dump_encode(self->encoder, &task->rows, self->batches[worker], &task->scratch);
    swap(&task->rows, &task->scratch);
}

/* ---- To the file ---- */

/* Writes bytes to a haul_dump_file as they are. */
static void
write_to_file(haul_dump_file *file, const char *data, size_t length)
{
    if (file->output != NULL)
        haul_atomic_file_write(file->output, data, length);
    else
        haul_write_all(file->descriptor, data, length, file->path);
    file->bytes += length;
    if (file->bytes % WRITEBACK_BYTES >= length)
        return;
    if (file->output != NULL)
        haul_atomic_file_start_sync(file->output);
    else
        (void) sync_file_range(file->descriptor, 0, 0, SYNC_FILE_RANGE_WRITE);
}

/* The compressor's callback for its output. */
static void
write_compressed(void *owner, const char *data, size_t length)
{
    write_to_file(((transfer *) owner)->file, data, length);
}

/* The compressor's callback for choosing its number of helpers. */
static void
use_helpers(void *owner, haul_pipeline *pipeline)
{
    haul_pipeline_set_helpers(pipeline, ((transfer *) owner)->most_helpers);
}

/*
 * Sends a buffer, unless it is empty, to the compressor or the file, and leaves the buffer empty.
 */
static void
write_out(transfer *self, haul_buffer *data)
{
    haul_error error = {0};

    if (data->length == 0)
        return;
    if (self->compressor == NULL)
        write_to_file(self->file, data->data, data->length);
    else if (!haul_compress_stream_take(self->compressor, data, &error))
        haul_throw_error(&error, haul_compression_name(self->file->compression));
    haul_buffer_reset(data, KEPT_BYTES);
}

/* Takes what the format's writer writes: a header, a trailer, or the rows by way of emit(). */
static bool
stream_write(haul_stream *stream, const char *data, size_t size, haul_error *error)
{
    transfer *self = (transfer *) stream;

    if (!haul_buffer_append(&self->pending, data, size))
        return haul_fail_memory(error);
    if (self->pending.length >= CHUNK_BYTES)
        write_out(self, &self->pending);
    return true;
}

/* The writer is never told of an interrupt, whose signal handler ends the command. */
static bool
never_interrupted(haul_stream *stream)
{
    (void) stream;
    return false;
}

/*
 * Writes the oldest chunk if it has been encoded, and returns its job's number.  Otherwise returns
 * the negative result of haul_pipeline_collect(), which also explains may_wait.
 */
static int
collect(transfer *self, bool may_wait)
{
    const haul_format *format = self->encoder->format;
    int number = haul_pipeline_collect(self->pipeline, may_wait);
    haul_buffer *rows = &self->jobs[number >= 0 ? number : 0].rows;
    haul_error error = {0};

    if (number < 0)
        return number;
    if (self->awaits_start)
    {
        /* A load will judge the header and the first chunk together. */
        haul_put(&self->pending, rows->data, rows->length);
        haul_disambiguate_start(self->encoder, &self->pending, self->is_whole);
        write_out(self, &self->pending);
        self->awaits_start = false;
    }
    else if (format->writer->emit == NULL)
    {
        write_out(self, &self->pending);
        write_out(self, rows);
    }
    else if (!format->writer->emit(self->encoder->writer, rows->data, rows->length, &self->stream,
                                   &error))
        haul_throw_error(&error, format->name);
    haul_buffer_reset(rows, KEPT_BYTES);
    haul_pipeline_release(self->pipeline);
    return number;
}

/* The length of the first of some whole rows from the server. */
static size_t
row_length(const transfer *self, const char *rows, size_t length)
{
    bool csv = self->encoder->wire == HAUL_DUMP_FINAL && self->encoder->format == &haul_csv_format;
    bool in_quotes = false;
    size_t at = 0;

    if (self->binary)
    {
        int64_t fields = haul_read_big_endian(rows, sizeof(int16_t));

        for (at = sizeof(int16_t); fields > 0 && at + sizeof(int32_t) <= length; fields--)
            at += sizeof(int32_t) +
                  (size_t) haul_max(haul_read_big_endian(rows + at, sizeof(int32_t)), 0);
        return haul_min(at, length);
    }
    do
    {
        const char *newline = memchr(rows + at, '\n', length - at);
        const char *end = newline != NULL ? newline + 1 : rows + length;

        for (const char *quote = rows + at;
             csv && (quote = memchr(quote, '"', (size_t) (end - quote))) != NULL; quote++)
            in_quotes = !in_quotes;
        at = (size_t) (end - rows);
    } while (in_quotes && at < length);
    return at;
}

/* Adds a chunk from the server to the progress line. */
static void
show_progress(transfer *self, const haul_buffer *rows)
{
    double expected = self->export->expected_rows;
    uint64_t count = 0;
    double seen;

    for (size_t at = 0; at < rows->length; count++)
        at += row_length(self, rows->data + at, rows->length - at);
    if (self->file->figures != NULL)
        haul_report_table_add(self->file->figures, count, rows->length);
    self->rows_seen += count;
    seen = (double) self->rows_seen;
    haul_progress_update(self->rows_seen, self->file->bytes,
                         expected >= seen ? seen / expected : -1);
}

/* Passes a chunk of rows on towards the file, and leaves an empty buffer in its place. */
static void
submit(transfer *self, haul_buffer *rows)
{
    int number;

    if (rows->length == 0)
        return;
    if (self->shows_progress)
        show_progress(self, rows);
    self->is_whole = rows->length < CHUNK_BYTES && self->export->connection_count == 1;
    while ((number = haul_pipeline_claim(self->pipeline)) == HAUL_NO_JOB)
        collect(self, /* may_wait = */ true);
    swap(&self->jobs[number].rows, rows);
    haul_pipeline_submit(self->pipeline);
    while (collect(self, self->helpers == 0 || self->awaits_start) >= 0 || self->awaits_start)
        continue;
}

/* ---- From the server ---- */

/* Takes the result of a COPY whose data has ended, and submits the last chunk. */
static void
end_part(transfer *self, copy_part *part)
{
    self->file->rows += haul_copy_count(part->connection);
    part->connection = NULL;
    if (self->binary)
        part->rows.length -= haul_min(part->rows.length, BINARY_TRAILER_LENGTH);
    submit(self, &part->rows);
    haul_buffer_free(&part->rows);
}

/*
 * Adds a message's rows to the chunk.  A full chunk is submitted only when more follows, since the
 * last message may end in a binary trailer.  The file's first chunk is filled row by row, so that
 * haul_disambiguate_start() sees the same rows whatever the size of the messages.
 */
static void
take_rows(transfer *self, copy_part *part, const char *rows, size_t length)
{
    for (size_t taken; length > 0; rows += taken, length -= taken)
    {
        if (part->rows.length >= CHUNK_BYTES)
            submit(self, &part->rows);
        taken = self->awaits_start ? row_length(self, rows, length) : length;
        if (!haul_buffer_append(&part->rows, rows, taken))
            haul_need(NULL);
    }
}

/* Takes the messages that libpq already holds. */
static void
take_messages(transfer *self, copy_part *part)
{
    char *message;
    int length;

    while ((length = PQgetCopyData(part->connection, &message, /* async = */ true)) > 0)
    {
        size_t dropped = haul_min(part->header_left, (size_t) length);

        part->header_left -= dropped;
        take_rows(self, part, message + dropped, (size_t) length - dropped);
        PQfreemem(message);
    }
    haul_check_libpq(part->connection, length >= -1);
    if (length == -1)
        end_part(self, part);
}

/*
 * Takes what has arrived on all connections, and waits for more.  Returns false once every COPY has
 * ended.
 */
static bool
receive(transfer *self)
{
    struct pollfd watched[HAUL_MAX_CONNECTIONS];
    size_t count = self->export->connection_count;
    bool any = false;

    for (size_t i = 0; i < count; i++)
    {
        copy_part *part = &self->parts[i];

        if (part->connection != NULL)
            take_messages(self, part);
        watched[i] = (struct pollfd){PQsocket(part->connection), POLLIN, 0};
        any = any || part->connection != NULL;
    }
    if (any && poll(watched, count, -1) < 0 && errno != EINTR)
        haul_throw_errno("could not wait for the server");
    for (size_t i = 0; i < count; i++)
        if (watched[i].revents != 0 && !PQconsumeInput(self->parts[i].connection))
            haul_throw_server_error(self->parts[i].connection, NULL, NULL);
    return any;
}

/* Joins the helpers, and frees what a transfer holds. */
static void
free_transfer(void *resource)
{
    transfer *self = resource;

    haul_compress_stream_destroy(self->compressor);
    haul_pipeline_destroy(self->pipeline);
    for (size_t i = 0; i < haul_lengthof(self->jobs); i++)
    {
        haul_buffer_free(&self->jobs[i].rows);
        haul_buffer_free(&self->jobs[i].scratch);
    }
    for (size_t i = 0; i < haul_lengthof(self->batches); i++)
        haul_batch_free(self->batches[i]);
    for (size_t i = 0; i < haul_lengthof(self->parts); i++)
        haul_buffer_free(&self->parts[i].rows);
    haul_buffer_free(&self->pending);
}

void
haul_transfer_begin(haul_dump_file *file)
{
    if (file->compression != HAUL_COMPRESSION_NONE)
    {
        const char *signature = haul_compression_signature(file->compression);

        write_to_file(file, signature, strlen(signature));
    }
}

void
haul_transfer(const haul_export *export, haul_dump_encoder *encoder, haul_dump_file *file)
{
    const haul_writer *writer = encoder->format->writer;
    transfer self = {
        .stream = {.write = stream_write, .interrupted = never_interrupted, .file = -1},
        .export = export,
        .encoder = encoder,
        .file = file,
        .binary = encoder->wire == HAUL_DUMP_BINARY || encoder->format == &haul_binary_format,
        .awaits_start = encoder->format == &haul_csv_format || encoder->format == &haul_text_format,
        .shows_progress = haul_progress_is_wanted(),
        .most_helpers = haul_min(haul_cpu_count(), MOST_HELPERS)};
    haul_compress_owner compression = {.self = &self,
                                       .compression = file->compression,
                                       .member_bytes = CHUNK_BYTES,
                                       .signature_sent = true,
                                       .deliver = write_compressed,
                                       .adjust_helpers = use_helpers};
    haul_error error = {0};

    self.pipeline =
        haul_need(haul_pipeline_create(&(haul_pipeline_owner){.self = &self, .work = encode}));
    haul_resource_remember(&self, free_transfer);
    if (encoder->wire != HAUL_DUMP_FINAL)
        self.helpers = haul_pipeline_set_helpers(self.pipeline, self.most_helpers);
    if (file->compression != HAUL_COMPRESSION_NONE)
        self.compressor = haul_need(haul_compress_stream_create(&compression));
    for (size_t i = 0; i < export->connection_count; i++)
        self.parts[i] = (copy_part){.connection = export->connections[i],
                                    .header_left = self.binary ? BINARY_HEADER_LENGTH : 0};

    if (writer->begin != NULL && !writer->begin(encoder->writer, &self.stream, &error))
        haul_throw_error(&error, encoder->format->name);
    while (receive(&self))
        continue;
    while (collect(&self, /* may_wait = */ true) != HAUL_NO_JOB)
        continue;
    if (writer->finish != NULL && !writer->finish(encoder->writer, &self.stream, &error))
        haul_throw_error(&error, encoder->format->name);
    write_out(&self, &self.pending);
    if (self.compressor != NULL && !haul_compress_stream_finish(self.compressor, &error))
        haul_throw_error(&error, haul_compression_name(file->compression));
    haul_resource_forget(&self);
    free_transfer(&self);
}

/*
 * transfer.c: moves a dump's rows from its connections to its file.
 *
 * The main thread reads all connections and writes the file; helpers recode and compress the chunks
 * in between.  The server sends whole rows in each message, so a chunk ends with any message.  The
 * format's writer supplies what comes before and after the rows, once for all connections.
 *
 * A compressed file is a series of members, and would look whole if it ended after any of them.  So
 * the last byte of each is held back until more follows, or until the dump has succeeded.  And
 * the first member's signature goes out before anything can fail, since no bytes pass for no rows.
 */
#include "cli/commands/dump/dump.h"

#include "cli/common/progress.h"
#include "core/cpus.h"
#include "core/format/binary.h"
#include "core/format/builtin.h"
#include "core/pipeline/pipeline.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>

#define CHUNK_BYTES ((size_t) 512 << 10)
#define KEPT_BYTES (8 * CHUNK_BYTES)
#define MOST_HELPERS 8
#define BINARY_TRAILER_LENGTH 2

typedef struct job
{
    haul_buffer rows;
    haul_buffer spare;
} job;

typedef struct worker
{
    haul_batch *batch;
    haul_compressor *compressor;
} worker;

/* One connection's COPY. */
typedef struct feed
{
    PGconn *connection; /* NULL once it has ended */
    haul_buffer rows;
    size_t unwanted; /* bytes of its own binary header that are yet to come */
} feed;

typedef struct transfer
{
    haul_stream stream; /* for the writer; first, so that it leads back here */
    haul_dump *dump;
    haul_output *output;
    bool binary;
    haul_buffer loose; /* written to the stream, and not yet to the file */
    bool begun;        /* the first rows have gone into that */
    bool holds_byte;
    char held_byte;
    haul_pipeline *pipeline;
    int helpers;
    job jobs[HAUL_MAX_JOBS];
    worker workers[MOST_HELPERS + 1];
    feed feeds[HAUL_MAX_CONNECTIONS];
    uint64_t messages;
} transfer;

static void
swap(haul_buffer *a, haul_buffer *b)
{
    haul_buffer held = *a;

    *a = *b;
    *b = held;
}

static void
compress(worker *hand, haul_compression compression, haul_buffer *data, haul_buffer *spare)
{
    haul_error error = {0};

    if (compression == HAUL_COMPRESSION_NONE)
        return;
    if (hand->compressor == NULL)
        hand->compressor = haul_need(haul_compressor_create(compression));
    haul_buffer_reset(spare, KEPT_BYTES);
    if (!haul_compress(hand->compressor, data->data, data->length, spare, &error))
        haul_die_of(&error, haul_compression_name(compression));
    swap(data, spare);
}

/* Puts a job's rows into the file's format. */
static void
recode(haul_dump *dump, worker *hand, job *task)
{
    size_t columns = dump->setup.column_count;

    if (dump->wire == HAUL_DUMP_FINAL)
        return;
    if (hand->batch == NULL)
        hand->batch = haul_need(haul_batch_create(columns, haul_batch_capacity(columns)));
    haul_buffer_reset(&task->spare, KEPT_BYTES);
    haul_recode(dump, &task->rows, hand->batch, &task->spare);
    swap(&task->rows, &task->spare);
}

static void
work(void *owner, int job_number, int worker_number)
{
    transfer *self = owner;
    haul_dump *dump = self->dump;
    job *task = &self->jobs[job_number];
    worker *hand = &self->workers[worker_number];

    recode(dump, hand, task);
    if (dump->format->writer->emit == NULL)
        compress(hand, dump->compression, &task->rows, &task->spare);
}

/* Writes the held byte and a member less its last.  No write ends on the border between the two. */
static void
write_member(transfer *self, const haul_buffer *member)
{
    char joint[] = {self->held_byte, member->data[0]};
    size_t sent =
        self->holds_byte ? 1 : strlen(haul_compression_signature(self->dump->compression));

    if (self->holds_byte)
        haul_output_write(self->output, joint, sizeof(joint));
    haul_output_write(self->output, member->data + sent, member->length - sent - 1);
    self->held_byte = member->data[member->length - 1];
    self->holds_byte = true;
}

static void
write_out(transfer *self, haul_buffer *data)
{
    if (self->dump->compression != HAUL_COMPRESSION_NONE)
        write_member(self, data);
    else
        haul_output_write(self->output, data->data, data->length);
    self->dump->bytes += data->length;
    haul_buffer_reset(data, KEPT_BYTES);
}

static void
flush_loose(transfer *self)
{
    haul_buffer spare = {0};

    haul_need(haul_buffer_reserve(&self->loose, 0));
    compress(&self->workers[0], self->dump->compression, &self->loose, &spare);
    write_out(self, &self->loose);
    haul_buffer_free(&spare);
}

static bool
stream_write(haul_stream *stream, const char *data, size_t size, haul_error *error)
{
    transfer *self = (transfer *) stream;

    if (!haul_buffer_append(&self->loose, data, size))
        return haul_fail_memory(error);
    if (self->loose.length >= CHUNK_BYTES)
        flush_loose(self);
    return true;
}

/* An interrupt ends the command from its signal handler. */
static bool
never_interrupted(haul_stream *stream)
{
    (void) stream;
    return false;
}

/* Writes the oldest chunk if it is finished, and returns what the pipeline said. */
static int
collect(transfer *self, bool willing)
{
    const haul_dump *dump = self->dump;
    int number = haul_pipeline_collect(self->pipeline, willing);
    haul_buffer *rows = &self->jobs[number >= 0 ? number : 0].rows;
    haul_error error = {0};

    if (number < 0)
        return number;
    if (dump->format->writer->emit == NULL)
    {
        if (self->loose.length > 0)
            flush_loose(self);
        write_out(self, rows);
    }
    else if (!dump->format->writer->emit(dump->writer, rows->data, rows->length, &self->stream,
                                         &error))
        haul_die_of(&error, dump->format->name);
    haul_buffer_reset(rows, KEPT_BYTES);
    haul_pipeline_release(self->pipeline);
    haul_progress_update(self->messages, dump->bytes,
                         dump->expected_rows >= (double) self->messages
                             ? (double) self->messages / dump->expected_rows
                             : -1);
    return number;
}

/* Writes the header and the first rows of a text or CSV file, which are guarded together. */
static void
begin_text(transfer *self, haul_buffer *rows)
{
    bool is_whole = rows->length < CHUNK_BYTES && self->dump->connection_count == 1;
    job first = {.rows = *rows};

    recode(self->dump, &self->workers[0], &first);
    haul_put(&self->loose, first.rows.data, first.rows.length);
    haul_guard_start(self->dump, &self->loose, is_whole);
    flush_loose(self);
    haul_buffer_free(&first.rows);
    haul_buffer_free(&first.spare);
    *rows = (haul_buffer){0};
}

static void
submit(transfer *self, haul_buffer *rows)
{
    const haul_format *format = self->dump->format;
    int number;

    if (rows->length == 0)
        return;
    if (!self->begun && (format == &haul_csv_format || format == &haul_text_format))
    {
        self->begun = true;
        begin_text(self, rows);
        return;
    }
    while ((number = haul_pipeline_claim(self->pipeline)) == HAUL_NO_JOB)
        collect(self, true);
    swap(&self->jobs[number].rows, rows);
    haul_pipeline_submit(self->pipeline);
    while (collect(self, self->helpers == 0) >= 0)
        continue;
}

static void
end_feed(transfer *self, feed *from)
{
    self->dump->rows += haul_copy_count(from->connection);
    from->connection = NULL;
    if (self->binary)
        from->rows.length -= haul_min(from->rows.length, BINARY_TRAILER_LENGTH);
    submit(self, &from->rows);
    haul_buffer_free(&from->rows);
}

/* Takes the messages that libpq already holds.  The last stays in the feed, for its trailer. */
static void
drain(transfer *self, feed *from)
{
    char *message;
    int length;

    while ((length = PQgetCopyData(from->connection, &message, true)) > 0)
    {
        size_t dropped = haul_min(from->unwanted, (size_t) length);

        if (from->rows.length >= CHUNK_BYTES)
            submit(self, &from->rows);
        from->unwanted -= dropped;
        if (!haul_buffer_append(&from->rows, message + dropped, (size_t) length - dropped))
            haul_need(NULL);
        PQfreemem(message);
        self->messages++;
    }
    if (length == -1)
        end_feed(self, from);
    else if (length < 0)
        haul_die_server(from->connection, NULL, NULL);
}

/* Reads what has arrived, waiting for some.  False once every COPY has ended. */
static bool
receive(transfer *self)
{
    struct pollfd watched[HAUL_MAX_CONNECTIONS];
    size_t count = self->dump->connection_count;
    bool any = false;

    for (size_t i = 0; i < count; i++)
    {
        feed *from = &self->feeds[i];

        if (from->connection != NULL)
            drain(self, from);
        watched[i] = (struct pollfd){PQsocket(from->connection), POLLIN, 0};
        any = any || from->connection != NULL;
    }
    if (any && poll(watched, count, -1) < 0 && errno != EINTR)
        haul_die_errno("could not wait for the server");
    for (size_t i = 0; i < count; i++)
        if (watched[i].revents != 0 && !PQconsumeInput(self->feeds[i].connection))
            haul_die_server(self->feeds[i].connection, NULL, NULL);
    return any;
}

static void
free_transfer(transfer *self)
{
    haul_pipeline_destroy(self->pipeline);
    for (size_t i = 0; i < haul_lengthof(self->jobs); i++)
    {
        haul_buffer_free(&self->jobs[i].rows);
        haul_buffer_free(&self->jobs[i].spare);
    }
    for (size_t i = 0; i < haul_lengthof(self->workers); i++)
    {
        haul_batch_free(self->workers[i].batch);
        if (self->workers[i].compressor != NULL)
            haul_compressor_free(self->workers[i].compressor);
    }
    haul_buffer_free(&self->loose);
}

void
haul_transfer_begin(const haul_dump *dump, haul_output *output)
{
    if (dump->compression != HAUL_COMPRESSION_NONE)
    {
        const char *signature = haul_compression_signature(dump->compression);

        haul_output_write(output, signature, strlen(signature));
    }
}

void
haul_transfer(haul_dump *dump, haul_output *output)
{
    const haul_writer *writer = dump->format->writer;
    transfer self = {
        .stream = {.write = stream_write, .interrupted = never_interrupted, .file = -1},
        .dump = dump,
        .output = output,
        .binary = dump->wire == HAUL_DUMP_BINARY || dump->format == &haul_binary_format};
    haul_pipeline_owner owner = {.self = &self, .work = work};
    haul_error error = {0};

    self.pipeline = haul_need(haul_pipeline_create(&owner));
    if (dump->wire != HAUL_DUMP_FINAL || dump->compression != HAUL_COMPRESSION_NONE)
        self.helpers = haul_pipeline_set_helpers(
            self.pipeline, (int) haul_min((size_t) haul_cpu_count(), MOST_HELPERS));
    for (size_t i = 0; i < dump->connection_count; i++)
        self.feeds[i] = (feed){.connection = dump->connections[i],
                               .unwanted = self.binary ? BINARY_HEADER_LENGTH : 0};

    if (writer->begin != NULL && !writer->begin(dump->writer, &self.stream, &error))
        haul_die_of(&error, dump->format->name);
    while (receive(&self))
        continue;
    while (collect(&self, true) != HAUL_NO_JOB)
        continue;
    if (writer->finish != NULL && !writer->finish(dump->writer, &self.stream, &error))
        haul_die_of(&error, dump->format->name);

    /* Even an empty compressed file has one member. */
    if (self.loose.length > 0 || dump->bytes == 0)
        flush_loose(&self);
    haul_output_write(output, &self.held_byte, self.holds_byte);
    free_transfer(&self);
}

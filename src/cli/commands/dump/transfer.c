/*
 * transfer.c: reads the connections' rows in chunks, and passes those on towards the file.
 *
 * Each message has whole rows: one from a stock server, and many from the extension.  So a chunk
 * can end with any message.
 */
#include "cli/commands/dump/transfer.h"

#include "cli/commands/dump/parts.h"
#include "cli/commands/dump/precision.h"
#include "cli/commands/dump/sorted_rows.h"
#include "cli/common/progress.h"
#include "core/cpus.h"
#include "core/format/binary.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>

/* Some formats' chunks cannot be cut, so a part of --split-size has room for this many. */
#define FEWEST_CHUNKS_IN_PART 8

#define BINARY_TRAILER_LENGTH 2

/* One chunk in the pipeline. */
typedef struct job
{
    haul_buffer rows;    /* as the server sent them, and then as the file is to have them */
    haul_buffer scratch; /* what the encoder writes to, before the two change places */
    haul_buffer ends;    /* of the encoded rows, as uint32_t; only with --split-size */
} job;

/* One connection's COPY. */
typedef struct copy_share
{
    PGconn *connection; /* NULL once the COPY has ended */
    haul_buffer rows;   /* the chunk so far */
    size_t header_left; /* bytes of the COPY's own binary header that are yet to be dropped */
} copy_share;

typedef struct transfer
{
    const haul_export *export;
    haul_dump_encoder *encoder;
    haul_dump_target *target;
    haul_dump_parts files;
    size_t chunk_bytes;
    bool has_submitted; /* the first chunk is on its way */
    bool shows_progress;
    uint64_t rows_seen; /* counted only for the progress line */
    copy_share shares[HAUL_MAX_CONNECTIONS];
    haul_sorted_rows sorted; /* with --partition-by, which needs only the first share's chunk */

    haul_pipeline *pipeline; /* which encodes */
    int helpers;             /* of that pipeline */
    job jobs[HAUL_MAX_JOBS];
    haul_batch *batches[HAUL_DUMP_MOST_HELPERS + 1]; /* by worker; the main thread is worker 0 */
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
    size_t columns = self->encoder->wire_setup.column_count;
    haul_buffer *rows = &task->rows;
    haul_buffer *ends = self->target->layout->split_bytes > 0 ? &task->ends : NULL;

    task->ends.length = 0;
    if (self->encoder->wire == HAUL_DUMP_FINAL)
    {
        for (uint32_t end = 0; ends != NULL && end < rows->length;)
        {
            end += haul_dump_row_length(self->encoder, rows->data + end, rows->length - end);
            haul_put(ends, (const char *) &end, sizeof(end));
        }
        return;
    }
    if (self->batches[worker] == NULL)
        self->batches[worker] = haul_need(haul_batch_create(columns, haul_batch_capacity(columns)));
    haul_buffer_reset(&task->scratch, HAUL_DUMP_KEPT_BYTES);
    haul_dump_encode(self->encoder, rows, self->batches[worker], &task->scratch, ends);
    swap(rows, &task->scratch);
}

/* ---- To the files ---- */

/*
 * Writes the oldest chunk if it has been encoded, and returns its job's number.  Otherwise returns
 * the negative result of haul_pipeline_collect(), which also explains may_wait.
 */
static int
collect(transfer *self, bool may_wait)
{
    int number = haul_pipeline_collect(self->pipeline, may_wait);

    if (number < 0)
        return number;
    haul_dump_parts_add(&self->files, &self->jobs[number].rows, &self->jobs[number].ends);
    haul_buffer_reset(&self->jobs[number].rows, HAUL_DUMP_KEPT_BYTES);
    haul_pipeline_release(self->pipeline);
    return number;
}

/* Writes all the chunks that have been submitted. */
static void
collect_all(transfer *self)
{
    while (collect(self, /* may_wait = */ true) != HAUL_NO_JOB)
        continue;
}

/* Adds a chunk from the server to the progress line. */
static void
show_progress(transfer *self, const haul_buffer *rows)
{
    double expected = self->export->expected_rows;
    uint64_t count = 0;
    double seen;

    for (size_t at = 0; at < rows->length; count++)
        at += haul_dump_row_length(self->encoder, rows->data + at, rows->length - at);
    if (self->target->figures != NULL)
        haul_report_table_add(self->target->figures, count, rows->length);
    self->rows_seen += count;
    seen = (double) self->rows_seen;
    haul_progress_update(self->rows_seen, self->target->bytes,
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
    self->has_submitted = true;
    while ((number = haul_pipeline_claim(self->pipeline)) == HAUL_NO_JOB)
        collect(self, /* may_wait = */ true);
    swap(&self->jobs[number].rows, rows);
    haul_pipeline_submit(self->pipeline);
    while (collect(self, /* may_wait = */ self->helpers == 0) >= 0)
        continue;
}

/* ---- From the server ---- */

/* Takes the result of a COPY whose data has ended, and submits the last chunk. */
static void
end_share(transfer *self, copy_share *share)
{
    self->target->rows += haul_copy_count(share->connection);
    share->connection = NULL;
    if (haul_dump_wire_is_binary(self->encoder))
        share->rows.length -= haul_min(share->rows.length, BINARY_TRAILER_LENGTH);
    submit(self, &share->rows);
    haul_buffer_free(&share->rows);
}

/*
 * Adds a message's rows to the chunk.  A full chunk is submitted only when more follows, since the
 * last message may end in a binary trailer.  The file's first chunk is filled row by row, so that
 * haul_disambiguate_start() sees the same rows whatever the size of the messages.  So is a short
 * chunk, which a message could overfill.
 */
static void
take_rows(transfer *self, copy_share *share, const char *rows, size_t length)
{
    for (size_t taken; length > 0; rows += taken, length -= taken)
    {
        if (share->rows.length >= self->chunk_bytes)
            submit(self, &share->rows);
        taken = self->has_submitted && self->chunk_bytes == HAUL_DUMP_CHUNK_BYTES
                    ? length
                    : haul_dump_row_length(self->encoder, rows, length);
        if (!haul_buffer_append(&share->rows, rows, taken))
            haul_need(NULL);
    }
}

/* Takes the messages that libpq already holds. */
static void
take_messages(transfer *self, copy_share *share)
{
    char *message;
    int length;

    while ((length = PQgetCopyData(share->connection, &message, /* async = */ true)) > 0)
    {
        size_t dropped = haul_min(share->header_left, (size_t) length);

        share->header_left -= dropped;
        take_rows(self, share, message + dropped, (size_t) length - dropped);
        PQfreemem(message);
    }
    haul_check_libpq(share->connection, length >= -1);
    if (length == -1)
        end_share(self, share);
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
        copy_share *share = &self->shares[i];

        if (share->connection != NULL)
            take_messages(self, share);
        watched[i] = (struct pollfd){PQsocket(share->connection), POLLIN, 0};
        any = any || share->connection != NULL;
    }
    if (any && poll(watched, count, -1) < 0 && errno != EINTR)
        haul_throw_errno("could not wait for the server");
    for (size_t i = 0; i < count; i++)
        if (watched[i].revents != 0 && !PQconsumeInput(self->shares[i].connection))
            haul_throw_server_error(self->shares[i].connection, NULL, NULL);
    return any;
}

/* Ends the last partition's file, and begins that of the current key. */
static void
begin_partition(transfer *self)
{
    char *path = haul_partition_path(&self->export->partitioning, &self->sorted.key);

    haul_dump_parts_begin(&self->files, path);
    free(path);
}

/* Reads and writes one partition after another.  No rows give one, so that the columns show. */
static void
transfer_partitions(transfer *self)
{
    copy_share *share = &self->shares[0];
    const char *row;
    size_t length;

    haul_sorted_rows_open(&self->sorted, self->export, self->encoder);
    while (haul_sorted_rows_next_key(&self->sorted))
    {
        begin_partition(self);
        while ((row = haul_sorted_rows_next(&self->sorted, &length)) != NULL)
            take_rows(self, share, row, length);
        submit(self, &share->rows);
        collect_all(self);
    }
    if (self->target->files == 0)
        begin_partition(self);
    self->target->rows = self->sorted.row_count;
}

/* Reads the rows as they come, and writes them. */
static void
transfer_in_any_order(transfer *self)
{
    size_t header = haul_dump_wire_is_binary(self->encoder) ? BINARY_HEADER_LENGTH : 0;

    for (size_t i = 0; i < self->export->connection_count; i++)
        self->shares[i] =
            (copy_share){.connection = self->export->connections[i], .header_left = header};
    haul_dump_parts_begin(&self->files, /* partition = */ "");
    while (receive(self))
        continue;
    collect_all(self);
}

/* Joins the helpers, and frees what a transfer holds. */
static void
free_transfer(void *resource)
{
    transfer *self = resource;

    haul_pipeline_destroy(self->pipeline);
    haul_dump_parts_free(&self->files);
    haul_sorted_rows_free(&self->sorted);
    for (size_t i = 0; i < haul_lengthof(self->jobs); i++)
    {
        haul_buffer_free(&self->jobs[i].rows);
        haul_buffer_free(&self->jobs[i].scratch);
        haul_buffer_free(&self->jobs[i].ends);
    }
    for (size_t i = 0; i < haul_lengthof(self->batches); i++)
        haul_batch_free(self->batches[i]);
    for (size_t i = 0; i < haul_lengthof(self->shares); i++)
        haul_buffer_free(&self->shares[i].rows);
}

void
haul_transfer(haul_export *export, haul_dump_encoder *encoder, haul_dump_target *target)
{
    uint64_t split = target->layout->split_bytes;
    transfer self = {.export = export,
                     .encoder = encoder,
                     .target = target,
                     .files = {encoder, target},
                     .chunk_bytes =
                         split > 0 ? haul_min(split / FEWEST_CHUNKS_IN_PART, HAUL_DUMP_CHUNK_BYTES)
                                   : HAUL_DUMP_CHUNK_BYTES,
                     .shows_progress = haul_progress_is_wanted()};

    if (haul_format_needs_precision(encoder->format))
        haul_settle_precision(export);
    encoder->has_keys = export->partitioning.key_sql != NULL;
    haul_dump_encoder_open(encoder, &export->table);
    haul_export_start(export, encoder);

    self.pipeline =
        haul_need(haul_pipeline_create(&(haul_pipeline_owner){.self = &self, .work = encode}));
    haul_resource_remember(&self, free_transfer);
    if (encoder->wire != HAUL_DUMP_FINAL)
        self.helpers = haul_pipeline_set_helpers(
            self.pipeline, haul_min(haul_cpu_count(), HAUL_DUMP_MOST_HELPERS));
    if (encoder->has_keys)
        transfer_partitions(&self);
    else
        transfer_in_any_order(&self);
    haul_dump_parts_finish(&self.files);
    haul_resource_forget(&self);
    free_transfer(&self);
    haul_dump_encoder_close(encoder);
}

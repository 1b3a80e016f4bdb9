/*
 * dispatch.c: reads chunks, has a pipeline's helpers encode them, and hands them out in order.
 *
 * Memory is the pipeline's ring of chunks and what the senders hold, whatever the input's size.
 */
#include "cli/send/dispatch.h"

#include "cli/common/progress.h"
#include "cli/send/encode.h"
#include "core/cpus.h"
#include "core/pipeline/pipeline.h"

#include <stdlib.h>

/* A chunk and its wire form stay in the second-level cache. */
#define CHUNK_BYTES ((size_t) 256 << 10)

/* More helpers than this would only wait for the one thread that reads. */
#define MOST_HELPERS 6

/* Where in the load's inputs a chunk begins. */
typedef struct chunk_start
{
    const haul_origin *origin;
    uint64_t lines_before;
} chunk_start;

/* The input that is being sent. */
typedef struct current_input
{
    haul_pipeline *pipeline;
    haul_send_plan plan; /* complete once the first chunk is read */
    haul_encoder encoders[MOST_HELPERS + 1];

    uint64_t after_line;      /* only rows that begin after this line are sent */
    uint64_t lines;           /* of the input, before the oldest chunk in the ring */
    size_t in_ring;           /* chunks that are read and not yet sent */
    bool within_chunk;        /* sending has stopped within the oldest one, at its `to` */
    bool exhausted;           /* no more will be read */
    const haul_piece *broken; /* the piece at which reading failed, or NULL */
} current_input;

struct haul_dispatcher
{
    haul_connection_pool *pool;
    const haul_send_settings *settings;
    haul_failure *failure; /* the load's, which the helpers share */
    uint64_t chunks_read;
    uint64_t bytes_sent;
    uint64_t bytes_before, total_bytes; /* the size of the earlier inputs, and of all */
    haul_buffer starts; /* if rows are sent with positions, a chunk_start for each chunk */
    haul_encoded_chunk chunks[HAUL_MAX_JOBS]; /* the pipeline's jobs; they serve every input */
    current_input input;
};

static void
release_dispatcher(void *resource)
{
    haul_dispatcher *self = resource;

    for (size_t i = 0; i < haul_lengthof(self->chunks); i++)
        haul_encoded_chunk_free(&self->chunks[i]);
    haul_buffer_free(&self->starts);
    free(self);
}

haul_dispatcher *
haul_dispatcher_create(haul_connection_pool *pool, const haul_send_settings *settings,
                       uint64_t total_bytes)
{
    haul_dispatcher *self = haul_alloc(1, sizeof(*self));

    *self = (haul_dispatcher){pool, settings, haul_current_failure(), .total_bytes = total_bytes};
    haul_resource_remember(self, release_dispatcher);
    return self;
}

int64_t
haul_dispatch_next_position(const haul_dispatcher *self)
{
    return haul_position_value(self->chunks_read, 0);
}

/* This is the inverse of haul_position_value(). */
haul_bad_row
haul_dispatch_locate(const haul_dispatcher *self, int64_t position)
{
    const chunk_start *start = (const chunk_start *) self->starts.data + (position >> 32);

    haul_assert((size_t) (position >> 32) < self->starts.length / sizeof(*start));
    return (haul_bad_row){start->origin, start->lines_before + (uint32_t) position + 1};
}

/* ---- Reading and encoding ---- */

/* The pipeline's callback, on any thread.  A throw is left for haul_dispatch_rows() to find. */
static void
run_job(void *owner, int job, int worker)
{
    haul_dispatcher *self = owner;

    self->input.encoders[worker].chunk = &self->chunks[job];
    (void) haul_try(haul_encode_chunk, &self->input.encoders[worker], self->failure);
}

/*
 * Reads one more chunk into the ring.  Returns false if the ring is full, the input has ended, or
 * the input has to be waited for while there are chunks to send.
 */
static bool
read_chunk(haul_dispatcher *self)
{
    current_input *input = &self->input;
    int job = input->exhausted ? HAUL_NO_JOB : haul_pipeline_claim(input->pipeline);
    haul_piece *piece;

    if (job == HAUL_NO_JOB)
        return false;
    piece = &self->chunks[job].piece;
    haul_progress_activity("reading");
    if (!haul_row_reader_next_chunk(input->plan.reader, piece, CHUNK_BYTES, input->in_ring == 0))
        return false;

    input->exhausted = piece->ending != HAUL_ENDING_NONE;
    if (input->exhausted && piece->ending != HAUL_ENDING_INPUT)
    {
        input->broken = piece;
        return false;
    }

    /* The first chunk completes the plan.  A lone chunk needs no helpers. */
    if (input->plan.columns == NULL)
    {
        size_t helpers = haul_min((size_t) haul_cpu_count() - 1, MOST_HELPERS);
        size_t count;

        haul_send_plan_make(&input->plan, haul_connection_pool_list(self->pool, &count)[0]);
        haul_pipeline_set_helpers(input->pipeline, input->exhausted ? 0 : (int) helpers);
    }
    self->chunks[job].plan = &input->plan;
    self->chunks[job].number = self->chunks_read++;
    haul_pipeline_submit(input->pipeline);
    input->in_ring++;
    return true;
}

/* ---- Sending ---- */

/*
 * Throws for an input that cannot be read past that line.  The senders are drained first, so that
 * the server's error for an earlier row is thrown instead, if there is one.
 */
static _Noreturn void
throw_broken_input(const haul_dispatcher *self, const haul_error *error, uint64_t line)
{
    const current_input *input = &self->input;
    haul_bad_row row = {input->plan.origin, line};
    const char *hint = error->hint;

    haul_connection_pool_each(self->pool, haul_sender_abandon);
    if (error->kind != HAUL_ERROR_DATA)
        haul_throw_error(error, row.origin->name);
    if (*hint == '\0' && input->broken != NULL &&
        input->broken->chunk.length > haul_row_reader_chunker(input->plan.reader)->longest_row)
        hint = "Look there for a quote that is never closed, or raise --max-row-size.";
    row.error.message =
        haul_string("%s%s%s", error->message, *hint != '\0' ? "\nhint: " : "", hint);
    haul_throw_bad_row(&row);
}

static void
show_progress(const haul_dispatcher *self)
{
    const haul_row_reader *reader = self->input.plan.reader;
    haul_table_figures *figures = self->settings->figures;
    uint64_t rows = self->settings->counts->read;
    uint64_t done = 0, size = 0;
    double share = -1;

    reader->routine->progress(reader, &done, &size);
    if (size > 0 && self->total_bytes > 0)
        share = (double) (self->bytes_before + done) / (double) self->total_bytes;
    haul_progress_update(rows, self->bytes_sent, share);

    /* A pass that was undone may have come further than this one has so far. */
    if (figures != NULL && rows > figures->rows)
        haul_report_table_add(figures, rows - figures->rows,
                              haul_max(self->bytes_before + done, figures->bytes) - figures->bytes);
}

/*
 * Gives the senders up to *allowed rows of the oldest chunk, and subtracts their number from
 * *allowed.  Returns false if some of the chunk's rows are left.  Throws the chunk's error, if it
 * has one, after its last row.
 */
static bool
send_chunk(haul_dispatcher *self, haul_encoded_chunk *chunk, uint64_t *allowed)
{
    current_input *input = &self->input;
    chunk_start start = {input->plan.origin, input->lines};
    haul_error error = chunk->error;
    uint64_t error_line;

    chunk->lines_before = input->lines;
    if (self->settings->target->position_column != NULL && !input->within_chunk)
        haul_put(&self->starts, (const char *) &start, sizeof(start));
    chunk->from =
        input->within_chunk ? chunk->to : haul_encoded_chunk_row_at(chunk, input->after_line + 1);
    chunk->to = chunk->from + haul_min(chunk->row_count - chunk->from, *allowed);

    /* All that is needed of the chunk is taken first, since sending may swap it for another. */
    error_line = haul_encoded_chunk_line(chunk, chunk->row_count);
    input->within_chunk = chunk->to < chunk->row_count;
    if (!input->within_chunk)
    {
        input->lines += chunk->lines;
        self->bytes_sent += chunk->piece.chunk.length;
    }
    if (chunk->from < chunk->to)
    {
        *allowed -= chunk->to - chunk->from;
        self->settings->counts->read += chunk->to - chunk->from;
        haul_progress_activity("sending");
        haul_connection_pool_send(self->pool, chunk);
    }
    if (input->within_chunk)
        return false;
    if (error.kind != HAUL_ERROR_NONE)
        throw_broken_input(self, &error, error_line);
    show_progress(self);
    return true;
}

bool
haul_dispatch_rows(haul_dispatcher *self, uint64_t *allowed, uint64_t *line)
{
    current_input *input = &self->input;

    while (!input->exhausted || input->in_ring > 0)
    {
        int job;

        while (!input->within_chunk && read_chunk(self))
            continue;
        job = haul_pipeline_collect(input->pipeline, /* may_wait = */ true);
        haul_check_failure();
        if (job < 0)
            continue;
        if (!send_chunk(self, &self->chunks[job], allowed))
        {
            *line = haul_encoded_chunk_line(&self->chunks[job], self->chunks[job].to) - 1;
            return false;
        }
        haul_pipeline_release(input->pipeline);
        input->in_ring--;
    }
    if (input->broken != NULL)
        throw_broken_input(self, &haul_row_reader_chunker(input->plan.reader)->error,
                           input->lines + 1);
    *line = input->lines;
    return true;
}

/* Ends the threads that use the plan or the reader, and frees what the input has needed. */
static void
release_input(void *resource)
{
    haul_dispatcher *self = resource;
    current_input *input = &self->input;

    if (haul_failure_is_pending())
        haul_connection_pool_stop(self->pool);
    haul_pipeline_destroy(input->pipeline);
    haul_send_plan_free(&input->plan);
    for (size_t i = 0; i < haul_lengthof(input->encoders); i++)
        haul_encoder_free(&input->encoders[i]);
}

void
haul_dispatch_begin(haul_dispatcher *self, haul_row_reader *reader, const haul_origin *origin,
                    uint64_t after_line)
{
    haul_progress_phase("reading");
    self->input = (current_input){
        .pipeline = haul_need(haul_pipeline_create(&(haul_pipeline_owner){self, run_job})),
        .plan = {self->settings, reader, origin},
        .after_line = after_line,
        .lines = reader->lines_before};

    /* This second entry for the dispatcher is newer than the reader's, and so is released first. */
    haul_resource_remember(self, release_input);
}

void
haul_dispatch_end(haul_dispatcher *self, uint64_t bytes)
{
    haul_progress_phase("storing");
    if (self->settings->upsert == NULL || self->settings->upsert->options == NULL)
        haul_connection_pool_each(self->pool, haul_sender_drain);
    self->bytes_before += bytes;
    haul_resource_release(self);
}

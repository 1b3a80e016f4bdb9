/*
 * read_pipeline.c: keeps the pipeline of a COPY FROM supplied with chunks.
 *
 * A regular file is read by whichever thread will parse the chunk.  Any source that involves the
 * server is read by the main thread, which then only waits for input when no chunk is under way.
 * So the rows of a slow sender are stored, and their errors raised, as they arrive.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "server/copy/from/read_pipeline.h"
#include "server/runtime/errors.h"
#include "server/runtime/formats.h"
#include "server/runtime/guard.h"
#include "server/runtime/settings.h"

/*
 * Fresh memory costs a fault for each page, and a chunk needs several times its size.  So chunks
 * start small, and stay a small part of what has been read.
 */
#define FIRST_CHUNK_BYTES (32 << 10)
#define INPUT_PER_CHUNK 32

/* A job's buffer is kept for the next chunk, unless it is longer than this plus four chunks. */
#define KEPT_BYTES ((size_t) 2 << 20)

/* What a long row is assumed to take until its tuple is formed, as a multiple of its length. */
#define LONG_ROW_EXPANSION 8

/* In place of a job: the sender has paused, and no chunk is under way. */
#define STALLED (-3)

/* Whether the piece is made of whole rows. */
static bool
has_rows(const haul_piece *piece)
{
    return piece->ending == HAUL_ENDING_NONE || piece->ending == HAUL_ENDING_INPUT;
}

/* Reads the next piece, on any thread.  Returns false if the sender has paused, unless `wait`. */
static bool
cut_piece(haul_read_pipeline *self, haul_piece *piece, bool wait)
{
    size_t bytes = haul_max(self->bytes_cut / INPUT_PER_CHUNK, FIRST_CHUNK_BYTES);

    self->chunker.chunk_bytes =
        self->bytes_cut == 0 ? self->first_chunk : haul_min(bytes, self->largest_chunk);
    if (!haul_chunker_next(&self->chunker, piece, wait))
        return false;
    self->bytes_cut += piece->chunk.length;
    return true;
}

/* The pipeline's work: parses a job's chunk and forms its tuples, on any thread. */
static void
form_tuples(void *argument, int number, int worker)
{
    haul_read_pipeline *self = argument;
    haul_read_job *job = self->jobs[number];
    const haul_precompress_plan *precompress_plan;

    if (!has_rows(&job->piece))
        return;
    haul_tuple_chunk_build(self->plan, &self->workers[worker], &job->piece.chunk, &job->formed);
    if ((precompress_plan = atomic_load(&self->precompress_plan)) != NULL)
        haul_precompress(precompress_plan, self->plan, &self->precompress_workers[worker],
                         &job->formed, &job->precompressed);
}

/* The pipeline's way to fill a job on any thread.  Returns false for the last job. */
static bool
fill_job(void *argument, int number)
{
    haul_read_pipeline *self = argument;
    haul_piece *piece = &self->jobs[number]->piece;

    cut_piece(self, piece, true);
    return piece->ending == HAUL_ENDING_NONE;
}

/* Returns the memory that a job takes, or will take, for the pipeline's budget.  Any thread. */
static size_t
measure_job(void *argument, int number)
{
    const haul_read_pipeline *self = argument;
    const haul_read_job *job = self->jobs[number];
    size_t input = job->piece.buffer.length;

    if (job->formed.rows == 0 && self->chunker.reader->fetch == NULL &&
        input > 2 * self->largest_chunk)
        return input * LONG_ROW_EXPANSION;
    return input + haul_tuple_chunk_bytes(&job->formed) +
           haul_precompressed_bytes(&job->precompressed);
}

/* The arguments of read_source(). */
typedef struct source_read
{
    haul_read_pipeline *self;
    char *data;
    size_t size;
    size_t got;
} source_read;

/* Reads from the source itself, past the chunks, and raises any failure. */
static void
read_source(void *argument)
{
    source_read *read = argument;
    haul_chunker *chunker = &read->self->chunker;

    chunker->source = read->self->source.top;
    if (!haul_chunker_read(chunker, read->data, read->size, &read->got))
        haul_copy_source_raise(&read->self->source, &chunker->error);
}

/* The read() of a format's stream.  The server's errors are held until the format has returned. */
static bool
stream_read(haul_stream *stream, char *data, size_t size, size_t *got, haul_error *error)
{
    haul_read_pipeline *self = (haul_read_pipeline *) stream;
    source_read read = {self, data, size};

    if (self->stream_error == NULL && size > 0)
        self->stream_error = haul_hold_error(read_source, &read);
    *got = read.got;
    return self->stream_error == NULL || haul_fail(error, HAUL_ERROR_IO, "could not read");
}

/* Fills a free job on the main thread, and says whether it did. */
static bool
fill_on_main_thread(haul_read_pipeline *self, bool wait)
{
    int number = self->filled_last ? HAUL_NO_JOB : haul_pipeline_claim(self->pipeline);

    if (number == HAUL_NO_JOB || !cut_piece(self, &self->jobs[number]->piece, wait))
        return false;

    /* Either of these may be why a format has failed, so they are raised first. */
    if (self->stream_error != NULL)
        ReThrowError(self->stream_error);
    CHECK_FOR_INTERRUPTS();
    self->filled_last = self->jobs[number]->piece.ending != HAUL_ENDING_NONE;
    haul_pipeline_submit(self->pipeline);
    return true;
}

const haul_buffer *
haul_read_pipeline_peek(haul_read_pipeline *self, size_t bytes)
{
    if (self->source.size >= (int64) bytes)
        return NULL;
    self->chunker.source = self->source.top;
    return haul_chunker_peek(&self->chunker, bytes);
}

void
haul_read_pipeline_start(haul_read_pipeline *self, const haul_tuple_chunk_plan *plan,
                         size_t chunk_bytes)
{
    const haul_reader *reader = plan->walk.reader;
    const haul_copy_source *source = &self->source;
    haul_pipeline_owner owner = {.self = self,
                                 .work = form_tuples,
                                 .measure_job = measure_job,
                                 .most_bytes = haul_pipeline_budget(chunk_bytes)};
    bool is_plain_file = source->size >= 0 && source->top == &source->counting;

    self->stream = (haul_stream){.read = stream_read,
                                 .interrupted = haul_stream_interrupted,
                                 .file = is_plain_file ? source->file : -1};
    self->plan = plan;
    self->chunker.source = source->top;
    self->chunker.stream = &self->stream;
    self->chunker.reader = reader;
    self->chunker.state = unconstify(void *, plan->walk.state);
    self->largest_chunk = chunk_bytes;

    /*
     * A stream's first chunk is to hold pg_haul.min_bytes, so that a large stream is known to be
     * large before its first rows are stored.  For that, the chunk may be twice the usual size.
     */
    self->first_chunk =
        source->size >= 0
            ? Min(FIRST_CHUNK_BYTES, chunk_bytes)
            : Min(Min(Max(FIRST_CHUNK_BYTES, (size_t) haul_setting.min_bytes), 2 * chunk_bytes),
                  (size_t) haul_setting.chunk_bytes);
    self->chunker.longest_row = MaxAllocSize;
    self->jobs[0] = palloc0(sizeof(haul_read_job));

    /* A decompressor has a thread of its own, on which a helper could be left waiting. */
    self->main_fills = !is_plain_file || reader->fetch != NULL;
    if (!self->main_fills)
        owner.fill = fill_job;
    self->threads = haul_guarded_threads();
    owner.helpers = haul_threads_helpers(self->threads);
    self->pipeline = haul_pipeline_create(&owner);
    if (self->pipeline == NULL)
        haul_raise_out_of_memory();
}

/*
 * Returns the number of the next finished job, or HAUL_NOT_YET, or STALLED.  If the main thread
 * does the reading, it fills free jobs before it parses any, to keep the helpers supplied.  It
 * waits for the sender only if no job is under way.
 */
static int
advance(haul_read_pipeline *self, bool wait)
{
    int number;

    if (!self->main_fills)
        return haul_pipeline_collect(self->pipeline, true);

    number = haul_pipeline_collect(self->pipeline, false);
    if (number >= 0)
        return number;
    if (fill_on_main_thread(self, wait && number == HAUL_NO_JOB))
        return HAUL_NOT_YET;
    if (number == HAUL_NO_JOB && !self->filled_last)
        return STALLED;
    return haul_pipeline_collect(self->pipeline, true);
}

/* Gives the current job back to the pipeline. */
static void
release_job(haul_read_pipeline *self)
{
    size_t keep = KEPT_BYTES + 4 * self->largest_chunk;

    if (self->current == NULL)
        return;
    haul_buffer_reset(&self->current->piece.buffer, keep);
    haul_tuple_chunk_reset(&self->current->formed, keep);
    haul_precompressed_reset(&self->current->precompressed, keep);
    haul_pipeline_release(self->pipeline);
    self->current = NULL;
}

haul_read_job *
haul_read_pipeline_next(haul_read_pipeline *self, bool wait)
{
    int number;

    release_job(self);
    do
    {
        CHECK_FOR_INTERRUPTS();
        number = advance(self, wait);
    } while (number == HAUL_NOT_YET);

    if (number == STALLED && !wait)
        return NULL;
    if (number < 0)
        elog(ERROR, "read past the last chunk");
    self->current = self->jobs[number];
    return self->current;
}

size_t
haul_read_pipeline_read_rest(haul_read_pipeline *self, char *data, size_t size)
{
    source_read read = {self, data, size};

    while (self->current != NULL)
    {
        const haul_piece *piece = &self->current->piece;

        read.got = Min(size, piece->chunk.length - self->rest_starts_at);
        if (read.got > 0)
        {
            memcpy(data, piece->chunk.data + self->rest_starts_at, read.got);
            self->rest_starts_at += read.got;
            return read.got;
        }
        if (piece->ending != HAUL_ENDING_NONE)
            break;
        (void) haul_read_pipeline_next(self, true);
        self->rest_starts_at = 0;
    }
    read_source(&read);
    return read.got;
}

void
haul_read_pipeline_use_helpers(haul_read_pipeline *self, int *most_helpers)
{
    if (self->jobs[1] == NULL)
    {
        haul_read_job *jobs = MemoryContextAllocZero(GetMemoryChunkContext(self->jobs[0]),
                                                     (HAUL_MAX_JOBS - 1) * sizeof(haul_read_job));

        for (int i = 1; i < HAUL_MAX_JOBS; i++)
            self->jobs[i] = jobs++;
        haul_pipeline_admit_helpers(self->pipeline);
    }
    self->threads->most_helpers = most_helpers;
    haul_threads_use(self->threads);
}

/* Joins the helpers, and frees what they worked with. */
static void
stop_pipeline(haul_read_pipeline *self)
{
    haul_pipeline_destroy(self->pipeline);
    self->pipeline = NULL;
    haul_threads_stop(self->threads);

    for (size_t i = 0; i < lengthof(self->jobs) && self->jobs[i] != NULL; i++)
    {
        haul_buffer_free(&self->jobs[i]->piece.buffer);
        haul_tuple_chunk_free(&self->jobs[i]->formed);
        haul_precompressed_free(&self->jobs[i]->precompressed);
    }
    for (size_t i = 0; i < lengthof(self->workers); i++)
    {
        haul_tuple_chunk_worker_free(self->workers[i]);
        free(self->precompress_workers[i]);
    }
}

void
haul_read_pipeline_close(haul_read_pipeline *self)
{
    if (self->pipeline != NULL)
        stop_pipeline(self);
    haul_chunker_free(&self->chunker);
    haul_copy_source_close(&self->source);
}

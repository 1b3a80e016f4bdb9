/*
 * intake.c: keeps a load's pipeline fed.
 *
 * A regular file is read by whichever thread will parse the chunk.  Anything that involves the
 * server is read by the main thread, which then only waits for input when no chunk is under way:
 * the rows of a slow sender are stored, and their errors raised, as they arrive.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "server/formats.h"
#include "server/load/intake.h"
#include "server/report.h"
#include "server/settings.h"

/*
 * Fresh memory costs a fault for each page, and a chunk needs several times its size.  So chunks
 * start small, and stay a small part of what has been read.
 */
#define FIRST_CHUNK_BYTES (32 << 10)
#define INPUT_PER_CHUNK 32

/* A job's buffer is kept for the next chunk, unless it is longer than this plus four chunks. */
#define KEPT_BYTES ((size_t) 2 << 20)

/* What a long row is assumed to take until it is drafted, as a multiple of its length. */
#define LONG_ROW_EXPANSION 8

/* In place of a job: the sender has paused, and no chunk is under way. */
#define STALLED (-3)

static bool
has_rows(const haul_piece *piece)
{
    return piece->ending == HAUL_ENDING_NONE || piece->ending == HAUL_ENDING_INPUT;
}

/* This and the next three run on any thread. */
static bool
cut_piece(haul_intake *intake, haul_piece *piece, bool wait)
{
    size_t bytes = haul_max(intake->bytes_cut / INPUT_PER_CHUNK, FIRST_CHUNK_BYTES);

    intake->chunker.chunk_bytes =
        intake->bytes_cut == 0 ? intake->first_chunk : haul_min(bytes, intake->largest_chunk);
    if (!haul_chunker_next(&intake->chunker, piece, wait))
        return false;
    intake->bytes_cut += piece->chunk.length;
    return true;
}

static void
draft_job(void *self, int number, int worker)
{
    haul_intake *intake = self;
    haul_job *job = intake->jobs[number];

    if (has_rows(&job->piece))
        haul_draft_chunk(intake->plan, &intake->drafters[worker], &job->piece.chunk, &job->draft);
}

static bool
fill_job(void *self, int number)
{
    haul_intake *intake = self;
    haul_piece *piece = &intake->jobs[number]->piece;

    cut_piece(intake, piece, true);
    return piece->ending == HAUL_ENDING_NONE;
}

static size_t
weigh_job(void *self, int number)
{
    const haul_intake *intake = self;
    const haul_job *job = intake->jobs[number];
    size_t input = job->piece.buffer.length;

    if (job->draft.rows == 0 && intake->chunker.reader->fetch == NULL &&
        input > 2 * intake->largest_chunk)
        return input * LONG_ROW_EXPANSION;
    return input + haul_draft_bytes(&job->draft);
}

/* A format does not expect a jump, so the server's errors are kept until it has returned. */
static bool
stream_read(haul_stream *stream, char *data, size_t size, size_t *got, haul_error *error)
{
    haul_intake *intake = (haul_intake *) stream;
    haul_chunker *chunker = &intake->chunker;
    MemoryContext context = CurrentMemoryContext;

    *got = 0;
    if (!chunker->source_ended && size > 0)
    {
        PG_TRY();
        {
            haul_read_result result =
                chunker->source->read(chunker->source, data, size, true, got, error);

            if (result == HAUL_READ_FAILED)
                haul_input_raise(intake->input, error);
            chunker->source_ended = result == HAUL_READ_END;
        }
        PG_CATCH();
        {
            MemoryContextSwitchTo(context);
            intake->stream_error = CopyErrorData();
            FlushErrorState();
            chunker->source_ended = true;
        }
        PG_END_TRY();
    }
    return intake->stream_error == NULL || haul_fail(error, HAUL_ERROR_IO, "could not read");
}

static void
fetch_piece(haul_intake *intake, haul_piece *piece)
{
    haul_chunker *chunker = &intake->chunker;
    bool fetched;

    piece->buffer.length = 0;
    fetched =
        chunker->reader->fetch(chunker->state, &intake->stream, &piece->buffer, &chunker->error);
    if (intake->stream_error != NULL)
        ReThrowError(intake->stream_error);
    CHECK_FOR_INTERRUPTS();

    piece->chunk = (haul_chunk){.data = piece->buffer.data,
                                .length = fetched ? piece->buffer.length : 0,
                                .first = !chunker->begun};
    if (!fetched)
        piece->ending = HAUL_ENDING_UNREADABLE;
    else
        piece->ending = piece->buffer.length > 0 ? HAUL_ENDING_NONE : HAUL_ENDING_INPUT;
    chunker->begun = true;
}

/* Fills a job on the main thread, and says whether it did. */
static bool
feed(haul_intake *intake, bool wait)
{
    int number = intake->filled_last ? HAUL_NO_JOB : haul_pipeline_claim(intake->pipeline);
    haul_piece *piece;

    if (number == HAUL_NO_JOB)
        return false;
    piece = &intake->jobs[number]->piece;
    if (intake->chunker.reader->fetch != NULL)
        fetch_piece(intake, piece);
    else if (!cut_piece(intake, piece, wait))
        return false;
    intake->filled_last = piece->ending != HAUL_ENDING_NONE;
    haul_pipeline_submit(intake->pipeline);
    return true;
}

void
haul_intake_open(haul_intake *intake, haul_input *input, const haul_draft_plan *plan,
                 size_t chunk_bytes)
{
    const haul_reader *reader = plan->walk.reader;
    haul_pipeline_owner owner = {.self = intake,
                                 .work = draft_job,
                                 .weigh = weigh_job,
                                 .most_bytes = haul_pipeline_budget(chunk_bytes)};
    bool is_plain_file = input->size >= 0 && input->source == &input->counting;

    intake->stream = (haul_stream){.read = stream_read,
                                   .interrupted = haul_stream_interrupted,
                                   .file = is_plain_file ? input->file : -1};
    intake->input = input;
    intake->plan = plan;
    intake->chunker.source = input->source;
    intake->chunker.reader = reader;
    intake->chunker.state = unconstify(void *, plan->walk.state);
    intake->largest_chunk = chunk_bytes;

    /*
     * A stream that is large should be known for that before its first rows are stored.  That is
     * worth a draft of twice the usual size, for which narrow rows would otherwise get too little.
     */
    intake->first_chunk =
        input->size >= 0
            ? Min(FIRST_CHUNK_BYTES, chunk_bytes)
            : Min(Min(Max(FIRST_CHUNK_BYTES, (size_t) haul_setting.min_bytes), 2 * chunk_bytes),
                  (size_t) haul_setting.chunk_bytes);
    intake->chunker.longest_row = MaxAllocSize;
    intake->jobs[0] = palloc0(sizeof(haul_job));

    /* A decompressor has a thread of its own, on which a helper could be left waiting. */
    intake->main_fills = !is_plain_file || reader->fetch != NULL;
    if (!intake->main_fills)
        owner.fill = fill_job;
    intake->pipeline = haul_pipeline_create(&owner);
    if (intake->pipeline == NULL)
        haul_raise_out_of_memory();
}

/* Keeps the helpers supplied before anything else, though never at the cost of waiting. */
static int
advance(haul_intake *intake, bool wait)
{
    int number;

    if (!intake->main_fills)
        return haul_pipeline_collect(intake->pipeline, true);

    number = haul_pipeline_collect(intake->pipeline, false);
    if (number >= 0)
        return number;
    if (feed(intake, wait && number == HAUL_NO_JOB))
        return HAUL_NOT_YET;
    if (number == HAUL_NO_JOB && !intake->filled_last)
        return STALLED;
    return haul_pipeline_collect(intake->pipeline, true);
}

static void
release_job(haul_intake *intake)
{
    size_t keep = KEPT_BYTES + 4 * intake->largest_chunk;

    if (intake->held == NULL)
        return;
    haul_buffer_reset(&intake->held->piece.buffer, keep);
    haul_draft_reset(&intake->held->draft, keep);
    haul_pipeline_release(intake->pipeline);
    intake->held = NULL;
}

haul_job *
haul_intake_next(haul_intake *intake, bool wait)
{
    int number;

    release_job(intake);
    do
    {
        CHECK_FOR_INTERRUPTS();
        number = advance(intake, wait);
    } while (number == HAUL_NOT_YET);

    if (number == STALLED && !wait)
        return NULL;
    if (number < 0)
        elog(ERROR, "read past the last chunk");
    intake->held = intake->jobs[number];
    return intake->held;
}

void
haul_intake_use_helpers(haul_intake *intake, haul_tally *tally)
{
    if (intake->jobs[1] == NULL)
    {
        haul_job *jobs = MemoryContextAllocZero(GetMemoryChunkContext(intake->jobs[0]),
                                                (HAUL_MAX_JOBS - 1) * sizeof(haul_job));

        for (int i = 1; i < HAUL_MAX_JOBS; i++)
            intake->jobs[i] = jobs++;
    }
    haul_threads_adjust(&intake->share, intake->pipeline, tally);
}

void
haul_intake_close(haul_intake *intake)
{
    if (intake->pipeline == NULL)
        return;
    haul_pipeline_destroy(intake->pipeline);
    intake->pipeline = NULL;
    haul_threads_leave(&intake->share);

    for (size_t i = 0; i < lengthof(intake->jobs) && intake->jobs[i] != NULL; i++)
    {
        haul_buffer_free(&intake->jobs[i]->piece.buffer);
        haul_draft_free(&intake->jobs[i]->draft);
    }
    for (size_t i = 0; i < lengthof(intake->drafters); i++)
        haul_drafter_free(intake->drafters[i]);
    haul_chunker_free(&intake->chunker);
}

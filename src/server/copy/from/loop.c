/*
 * loop.c: takes the chunks of a COPY FROM in input order, and adapts the load to what they show.
 * Compare the loop of CopyFrom().
 */
#include "postgres.h"

#include "server/copy/from/chunk_rows.h"
#include "server/copy/from/loop.h"
#include "server/heap/toaster.h"
#include "server/runtime/errors.h"
#include "server/runtime/settings.h"
#include "server/types/trial.h"

/* How long the input must be silent to count as paused.  A busy sender has shorter silences. */
#define PAUSE_NANOSECONDS INT64CONST(100000000)

/* A chunk of at least this size tells what the next ones are like. */
#define REPRESENTATIVE_BYTES (16 << 10)

/* An input under this part of pg_haul.min_bytes is a few rows, too few for the core's set-up. */
#define SHORT_INPUT_DIVISOR 256

/* After a chunk with little for the core to convert, so many are left to the server's parser. */
#define CHUNKS_BETWEEN_TRIALS 64

/*
 * Makes the line numbers of CSV agree with the server's.  Until CopyReadLineText() has seen a line
 * end, it counts the CRs inside quotes as lines, and not the LFs.
 */
static void
count_first_row_as_server_does(haul_copy_loop *loop)
{
    if (loop->formed->rows == 0 || loop->position->newline == HAUL_NEWLINE_CRLF)
        return;
    loop->first_line -= loop->formed->lines[1] - 1;
    for (size_t i = 0; i < loop->formed->offsets[1]; i++)
        loop->first_line += loop->chunk->data[i] == '\r';
}

/* How many of the chunk's deferred values cannot expect a converter that is on trial. */
static size_t
count_lasting_deferrals(const haul_copy_loop *loop)
{
    const haul_deferred_value *all =
        (const haul_deferred_value *) loop->formed->deferred_values.data;
    size_t count = loop->formed->deferred_values.length / sizeof(haul_deferred_value);
    size_t lasting = 0;

    for (size_t i = 0; i < count; i++)
        lasting += !haul_trial_is_promising(&loop->plan->core.columns[all[i].column].codec);
    return lasting;
}

/*
 * Leaves the coming chunks to the server's parser, if that would have taken this one more cheaply.
 * The parser stops at a row's first bad value, and finds a short value faster than a helper can
 * pass it on.  The chunk had `lines` lines, and ON_ERROR skipped `skipped` of its rows.
 */
static void
judge_chunk(haul_copy_loop *loop, uint64 lines, uint64 skipped)
{
    haul_copy_plan *plan = loop->plan;
    size_t cells = loop->formed->rows * plan->setup.column_count;
    size_t deferred = loop->formed->deferred_values.length / sizeof(haul_deferred_value);

    if (!plan->core.goes_past_bad_rows || loop->chunk->length < REPRESENTATIVE_BYTES)
        return;
    if (skipped == 0 && !plan->has_checked_column && 4 * deferred > 3 * cells &&
        loop->formed->deferred_text.length < deferred * HAUL_SHORT_DEFERRED_TEXT &&
        4 * count_lasting_deferrals(loop) > 3 * cells)
        loop->chunks_to_leave = CHUNKS_BETWEEN_TRIALS;
    else if (loop->chunks_to_leave > 0)
        loop->chunks_to_leave--;
    atomic_store(&plan->core.leaves_chunks_whole,
                 loop->chunks_to_leave > 0 || 4 * skipped > 3 * lines);
}

/*
 * Has helpers compress the long values of the coming chunks, if that work is likely to be used.
 * The server's insert routines have no use for it, and neither has an upsert.
 */
static void
judge_compression(haul_copy_loop *loop)
{
    bool wanted =
        loop->executor->upsert == NULL &&
        haul_precompress_pays(&loop->precompress_pause, &loop->input->current->precompressed);

    if (wanted && loop->precompress_plan == NULL)
        loop->precompress_plan = haul_plan_precompression(loop->plan->table);
    atomic_store(&loop->input->precompress_plan, wanted ? loop->precompress_plan : NULL);
}

/* Loads a chunk that is made of whole rows. */
static void
take_chunk(haul_copy_loop *loop)
{
    const haul_tuple_chunk *formed = loop->formed;
    uint64 skipped_before = loop->skipped;
    uint64 lines_before = loop->first_line;

    if (formed->out_of_memory)
        haul_raise_out_of_memory();
    haul_writer_begin_chunk(loop->writer, loop->formed);
    loop->parse_step->rows += formed->rows - formed->bad_rows;
    loop->convert_step->rows += formed->rows - formed->bad_rows;
    haul_step_add_time(loop->parse_step, formed->parsing_nanoseconds);
    haul_step_add_time(loop->convert_step, formed->converting_nanoseconds);

    if (loop->chunk->first && loop->parser->options->header_line)
        haul_hand_back_header(loop);
    else if (loop->chunk->first && haul_copy_is_csv(loop->parser->options))
        count_first_row_as_server_does(loop);
    if (!loop->ended)
        haul_take_rows(loop);
    if (loop->ended)
        return;
    loop->first_line += formed->line_count;
    judge_chunk(loop, loop->first_line - lines_before, loop->skipped - skipped_before);
    judge_compression(loop);
    if (!loop->chunk->last && haul_writer_claim_is_due(loop->writer))
        haul_loop_claim_keys(loop);
}

/* Publishes how much of the input has been read, and returns that. */
static uint64
report_bytes_read(haul_copy_loop *loop)
{
    loop->statement->stats.bytes = atomic_load(&loop->input->source.bytes_read);
    pgstat_progress_update_param(PROGRESS_COPY_BYTES_PROCESSED,
                                 (int64) loop->statement->stats.bytes);
    return loop->statement->stats.bytes;
}

/* Has the table's checks compiled for the chunks to come, once the load has proved large. */
static void
compile_checks(haul_copy_loop *loop)
{
    if (loop->has_checks || !haul_writer_is_large(loop->writer))
        return;
    haul_writer_compile_checks(loop->writer, &loop->plan->core,
                               loop->executor->upsert != NULL
                                   ? "under ON_CONFLICT, the server checks the rows"
                                   : haul_reason_against_runs(loop->plan));
    loop->has_checks = true;
}

/* Tells the writer how large the input has proved, and starts helpers once they are worth it. */
static void
note_size(haul_copy_loop *loop, haul_ending ending)
{
    int64 file_bytes = loop->input->source.size;
    uint64 bytes_read = report_bytes_read(loop);
    uint64 bytes = Max(bytes_read, (uint64) Max(file_bytes, 0));
    int *most_helpers = &loop->statement->stats.threads;
    const char *column = haul_hide_column(loop);

    /* A chunk that a format fetches may be far smaller than its rows. */
    loop->chunk_bytes += loop->chunk->length;
    if (loop->plan->reader.fetch != NULL)
        loop->chunk_bytes += loop->formed->tuples.length;
    loop->tuple_bytes += haul_tuple_chunk_bytes(loop->formed);
    loop->input_bytes = Max(bytes, loop->chunk_bytes);
    haul_writer_expect(loop->writer,
                       (haul_load_size){.input_bytes = loop->input_bytes,
                                        .tuple_bytes = loop->tuple_bytes,
                                        .open_ended = file_bytes < 0 && !loop->chunk->last});
    compile_checks(loop);
    loop->position->column = column;

    /* Chunks that are left whole start no helper, but running ones are still shared out. */
    if (haul_writer_is_large(loop->writer) && loop->chunk_bytes >= loop->plan->chunk_bytes / 2 &&
        ending == HAUL_ENDING_NONE &&
        (*most_helpers > 0 || !atomic_load(&loop->plan->core.leaves_chunks_whole)))
        haul_read_pipeline_use_helpers(loop->input, most_helpers);
}

/* Waits for the next job.  Keys that other sessions could take are not held through a pause. */
static haul_read_job *
await_job(haul_copy_loop *loop)
{
    int64 paused_since = 0;

    while (haul_writer_has_unclaimed_keys(loop->writer))
    {
        haul_read_job *job = haul_read_pipeline_next(loop->input, false);

        if (job != NULL)
            return job;
        if (paused_since == 0)
            paused_since = haul_nanoseconds();
        if (haul_nanoseconds() - paused_since >= PAUSE_NANOSECONDS ||
            haul_writer_claim_is_due(loop->writer))
            haul_loop_claim_keys(loop);
    }
    return haul_read_pipeline_next(loop->input, true);
}

static void
take_chunks(haul_copy_loop *loop)
{
    haul_copy_plan *plan = loop->plan;
    const char *table = RelationGetRelationName(plan->table);
    haul_steps *steps = &loop->statement->steps;

    loop->parse_step = haul_step_for(steps, HAUL_STEP_PARSE, table, HAUL_METHOD_VECTORIZED, NULL);
    loop->convert_step =
        haul_step_for(steps, HAUL_STEP_CONVERT, table, HAUL_METHOD_VECTORIZED, NULL);
    haul_plan_tuples(plan, loop->parser, loop->writer, loop->executor->row_context,
                     loop->executor->where != NULL);
    compile_checks(loop);
    haul_read_pipeline_start(loop->input, &plan->core, plan->chunk_bytes);

    while (!loop->ended)
    {
        haul_read_job *job;
        haul_ending ending;

        haul_point_at_line(loop, loop->first_line + 1);
        job = await_job(loop);
        ending = job->piece.ending;
        loop->chunk = &job->piece.chunk;
        loop->formed = &job->formed;
        if (loop->chunk->first)
            loop->position->newline = loop->input->chunker.preamble.newline;
        note_size(loop, ending);

        if (ending == HAUL_ENDING_NONE || ending == HAUL_ENDING_INPUT)
            take_chunk(loop);
        else if (loop->statement->builtin)
            haul_hand_back_rest(loop);
        else
            haul_copy_source_raise(
                &loop->input->source,
                haul_format_error(loop->statement->format, &loop->input->chunker.error));

        if (ending == HAUL_ENDING_INPUT && !loop->ended)
        {
            loop->ended = true;
            haul_point_at_line(loop, loop->first_line + 1);
        }
    }
}

/* Loads a very short input with the server's parser, and says whether the input was one. */
static bool
take_short_input(haul_copy_loop *loop)
{
    const CopyFormatOptions *options = loop->parser->options;
    const haul_buffer *input;

    /* A client's end marker would be missed in a row that the parser reads along with a header. */
    if (!loop->statement->builtin ||
        (options->header_line && !haul_copy_is_csv(options) && loop->input->source.client != NULL))
        return false;
    haul_point_at_line(loop, 1);
    input = haul_read_pipeline_peek(loop->input, haul_setting.min_bytes / SHORT_INPUT_DIVISOR);
    haul_point_at_line(loop, 0);
    if (input != NULL)
        haul_hand_back_whole(loop, input);
    return input != NULL;
}

/* Ends the reading threads and the input, and has the writer store the rows that it holds. */
static void
finish_rows(haul_copy_loop *loop)
{
    haul_copy_source *source = &loop->input->source;

    /* The threads end first, so that other statements can have them during the work to come. */
    haul_point_at_line(loop, loop->position->row.line);
    haul_read_pipeline_close(loop->input);
    if (source->client != NULL && !source->ended && haul_writer_has_unclaimed_keys(loop->writer))
        haul_loop_claim_keys(loop);
    haul_copy_source_skip_rest(source);

    /* Stock COPY names a skipped last row's column only in errors about its last buffer of rows. */
    if ((report_bytes_read(loop) >= HAUL_BUFFERED_BYTES ||
         loop->statement->stats.rows >= HAUL_BUFFERED_ROWS) &&
        haul_writer_is_large(loop->writer))
        haul_forget_column(loop->position);
    haul_writer_finish(loop->writer);
}

/* Sends CopyFrom()'s notice of how many rows ON_ERROR has skipped or changed, if any. */
static void
report_bad_rows(const haul_copy_loop *loop)
{
    uint64 nulled =
        loop->parser->on_error.sets_null ? haul_server_parser_nulled_rows(loop->parser) : 0;

#define CAUSE " due to data type incompatibility"

    if (loop->skipped > 0)
        ereport(NOTICE, errmsg_plural(HAUL_UNSIGNED_FORMAT " row was skipped" CAUSE,
                                      HAUL_UNSIGNED_FORMAT " rows were skipped" CAUSE,
                                      loop->skipped, HAUL_UNSIGNED(loop->skipped)));
    if (nulled > 0)
        ereport(NOTICE,
                errmsg_plural("in " HAUL_UNSIGNED_FORMAT " row, columns were set to null" CAUSE,
                              "in " HAUL_UNSIGNED_FORMAT " rows, columns were set to null" CAUSE,
                              nulled, HAUL_UNSIGNED(nulled)));
}

void
haul_copy_rows(haul_copy_plan *plan, haul_read_pipeline *input, haul_server_parser *parser,
               haul_copy_executor *executor)
{
    ErrorContextCallback context = {error_context_stack, haul_server_parser_error_context, parser};
    haul_copy_loop loop = {.statement = plan->statement,
                           .plan = plan,
                           .input = input,
                           .parser = parser,
                           .position = &parser->position,
                           .executor = executor,
                           .writer = executor->writer};

    error_context_stack = &context;
    if (plan->reader_state == NULL)
        haul_hand_back_rest(&loop);
    else if (!take_short_input(&loop))
        take_chunks(&loop);
    finish_rows(&loop);
    error_context_stack = context.previous;
    if (!parser->on_error.silent)
        report_bad_rows(&loop);
}

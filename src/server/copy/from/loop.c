/*
 * loop.c: takes the chunks of a COPY FROM in input order, and decides what becomes of each row.
 * Compare the loop of CopyFrom().
 *
 * Once the server's parser has read beyond the rows that it was fed, the current chunk is gone.
 * The parser then reads to the end of the data, so `ended` must be tested after each hand-back.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "server/copy/from/bulk_defaults.h"
#include "server/copy/from/deferred.h"
#include "server/copy/from/loop.h"
#include "server/heap/toaster.h"
#include "server/runtime/errors.h"
#include "server/types/trial.h"

/* How long the input must be silent to count as paused.  A busy sender has shorter silences. */
#define PAUSE_NANOSECONDS INT64CONST(100000000)

/* Rows that go through the executor can be slow, so a claim may fall due after this many. */
#define ROWS_BETWEEN_CLAIM_CHECKS 64

/* A chunk of at least this size tells what the next ones are like. */
#define REPRESENTATIVE_BYTES (16 << 10)

/* After a chunk with little for the core to convert, so many are left to the server's parser. */
#define CHUNKS_BETWEEN_TRIALS 64

/* How far ahead to fetch tuples, which lie in the cache of the core that formed them. */
#define PREFETCH_DISTANCE 512

typedef struct copy_loop
{
    haul_copy_statement *statement;
    haul_copy_plan *plan;
    haul_read_pipeline *input;
    haul_server_parser *parser;
    haul_copy_position *position;
    haul_copy_executor *executor;
    haul_table_writer *writer;
    haul_row_completer *completer; /* made on first use */
    haul_bulk_defaults *defaults;  /* NULL unless the load is large and has row defaults */
    haul_precompress_plan *precompress_plan; /* made on first use */
    haul_precompress_pause precompress_pause;

    const haul_chunk *chunk;  /* the current chunk... */
    haul_tuple_chunk *formed; /* ...and what the core has made of it */
    uint64 first_line;        /* what that chunk's lines count from */
    size_t next_deferred;     /* the first of its deferred values that no row has taken */
    bool has_checks;          /* the writer has compiled them for the core */
    bool ended;               /* the data has ended, whatever is left of the input */

    uint64 input_bytes;  /* the input's whole size if that is known, or else what has been read */
    uint64 chunk_bytes;  /* of all the chunks so far */
    uint64 tuple_bytes;  /* of all that was formed from them */
    uint64 skipped;      /* rows, under ON_ERROR */
    int chunks_to_leave; /* to the server's parser, before the core tries to convert again */
    uint32 turns;        /* how many rows or runs have been taken, for ROWS_BETWEEN_CLAIM_CHECKS */

    haul_step *parse_step;
    haul_step *convert_step;
    haul_step *server_parser_step; /* made on first use */
} copy_loop;

/* Points the position at a line, so that an error names the line but quotes no text. */
static void
point_at_line(copy_loop *loop, uint64 line)
{
    loop->position->row = (haul_row_position){.line = line};
    loop->position->text = NULL;
}

/*
 * Takes a skipped row's column out of the position, and returns it for the caller to put back.  An
 * error about an earlier row must not name that column, so this surrounds each call in which the
 * writer stores rows at a moment when stock COPY would not.
 */
static const char *
hide_column(copy_loop *loop)
{
    const char *column = loop->position->column;

    loop->position->column = NULL;
    return column;
}

static void
claim_keys(copy_loop *loop)
{
    const char *column = hide_column(loop);

    haul_writer_claim_keys(loop->writer);
    loop->position->column = column;
}

/* Counts a row or a run, and now and then claims the keys if that is due. */
static inline void
end_turn(copy_loop *loop)
{
    if (++loop->turns % ROWS_BETWEEN_CLAIM_CHECKS == 0 && haul_writer_claim_is_due(loop->writer))
        claim_keys(loop);
}

/* Counts a row that ON_ERROR skips, and raises CopyFrom()'s error if that is one too many. */
static void
count_skipped(copy_loop *loop)
{
    uint64 limit = loop->parser->on_error.limit;

    loop->skipped++;
    haul_publish_skipped((int64) loop->skipped);
    if (limit > 0 && loop->skipped > limit)
        ereport(
            ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
            errmsg("skipped more than REJECT_LIMIT (%lld) rows due to data type incompatibility",
                   (long long) limit));
}

/* ---- Handing rows back to the server's parser ---- */

static haul_step *
server_parser_step(copy_loop *loop)
{
    if (unlikely(loop->server_parser_step == NULL))
        loop->server_parser_step = haul_step_for(
            &loop->statement->steps, HAUL_STEP_PARSE, RelationGetRelationName(loop->plan->table),
            "server's parser",
            loop->plan->reader_state == NULL
                ? "the statement has no columns, or an unusual delimiter, quote or marker"
                : "these rows are malformed or unusual, follow a change of a setting, end a chunk "
                  "under ON_ERROR, are mostly skipped, or have few values that pg_haul converts");
    return loop->server_parser_step;
}

/* Inserts the rows that the server's parser finds, until it has used up its input. */
static void
insert_parsed_rows(copy_loop *loop)
{
    do
    {
        haul_pending_row row = {.slot = loop->executor->values_slot};
        haul_parse_result result;
        haul_timer timer;

        /* The parser reads the rest of the input by itself, and does not say when that pauses. */
        if (haul_server_parser_reads_rest(loop->parser) &&
            (loop->input->current == NULL || !loop->input->current->piece.chunk.last))
        {
            const char *column = hide_column(loop);

            haul_writer_stop_holding_keys(
                loop->writer,
                "the server's parser reads the input, and other sessions can write to the table");
            loop->position->column = column;
        }
        timer = haul_step_sample(loop->server_parser_step);
        result =
            haul_server_parser_next(loop->parser, loop->executor->row_context, &row, &loop->ended);
        haul_step_stop(timer);
        if (result == HAUL_PARSED_END)
            return;

        server_parser_step(loop)->rows++;
        loop->statement->stats.deferred_rows++;
        if (result == HAUL_PARSED_SKIPPED)
            count_skipped(loop);
        else
            haul_copy_executor_insert(loop->executor, row);
        end_turn(loop);
    } while (!loop->ended && haul_server_parser_has_input(loop->parser));
}

/* Hands one row of the chunk back.  The parser's count of lines holds for the rows after it. */
static void
hand_back_row(copy_loop *loop, size_t row)
{
    const haul_tuple_chunk *formed = loop->formed;
    uint32 lines_after = formed->lines[row + 1];

    haul_server_parser_feed(loop->parser, formed->offsets[row], formed->offsets[row + 1],
                            loop->first_line + formed->lines[row]);
    insert_parsed_rows(loop);
    loop->first_line = loop->position->row.line - lines_after;
}

/* Hands back all the input from the start of the current chunk, if there is one. */
static void
hand_back_rest(copy_loop *loop)
{
    haul_server_parser_feed_rest(loop->parser, loop->first_line);
    insert_parsed_rows(loop);
}

/* Has the server's parser check the header, with which the first chunk begins. */
static void
hand_back_header(copy_loop *loop)
{
    const haul_chunk *chunk = loop->chunk;
    const haul_row_walk *walk = &loop->plan->core.walk;

    /* The message about a bad character may quote bytes from beyond the header. */
    if (walk->valid != NULL && walk->valid(chunk->data, chunk->offset) < chunk->offset)
    {
        hand_back_rest(loop);
        return;
    }
    haul_server_parser_feed(loop->parser, 0, chunk->offset, 0);
    loop->ended = !haul_server_parser_check_header(loop->parser, loop->executor->row_context,
                                                   loop->executor->values_slot);

    /* The parser has also counted the line on which it found the end of file. */
    loop->first_line = loop->position->row.line - 1 - chunk->line;
}

/* ---- The rows of one chunk ---- */

/*
 * Whether a row that the format did not take may be the end of the data, after which the server's
 * parser waits for the sender to say so too.  A chunk that is left whole is one such row.
 */
static bool
may_end_the_data(const copy_loop *loop, size_t row)
{
    size_t start = loop->formed->offsets[row];

    return row + 1 == loop->formed->rows &&
           (!loop->statement->builtin || loop->parser->options->binary ||
            memmem(loop->chunk->data + start, loop->chunk->length - start, "\\.", 2) != NULL);
}

/* Deals with a row that the format did not take.  A plug-in has no parser to hand it back to. */
static void
take_bad_row(copy_loop *loop, size_t row)
{
    const haul_tuple_chunk *formed = loop->formed;

    if (!loop->chunk->last && loop->input->source.size < 0 &&
        haul_writer_has_unclaimed_keys(loop->writer) && may_end_the_data(loop, row))
        claim_keys(loop);

    if (loop->statement->builtin)
        hand_back_row(loop, row);
    else if (formed->error.kind == HAUL_ERROR_END_MARKER)
        loop->ended = true;
    else
    {
        point_at_line(loop, loop->first_line + formed->lines[row + 1]);
        haul_raise(haul_format_error(loop->statement->format, &formed->error));
    }
}

/* Returns a row's deferred values.  Rows must be asked for in their order. */
static haul_deferred_list
deferred_values_of(copy_loop *loop, size_t row)
{
    const haul_deferred_value *all =
        (const haul_deferred_value *) loop->formed->deferred_values.data;
    size_t count = loop->formed->deferred_values.length / sizeof(haul_deferred_value);
    size_t first = loop->next_deferred;

    if (first == count)
        return (haul_deferred_list){0};
    __builtin_prefetch((const char *) (all + first) + PREFETCH_DISTANCE);
    while (loop->next_deferred < count && all[loop->next_deferred].row == row)
        loop->next_deferred++;
    return (haul_deferred_list){all + first, all + loop->next_deferred,
                                loop->formed->deferred_text.data};
}

/*
 * Whether only the server's parser may skip this row under ON_ERROR.  The parser goes on naming a
 * skipped row's column in the context of errors until it has read another value.  That shows if a
 * malformed row or the end of the input follows, as may be the case after a chunk's last row.
 */
static bool
parser_must_skip(const copy_loop *loop, size_t row)
{
    return loop->parser->on_error.skips_rows && loop->statement->builtin &&
           (row + 1 == loop->formed->rows || loop->formed->flags[row + 1] == HAUL_ROW_UNPARSED);
}

/*
 * Points the position at a row of the chunk.  Returns what CopyFrom() would count toward a full
 * buffer: the length of the row's text without its line end, or nothing for binary input.
 */
static size_t
point_at_row(copy_loop *loop, size_t row)
{
    const haul_tuple_chunk *formed = loop->formed;
    haul_copy_position *position = loop->position;
    size_t newline = haul_newline_length(position->newline);

    position->row.line = loop->first_line + formed->lines[row + 1];
    position->row.has_text = (loop->statement->format->flags & HAUL_FORMAT_TEXTUAL) != 0;
    position->text = loop->chunk->data + formed->offsets[row];
    position->text_length = formed->offsets[row + 1] - formed->offsets[row];
    return position->row.has_text && position->text_length > newline
               ? position->text_length - newline
               : 0;
}

/* Inserts one row that has a tuple, after the server has made its missing values. */
static void
take_single_row(copy_loop *loop, size_t number)
{
    char *packed = loop->formed->tuples.data + loop->formed->starts[number];
    haul_deferred_list deferred = deferred_values_of(loop, number);
    haul_pending_row row = {
        .ahead = haul_precompressed_row(&loop->input->current->precompressed, number)};

    haul_forget_column(loop->position);
    if (haul_conversion_is_stale(loop->plan) ||
        (deferred.first != deferred.end && parser_must_skip(loop, number)))
    {
        hand_back_row(loop, number);
        return;
    }

    CHECK_FOR_INTERRUPTS();
    __builtin_prefetch(packed + PREFETCH_DISTANCE);
    __builtin_prefetch(packed + PREFETCH_DISTANCE + 64);
    if (unlikely(loop->completer == NULL))
        loop->completer = haul_row_completer_create(loop->plan, loop->parser, loop->executor);
    row.input_bytes = point_at_row(loop, number);
    if (haul_complete_row(loop->completer, packed, &deferred, &row))
        haul_copy_executor_insert(loop->executor, row);
    else
    {
        count_skipped(loop);
        haul_forget_column(loop->position);
    }
}

/* Returns the first flagged row from `row` on and before `end`, or else `end`. */
static size_t
next_flagged(const haul_tuple_chunk *formed, size_t row, size_t end)
{
    if (formed->flagged == 0)
        return end;
    while (row + 8 <= end && haul_read64(formed->flags + row) == 0)
        row += 8;
    while (row < end && formed->flags[row] == 0)
        row++;
    return row;
}

/* Starts on the chunk's row defaults, which a large load makes in bulk where it can. */
static void
begin_defaults(copy_loop *loop)
{
    if (loop->plan->row_default_count == 0 || !haul_writer_is_large(loop->writer))
        return;
    if (loop->defaults == NULL)
        loop->defaults = haul_bulk_defaults_create(loop->plan, loop->executor);
    haul_bulk_defaults_begin_chunk(loop->defaults, loop->formed, loop->input_bytes);
}

/* Makes the defaults that are due, and returns the end of the rows from `row` on that lack none. */
static size_t
fill_defaults(copy_loop *loop, size_t row)
{
    if (loop->defaults == NULL)
        return loop->plan->row_default_count == 0 ? loop->formed->rows : row;
    if (loop->formed->flags[row] == 0)
    {
        haul_forget_column(loop->position);
        point_at_row(loop, row);
    }
    return haul_bulk_defaults_fill(loop->defaults, row);
}

/* Gives the writer the rows from `row` to `end`: as one run, or else as rows that it has proved. */
static void
take_run(copy_loop *loop, size_t row, size_t end, bool needs_proof)
{
    const haul_tuple_chunk *formed = loop->formed;
    haul_tuple_run tuples = {formed->tuples.data, formed->starts + row, end - row};
    bool is_textual = (loop->statement->format->flags & HAUL_FORMAT_TEXTUAL) != 0;

    haul_forget_column(loop->position);
    point_at_line(loop, loop->first_line + formed->lines[end]);
    if (needs_proof)
        haul_writer_add_proved(loop->writer, row, end, loop->first_line,
                               is_textual ? haul_newline_length(loop->position->newline)
                                          : SIZE_MAX);
    else
        haul_writer_add_run(loop->writer, tuples, loop->first_line, formed->lines + row + 1);
}

/* Sends each of the chunk's rows one of the three ways.  Unflagged rows go in runs, if they can. */
static void
take_rows(copy_loop *loop)
{
    const haul_tuple_chunk *formed = loop->formed;
    bool takes_runs = loop->plan->forms_runs && haul_writer_takes_runs(loop->writer);

    loop->next_deferred = 0;
    begin_defaults(loop);
    for (size_t row = 0; !loop->ended && row < formed->rows;)
    {
        size_t complete = fill_defaults(loop, row);
        size_t end = row;

        if (!haul_conversion_is_stale(loop->plan))
            end = takes_runs ? next_flagged(formed, row, complete)
                             : haul_writer_next_unproved(loop->writer, row, complete);
        if (end > row)
        {
            take_run(loop, row, end, /* needs_proof = */ !takes_runs);
            row = end;
        }
        else if (formed->flags[row] == HAUL_ROW_UNPARSED)
            take_bad_row(loop, row++);
        else
            take_single_row(loop, row++);
        end_turn(loop);
    }
}

/* ---- Chunks ---- */

/*
 * Makes the line numbers of CSV agree with the server's.  Until CopyReadLineText() has seen a line
 * end, it counts the CRs inside quotes as lines, and not the LFs.
 */
static void
count_first_row_as_server_does(copy_loop *loop)
{
    if (loop->formed->rows == 0 || loop->position->newline == HAUL_NEWLINE_CRLF)
        return;
    loop->first_line -= loop->formed->lines[1] - 1;
    for (size_t i = 0; i < loop->formed->offsets[1]; i++)
        loop->first_line += loop->chunk->data[i] == '\r';
}

/* How many of the chunk's deferred values cannot expect a converter that is on trial. */
static size_t
count_lasting_deferrals(const copy_loop *loop)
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
judge_chunk(copy_loop *loop, uint64 lines, uint64 skipped)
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
 * The server's insert routines have no use for it.
 */
static void
judge_compression(copy_loop *loop)
{
    bool wanted =
        haul_precompress_pays(&loop->precompress_pause, &loop->input->current->precompressed);

    if (wanted && loop->precompress_plan == NULL)
        loop->precompress_plan = haul_plan_precompression(loop->plan->table);
    atomic_store(&loop->input->precompress_plan, wanted ? loop->precompress_plan : NULL);
}

/* Loads a chunk that is made of whole rows. */
static void
take_chunk(copy_loop *loop)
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
        hand_back_header(loop);
    else if (loop->chunk->first && loop->parser->options->csv_mode)
        count_first_row_as_server_does(loop);
    if (!loop->ended)
        take_rows(loop);
    if (loop->ended)
        return;
    loop->first_line += formed->line_count;
    judge_chunk(loop, loop->first_line - lines_before, loop->skipped - skipped_before);
    judge_compression(loop);
    if (!loop->chunk->last && haul_writer_claim_is_due(loop->writer))
        claim_keys(loop);
}

/* Publishes how much of the input has been read, and returns that. */
static uint64
report_bytes_read(copy_loop *loop)
{
    loop->statement->stats.bytes = atomic_load(&loop->input->source.bytes_read);
    pgstat_progress_update_param(PROGRESS_COPY_BYTES_PROCESSED,
                                 (int64) loop->statement->stats.bytes);
    return loop->statement->stats.bytes;
}

/* Has the table's checks compiled for the chunks to come, once the load has proved large. */
static void
compile_checks(copy_loop *loop)
{
    if (loop->has_checks || !haul_writer_is_large(loop->writer))
        return;
    haul_writer_compile_checks(loop->writer, &loop->plan->core,
                               haul_reason_against_runs(loop->plan));
    loop->has_checks = true;
}

/* Tells the writer how large the input has proved, and starts helpers once they are worth it. */
static void
note_size(copy_loop *loop, haul_ending ending)
{
    int64 file_bytes = loop->input->source.size;
    uint64 bytes_read = report_bytes_read(loop);
    uint64 bytes = Max(bytes_read, (uint64) Max(file_bytes, 0));
    int *most_helpers = &loop->statement->stats.threads;
    const char *column = hide_column(loop);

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

    /* Chunks that are left whole start no helper, but those that run are still shared with others.
     */
    if (haul_writer_is_large(loop->writer) && loop->chunk_bytes >= loop->plan->chunk_bytes / 2 &&
        ending == HAUL_ENDING_NONE &&
        (*most_helpers > 0 || !atomic_load(&loop->plan->core.leaves_chunks_whole)))
        haul_read_pipeline_use_helpers(loop->input, most_helpers);
}

/* Waits for the next job.  Keys that other sessions could take are not held through a pause. */
static haul_read_job *
await_job(copy_loop *loop)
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
            claim_keys(loop);
    }
    return haul_read_pipeline_next(loop->input, true);
}

static void
take_chunks(copy_loop *loop)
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

        point_at_line(loop, loop->first_line + 1);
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
            hand_back_rest(loop);
        else
            haul_copy_source_raise(
                &loop->input->source,
                haul_format_error(loop->statement->format, &loop->input->chunker.error));

        if (ending == HAUL_ENDING_INPUT && !loop->ended)
        {
            loop->ended = true;
            point_at_line(loop, loop->first_line + 1);
        }
    }
}

/* Ends the reading threads and the input, and has the writer store the rows that it holds. */
static void
finish_rows(copy_loop *loop)
{
    haul_copy_source *source = &loop->input->source;

    /* The threads end first, so that other statements can have them during the work to come. */
    point_at_line(loop, loop->position->row.line);
    haul_read_pipeline_close(loop->input);
    if (source->client != NULL && !source->ended && haul_writer_has_unclaimed_keys(loop->writer))
        claim_keys(loop);
    haul_copy_source_skip_rest(source);

    /* Stock COPY names a skipped last row's column only in errors about its last buffer of rows. */
    if ((report_bytes_read(loop) >= HAUL_BUFFERED_BYTES ||
         loop->statement->stats.rows >= HAUL_BUFFERED_ROWS) &&
        haul_writer_is_large(loop->writer))
        haul_forget_column(loop->position);
    haul_writer_finish(loop->writer);
}

void
haul_copy_rows(haul_copy_plan *plan, haul_read_pipeline *input, haul_server_parser *parser,
               haul_copy_executor *executor)
{
    ErrorContextCallback context = {error_context_stack, haul_server_parser_error_context, parser};
    copy_loop loop = {.statement = plan->statement,
                      .plan = plan,
                      .input = input,
                      .parser = parser,
                      .position = &parser->position,
                      .executor = executor,
                      .writer = executor->writer};

    error_context_stack = &context;
    if (plan->reader_state != NULL)
        take_chunks(&loop);
    else
        hand_back_rest(&loop);
    finish_rows(&loop);
    error_context_stack = context.previous;

    if (loop.skipped > 0 && !parser->on_error.silent)
        ereport(NOTICE, errmsg_plural(HAUL_UNSIGNED_FORMAT
                                      " row was skipped due to data type incompatibility",
                                      HAUL_UNSIGNED_FORMAT
                                      " rows were skipped due to data type incompatibility",
                                      loop.skipped, HAUL_UNSIGNED(loop.skipped)));
}

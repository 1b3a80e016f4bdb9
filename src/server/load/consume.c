/*
 * consume.c: the main thread's loop over a load's chunks, in input order.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "server/formats.h"
#include "server/load/batch.h"
#include "server/load/target.h"
#include "server/report.h"
#include "server/settings.h"

/* A little more than the server's callback shows of a line, so that it still adds its dots. */
#define CONTEXT_BYTES 128

/* How long the input must be silent to count as paused.  A busy sender has shorter gaps. */
#define PAUSE_NANOSECONDS INT64CONST(100000000)

/* Rows that go through the executor can be slow, so the clock is read after this many as well. */
#define ROWS_BETWEEN_LOOKS 64

/* Rows of this length in all should go through a ring of buffers, however short their input. */
#define BULKY_BYTES (256 << 10)

/* A chunk of this size tells what the next are like, and a value below this one is short. */
#define TELLING_BYTES (16 << 10)
#define SHORT_VALUE_BYTES 32

/* The last line of a text input may end in a line feed that is data. */
static bool
is_escaped_line_end(const haul_load_state *load)
{
    size_t end = load->line_length - 1;
    size_t at = end;

    while (at > 0 && load->line_text[at - 1] == '\\')
        at--;
    return load->statement->builtin && !load->parser->opts.csv_mode && (end - at) % 2 == 1;
}

/* A row's text is only copied to where the server's callback looks when there is a message. */
static void
describe_position(void *argument)
{
    haul_load_state *load = argument;
    CopyFromState parser = load->parser;

    if (load->line_text != NULL && parser->line_buf_valid)
    {
        size_t length = load->line_length;

        if (length > 0 && load->line_text[length - 1] == '\n' && !is_escaped_line_end(load))
            length -= haul_newline_length(load->intake.chunker.preamble.newline);
        resetStringInfo(&parser->line_buf);
        appendBinaryStringInfo(&parser->line_buf, load->line_text,
                               (int) Min(length, CONTEXT_BYTES));
    }
    CopyFromErrorCallback(parser);
}

static void
point_at_line(haul_load_state *load, uint64 line)
{
    load->parser->cur_lineno = line;
    load->parser->line_buf_valid = false;
    load->line_text = NULL;
}

/* After a row that it has skipped, the server's parser still names that row's column. */
static void
forget_column(haul_load_state *load)
{
    load->parser->cur_attname = load->parser->cur_attval = NULL;
}

static void
claim_keys(haul_load_state *load)
{
    const char *column = load->parser->cur_attname;

    load->parser->cur_attname = NULL;
    haul_targets_claim_keys(load);
    load->parser->cur_attname = column;
}

void
haul_count_skipped(haul_load_state *load)
{
    load->skipped++;
    haul_publish_skipped((int64) load->skipped);
    if (load->skipping.limit > 0 && load->skipped > load->skipping.limit)
        ereport(
            ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
            errmsg("skipped more than REJECT_LIMIT (%lld) rows due to data type incompatibility",
                   (long long) load->skipping.limit));
}

static void
take_bad_row(haul_load_state *load, size_t row)
{
    const haul_draft *draft = &load->job->draft;

    /* The row may end the data, and the parser then waits for the sender to say so too. */
    if (row + 1 == draft->rows && !load->job->piece.chunk.last && load->input.size < 0 &&
        haul_targets_have_unclaimed_keys(load))
        claim_keys(load);

    if (load->statement->builtin)
        haul_hand_back_row(load, row);
    else if (draft->error.kind == HAUL_ERROR_END_MARKER)
        load->ended = true;
    else
    {
        point_at_line(load, load->first_line + draft->lines[row + 1]);
        haul_raise(haul_format_error(load->statement->format, &draft->error));
    }
}

/* The first flagged row from `row` on, or the number of rows. */
static size_t
next_flagged(const haul_draft *draft, size_t row)
{
    if (draft->flagged == 0)
        return draft->rows;
    while (row + 8 <= draft->rows && haul_load64(draft->flags + row) == 0)
        row += 8;
    while (row < draft->rows && draft->flags[row] == 0)
        row++;
    return row;
}

static void
take_rows(haul_load_state *load)
{
    const haul_draft *draft = &load->job->draft;
    haul_run tuples = {draft->tuples.data, draft->starts, draft->rows};
    haul_target *direct = load->checks_every_row ? NULL : haul_target_for_runs(load, load->root);
    size_t gap = 0;
    size_t steps = 0;

    /* Once the data has ended, the server's parser may have moved on to another job. */
    for (size_t row = 0; !load->ended && row < tuples.count;)
    {
        size_t end =
            direct != NULL && !haul_conversion_is_stale(load) ? next_flagged(draft, row) : row;

        if (end > row)
        {
            forget_column(load);
            point_at_line(load, load->first_line + draft->lines[end]);
            haul_target_take_run(direct, haul_run_part(tuples, row, end - row), load->first_line,
                                 draft->lines + row + 1);
            row = end;
        }
        else if (draft->flags[row] == HAUL_ROW_BAD)
            take_bad_row(load, row++);
        else
        {
            forget_column(load);
            haul_complete_row(load, row++, &gap);
        }
        if (++steps % ROWS_BETWEEN_LOOKS == 0 && haul_targets_must_claim(load))
            claim_keys(load);
    }
}

/* Until the server has seen a line end, it counts the CRs inside quotes, not the LFs. */
static void
count_first_row_as_server_does(haul_load_state *load)
{
    const haul_draft *draft = &load->job->draft;
    const char *text = load->job->piece.chunk.data;

    if (draft->rows == 0 || load->intake.chunker.preamble.newline == HAUL_NEWLINE_CRLF)
        return;
    load->first_line -= draft->lines[1] - 1;
    for (size_t i = 0; i < draft->offsets[1]; i++)
        load->first_line += text[i] == '\r';
}

/* Adds the work that was done on the chunk before it came here to the statement's steps. */
static void
count_drafting(haul_load_state *load, const haul_draft *draft)
{
    load->steps.parse->rows += draft->rows - draft->bad_rows;
    load->steps.convert->rows += draft->rows - draft->bad_rows;
    haul_step_add_time(load->steps.parse, draft->parsing_nanoseconds);
    haul_step_add_time(load->steps.convert, draft->converting_nanoseconds);
}

/*
 * Has the coming chunks left to the server's parser, if it would have taken this one more cheaply.
 * It stops at a row's first bad value, and finds a short value faster than a helper can pass it on.
 */
static void
judge_drafting(haul_load_state *load, uint64 lines, uint64 skipped)
{
    const haul_draft *draft = &load->job->draft;
    size_t cells = draft->rows * load->setup.column_count;
    size_t gaps = draft->gaps.length / sizeof(haul_gap);

    if (!load->plan.goes_past_bad_rows || load->job->piece.chunk.length < TELLING_BYTES)
        return;
    if (skipped == 0 && !load->has_checked_column && gaps > cells / 4 * 3 &&
        draft->gap_text.length < gaps * SHORT_VALUE_BYTES)
        load->converts_little = true;
    atomic_store(&load->plan.futile, load->converts_little || skipped > lines / 4 * 3);
}

static void
take_chunk(haul_load_state *load)
{
    const haul_chunk *chunk = &load->job->piece.chunk;
    const haul_draft *draft = &load->job->draft;
    uint64 skipped = load->skipped;
    uint64 first_line = load->first_line;

    if (draft->out_of_memory)
        haul_raise_out_of_memory();
    count_drafting(load, draft);

    if (chunk->first && load->parser->opts.header_line)
        haul_hand_back_header(load);
    else if (chunk->first && load->parser->opts.csv_mode)
        count_first_row_as_server_does(load);
    if (!load->ended)
        take_rows(load);
    if (load->ended)
        return;
    load->first_line += draft->line_count;
    judge_drafting(load, load->first_line - first_line, load->skipped - skipped);
    if (!chunk->last && haul_targets_must_claim(load))
        claim_keys(load);
}

/* Pages and threads are only worth setting up for an input of some size. */
static void
note_size(haul_load_state *load)
{
    const haul_job *job = load->job;
    int64 bytes_read = (int64) atomic_load(&load->input.bytes_read);

    load->statement->tally.bytes = (uint64) bytes_read;
    pgstat_progress_update_param(PROGRESS_COPY_BYTES_PROCESSED, bytes_read);

    load->bytes_seen += job->piece.chunk.length;
    if (load->reader.fetch != NULL)
        load->bytes_seen += job->draft.tuples.length;
    if (!load->large &&
        Max(load->bytes_seen, (uint64) bytes_read) >= (uint64) haul_setting.min_bytes)
        haul_targets_grow_large(load);
    load->bytes_drafted += haul_draft_bytes(&job->draft);
    load->bulky |= load->large || load->bytes_drafted > BULKY_BYTES;
    load->keeps_order = !load->bulky && !job->piece.chunk.last && load->input.size < 0;
    if (load->large && load->bytes_seen >= load->chunk_bytes / 2 &&
        job->piece.ending == HAUL_ENDING_NONE && !atomic_load(&load->plan.futile))
        haul_intake_use_helpers(&load->intake, &load->statement->tally);
}

/* Waits for the next job.  Keys that other sessions could take are not held through a pause. */
static haul_job *
await_job(haul_load_state *load)
{
    int64 paused_since = 0;

    while (haul_targets_have_unclaimed_keys(load))
    {
        haul_job *job = haul_intake_next(&load->intake, false);

        if (job != NULL)
            return job;
        if (paused_since == 0)
            paused_since = haul_nanoseconds();
        if (haul_nanoseconds() - paused_since >= PAUSE_NANOSECONDS || haul_targets_must_claim(load))
            claim_keys(load);
    }
    return haul_intake_next(&load->intake, true);
}

static void
take_chunks(haul_load_state *load)
{
    haul_plan_tuples(load);
    haul_intake_open(&load->intake, &load->input, &load->plan, load->chunk_bytes);
    while (!load->ended)
    {
        haul_ending ending;

        point_at_line(load, load->first_line + 1);
        load->job = await_job(load);
        note_size(load);

        ending = load->job->piece.ending;
        if (ending == HAUL_ENDING_NONE || ending == HAUL_ENDING_INPUT)
            take_chunk(load);
        else if (load->statement->builtin)
            haul_hand_back_rest(load);
        else
            haul_input_raise(&load->input, haul_format_error(load->statement->format,
                                                             &load->intake.chunker.error));

        if (ending == HAUL_ENDING_INPUT && !load->ended)
        {
            load->ended = true;
            point_at_line(load, load->first_line + 1);
        }
    }
}

void
haul_consume_input(haul_load_state *load)
{
    ErrorContextCallback context = {error_context_stack, describe_position, load};
    haul_tally *tally = &load->statement->tally;

    error_context_stack = &context;
    if (load->reader_state != NULL)
        take_chunks(load);
    else
        haul_hand_back_rest(load);

    /* Index builds and triggers may start processes, and programs, of their own. */
    point_at_line(load, load->parser->cur_lineno);
    haul_intake_close(&load->intake);
    haul_input_close(&load->input);
    if (load->input.client != NULL && !load->input.ended && haul_targets_have_unclaimed_keys(load))
        claim_keys(load);
    haul_input_skip_rest(&load->input);
    tally->bytes = atomic_load(&load->input.bytes_read);
    pgstat_progress_update_param(PROGRESS_COPY_BYTES_PROCESSED, (int64) tally->bytes);

    /* Stock COPY names a skipped last row's column only in errors about its last batch. */
    if (load->large && (tally->rows >= HAUL_BATCH_ROWS || tally->bytes >= HAUL_BATCH_BYTES))
        forget_column(load);
    haul_targets_finish(load);
    error_context_stack = context.previous;

    if (load->skipped > 0 && !load->skipping.silent)
        ereport(NOTICE, errmsg_plural(HAUL_UNSIGNED_FORMAT
                                      " row was skipped due to data type incompatibility",
                                      HAUL_UNSIGNED_FORMAT
                                      " rows were skipped due to data type incompatibility",
                                      load->skipped, HAUL_UNSIGNED(load->skipped)));
}

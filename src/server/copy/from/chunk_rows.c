/*
 * chunk_rows.c: decides what becomes of each row of a chunk.  A row goes to the writer in a run, or
 * singly once the server has completed it, or it is handed back to the server's parser.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "server/copy/from/chunk_rows.h"
#include "server/runtime/errors.h"

/* Rows that go through the executor can be slow, so a claim may fall due after this many. */
#define ROWS_BETWEEN_CLAIM_CHECKS 64

/* The server's parser skips up to this many rows in one turn, since each takes so little time. */
#define SKIPPED_ROWS_PER_TURN 16

/* How far ahead to fetch tuples, which lie in the cache of the core that formed them. */
#define PREFETCH_DISTANCE 512

void
haul_point_at_line(haul_copy_loop *loop, uint64 line)
{
    loop->position->row = (haul_row_position){.line = line};
    loop->position->text = NULL;
}

const char *
haul_hide_column(haul_copy_loop *loop)
{
    const char *column = loop->position->column;

    loop->position->column = NULL;
    return column;
}

void
haul_loop_claim_keys(haul_copy_loop *loop)
{
    const char *column = haul_hide_column(loop);

    haul_writer_claim_keys(loop->writer);
    loop->position->column = column;
}

/* Counts a row or a run, and now and then claims the keys if that is due. */
static inline void
end_turn(haul_copy_loop *loop)
{
    if (++loop->turns % ROWS_BETWEEN_CLAIM_CHECKS == 0 && haul_writer_claim_is_due(loop->writer))
        haul_loop_claim_keys(loop);
}

/* Counts rows that ON_ERROR skips, and raises CopyFrom()'s error if the last is one too many. */
static void
count_skipped(haul_copy_loop *loop, uint32 rows)
{
    uint64 limit = loop->parser->on_error.limit;

    loop->skipped += rows;
    haul_publish_skipped((int64) loop->skipped);
    if (limit > 0 && loop->skipped > limit)
        ereport(
            ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
            errmsg("skipped more than REJECT_LIMIT (%lld) rows due to data type incompatibility",
                   (long long) limit));
}

/* ---- Handing rows back to the server's parser ---- */

static haul_step *
server_parser_step(haul_copy_loop *loop)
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

/* How many rows the parser may skip in this turn.  The error of REJECT_LIMIT must name its row. */
static uint32
most_skipped(const haul_copy_loop *loop)
{
    uint64 limit = loop->parser->on_error.limit;

    return limit > 0 ? (uint32) Min(limit - loop->skipped + 1, SKIPPED_ROWS_PER_TURN)
                     : SKIPPED_ROWS_PER_TURN;
}

/* Inserts the rows that the server's parser finds, until it has used up its input. */
static void
insert_parsed_rows(haul_copy_loop *loop)
{
    do
    {
        haul_pending_row row = {.slot = loop->executor->values_slot};
        haul_parsed parsed;
        haul_timer timer;

        /* The parser reads the rest of the input by itself, and does not say when that pauses. */
        if (haul_server_parser_reads_rest(loop->parser) &&
            (loop->input->current == NULL || !loop->input->current->piece.chunk.last))
        {
            const char *column = haul_hide_column(loop);

            haul_writer_stop_holding_keys(
                loop->writer,
                "the server's parser reads the input, and other sessions can write to the table");
            loop->position->column = column;
        }
        timer = haul_step_sample(loop->server_parser_step);
        parsed = haul_server_parser_next(loop->parser, loop->executor->row_context, &row,
                                         most_skipped(loop));
        haul_step_stop(timer);
        loop->ended = parsed.is_last;
        if (parsed.skipped == 0 && !parsed.has_row)
            return;

        server_parser_step(loop)->rows += parsed.skipped + parsed.has_row;
        loop->statement->stats.deferred_rows += parsed.skipped + parsed.has_row;
        if (parsed.skipped > 0)
            count_skipped(loop, parsed.skipped);
        if (parsed.has_row)
            haul_copy_executor_insert(loop->executor, row);
        end_turn(loop);
    } while (!loop->ended && haul_server_parser_has_input(loop->parser));
}

/* Hands one row of the chunk back.  The parser's count of lines holds for the rows after it. */
static void
hand_back_row(haul_copy_loop *loop, size_t row)
{
    const haul_tuple_chunk *formed = loop->formed;
    uint32 lines_after = formed->lines[row + 1];

    haul_server_parser_feed(loop->parser, formed->offsets[row], formed->offsets[row + 1],
                            loop->first_line + formed->lines[row]);
    insert_parsed_rows(loop);
    loop->first_line = loop->position->row.line - lines_after;
}

void
haul_hand_back_rest(haul_copy_loop *loop)
{
    haul_server_parser_feed_rest(loop->parser, loop->first_line);
    insert_parsed_rows(loop);
}

void
haul_hand_back_whole(haul_copy_loop *loop, const haul_buffer *input)
{
    loop->server_parser_step = haul_step_for(
        &loop->statement->steps, HAUL_STEP_PARSE, RelationGetRelationName(loop->plan->table),
        "server's parser", "the input is so short that this takes less time");
    haul_server_parser_feed_whole(loop->parser, input);
    insert_parsed_rows(loop);
}

void
haul_hand_back_header(haul_copy_loop *loop)
{
    const haul_chunk *chunk = loop->chunk;
    const haul_row_walk *walk = &loop->plan->core.walk;

    /* The message about a bad character may quote bytes from beyond the header. */
    if (walk->valid != NULL && walk->valid(chunk->data, chunk->offset) < chunk->offset)
    {
        haul_hand_back_rest(loop);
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
may_end_the_data(const haul_copy_loop *loop, size_t row)
{
    size_t start = loop->formed->offsets[row];

    return row + 1 == loop->formed->rows &&
           (!loop->statement->builtin || haul_copy_is_binary(loop->parser->options) ||
            memmem(loop->chunk->data + start, loop->chunk->length - start, "\\.", 2) != NULL);
}

/* Deals with a row that the format did not take.  A plug-in has no parser to hand it back to. */
static void
take_bad_row(haul_copy_loop *loop, size_t row)
{
    const haul_tuple_chunk *formed = loop->formed;

    if (!loop->chunk->last && loop->input->source.size < 0 &&
        haul_writer_has_unclaimed_keys(loop->writer) && may_end_the_data(loop, row))
        haul_loop_claim_keys(loop);

    if (loop->statement->builtin)
        hand_back_row(loop, row);
    else if (formed->error.kind == HAUL_ERROR_END_MARKER)
        loop->ended = true;
    else
    {
        haul_point_at_line(loop, loop->first_line + formed->lines[row + 1]);
        haul_raise(haul_format_error(loop->statement->format, &formed->error));
    }
}

/* Returns a row's deferred values.  Rows must be asked for in their order. */
static haul_deferred_list
deferred_values_of(haul_copy_loop *loop, size_t row)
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
 * malformed row or the end of the input follows, as may be the case after a chunk's last row.  The
 * same holds after set_null has replaced a row's last value.
 */
static bool
parser_must_skip(const haul_copy_loop *loop, size_t row)
{
    return loop->parser->on_error.is_soft && loop->statement->builtin &&
           (row + 1 == loop->formed->rows || loop->formed->flags[row + 1] == HAUL_ROW_UNPARSED);
}

/*
 * Points the position at a row of the chunk.  Returns what CopyFrom() would count toward a full
 * buffer: the length of the row's text without its line end, or nothing for binary input.
 */
static size_t
point_at_row(haul_copy_loop *loop, size_t row)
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
take_single_row(haul_copy_loop *loop, size_t number)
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
        count_skipped(loop, 1);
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
begin_defaults(haul_copy_loop *loop)
{
    if (loop->plan->row_default_count == 0 || !haul_writer_is_large(loop->writer))
        return;
    if (loop->defaults == NULL)
        loop->defaults = haul_bulk_defaults_create(loop->plan, loop->executor);
    haul_bulk_defaults_begin_chunk(loop->defaults, loop->formed, loop->input_bytes);
}

/* Makes the defaults that are due, and returns the end of the rows from `row` on that lack none. */
static size_t
fill_defaults(haul_copy_loop *loop, size_t row)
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
take_run(haul_copy_loop *loop, size_t row, size_t end, bool needs_proof)
{
    const haul_tuple_chunk *formed = loop->formed;
    haul_tuple_run tuples = {formed->tuples.data, formed->starts + row, end - row};
    bool is_textual = (loop->statement->format->flags & HAUL_FORMAT_TEXTUAL) != 0;

    haul_forget_column(loop->position);
    haul_point_at_line(loop, loop->first_line + formed->lines[end]);
    if (needs_proof)
        haul_writer_add_proved(loop->writer, row, end, loop->first_line,
                               is_textual ? haul_newline_length(loop->position->newline)
                                          : SIZE_MAX);
    else if (loop->executor->upsert != NULL)
        haul_upsert_add_run(loop->executor->upsert, tuples, loop->first_line,
                            formed->lines + row + 1);
    else
        haul_writer_add_run(loop->writer, tuples, loop->first_line, formed->lines + row + 1);
}

void
haul_take_rows(haul_copy_loop *loop)
{
    const haul_tuple_chunk *formed = loop->formed;
    bool takes_runs = loop->plan->forms_runs &&
                      (loop->executor->upsert != NULL || haul_writer_takes_runs(loop->writer));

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

/*
 * handback.c: gives what the fast path is unsure of to the server's own parser.
 *
 * The parser reads through a callback, and is given exactly the bytes of the doubtful row, with its
 * line number and newline style set as if it had read everything before.  Usually it raises an
 * error.  If it returns a row having read just those bytes, the fast path goes on.  If it asks for
 * more, the two disagree about where the row ends, and it gets all the rest of the input.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "server/load/describe.h"
#include "server/load/target.h"

/* The callback has no argument.  Loads can nest, even between two reads of one binary row. */
static haul_load_state *feeding;

void
haul_feed_enter(haul_load_state *load)
{
    load->outer = feeding;
    feeding = load;
}

void
haul_feed_leave(const haul_load_state *load)
{
    feeding = load->outer;
}

/* Makes the next part of the input the one to feed.  False once it must be read directly. */
static bool
next_part(haul_load_state *load)
{
    haul_feed *feed = &load->feed;

    while (feed->resume == load->job->piece.chunk.length)
    {
        if (load->job->piece.ending != HAUL_ENDING_NONE)
            return false;
        load->job = haul_intake_next(&load->intake, true);
        feed->resume = 0;
    }
    feed->next = load->job->piece.chunk.data + feed->resume;
    feed->left = load->job->piece.chunk.length - feed->resume;
    feed->resume += feed->left;
    return true;
}

static size_t
read_source(haul_load_state *load, char *data, size_t size)
{
    haul_chunker *chunker = &load->intake.chunker;
    haul_source *source = load->input.source;
    size_t got = 0;

    if (!chunker->source_ended)
    {
        haul_read_result result = source->read(source, data, size, true, &got, &chunker->error);

        chunker->source_ended = result != HAUL_READ_DATA;
        chunker->source_failed = result == HAUL_READ_FAILED;
    }
    if (chunker->source_failed)
        haul_input_raise(&load->input, &chunker->error);
    return chunker->source_ended ? 0 : got;
}

static int
feed_callback(void *data, int least, int most)
{
    haul_load_state *load = feeding;
    haul_feed *feed = &load->feed;
    size_t size = 0;

    if (feed->left == 0 && feed->mode == HAUL_FEED_FENCED)
        feed->mode = HAUL_FEED_ENDED;
    else if (feed->left == 0 && (feed->mode == HAUL_FEED_ROWS || feed->mode == HAUL_FEED_REST))
        feed->mode = next_part(load) ? HAUL_FEED_REST : HAUL_FEED_SOURCE;

    if (feed->left > 0)
    {
        size = Min(feed->left, (size_t) most);
        memcpy(data, feed->next, size);
        feed->next += size;
        feed->left -= size;
    }
    else if (feed->mode != HAUL_FEED_ENDED)
        size = read_source(load, data, feed->mode == HAUL_FEED_BYTES ? least : most);
    feed->total += size;

    /* The parser is about to add these to its count, and publish that. */
    if (load->parser != NULL)
        load->parser->bytes_processed = atomic_load(&load->input.bytes_read) - size;
    return (int) size;
}

/* A binary parser reads the header as it starts, before its source is open; this stands in. */
CopyFromState
haul_begin_fed_parser(haul_load_state *load)
{
    static const char empty_header[19] = "PGCOPY\n\377\r\n";
    const haul_statement *statement = load->statement;

    load->feed =
        (haul_feed){.next = empty_header, .left = sizeof(empty_header), .mode = HAUL_FEED_FENCED};
    return BeginCopyFrom(statement->pstate, load->table, load->where, NULL, false, feed_callback,
                         statement->copy->attlist, statement->server_options);
}

/* Once the input is open: turns the parser to the callback, and has it read a binary header. */
void
haul_feed_parser(haul_load_state *load)
{
    load->parser->copy_src = COPY_CALLBACK;
    load->parser->data_source_cb = feed_callback;
    load->feed = (haul_feed){.mode = HAUL_FEED_BYTES};
    if (load->parser->opts.binary)
        ReceiveCopyBinaryHeader(load->parser);
}

/* How much the parser has been given and has not used. */
static size_t
unused_bytes(CopyFromState parser)
{
    return parser->raw_buf_len -
           (parser->opts.binary ? parser->raw_buf_index : parser->input_buf_index);
}

static pg_attribute_always_inline bool
parse_row(haul_load_state *load)
{
    TupleTableSlot *slot = load->values_slot;
    MemoryContext before;
    bool found;

    CHECK_FOR_INTERRUPTS();
    if (!TTS_EMPTY(slot))
        ExecClearTuple(slot);
    ResetExprContext(load->row_context);
    before = MemoryContextSwitchTo(load->row_context->ecxt_per_tuple_memory);
    load->line_text = NULL;
    found = NextCopyFrom(load->parser, load->row_context, slot->tts_values, slot->tts_isnull);
    MemoryContextSwitchTo(before);
    return found;
}

/*
 * Before PostgreSQL 18, \. may end a row of text.  A file is read on after it, but a client's data
 * is not, and the parser does not know that it is a client's.  The marker shows as two bytes that
 * were used and are neither in the line nor its end.
 */
static bool
row_ended_the_data(const haul_load_state *load, uint64 used)
{
    CopyFromState parser = load->parser;

    return load->input.client != NULL && !parser->opts.binary && !parser->opts.csv_mode &&
           used == (uint64) parser->line_buf.len + (parser->eol_type == EOL_CRNL ? 4 : 3);
}

/* Parses and inserts rows until what was fed is used up, or the data ends. */
static void
take_rows(haul_load_state *load)
{
    CopyFromState parser = load->parser;
    haul_feed *feed = &load->feed;

    do
    {
        uint64 used_before = feed->total - unused_bytes(parser);
        bool reads_header = parser->cur_lineno == 0 && parser->opts.header_line;
        haul_timer timer;

        /* The parser reads the rest of the input by itself, and does not say when that pauses. */
        if (feed->mode != HAUL_FEED_ROWS && (load->job == NULL || !load->job->piece.chunk.last))
            haul_targets_claim_at_once(load);
        timer = haul_step_sample(load->steps.server_parser);
        load->ended = !parse_row(load);
        haul_step_stop(timer);
        if (load->ended)
            return;
        haul_server_parser_step(load)->rows++;
        load->ended = !reads_header &&
                      row_ended_the_data(load, feed->total - unused_bytes(parser) - used_before);

        load->statement->tally.deferred_rows++;
        if (haul_take_soft_error(parser))
            haul_count_skipped(load);
        else
            haul_insert_row(load, (haul_row){.slot = ExecStoreVirtualTuple(load->values_slot),
                                             .input_length = parser->line_buf.len});
    } while (!load->ended &&
             (feed->mode != HAUL_FEED_ROWS || feed->left > 0 || unused_bytes(parser) > 0));
}

/* Prepares to feed the current chunk from `start`, which follows that many of its lines. */
static void
start_feeding(haul_load_state *load, size_t start, size_t end, uint32 lines)
{
    static const EolType styles[] = {[HAUL_NEWLINE_NONE] = EOL_UNKNOWN,
                                     [HAUL_NEWLINE_LF] = EOL_NL,
                                     [HAUL_NEWLINE_CRLF] = EOL_CRNL};
    const haul_chunk *chunk = &load->job->piece.chunk;
    bool at_beginning = chunk->first && start == 0;

    load->parser->cur_lineno = at_beginning ? 0 : load->first_line + lines;
    load->parser->eol_type =
        at_beginning ? EOL_UNKNOWN : styles[load->intake.chunker.preamble.newline];
    load->feed = (haul_feed){
        .next = chunk->data + start, .left = end - start, .resume = end, .mode = HAUL_FEED_ROWS};
}

void
haul_hand_back_row(haul_load_state *load, size_t row)
{
    const haul_draft *draft = &load->job->draft;
    uint32 lines_after = draft->lines[row + 1];

    start_feeding(load, draft->offsets[row], draft->offsets[row + 1], draft->lines[row]);
    take_rows(load);
    load->first_line = load->parser->cur_lineno - lines_after;
}

/* From the start of the current chunk or, if there is none, of the input. */
void
haul_hand_back_rest(haul_load_state *load)
{
    if (load->job != NULL)
        start_feeding(load, 0, 0, 0);
    load->feed.mode = load->job != NULL ? HAUL_FEED_REST : HAUL_FEED_SOURCE;
    take_rows(load);
}

/* The parser checks the header, and then finds an end of file, which is taken back. */
void
haul_hand_back_header(haul_load_state *load)
{
    CopyFromState parser = load->parser;
    const haul_chunk *chunk = &load->job->piece.chunk;

    /* The message about a bad character may quote bytes from beyond the header. */
    if (load->plan.walk.valid != NULL &&
        load->plan.walk.valid(chunk->data, chunk->offset) < chunk->offset)
    {
        haul_hand_back_rest(load);
        return;
    }

    start_feeding(load, 0, chunk->offset, 0);
    load->feed.mode = HAUL_FEED_FENCED;
    if (parse_row(load))
        elog(ERROR, "the server's parser found a row in the header");
    load->ended = load->feed.mode != HAUL_FEED_ENDED;
    load->first_line = parser->cur_lineno - 1 - chunk->line;
    parser->raw_reached_eof = parser->input_reached_eof = false;
}

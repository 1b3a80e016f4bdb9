/*
 * server_parser.c: runs the server's COPY FROM parser on the rows that are handed back.
 *
 * The parser reads through a callback, and is given exactly the bytes of the doubtful row, with its
 * line number and newline style set as if it had read everything before.  Usually it raises an
 * error.  If it returns a row having read just those bytes, the fast path goes on.  If it asks for
 * more, the two disagree about where the row ends, and it gets all the rest of the input.
 *
 * Every use of CopyFromStateData's fields is in this file or its compat header.  Check them against
 * copyfrom.c and copyfromparse.c for each new version of the server.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "core/format/builtin.h"
#include "server/compat/copy_from.h"
#include "server/copy/from/server_parser.h"

/* How much of a line is kept for a message: enough for the server to cut it and add its dots. */
#define CONTEXT_BYTES 128

/* The parser that is being fed, as its callback has no argument.  Loads can nest in mid-row. */
static haul_server_parser *feeding;

/* The server's copy_data_source_cb. */
static int
feed_callback(void *data, int least, int most)
{
    haul_server_parser *parser = feeding;
    size_t size = Min(parser->fed_length, (size_t) most);

    if (size > 0)
    {
        memcpy(data, parser->fed, size);
        parser->fed += size;
        parser->fed_length -= size;
    }
    else if (parser->mode == HAUL_FEED_FENCED || parser->mode == HAUL_FEED_ENDED)
        parser->mode = HAUL_FEED_ENDED;
    else
    {
        if (parser->mode == HAUL_FEED_ROWS)
            parser->mode = HAUL_FEED_REST;
        size = haul_read_pipeline_read_rest(parser->input, data,
                                            parser->mode == HAUL_FEED_HEADER ? least : most);
    }
    parser->bytes_given += size;

    /* The parser is about to add these bytes to its count, and publish that. */
    if (parser->state != NULL)
        parser->state->bytes_processed = atomic_load(&parser->input->source.bytes_read) - size;
    return (int) size;
}

/* ---- Opening and closing ---- */

/* Starts a parser that has no file.  A binary one reads a header at once, so it is fed a dummy. */
static CopyFromState
begin_fed_parser(haul_server_parser *parser, Relation table, Node *where)
{
    static const char empty_header[19] = "PGCOPY\n\377\r\n";
    const haul_copy_statement *statement = parser->statement;

    parser->fed = empty_header;
    parser->fed_length = sizeof(empty_header);
    parser->mode = HAUL_FEED_FENCED;
    return BeginCopyFrom(statement->pstate, table, where, NULL, false, feed_callback,
                         statement->copy->attlist, statement->server_options);
}

/* Sends CopyInResponse.  Only plain text is announced as text, in which psql looks for \. lines. */
static void
invite_client(const haul_server_parser *parser)
{
    const haul_format *format = parser->statement->format;
    CopyFormatOptions options = parser->state->opts;
    bool binary = parser->statement->compression != HAUL_COMPRESSION_NONE ||
                  format->reader->fetch != NULL ||
                  (format->flags & (HAUL_FORMAT_TEXTUAL | HAUL_FORMAT_UTF8)) == 0;

    haul_copy_pose_as(&parser->state->opts, binary);
    ReceiveCopyBegin(parser->state);
    parser->state->opts = options;
    pgstat_progress_update_param(PROGRESS_COPY_TYPE, PROGRESS_COPY_TYPE_PIPE);
}

/* Copies what BeginCopyFrom() has prepared into the public fields. */
static void
publish_set_up(haul_server_parser *parser)
{
    CopyFromState state = parser->state;

    parser->options = &state->opts;
    parser->on_error = haul_on_error_of(&state->opts);
    parser->attnums = state->attnumlist;
    parser->input_functions = state->in_functions;
    parser->io_parameters = state->typioparams;
    parser->soft_errors = haul_parser_soft_errors(state);
    parser->defaults = haul_parser_defaults(state);
    parser->omitted = state->defmap;
    parser->omitted_count = state->num_defaults;
    parser->has_volatile_default = state->volatile_defexprs;
    parser->file_encoding = state->file_encoding;
    parser->conversion = state->need_transcoding ? state->conversion_proc : InvalidOid;
}

/* A binary parser that opened a file would start to read it, so a text one does the opening. */
void
haul_server_parser_open(haul_server_parser *parser, const haul_copy_statement *statement,
                        Relation table, Node *where, haul_read_pipeline *input)
{
    const CopyStmt *copy = statement->copy;
    bool binary = statement->format == &haul_binary_format;

    parser->statement = statement;
    parser->input = input;
    parser->outer = feeding;
    feeding = parser;

    if (binary || copy->filename == NULL)
        parser->state = parser->opener = begin_fed_parser(parser, table, where);
    if (copy->filename == NULL)
        invite_client(parser);
    else
        parser->opener =
            BeginCopyFrom(statement->pstate, table, where, copy->filename, copy->is_program, NULL,
                          copy->attlist, binary ? NIL : statement->server_options);
    if (parser->state == NULL)
        parser->state = parser->opener;
    publish_set_up(parser);

    haul_copy_source_open(&input->source,
                          copy->filename != NULL ? fileno(parser->opener->copy_file) : -1,
                          parser->opener->fe_msgbuf, statement->compression);
    parser->state->copy_src = COPY_CALLBACK;
    parser->state->data_source_cb = feed_callback;
    parser->fed_length = 0;
    parser->mode = HAUL_FEED_HEADER;
    if (binary)
        ReceiveCopyBinaryHeader(parser->state);
}

void
haul_server_parser_recode_first(haul_server_parser *parser)
{
    CopyFromState state = parser->state;

    haul_copy_source_recode(&parser->input->source, parser->file_encoding, parser->conversion,
                            parser->statement->kernel->ascii);
    state->need_transcoding = false;
    state->file_encoding = PG_SQL_ASCII;
    state->input_buf = state->raw_buf;
}

void
haul_server_parser_leave_null(haul_server_parser *parser, int place)
{
    CopyFromState state = parser->state;

    parser->omitted_count = --state->num_defaults;
    for (int i = place; i < state->num_defaults; i++)
    {
        state->defmap[i] = state->defmap[i + 1];
        if (!HAUL_DEFAULTS_GO_BY_ATTRIBUTE)
            state->defexprs[i] = state->defexprs[i + 1];
    }
}

/* CopyFrom() makes its checks of FREEZE before it reads a row. */
void
haul_server_parser_refuse_freeze(haul_server_parser *parser)
{
    CopyFrom(parser->state);
    elog(ERROR, "COPY FREEZE was expected to be refused");
}

uint64
haul_server_parser_nulled_rows(const haul_server_parser *parser)
{
    return parser->nulled_rows + haul_parser_nulled_rows(parser->state);
}

void
haul_server_parser_leave(const haul_server_parser *parser)
{
    feeding = parser->outer;
}

void
haul_server_parser_close(haul_server_parser *parser)
{
    /* ClosePipeFromProgram() lets a program die of SIGPIPE if its output was not all wanted. */
    parser->opener->raw_reached_eof = parser->input->source.ended;
    if (parser->opener != parser->state)
        EndCopyFrom(parser->opener);
    EndCopyFrom(parser->state);
}

/* ---- The context of errors ---- */

/* The length of the position's text without its line end.  In text, a last LF may be escaped. */
static size_t
length_without_newline(const haul_server_parser *parser)
{
    const haul_copy_position *position = &parser->position;
    size_t length = position->text_length;
    size_t backslashes = 0;

    if (length == 0 || position->text[length - 1] != '\n')
        return length;
    while (backslashes < length - 1 && position->text[length - 2 - backslashes] == '\\')
        backslashes++;
    if (parser->statement->builtin && !haul_copy_is_csv(parser->options) && backslashes % 2 == 1)
        return length;
    return length - Min(haul_newline_length(position->newline), length);
}

/* The server's callback words the context, from a copy of its state that shows our position. */
void
haul_server_parser_error_context(void *argument)
{
    const haul_server_parser *parser = argument;
    const haul_copy_position *position = &parser->position;
    CopyFromStateData shown = *parser->state;
    char text[CONTEXT_BYTES + 1] = {0};

    if (!parser->is_parsing)
    {
        shown.cur_lineno = position->row.line;
        shown.line_buf_valid = position->row.has_text;
        shown.cur_attname = position->row.line >= position->nulled_line ? position->column : NULL;
        shown.cur_attval = position->value;
        haul_parser_name_only_table(&shown, position->row.line_unknown);

        /* The callback names a column without a value only for binary input. */
        if (shown.cur_attname != NULL)
            haul_copy_pose_as(&shown.opts, /* binary = */ position->value_unknown);
        if (position->row.has_text && position->text != NULL)
            shown.line_buf.data =
                memcpy(text, position->text, Min(length_without_newline(parser), CONTEXT_BYTES));
    }
    CopyFromErrorCallback(&shown);
}

/* ---- Parsing ---- */

void
haul_server_parser_feed(haul_server_parser *parser, size_t start, size_t end, uint64 lines_before)
{
    static const EolType styles[] = {[HAUL_NEWLINE_NONE] = EOL_UNKNOWN,
                                     [HAUL_NEWLINE_LF] = EOL_NL,
                                     [HAUL_NEWLINE_CRLF] = EOL_CRNL};
    const haul_chunk *chunk = &parser->input->current->piece.chunk;
    bool at_beginning = chunk->first && start == 0;

    parser->position.row.line = at_beginning ? 0 : lines_before;
    parser->state->eol_type = at_beginning ? EOL_UNKNOWN : styles[parser->position.newline];
    parser->fed = chunk->data + start;
    parser->fed_length = end - start;
    parser->mode = HAUL_FEED_ROWS;
    parser->input->rest_starts_at = end;
    haul_parser_allow_reading_ahead(parser->state, false);
}

void
haul_server_parser_feed_rest(haul_server_parser *parser, uint64 lines_before)
{
    if (parser->input->current != NULL)
        haul_server_parser_feed(parser, 0, 0, lines_before);
    parser->mode = HAUL_FEED_REST;
    haul_parser_allow_reading_ahead(parser->state, true);
}

void
haul_server_parser_feed_whole(haul_server_parser *parser, const haul_buffer *input)
{
    parser->fed = input->data;
    parser->fed_length = input->length;
    parser->mode = HAUL_FEED_REST;
}

/* How many of the bytes that the parser has been given it has used. */
static uint64
bytes_used(const haul_server_parser *parser)
{
    CopyFromState state = parser->state;

    return parser->bytes_given - state->raw_buf_len +
           (haul_copy_is_binary(&state->opts) ? state->raw_buf_index : state->input_buf_index);
}

bool
haul_server_parser_has_input(const haul_server_parser *parser)
{
    return haul_server_parser_reads_rest(parser) || parser->fed_length > 0 ||
           bytes_used(parser) < parser->bytes_given;
}

/* Hands the position to the parser, for calls of NextCopyFrom().  Returns the caller's memory. */
static inline MemoryContext
enter_parser(haul_server_parser *parser, ExprContext *context, TupleTableSlot *slot)
{
    const haul_copy_position *position = &parser->position;
    CopyFromState state = parser->state;

    CHECK_FOR_INTERRUPTS();
    if (!TTS_EMPTY(slot))
        ExecClearTuple(slot);
    state->cur_lineno = position->row.line;
    state->line_buf_valid = position->row.has_text;
    state->cur_attname = position->column;
    state->cur_attval = position->value;
    parser->is_parsing = true;
    return MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
}

/*
 * Takes the position back.  After a row that it has skipped, the parser goes on naming that row's
 * column, and so does the position.
 */
static inline void
return_from_parser(haul_server_parser *parser, MemoryContext caller)
{
    haul_copy_position *position = &parser->position;
    CopyFromState state = parser->state;

    MemoryContextSwitchTo(caller);
    parser->is_parsing = false;
    position->row.line = state->cur_lineno;
    position->row.has_text = state->line_buf_valid;
    position->text = NULL;
    position->column = state->cur_attname;
    position->value = state->cur_attval;
    position->value_unknown = haul_copy_is_binary(&state->opts);
    if (parser->on_error.sets_null && position->column != NULL)
        position->nulled_line = position->row.line;
}

/*
 * Whether the row just parsed, which took `used` bytes, ended a client's text.  Before PostgreSQL
 * 18, \. may end a row of text.  A file is read on after that, but a client's data is not, and the
 * parser does not know that it has a client.  The marker shows as two bytes that were used and are
 * neither in the line nor in its line end.
 */
static bool
row_ended_the_data(CopyFromState state, uint64 used)
{
    return used == (uint64) state->line_buf.len + 2 + (state->eol_type == EOL_CRNL ? 2 : 1);
}

/* Parses one more row into the arrays of the slot, once the parser has the position. */
static inline void
parse_row(haul_server_parser *parser, ExprContext *context, TupleTableSlot *slot,
          haul_parsed *parsed)
{
    CopyFromState state = parser->state;
    bool is_clients_text = parser->input->source.client != NULL &&
                           !haul_copy_is_binary(&state->opts) && !haul_copy_is_csv(&state->opts) &&
                           !(state->cur_lineno == 0 && state->opts.header_line);
    uint64 used_before = is_clients_text ? bytes_used(parser) : 0;

    ResetExprContext(context);
    parsed->is_last = !NextCopyFrom(state, context, slot->tts_values, slot->tts_isnull);
    if (parsed->is_last)
        return;
    parsed->is_last =
        is_clients_text && row_ended_the_data(state, bytes_used(parser) - used_before);
    if (haul_take_soft_error(parser->soft_errors))
        parsed->skipped++;
    else
        parsed->has_row = true;
}

/* The loop stays among the rows that were fed, so that no count is held while a sender pauses. */
haul_parsed
haul_server_parser_next(haul_server_parser *parser, ExprContext *context, haul_pending_row *row,
                        uint32 most_skipped)
{
    MemoryContext caller = enter_parser(parser, context, row->slot);
    haul_parsed parsed = {0};

    do
        parse_row(parser, context, row->slot, &parsed);
    while (!parsed.has_row && !parsed.is_last && parsed.skipped < most_skipped &&
           !haul_server_parser_reads_rest(parser) && haul_server_parser_has_input(parser));
    return_from_parser(parser, caller);

    if (parsed.has_row)
    {
        ExecStoreVirtualTuple(row->slot);
        row->input_bytes = parser->state->line_buf.len;
    }
    return parsed;
}

/* The parser reads on after a header, so it is given an end of file, which is then taken back. */
bool
haul_server_parser_check_header(haul_server_parser *parser, ExprContext *context,
                                TupleTableSlot *slot)
{
    MemoryContext caller = enter_parser(parser, context, slot);

    parser->mode = HAUL_FEED_FENCED;
    if (NextCopyFrom(parser->state, context, slot->tts_values, slot->tts_isnull))
        elog(ERROR, "the server's parser found a row in the header");
    return_from_parser(parser, caller);
    parser->state->raw_reached_eof = parser->state->input_reached_eof = false;
    return parser->mode == HAUL_FEED_ENDED;
}

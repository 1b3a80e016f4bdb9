/*
 * server_parser.h: the server's own COPY FROM parser, fed with the bytes that pg_haul chooses.
 *
 * This is the only module that sees the parser's private state.  It offers what BeginCopyFrom() has
 * worked out as plain data, parses the rows that are handed back, and words the context of errors.
 */
#ifndef HAUL_SERVER_COPY_FROM_SERVER_PARSER_H
#define HAUL_SERVER_COPY_FROM_SERVER_PARSER_H

#include "server/compat/copy.h"
#include "server/copy/from/read_pipeline.h"
#include "server/copy/statement.h"
#include "server/writer/context.h"

/*
 * The place in the input that an error's context names.  Code that works on a row or a value sets
 * this before it calls anything that can raise an error.
 *
 * When ON_ERROR set_null has replaced a row's last value, the server goes on naming that column.
 * Errors about the rows before nulled_line do not, since it has nothing to do with them.
 */
typedef struct haul_copy_position
{
    haul_row_position row;
    const char *text;     /* of the row; NULL if the server's parser has read the row itself */
    size_t text_length;   /* with the line end */
    haul_newline newline; /* the input's line end */
    const char *column;   /* the name of the column whose value is being made, or NULL */
    const char *value;    /* that value's text, or NULL for a NULL */
    bool value_unknown;   /* the value has no text that could be shown */
    uint64 nulled_line;   /* the last on which ON_ERROR has replaced a value; see below */
} haul_copy_position;

/* Takes the column and the value out of the context of later errors. */
static inline void
haul_forget_column(haul_copy_position *position)
{
    position->column = position->value = NULL;
}

static inline size_t
haul_newline_length(haul_newline newline)
{
    return newline == HAUL_NEWLINE_CRLF ? 2 : 1;
}

/* What the parser gets when it has used up the bytes that it was fed. */
typedef enum haul_feed_mode
{
    HAUL_FEED_ROWS,   /* nothing is expected; a request turns this into HAUL_FEED_REST */
    HAUL_FEED_REST,   /* all the rest of the input */
    HAUL_FEED_HEADER, /* the input, but only as many bytes as the parser insists on */
    HAUL_FEED_FENCED, /* an end of file, after which the mode is HAUL_FEED_ENDED */
    HAUL_FEED_ENDED
} haul_feed_mode;

/* It starts zeroed. */
typedef struct haul_server_parser
{
    const haul_copy_statement *statement;

    /* What BeginCopyFrom() has prepared.  The arrays but `omitted` are indexed by attribute. */
    const CopyFormatOptions *options;
    haul_on_error on_error;
    List *attnums;             /* the input's columns */
    FmgrInfo *input_functions; /* for binary input, the receive functions */
    Oid *io_parameters;
    Node *soft_errors;    /* the input functions' ErrorSaveContext, under ON_ERROR */
    ExprState **defaults; /* see haul_parser_defaults() */
    const int *omitted;   /* the attributes that the input lacks, and that have a default */
    int omitted_count;
    bool has_volatile_default; /* other than nextval() */
    int file_encoding;
    Oid conversion; /* from that encoding; InvalidOid if none is needed */

    haul_copy_position position;
    uint64 nulled_rows; /* in which set_null has replaced a value, other than by the parser */

    /* The rest is private. */
    haul_read_pipeline *input;
    CopyFromState state;
    CopyFromState opener; /* of the file or program: `state`, unless that is binary */
    bool is_parsing;      /* `state` knows the position better than `position` does */
    const char *fed;      /* what is left of the bytes that were fed */
    size_t fed_length;
    haul_feed_mode mode;
    uint64 bytes_given;               /* in all */
    struct haul_server_parser *outer; /* of the load within which this one runs, or NULL */
} haul_server_parser;

/* What one call of haul_server_parser_next() has read. */
typedef struct haul_parsed
{
    uint32 skipped; /* rows with a value that ON_ERROR skips */
    bool has_row;   /* a good row followed those */
    bool is_last;   /* the data has ended */
} haul_parsed;

/*
 * Checks the options, opens input->source, and reads a binary header.  haul_server_parser_leave()
 * must follow, even if this raises an error.
 */
void haul_server_parser_open(haul_server_parser *parser, const haul_copy_statement *statement,
                             Relation table, Node *where, haul_read_pipeline *input);

/* Makes the source convert the input's encoding, which the parser then leaves alone. */
void haul_server_parser_recode_first(haul_server_parser *parser);

/* Takes the attribute at that place out of `omitted`, so that rows get a NULL for its default. */
void haul_server_parser_leave_null(haul_server_parser *parser, int place);

/* Has CopyFrom() raise its error about a FREEZE that is not allowed. */
__attribute__((noreturn)) void haul_server_parser_refuse_freeze(haul_server_parser *parser);

/* An ErrorContextCallback's function, whose argument is the parser. */
void haul_server_parser_error_context(void *argument);

/*
 * Gives the parser the current chunk's bytes from `start` to `end`, which follow `lines_before` of
 * the input's lines.  If it asks for more, it gets all that follows them, and the chunk is
 * released.
 */
void haul_server_parser_feed(haul_server_parser *parser, size_t start, size_t end,
                             uint64 lines_before);

/* Gives the parser all the input from the start of the current chunk, if there is one. */
void haul_server_parser_feed_rest(haul_server_parser *parser, uint64 lines_before);

/* Gives the parser an input that has been read to its end already, in place of any chunk. */
void haul_server_parser_feed_whole(haul_server_parser *parser, const haul_buffer *input);

/* Whether the parser has gone beyond the rows that it was fed, and so will read to the end. */
static inline bool
haul_server_parser_reads_rest(const haul_server_parser *parser)
{
    return parser->mode != HAUL_FEED_ROWS;
}

/* Whether haul_server_parser_next() has anything left to parse. */
bool haul_server_parser_has_input(const haul_server_parser *parser);

/*
 * Parses a row into row->slot, which is virtual, and moves the position to it.  The values are in
 * the per-tuple memory of `context`.  This may pass over up to `most_skipped` rows under ON_ERROR,
 * and returns at the last of those if it gets that far.
 */
haul_parsed haul_server_parser_next(haul_server_parser *parser, ExprContext *context,
                                    haul_pending_row *row, uint32 most_skipped);

/* Checks the header, which is all that was fed.  Returns false if the data ends with it. */
bool haul_server_parser_check_header(haul_server_parser *parser, ExprContext *context,
                                     TupleTableSlot *slot);

/* The number of all the rows in which ON_ERROR set_null has replaced a value. */
uint64 haul_server_parser_nulled_rows(const haul_server_parser *parser);

/* Stops feeding the parser.  Raises nothing. */
void haul_server_parser_leave(const haul_server_parser *parser);

/* Closes the file, or waits for the program and checks how it ended. */
void haul_server_parser_close(haul_server_parser *parser);

#endif

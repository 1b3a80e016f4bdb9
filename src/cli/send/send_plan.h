/*
 * send_plan.h: how the rows of one input are converted, and the COPY statements that take them.
 */
#ifndef HAUL_SEND_SEND_PLAN_H
#define HAUL_SEND_SEND_PLAN_H

#include "cli/send/send.h"
#include "core/value/value.h"

/*
 * The values of haul_copy_column.field for the columns that a haul_copy_target adds to the input's.
 * These hold the row's position in the load, a string with '1' for each column that the row lacks
 * and '-' for the others, and the row's bytes for the file of rejects.
 */
enum
{
    HAUL_FIELD_POSITION = -1,
    HAUL_FIELD_ABSENT = -2,
    HAUL_FIELD_ORIGINAL = -3
};

/* What a column's cells need in order to travel in binary. */
typedef enum haul_conversion
{
    HAUL_CONVERT_NOTHING, /* they are in binary form already */
    HAUL_CONVERT_CHECK,   /* the type's binary form is its text, which may be too long or invalid */
    HAUL_CONVERT_VALUE,   /* they are parsed, and printed in binary */
    HAUL_CONVERT_IMPOSSIBLE
} haul_conversion;

/* One column of the COPY statement. */
typedef struct haul_copy_column
{
    int field;             /* of the input, or one of the negative numbers above */
    haul_column described; /* with the form of its cells as the reader gives them */
    const char *sql_name;
    haul_conversion conversion;
    bool is_prechecked; /* the server is asked beforehand about values that do not convert */
    haul_codec codec;   /* reads text as the server would */
    haul_codec printer; /* makes text of other forms, and leaves checking ranges to the server */
    haul_codec element; /* the printer's, for an array */
} haul_copy_column;

/* One of the core's writers, opened for the COPY's columns. */
typedef struct haul_plan_writer
{
    const haul_writer *routine;
    haul_setup setup;
    void *state;
} haul_plan_writer;

/* Once a plan is made only its atomic fields change, so any thread may use it. */
typedef struct haul_send_plan
{
    const haul_send_settings *settings;
    haul_row_reader *reader;
    const haul_origin *origin;
    bool may_default;    /* a cell may ask for its column's default */
    bool rejects_as_csv; /* rejects are saved, and the rows have no bytes of their own */

    haul_copy_column *columns;
    size_t column_count;
    size_t input_column_count; /* the columns that come from fields, which are the first */

    haul_copy_column *saved; /* the fields that rejects_as_csv writes */
    size_t saved_count;

    haul_wire wire;     /* the best one */
    haul_wire fallback; /* for a chunk that cannot have that; text is the last resort */

    /*
     * Changing the wire starts a new statement, so once a chunk has needed the fallback, the next
     * few take it too.  fallback_chunks is the length of the latest such run, and fallback_until is
     * the number of the first chunk that tries the best wire again.
     */
    _Atomic uint64_t fallback_chunks, fallback_until;

    char *copy_sql[HAUL_WIRE_COUNT];
    const char *verbatim_header; /* a line that goes before verbatim rows, or "" */
    bool verbatim_is_binary;

    /*
     * The text that asks for a column's default on the text wire.  From PostgreSQL 16 on, it is
     * COPY's DEFAULT option (server_takes_marker).  For older servers, copy_stream.c leaves the
     * column out.
     */
    char default_marker[32 + HAUL_PADDING];
    bool server_takes_marker;

    haul_value_settings reading, printing; /* for the columns' codecs */

    /* A writer for each wire.  Verbatim rows need none, so theirs writes CSV for rejects_as_csv. */
    haul_plan_writer writers[HAUL_WIRE_COUNT];
} haul_send_plan;

/*
 * Completes a plan that has only its settings, reader and origin.  The reader must have given its
 * first chunk, which settles the columns' forms and the line ends.  No statement is run on the
 * connection, which only supplies settings and quotes literals.
 */
void haul_send_plan_make(haul_send_plan *plan, PGconn *connection);

/* Frees what a plan holds, even one that is not complete. */
void haul_send_plan_free(haul_send_plan *plan);

/* The COPY statement for a wire, without the columns flagged in left_out (if any); from malloc. */
char *haul_copy_sql(const haul_send_plan *plan, PGconn *connection, haul_wire wire,
                    const bool *left_out);

#endif

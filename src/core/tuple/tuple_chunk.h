/*
 * tuple_chunk.h: all that a load can do to a chunk without the server: parse it, convert its
 * values, and form tuples.
 *
 * Every row that parses becomes a tuple.  A value that needs the server is deferred: the tuple has
 * a NULL in its place, a record says what belongs there, and the row is flagged.  The main thread
 * then stores runs of unflagged rows as they are, and looks only at the flagged ones.
 *
 * For unflagged rows, this does the work of the server's NextCopyFrom() and heap_form_tuple(). Once
 * the plan has checks, it also tests constraints and finds partitions (expression/row_checks.h).
 */
#ifndef HAUL_TUPLE_TUPLE_CHUNK_H
#define HAUL_TUPLE_TUPLE_CHUNK_H

#include <stdatomic.h>

#include "core/expression/row_checks.h"
#include "core/tuple/tuple.h"
#include "core/read/rows.h"
#include "core/value/value.h"

/* One column of the input. */
typedef struct haul_tuple_chunk_column
{
    haul_codec codec;
    size_t attribute; /* its place in the layout */
    bool not_null;    /* a NULL flags its row, so that the server can refuse it */
    bool checked;     /* a domain with constraints, which every value must be tested against */
} haul_tuple_chunk_column;

/* What all chunks and threads of a load have in common. */
typedef struct haul_tuple_chunk_plan
{
    haul_row_walk walk; /* all but its chunk */
    const haul_setup *setup;
    const haul_value_settings *settings;
    const haul_tuple_chunk_column *columns; /* one for each of the setup's */
    haul_layout layout;
    size_t longest_tuple;    /* the longest that needs no toasting; longer ones are flagged */
    bool goes_past_bad_rows; /* otherwise a bad row extends to the end of its chunk */
    bool discards;           /* nobody will look at a tuple whose row is not flagged */

    /*
     * While this is set, chunks are not parsed: each becomes one bad row, for the server's parser.
     * The main thread sets it when it would redo most of the work anyway.
     */
    atomic_bool leaves_chunks_whole;

    /* NULL until the main thread sets it, which it does once at most.  No other member changes. */
    _Atomic(const haul_row_checks *) checks;
} haul_tuple_chunk_plan;

/* What the server has to do for a deferred value. */
typedef enum haul_deferred_kind
{
    HAUL_DEFERRED_CONVERT, /* convert a value, which is in the column's form */
    HAUL_DEFERRED_CHECK,   /* check a domain on the value as read; the tuple has it converted */
    HAUL_DEFERRED_DEFAULT, /* evaluate the column's default */
    HAUL_DEFERRED_LONG     /* insert a converted varlena that is too long for a packed tuple */
} haul_deferred_kind;

/* One deferred value.  A chunk's are in order of row, then column. */
typedef struct haul_deferred_value
{
    uint32_t row;
    uint16_t column;
    uint8_t kind; /* a haul_deferred_kind */
    bool is_null;

    /*
     * The cell's length, and where in deferred_text a copy of its data is.  Text is NUL-terminated,
     * and a long value is aligned and follows four bytes of room for its header.
     */
    uint32_t length;
    uint32_t text;
} haul_deferred_value;

/* A deferred value's text that is shorter than this is cheap to record: two vectors copy it. */
#define HAUL_SHORT_DEFERRED_TEXT 32

/* A row's flag is 0 or one of these. */
#define HAUL_ROW_NEEDS_SERVER 1 /* for a deferred value, a forbidden NULL, a doubt, or toasting */
#define HAUL_ROW_UNPARSED 2     /* the format refused the row, which has no tuple */

/* The tuples of one chunk.  A zeroed one is ready for use, and keeps its memory for the next. */
typedef struct haul_tuple_chunk
{
    size_t rows; /* bad ones included */
    size_t bad_rows;
    size_t flagged;      /* 0 if no row is flagged; a row may count twice */
    uint32_t line_count; /* of the whole chunk */
    haul_buffer tuples;  /* packed */

    /* Row i lies between entries i and i + 1 of each of these. */
    uint32_t *starts;     /* bytes of tuples */
    uint32_t *offsets;    /* bytes of the chunk */
    uint32_t *lines;      /* lines of the chunk */
    uint8_t *flags;       /* one for each row */
    uint32_t *partitions; /* likewise: what haul_judge_rows() has found, if that has run */
    size_t capacity;      /* of those five arrays */

    const haul_row_checks *checks; /* those that the rows have been through, or NULL */

    haul_buffer deferred_values; /* an array of haul_deferred_value */
    haul_buffer deferred_text;   /* their data */

    int64_t parsing_nanoseconds;
    int64_t converting_nanoseconds; /* and forming the tuples, and testing domains */
    int64_t checking_nanoseconds;

    bool out_of_memory; /* if set, nothing else here is valid */
    haul_error error;   /* of the last bad row */
} haul_tuple_chunk;

/* One thread's working memory. */
typedef struct haul_tuple_chunk_worker haul_tuple_chunk_worker;

/*
 * Replaces the result's contents with the chunk's rows.  Any thread.  *worker is NULL at first, and
 * is created here.  The caller must check result->out_of_memory.  The result does not point into
 * the chunk.
 */
void haul_tuple_chunk_build(const haul_tuple_chunk_plan *plan, haul_tuple_chunk_worker **worker,
                            const haul_chunk *chunk, haul_tuple_chunk *result);

/* The memory that the contents take. */
haul_inline size_t
haul_tuple_chunk_bytes(const haul_tuple_chunk *result)
{
    return result->tuples.length + result->deferred_values.length + result->deferred_text.length;
}

/* Empties the result, and frees each buffer that an unusual chunk has grown past `keep` bytes. */
void haul_tuple_chunk_reset(haul_tuple_chunk *result, size_t keep);

void haul_tuple_chunk_free(haul_tuple_chunk *result);
void haul_tuple_chunk_worker_free(haul_tuple_chunk_worker *worker);

#endif

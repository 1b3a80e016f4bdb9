/*
 * encoded_chunk.h: a chunk of input, where its rows lie, and the same rows as they go to the
 * server.
 *
 * One thread has a chunk at a time.  Chunks are passed on by swapping them for spent ones.  A spent
 * chunk's rows are no longer needed, but its memory is used again, because fresh pages cost more
 * than encoding does.
 */
#ifndef HAUL_SEND_ENCODED_CHUNK_H
#define HAUL_SEND_ENCODED_CHUNK_H

#include "cli/common/arena.h"
#include "cli/send/send_plan.h"

typedef enum haul_span_state
{
    HAUL_SPAN_GOOD,
    HAUL_SPAN_BLANK,
    HAUL_SPAN_BAD /* and up: HAUL_SPAN_BAD + n has entry n of the chunk's row_errors */
} haul_span_state;

/*
 * Where a row ends, and its state.  A row starts where the one before it ends.  rows[-1] exists,
 * and gives the start of the first row.
 */
typedef struct haul_row_span
{
    uint32_t end;      /* in the chunk's `original` */
    uint32_t wire_end; /* in the chunk's `sent` */
    uint32_t line;     /* how many lines of the chunk have ended */
    uint32_t state;    /* a haul_span_state */
    uint32_t blanks;   /* blank lines that were left out at its end */
} haul_row_span;

/* A value that did not convert here, and so is likely to be refused; see precheck.h. */
typedef struct haul_unconverted_value
{
    uint32_t row;
    uint32_t column; /* of the COPY */
    const char *text;
} haul_unconverted_value;

/* Zeroed, a chunk is spent and ready for use. */
typedef struct haul_encoded_chunk
{
    haul_piece piece;      /* as the reader gave it */
    haul_send_plan *plan;  /* of its input */
    uint64_t number;       /* within the load */
    uint64_t lines_before; /* in the input; known once the earlier chunks are encoded */
    size_t from, to;       /* the rows that are to be sent now */

    /* The fields below are set by haul_encode_chunk(). */
    haul_wire wire;
    const char *original; /* the rows as the reader gave them, or else in `csv` */
    const char *sent;     /* the rows in the wire's form; only the good ones are fit to send */
    haul_row_span *rows;  /* in span_memory */
    size_t row_count;
    uint32_t lines;
    bool has_defaults; /* `sent` holds the plan's default_marker */
    bool lacks_values; /* `sent` has NULLs in place of the unconverted values */
    haul_error error;  /* what fails the load after these rows, if its kind is set */

    haul_buffer span_memory, encoded, csv;
    haul_buffer row_errors; /* an array of haul_row_error */
    haul_arena strings;     /* the texts of row_errors and of the unconverted values */

    /*
     * Arrays of haul_unconverted_value.  The first is prechecked before the rows are sent.  The
     * second has the values of columns where so many failed that their notation is probably just
     * unknown here, and is prechecked only once the server has refused a value.
     */
    haul_buffer precheck_now, precheck_later;
} haul_encoded_chunk;

/* Drops what encoding has set, except row_errors and strings, to encode for that wire. */
void haul_encoded_chunk_reset(haul_encoded_chunk *chunk, haul_wire wire);

/* The memory that a chunk holds. */
size_t haul_encoded_chunk_bytes(const haul_encoded_chunk *chunk);
void haul_encoded_chunk_free(haul_encoded_chunk *chunk);

/* Marks a row as bad.  The error's strings must last as long as the chunk's `strings`. */
void haul_encoded_chunk_mark_bad(haul_encoded_chunk *chunk, size_t row, haul_row_error why);

/* The first row that begins on or after that line of the input; row_count if there is none. */
size_t haul_encoded_chunk_row_at(const haul_encoded_chunk *chunk, uint64_t line);

/* The line of the input on which a row begins.  For row_count, the line after the last row. */
static inline uint64_t
haul_encoded_chunk_line(const haul_encoded_chunk *chunk, size_t row)
{
    return chunk->lines_before + (chunk->rows + row)[-1].line + 1;
}

/* The value of haul_copy_target's position column, for a row after that many lines of a chunk. */
static inline int64_t
haul_position_value(uint64_t chunk_number, uint32_t lines_before_row)
{
    return (int64_t) (chunk_number << 32 | lines_before_row);
}

static inline void
haul_encoded_chunk_swap(haul_encoded_chunk *one, haul_encoded_chunk *other)
{
    haul_encoded_chunk kept = *one;

    *one = *other;
    *other = kept;
}

#endif

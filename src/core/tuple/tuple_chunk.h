/*
 * tuple_chunk.h: all that a load can do to a chunk without the server: parse, convert, and form
 * tuples.
 *
 * Every row becomes a tuple.  Where a value needs the server, the tuple has a NULL and a gap says
 * what belongs there.  The main thread then only has to look at the rows that are flagged.
 */
#ifndef HAUL_TUPLE_TUPLE_CHUNK_H
#define HAUL_TUPLE_TUPLE_CHUNK_H

#include <stdatomic.h>

#include "core/tuple/tuple.h"
#include "core/read/rows.h"
#include "core/value/value.h"

typedef struct haul_draft_column
{
    haul_codec codec;
    size_t attribute;
    bool not_null;
    bool checked; /* a domain with constraints, which the server must apply to every value */
} haul_draft_column;

/* The same for every chunk and thread of a load. */
typedef struct haul_draft_plan
{
    haul_row_walk walk; /* but for its chunk */
    const haul_setup *setup;
    const haul_draft_column *columns;
    haul_layout layout;
    size_t longest_tuple; /* that needs no toasting */
    bool goes_past_bad_rows;
    bool discards; /* nobody will look at a tuple whose row is not flagged */

    /* The one member that changes during a load.  While it is set, a chunk is a single bad row. */
    atomic_bool futile;
} haul_draft_plan;

typedef enum haul_gap_kind
{
    HAUL_GAP_CONVERT, /* a value in the column's form */
    HAUL_GAP_CHECK,   /* the same, or NULL, for the record: the tuple has the converted value */
    HAUL_GAP_DEFAULT,
    HAUL_GAP_LONG /* a stored varlena's payload */
} haul_gap_kind;

/* Gaps are in order of row, then column. */
typedef struct haul_gap
{
    uint32_t row;
    uint16_t column;
    uint8_t kind;
    bool is_null;

    /*
     * The cell's length, and where in gap_text a copy of its data is.  Text is NUL-terminated, and
     * a long value is aligned and follows four bytes of room for its header.
     */
    uint32_t length;
    uint32_t text;
} haul_gap;

#define HAUL_ROW_NEEDS_SERVER 1 /* it has gaps, a forbidden NULL, or is long enough to toast */
#define HAUL_ROW_BAD 2          /* the format did not take it, and it has no tuple */

/* A zeroed draft is ready for use, and keeps its memory from chunk to chunk. */
typedef struct haul_draft
{
    size_t rows;
    size_t bad_rows;
    size_t flagged;      /* 0 if no row is */
    uint32_t line_count; /* of the whole chunk */
    haul_buffer tuples;

    /* Row i lies between entries i and i + 1 of each of these. */
    uint32_t *starts;  /* in tuples */
    uint32_t *offsets; /* in the chunk */
    uint32_t *lines;   /* passed in the chunk */
    uint8_t *flags;
    size_t capacity;

    haul_buffer gaps;
    haul_buffer gap_text;

    int64_t parsing_nanoseconds;
    int64_t converting_nanoseconds; /* and forming the tuples */

    bool out_of_memory; /* and nothing else here is valid */
    haul_error error;   /* of the last bad row */
} haul_draft;

/* One thread's working memory, made on first use. */
typedef struct haul_drafter haul_drafter;

void haul_draft_chunk(const haul_draft_plan *plan, haul_drafter **drafter, const haul_chunk *chunk,
                      haul_draft *draft);

/* The memory that the draft's contents take. */
haul_inline size_t
haul_draft_bytes(const haul_draft *draft)
{
    return draft->tuples.length + draft->gaps.length + draft->gap_text.length;
}

/* Empties the draft, and frees each buffer that an unusual chunk has grown past `keep` bytes. */
void haul_draft_reset(haul_draft *draft, size_t keep);

void haul_draft_free(haul_draft *draft);
void haul_drafter_free(haul_drafter *drafter);

#endif

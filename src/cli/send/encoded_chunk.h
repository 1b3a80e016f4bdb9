/*
 * encoded_chunk.h: a chunk of input, its rows, and the same rows as they go to the server.
 */
#ifndef HAUL_SEND_ENCODED_CHUNK_H
#define HAUL_SEND_ENCODED_CHUNK_H

#include "cli/send/send_plan.h"
#include "core/read/chunker.h"

typedef enum haul_row_state
{
    HAUL_ROW_GOOD,
    HAUL_ROW_BLANK,
    HAUL_ROW_BAD /* and up: HAUL_ROW_BAD + n has the parcel's flaw n */
} haul_row_state;

/* Each row starts where the one before it ends, and rows[-1] is where the first one starts. */
typedef struct haul_row
{
    uint32_t end;      /* in haul_parcel.saved */
    uint32_t wire_end; /* in haul_parcel.sent */
    uint32_t line;     /* lines passed in the chunk */
    uint32_t state;
    uint32_t blanks; /* blank lines that were left out at its end */
} haul_row;

/* Why a row is bad.  The strings are offsets in haul_parcel.words. */
typedef struct haul_flaw
{
    const char *column;
    size_t message;
    char state[6]; /* or empty */
} haul_flaw;

/* A value that did not convert, and so is likely to be refused. */
typedef struct haul_doubt
{
    uint32_t row;
    uint32_t strand;
    size_t value;
} haul_doubt;

typedef struct haul_parcel
{
    haul_piece piece;
    uint64_t number;       /* within the load */
    uint64_t lines_before; /* in the file; known once the earlier parcels are packed */
    size_t from, to;       /* the rows that are being dealt */

    /* The rest is set by haul_parcel_pack(). */
    haul_wire wire;
    const char *saved; /* the rows as they were written */
    const char *sent;  /* and in the wire's form; only the good ones are fit to send */
    haul_row *rows;
    size_t row_count;
    uint32_t lines;
    bool has_defaults; /* sent holds the feed's default_marker */
    bool has_holes;    /* doubtful values are missing from sent */
    haul_error error;  /* what ends the load after these rows, if its kind is set */

    haul_buffer row_memory, encoded, spelled, flaws, doubts, words;

    /* Doubts so many that their values are probably just spelled in a way that is unknown here. */
    haul_buffer faint_doubts;
} haul_parcel;

/* One thread's working memory for one feed.  Zeroed, it is ready for use. */
typedef struct haul_packer
{
    haul_batch *fields, *strands, *spare;
    haul_buffer restored;
} haul_packer;

void haul_packer_free(haul_packer *packer);

/* Finds the rows of the piece, and puts them in the best wire form that they allow. */
void haul_parcel_pack(haul_parcel *parcel, haul_feed *feed, haul_packer *packer);

/* Packs it again with no holes.  Rows that were marked bad stay so. */
void haul_parcel_repack(haul_parcel *parcel, haul_feed *feed, haul_packer *packer);

/* The memory that it holds. */
size_t haul_parcel_bytes(const haul_parcel *parcel);
void haul_parcel_free(haul_parcel *parcel);

void haul_parcel_mark_bad(haul_parcel *parcel, size_t row, const haul_fault *why);

static inline void
haul_parcel_swap(haul_parcel *one, haul_parcel *other)
{
    haul_parcel kept = *one;

    *one = *other;
    *other = kept;
}

static inline uint64_t
haul_parcel_line(const haul_parcel *parcel, size_t row)
{
    return parcel->lines_before + (parcel->rows + row)[-1].line + 1;
}

/* The first row that begins on or after that line of the file; row_count if there is none. */
size_t haul_parcel_row_at(const haul_parcel *parcel, uint64_t line);

#endif

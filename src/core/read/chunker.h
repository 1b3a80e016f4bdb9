/*
 * chunker.h: cuts a source into chunks of whole rows; and an overview of read/.
 *
 * Reading has two steps.  The chunker runs on one thread at a time, in input order, and asks the
 * format only where the last whole row ends (haul_reader.cut), which is cheap.  Every chunk ends
 * exactly where a row does, so any thread can then parse a chunk by itself: rows.c does that, a
 * batch at a time.
 *
 * A failure to read is not reported at once.  It is recorded in the last piece, as that piece's
 * ending, so that a bad row earlier in the input is reported first, as it would be by the server's
 * own COPY.
 */
#ifndef HAUL_CHUNKER_H
#define HAUL_CHUNKER_H

#include "core/io/source.h"

/* Whether a chunk is the last, and why.  The chunk of either kind of failure is not whole rows. */
typedef enum haul_ending
{
    HAUL_ENDING_NONE,          /* more chunks follow */
    HAUL_ENDING_INPUT,         /* the input has ended */
    HAUL_ENDING_SOURCE_FAILED, /* the chunk is the unfinished row before the failure */
    HAUL_ENDING_UNREADABLE     /* the format refused the preamble, or a row is too long */
} haul_ending;

/* One chunk, and the memory that it lies in. */
typedef struct haul_piece
{
    haul_buffer buffer;
    haul_chunk chunk; /* offset and line start past the preamble */
    haul_ending ending;
} haul_piece;

typedef struct haul_chunker
{
    /* The caller sets these, and zeroes the rest. */
    haul_source *source;
    const haul_reader *reader;
    void *state;         /* the reader's */
    size_t chunk_bytes;  /* the size to aim for; may change between pieces */
    size_t longest_row;  /* at most 1 GB */
    haul_stream *stream; /* only for a reader with fetch(), which reads this and not the source */

    haul_preamble preamble; /* valid from the first piece on */
    haul_error error;       /* for HAUL_ENDING_SOURCE_FAILED and HAUL_ENDING_UNREADABLE */

    /* The rest is private. */
    haul_buffer held;    /* read, but not yet in a piece */
    size_t searched;     /* how much was held when the format last found no whole row in it */
    int64_t next_search; /* when a long row may be searched again at a stall */
    bool begun;          /* a piece has been made */
    bool source_ended;   /* by its end or by a failure; it is not read again */
    bool source_failed;
} haul_chunker;

/*
 * Makes the next piece, reusing the piece's memory, and returns true.  The caller checks
 * piece->ending for the end of the input and for failures.  A source that stalls gives a short
 * piece if a whole row has arrived.  If none has, this waits or, without `wait`, returns false.
 *
 * A reader with fetch() chooses its own chunks and always waits, so this returns true.  Its last
 * piece is empty, and a failure of any kind is HAUL_ENDING_UNREADABLE.
 */
bool haul_chunker_next(haul_chunker *chunker, haul_piece *piece, bool wait);

/*
 * Returns the whole input, if that is shorter than `bytes` and comes without a stall; or else NULL.
 * This waits for the first byte, and needs no reader.  It may be called only before the first
 * piece, which then starts with what was read.
 */
const haul_buffer *haul_chunker_peek(haul_chunker *chunker, size_t bytes);

/*
 * Reads up to size bytes from the source itself, waiting for them; *got is 0 at the end.  This is
 * for input that is not cut: before the first piece, after the last, and behind a fetch()'s stream.
 * Returns false, with chunker->error, once the source has failed, here or in making a piece.
 */
bool haul_chunker_read(haul_chunker *chunker, char *data, size_t size, size_t *got);

void haul_chunker_free(haul_chunker *chunker);

#endif

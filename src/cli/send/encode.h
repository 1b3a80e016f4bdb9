/*
 * encode.h: finds the rows of a chunk, and puts them in a wire form.  Any thread.
 */
#ifndef HAUL_SEND_ENCODE_H
#define HAUL_SEND_ENCODE_H

#include "cli/send/encoded_chunk.h"

/* One thread's working memory for one plan.  Zeroed, it is ready for use. */
typedef struct haul_encode_scratch
{
    haul_batch *fields;  /* the reader's cells */
    haul_batch *columns; /* the COPY's, in the wire's form */
    haul_batch *copies;  /* for conversions that must leave `fields` as it is */
    haul_buffer bytes;   /* one value or row */
} haul_encode_scratch;

/* Frees the memory, and leaves the struct ready for another plan. */
void haul_encode_scratch_free(haul_encode_scratch *scratch);

/*
 * Changing the wire starts a new statement, so once a chunk has needed the plan's fallback, the
 * next few take it too.  The threads that encode one input share this struct, zeroed at first.
 */
typedef struct haul_wire_backoff
{
    _Atomic uint64_t length; /* of the last fallback, in chunks */
    _Atomic uint64_t until;  /* the number of the first chunk to try the best wire again */
} haul_wire_backoff;

/* Encodes the chunk's piece for the best wire that its values allow. */
void haul_encode_chunk(haul_encoded_chunk *chunk, const haul_send_plan *plan,
                       haul_encode_scratch *scratch, haul_wire_backoff *backoff);

/* Encodes a chunk that lacks_values again, with all of them.  Rows that were marked bad stay so. */
void haul_encode_chunk_again(haul_encoded_chunk *chunk, const haul_send_plan *plan,
                             haul_encode_scratch *scratch);

/* Puts a row in `bytes` as a file of rejects must have it. */
void haul_restore_row(const haul_encoded_chunk *chunk, const haul_send_plan *plan, size_t row,
                      haul_buffer *bytes);

#endif

/*
 * encode.h: finds the rows of a chunk, and puts them in a wire form.  Any thread.
 */
#ifndef HAUL_SEND_ENCODE_H
#define HAUL_SEND_ENCODE_H

#include "cli/send/encode_cells.h"

/*
 * Encodes a chunk for the best wire that its values allow.  `argument` is a haul_encoder whose
 * `chunk` is set, so that haul_try() can call this.  A bad row is marked in the chunk, and an input
 * that cannot be read further sets the chunk's error.  Running out of memory throws.
 */
void haul_encode_chunk(void *argument);

/*
 * Encodes again a chunk that has lacks_values set, this time with the values that were left out.
 * Rows that were marked bad stay so.
 */
void haul_encode_chunk_again(haul_encoder *encoder, haul_encoded_chunk *chunk);

/* Frees an encoder's memory, and leaves it ready for chunks of another plan. */
void haul_encoder_free(haul_encoder *encoder);

/* Puts a row in `bytes` as a file of rejects must have it. */
void haul_restore_row(const haul_encoded_chunk *chunk, size_t row, haul_buffer *bytes);

#endif

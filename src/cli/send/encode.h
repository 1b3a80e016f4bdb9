/*
 * encode.h: finds the rows of a chunk, and puts them in a wire form.  Any thread.
 */
#ifndef HAUL_SEND_ENCODE_H
#define HAUL_SEND_ENCODE_H

#include "cli/send/encode_cells.h"

/* Encodes a haul_encoder's chunk for the best wire that its values allow.  Suits haul_try(). */
void haul_encode_chunk(void *argument);

/* Encodes a chunk that lacks_values again, with all of them.  Rows that were marked bad stay so. */
void haul_encode_chunk_again(haul_encoder *encoder, haul_encoded_chunk *chunk);

/* Frees an encoder's memory, and leaves it ready for chunks of another plan. */
void haul_encoder_free(haul_encoder *encoder);

/* Puts a row in `bytes` as a file of rejects must have it. */
void haul_restore_row(const haul_encoded_chunk *chunk, size_t row, haul_buffer *bytes);

#endif

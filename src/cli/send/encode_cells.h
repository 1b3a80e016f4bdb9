/*
 * encode_cells.h: converts the cells of one column of a batch for a wire.  For encode.c.
 */
#ifndef HAUL_SEND_ENCODE_CELLS_H
#define HAUL_SEND_ENCODE_CELLS_H

#include "cli/send/encode.h"

/* One chunk while it is being encoded.  The current batch's rows come after chunk->row_count. */
typedef struct haul_encoder
{
    haul_encoded_chunk *chunk;
    const haul_send_plan *plan;
    haul_encode_scratch *scratch;
    bool prechecks; /* values that do not convert are noted for precheck.c */
    size_t rows;    /* in the current batch */
} haul_encoder;

/* Converts cells to COPY's binary form.  False if some value does not allow that. */
bool haul_cells_to_binary(const haul_encoder *encoder, const haul_copy_column *column,
                          haul_cell *cells);

/*
 * Converts cells to text that reads the same under any settings.  Returns false, and sets the
 * chunk's error, if a value is not valid for its type.
 */
bool haul_cells_to_text(const haul_encoder *encoder, const haul_copy_column *column,
                        haul_cell *cells);

/* Notes the values that do not convert, of cells that go as text or verbatim. */
void haul_cells_note_unconverted(const haul_encoder *encoder, const haul_copy_column *column,
                                 haul_cell *cells);

/*
 * Turns the cells that ask for a default into markers or NULLs.  False if the wire has no markers.
 */
bool haul_cells_replace_defaults(const haul_encoder *encoder, const haul_copy_column *column,
                                 haul_cell *cells);

#endif

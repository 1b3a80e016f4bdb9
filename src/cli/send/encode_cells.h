/*
 * encode_cells.h: converts the cells of one column of a batch for a wire.  For encode.c.
 */
#ifndef HAUL_SEND_ENCODE_CELLS_H
#define HAUL_SEND_ENCODE_CELLS_H

#include "cli/send/encoded_chunk.h"

/* One thread's state for encoding the chunks of one plan.  Zeroed, it is ready for use. */
typedef struct haul_encoder
{
    haul_encoded_chunk *chunk; /* the current batch's rows come after its row_count */
    bool prechecks;            /* values that do not convert are noted for precheck.c */
    size_t rows;               /* in the current batch */

    haul_batch *fields;  /* the reader's cells */
    haul_batch *columns; /* the COPY's, in the wire's form */
    haul_batch *copies;  /* for conversions that must leave `fields` as it is */
    haul_buffer bytes;   /* one value or row */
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

/* The same for any cells of the column, with the text in `arena`.  This sets no error. */
bool haul_print_cells(const haul_copy_column *column, haul_cell *cells, size_t count,
                      haul_arena *arena);

/*
 * For cells that go as text or verbatim, notes the values that do not convert for the precheck.
 * The cells of a verbatim chunk may be overwritten.
 */
void haul_cells_note_unconverted(const haul_encoder *encoder, const haul_copy_column *column,
                                 haul_cell *cells);

/*
 * Replaces each cell that asks for a default: with the plan's default_marker if COPY is to supply
 * the default, and otherwise with NULL.  Returns false if a marker is needed and the wire is not
 * text.
 */
bool haul_cells_replace_defaults(const haul_encoder *encoder, const haul_copy_column *column,
                                 haul_cell *cells);

#endif

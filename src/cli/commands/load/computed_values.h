/*
 * computed_values.h: the values that --set has computed for a chunk's rows.
 *
 * A chunk is parsed again by whichever thread encodes it, perhaps several times and long after it
 * was read.  So the values lie in the chunk's own memory, after its bytes, and go where it goes.
 */
#ifndef HAUL_LOAD_COMPUTED_VALUES_H
#define HAUL_LOAD_COMPUTED_VALUES_H

#include "cli/db/server_error.h"
#include "cli/input/row_reader.h"

/*
 * Makes room in a piece for the values of its good rows, which end at these offsets.  A row is bad
 * until it is given values.  This and the next two may move the chunk's data.
 */
void haul_computed_values_begin(haul_piece *piece, const uint32_t *row_ends, size_t count);

/* Gives the rows from `first` on the values of a query's rows, which are text. */
void haul_computed_values_store(haul_piece *piece, size_t first, const PGresult *result);

/* Gives a row its error.  `value` says which of its values has failed, or is HAUL_NO_COLUMN. */
void haul_computed_values_refuse(haul_piece *piece, size_t row, int value, const char *state,
                                 const char *message);

/*
 * Fills `count` fields of a batch of the chunk's rows, from first_field on, and sets report->faults
 * if some row has an error.  Any thread.
 */
void haul_computed_values_fetch(const haul_chunk *chunk, haul_batch *batch, size_t first_field,
                                size_t count, haul_rows_report *report);

#endif

/*
 * bulk_defaults.h: writes serial numbers and random uuids into a chunk's tuples, many rows at a
 * time, over the zeros that the core has left for them.
 *
 * uuids go into all of a chunk's tuples at once.  Numbers are drawn for a stretch of consecutive
 * unflagged rows, when its first row has its turn.  Each such row is certain to take one number
 * from each sequence, even if WHERE then drops the row.  A flagged row may be skipped, be parsed
 * again or run a user's code, so the server draws for that row itself, between the stretches.  The
 * rows are therefore numbered as stock COPY numbers them.
 */
#ifndef HAUL_SERVER_COPY_FROM_BULK_DEFAULTS_H
#define HAUL_SERVER_COPY_FROM_BULK_DEFAULTS_H

#include "server/copy/from/executor.h"

typedef struct haul_bulk_defaults haul_bulk_defaults;

/* Picks the plan's row defaults that can be made in bulk, once the load has proved large. */
haul_bulk_defaults *haul_bulk_defaults_create(const haul_copy_plan *plan,
                                              const haul_copy_executor *executor);

/* Turns to the next chunk.  `input_bytes` is how large the input is known to be. */
void haul_bulk_defaults_begin_chunk(haul_bulk_defaults *self, haul_tuple_chunk *formed,
                                    uint64 input_bytes);

/*
 * Makes the values that are due for the row whose turn it is, and sets `is_in_tuple` in the plan's
 * row defaults.  Returns the end of the rows from `row` on that have all their defaults, which is
 * `row` if that one does not.  An error is about `row`, if that is unflagged.
 */
size_t haul_bulk_defaults_fill(haul_bulk_defaults *self, size_t row);

/* Makes the step that counts the rows for which the server evaluates a default. */
haul_step *haul_row_default_step(const haul_copy_plan *plan, const haul_row_default *omitted);

#endif

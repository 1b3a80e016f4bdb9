/*
 * normalize_values.h: rewrites the cells of a field as PostgreSQL reads them.  Any thread.
 */
#ifndef HAUL_INPUT_NORMALIZE_VALUES_H
#define HAUL_INPUT_NORMALIZE_VALUES_H

#include "cli/input/file_reader.h"

/*
 * Normalizes the first `rows` cells of a field, in a batch that began at the chunk's offset.
 * Returns the row of the first bad one, or rows.
 */
size_t haul_normalize_field(const haul_file_reader *reader, size_t field, const haul_chunk *chunk,
                            haul_batch *batch, size_t rows, haul_rows_report *report);

#endif

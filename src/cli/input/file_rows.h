/*
 * file_rows.h: turns a chunk of a file into checked and normalized batches.
 */
#ifndef HAUL_INPUT_FILE_ROWS_H
#define HAUL_INPUT_FILE_ROWS_H

#include "cli/input/file_reader.h"

/* The routine->rows() of a haul_file_reader. */
haul_rows_end haul_file_rows(haul_row_reader *base, haul_row_walk *walk, haul_batch *batch,
                             haul_rows_report *report);

#endif

/*
 * sample.h: the first rows of a delimited file, as one dialect would read them.
 */
#ifndef HAUL_DETECT_SAMPLE_H
#define HAUL_DETECT_SAMPLE_H

#include "cli/detect/cell_grid.h"
#include "cli/input/normalize_csv.h"

typedef struct haul_sample
{
    haul_csv_normalizer normalizer; /* has the dialect, and counts of the quotes and line ends */
    haul_buffer text;               /* normalized */
    haul_cell_grid grid;
} haul_sample;

/*
 * Reads the start of a file, which is all of it if `whole`.  Replaces the sample, which is zeroed
 * or has been taken before.
 */
void haul_sample_take(haul_sample *sample, const haul_buffer *start, bool whole,
                      const haul_dialect *dialect, const haul_file_options *given);

/* Frees what a sample holds, and zeroes the sample. */
void haul_sample_free(haul_sample *sample);

#endif

/*
 * sample.h: the first rows of a delimited file, as one dialect would read them.
 */
#ifndef HAUL_SNIFF_SAMPLE_H
#define HAUL_SNIFF_SAMPLE_H

#include "cli/sniff/mend.h"
#include "cli/sniff/pool.h"

typedef struct haul_sample_row
{
    const char *data; /* mended, with its line end */
    size_t length;
    uint64_t lines_before, lines;
    size_t width;
    size_t filled;    /* how many cells are not blank */
    haul_cell *cells; /* a NULL is empty */
} haul_sample_row;

typedef struct haul_sample
{
    haul_pool pool;
    haul_buffer text;
    haul_mender mender;
    haul_sample_row *rows;
    size_t count;

    /* Among the rows that are not blank: the first, the usual width, and how many have that. */
    size_t first;
    size_t width;
    size_t agreeing, counted;
} haul_sample;

/* Replaces the sample, which is zeroed or has been taken before. */
void haul_sample_take(haul_sample *sample, const haul_buffer *start, bool whole,
                      const haul_dialect *dialect);
void haul_sample_free(haul_sample *sample);

/* Sets the reader's options for a dialect, and returns their number.  null may be NULL. */
size_t haul_dialect_options(const haul_dialect *dialect, const char *null, haul_pool *pool,
                            haul_option options[4]);

#endif

/*
 * number.h: reads a number as people write it.  Any thread.
 */
#ifndef HAUL_INPUT_NUMBER_H
#define HAUL_INPUT_NUMBER_H

#include "core/base.h"

/* One reading of a cell as a number. */
typedef struct haul_number
{
    bool valid;         /* the other fields mean nothing without this */
    bool fraction;      /* it has a decimal mark */
    bool grouped;       /* it has thousands separators */
    bool oddly_grouped; /* by points, spaces or apostrophes, as addresses and phone numbers are */
    bool exponent;
    bool decorated; /* it has a plus sign, a leading zero or the like, which a number would lose */
    size_t digits;  /* before the mark */
    size_t length;  /* of PostgreSQL's spelling */
} haul_number;

/*
 * Reads a trimmed cell with the given decimal mark.  If out is not NULL, it gets PostgreSQL's
 * spelling, which is never longer.
 */
haul_number haul_number_read(haul_cell cell, char mark, char *out);

#endif

/*
 * number.h: between Arrow's integers and decimals, of up to 256 bits, and PostgreSQL's numeric.
 */
#ifndef ARROW_NUMBER_H
#define ARROW_NUMBER_H

#include "plugin.h"

#pragma GCC visibility push(hidden)

/* The most digits of a decimal128 and a decimal256. */
#define DECIMAL128_DIGITS 38
#define DECIMAL256_DIGITS 76

/* The most that arrow_number_to_numeric() writes. */
#define NUMERIC_BYTES 64

extern const int64_t arrow_powers_of_ten[19];

/* A value of digits / 10^scale.  There are no leading zeros, so zero has no digits. */
typedef struct arrow_number
{
    bool negative;
    int scale;
    int count;
    char digits[96];
} arrow_number;

/* The field is of integers or decimals. */
void arrow_number_of(const wire_field *field, size_t row, arrow_number *number);

/* The fewest digits after the point that the value needs; negative if it ends in zeros. */
int arrow_number_needed_scale(const arrow_number *number);

void arrow_number_to_text(const arrow_number *number, wire_bytes *text);

/* Writes numeric's binary form and returns its end. */
char *arrow_number_to_numeric(const arrow_number *number, char *to);

/*
 * Writes numeric's binary form as a decimal of that scale and width.  Returns false if it is not
 * finite, or has more digits than the type on either side of the point.
 */
bool arrow_numeric_to_decimal(const haul_cell *numeric, const wire_type *type, char *to);

#pragma GCC visibility pop

#endif

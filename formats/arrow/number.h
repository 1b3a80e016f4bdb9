/*
 * number.h: converts between Arrow's integers and decimals, of up to 256 bits, and PostgreSQL's
 * numeric.
 */
#ifndef ARROW_NUMBER_H
#define ARROW_NUMBER_H

#include "plugin.h"

/* The most digits of a decimal128 and a decimal256. */
#define DECIMAL128_DIGITS 38
#define DECIMAL256_DIGITS 76

/* The most that arrow_number_to_numeric() writes. */
#define NUMERIC_BYTES 64

/* A value of digits / 10^scale.  There are no leading zeros, so zero has no digits. */
typedef struct arrow_number
{
    bool negative;
    int scale;
    int count;       /* of digits */
    char digits[96]; /* in ASCII; 256 bits have up to 78 */
} arrow_number;

/* Reads a value from a field of integers or decimals. */
void arrow_number_of(const arrow_field *field, size_t row, arrow_number *number);

/*
 * The fewest digits after the point that the value needs; negative for a whole number that ends in
 * zeros, and INT16_MIN for zero.
 */
int arrow_number_needed_scale(const arrow_number *number);

/* Appends the number in plain notation, with all the places of its scale. */
void arrow_number_to_text(const arrow_number *number, arrow_buffer *text);

/* Writes numeric's binary form and returns its end. */
char *arrow_number_to_numeric(const arrow_number *number, char *to);

/*
 * Writes numeric's binary form as a decimal of the type's scale and width.  Returns false if the
 * numeric is not finite, or has more digits than the type on either side of the point.
 */
bool arrow_numeric_to_decimal(const haul_cell *numeric, const arrow_type *type, char *to);

#endif

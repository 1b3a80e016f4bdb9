/*
 * value.h: reads one value that is not null out of a field's buffers.
 */
#ifndef ARROW_VALUE_H
#define ARROW_VALUE_H

#include "plugin.h"

/* A float of 16, 32 or 64 bits. */
double arrow_float_of(const arrow_field *field, size_t row);

/*
 * The bytes of a string or a binary value, of fixed or variable size.  The cell points into the
 * field's buffer.
 */
haul_inline haul_cell
arrow_bytes_of(const arrow_field *field, size_t row)
{
    size_t width = field->type.width;

    if (field->type.kind >= KIND_FIXED_BINARY)
        return (haul_cell){.data = field->data + row * width, .length = (uint32_t) width};
    return (haul_cell){.data = field->data + arrow_offset(field, row),
                       .length =
                           (uint32_t) (arrow_offset(field, row + 1) - arrow_offset(field, row))};
}

/* Divides by a positive number, rounding down rather than towards zero. */
haul_inline int64_t
arrow_floor_divide(int64_t value, int64_t divisor)
{
    return value / divisor - (value % divisor < 0);
}

/*
 * 1 or -1 if a date or timestamp stands for an infinity, as the largest value and its negative do
 * in DuckDB's files and in pg_haul's; otherwise 0.  In a field of nanoseconds those two values are
 * ordinary times.
 */
haul_inline int
arrow_infinity(const arrow_type *type, int64_t value)
{
    int64_t largest = type->width == 4 ? INT32_MAX : INT64_MAX;

    return type->scale == 9 ? 0 : (value == largest) - (value == -largest);
}

/* A duration, or an interval of any of Arrow's layouts. */
typedef struct arrow_interval
{
    int32_t months;
    int32_t days;
    int64_t ticks;
    int scale; /* ticks are 10^-scale seconds */
} arrow_interval;

/* Reads a value from a field of durations or intervals, or of Parquet's 12-byte intervals. */
arrow_interval arrow_interval_of(const arrow_field *field, size_t row);

#endif

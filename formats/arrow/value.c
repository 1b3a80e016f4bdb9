/*
 * value.c: reads floats and intervals, each of which Arrow lays out in several ways.
 */
#include "value.h"

#include "support/half.h"

double
arrow_float_of(const arrow_field *field, size_t row)
{
    uint64_t bits = arrow_unsigned(field->data, field->type.width, row);
    double wide;
    float narrow;

    memcpy(&wide, &bits, sizeof(wide));
    memcpy(&narrow, &bits, sizeof(narrow));
    if (field->type.width == 2)
        return haul_half_to_float((uint16_t) bits);
    return field->type.width == 8 ? wide : narrow;
}

/*
 * A width of twelve bytes is Parquet's own interval (months, days and milliseconds), which Arrow
 * passes on as it is.
 */
arrow_interval
arrow_interval_of(const arrow_field *field, size_t row)
{
    const char *value = field->data + row * field->type.width;
    int32_t first = (int32_t) arrow_signed(value, 4, 0);

    if (field->type.kind == KIND_DURATION)
        return (arrow_interval){0, 0, arrow_signed(value, 8, 0), field->type.scale};
    switch (field->type.width)
    {
        case 4:
            return (arrow_interval){first};
        case 8:
            return (arrow_interval){0, first, arrow_signed(value, 4, 1), 3};
        case 12:
            return (arrow_interval){first, (int32_t) arrow_signed(value, 4, 1),
                                    (int64_t) arrow_unsigned(value, 4, 2), 3};
        default:
            return (arrow_interval){first, (int32_t) arrow_signed(value, 4, 1),
                                    arrow_signed(value, 8, 1), 9};
    }
}

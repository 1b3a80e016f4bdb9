/*
 * vector.c: converts Arrow's lists of floats to the binary form of pgvector's vector and halfvec.
 *
 * The result is what the type's input function makes of the list's text, in which a float stands
 * for the shortest decimal that reads back as that float.  The column's length is for the host to
 * check.
 */
#include "convert.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "support/half.h"

/* pgvector's VECTOR_MAX_DIM and HALFVEC_MAX_DIM. */
#define MOST_ELEMENTS 16000

/* The bits of a double's fraction that a float lacks, and their value halfway between two floats.
 */
#define LOST_BITS 0x1FFFFFFF
#define HALFWAY 0x10000000

/*
 * The float nearest to a double's text.  That is the one nearest to the double itself, unless the
 * double lies halfway between two, which for the smallest floats its last bits do not show.
 */
static float
narrow(const arrow_field *field, size_t index, arrow_workspace *work)
{
    double value = arrow_float_of(field, index);
    float nearest = (float) value;

    if ((haul_read64(&value) & LOST_BITS) == HALFWAY || (fabs(value) < FLT_MIN && value != 0))
    {
        arrow_print_text(field, index, work);
        arrow_append(&work->text, "", 1);
        nearest = work->text.failed ? NAN : strtof_l(work->text.data, NULL, work->c_locale);
        work->text.length = 0;
        work->text.failed = false;
    }
    return nearest;
}

/* An element of any width as a float. */
haul_inline float
element_of(const arrow_field *field, size_t index, arrow_workspace *work)
{
    float value;

    if (field->type.width != sizeof(value))
        return narrow(field, index, work);
    memcpy(&value, field->data + index * sizeof(value), sizeof(value));
    return value;
}

bool
arrow_list_to_vector(const arrow_conversion *self, const arrow_field *field, size_t row,
                     haul_cell *cell, arrow_workspace *work)
{
    const arrow_field elements = field[1];
    const size_t width = self->vector_width;
    size_t first = arrow_offset(field, row);
    size_t count = arrow_offset(field, row + 1) - first;
    char *to;

    if (count == 0 || count > MOST_ELEMENTS)
        return arrow_refuse(work, count == 0 ? "is an empty list" : "is too long");
    if ((to = haul_arena_take(work->arena, 4 + count * width)) == NULL)
        return arrow_refuse(work, NULL);
    *cell = (haul_cell){.data = to, .length = (uint32_t) (4 + count * width)};
    to = haul_write_big_endian(to, (int64_t) count << 16, 4);
    for (size_t i = first; i < first + count; i++)
    {
        float value;

        if (elements.validity != NULL && !arrow_bit(elements.validity, i))
            return arrow_refuse(work, "has a null element");
        value = element_of(&elements, i, work);
        if (width == sizeof(value)
                ? !isfinite(value)
                : (haul_float_to_half(value) & HAUL_HALF_EXPONENT) == HAUL_HALF_EXPONENT)
            return arrow_refuse(work, "has an element that is NaN or out of range");
        to = width == sizeof(value) ? haul_write_big_endian(to, haul_read32(&value), 4)
                                    : haul_write_big_endian(to, haul_float_to_half(value), 2);
    }
    return true;
}

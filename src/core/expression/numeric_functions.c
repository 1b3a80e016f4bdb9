/*
 * numeric_functions.c: the functions of numeric.
 *
 * Mirrors numeric_add(), numeric_mul(), numeric_div() and their like.  Operands and results are in
 * the stored form.  In between, a value is a 128-bit count of the units of its last decimal place,
 * so every step is exact, and a value that does not fit is a doubt.
 */
#include "core/expression/functions.h"
#include "core/value/decimal.h"
#include "support/digits.h"

/* The most digits of an argument, counted in whole limbs. */
#define MOST_DIGITS 36

/* Products stay below 2 to this power, so that sums of two cannot overflow. */
#define PRODUCT_BITS 125

/* How many limbs hold any such sum. */
#define RESULT_LIMBS 10

/* The server's NUMERIC_MIN_SIG_DIGITS and NUMERIC_MAX_PRECISION. */
#define QUOTIENT_DIGITS 16
#define GREATEST_PRECISION 1000

/* The most places, on either side of the point, to which round() rounds here. */
#define MOST_ROUNDED_PLACES 100

typedef __int128 wide;
typedef unsigned __int128 unsigned_wide;

/* The value units / 10^scale, where `scale` is also how many places the server would show. */
typedef struct scaled
{
    wide units;
    int32_t scale;
    int32_t weight;      /* this and the next are set only in an argument */
    uint32_t first_limb; /* 0 for zero */
} scaled;

haul_inline unsigned_wide
magnitude(wide number)
{
    return number < 0 ? -(unsigned_wide) number : (unsigned_wide) number;
}

/* Returns 10 to a power from 0 to 38. */
haul_inline wide
power_of_ten(int32_t power)
{
    return (wide) haul_powers_of_ten[power / 2] * haul_powers_of_ten[power - power / 2];
}

/* Multiplies *number by a factor.  Returns false if the product is too large. */
haul_inline bool
multiply(wide *number, wide factor)
{
    unsigned_wide product;

    if (__builtin_mul_overflow(magnitude(*number), magnitude(factor), &product) ||
        product >> PRODUCT_BITS != 0)
        return false;
    *number *= factor;
    return true;
}

/* Gives a number more decimal places.  Returns false if it becomes too large. */
haul_inline bool
rescale(scaled *number, int32_t scale)
{
    int32_t more = scale - number->scale;

    number->scale = scale;
    return more == 0 || (more <= MOST_DIGITS && multiply(&number->units, power_of_ten(more)));
}

/* Divides, and rounds a half away from zero, as round_var() does. */
static wide
divide_and_round(wide dividend, wide divisor)
{
    wide quotient = (wide) ((magnitude(dividend) + magnitude(divisor) / 2) / magnitude(divisor));

    return (dividend < 0) != (divisor < 0) ? -quotient : quotient;
}

/* Takes a stored numeric apart.  Returns false unless it is finite and has few enough digits. */
static bool
read_scaled(const haul_cell *cell, scaled *number)
{
    haul_decimal value;
    int32_t places; /* how many of them the limbs cover; negative if they end before the point */
    int32_t surplus;
    int32_t whole_limbs;

    if (!haul_decimal_unpack(&value, cell->data, cell->length) ||
        (value.sign & HAUL_NUMERIC_KIND) == HAUL_NUMERIC_NAN || value.scale > MOST_DIGITS ||
        4 * (value.weight + 1) + (int32_t) haul_align((size_t) value.scale, 4) > MOST_DIGITS)
        return false;
    *number = (scaled){.scale = value.scale, .weight = value.weight};
    if (value.count == 0)
        return true;

    /* The last limb may end in up to three zeros that lie beyond the scale. */
    places = 4 * (value.count - 1 - value.weight);
    surplus = places - value.scale;
    if (surplus > 3)
        return false;
    whole_limbs = value.count - (surplus > 0);
    for (int32_t i = 0; i < whole_limbs; i++)
        number->units = number->units * 10000 + value.limbs[i];
    if (surplus > 0)
        number->units = number->units * haul_powers_of_ten[4 - surplus] +
                        value.limbs[whole_limbs] / (uint32_t) haul_powers_of_ten[surplus];
    else
        number->units *= power_of_ten(-surplus);
    number->units = value.sign == HAUL_NUMERIC_NEGATIVE ? -number->units : number->units;
    number->first_limb = value.limbs[0];
    return true;
}

/* Points the cell at the stored form of a value, under a typmod. */
static bool
keep_decimal(haul_cell *cell, haul_decimal *value, int32_t typmod, haul_arena *arena)
{
    char *room = haul_arena_reserve(arena, haul_decimal_size(value));
    char *end = room != NULL ? haul_decimal_pack(value, typmod, room) : NULL;

    return end != NULL && haul_cell_keep(cell, arena, room, end);
}

/* Points the cell at the stored form of a number. */
static bool
keep_scaled(haul_cell *cell, scaled number, haul_arena *arena)
{
    haul_decimal value;
    uint16_t limbs[2 * RESULT_LIMBS] = {0};
    uint16_t *first = limbs + RESULT_LIMBS;
    unsigned_wide rest;

    value.sign = number.units < 0 ? HAUL_NUMERIC_NEGATIVE : HAUL_NUMERIC_POSITIVE;
    value.scale = number.scale;
    if (!rescale(&number, (int32_t) haul_align((size_t) number.scale, 4)))
        return false;

    /* Dividing 128 bits is slow, so that is done only for as long as it has to be. */
    for (rest = magnitude(number.units); rest > UINT64_MAX; rest /= 10000)
        *--first = (uint16_t) (rest % 10000);
    for (uint64_t narrow = (uint64_t) rest; narrow > 0; narrow /= 10000)
        *--first = (uint16_t) (narrow % 10000);
    memcpy(value.limbs, first, RESULT_LIMBS * sizeof(*first));
    value.count = (int32_t) (limbs + RESULT_LIMBS - first);
    value.weight = value.count - 1 - number.scale / 4;
    return keep_decimal(cell, &value, -1, arena);
}

/* Adds `sign` times the second argument to the first. */
static bool
add_with_sign(haul_cell *value, const haul_cell *second, int sign, haul_arena *arena)
{
    scaled a;
    scaled b;

    if (!read_scaled(value, &a) || !read_scaled(second, &b) ||
        !(a.scale < b.scale ? rescale(&a, b.scale) : rescale(&b, a.scale)))
        return false;
    a.units += sign * b.units;
    return keep_scaled(value, a, arena);
}

bool
haul_numeric_add(haul_cell *value, const haul_cell *second, const haul_function_call *call)
{
    return add_with_sign(value, second, 1, call->arena);
}

bool
haul_numeric_subtract(haul_cell *value, const haul_cell *second, const haul_function_call *call)
{
    return add_with_sign(value, second, -1, call->arena);
}

bool
haul_numeric_multiply(haul_cell *value, const haul_cell *second, const haul_function_call *call)
{
    scaled a;
    scaled b;

    if (!read_scaled(value, &a) || !read_scaled(second, &b) || !multiply(&a.units, b.units))
        return false;
    a.scale += b.scale;
    return keep_scaled(value, a, call->arena);
}

/* The quotient gets the number of places that select_div_scale() chooses. */
bool
haul_numeric_divide(haul_cell *value, const haul_cell *second, const haul_function_call *call)
{
    scaled a;
    scaled b;
    int32_t scale;

    if (!read_scaled(value, &a) || !read_scaled(second, &b) || b.units == 0)
        return false;
    scale = QUOTIENT_DIGITS - 4 * (a.weight - b.weight - (a.first_limb <= b.first_limb));
    scale = scale > a.scale ? scale : a.scale;
    scale = scale > b.scale ? scale : b.scale;
    return rescale(&a, scale + b.scale) &&
           keep_scaled(value, (scaled){divide_and_round(a.units, b.units), scale}, call->arena);
}

bool
haul_numeric_negate(haul_cell *value, const haul_cell *second, const haul_function_call *call)
{
    scaled number;

    return read_scaled(value, &number) &&
           keep_scaled(value, (scaled){-number.units, number.scale}, call->arena);
}

bool
haul_numeric_abs(haul_cell *value, const haul_cell *second, const haul_function_call *call)
{
    scaled number;

    return read_scaled(value, &number) &&
           keep_scaled(value, (scaled){(wide) magnitude(number.units), number.scale}, call->arena);
}

bool
haul_numeric_apply_typmod(haul_cell *value, const haul_cell *second, const haul_function_call *call)
{
    haul_decimal number;

    return haul_decimal_unpack(&number, value->data, value->length) &&
           keep_decimal(value, &number, (int32_t) second->word, call->arena);
}

/* Rounding to n places is a cast to numeric(1000, n).  Compare make_numeric_typmod(). */
bool
haul_numeric_round(haul_cell *value, const haul_cell *second, const haul_function_call *call)
{
    const haul_cell typmod = haul_integer_operand(
        (GREATEST_PRECISION << 16 | (second->word & 0x7FF)) + HAUL_VARLENA_HEADER);

    return second->word >= -MOST_ROUNDED_PLACES && second->word <= MOST_ROUNDED_PLACES &&
           haul_numeric_apply_typmod(value, &typmod, call);
}

bool
haul_integer_to_numeric(haul_cell *value, const haul_cell *second, const haul_function_call *call)
{
    return keep_scaled(value, (scaled){.units = value->word}, call->arena);
}

bool
haul_numeric_to_integer(haul_cell *value, const haul_cell *second, const haul_function_call *call)
{
    scaled number;
    wide rounded;

    if (!read_scaled(value, &number))
        return false;
    rounded = divide_and_round(number.units, power_of_ten(number.scale));
    value->word = (int64_t) rounded;
    return value->word == rounded && haul_integer_cast(value, second, call);
}

/* The value goes through its text, as in numeric_float8(). */
bool
haul_numeric_to_float(haul_cell *value, const haul_cell *second, const haul_function_call *call)
{
    haul_decimal number;
    char *room;

    if (!haul_decimal_unpack(&number, value->data, value->length) ||
        (number.sign & HAUL_NUMERIC_KIND) == HAUL_NUMERIC_NAN)
        return false;
    room = haul_arena_reserve(call->arena, haul_decimal_text_size(&number));
    return room != NULL &&
           haul_cell_keep(value, call->arena, room, haul_decimal_write(&number, room)) &&
           haul_operand_from_text(value, -1, call);
}

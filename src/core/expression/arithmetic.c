/*
 * arithmetic.c: the functions of integers, dates and floats.
 *
 * Mirrors int.c, int8.c, date.c and float.c in the server's utils/adt.  Integers are computed in 64
 * bits, and then held to the range of the result's type.  A real is computed as a double and then
 * rounded, which for the four basic operations gives the same result as computing in floats.
 */
#include <math.h>

#include "core/expression/functions.h"
#include "support/calendar.h"

/* ---- Integers ---- */

/* Sets the value to `result`, and returns whether that is a finite value of the call's type. */
haul_inline bool
set_integer(haul_cell *value, int64_t result, const haul_function_call *call)
{
    value->word = result;
    switch (call->result)
    {
        case HAUL_TYPE_BOOL:
            return result == 0 || result == 1;
        case HAUL_TYPE_INT2:
            return result == (int16_t) result;
        case HAUL_TYPE_INT4:
            return result == (int32_t) result;
        case HAUL_TYPE_DATE:
            return result >= HAUL_EARLIEST_DAY && result < HAUL_END_OF_DATES;
        case HAUL_TYPE_TIMESTAMP:
            return result >= HAUL_EARLIEST_DAY * HAUL_MICROS_PER_DAY &&
                   result < HAUL_END_OF_TIMESTAMPS;
        default:
            return call->result == HAUL_TYPE_INT8;
    }
}

bool
haul_integer_cast(haul_cell *value, const haul_cell *second, const haul_function_call *call)
{
    return set_integer(value, value->word, call);
}

bool
haul_integer_add(haul_cell *value, const haul_cell *second, const haul_function_call *call)
{
    int64_t sum;

    return !__builtin_add_overflow(value->word, second->word, &sum) &&
           set_integer(value, sum, call);
}

bool
haul_integer_subtract(haul_cell *value, const haul_cell *second, const haul_function_call *call)
{
    int64_t difference;

    return !__builtin_sub_overflow(value->word, second->word, &difference) &&
           set_integer(value, difference, call);
}

bool
haul_integer_multiply(haul_cell *value, const haul_cell *second, const haul_function_call *call)
{
    int64_t product;

    return !__builtin_mul_overflow(value->word, second->word, &product) &&
           set_integer(value, product, call);
}

bool
haul_integer_negate(haul_cell *value, const haul_cell *second, const haul_function_call *call)
{
    return value->word != INT64_MIN && set_integer(value, -value->word, call);
}

/* The processor traps on the least integer divided by -1, here and in haul_integer_modulo(). */
bool
haul_integer_divide(haul_cell *value, const haul_cell *second, const haul_function_call *call)
{
    if (second->word == -1)
        return haul_integer_negate(value, second, call);
    return second->word != 0 && set_integer(value, value->word / second->word, call);
}

bool
haul_integer_modulo(haul_cell *value, const haul_cell *second, const haul_function_call *call)
{
    return second->word != 0 &&
           set_integer(value, second->word == -1 ? 0 : value->word % second->word, call);
}

bool
haul_integer_abs(haul_cell *value, const haul_cell *second, const haul_function_call *call)
{
    return value->word >= 0 || haul_integer_negate(value, second, call);
}

/* A bigint becomes a real directly, because going through a double would round it twice. */
bool
haul_integer_to_float(haul_cell *value, const haul_cell *second, const haul_function_call *call)
{
    value->real = call->result == HAUL_TYPE_FLOAT4 ? (float) value->word : (double) value->word;
    return true;
}

/* ---- Dates ---- */

bool
haul_date_to_timestamp(haul_cell *value, const haul_cell *second, const haul_function_call *call)
{
    const haul_cell day = haul_integer_operand(HAUL_MICROS_PER_DAY);

    return haul_integer_multiply(value, &day, call);
}

bool
haul_timestamp_to_date(haul_cell *value, const haul_cell *second, const haul_function_call *call)
{
    return set_integer(
        value, value->word / HAUL_MICROS_PER_DAY - (value->word % HAUL_MICROS_PER_DAY < 0), call);
}

/* ---- Floats ---- */

/*
 * Sets the value to `result`, rounded to the call's type.  Returns false if that is not finite, or
 * has underflowed: it is zero although `may_be_zero` is false.
 */
haul_inline bool
set_float(haul_cell *value, double result, bool may_be_zero, const haul_function_call *call)
{
    value->real = call->result == HAUL_TYPE_FLOAT4 ? (float) result : result;
    return isfinite(value->real) && (may_be_zero || value->real != 0);
}

bool
haul_float_cast(haul_cell *value, const haul_cell *second, const haul_function_call *call)
{
    return set_float(value, value->real, value->real == 0, call);
}

bool
haul_float_add(haul_cell *value, const haul_cell *second, const haul_function_call *call)
{
    return set_float(value, value->real + second->real, /* may_be_zero = */ true, call);
}

bool
haul_float_subtract(haul_cell *value, const haul_cell *second, const haul_function_call *call)
{
    return set_float(value, value->real - second->real, /* may_be_zero = */ true, call);
}

bool
haul_float_multiply(haul_cell *value, const haul_cell *second, const haul_function_call *call)
{
    return set_float(value, value->real * second->real, value->real == 0 || second->real == 0,
                     call);
}

bool
haul_float_divide(haul_cell *value, const haul_cell *second, const haul_function_call *call)
{
    return second->real != 0 &&
           set_float(value, value->real / second->real, value->real == 0, call);
}

bool
haul_float_negate(haul_cell *value, const haul_cell *second, const haul_function_call *call)
{
    return set_float(value, -value->real, /* may_be_zero = */ true, call);
}

bool
haul_float_abs(haul_cell *value, const haul_cell *second, const haul_function_call *call)
{
    return set_float(value, fabs(value->real), /* may_be_zero = */ true, call);
}

/* Halves go to the even neighbour, as in dtoi8(). */
bool
haul_float_to_integer(haul_cell *value, const haul_cell *second, const haul_function_call *call)
{
    double rounded = rint(value->real);

    return fabs(rounded) < 0x1p63 && set_integer(value, (int64_t) rounded, call);
}

/*
 * functions.h: the functions that a compiled expression can call.
 *
 * Each is a haul_function that stands in for a family of the server's functions, and takes the
 * width of its result from the call.  Where the server would raise an error the answer is a doubt,
 * and so it is for some rare values that the server would accept.
 */
#ifndef HAUL_EXPRESSION_FUNCTIONS_H
#define HAUL_EXPRESSION_FUNCTIONS_H

#include "core/expression/expression.h"

/*
 * arithmetic.c.  Booleans, dates and timestamps count as integers.  A cast to a date or timestamp
 * doubts the infinities, and the caller applies that cast before any other function of those types.
 */
haul_function haul_integer_cast, haul_integer_add, haul_integer_subtract, haul_integer_multiply,
    haul_integer_divide, haul_integer_modulo, haul_integer_negate, haul_integer_abs,
    haul_integer_to_float;
haul_function haul_date_to_timestamp, haul_timestamp_to_date;

/* arithmetic.c.  A result that is not finite is a doubt. */
haul_function haul_float_cast, haul_float_add, haul_float_subtract, haul_float_multiply,
    haul_float_divide, haul_float_negate, haul_float_abs, haul_float_to_integer;

/* numeric_functions.c.  Arithmetic doubts NaN, infinities and values of over about 32 digits. */
haul_function haul_numeric_add, haul_numeric_subtract, haul_numeric_multiply, haul_numeric_divide,
    haul_numeric_negate, haul_numeric_abs, haul_numeric_round, haul_numeric_apply_typmod,
    haul_integer_to_numeric, haul_numeric_to_integer, haul_numeric_to_float;

/* text_functions.c.  The trims remove spaces, and LIKE knows only the wildcard %. */
haul_function haul_text_length, haul_text_octet_length, haul_text_ltrim, haul_text_rtrim,
    haul_text_btrim, haul_text_concatenate, haul_text_apply_typmod, haul_text_like;

/* Whether haul_text_like() can answer for this pattern. */
bool haul_like_pattern_is_simple(const haul_cell *pattern);

/* Replaces a text with the call's result, as that type's input function would read it. */
bool haul_operand_from_text(haul_cell *value, int32_t typmod, const haul_function_call *call);

#endif

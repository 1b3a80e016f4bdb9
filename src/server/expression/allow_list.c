/*
 * allow_list.c: the table of the server's functions that the core can stand in for.
 *
 * To add a function, write a haul_function in src/core/expression and give it a row here.  It must
 * be strict and immutable, and must depend on no collation.  Its arguments after the second are
 * ignored.
 */
#include "postgres.h"

#include "utils/fmgroids.h"

#include "core/expression/functions.h"
#include "server/expression/allow_list.h"

/* clang-format off */

/* The six operators whose functions are named F_<before>EQ<after>, and so on. */
#define COMPARISONS(before, after, type) \
    {F_##before##EQ##after, NULL, HAUL_TYPE_##type, HAUL_EQUAL}, \
    {F_##before##NE##after, NULL, HAUL_TYPE_##type, HAUL_LESS | HAUL_GREATER}, \
    ORDERINGS(before, after, type)
#define ORDERINGS(before, after, type) \
    {F_##before##LT##after, NULL, HAUL_TYPE_##type, HAUL_LESS}, \
    {F_##before##LE##after, NULL, HAUL_TYPE_##type, HAUL_LESS | HAUL_EQUAL}, \
    {F_##before##GT##after, NULL, HAUL_TYPE_##type, HAUL_GREATER}, \
    {F_##before##GE##after, NULL, HAUL_TYPE_##type, HAUL_GREATER | HAUL_EQUAL}

/* The comparisons and the four basic operations, for one pair of widths. */
#define OPERATORS(name, type, family) \
    COMPARISONS(name, , type), \
    {F_##name##PL, haul_##family##_add}, {F_##name##MI, haul_##family##_subtract}, \
    {F_##name##MUL, haul_##family##_multiply}, {F_##name##DIV, haul_##family##_divide}

/* The functions of one integer type, and its casts to and from the other kinds of number. */
#define INTEGER(name) \
    OPERATORS(name, INT8, integer), \
    {F_##name##MOD, haul_integer_modulo}, {F_MOD_##name##_##name, haul_integer_modulo}, \
    {F_##name##UM, haul_integer_negate}, \
    {F_##name##ABS, haul_integer_abs}, {F_ABS_##name, haul_integer_abs}, \
    {F_FLOAT4_##name, haul_integer_to_float}, {F_##name##_FLOAT4, haul_float_to_integer}, \
    {F_FLOAT8_##name, haul_integer_to_float}, {F_##name##_FLOAT8, haul_float_to_integer}, \
    {F_NUMERIC_##name, haul_integer_to_numeric}, {F_##name##_NUMERIC, haul_numeric_to_integer}

#define FLOAT(name) \
    OPERATORS(name, FLOAT8, float), \
    {F_##name##UM, haul_float_negate}, \
    {F_##name##ABS, haul_float_abs}, {F_ABS_##name, haul_float_abs}, \
    {F_##name##_NUMERIC, haul_numeric_to_float}

#define LENGTHS(name, type) \
    {F_LENGTH_##name, haul_text_length, type}, {F_CHAR_LENGTH_##name, haul_text_length, type}, \
    {F_CHARACTER_LENGTH_##name, haul_text_length, type}, \
    {F_OCTET_LENGTH_##name, haul_text_octet_length}

static const haul_allowed_function allowed[] = {
    INTEGER(INT2), INTEGER(INT4), INTEGER(INT8),
    OPERATORS(INT24, INT8, integer), OPERATORS(INT42, INT8, integer),
    OPERATORS(INT28, INT8, integer), OPERATORS(INT82, INT8, integer),
    OPERATORS(INT48, INT8, integer), OPERATORS(INT84, INT8, integer),
    {F_INT2_INT4, haul_integer_cast}, {F_INT2_INT8, haul_integer_cast},
    {F_INT4_INT2, haul_integer_cast}, {F_INT4_INT8, haul_integer_cast},
    {F_INT8_INT2, haul_integer_cast}, {F_INT8_INT4, haul_integer_cast},

    COMPARISONS(BOOL, , BOOL),
    {F_INT4_BOOL, haul_integer_cast}, {F_BOOL_INT4, haul_integer_cast},

    FLOAT(FLOAT4), FLOAT(FLOAT8),
    OPERATORS(FLOAT48, FLOAT8, float), OPERATORS(FLOAT84, FLOAT8, float),
    {F_FLOAT4_FLOAT8, haul_float_cast}, {F_FLOAT8_FLOAT4, haul_float_cast},

    COMPARISONS(NUMERIC_, , NUMERIC),
    {F_NUMERIC_ADD, haul_numeric_add}, {F_NUMERIC_SUB, haul_numeric_subtract},
    {F_NUMERIC_MUL, haul_numeric_multiply}, {F_NUMERIC_DIV, haul_numeric_divide},
    {F_NUMERIC_UMINUS, haul_numeric_negate},
    {F_NUMERIC_ABS, haul_numeric_abs}, {F_ABS_NUMERIC, haul_numeric_abs},
    {F_ROUND_NUMERIC, haul_numeric_round}, {F_ROUND_NUMERIC_INT4, haul_numeric_round},
    {F_NUMERIC_NUMERIC_INT4, haul_numeric_apply_typmod},

    /* A timestamptz meets only its own type here, since anything else depends on the time zone. */
    COMPARISONS(DATE_, , DATE), COMPARISONS(TIME_, , TIME),
    COMPARISONS(TIMESTAMP_, , TIMESTAMP), COMPARISONS(TIMESTAMPTZ_, , TIMESTAMPTZ),
    COMPARISONS(DATE_, _TIMESTAMP, TIMESTAMP), COMPARISONS(TIMESTAMP_, _DATE, TIMESTAMP),
    {F_DATE_PLI, haul_integer_add}, {F_INTEGER_PL_DATE, haul_integer_add},
    {F_DATE_MII, haul_integer_subtract}, {F_DATE_MI, haul_integer_subtract},
    {F_TIMESTAMP_DATE, haul_date_to_timestamp}, {F_DATE_TIMESTAMP, haul_timestamp_to_date},

    {F_TEXTEQ, NULL, HAUL_TYPE_TEXT, HAUL_EQUAL},
    {F_TEXTNE, NULL, HAUL_TYPE_TEXT, HAUL_LESS | HAUL_GREATER},
    ORDERINGS(TEXT_, , TEXT), COMPARISONS(BPCHAR, , BPCHAR),
    LENGTHS(TEXT, HAUL_TYPE_OTHER), LENGTHS(BPCHAR, HAUL_TYPE_BPCHAR),
    {F_LTRIM_TEXT, haul_text_ltrim}, {F_RTRIM_TEXT, haul_text_rtrim},
    {F_BTRIM_TEXT, haul_text_btrim}, {F_TEXT_BPCHAR, haul_text_rtrim},
    {F_TEXTCAT, haul_text_concatenate},
    {F_VARCHAR_VARCHAR_INT4_BOOL, haul_text_apply_typmod},
    {F_BPCHAR_BPCHAR_INT4_BOOL, haul_text_apply_typmod},

    COMPARISONS(BYTEA, , BYTEA), COMPARISONS(UUID_, , UUID), COMPARISONS(ENUM_, , ENUM),
    {F_LENGTH_BYTEA, haul_text_octet_length}, {F_OCTET_LENGTH_BYTEA, haul_text_octet_length},
};

/* clang-format on */

const haul_allowed_function *
haul_find_allowed_function(Oid oid)
{
    for (size_t i = 0; i < lengthof(allowed); i++)
        if (allowed[i].oid == oid)
            return &allowed[i];
    return NULL;
}

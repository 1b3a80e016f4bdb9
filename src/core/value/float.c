/*
 * float.c: real and double precision; compare the server's float4in(), float8in() and their
 * outputs.
 *
 * A real is parsed as such: going through a double would round twice.  The server refuses text
 * that overflows or underflows, so an infinity or a zero counts only if it was written as one.
 */
#include "core/value/float_text.h"
#include "core/value/from_chars.h"

/* The value of a stored real, whose bits are the low half of the cell's word. */
haul_inline float
stored_float4(const haul_cell *cell)
{
    float value;

    memcpy(&value, &cell->word, sizeof(value));
    return value;
}

/* The reverse of stored_float4().  Always returns true. */
haul_inline bool
set_float4(haul_cell *cell, float value)
{
    cell->word = (int32_t) haul_read32(&value);
    return true;
}

/* Whether all the digits before any exponent are zeros. */
static bool
is_written_as_zero(const haul_cell *cell)
{
    for (size_t i = 0; i < cell->length && (cell->data[i] | 0x20) != 'e'; i++)
        if (cell->data[i] >= '1' && cell->data[i] <= '9')
            return false;
    return true;
}

/* The quick part for real: plain decimal notation, which has no exponent. */
haul_inline bool
parse_float4(const haul_codec *codec, haul_cell *cell, char *room)
{
    haul_plain_number number;
    int64_t bits;

    if (!haul_read_plain_number(cell, &number))
        return false;
    bits = haul_float_from_digits(number.digits, number.places);
    if (bits < 0)
        return false;
    cell->word = (int32_t) ((uint64_t) bits | number.negative << 31);
    return true;
}

/* The quick part for double precision: plain decimal notation. */
haul_inline bool
parse_float8(const haul_codec *codec, haul_cell *cell, char *room)
{
    haul_plain_number number;
    int64_t bits;

    if (!haul_read_plain_number(cell, &number))
        return false;
    if (number.count <= DBL_DIG)
    {
        /* Both operands are exact, so the division rounds once. */
        double value =
            (double) (int64_t) number.digits / (double) (int64_t) haul_powers_of_ten[number.places];

        bits = (int64_t) haul_read64(&value);
    }
    else
        bits = haul_double_from_digits(number.digits, number.places);
    if (bits < 0)
        return false;
    cell->word = (int64_t) ((uint64_t) bits | number.negative << 63);
    return true;
}

/* Sets the cell to the value of text, which may have an exponent.  narrow asks for a real. */
static bool
parse_finite(haul_cell *cell, const haul_cell *text, bool narrow)
{
    float single = 0;
    double value = 0;

    if (narrow ? !haul_float_from_chars(text->data, text->length, &single)
               : !haul_double_from_chars(text->data, text->length, &value))
        return false;
    value = narrow ? single : value;
    if (!isfinite(value) || (value == 0 && !is_written_as_zero(text)))
        return false;
    cell->real = value;
    return !narrow || set_float4(cell, single);
}

/* The careful part: spaces, a plus sign, an exponent, many digits, NaN and the infinities. */
static bool
parse_unusual(const haul_codec *codec, haul_cell *cell, haul_arena *arena)
{
    static const struct
    {
        const char *word;
        float value;
    } specials[] = {{"NaN", NAN}, {"Infinity", INFINITY}, {"-Infinity", -INFINITY},
                    {"nan", NAN}, {"inf", INFINITY},      {"-inf", -INFINITY}};
    bool narrow = codec->type == HAUL_TYPE_FLOAT4;
    haul_cell text = haul_cell_trimmed(cell);
    size_t plus = text.length > 1 && text.data[0] == '+' && text.data[1] != '-';
    haul_cell number = {.data = text.data + plus, .length = text.length - (uint32_t) plus};

    if (parse_finite(cell, &number, narrow))
        return true;
    for (size_t i = 0; i < haul_lengthof(specials); i++)
    {
        if (!haul_cell_is(&text, specials[i].word))
            continue;
        cell->real = specials[i].value;
        return !narrow || set_float4(cell, specials[i].value);
    }
    return false;
}

/*
 * Stores a double of HAUL_FORM_WORD as a real.  Like dtof(), this refuses to overflow or underflow.
 */
haul_inline bool
narrow_float4(const haul_codec *codec, haul_cell *cell, char *room)
{
    float value = (float) cell->real;

    return (!isinf(value) || isinf(cell->real)) && (value != 0 || cell->real == 0) &&
           set_float4(cell, value);
}

/* Makes a HAUL_FORM_WORD cell, which holds a double, of a stored real. */
haul_inline bool
widen_float4(const haul_codec *codec, haul_cell *cell, char *room)
{
    cell->real = stored_float4(cell);
    return true;
}

/*
 * Prints a real.  A value that haul_print_plain() declines goes to settings->print_float4, which is
 * the server's Ryu printer.  That is NULL if extra_float_digits asks for fewer digits, and every
 * value is then left to the server.
 */
haul_inline bool
print_float4(const haul_codec *codec, haul_cell *cell, char *room)
{
    int (*print)(float, char *) = codec->settings->print_float4;
    float value = stored_float4(cell);

    return print != NULL &&
           (haul_print_plain(cell, value, FLT_MANT_DIG, HAUL_PLAIN_FLOAT4_LIMIT, room) ||
            haul_cell_set(cell, room, room + print(value, room)));
}

/* Prints a double precision value, in the same way as print_float4(). */
haul_inline bool
print_float8(const haul_codec *codec, haul_cell *cell, char *room)
{
    int (*print)(double, char *) = codec->settings->print_float8;

    return print != NULL &&
           (haul_print_plain(cell, cell->real, DBL_MANT_DIG, HAUL_PLAIN_FLOAT8_LIMIT, room) ||
            haul_cell_set(cell, room, room + print(cell->real, room)));
}

HAUL_PARSER(float4_text_in, 0, parse_float4, parse_unusual)
HAUL_PARSER(float4_word_in, 0, narrow_float4, NULL)
HAUL_PRINTER(float4_text_out, HAUL_PLAIN_NUMBER_ROOM, print_float4, NULL)
HAUL_PRINTER(float4_word_out, 0, widen_float4, NULL)
HAUL_PARSER(float8_text_in, 0, parse_float8, parse_unusual)
HAUL_PRINTER(float8_text_out, HAUL_PLAIN_NUMBER_ROOM, print_float8, NULL)

const haul_converters haul_float4_converters = {{float4_text_in, haul_receive_4, float4_word_in},
                                                {float4_text_out, haul_send_4, float4_word_out}};
const haul_converters haul_float8_converters = {{float8_text_in, haul_receive_8, haul_parse_as_is},
                                                {float8_text_out, haul_send_8, haul_print_as_is}};

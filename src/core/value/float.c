/*
 * float.c: real and double precision.
 *
 * A real is parsed as such: going through a double would round twice.  The server refuses text
 * that overflows or underflows, so an infinity or a zero counts only if it was spelled as one.
 */
#include "core/value/convert.h"
#include "core/value/from_chars.h"

#include <math.h>

/* What PostgreSQL's printers may write, rounded up. */
#define TEXT_ROOM 32

haul_inline float
stored_float4(const haul_cell *cell)
{
    float value;

    memcpy(&value, &cell->word, sizeof(value));
    return value;
}

haul_inline bool
set_float4(haul_cell *cell, float value)
{
    cell->word = (int32_t) haul_load32(&value);
    return true;
}

static bool
spells_zero(const haul_cell *cell)
{
    for (size_t i = 0; i < cell->length && (cell->data[i] | 0x20) != 'e'; i++)
        if (cell->data[i] >= '1' && cell->data[i] <= '9')
            return false;
    return true;
}

haul_inline bool
parse_float4(const haul_codec *codec, haul_cell *cell, char *room)
{
    float value;

    return haul_float_from_chars(cell->data, cell->length, &value) && isfinite(value) &&
           (value != 0 || spells_zero(cell)) && set_float4(cell, value);
}

haul_inline bool
parse_float8(const haul_codec *codec, haul_cell *cell, char *room)
{
    double value;

    if (!haul_double_from_chars(cell->data, cell->length, &value) || !isfinite(value) ||
        (value == 0 && !spells_zero(cell)))
        return false;
    cell->real = value;
    return true;
}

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

    for (size_t i = 0; i < haul_lengthof(specials); i++)
    {
        if (!haul_cell_is(&text, specials[i].word))
            continue;
        if (narrow)
            return set_float4(cell, specials[i].value);
        cell->real = specials[i].value;
        return true;
    }
    if (text.length > 1 && text.data[0] == '+' && text.data[1] != '-')
        haul_cell_set(&text, text.data + 1, text.data + text.length);
    if (!(narrow ? parse_float4(codec, &text, NULL) : parse_float8(codec, &text, NULL)))
        return false;
    cell->word = text.word;
    return true;
}

/* As the cast does, this refuses to overflow or underflow. */
haul_inline bool
narrow_float4(const haul_codec *codec, haul_cell *cell, char *room)
{
    float value = (float) cell->real;

    return (!isinf(value) || isinf(cell->real)) && (value != 0 || cell->real == 0) &&
           set_float4(cell, value);
}

haul_inline bool
widen_float4(const haul_codec *codec, haul_cell *cell, char *room)
{
    cell->real = stored_float4(cell);
    return true;
}

haul_inline bool
print_float4(const haul_codec *codec, haul_cell *cell, char *room)
{
    int (*print)(float, char *) = codec->settings->print_float4;

    return print != NULL && haul_cell_set(cell, room, room + print(stored_float4(cell), room));
}

haul_inline bool
print_float8(const haul_codec *codec, haul_cell *cell, char *room)
{
    int (*print)(double, char *) = codec->settings->print_float8;

    return print != NULL && haul_cell_set(cell, room, room + print(cell->real, room));
}

HAUL_PARSER(float4_text_in, 0, parse_float4, parse_unusual)
HAUL_PARSER(float4_word_in, 0, narrow_float4, NULL)
HAUL_PRINTER(float4_text_out, TEXT_ROOM, print_float4, NULL)
HAUL_PRINTER(float4_word_out, 0, widen_float4, NULL)
HAUL_PARSER(float8_text_in, 0, parse_float8, parse_unusual)
HAUL_PRINTER(float8_text_out, TEXT_ROOM, print_float8, NULL)

const haul_type_info haul_float4_info = {{float4_text_in, haul_receive_4, float4_word_in},
                                         {float4_text_out, haul_send_4, float4_word_out},
                                         4,
                                         4};
const haul_type_info haul_float8_info = {{float8_text_in, haul_receive_8, haul_keep_in},
                                         {float8_text_out, haul_send_8, haul_keep_out},
                                         8,
                                         8};

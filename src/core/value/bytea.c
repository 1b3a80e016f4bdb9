/*
 * bytea.c: bytea.  Mirrors byteain() and byteaout(); the binary form is the stored one.
 *
 * Hexadecimal text with spaces in it, and printing as escapes, are left alone.
 */
#include "core/value/convert.h"
#include "support/digits.h"
#include "core/value/text.h"
#include "support/vector.h"

/* The longest value that is printed here.  Twice this is well within what the server can print. */
#define LONGEST_PRINTED ((size_t) 1 << 28)

/* Parses \x and pairs of hexadecimal digits, 32 digits at a time. */
static bool
parse_hex(haul_cell *cell, haul_arena *arena)
{
    const char *text = cell->data + 2;
    size_t size = cell->length / 2 - 1;
    char *room = haul_arena_reserve(arena, size);
    char last[64];
    size_t done = 0;

    if (room == NULL || cell->length % 2 != 0)
        return false;
    for (; size - done > 16; done += 16, text += 32)
        if (!haul_decode_hex(haul_read_vector(text), haul_read_vector(text + 16), room + done))
            return false;

    /*
     * The last digits are filled up with zeros, so that the padding cannot make them look invalid.
     */
    memcpy(last, text, 32);
    memset(last + 2 * (size - done), '0', 32);
    return haul_decode_hex(haul_read_vector(last), haul_read_vector(last + 16), room + done) &&
           haul_cell_keep(cell, arena, room, room + size);
}

/* Whether three bytes are octal digits from 000 to 377. */
static bool
is_octal_byte(const char *text)
{
    return (text[0] & ~3) == '0' && (text[1] & ~7) == '0' && (text[2] & ~7) == '0';
}

/* Parses the escape format, in which a backslash comes before another or before an octal byte. */
static bool
parse_escapes(haul_cell *cell, haul_arena *arena)
{
    const char *end = cell->data + cell->length;
    char *room = haul_arena_reserve(arena, cell->length);
    char *to = room;

    if (room == NULL)
        return false;
    for (const char *at = cell->data; at < end; at++)
    {
        if (*at != '\\' || (end - at > 1 && *++at == '\\'))
            *to++ = *at;
        else if (end - at > 2 && is_octal_byte(at))
        {
            *to++ = (char) ((at[0] & 3) << 6 | (at[1] & 7) << 3 | (at[2] & 7));
            at += 2;
        }
        else
            return false;
    }
    return haul_cell_keep(cell, arena, room, to);
}

/* Parses the hexadecimal format or the escape format, as the first two bytes say. */
static bool
parse_either(const haul_codec *codec, haul_cell *cell, haul_arena *arena)
{
    if (cell->length >= 2 && cell->data[0] == '\\' && cell->data[1] == 'x')
        return parse_hex(cell, arena);
    return haul_text_acceptable(codec, cell) && parse_escapes(cell, arena);
}

/* Prints \x and two digits for each byte. */
static bool
print_hex(const haul_codec *codec, haul_cell *cell, haul_arena *arena)
{
    size_t size = cell->length;
    char *room;

    if (!codec->settings->hex_bytea || size > LONGEST_PRINTED)
        return false;
    room = haul_arena_reserve(arena, 2 + 2 * size);
    if (room == NULL)
        return false;
    room[0] = '\\';
    room[1] = 'x';
    for (size_t done = 0; done < size; done += 16)
    {
        haul_bytes text[2];

        haul_encode_hex(haul_read_vector(cell->data + done), text);
        memcpy(room + 2 + 2 * done, text, sizeof(text));
    }
    return haul_cell_keep(cell, arena, room, room + 2 + 2 * size);
}

HAUL_PARSER(bytea_text_in, 0, NULL, parse_either)
HAUL_PRINTER(bytea_text_out, 0, NULL, print_hex)

const haul_converters haul_bytea_converters = {{bytea_text_in, haul_parse_as_is, NULL},
                                               {bytea_text_out, haul_print_as_is, NULL}};

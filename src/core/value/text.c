/*
 * text.c: text, varchar, char and citext.  A value is copied only if it needs spaces added.
 *
 * Mirrors textin(), varchar_input() and bpchar_input(), which the receive functions share.  A
 * typmod counts characters, not bytes, and a longer value is cut if only spaces are lost.
 */
#include "core/value/text.h"

/* The widest char(n) for pad_ascii(), which reads n bytes of a cell however short the cell is. */
#define WIDEST_QUICK_CHAR HAUL_PADDING

/* The n of varchar(n) or char(n), in characters; SIZE_MAX if there is none. */
haul_inline size_t
length_limit(const haul_codec *codec)
{
    bool limited = (codec->type == HAUL_TYPE_VARCHAR || codec->type == HAUL_TYPE_BPCHAR) &&
                   codec->typmod >= HAUL_VARLENA_HEADER;

    return limited ? (size_t) codec->typmod - HAUL_VARLENA_HEADER : SIZE_MAX;
}

/* How many characters a valid cell has; SIZE_MAX if only the server can tell. */
static size_t
count_characters(const haul_value_settings *settings, const haul_cell *cell)
{
    size_t count = 0;

    if (settings->encoding == HAUL_ENCODING_SINGLE_BYTE || haul_text_is_ascii(settings, cell))
        return cell->length;
    if (settings->encoding != HAUL_ENCODING_UTF8)
        return SIZE_MAX;

    /* Every byte but a continuation byte, 10xxxxxx, starts a character. */
    for (size_t i = 0; i < cell->length; i++)
        count += (cell->data[i] & 0xC0) != 0x80;
    return count;
}

/* Cuts or pads a valid cell as its column's typmod requires. */
static bool
apply_typmod(const haul_codec *codec, haul_cell *cell, haul_arena *arena)
{
    size_t limit = length_limit(codec);
    size_t characters = count_characters(codec->settings, cell);
    size_t length = cell->length;
    char *room;

    if (characters == SIZE_MAX)
        return false;
    for (; characters > limit; characters--)
        if (cell->data[--length] != ' ')
            return false;
    if (codec->type != HAUL_TYPE_BPCHAR || characters == limit)
        return haul_cell_set(cell, cell->data, cell->data + length);

    room = haul_arena_reserve(arena, length + limit - characters);
    if (room == NULL)
        return false;
    memcpy(room, cell->data, length);
    memset(room + length, ' ', limit - characters);
    return haul_cell_keep(cell, arena, room, room + length + limit - characters);
}

/* Whether the cell's length in bytes alone shows that it needs no cutting or padding. */
haul_inline bool
obeys_typmod(const haul_codec *codec, const haul_cell *cell)
{
    size_t limit = length_limit(codec);

    /* No character is shorter than a byte, and a valid text of one byte is one character. */
    if (codec->type == HAUL_TYPE_BPCHAR && limit != SIZE_MAX)
        return cell->length == 1 && limit == 1;
    return cell->length <= limit;
}

/* The quick part for text that is known to be valid. */
haul_inline bool
parse_trusted(const haul_codec *codec, haul_cell *cell, char *room)
{
    return obeys_typmod(codec, cell);
}

/* The quick part for text that is not known to be valid. */
haul_inline bool
parse_ascii(const haul_codec *codec, haul_cell *cell, char *room)
{
    return obeys_typmod(codec, cell) && haul_text_is_ascii(codec->settings, cell);
}

/*
 * The quick part for char(n): copies an ASCII value, which is always valid, with spaces after it up
 * to n.  The loop's length depends on the column alone, so it is always predicted.
 */
haul_inline bool
pad_ascii(const haul_codec *codec, haul_cell *cell, char *room)
{
    size_t limit = (size_t) codec->typmod - HAUL_VARLENA_HEADER;
    haul_signed_bytes index = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    haul_signed_bytes others = {0};
    int8_t length = (int8_t) cell->length;

    for (size_t done = 0; done < limit; done += 16, index += 16)
    {
        haul_bytes inside = (haul_bytes) (index < length);

        /*
         * The two XORs cancel inside the value, and turn the masked-off zeros beyond it into
         * spaces.
         */
        haul_bytes bytes = ((haul_read_vector(cell->data + done) ^ ' ') & inside) ^ ' ';

        haul_write_vector(room + done, bytes);
        others |= (haul_signed_bytes) bytes < 1;
    }
    return cell->length <= limit && haul_top_bits(others) == 0 &&
           haul_cell_set(cell, room, room + limit);
}

/* The careful part for text that is not known to be valid. */
static bool
check_and_apply_typmod(const haul_codec *codec, haul_cell *cell, haul_arena *arena)
{
    return haul_text_acceptable(codec, cell) &&
           (obeys_typmod(codec, cell) || apply_typmod(codec, cell, arena));
}

HAUL_PARSER(trusted_in, 0, parse_trusted, apply_typmod)

/* Inlined into string_in(), this loop takes two more instructions for each cell. */
static haul_converter untrusted_in __attribute__((noinline));
HAUL_PARSER(untrusted_in, 0, parse_ascii, check_and_apply_typmod)

/* Chooses the parts that suit the column's type, its typmod and the trust in its text. */
static size_t
string_in(const haul_codec *codec, haul_cell *cells, size_t count, haul_arena *arena)
{
    bool trusted = haul_text_trusted(codec);
    size_t limit = length_limit(codec);

    if (codec->type == HAUL_TYPE_BPCHAR && limit > 1 && limit <= WIDEST_QUICK_CHAR)
        return haul_convert(
            codec, cells, count, arena, HAUL_CELL_VALUE,
            (haul_parts){limit, pad_ascii, trusted ? apply_typmod : check_and_apply_typmod}, NULL);
    if (!trusted)
        return untrusted_in(codec, cells, count, arena);
    if (limit == SIZE_MAX)
        return haul_parse_as_is(codec, cells, count, arena);
    return trusted_in(codec, cells, count, arena);
}

/* The quick part of printing if settings->ascii_only is set: accepts only ASCII text. */
haul_inline bool
print_ascii(const haul_codec *codec, haul_cell *cell, char *room)
{
    return haul_text_is_ascii(codec->settings, cell);
}

size_t
haul_text_out(const haul_codec *codec, haul_cell *cells, size_t count, haul_arena *arena)
{
    if (!codec->settings->ascii_only)
        return haul_print_as_is(codec, cells, count, arena);
    return haul_convert(codec, cells, count, arena, HAUL_CELL_STORED,
                        (haul_parts){0, print_ascii, NULL}, NULL);
}

const haul_converters haul_text_converters = {{string_in, string_in, NULL},
                                              {haul_text_out, haul_text_out, NULL}};

/*
 * integer.c: smallint, integer and bigint.
 *
 * Other bases and underscores came with PostgreSQL 16, and are left alone for older servers.
 */
#include "core/value/convert.h"
#include "core/value/digits.h"
#include "core/value/vector.h"

#define FIRST_MAJOR_WITH_BASES 16

haul_inline int64_t
narrowed(int64_t value, size_t width)
{
    if (width == 2)
        return (int16_t) value;
    return width == 4 ? (int32_t) value : value;
}

haul_inline bool
set_integer(haul_cell *cell, uint64_t magnitude, bool negative, size_t width)
{
    uint64_t sign = 0 - (uint64_t) negative;

    if (magnitude > (UINT64_MAX >> (65 - 8 * width)) + negative)
        return false;
    cell->word = (int64_t) ((magnitude ^ sign) - sign);
    return true;
}

/* An optional minus sign and up to 19 digits, which cannot overflow 64 bits. */
haul_inline bool
parse_decimal(haul_cell *cell, size_t width)
{
    bool negative = cell->data[0] == '-';
    const char *text = cell->data + negative;
    size_t length = (size_t) cell->length - negative;
    uint64_t first = haul_load_last_digits(text, length);
    uint64_t wrong = haul_non_digits(first);
    uint64_t magnitude = haul_digits_value(first);

    if (haul_unlikely(length - 1 >= 8))
    {
        if (length - 1 >= 19)
            return false;
        for (size_t done = (length - 1) % 8 + 1; done < length; done += 8)
        {
            uint64_t next = haul_load_digits(text + done);

            wrong |= haul_non_digits(next);
            magnitude = magnitude * 100000000 + haul_digits_value(next);
        }
        return wrong == 0 && set_integer(cell, magnitude, negative, width);
    }
    if (wrong != 0 || (width == 2 && magnitude > (uint64_t) INT16_MAX + negative))
        return false;
    cell->word = ((int64_t) magnitude ^ -(int64_t) negative) + negative;
    return true;
}

static uint32_t
base_of(char letter)
{
    switch (letter | 0x20)
    {
        case 'x':
            return 16;
        case 'o':
            return 8;
        case 'b':
            return 2;
        default:
            return 10;
    }
}

static bool
parse_any_base(const haul_codec *codec, haul_cell *cell, haul_arena *arena)
{
    bool modern = codec->settings->server_major >= FIRST_MAJOR_WITH_BASES;
    haul_cell text = haul_cell_trimmed(cell);
    const char *at = text.data;
    const char *end = at + text.length;
    bool negative = at < end && *at == '-';
    uint64_t magnitude = 0;
    uint32_t base = 10;

    at += at < end && (*at == '-' || *at == '+');
    if (modern && end - at > 2 && at[0] == '0')
        base = base_of(at[1]);
    if (base != 10)
        at += 2;
    else if (at == end || *at == '_')
        return false;

    for (; at < end; at++)
    {
        uint32_t digit;

        at += modern && *at == '_' && end - at > 1;
        digit = haul_hex_value(*at);
        if (digit >= base || __builtin_mul_overflow(magnitude, base, &magnitude) ||
            __builtin_add_overflow(magnitude, digit, &magnitude))
            return false;
    }
    return set_integer(cell, magnitude, negative, haul_type_info_of(codec->type)->width);
}

/* A sign and 19 digits, in whole words. */
#define TEXT_ROOM(width) ((width) == 2 ? 9 : (width) == 4 ? 17 : 25)

/* Writes whole words that end where the room does, and starts the cell after their zeros. */
haul_inline bool
print_decimal(haul_cell *cell, char *room, size_t width)
{
    int64_t value = narrowed(cell->word, width);
    uint64_t magnitude = value < 0 ? 0 - (uint64_t) value : (uint64_t) value;
    char *end = room + TEXT_ROOM(width);
    char *start = end - 8;
    uint64_t digits;

    for (; width > 2 && haul_unlikely(magnitude >= 100000000); magnitude /= 100000000, start -= 8)
        haul_store64(start, haul_value_digits((uint32_t) (magnitude % 100000000)) | HAUL_ZEROS);
    digits = haul_value_digits((uint32_t) magnitude);
    haul_store64(start, digits | HAUL_ZEROS);
    start += haul_leading_zeros(digits);
    start[-1] = '-';
    return haul_cell_set(cell, start - (value < 0), end);
}

#define INTEGER_TYPE(width)                                                                        \
    haul_inline bool parse_##width(const haul_codec *codec, haul_cell *cell, char *room)           \
    {                                                                                              \
        return parse_decimal(cell, width);                                                         \
    }                                                                                              \
    haul_inline bool print_##width(const haul_codec *codec, haul_cell *cell, char *room)           \
    {                                                                                              \
        return print_decimal(cell, room, width);                                                   \
    }                                                                                              \
    haul_inline bool fits_##width(const haul_codec *codec, haul_cell *cell, char *room)            \
    {                                                                                              \
        return narrowed(cell->word, width) == cell->word;                                          \
    }                                                                                              \
    haul_inline bool widen_##width(const haul_codec *codec, haul_cell *cell, char *room)           \
    {                                                                                              \
        cell->word = narrowed(cell->word, width);                                                  \
        return true;                                                                               \
    }                                                                                              \
    HAUL_PARSER(text_in_##width, 0, parse_##width, parse_any_base)                                 \
    HAUL_PARSER(word_in_##width, 0, fits_##width, NULL)                                            \
    HAUL_PRINTER(text_out_##width, TEXT_ROOM(width), print_##width, NULL)                          \
    HAUL_PRINTER(word_out_##width, 0, widen_##width, NULL)                                         \
    const haul_type_info haul_int##width##_info = {                                                \
        {text_in_##width, haul_receive_##width, word_in_##width},                                  \
        {text_out_##width, haul_send_##width, word_out_##width},                                   \
        width,                                                                                     \
        width};

INTEGER_TYPE(2)
INTEGER_TYPE(4)
INTEGER_TYPE(8)

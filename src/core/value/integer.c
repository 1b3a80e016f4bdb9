/*
 * integer.c: smallint, integer and bigint.
 *
 * Mirrors pg_strtoint16_safe(), pg_strtoint32_safe() and pg_strtoint64_safe(), and for printing
 * pg_lltoa().  `width` is always the type's size in bytes.  With s all ones or zero, (x ^ s) - s is
 * -x or x, which is how signs are applied here without a branch.
 *
 * This converter depends on the server's major version: 0x, 0o, 0b and underscores came with
 * PostgreSQL 16, and are left alone for an older server.  The core is built once for all versions,
 * so the version arrives at run time, in haul_value_settings.server_major.  The extension's codec.c
 * sets that to the version that it was compiled for, and the command to that of its connection.
 */
#include "core/value/simd/group.h"
#include "support/ascii.h"

#define FIRST_MAJOR_WITH_BASES 16

/* The value of a word's low `width` bytes, taken as signed. */
haul_inline int64_t
narrowed(int64_t value, size_t width)
{
    if (width == 2)
        return (int16_t) value;
    return width == 4 ? (int32_t) value : value;
}

/* Stores a magnitude with its sign (negative is 1 or 0), unless the type cannot hold that. */
haul_inline bool
set_integer(haul_cell *cell, uint64_t magnitude, size_t negative, size_t width)
{
    uint64_t sign = 0 - negative;

    if (magnitude > (UINT64_MAX >> (65 - 8 * width)) + negative)
        return false;
    cell->word = (int64_t) ((magnitude ^ sign) - sign);
    return true;
}

/*
 * The quick part: an optional minus sign and up to 19 digits, which cannot overflow 64 bits.  The
 * first word takes the digits that are left over from whole words of eight.
 */
haul_inline bool
parse_decimal(haul_cell *cell, size_t width)
{
    size_t negative = haul_is_minus(cell->data[0]);
    const char *text = cell->data + negative;
    size_t length = (size_t) cell->length - negative;
    uint64_t first = haul_read_last_digits(text, length);
    uint64_t wrong = haul_non_digits(first);
    uint64_t magnitude = haul_digits_value(first);

    /* A length of 0 wraps around, and is refused with those above 19. */
    if (haul_unlikely(length - 1 >= 8))
    {
        if (length - 1 >= 19)
            return false;
        for (size_t done = (length - 1) % 8 + 1; done < length; done += 8)
        {
            uint64_t next = haul_read_digits(text + done);

            wrong |= haul_non_digits(next);
            magnitude = magnitude * 100000000 + haul_digits_value(next);
        }
        return wrong == 0 && set_integer(cell, magnitude, negative, width);
    }
    if (wrong != 0 || (width == 2 && magnitude > (uint64_t) INT16_MAX + negative))
        return false;
    cell->word = ((int64_t) magnitude ^ -(int64_t) negative) + (int64_t) negative;
    return true;
}

/*
 * The group part: four cells of up to eight bytes each, the sign included.  A negative zero is
 * refused, because a minus sign without digits would look the same here.
 */
haul_inline bool
parse_group(haul_cell *cells, size_t width)
{
    haul_words minus[2];
    haul_words first;
    haul_words second;
    haul_quads values;
    haul_quads negative;
    haul_quads wrong;

    if (haul_group_surplus(cells, 1) >= 8)
        return false;
    first = haul_read_two_numbers(cells, /* tail = */ 0, &minus[0]);
    second = haul_read_two_numbers(cells + 2, /* tail = */ 0, &minus[1]);
    values = haul_join_pairs(haul_vector_digits_to_limbs(first, second), 10000);
    negative = haul_low_quads(minus[0], minus[1]) > 0;
    wrong = (values == 0) & negative;
    if (width == 2)
        wrong |= values > INT16_MAX;
    return haul_is_zero((haul_words) wrong | haul_excess(first, HAUL_EACH_BYTE(9)) |
                        haul_excess(second, HAUL_EACH_BYTE(9))) &&
           haul_group_set_words(cells, (values ^ negative) - negative);
}

/*
 * The careful part: also takes spaces around the number, a plus sign, other bases and underscores.
 */
static bool
parse_any_base(const haul_codec *codec, haul_cell *cell, haul_arena *arena)
{
    bool takes_bases = codec->settings->server_major >= FIRST_MAJOR_WITH_BASES;
    haul_cell text = haul_cell_trimmed(cell);
    const char *at = text.data;
    const char *end = at + text.length;
    bool negative = at < end && *at == '-';
    uint64_t magnitude = 0;
    uint32_t base = 10;
    size_t width = codec->type == HAUL_TYPE_INT2 ? 2 : codec->type == HAUL_TYPE_INT4 ? 4 : 8;

    at += at < end && (*at == '-' || *at == '+');
    if (takes_bases && end - at > 2 && at[0] == '0')
    {
        char letter = haul_ascii_lower(at[1]);

        base = letter == 'x' ? 16 : letter == 'o' ? 8 : letter == 'b' ? 2 : 10;
    }
    if (base != 10)
        at += 2;
    else if (at == end || *at == '_')
        return false;

    for (; at < end; at++)
    {
        uint32_t digit;

        at += takes_bases && *at == '_' && end - at > 1;
        digit = haul_hex_value(*at);
        if (digit >= base || __builtin_mul_overflow(magnitude, base, &magnitude) ||
            __builtin_add_overflow(magnitude, digit, &magnitude))
            return false;
    }
    return set_integer(cell, magnitude, negative, width);
}

/* Room for a sign and the type's 5, 10 or 19 digits, which are written in whole words. */
#define TEXT_ROOM(width) ((width) == 2 ? 9 : (width) == 4 ? 17 : 25)

/* The quick part of printing.  The text ends where the room does. */
haul_inline bool
print_decimal(haul_cell *cell, char *room, size_t width)
{
    int64_t value = narrowed(cell->word, width);
    uint64_t sign = (uint64_t) (value >> 63);
    char *end = room + TEXT_ROOM(width);

    return haul_cell_set(cell, haul_put_before(end, ((uint64_t) value ^ sign) - sign, sign & 1),
                         end);
}

/* The text "000001002...999".  Counts, codes and flags are mostly small, and can point into it. */
/* clang-format off */
#define TEN(x) x "0" x "1" x "2" x "3" x "4" x "5" x "6" x "7" x "8" x "9"
#define HUNDRED(x) TEN(x "0") TEN(x "1") TEN(x "2") TEN(x "3") TEN(x "4") \
                   TEN(x "5") TEN(x "6") TEN(x "7") TEN(x "8") TEN(x "9")
static const char three_digits[3000 + HAUL_PADDING] =
    HUNDRED("0") HUNDRED("1") HUNDRED("2") HUNDRED("3") HUNDRED("4")
    HUNDRED("5") HUNDRED("6") HUNDRED("7") HUNDRED("8") HUNDRED("9");
/* clang-format on */

/* Points four cells with values from 0 to 999 into three_digits, past any leading zeros. */
haul_inline bool
print_small_group(haul_cell *cells, haul_quads values)
{
    haul_quads lengths = 1 - (values > 9) - (values > 99);

    haul_group_set_texts(cells, three_digits, 3 * values + 3 - lengths, lengths);
    return true;
}

/*
 * The group part of printing: up to eight digits each.  Each cell gets nine bytes of room, for a
 * sign and eight digits.  A minus sign is written before every number, and only the text of a
 * negative one includes it.
 */
haul_inline bool
print_group(haul_cell *cells, char *room, size_t width)
{
    haul_words first = haul_two_words(cells);
    haul_words second = haul_two_words(cells + 2);
    haul_quads values = haul_low_quads(first, second);
    haul_quads wide = {0};
    haul_quads negative;
    haul_quads magnitudes;
    haul_quads lengths;
    haul_quads starts;
    haul_words digits[2];

    if (width == 2)
        values = (haul_quads) ((haul_unsigned_quads) values << 16) >> 16;
    negative = values >> 31;

    /* A bigint fits 32 bits if its high half only repeats the sign of its low half. */
    if (width == 8)
        wide = haul_high_quads(first, second) != negative;
    if (!haul_group_is_stored(cells))
        return false;
    if (haul_top_bits((haul_signed_bytes) (wide | negative | (values > 999))) == 0)
        return print_small_group(cells, values);
    if (haul_top_bits((haul_signed_bytes) (wide | (values > 99999999) | (values < -99999999))) != 0)
        return false;

    magnitudes = (values ^ negative) - negative;
    lengths = 1 - (magnitudes > 9) - (magnitudes > 99) - (magnitudes > 999) - (magnitudes > 9999) -
              (magnitudes > 99999) - (magnitudes > 999999) - (magnitudes > 9999999);
    starts = (haul_quads){9, 18, 27, 36} - lengths;
    haul_vector_limbs_to_digits(haul_split_quads(magnitudes), digits);
    HAUL_UNROLLED
    for (size_t i = 0; i < HAUL_GROUP_SIZE; i++)
    {
        haul_write64(room + 9 * i + 1, (digits[i / 2] | HAUL_ZEROS)[i % 2]);
        room[(size_t) ((haul_pairs) starts)[2 * i] - 1] = '-';
    }
    haul_group_set_texts(cells, room, starts + negative, lengths - negative);
    return true;
}

/* Defines the converters for one width. */
#define INTEGER_TYPE(width)                                                                        \
    haul_inline bool parse_##width(const haul_codec *codec, haul_cell *cell, char *room)           \
    {                                                                                              \
        return parse_decimal(cell, width);                                                         \
    }                                                                                              \
    haul_inline bool print_##width(const haul_codec *codec, haul_cell *cell, char *room)           \
    {                                                                                              \
        return print_decimal(cell, room, width);                                                   \
    }                                                                                              \
    haul_inline bool parse_group_##width(const haul_codec *codec, haul_cell *cells, char *room)    \
    {                                                                                              \
        return parse_group(cells, width);                                                          \
    }                                                                                              \
    haul_inline bool print_group_##width(const haul_codec *codec, haul_cell *cells, char *room)    \
    {                                                                                              \
        return print_group(cells, room, width);                                                    \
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
    HAUL_PARSER(int##width##_text_in, 0, parse_##width, parse_any_base, parse_group_##width)       \
    HAUL_PARSER(int##width##_word_in, 0, fits_##width, NULL)                                       \
    HAUL_PRINTER(int##width##_text_out, TEXT_ROOM(width), print_##width, NULL,                     \
                 print_group_##width)                                                              \
    HAUL_PRINTER(int##width##_word_out, 0, widen_##width, NULL)                                    \
    const haul_converters haul_int##width##_converters = {                                         \
        {int##width##_text_in, haul_receive_##width, int##width##_word_in},                        \
        {int##width##_text_out, haul_send_##width, int##width##_word_out}};

INTEGER_TYPE(2)
INTEGER_TYPE(4)
INTEGER_TYPE(8)

/*
 * numeric.c: numeric.  numeric.h has the quick conversions, and decimal.c the general ones.
 *
 * Mirrors numeric_in(), numeric_out(), numeric_recv() and numeric_send().
 */
#include "core/value/numeric.h"

/* The binary form starts with four 16-bit fields: the count of limbs, weight, sign and scale. */
#define BINARY_HEADER 8

/* The values that are not numbers. */
static const struct
{
    const char *word;
    uint32_t sign;

    /* numeric_send() reads a scale out of any header, even one of these. */
    uint32_t sent_scale;
} specials[] = {{"NaN", HAUL_NUMERIC_NAN, 0},
                {"Infinity", HAUL_NUMERIC_INFINITY, 32},
                {"-Infinity", HAUL_NUMERIC_MINUS_INFINITY, 32}};

/* Points the cell at the stored form of a value, under the codec's typmod. */
static bool
keep_packed(const haul_codec *codec, haul_cell *cell, haul_arena *arena, haul_decimal *value)
{
    char *room = haul_arena_reserve(arena, haul_decimal_size(value));
    char *end = room != NULL ? haul_decimal_pack(value, codec->typmod, room) : NULL;

    return end != NULL && haul_cell_keep(cell, arena, room, end);
}

/* The quick part: a small value that needs no rounding. */
haul_inline bool
parse_small(const haul_codec *codec, haul_cell *cell, char *room)
{
    return haul_parse_small_numeric(cell, haul_small_limits_of(codec->typmod), room);
}

/*
 * The four limbs of each of two cells that end in `tail` bytes: none, or a point and digits.  Sets
 * bits of *wrong for a bad byte, and for a digit before the point that `limits` rules out.
 */
haul_inline haul_pairs
read_two_numerics(const haul_cell *cells, size_t tail, uint64_t limits, haul_words *minus,
                  haul_words *wrong)
{
    haul_words whole = haul_read_two_numbers(cells, tail, minus);
    haul_words rest = haul_read_two(cells[0].data + cells[0].length - tail,
                                    cells[1].data + cells[1].length - tail);
    haul_quads limbs;

    rest = (rest ^ haul_read64(".0000000")) & haul_low_bytes[tail];
    *wrong |= haul_excess(whole, limits) | haul_excess(rest, HAUL_EACH_BYTE(9) << 8);
    limbs = (haul_quads) haul_vector_digits_to_limbs(whole, rest >> 8);
    return (haul_pairs) __builtin_shufflevector(limbs, limbs, 0, 2, 1, 3);
}

/*
 * The group part, for small values with as many decimal places as the first.  A negative zero is
 * refused, since it may have no digit at all.
 */
haul_inline bool
parse_group(const haul_codec *codec, haul_cell *cells, char *room)
{
    haul_small_limits limits = haul_small_limits_of(codec->typmod);
    haul_words wrong = {0};
    haul_words minus[2];
    haul_pairs limbs[2];
    haul_quads negative;
    uint32_t nonzero;
    size_t tail;
    size_t places;

    if (cells->state != HAUL_CELL_VALUE)
        return false;
    tail = cells->length - haul_before_point(cells->data, cells->length);
    places = haul_max(tail, 1) - 1;
    if (tail > 8 || (int32_t) places > limits.places || haul_group_surplus(cells, tail + 1) >= 8)
        return false;
    limbs[0] = read_two_numerics(cells, tail, limits.whole, &minus[0], &wrong);
    limbs[1] = read_two_numerics(cells + 2, tail, limits.whole, &minus[1], &wrong);
    negative = haul_low_quads(minus[0], minus[1]) > 0;
    wrong |= (haul_words) (negative & ((haul_quads) haul_nonzero_limbs(limbs[0], limbs[1]) == 0));
    if (!haul_is_zero(wrong))
        return false;

    nonzero = haul_top_bits(haul_nonzero_limbs(limbs[0], limbs[1]));
    negative = (negative & 1 << HAUL_NUMERIC_SHORT_SIGN_SHIFT) |
               (int32_t) haul_small_scale_bits(limits, places);
    HAUL_UNROLLED
    for (size_t i = 0; i < HAUL_GROUP_SIZE; i++, nonzero >>= 4, room += HAUL_SMALL_NUMERIC_SIZE)
    {
        haul_cell stored = haul_place_small_numeric(
            ((haul_words) limbs[i / 2])[i % 2], nonzero & 15, ((haul_pairs) negative)[2 * i], room);

        haul_group_set_bytes(&cells[i], stored.data, stored.length, HAUL_CELL_STORED);
    }
    return true;
}

/* The careful part: any decimal text, NaN or an infinity. */
static bool
parse_any(const haul_codec *codec, haul_cell *cell, haul_arena *arena)
{
    haul_cell text = haul_cell_trimmed(cell);
    haul_decimal value;

    if (haul_decimal_read(&value, text.data, text.length))
        return keep_packed(codec, cell, arena, &value);
    for (size_t i = 0; i < haul_lengthof(specials); i++)
    {
        if (!haul_cell_is(&text, specials[i].word))
            continue;
        value.sign = specials[i].sign;
        value.count = value.scale = 0;
        return keep_packed(codec, cell, arena, &value);
    }
    return false;
}

/*
 * Stores four limbs, the first of weight 1, if each is valid and the typmod changes nothing.  No
 * digit may lie beyond `places`.
 */
haul_inline bool
set_small(const haul_codec *codec, haul_cell *cell, uint64_t limbs, size_t negative, size_t places,
          char *room)
{
    haul_small_limits limits = haul_small_limits_of(codec->typmod);
    haul_pairs pairs = (haul_pairs) (haul_words){limbs};
    haul_words digits[2];

    if ((int64_t) places > limits.places || !haul_is_zero((haul_words) (pairs > 9999)))
        return false;
    haul_vector_limbs_to_digits(pairs, digits);
    return haul_is_zero(
               haul_excesses(digits[0], (haul_words){limits.whole, haul_low_bytes[places]})) &&
           haul_set_small_numeric(cell, pairs, negative, haul_small_scale_bits(limits, places),
                                  room);
}

/* Turns four 16-bit numbers from big-endian into the machine's order, or back. */
haul_inline uint64_t
swap_limb_bytes(uint64_t limbs)
{
    const uint64_t low = UINT64_C(0x00FF00FF00FF00FF);

    return (limbs & low) << 8 | (limbs >> 8 & low);
}

/* The quick part for the binary form.  `skipped` counts the limbs from weight 1 to the first. */
haul_inline bool
receive_small(const haul_codec *codec, haul_cell *cell, char *room)
{
    uint64_t header = swap_limb_bytes(haul_read64(cell->data));
    size_t count = (uint16_t) header;
    size_t skipped = (uint16_t) (1 - (header >> 16));
    size_t sign = (uint16_t) (header >> 32);

    return cell->length == BINARY_HEADER + 2 * count && skipped < 4 && count + skipped <= 4 &&
           (sign & ~(size_t) HAUL_NUMERIC_NEGATIVE) == 0 &&
           set_small(codec, cell,
                     (swap_limb_bytes(haul_read64(cell->data + BINARY_HEADER)) &
                      haul_low_bytes[2 * count])
                         << 16 * skipped,
                     sign / HAUL_NUMERIC_NEGATIVE, header >> 48, room);
}

/*
 * The quick part for HAUL_FORM_WORD, in which the value is word / 10^length.  Scaled to eight
 * decimal places, a small value is a number of sixteen digits, which are its four limbs.
 */
haul_inline bool
scale_small(const haul_codec *codec, haul_cell *cell, char *room)
{
    const uint64_t word = 100000000;
    uint64_t sign = (uint64_t) (cell->word >> 63);
    uint64_t scaled;

    if (cell->length > 8 ||
        __builtin_mul_overflow(((uint64_t) cell->word ^ sign) - sign,
                               haul_powers_of_ten[8 - cell->length], &scaled) ||
        scaled >= word * word)
        return false;
    return set_small(codec, cell,
                     ((haul_words) haul_split_quads(
                         (haul_quads){(int32_t) (scaled / word), (int32_t) (scaled % word)}))[0],
                     sign & 1, cell->length, room);
}

/*
 * Whether the value has digits beyond its scale.  numeric_recv() would cut those off, but no sender
 * makes any, so they are left to the server.
 */
static bool
hides_digits(const haul_decimal *value)
{
    int32_t hidden = 4 * (value->count - 1 - value->weight) - value->scale;

    for (int32_t i = value->count - 1; i >= 0 && hidden > 0; i--, hidden -= 4)
        if (value->limbs[i] % (uint32_t) haul_powers_of_ten[hidden < 4 ? hidden : 4] != 0)
            return true;
    return false;
}

/* The careful part for the binary form: a value of any length up to HAUL_DECIMAL_LIMBS. */
static bool
receive(const haul_codec *codec, haul_cell *cell, haul_arena *arena)
{
    haul_decimal value;

    value.count = (uint16_t) haul_read_big_endian(cell->data, 2);
    value.weight = (int32_t) haul_read_big_endian(cell->data + 2, 2);
    value.sign = (uint16_t) haul_read_big_endian(cell->data + 4, 2);
    value.scale = (uint16_t) haul_read_big_endian(cell->data + 6, 2);
    if (cell->length != BINARY_HEADER + 2 * (size_t) value.count ||
        value.count > HAUL_DECIMAL_LIMBS || value.scale > HAUL_NUMERIC_MAX_SCALE)
        return false;
    if (value.sign != HAUL_NUMERIC_POSITIVE && value.sign != HAUL_NUMERIC_NEGATIVE &&
        value.sign != HAUL_NUMERIC_NAN && value.sign != HAUL_NUMERIC_INFINITY &&
        value.sign != HAUL_NUMERIC_MINUS_INFINITY)
        return false;
    for (size_t i = 0; i < (size_t) value.count; i++)
    {
        value.limbs[i] = (uint16_t) haul_read_big_endian(cell->data + BINARY_HEADER + 2 * i, 2);
        if (value.limbs[i] > 9999)
            return false;
    }
    return !hides_digits(&value) && keep_packed(codec, cell, arena, &value);
}

/*
 * The careful part for HAUL_FORM_WORD.  Six limbs hold 19 digits wherever the point lies; in_last
 * is the number of digits that fall into the last limb.
 */
static bool
scale_word(const haul_codec *codec, haul_cell *cell, haul_arena *arena)
{
    uint64_t magnitude = cell->word < 0 ? 0 - (uint64_t) cell->word : (uint64_t) cell->word;
    uint32_t in_last = (cell->length + 3) % 4 + 1;
    haul_decimal value;

    if (cell->length > HAUL_NUMERIC_MAX_SCALE)
        return false;
    value.sign = cell->word < 0 ? HAUL_NUMERIC_NEGATIVE : HAUL_NUMERIC_POSITIVE;
    value.scale = (int32_t) cell->length;
    value.count = 6;
    value.weight = 5 - (value.scale + 3) / 4;
    value.limbs[5] =
        (uint16_t) (magnitude % haul_powers_of_ten[in_last] * haul_powers_of_ten[4 - in_last]);
    magnitude /= haul_powers_of_ten[in_last];
    for (int i = 4; i >= 0; i--, magnitude /= 10000)
        value.limbs[i] = (uint16_t) (magnitude % 10000);
    return keep_packed(codec, cell, arena, &value);
}

/* The quick part of printing: a small value. */
haul_inline bool
print_small(const haul_codec *codec, haul_cell *cell, char *room)
{
    return haul_print_small_numeric(cell, room);
}

/* The careful part of printing: any finite value, NaN or an infinity. */
static bool
print_any(const haul_codec *codec, haul_cell *cell, haul_arena *arena)
{
    haul_decimal value;
    char *room;

    if (!haul_decimal_unpack(&value, cell->data, cell->length))
        return false;
    for (size_t i = 0; i < haul_lengthof(specials); i++)
        if (value.sign == specials[i].sign)
            return haul_cell_keep_string(cell, arena, specials[i].word);
    room = haul_arena_reserve(arena, haul_decimal_text_size(&value));
    return room != NULL && haul_cell_keep(cell, arena, room, haul_decimal_write(&value, room));
}

/* The quick part of making the binary form: a short header and up to four limbs. */
haul_inline bool
send_small(const haul_codec *codec, haul_cell *cell, char *room)
{
    uint32_t header = haul_read16(cell->data);
    size_t size = (size_t) cell->length - 2;
    uint64_t sign = (header >> HAUL_NUMERIC_SHORT_SIGN_SHIFT & 1) * HAUL_NUMERIC_NEGATIVE;

    if ((header & HAUL_NUMERIC_KIND) != HAUL_NUMERIC_SHORT || size > 8 || size % 2 != 0)
        return false;
    haul_write64(room,
                 swap_limb_bytes(size / 2 |
                                 (uint64_t) (uint16_t) haul_numeric_short_weight(header) << 16 |
                                 sign << 32 | (uint64_t) haul_numeric_short_scale(header) << 48));
    haul_write64(room + BINARY_HEADER, swap_limb_bytes(haul_read64(cell->data + 2)));
    return haul_cell_set(cell, room, room + BINARY_HEADER + size);
}

/* The careful part of making the binary form. */
static bool
send_any(const haul_codec *codec, haul_cell *cell, haul_arena *arena)
{
    char *room = haul_arena_reserve(arena, BINARY_HEADER + (size_t) cell->length);
    char *to = room;
    haul_decimal value;

    if (room == NULL || !haul_decimal_unpack(&value, cell->data, cell->length))
        return false;
    for (size_t i = 0; i < haul_lengthof(specials); i++)
        if (value.sign == specials[i].sign)
            value.scale = (int32_t) specials[i].sent_scale;
    to = haul_write_big_endian(to, value.count, 2);
    to = haul_write_big_endian(to, value.weight, 2);
    to = haul_write_big_endian(to, value.sign, 2);
    to = haul_write_big_endian(to, value.scale, 2);
    for (int32_t i = 0; i < value.count; i++)
        to = haul_write_big_endian(to, value.limbs[i], 2);
    return haul_cell_keep(cell, arena, room, to);
}

HAUL_PARSER(numeric_text_in, HAUL_SMALL_NUMERIC_SIZE, parse_small, parse_any, parse_group)
HAUL_PARSER(numeric_binary_in, HAUL_SMALL_NUMERIC_SIZE, receive_small, receive)
HAUL_PARSER(numeric_word_in, HAUL_SMALL_NUMERIC_SIZE, scale_small, scale_word)
HAUL_PRINTER(numeric_text_out, HAUL_SMALL_NUMERIC_TEXT_SIZE, print_small, print_any)
HAUL_PRINTER(numeric_binary_out, BINARY_HEADER + 8, send_small, send_any)

const haul_converters haul_numeric_converters = {
    {numeric_text_in, numeric_binary_in, numeric_word_in},
    {numeric_text_out, numeric_binary_out, NULL}};

/*
 * pgvector.c: the extension pgvector's vector and halfvec, which are lists of finite floats of 32
 * and 16 bits.
 *
 * Mirrors vector_in(), vector_out(), vector_recv() and vector_send(), and their twins for halfvec.
 * The stored form is the number of elements in 16 bits, 16 bits of zero, and the elements.  The
 * binary form is the same in big-endian order.  A typmod is the number of elements.
 *
 * An element of either type is read as strtof() reads it, and printed as the shortest text of a
 * real, whatever extra_float_digits says.  `width` is always the size of an element in bytes.
 */
#include "core/value/float_text.h"
#include "core/value/from_chars.h"
#include "support/half.h"

#define HEADER_SIZE 4
#define MOST_ELEMENTS 16000 /* VECTOR_MAX_DIM and HALFVEC_MAX_DIM */

/* The longest text of an element, with its comma: FLOAT_SHORTEST_DECIMAL_LEN. */
#define ELEMENT_ROOM 16

/* How many elements are printed together.  This is even, since digits are made for two at once. */
#define BLOCK_SIZE 64

/* The decimal places that one vector holds. */
#define PLACES 16

/* The sixteen bytes from PLACES - n on are a mask for the first n. */
static const uint8_t leading_masks[2 * PLACES] = {255, 255, 255, 255, 255, 255, 255, 255,
                                                  255, 255, 255, 255, 255, 255, 255, 255};

/* The digits' values of the first `count` bytes at text, which are 0 to 16, followed by zeros. */
haul_inline haul_words
read_places(const char *text, size_t count)
{
    return (haul_words) ((haul_read_vector(text) ^ '0') &
                         haul_read_vector(leading_masks + PLACES - count));
}

/*
 * Reads the usual element of an embedding: perhaps a minus sign, one digit, a point, and up to 32
 * places.  Returns false for any other text, and in the rare case that the result is in doubt.
 *
 * The first sixteen places give a double that is a little below the true value, and one that is a
 * little above.  Each has been rounded four times, by 2^-53 at most, which the factors outweigh. If
 * both round to the same float, then so does everything between them.
 */
haul_inline bool
read_usual_element(const char *at, size_t length, float *value)
{
    const double below = 1e-16 * (1 - 0x1p-50);
    const double above = 1e-16 * (1 + 0x1p-50);
    size_t negative = haul_is_minus(*at);
    const char *text = at + negative;
    size_t places = length - negative - 2;
    uint32_t whole = (uint32_t) (haul_read16(text) ^ haul_read16("0."));
    haul_words digits;
    haul_words wrong = {0};
    int64_t cut_off = 0;
    uint64_t halves;
    int64_t units;
    float high;

    if (haul_unlikely(places > PLACES))
    {
        if (places > 2 * PLACES)
            return false;
        wrong = haul_excess(read_places(text + 2 + PLACES, places - PLACES), HAUL_EACH_BYTE(9));
        places = PLACES;
        cut_off = 1;
    }
    digits = read_places(text + 2, places);
    wrong |= haul_excess(digits, HAUL_EACH_BYTE(9));
    halves = ((haul_words) haul_join_pairs(haul_vector_digits_to_limbs(digits, digits), 10000))[0];
    units =
        (int64_t) ((whole * UINT64_C(100000000) + (uint32_t) halves) * 100000000 + (halves >> 32));
    *value = (float) ((double) units * below);
    high = (float) ((double) (units + cut_off) * above);
    if (whole > 9 || !haul_is_zero(wrong) || haul_read32(value) != haul_read32(&high))
        return false;
    haul_write32(value, haul_read32(value) | (uint32_t) negative << 31);
    return true;
}

/* Reads any other element that is written in decimal and is finite. */
static __attribute__((noinline)) bool
read_any_element(const char *at, size_t length, float *value)
{
    haul_cell text = haul_cell_trimmed(&(haul_cell){.data = at, .length = (uint32_t) length});

    return haul_float_from_chars(text.data, text.length, value) && isfinite(*value);
}

/* The bytes that end an element. */
haul_inline haul_signed_bytes
element_ends(haul_bytes bytes)
{
    return (bytes == ',') | (bytes == ']');
}

/* The first comma or closing bracket from `at` on.  The text must have one. */
haul_inline const char *
find_element_end(const char *at)
{
    for (;; at += 32)
    {
        uint32_t found = haul_top_bits(element_ends(haul_read_vector(at))) |
                         haul_top_bits(element_ends(haul_read_vector(at + 16))) << 16;

        if (haul_likely(found != 0))
            return at + __builtin_ctz(found);
    }
}

/* Stores an element, and returns whether the type can hold it. */
haul_inline bool
store_element(char *to, float value, size_t width)
{
    if (width == sizeof(float))
    {
        memcpy(to, &value, sizeof(value));
        return true;
    }
    haul_write16(to, haul_float_to_half(value));
    return (haul_read16(to) & HAUL_HALF_EXPONENT) != HAUL_HALF_EXPONENT;
}

/* Whether the type, and the column's typmod, allow that many elements. */
haul_inline bool
allows_count(const haul_codec *codec, size_t count)
{
    return count - 1 < MOST_ELEMENTS && (codec->typmod == -1 || (size_t) codec->typmod == count);
}

/* Parses [1,2,3], with any spaces around the elements. */
haul_inline bool
parse_text(const haul_codec *codec, haul_cell *cell, haul_arena *arena, size_t width)
{
    const char *at = cell->data;
    const char *last = at + cell->length - (cell->length > 0);
    size_t most = haul_min(haul_min(cell->length / 2, (size_t) codec->typmod), MOST_ELEMENTS);
    size_t count = 0;
    char *room;

    if (cell->length < 3 || *at != '[' || *last != ']' ||
        (room = haul_arena_reserve(arena, HEADER_SIZE + most * width)) == NULL)
        return false;
    for (; *at != ']' && count < most; count++)
    {
        const char *stop = find_element_end(++at);
        float value;

        at += *at == ' ';
        if (!(haul_likely(read_usual_element(at, (size_t) (stop - at), &value)) ||
              read_any_element(at, (size_t) (stop - at), &value)) ||
            !store_element(room + HEADER_SIZE + count * width, value, width))
            return false;
        at = stop;
    }
    haul_write32(room, (uint32_t) count);
    return at == last && allows_count(codec, count) &&
           haul_cell_keep(cell, arena, room, room + HEADER_SIZE + count * width);
}

/* The number of elements in a stored cell; 0 if its header does not agree with its length. */
haul_inline size_t
stored_count(const haul_cell *cell, size_t width)
{
    size_t count = haul_read32(cell->data);

    return count <= MOST_ELEMENTS && cell->length == HEADER_SIZE + count * width ? count : 0;
}

/* Reverses the bytes of each element in a vector. */
haul_inline haul_pairs
swap_elements(haul_pairs pairs, size_t width)
{
    if (width == sizeof(float))
        pairs = __builtin_shufflevector(pairs, pairs, 1, 0, 3, 2, 5, 4, 7, 6);
    return pairs << 8 | pairs >> 8;
}

/* Marks the elements of a stored vector that are infinite or NaN, whose exponent is all ones. */
haul_inline haul_words
infinite_elements(haul_pairs pairs, size_t width)
{
    const int32_t exponent = 0x7F800000;

    if (width == sizeof(float))
        return (haul_words) (((haul_quads) pairs & exponent) == exponent);
    return (haul_words) ((pairs & HAUL_HALF_EXPONENT) == HAUL_HALF_EXPONENT);
}

/* Turns the binary form into the stored one, or back.  Only received elements are checked. */
haul_inline bool
swap_cell(const haul_codec *codec, haul_cell *cell, haul_arena *arena, size_t width, bool receives)
{
    uint16_t swapped = __builtin_bswap16(haul_read16(cell->data));
    size_t count = receives ? swapped : haul_read16(cell->data);
    size_t length = cell->length;
    const char *from = cell->data;
    haul_words infinite = {0};
    char *room;

    if (length != HEADER_SIZE + count * width || haul_read16(from + 2) != 0 ||
        !allows_count(codec, count) || (room = haul_arena_reserve(arena, length)) == NULL)
        return false;
    for (size_t done = HEADER_SIZE; done < length; done += sizeof(haul_pairs))
    {
        haul_pairs pairs = (haul_pairs) haul_read_vector(from + done);

        if (haul_unlikely(length - done < sizeof(pairs)))
            pairs &= (haul_pairs) haul_read_vector(leading_masks + PLACES - (length - done));
        pairs = swap_elements(pairs, width);
        infinite |= infinite_elements(pairs, width);
        haul_write_vector(room + done, (haul_bytes) pairs);
    }
    haul_write32(room, swapped);
    return (!receives || haul_is_zero(infinite)) &&
           haul_cell_keep(cell, arena, room, room + length);
}

/*
 * The sixteen places of the usual element of an embedding, which is below 1 and needs no exponent,
 * as two numbers of eight digits; or 0 for any other element.  Such a float has 12 places at most.
 */
haul_inline uint64_t
usual_places(float value)
{
    const uint32_t smallest = 0x38D1B718; /* the first float above HAUL_SMALLEST_PLAIN */
    const uint32_t one = 0x3F800000;
    uint32_t magnitude = haul_read32(&value) & INT32_MAX;
    haul_plain_number number;
    uint64_t units;

    if (magnitude - smallest >= one - smallest ||
        !haul_shortest_decimal((magnitude & 0x7FFFFF) | 0x800000, 150 - (magnitude >> 23), &number))
        return 0;
    units = number.digits * haul_powers_of_ten[PLACES - number.places];
    return units / 100000000 | units % 100000000 << 32;
}

/* Writes a usual element from the digits of its places, and returns its end. */
haul_inline char *
write_usual_element(char *to, float value, haul_words digits)
{
    *to = '-';
    to += haul_read32(&value) >> 31;
    haul_write16(to, haul_read16("0."));
    haul_write_vector(to + 2, (haul_bytes) (digits | HAUL_ZEROS));
    return to + 3 + (31 ^ __builtin_clz(haul_top_bits((haul_signed_bytes) digits > 0)));
}

/* Writes any other element, and returns its end. */
static __attribute__((noinline)) char *
write_any_element(const haul_value_settings *settings, char *to, float value)
{
    char room[HAUL_PLAIN_NUMBER_ROOM + HAUL_PADDING];
    haul_cell text;

    if (haul_print_plain(&text, value, FLT_MANT_DIG, HAUL_PLAIN_FLOAT4_LIMIT, room))
        return haul_copy_padded(to, text.data, text.length);
    return to + settings->print_vector_element(value, to);
}

/* The stored element at that index. */
haul_inline float
element_at(const char *elements, size_t index, size_t width)
{
    float value;

    if (width != sizeof(value))
        return haul_half_to_float(haul_read16(elements + index * width));
    memcpy(&value, elements + index * width, sizeof(value));
    return value;
}

/*
 * Writes up to BLOCK_SIZE elements, each with a comma, and returns their end.  Each step has a loop
 * of its own, so that the processor can work on several elements at once.
 */
haul_inline char *
write_block(const haul_value_settings *settings, char *to, const char *elements, size_t count,
            size_t width)
{
    uint64_t places[BLOCK_SIZE + 1];
    haul_words digits[BLOCK_SIZE];

    for (size_t i = 0; i < count; i++)
        places[i] = usual_places(element_at(elements, i, width));
    places[count] = 0;
    for (size_t i = 0; i < count; i += 2)
        haul_vector_limbs_to_digits(haul_split_quads((haul_quads) haul_read_vector(places + i)),
                                    digits + i);
    for (size_t i = 0; i < count; i++)
    {
        float value = element_at(elements, i, width);

        to = haul_likely(places[i] != 0) ? write_usual_element(to, value, digits[i])
                                         : write_any_element(settings, to, value);
        *to++ = ',';
    }
    return to;
}

haul_inline bool
print_text(const haul_codec *codec, haul_cell *cell, haul_arena *arena, size_t width)
{
    size_t count = stored_count(cell, width);
    char *room;
    char *to;

    if (count == 0 || codec->settings->print_vector_element == NULL ||
        (room = haul_arena_reserve(arena, 1 + count * ELEMENT_ROOM)) == NULL)
        return false;
    *room = '[';
    to = room + 1;
    for (size_t done = 0; done < count; done += BLOCK_SIZE)
        to = write_block(codec->settings, to, cell->data + HEADER_SIZE + done * width,
                         haul_min(count - done, BLOCK_SIZE), width);
    to[-1] = ']';
    return haul_cell_keep(cell, arena, room, to);
}

/* Defines the converters for one width. */
#define VECTOR_TYPE(name, width)                                                                   \
    static bool parse_##name(const haul_codec *codec, haul_cell *cell, haul_arena *arena)          \
    {                                                                                              \
        return codec->form == HAUL_FORM_TEXT                                                       \
                   ? parse_text(codec, cell, arena, width)                                         \
                   : swap_cell(codec, cell, arena, width, /* receives = */ true);                  \
    }                                                                                              \
    static bool print_##name(const haul_codec *codec, haul_cell *cell, haul_arena *arena)          \
    {                                                                                              \
        return codec->form == HAUL_FORM_TEXT                                                       \
                   ? print_text(codec, cell, arena, width)                                         \
                   : swap_cell(codec, cell, arena, width, /* receives = */ false);                 \
    }                                                                                              \
    HAUL_PARSER(name##_in, 0, NULL, parse_##name)                                                  \
    HAUL_PRINTER(name##_out, 0, NULL, print_##name)                                                \
    const haul_converters haul_##name##_converters = {{name##_in, name##_in, NULL},                \
                                                      {name##_out, name##_out, NULL}};

VECTOR_TYPE(vector, 4)
VECTOR_TYPE(halfvec, 2)

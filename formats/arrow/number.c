/*
 * number.c: long arithmetic for decimals.
 *
 * numeric's binary form is four 16-bit integers (the count of digit groups, the weight of the
 * first, the sign, the scale) and then the groups, in base 10000; see the server's numeric_send().
 * Arrow's decimal is a two's complement integer, held here in 64-bit limbs, the lowest first.
 * These are not the limbs of four decimal digits that support/digits.h has.
 */
#include "number.h"

#define LIMBS 4
#define LIMB_DIGITS 18 /* so many decimal digits fit in one limb, with a sign */
#define NUMERIC_HEADER 8
#define NUMERIC_NEGATIVE 0x4000

/* Negates in place, in two's complement. */
static void
negate(uint64_t limbs[LIMBS])
{
    bool carry = true;

    for (int i = 0; i < LIMBS; i++)
    {
        limbs[i] = ~limbs[i] + carry;
        carry = carry && limbs[i] == 0;
    }
}

/* Divides in place, and returns the remainder. */
static uint64_t
divide(uint64_t limbs[LIMBS], uint64_t divisor)
{
    uint64_t remainder = 0;

    for (int i = LIMBS - 1; i >= 0; i--)
    {
        unsigned __int128 part = (unsigned __int128) remainder << 64 | limbs[i];

        if (part == 0)
            continue;
        limbs[i] = (uint64_t) (part / divisor);
        remainder = (uint64_t) part - limbs[i] * divisor;
    }
    return remainder;
}

/* Multiplies the first `count` limbs by factor, and adds carry. */
haul_inline void
multiply_add(uint64_t *limbs, int count, uint64_t factor, uint64_t carry)
{
    for (int i = 0; i < count; i++)
    {
        unsigned __int128 part = (unsigned __int128) limbs[i] * factor + carry;

        limbs[i] = (uint64_t) part;
        carry = (uint64_t) (part >> 64);
    }
}

void
arrow_number_of(const arrow_field *field, size_t row, arrow_number *number)
{
    const char *bytes = field->data + row * field->type.width;
    char *end = number->digits + sizeof(number->digits);
    char *first = end;
    uint64_t limbs[LIMBS];

    number->negative = field->type.kind != KIND_UINT && (int8_t) bytes[field->type.width - 1] < 0;
    number->scale = field->type.kind == KIND_DECIMAL ? field->type.scale : 0;
    memset(limbs, number->negative ? 0xff : 0, sizeof(limbs));
    memcpy(limbs, bytes, field->type.width);
    if (number->negative)
        negate(limbs);

    for (bool more = true; more;)
    {
        uint64_t part = divide(limbs, haul_powers_of_ten[LIMB_DIGITS]);

        more = (limbs[0] | limbs[1] | limbs[2] | limbs[3]) != 0;
        for (int i = 0; i < LIMB_DIGITS && (more || part != 0); i++, part /= 10)
            *--first = (char) ('0' + part % 10);
    }
    number->count = (int) (end - first);
    memmove(number->digits, first, (size_t) number->count);
}

int
arrow_number_needed_scale(const arrow_number *number)
{
    int count = number->count;

    if (count == 0)
        return INT16_MIN;
    while (number->digits[count - 1] == '0')
        count--;
    return number->scale - (number->count - count);
}

/* The number's digit in the place of 10^power, which is 0 outside its digits. */
static int
digit_at(const arrow_number *number, int power)
{
    int index = number->count - 1 - number->scale - power;

    return index >= 0 && index < number->count ? number->digits[index] - '0' : 0;
}

void
arrow_number_to_text(const arrow_number *number, arrow_buffer *text)
{
    int highest = number->count > 0 ? number->count - 1 - number->scale : 0;

    arrow_append(text, "-", number->negative);
    for (int power = highest > 0 ? highest : 0; power >= 0 || power >= -number->scale; power--)
    {
        arrow_append(text, ".", power == -1);
        arrow_append(text, &"0123456789"[digit_at(number, power)], 1);
    }
}

char *
arrow_number_to_numeric(const arrow_number *number, char *to)
{
    int weight = number->count > 0 ? (number->count - 1 - number->scale) >> 2 : 0;
    int groups = number->count > 0 ? weight - (-number->scale >> 2) + 1 : 0;

    to = haul_write_big_endian(to, groups, 2);
    to = haul_write_big_endian(to, weight, 2);
    to = haul_write_big_endian(to, number->negative ? NUMERIC_NEGATIVE : 0, 2);
    to = haul_write_big_endian(to, number->scale > 0 ? number->scale : 0, 2);
    for (int power = 4 * weight; groups > 0; groups--, power -= 4)
    {
        int group = 0;

        for (int i = 3; i >= 0; i--)
            group = group * 10 + digit_at(number, power + i);
        to = haul_write_big_endian(to, group, 2);
    }
    return to;
}

/* Drops the last `count` digits of a group, 1 to 3, and returns whether they were all zeros. */
haul_inline bool
drop_digits(uint64_t *group, int count)
{
    uint32_t whole = (uint32_t) *group;

    /* Written out, so that the compiler divides by constants. */
    *group = count == 1 ? whole / 10 : count == 2 ? whole / 100 : whole / 1000;
    return *group * haul_powers_of_ten[count] == whole;
}

/*
 * Puts a finite numeric's magnitude, times 10^scale, into zeroed limbs, of which limb_count are
 * enough for the type's precision.  Returns false if the value does not fit the type exactly.
 */
haul_inline bool
to_limbs(const haul_cell *numeric, const arrow_type *type, uint64_t *limbs, int limb_count)
{
    int groups = (int) (numeric->length - NUMERIC_HEADER) / 2;
    const char *at = numeric->data + NUMERIC_HEADER;
    uint64_t first = (uint64_t) haul_read_big_endian(at, 2);

    /* How many digits of the decimal are still to come after the next group. */
    int after = 4 * (int) haul_read_big_endian(numeric->data + 2, 2) + type->scale;

    if (groups == 0)
        return true;
    if (after + 1 + (first > 9) + (first > 99) + (first > 999) > type->precision)
        return false;
    for (; groups > 0; groups--, after -= 4, at += 2)
    {
        uint64_t group = (uint64_t) haul_read_big_endian(at, 2);

        if (after < 0 && (after <= -4 || !drop_digits(&group, -after)))
            return false;
        multiply_add(limbs, limb_count, haul_powers_of_ten[after < 0 ? 4 + after : 4], group);
    }
    for (after += 4; after > 0; after -= LIMB_DIGITS)
        multiply_add(limbs, limb_count, haul_powers_of_ten[haul_min((size_t) after, LIMB_DIGITS)],
                     0);
    return true;
}

bool
arrow_numeric_to_decimal(const haul_cell *numeric, const arrow_type *type, char *to)
{
    int64_t sign = haul_read_big_endian(numeric->data + 4, 2);
    uint64_t limbs[LIMBS] = {0};

    if (sign != 0 && sign != NUMERIC_NEGATIVE)
        return false;
    if (type->precision <= LIMB_DIGITS ? !to_limbs(numeric, type, limbs, 1)
                                       : !to_limbs(numeric, type, limbs, LIMBS))
        return false;
    if (sign == NUMERIC_NEGATIVE)
        negate(limbs);
    memcpy(to, limbs, 16);
    if (type->width > 16)
        memcpy(to + 16, limbs + 2, 16);
    return true;
}

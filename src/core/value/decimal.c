/*
 * decimal.c: reads, rounds, packs and writes numeric values of up to a thousand digits.
 */
#include "core/value/decimal.h"

#include "support/digits.h"

/* Exponents of up to so many digits are well inside what every server version takes. */
#define MAX_EXPONENT_DIGITS 3

/*
 * The weight of the limb that has the digit for 10^power.  The shift rounds towards minus infinity,
 * as the digits after the point need.
 */
haul_inline int32_t
limb_of(int32_t power)
{
    return power >> 2;
}

/* The first byte from `at` on that is no digit, or end. */
static const char *
skip_digits(const char *at, const char *end)
{
    for (size_t count = 8; count == 8 && at < end; at += count)
        count = haul_leading_digits(haul_read_digits(at));
    return at < end ? at : end;
}

/* Reads what follows the digits: nothing, or an exponent that runs to the end. */
static bool
read_exponent(const char *at, const char *end, int32_t *exponent)
{
    uint64_t magnitude;
    bool negative;

    *exponent = 0;
    if (at == end)
        return true;
    if ((*at++ | 0x20) != 'e' || at == end)
        return false;
    negative = *at == '-';
    at += negative || *at == '+';
    if (!haul_take_digits(&at, end, MAX_EXPONENT_DIGITS, &magnitude))
        return false;
    *exponent = negative ? -(int32_t) magnitude : (int32_t) magnitude;
    return at == end;
}

bool
haul_decimal_read(haul_decimal *value, const char *text, size_t length)
{
    char aligned[4 * HAUL_DECIMAL_LIMBS + HAUL_PADDING];
    const char *end = text + length;
    const char *whole = text + (length > 0 && (*text == '-' || *text == '+'));
    const char *point = skip_digits(whole, end);
    const char *fraction = point + (point < end && *point == '.');
    int32_t before = (int32_t) (point - whole);
    int32_t after = (int32_t) (skip_digits(fraction, end) - fraction);
    int32_t exponent;
    int32_t zeros;

    if (length > 4 * HAUL_DECIMAL_LIMBS - 8 || before + after == 0 ||
        !read_exponent(fraction + after, end, &exponent))
        return false;
    value->sign = *text == '-' ? HAUL_NUMERIC_NEGATIVE : HAUL_NUMERIC_POSITIVE;
    value->scale = after > exponent ? after - exponent : 0;
    value->weight = limb_of(before + exponent - 1);

    /* Zeros before and after the digits line them up with the limbs. */
    zeros = 4 * (value->weight + 1) - (before + exponent);
    value->count = (zeros + before + after + 3) / 4;
    haul_write64(aligned, HAUL_ZEROS);
    haul_copy_padded(aligned + zeros, whole, (size_t) before);
    haul_copy_padded(aligned + zeros + before, fraction, (size_t) after);
    haul_write64(aligned + zeros + before + after, HAUL_ZEROS);
    for (size_t i = 0; i < (size_t) value->count; i += 2)
    {
        uint64_t limbs = haul_digits_to_limbs(haul_read_digits(aligned + 4 * i));

        value->limbs[i] = (uint16_t) limbs;
        value->limbs[i + 1] = (uint16_t) (limbs >> 32);
    }
    return true;
}

/* Rounds half away from zero, to `scale` digits after the point, as round_var() does. */
static void
round_to(haul_decimal *value, int32_t scale)
{
    /*
     * The first digit to go counts 10^power, and lies in limb `last`.  Within that limb, the last
     * digit to stay counts `unit`.
     */
    int32_t power = -scale - 1;
    int32_t last = value->weight - limb_of(power);
    uint32_t unit = (uint32_t) haul_powers_of_ten[(power & 3) + 1];
    uint32_t sum;

    if (last >= value->count)
        return;
    if (last < 0)
    {
        value->count = 0;
        return;
    }
    value->count = last + 1;
    sum = (value->limbs[last] + unit / 2) / unit * unit;
    for (; sum == 10000 && last > 0; sum = value->limbs[last] + 1U)
        value->limbs[last--] = 0;
    if (sum == 10000)
    {
        /* Every limb has carried, so the value is a power of 10000. */
        value->weight++;
        sum = 1;
    }
    value->limbs[last] = (uint16_t) sum;
}

/* How many digits a limb has, without leading zeros. */
static int32_t
digits_in(uint16_t limb)
{
    return 1 + (limb >= 10) + (limb >= 100) + (limb >= 1000);
}

char *
haul_decimal_pack(haul_decimal *value, int32_t typmod, char *to)
{
    bool limited = haul_numeric_has_typmod(typmod);
    int32_t scale = limited ? haul_numeric_typmod_scale(typmod) : value->scale;
    int32_t first = 0;
    int32_t weight;
    bool negative;

    if ((value->sign & HAUL_NUMERIC_KIND) == HAUL_NUMERIC_NAN)
    {
        haul_write16(to, (uint16_t) value->sign);
        return limited && value->sign != HAUL_NUMERIC_NAN ? NULL : to + 2;
    }
    if (limited)
        round_to(value, scale);
    scale = scale < 0 ? 0 : scale;
    while (value->count > 0 && value->limbs[value->count - 1] == 0)
        value->count--;
    while (first < value->count && value->limbs[first] == 0)
        first++;
    weight = value->count > 0 ? value->weight - first : 0;
    negative = value->count > 0 && value->sign == HAUL_NUMERIC_NEGATIVE;
    if (weight != (int16_t) weight ||
        (limited && value->count > 0 &&
         4 * weight + digits_in(value->limbs[first]) > haul_numeric_typmod_whole(typmod)))
        return NULL;

    /* The short header is used whenever its fields are wide enough: NUMERIC_CAN_BE_SHORT(). */
    if (scale < 64 && weight >= -64 && weight < 64)
        haul_write16(to, haul_numeric_short_header(negative, (uint32_t) scale, weight));
    else
    {
        haul_write16(to, (uint16_t) ((negative ? HAUL_NUMERIC_NEGATIVE : 0) | scale));
        to += 2;
        haul_write16(to, (uint16_t) weight);
    }
    for (to += 2; first < value->count; to += 2)
        haul_write16(to, value->limbs[first++]);
    return to;
}

bool
haul_decimal_unpack(haul_decimal *value, const char *data, size_t length)
{
    uint32_t header = haul_read16(data);
    size_t start = (header & HAUL_NUMERIC_SHORT) != 0 ? 2 : 4;

    if (length < start || length - start > sizeof(value->limbs))
        return false;
    value->sign = header & HAUL_NUMERIC_KIND;
    value->count = (int32_t) (length - start) / 2;
    if (value->sign == HAUL_NUMERIC_NAN)
    {
        value->sign = header;
        value->scale = value->weight = 0;
        return value->count == 0 &&
               (header == HAUL_NUMERIC_NAN || header == HAUL_NUMERIC_INFINITY ||
                header == HAUL_NUMERIC_MINUS_INFINITY);
    }
    if (value->sign == HAUL_NUMERIC_SHORT)
    {
        value->sign = (header >> HAUL_NUMERIC_SHORT_SIGN_SHIFT & 1) * HAUL_NUMERIC_NEGATIVE;
        value->scale = (int32_t) haul_numeric_short_scale(header);
        value->weight = haul_numeric_short_weight(header);
    }
    else
    {
        value->scale = (int32_t) header & HAUL_NUMERIC_MAX_SCALE;
        value->weight = (int16_t) haul_read16(data + 2);
    }
    for (size_t i = 0; i < (size_t) value->count; i++)
    {
        value->limbs[i] = haul_read16(data + start + 2 * i);
        if (value->limbs[i] > 9999)
            return false;
    }
    return true;
}

size_t
haul_decimal_text_size(const haul_decimal *value)
{
    /* 16 covers the sign, the first limb, the point, and what is written in whole words. */
    return 16 + (size_t) value->scale + (value->weight > 0 ? 4 * (size_t) value->weight : 0);
}

/* The limb with that index; 0 for those before the first and after the last. */
haul_inline uint32_t
limb_at(const haul_decimal *value, int32_t index)
{
    return index >= 0 && index < value->count ? value->limbs[index] : 0;
}

/* Writes a limb as four digits. */
haul_inline void
put_limb(char *to, uint32_t limb)
{
    haul_put_pair(to, limb / 100);
    haul_put_pair(to + 2, limb % 100);
}

char *
haul_decimal_write(const haul_decimal *value, char *to)
{
    *to = '-';
    to += value->sign == HAUL_NUMERIC_NEGATIVE;
    to = haul_put_unsigned(to, value->weight >= 0 ? limb_at(value, 0) : 0);
    for (int32_t i = 1; i <= value->weight; i++, to += 4)
        put_limb(to, limb_at(value, i));
    if (value->scale == 0)
        return to;
    *to++ = '.';
    for (int32_t done = 0; done < value->scale; done += 4)
        put_limb(to + done, limb_at(value, value->weight + 1 + done / 4));
    return to + value->scale;
}

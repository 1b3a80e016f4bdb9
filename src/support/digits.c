/*
 * digits.c: the tables of digits.h, and its routines that are not worth inlining.
 */
#include "support/digits.h"

const uint64_t haul_powers_of_ten[20] = {UINT64_C(1),
                                         UINT64_C(10),
                                         UINT64_C(100),
                                         UINT64_C(1000),
                                         UINT64_C(10000),
                                         UINT64_C(100000),
                                         UINT64_C(1000000),
                                         UINT64_C(10000000),
                                         UINT64_C(100000000),
                                         UINT64_C(1000000000),
                                         UINT64_C(10000000000),
                                         UINT64_C(100000000000),
                                         UINT64_C(1000000000000),
                                         UINT64_C(10000000000000),
                                         UINT64_C(100000000000000),
                                         UINT64_C(1000000000000000),
                                         UINT64_C(10000000000000000),
                                         UINT64_C(100000000000000000),
                                         UINT64_C(1000000000000000000),
                                         UINT64_C(10000000000000000000)};

const uint64_t haul_low_bytes[9] = {
    0x0,          0xFF,           0xFFFF,           0xFFFFFF,          0xFFFFFFFF,
    0xFFFFFFFFFF, 0xFFFFFFFFFFFF, 0xFFFFFFFFFFFFFF, 0xFFFFFFFFFFFFFFFF};

const uint64_t haul_to_last_bytes[9] = {
    0,  0x100000000000000, 0x1000000000000, 0x10000000000, 0x100000000, 0x1000000, 0x10000, 0x100,
    0x1};

const char haul_digit_pairs[201] = "00010203040506070809101112131415161718192021222324"
                                   "25262728293031323334353637383940414243444546474849"
                                   "50515253545556575859606162636465666768697071727374"
                                   "75767778798081828384858687888990919293949596979899";

/*
 * A 64-bit value has up to 20 digits: a first digit word, which loses its leading zeros, and up to
 * two more.
 */
char *
haul_put_unsigned(char *to, uint64_t value)
{
    uint32_t later[2];
    size_t count = 0;
    uint64_t first;
    size_t zeros;

    for (; value >= 100000000; value /= 100000000)
        later[count++] = (uint32_t) (value % 100000000);
    first = haul_value_digits((uint32_t) value);
    zeros = haul_leading_zeros(first);
    haul_write64(to, first >> 8 * zeros | HAUL_ZEROS);
    for (to += 8 - zeros; count > 0; to += 8)
        haul_write64(to, haul_value_digits(later[--count]) | HAUL_ZEROS);
    return to;
}

char *
haul_put_signed(char *to, int64_t value)
{
    *to = '-';
    return haul_put_unsigned(to + (value < 0), value < 0 ? 0 - (uint64_t) value : (uint64_t) value);
}

bool
haul_take_digits(const char **at, const char *end, int most, uint64_t *value)
{
    const char *start = *at;
    const char *next = start;
    uint64_t sum = 0;

    for (; next < end && haul_is_digit(*next); next++)
        sum = sum * 10 + (uint64_t) (*next - '0');
    *at = next;
    *value = sum;
    return next > start && next - start <= most;
}

/*
 * from_chars.h: the fast_float library, for C.
 *
 * Every function here rounds correctly.
 */
#ifndef HAUL_FROM_CHARS_H
#define HAUL_FROM_CHARS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * These two parse text into *value, and return whether all of the text was a number.  Overflow
 * gives an infinity and underflow a zero, or else false: the library's versions differ.
 */
bool haul_float_from_chars(const char *text, size_t length, float *value);
bool haul_double_from_chars(const char *text, size_t length, double *value);

/* The bits of the float nearest to digits / 10^places, with places below 20; or -1 if unsure. */
int64_t haul_float_from_digits(uint64_t digits, size_t places);
int64_t haul_double_from_digits(uint64_t digits, size_t places);

#ifdef __cplusplus
}
#endif

#endif

/*
 * from_chars.h: the fast_float library, for C.
 *
 * Each function rounds correctly and says whether all of the text was a number.  Overflow gives an
 * infinity and underflow a zero, or false: the library's versions differ.
 */
#ifndef HAUL_FROM_CHARS_H
#define HAUL_FROM_CHARS_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

bool haul_float_from_chars(const char *text, size_t length, float *value);
bool haul_double_from_chars(const char *text, size_t length, double *value);

#ifdef __cplusplus
}
#endif

#endif

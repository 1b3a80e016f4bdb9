/*
 * from_chars.cc: calls the fast_float library.
 *
 * This is the only C++ in the core, and must need nothing of the C++ run-time library.
 */
#include "core/value/from_chars.h"

/* The core never aborts. */
#ifndef NDEBUG
#define NDEBUG
#endif
#include <fast_float/fast_float.h>

/* Parses a float, and returns whether that took all of the text. */
template <typename Real>
static inline bool
whole_text(const char *text, size_t length, Real *value)
{
    auto result = fast_float::from_chars(text, text + length, *value);

    return result.ec == std::errc() && result.ptr == text + length;
}

__attribute__((flatten)) bool
haul_float_from_chars(const char *text, size_t length, float *value)
{
    return whole_text(text, length, value);
}

__attribute__((flatten)) bool
haul_double_from_chars(const char *text, size_t length, double *value)
{
    return whole_text(text, length, value);
}

/*
 * Runs the library's Eisel-Lemire step on digits that are parsed already, and assembles the bits.
 */
template <typename Real>
static inline int64_t
nearest_bits(uint64_t digits, size_t places)
{
    using format = fast_float::binary_format<Real>;
    auto nearest = fast_float::compute_float<format>(-static_cast<int64_t>(places), digits);

    if (nearest.power2 < 0)
        return -1;
    return static_cast<int64_t>(nearest.mantissa) | static_cast<int64_t>(nearest.power2)
                                                        << format::mantissa_explicit_bits();
}

int64_t
haul_float_from_digits(uint64_t digits, size_t places)
{
    return nearest_bits<float>(digits, places);
}

int64_t
haul_double_from_digits(uint64_t digits, size_t places)
{
    return nearest_bits<double>(digits, places);
}

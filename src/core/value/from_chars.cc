/*
 * from_chars.cc: the only C++ in the core.  It must need nothing of the C++ run-time library.
 */
#include "core/value/from_chars.h"

#include <fast_float/fast_float.h>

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

/*
 * digits.h: see the header that it includes.
 */
#include "core/value/simd/digits.h"

/*
 * vector.h: see the header that it includes.
 */
#include "core/value/simd/vector.h"
